"""A year ends: grants stay usable to their last day, and are then renewed and carried over."""

import pytest

from gridtally.ledger.balances.queries import allocations_of
from gridtally.values.days import day_text
from tests.centre import at, grant, job, set_clock, site

WHY = ("--reason", "a test")
RENEW = ("grant", "renew", "--from", "2027-01-01", *WHY)


def granted(centre, day):
    return {row["project"]: row["granted_hours"] for row in centre.rows("balance", "--at", day)}


def test_a_carry_over_leaves_the_award_usable_and_moves_what_is_left_at_its_end(centre):
    set_clock(at("2026-12-29T12:00"))
    centre.apply(site(grants=[grant("base", 100)]))
    centre.load(job(1, "2026-03-01T00:00", 1, 30))
    carry = ["grant", "carry-over", "base", "--from", "2027-01-01", "--to", "2027-03-31"]

    assert "so far that is 70.00 h" in centre.run(*carry, *WHY).stdout
    assert "No change" in centre.run(*carry, *WHY).stdout
    assert "0.00 h left" in centre.run(*carry, "--reason", "twice", status=1).stderr
    centre.run("sweep")
    [now] = centre.rows("balance")
    assert (now["granted_hours"], now["used_percent"], now["status"], centre.rows("alerts")) == (
        100,
        30,
        "ok",
        [],
    )

    centre.load(job(2, "2026-12-31T20:00", 6, 5))
    set_clock(at("2027-01-02T12:00"))
    assert (granted(centre, "2026-12-31"), granted(centre, "2027-01-01")) == ({"astro": 100}, {"astro": 50})
    centre.run("refund", "--job", 1, *WHY)
    assert centre.rows("balance")[0]["remaining_hours"] == 70
    listed = centre.rows("grant", "list")
    figures = [
        [row[f"{name}_hours"] for name in ("carried_in", "carried_out", "remaining")] for row in listed
    ]
    assert figures == [[0, 80, 0], [80, 0, 70]]
    exported = centre.write(centre.run("grant", "list", "-o", "csv").stdout, ".csv")
    assert "No change" in centre.run("grant", "import", exported, *WHY).stdout


@pytest.fixture
def december(embedded):
    set_clock(at("2026-12-20T12:00"))
    grants = [grant(name, 1000, project=name) for name in ("astro", "bio", "chem")]
    grants += [grant("top-up", 200, "2026-06-01"), grant("longer", 50, end="2027-06-30", project="geo")]
    embedded.apply(site(grants=grants))
    used = {"astro": 400, "bio": 1100, "chem": 900}
    embedded.load(*(job(hours, "2026-03-01T00:00", 1, hours, account=name) for name, hours in used.items()))
    return embedded


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", [1000, 1000, 1000]),
        ("--percent 110 --debt carry", [1100, 1000, 1100]),
        ("--carry-over 50", [1400, 1000, 1050]),
        ("--carry-over 50% --cap 300 --debt carry", [1300, 900, 1050]),
        ("--carry-over 100 --cap 20%", [1200, 1000, 1100]),
        ("--percent 0 --carry-over 100", [800, 0, 100]),
    ],
)
def test_one_command_renews_every_grant_as_its_preview_says(december, options, expected):
    before = december.rows("balance")
    preview = december.rows(*RENEW, *options.split(), "--dry-run")
    assert granted(december, "2027-01-01") == {"geo": 50}
    assert [row["left_hours"] for row in preview] == [800, -100, 100]
    assert [row["granted_hours"] + row["carried_hours"] for row in preview] == expected

    assert december.rows(*RENEW, *options.split()) == preview
    assert "No change" in december.run(*RENEW, *options.split(), "--reason", "again").stdout

    assert december.rows("balance") == before
    assert list(granted(december, "2027-12-31").values()) == expected
    assert granted(december, "2028-01-01") == {}
    for row in december.rows("statement", "--to", "2027-02-01"):
        assert row["closing_hours"] == granted(december, "2027-02-01")[row["project"]]


def test_a_committee_s_new_award_stands_and_a_repeat_corrects_the_carry_over(december):
    add = ["grant", "add", "--project", "astro", "--category", "CPU", "--hours", 5000]
    december.run(*add, "--from", "2027-01-01", "--to", "2027-12-31", *WHY)
    december.run(
        "grant", "carry-over", "chem", "--from", "2027-01-01", "--to", "2027-12-31", "--hours", 10, *WHY
    )

    rows = december.rows(*RENEW, "--carry-over", 5)
    assert [row["change"] for row in rows] == ["carry-over", "renewed", "renewed"]
    december.run(*RENEW, "--carry-over", 50, "--project", "astro")
    december.run(*RENEW)
    assert granted(december, "2027-07-01") == {"astro": 5400, "bio": 1000, "chem": 1010}


def test_a_repeat_with_other_terms_is_refused_unless_it_corrects(december):
    december.run(*RENEW, "--percent", 11, "--carry-over", 50)
    for other in (["--percent", 110], ["--to", "2027-06-30"]):
        assert "with 110 h until 2027-12-31, and not" in december.run(*RENEW, *other, status=1).stderr
    assert "No change" in december.run(*RENEW, "--correct").stdout

    rows = december.rows(*RENEW, "--percent", 110, "--correct")
    assert [row["change"] for row in rows] == ["corrected"] * 3
    assert granted(december, "2027-07-01") == {"astro": 1500, "bio": 1100, "chem": 1150}
    assert "No change" in december.run(*RENEW, "--percent", 110).stdout


