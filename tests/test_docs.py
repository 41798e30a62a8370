"""The docs say what the product does."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_operators_month_runs_as_written_and_twice_over(centre, monkeypatch):
    (centre.folder / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(centre.folder)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/month.md").read_text(), re.DOTALL)
    commands = [shlex.split(line)[1:] for block in blocks for line in block.splitlines()]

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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
