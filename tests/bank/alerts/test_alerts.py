"""One alert for each crossing, whatever is corrected and in whichever order usage arrives."""

import pytest
import yaml

from tests.centre import at, grant, job, set_clock, site

WHY = ("--reason", "a test")


def raised(centre):
    return [(each["threshold"], each["date"]) for each in centre.rows("alerts")]


@pytest.mark.parametrize("order", [1, -1])
def test_a_backfill_raises_the_crossing_that_it_uncovers(embedded, order):
    embedded.apply(site(alerts={"thresholds": [75]}, grants=[grant("a", 100), grant("b", 100, "2026-06-01")]))

    for row in [job(1, "2026-02-10T00:00", 1, 80), job(2, "2026-08-10T00:00", 1, 160)][::order]:
        embedded.load(row)

    assert raised(embedded) == [(75, "2026-02-10"), (75, "2026-08-10")]


def test_a_grant_that_is_renewed_by_its_dates_has_its_thresholds_anew(embedded):
    for year in (2025, 2026):
        embedded.apply(
            site(alerts={"thresholds": [75]}, grants=[grant("a", 100, f"{year}-01-01", f"{year}-12-31")])
        )
        embedded.load(job(year, f"{year}-03-01T00:00", 1, 80))

    assert raised(embedded) == [(75, "2025-03-01"), (75, "2026-03-01")]


def test_a_corrected_rate_arms_a_threshold_again_and_a_new_name_does_not(embedded):
    keys = {"alerts": {"thresholds": [75]}, "grants": [grant("a", 100)]}
    embedded.apply(site(rules=[{"name": "typo", "charge": {"CPU": {"cpus": 100}}}], **keys))
    embedded.load(job(1, "2026-03-01T00:00", 1))
    embedded.apply(site(**keys))
    embedded.load(job(2, "2026-04-01T00:00", 1, 70), job(3, "2026-04-02T00:00", 1, 10, account="bio"))
    embedded.run("move", "--job", 3, "--to-project", "astro", *WHY)

    embedded.apply(site(projects={"cosmos": {"aliases": [{"name": "astro"}]}}, **keys))

    assert embedded.balance(project="cosmos")["used_hours"] == 81
    assert raised(embedded) == [(75, "2026-03-01"), (75, "2026-04-02")]


def test_a_carry_over_changes_no_earlier_statement_and_shrinks_with_a_late_job(embedded):
    embedded.apply(site(alerts={"thresholds": [100]}, grants=[grant("a", 100, "2025-01-01", "2025-12-31")]))
    embedded.load(job(1, "2025-01-10T00:00", 1, 10))
    january = embedded.rows("statement", "--to", "2025-01-31")

    embedded.run(
        "grant", "carry-over", "a", "--from", "2026-01-01", "--to", "2026-12-31", "--hours", 80, *WHY
    )

    assert embedded.rows("statement", "--to", "2025-01-31") == january
    [new_year] = embedded.rows("statement", "--from", "2026-01-01", "--to", "2026-01-01")
    names = ("opening", "granted", "transferred", "expired", "closing")
    assert [new_year[f"{name}_hours"] for name in names] == [90, 0, 80, 10, 80]
    assert raised(embedded) == []
    embedded.load(job(2, "2025-12-24T00:00", 1, 50))
    assert (raised(embedded), embedded.balance("2026-01-01")["granted_hours"]) == ([], 40)


def test_a_running_job_that_shrinks_and_grows_raises_one_alert(embedded):
    embedded.apply(site(grants=[grant("base", 100)]))
    embedded.load(job(1, "2026-03-01T00:00", 8, 10, state="RUNNING"))
    embedded.load(job(1, "2026-03-01T00:00", 7, 10))
    embedded.load(job(2, "2026-03-05T00:00", 1, 10))

    assert embedded.thresholds() == [75]


def test_burn_rate_forecast_under_use_and_expiry(embedded):
    set_clock(at("2026-07-30T12:00"))
    grants = [
        grant("a", 500),
        grant("b", 1000, project="bio"),
        grant("c", 50, end="2026-08-15", project="chem"),
    ]
    embedded.apply(
        site(grants=grants, alerts={"forecast_days": 30, "expiry_days": 20, "under_use": {"below": 5}})
    )
    embedded.load(job(1, "2026-07-10T00:00", 1, 300), job(2, "2026-02-01T00:00", 1, 10, account="chem"))

    row = embedded.balance("2026-07-30")
    assert (row["burn_hours_per_day"], row["exhaustion_date"]) == (10, "2026-08-19")
    for _ in range(2):
        embedded.run("sweep")
    raised = [(each["project"], each["kind"]) for each in embedded.rows("alerts")]
    assert raised == [("astro", "forecast"), ("bio", "under-use"), ("chem", "expiry")]


@pytest.mark.parametrize(("days", "kinds"), [("", ["expiry"]), ("5", []), ("0", []), ("off", [])])
def test_expiry_is_announced_unless_the_site_says_otherwise(embedded, days, kinds):
    set_clock(at("2026-12-10T12:00"))
    embedded.apply(yaml.safe_dump(site(grants=[grant("a", 100)])) + f"alerts:\n  expiry_days: {days}\n")
    embedded.run("sweep")
    assert [alert["kind"] for alert in embedded.rows("alerts")] == kinds

    embedded.run("grant", "renew", "--from", "2027-01-01", "--carry-over", 100, *WHY)
    assert [alert["outdated"] for alert in embedded.rows("alerts")] == [True] * len(kinds)