def test_years_of_carry_overs_add_up_and_a_balance_reads_only_the_last_two(december):
    for year in (2027, 2028, 2029):
        set_clock(at(f"{year - 1}-12-20T12:00"))
        december.run(
            "grant", "renew", "--from", f"{year}-01-01", "--carry-over", 100, "--project", "chem", *WHY
        )
    set_clock(at("2029-06-01T12:00"))

    assert granted(december, "2029-06-01") == {"chem": 3100}
    assert december.rows("statement", "--project", "chem")[0]["expired_hours"] == 0
    allocation = allocations_of(december.books, december.books.policy(), ["chem"])[0]
    assert day_text(allocation.days_needed().first_day) == "2028-01-01"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--from 2026-12-31", "grants end on 2026-12-31, 2027-06-30"),
        ("--to 2026-06-30", "before it starts"),
        ("--carry-over 150", "from 0 to 100"),
        ("--carry-over half", "the carry-over: "),
        ("--cap 10", "a cap needs the share"),
        ("--carry-over 10 --cap -5", "the cap: "),
        ("--project astor", "did you mean astro"),
    ],
)
def test_a_renewal_that_cannot_be_meant_is_refused(december, options, message):
    assert message in december.run(*RENEW, *options.split(), status=1).stderr


def test_extending_a_grant_that_is_carried_over_does_not_double_its_hours(embedded):
    set_clock(at("2026-12-20T12:00"))
    embedded.apply(site(grants=[grant("base", 100)]))
    embedded.load(job(1, "2026-03-01T00:00", 1, 30))
    embedded.run(*RENEW, "--carry-over", 50, *WHY)
    embedded.apply(site(grants=[grant("base", 100, end="2027-03-31")]), "--force")
    set_clock(at("2027-02-01T12:00"))

    assert [row["remaining_hours"] for row in embedded.rows("balance")] == [170]
    assert [row["remaining_hours"] for row in embedded.rows("grant", "list")] == [35, 135]
    assert [row["closing_hours"] for row in embedded.rows("statement")] == [170]
    assert embedded.balance("2026-12-31")["remaining_hours"] == 70
    assert embedded.balance("2027-04-01")["remaining_hours"] == 135


def test_a_statement_closes_with_the_balance_and_hours_leave_on_the_next_day(december):
    december.run(*RENEW, "--carry-over", 50, "--project", "astro")
    set_clock(at("2027-02-01T12:00"))

    def figures(first, last):
        [row] = december.rows("statement", "--project", "astro", "--from", first, "--to", last)
        assert row["closing_hours"] == december.balance(last)["remaining_hours"]
        return [row[f"{name}_hours"] for name in ("opening", "granted", "expired", "closing")]

    assert figures("2026-01-01", "2026-12-31") == [0, 1200, 0, 800]
    assert figures("2027-01-01", "2027-01-31") == [800, 1000, 400, 1400]


def test_a_cap_in_hours_is_not_taken_for_tib_hours(embedded):
    set_clock(at("2026-12-20T12:00"))
    embedded.apply(site(grants=[grant("cpu", 1000), grant("disk", "120 TiB-months", category="STORAGE")]))
    for cap in ("200", "10 TiB-months"):
        assert "--category" in embedded.run(*RENEW, "--carry-over", 50, "--cap", cap, status=1).stderr
    [cpu] = embedded.rows(*RENEW, "--carry-over", 50, "--cap", 200, "--category", "CPU")
    [disk] = embedded.rows(*RENEW, "--carry-over", 50, "--cap", "10 TiB-months", "--category", "STORAGE")
    assert (cpu["carried_hours"], disk["carried_hours"]) == (200, 7300)


def test_storage_is_told_in_tib_months_whatever_is_done_with_it(embedded):
    projects = {"astro": {}, "bio": {}}
    embedded.apply(site(projects=projects, grants=[grant("disk", "120 TiB-months", category="STORAGE")]))

    def told(*arguments, status=0):
        return embedded.run(*arguments, "--reason", "disks", status=status).output

    add = ("grant", "add", "--project", "bio", "--category", "STORAGE", "--from", "2026-01-01")
    assert ": 5.00 TiB-months of STORAGE" in told(*add, "--to", "2026-12-31", "--hours", "5 TiB-months")
    transfer = ("grant", "transfer", "disk", "--to-project", "bio", "--hours")
    assert "20.00 TiB-months from grant disk" in told(*transfer, "20 TiB-months")
    assert "has 100.00 TiB-months left" in told(*transfer, "101 TiB-months", status=1)
    credit = ("credit", "--project", "astro", "--hours", "1 TiB-months", "--category")
    assert "credit of 1.00 TiB-months of STORAGE" in told(*credit, "STORAGE")
    assert "is not a number" in told(*credit, "CPU", status=1)
    renewal = told(*RENEW, "--project", "astro", "--carry-over", 50, "--cap", "10 TiB-months")
    assert "(at most 10.00 TiB-months)" in renewal
    assert " h " not in embedded.run("journal").stdout
