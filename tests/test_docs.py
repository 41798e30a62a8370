"""The docs say what the product does."""

import csv
import re
import shlex
from collections import Counter
from datetime import datetime
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tests.bank.invoices.test_customer_invoices import text_of

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def commands_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]


PARIS = ZoneInfo("Europe/Paris")
PRICES = {"CPU": Fraction("0.012"), "GPU": Fraction("0.45"), "STORAGE": Fraction(8, 730)}
GRANTS = {
    ("astro", "CPU"): 30_000,
    ("astro", "STORAGE"): 200 * 730,
    ("bio", "CPU"): 2000,
    ("bio", "GPU"): 300,
}


def used(project, category, size, start, end):
    """Returns the hours of 2025 for each project, category and month, as the clocks in Paris went."""
    first, last = (
        int(datetime.fromisoformat(text).replace(tzinfo=PARIS).timestamp()) for text in (start, end)
    )
    edges = [int(datetime(2025 + n // 12, n % 12 + 1, 1, tzinfo=PARIS).timestamp()) for n in range(13)]
    return +Counter(
        {
            (project, category, month): size * Fraction(min(last, until) - max(first, since), 3600)
            for month, (since, until) in enumerate(pairwise(edges), 1)
        }
    )


def cents(euros):
    return int(euros * 100 + Fraction(1, 2 if euros > 0 else -2))


def cost(hours, project, last_month, prices=PRICES):
    """Returns the cents for the year up to a month. Each category's month is rounded once."""
    return sum(
        cents(amount * prices[category])
        for (payer, category, month), amount in hours.items()
        if payer == project and month <= last_month
    )


def test_the_tutorials_year_adds_up_to_the_cent(centre, monkeypatch):
    (centre.folder / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(centre.folder)
    for _, *command in commands_of("tutorial.md"):
        centre.run(*command)
        if not centre.server:  # Streaming would take twice as long, and the same code refuses its repeats.
            number = centre.books.policy().number
            centre.run(*command)
            assert centre.books.policy().number == number, f"{command} is not safe to repeat"

    with (ROOT / "examples/2025/storage.csv").open() as file:
        readings = list(csv.DictReader(file))
    usage = [
        ("astro", "CPU", 120, "2025-01-30T09:05", "2025-02-01T09:12"),
        ("bio", "GPU", 2, "2025-03-12T10:30", "2025-03-13T10:30"),
        ("bio", "CPU", 8, "2025-03-29T20:00", "2025-03-30T07:00"),
        ("astro", "CPU", 40, "2025-05-02T08:00", "2025-05-21T08:00"),
        ("bio", "CPU", 8, "2025-05-10T07:00", "2025-05-10T17:00"),
        ("bio", "GPU", 4, "2025-09-29T12:00", "2025-10-02T12:00"),
        ("astro", "CPU", 40, "2025-12-31T12:00", "2026-01-01T12:00"),
        *(("astro", "STORAGE", Fraction(a["tib"]), a["date"], b["date"]) for a, b in pairwise(readings)),
    ]
    charged = sum((used(*stretch) for stretch in usage), Counter())
    outage = used("astro", "CPU", 40, "2025-05-10T08:00", "2025-05-10T12:00")
    misplaced = ("CPU", 4, "2025-06-20T10:00", "2025-06-23T12:20")
    before_move, final = (charged + used(project, *misplaced) - outage for project in ("astro", "bio"))

    # Each closing brings what a project has been billed up to what it was then thought to owe.
    expected, typo = [], PRICES | {"CPU": Fraction("0.12")}
    billed = Counter()
    for hours, month, prices in ((before_move, 3, typo), (before_move, 6, PRICES), (final, 12, PRICES)):
        for project in ("astro", "bio"):
            net = cost(hours, project, month, prices) - billed[project]
            billed[project] += net
            expected.append((project, net, net + cents(Fraction(net, 100) * Fraction(20, 100))))
    invoices = centre.rows("invoices", "2025")
    assert [
        (row["customer"], round(row["net"] * 100), round(row["total"] * 100)) for row in invoices
    ] == expected
    numbers = [row["number"] for row in invoices]
    assert [int(number[-4:]) for number in numbers] == [1, 2, 3, 4, 5, 6]
    assert [row["corrects"] for row in invoices] == [[], [], *([number] for number in numbers[:3]), []]
    assert [row["title"] == "Credit note" for row in invoices] == [total < 0 for *_, total in expected]
    assert f"{sum(total for *_, total in expected) / 100:,.2f} EUR" in (ROOT / "docs/tutorial.md").read_text()
    credit = cost(final, "astro", 3) - cost(final, "astro", 3, typo)
    [printed] = (centre.folder / "invoices").glob("*astro.pdf")
    assert f"Credit note for the prices of 2025-01, correcting {numbers[0]}" in text_of(printed)

    def by_allocation(*command):
        return {(row["project"], row["category"]): row for row in centre.rows(*command)}

    lines = by_allocation("invoice", "2025")
    statement = by_allocation("statement", "--from", "2025-01-01", "--to", "2025-12-31")
    renewed = by_allocation("statement", "--from", "2026-01-01", "--to", "2026-01-01")
    assert round(lines["astro", "CPU"]["price_correction"] * 100) == credit
    assert lines.keys() == statement.keys() == renewed.keys() == GRANTS.keys()
    for key, award in GRANTS.items():
        spent = sum(amount for part, amount in final.items() if part[:2] == key)
        refunded = 40 * 4 if key == ("astro", "CPU") else 0
        granted = award + (100 if key == ("bio", "GPU") else 0)
        line, year = lines[key], statement[key]
        assert round(line["amount"] * 100) == cost(
            {part: final[part] for part in final if part[:2] == key}, key[0], 12
        )
        left, new_year = granted - spent, renewed[key]
        for figure, hours in (
            (line["charged_hours"] + line["adjustment_hours"], spent + refunded),
            (line["refunded_hours"], refunded),
            (year["granted_hours"], granted),
            (year["charged_hours"], spent + refunded),
            (year["refunded_hours"], refunded),
            (year["closing_hours"], left),
            (new_year["opening_hours"], left),
            (new_year["closing_hours"] + new_year["charged_hours"], award + left / 2),
        ):
            assert figure == pytest.approx(float(hours), abs=1e-4), key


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
