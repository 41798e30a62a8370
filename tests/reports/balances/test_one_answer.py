"""Every place that shows a balance shows the same one, at every site and on every date."""

import random
import re
from unittest.mock import Mock, patch

import pytest

from gridtally.exchange.federation.service import current_balances
from gridtally.ledger.context import Caller
from gridtally.operations.monitoring.dashboards import documents
from gridtally.reports.overview.service import get_project_history, list_nearest_balances
from gridtally.values.amounts import hours
from gridtally.values.days import day_text
from gridtally_probe.wire import portal_pb2 as portal
from tests.centre import HEADER, at, grant, job, set_clock, site

WHY = ("--reason", "a test")
JUNE = at("2026-06-01T12:00")


def load_with_limits(centre, *rows):
    """Imports pairs of a sacct row and its time limit in minutes."""
    lines = [f"{HEADER}|TimelimitRaw", *(f"{row}|{minutes}" for row, minutes in rows)]
    centre.run("import", centre.write("\n".join(lines) + "\n", ".sacct"))


def top_up(centre, amount, *options):
    centre.run("grant", "add", "--project", "astro", "--category", "CPU", "--hours", amount, *options, *WHY)


def steady(centre, first, days, cpus):
    centre.load(*(job(first + day, at("2026-05-03T01:00") + day * 86_400, 1, cpus) for day in range(days)))


def every_place_agrees(centre, seed):
    chance, today = random.Random(seed), JUNE // 86_400
    set_clock(JUNE)
    grants = [
        grant("old", 900, "2026-01-20", "2026-03-31"),
        grant("base", chance.randrange(2500), "2026-04-01"),
    ]
    for number in range(3):
        first = today + chance.randrange(-50, 30)
        grants.append(grant(f"g{number}", chance.randrange(900), day_text(first), day_text(first + 45)))
    centre.apply(site(grants=grants, alerts={"forecast_days": 400}))
    centre.load(
        *(job(n, JUNE - chance.randrange(2, 150) * 86_400, 20, chance.randint(1, 3)) for n in range(1, 50))
    )
    load_with_limits(centre, (job(99, JUNE - 7200, 1, 4, state="RUNNING"), 300))
    centre.run("refund", "--job", 7, *WHY)
    centre.run("grant", "renew", "--from", "2026-04-01", "--carry-over", 50, "--debt", "carry", *WHY)
    centre.run("sweep")
    context = centre.service.context_for(Caller("test", "auditor"))

    [row] = centre.rows("balance")
    left, runs_out = row["remaining_hours"], row["exhaustion_date"]
    assert (row["held_hours"], row["available_hours"]) == (16, pytest.approx(left - 16))
    valid = [listed for listed in centre.rows("grant", "list") if listed["id"] in row["grants"]]
    with patch("gridtally.reports.jobs.quote_commands.time", Mock(time=lambda: JUNE)):
        [quoted] = centre.rows("quote", "--account", "astro", "--cpus", 1, "--time", "1:00:00")
    [view] = [document for group in documents.allocations(context) for document in group.documents().values()]
    history = {
        d["date"]: d for month in documents.allocation_days(context, 160) for d in month.documents().values()
    }
    [chart] = get_project_history(context, portal.GetProjectHistoryRequest(project="astro")).burn_downs
    [nearest] = list_nearest_balances(context, portal.ListNearestBalancesRequest()).nearest.balances
    enforced = current_balances(context, ["astro"], "north").balances["astro", "CPU"]
    [shown] = centre.rows("--project", "astro", program="idracct")
    assert [left] * 9 == pytest.approx(
        [
            shown["remaining_hours"],
            centre.rows("statement")[0]["closing_hours"],
            sum(listed["remaining_hours"] for listed in valid),
            quoted["remaining_hours"],
            view["remaining_hours"],
            history["2026-06-01"]["remaining_hours"],
            hours(chart.remaining_millis[chart.past_days - 1]),
            hours(nearest.remaining_millis),
            hours(enforced.remaining_millis),
        ]
    )
    assert {quoted["available_hours"], view["available_hours"]} == {row["available_hours"]}
    dates = [
        shown["exhaustion_date"],
        view["exhaustion_date"],
        chart.exhaustion_date,
        nearest.exhaustion_date,
    ]
    assert {date or None for date in dates} == {runs_out}
    forecasts = [alert["message"] for alert in centre.rows("alerts") if alert["kind"] == "forecast"]
    assert re.findall(r"about ([-\d]+)", "".join(forecasts)) == ([runs_out] if runs_out and left > 0 else [])
    [size] = centre.rows(
        "elastic",
        "--project",
        "astro",
        "--power",
        1,
        "--work-per-event",
        3600,
        "--margin",
        1,
        "--seconds",
        10**8,
    )
    assert size["events"] == int(max(left - 16, 0))
    for day in [*sorted(history)[::25], *(listed["to"] for listed in grants if listed["to"] in history)]:
        [statement] = centre.rows("statement", "--to", day)
        assert (
            centre.balance(day)["remaining_hours"]
            == statement["closing_hours"]
            == history[day]["remaining_hours"]
        )


