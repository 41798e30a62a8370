"""The docs say what the product does."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def commands_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]


def test_the_operators_month_runs_as_written_and_twice_over(centre, monkeypatch):
    (centre.folder / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(centre.folder)
    commands = [command[1:] for command in commands_of("tutorial.md")]

    for command in commands:
        centre.run(*command)
    journal = centre.rows("journal")
    for command in commands:
        centre.run(*command)

    assert centre.rows("journal") == journal
    assert {
        (row["project"], row["category"]): (row["charged_hours"], row["refunded_hours"])
        for row in centre.rows("invoice", "2026-03")
    } == {
        ("astro", "CPU"): (3 * 40 * 48 + 40 * 12, 40 * 12),
        ("astro", "GPU"): (12, 0),
        ("bio", "CPU"): (8 * 10 + 4 * 2, 0),
        ("bio", "GPU"): (2 * 24 + 4 * 48, 24),
    }


def test_a_leader_can_run_the_commands_of_the_researchers_page(embedded):
    embedded.run("apply", ROOT / "examples/north.yaml")
    embedded.run("import", ROOT / "examples/north-2026-03.sacct")
    token = embedded.run("token", "create", "--role", "leader", "--login", "cy").stdout.strip()
    embedded.serve()

    printed = {
        (program, *arguments[:1]): embedded.run(
            *arguments, program=program, env={"GRIDTALLY_TOKEN": token}
        ).stdout
        for program, *arguments in commands_of("researchers.md")
    }

    assert "bio" in printed["idrproj",]
    assert "astro" not in printed["gridtally", "invoice"]
    assert printed["gridtally", "elastic"] == "648\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()] == []
