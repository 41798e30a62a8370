"""Grants are renewed, topped up, spent in order, transferred and corrected."""

import pytest

from tests.centre import grant, job, site

WHY = ("--reason", "a test")


def figures(row):
    return tuple(row[f"{name}_hours"] for name in ("granted", "used", "refunded", "remaining"))


def test_a_renewal_at_midnight_under_a_running_job(centre):
    grants = [grant("old", 100, "2025-01-01", "2025-12-31"), grant("new", 200)]
    centre.apply(site(timezone="Europe/Paris", grants=grants))

    centre.load(job(1, "2025-12-31T20:00+01:00", 5, 20, state="RUNNING"))
    assert figures(centre.balance("2025-12-31")) == (100, 80, 0, 20)
    assert figures(centre.balance("2026-01-01")) == (200, 20, 0, 180)

    centre.load(job(1, "2025-12-31T20:00+01:00", 10, 20))
    assert figures(centre.balance("2025-12-31")) == (100, 80, 0, 20)
    assert figures(centre.balance("2026-01-01")) == (200, 120, 0, 80)
    assert [(each["threshold"], each["date"]) for each in centre.rows("alerts")] == [(75, "2025-12-31")]


def test_an_overlapping_top_up_is_spent_in_order_and_rearms_alerts(centre):
    centre.apply(site(ceiling=125, grants=[grant("base", 100)]))
    first = job(1, "2026-02-01T00:00", 1, 95)
    centre.load(first)
    centre.load(first)
    assert centre.thresholds() == [75, 90]

    top_up = [
        "grant",
        "add",
        "--project",
        "astro",
        "--category",
        "cpu",
        "--hours",
        100,
        "--from",
        "2026-02-01",
    ]
    assert "100.00" in centre.run(*top_up, "--dry-run").stdout
    assert figures(centre.balance()) == (100, 95, 0, 5)
    centre.run(*top_up, "--to", "2026-06-30", *WHY)
    assert "No change" in centre.run(*top_up, "--to", "2026-06-30", *WHY).stdout
    assert figures(centre.balance()) == (200, 95, 0, 105)

    centre.load(job(2, "2026-03-01T00:00", 1, 60))
    assert centre.thresholds() == [75, 90, 75]
    # The top-up expires first, so it was spent first.
    assert [each["drawn_hours"] for each in centre.rows("grant", "list")] == [100, 55]
    assert figures(centre.balance("2026-07-01")) == (100, 55, 0, 45)

    centre.load(job(3, "2026-08-01T00:00", 1, 65))
    assert (centre.balance("2026-08-01")["status"], centre.balance("2026-08-01")["overdraft_hours"]) == (
        "overdrawn",
        20,
    )
    centre.load(job(4, "2026-08-02T00:00", 1, 6))
    assert centre.balance("2026-08-02")["status"] == "over ceiling"


def test_grants_are_spent_by_priority_then_expiry_then_age_and_only_at_their_sites(embedded):
    embedded.apply(site(site="south"))
    grants = [grant("older", 10), grant("younger", 10), grant("short", 10, end="2026-06-30")]
    grants += [grant("first", 10, priority=1), grant("elsewhere", 10, priority=2, sites=["south"])]
    embedded.apply(site(grants=grants))

    embedded.load(job(1, "2026-03-01T00:00", 1, 33), options=["--site", "north"])
    embedded.load(
        job(2, "2026-03-01T00:00", 1, 4), job(3, "2025-03-01T00:00", 1, 7), options=["--site", "south"]
    )

    drawn = {each["id"]: each["drawn_hours"] for each in embedded.rows("grant", "list")}
    assert drawn == {"elsewhere": 4, "first": 10, "short": 10, "older": 10, "younger": 3}
    before = embedded.balance("2025-06-01")
    assert (figures(before), before["status"]) == ((0, 7, 0, -7), "no grant")
    embedded.apply(site())
    assert len(embedded.rows("grant", "list")) == 5


def test_transfers_and_carry_over_move_only_unused_hours(embedded):
    embedded.apply(site(grants=[grant("base", 100, "2025-01-01", "2025-12-31")]))
    embedded.load(job(1, "2025-03-01T00:00", 1, 30))
    transfer = ["grant", "transfer", "base", "--to-project", "bio", *WHY, "--hours"]

    assert "70.00 h left" in embedded.run(*transfer, 71, status=1).stderr
    for _ in range(2):
        embedded.run(*transfer, 20)
        embedded.run("grant", "carry-over", "base", "--from", "2026-01-01", "--to", "2026-06-30", *WHY)

    assert figures(embedded.balance("2025-06-01")) == (80, 30, 0, 50)
    assert figures(embedded.balance("2025-06-01", "bio")) == (20, 0, 0, 20)
    assert figures(embedded.balance("2026-06-01")) == (50, 0, 0, 50)
    assert embedded.thresholds() == []
    assert "transferred out" in embedded.apply(site(grants=[grant("base", 19)]), status=1).stderr


@pytest.mark.parametrize(
    ("dates", "march"),
    [([], {"astro": 50, "bio": 20}), (["--from", "2025-04-01"], {"astro": 70})],
)
def test_transferred_hours_are_on_one_statement_at_a_time(centre, dates, march):
    def closing(last):
        rows = centre.rows("statement", "--from", "2025-01-01", "--to", last)
        return {row["project"]: row["closing_hours"] for row in rows}

    centre.apply(site(grants=[grant("base", 100, "2025-01-01", "2025-12-31")]))
    centre.load(job(1, "2025-03-01T00:00", 1, 30))

    centre.run("grant", "transfer", "base", "--to-project", "bio", "--hours", 20, *dates, *WHY)

    assert closing("2025-03-31") == march
    assert closing("2025-04-30") == {"astro": 50, "bio": 20}


def test_a_correction_of_a_grant_keeps_what_it_does_not_name(embedded):
    embedded.apply(site(projects={"astro": {"number": "77"}, "bio": {}}))
    add = ["grant", "add", "--id", "x", "--project", "astro", "--category", "CPU", *WHY]
    embedded.run(
        *add,
        "--hours",
        100,
        "--from",
        "2026-01-01",
        "--to",
        "2026-06-30",
        "--priority",
        3,
        "--sites",
        "north",
    )
    embedded.load(job(1, "2026-03-01T00:00", 1, 80))
    [before] = embedded.rows("grant", "list")

    embedded.run(*add, "--hours", 120)

    assert embedded.rows("grant", "list") == [before | {"granted_hours": 120, "remaining_hours": 40}]
    assert embedded.rows("usage", "--project", 77, "--category", "cpu")[0]["charged_seconds"] == 80 * 3600
    assert embedded.rows("invoice", "2026-03", "--category", "cpu")[0]["charged_hours"] == 80
    assert (
        "another grant"
        in embedded.run("grant", "transfer", "x", "--to-project", "bio", "--id", "x", *WHY, status=1).stderr
    )
    for empty in (["--nodes", ""], ["--state", ""]):
        embedded.run("refund", "--from", "2026-01-01", "--to", "2026-12-31", *empty, *WHY, status=2)