@pytest.mark.parametrize("seed", range(1, 5))
def test_every_place_that_shows_a_balance_agrees(embedded, seed):
    every_place_agrees(embedded, seed)


@pytest.mark.servers
def test_every_place_agrees_in_streaming_mode(streaming):
    every_place_agrees(streaming, 1)


def test_a_top_up_moves_the_run_out_date_and_outdates_its_alerts(embedded):
    set_clock(JUNE)
    embedded.apply(site(grants=[grant("base", 380)]))
    steady(embedded, 1, 30, 10)
    embedded.run("sweep")

    def alerts():
        return [
            (a["kind"], re.findall(r"about (\S+),", a["message"]), a["outdated"])
            for a in embedded.rows("alerts")
        ]

    assert alerts() == [("threshold", [], False), ("forecast", ["2026-06-09"], False)]
    top_up(embedded, 150)
    assert alerts() == [("threshold", [], True), ("forecast", ["2026-06-09"], True)]
    assert "no longer holds" in embedded.run("alerts").stdout
    for _ in range(2):
        embedded.run("sweep")
    assert embedded.rows("balance")[0]["exhaustion_date"] == "2026-06-24"
    assert [alert for alert in alerts() if not alert[2]] == [("forecast", ["2026-06-24"], False)]

    embedded.run("refund", "--from", "2026-05-03", "--to", "2026-05-05", *WHY)
    embedded.run("sweep")
    again = embedded.rows("balance")[0]["exhaustion_date"]
    assert again == "2026-06-30"
    assert [alert for alert in alerts() if not alert[2]] == [("forecast", ["2026-06-24"], False)]
    embedded.run("refund", "--job", 4, *WHY)
    assert [alert for alert in alerts() if not alert[2]] == []


@pytest.mark.parametrize(
    ("other", "runs_out"),
    [
        (grant("brief", 100_000, "2026-06-01", "2026-06-08"), "2026-06-28"),
        (grant("coming", 500, "2026-06-15"), "2026-08-10"),
        (grant("late", 500, "2026-09-01"), "2026-06-21"),
    ],
    ids=["expiring", "coming", "too-late"],
)
def test_the_forecast_spends_each_grant_only_while_it_is_valid(embedded, other, runs_out):
    set_clock(JUNE)
    embedded.apply(site(grants=[grant("base", 500 - 10 * (other["id"] == "brief")), other]))
    steady(embedded, 1, 30, 10)
    assert embedded.rows("balance")[0]["exhaustion_date"] == runs_out


def test_a_past_balance_knows_nothing_of_later_usage_or_running_jobs(centre):
    centre.apply(site(grants=[grant("base", 100)]))
    centre.load(job(1, "2026-06-01T23:00", 2, 10), job(2, "2026-09-01T00:00", 1, 500, user="bo"))
    load_with_limits(centre, (job(3, "2026-09-02T00:00", 1, 2, state="RUNNING"), 180))

    june = centre.balance("2026-06-01")
    assert [june[key] for key in ("used_hours", "held_hours", "status")] == [10, 0, "ok"]
    assert centre.rows("statement", "--to", "2026-06-01")[0]["closing_hours"] == june["remaining_hours"] == 90
    [shown] = centre.rows("--at", "2026-06-01", "--project", "astro", program="idracct")
    assert [(user["user"], user["used_hours"]) for user in shown["users"]] == [("ann", 10)]
    assert [centre.balance("2026-09-02")[key] for key in ("held_hours", "status")] == [4, "over ceiling"]


def test_each_site_has_its_own_today(embedded):
    embedded.apply(site(site="paris", timezone="Europe/Paris", grants=[grant("p", 10, project="bio")]))
    renewed = [grant("c", 100), grant("next", 200, "2027-01-01", "2027-12-31")]
    embedded.apply(site(site="chicago", timezone="America/Chicago", grants=renewed))

    def grants_at(moment):
        set_clock(at(moment))
        return [name for row in embedded.rows("balance") for name in row["grants"]]

    assert grants_at("2026-12-31T22:30") == ["c", "p"]
    assert grants_at("2027-01-01T05:30") == ["c"]
    assert embedded.rows("statement", "--project", "astro")[0]["granted_hours"] == 100
    assert grants_at("2027-01-01T06:00") == ["next"]


def test_usage_of_a_site_where_it_is_already_tomorrow_counts_now(embedded):
    set_clock(at("2026-06-01T20:00"))
    embedded.apply(site(grants=[grant("base", 100)]))
    embedded.apply(site(site="tokyo", timezone="Asia/Tokyo"))
    embedded.load(job(1, "2026-06-01T16:00", 1, 30), options=["--site", "tokyo"])
    assert embedded.rows("balance")[0]["used_hours"] == embedded.rows("grant", "list")[0]["drawn_hours"] == 30


def test_a_move_follows_a_rename_by_the_day_of_its_site(embedded):
    set_clock(at("2026-07-01T02:00"))
    chicago = {"site": "chicago", "timezone": "America/Chicago"}
    embedded.apply(site(**chicago))
    embedded.load(job(1, "2026-06-01T12:00", 1, 5))
    embedded.run("move", "--job", 1, "--to-project", "bio", *WHY)
    embedded.apply(site(**chicago, projects={"life": {"aliases": [{"name": "bio", "to": "2026-06-30"}]}}))
    assert [row["project"] for row in embedded.rows("jobs")] == ["life"]


def test_a_top_up_of_an_overdrawn_project_lists_what_can_be_spent_and_moved(embedded):
    set_clock(JUNE)
    embedded.apply(site(grants=[grant("base", 1000)]))
    embedded.load(job(1, "2026-03-01T00:00", 1, 8007))
    top_up(embedded, 8000, "--id", "more")

    assert {row["id"]: row["remaining_hours"] for row in embedded.rows("grant", "list")} == {
        "base": 0,
        "more": 993,
    }
    transfer = ["grant", "transfer", "more", "--to-project", "bio", "--hours", 994, *WHY]
    assert "993.00 h left" in embedded.run(*transfer, status=1).stderr
    load_with_limits(embedded, (job(2, JUNE - 3600, 1, 10, state="RUNNING"), 600))
    assert "893.00 h left" in embedded.run(*transfer, status=1).stderr


def test_nothing_is_claimed_beyond_the_data(centre):
    centre.apply(site(grants=[grant("base", 100)]))
    assert centre.run("-e", program="idracct").stdout.splitlines()[0].endswith(" -")
    centre.load(job(1, "2017-03-01T10:00", 2))
    assert "01-03-2017 12:00:00" in centre.run(program="idracct").stdout.splitlines()[0]


def test_a_hold_outlasts_a_silent_probe_and_the_year_but_a_runaway_holds_nothing(embedded):
    embedded.apply(site(grants=[grant("old", 100), grant("new", 100, "2027-01-01", "2027-12-31")]))
    load_with_limits(embedded, (job(1, "2026-12-30T10:00", 1, 2, state="RUNNING"), 600))

    def held_on(day):
        set_clock(at(f"{day}T12:00"))
        return embedded.rows("balance")[0]["held_hours"]

    assert [held_on(day) for day in ("2026-12-31", "2027-01-02", "2027-01-20")] == [18, 18, 0]
    [run] = embedded.books.store.runs_by_key("", 1)
    run.record.flags.append("runaway")
    assert not any(part.held_millis for part in embedded.books.pricer().price(run).slices)


def test_a_quote_names_a_mistyped_project(embedded):
    embedded.apply(site(grants=[grant("base", 100)]))
    assert (
        "did you mean astro"
        in embedded.run("quote", "--account", "astor", "--cpus", 1, "--time", 60, status=1).stderr
    )
