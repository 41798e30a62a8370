"""Grants that several installations hold."""

import random
import re
import time

import pytest

from gridtally.bank.alerts import tasks as alert_tasks
from gridtally.exchange.federation import gathering
from gridtally.ledger.context import Caller
from gridtally.scheduling.enforcement.htcondor import FILE
from gridtally.scheduling.enforcement.service import list_standings
from gridtally_probe.wire.enforcement_pb2 import ListStandingsRequest
from tests.centre import at, grant, job, set_clock, site
from tests.exchange.federation.rig import AT
from tests.scheduling.scenes import pool_folder

MARCH = "2026-03-01T00:00"
FIGURES = ("granted_hours", "used_hours", "refunded_hours", "remaining_hours", "status", "exhaustion_date")
TRANSFER = ("grant", "transfer", "shared", "--to-project", "bio", "--reason", "board")
ELASTIC = ("elastic", "--project", "astro", "--seconds", 3600, "--power", 1, "--work-per-event", 1)


def pair(grid, north, south):
    grid.link(north, "south", south)
    grid.link(south, "north", north)


def test_a_shared_grant_is_drawn_once_and_its_first_holder_owns_it(grid):
    north = grid.centre("north", job(1, MARCH, 1, 60), grants=[grant("shared", 100)])
    south = grid.bare("south")
    set_clock(lambda: int(time.time()) + 60, south.books)
    south.apply(site(site="south", grants=[grant("shared", 100)]))
    south.load(job(1, "2026-04-01T00:00", 1, 70))
    assert [each.balance()["status"] for each in (north, south)] == ["ok", "ok"]
    pair(grid, north, south)

    for asker in (north, south):
        assert [asker.balance()[key] for key in FIGURES] == [100, 130, 0, -30, "over ceiling", "2026-04-01"]

    north.apply(site(grants=[grant("shared", 300)]))
    assert [each.balance()["remaining_hours"] for each in (north, south)] == [170, 170]
    assert (
        "grant shared has other terms at this installation than at north" in south.run("balance", *AT).stderr
    )


def test_hours_that_leave_a_shared_grant_leave_it_once(grid):
    north, south = (grid.centre(name, grants=[grant("shared", 100)]) for name in ("north", "south"))
    pair(grid, north, south)
    for centre, hours, project in ((north, 10, "bio"), (south, 10, "bio"), (south, 5, "chem")):
        centre.run(
            "grant", "transfer", "shared", "--hours", hours, "--to-project", project, "--reason", "board"
        )

    for asker in (north, south):
        granted = {row["project"]: row["granted_hours"] for row in asker.rows("balance", *AT)}
        assert granted == {"astro": 85, "bio": 10, "chem": 5}


def test_one_centre_s_own_grant_does_not_pay_for_another_s_jobs(grid):
    old = grant("old", 1000, "2025-04-01", "2026-03-31")
    north = grid.centre("north", grants=[old, grant("n", 100, "2026-04-01")])
    south = grid.centre("south", job(1, MARCH, 40), grants=[grant("s", 100)])
    grid.link(north, "south", south)
    assert (north.balance()["used_hours"], north.balance()["remaining_hours"]) == (40, 160)


def test_an_id_that_two_centres_use_for_different_projects_is_two_grants(grid):
    north = grid.centre("north", grants=[grant("2026", 100)])
    grid.link(north, "south", grid.centre("south", grants=[grant("2026", 30, project="bio")]))
    assert [(row["project"], row["granted_hours"]) for row in north.rows("balance", *AT)] == [
        ("astro", 100),
        ("bio", 30),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_federation_agrees_with_one_central_installation(grid, seed):
    """With overlapping periods and priorities, where adding up the balances would be wrong."""
    chance, names = random.Random(seed), ["a", "b", "c"]
    grants = [
        grant(
            f"g{number}",
            chance.randrange(50, 400),
            f"2026-{(month := chance.randrange(1, 9)):02}-01",
            f"2026-{month + chance.randrange(4):02}-28",
            priority=chance.randrange(2),
            sites=chance.choice([[], [], ["a", "c"]]),
        )
        for number in range(5)
    ]
    central, centres = grid.bare("central"), []
    for name in names:
        keys = {"timezone": chance.choice(["UTC", "Asia/Tokyo"]), "grants": [] if name == "c" else grants}
        jobs = [
            job(
                n,
                1767225600 + chance.randrange(330) * 86_400,
                chance.randrange(1, 60),
                user=chance.choice("xyz"),
            )
            for n in range(1, 20)
        ]
        centres.append(grid.centre(name, *jobs, **keys))
        central.apply(site(site=name, **keys))
        central.load(*jobs, options=["--site", name])
        for each in (central, centres[-1]):
            each.run("refund", "--job", 3, "--site", name, "--reason", "fault")
    grid.link(centres[2], "a", centres[0])
    grid.link(centres[0], "b", centres[1])

    for month in range(1, 13, 2):
        expected = central.rows("--at", f"2026-{month:02}-15", program="idracct")
        pooled = centres[2].rows("--at", f"2026-{month:02}-15", program="idracct")
        assert [{key: row[key] for key in expected[0]} for row in pooled] == expected


def test_two_centres_that_spend_one_grant_both_alert_and_both_stop(grid):
    set_clock(at("2026-06-01T12:00"))
    north, south = (
        grid.centre(name, job(1, MARCH, 1, 30), grants=[grant("shared", 100)]) for name in ("north", "south")
    )
    pair(grid, north, south)
    for centre in (north, south):
        centre.run("sweep")
    assert "40.00 h left" in north.run(*TRANSFER, "--hours", 41, status=1).stderr

    # A batch sees what the peer last said, and the peer learns of the batch at its next round.
    north.load(job(2, "2026-04-01T00:00", 1, 45))
    assert (north.thresholds(), south.thresholds()) == ([75, 90, 100], [])
    [task] = alert_tasks.tasks(south.service)
    task.work()

    for name, centre in (("north", north), ("south", south)):
        assert centre.thresholds() == [75, 90, 100]
        context = centre.service.context_for(Caller("test", "operator"))
        asked = ListStandingsRequest(place={"site": name, "scheduler": "slurm"})
        [project] = list_standings(context, asked).projects
        assert [(category.status, category.left_millis <= 0) for category in project.categories] == [
            ("over ceiling", True)
        ]
        assert centre.rows(*ELASTIC)[0]["events"] == 0
        assert (
            centre.rows("quote", "--account", "astro", "--cpus", 1, "--time", "1:00:00")[0]["available_hours"]
            == -5
        )
        assert centre.rows("statement")[0]["closing_hours"] == -5
        assert centre.rows("grant", "list")[0]["remaining_hours"] == -5
        pool_folder(centre)
        assert [row["why"] for row in centre.rows("enforce")] == ["blocks astro"]


def test_a_silent_peer_lifts_no_limit_ends_no_alert_and_delays_no_batch(grid, monkeypatch):
    set_clock(at("2026-06-01T12:00"))
    north = grid.centre("north", job(1, MARCH, 1, 10), grants=[grant("shared", 100)])
    south = grid.centre("south", job(1, MARCH, 1, 95), grants=[grant("shared", 100)])
    pair(grid, north, south)
    north.run("sweep")
    grid.stop(south)

    north.run("sweep")
    for command in (
        ["balance"],
        ["statement"],
        ["grant", "list"],
        ["quote", "--cpus", 1, "--time", "1:00", "--account", "astro"],
    ):
        assert "it lacks south" in north.run(*command, status=1).stderr
    for command in (TRANSFER, ["grant", "renew", "--from", "2027-01-01", "--reason", "board"]):
        assert "without an answer from south" in north.run(*command, status=1).stderr
    assert north.rows(*ELASTIC)[0]["events"] == 0

    monkeypatch.setattr(gathering, "request_parts", lambda *_: pytest.fail("a peer was asked"))
    north.load(job(2, "2026-04-01T00:00", 1, 1))
    north.run("refund", "--job", 2, "--reason", "fault")
    assert [(alert["threshold"], alert["outdated"]) for alert in north.rows("alerts")] == [
        (75, False),
        (90, False),
        (100, False),
    ]


def test_a_peer_s_own_grant_counts_for_alerts_and_a_shared_grant_is_renewed_once(grid):
    set_clock(at("2026-06-01T12:00"))
    north = grid.centre("north", grants=[grant("shared", 100)])
    south = grid.centre(
        "south",
        job(1, MARCH, 1, 20),
        grants=[grant("shared", 100), grant("s", 400, "2026-05-01", "2026-11-30")],
    )
    pair(grid, north, south)
    north.run("sweep")
    north.load(job(1, "2026-05-10T00:00", 1, 60))
    assert north.thresholds() == []

    for centre in (north, south):
        centre.run("grant", "renew", "--from", "2027-01-01", "--carry-over", 50, "--reason", "board")
    assert [centre.balance("2027-01-01")["granted_hours"] for centre in (north, south)] == [110, 110]


def test_what_is_spent_while_a_peer_is_silent_is_not_allowed_again(grid):
    set_clock(at("2026-06-01T12:00"))
    north = grid.centre("north", grants=[grant("shared", 100)])
    south = grid.centre("south", job(1, MARCH, 1, 90), grants=[grant("shared", 100)])
    pair(grid, north, south)
    folder = pool_folder(north)

    def hours_allowed(status):
        north.run("enforce", "--apply", status=status)
        return round(float(re.search(r"_astro_cpu_hours_LIMIT = (.*)", (folder / FILE).read_text())[1]))

    assert hours_allowed(0) == 10
    grid.stop(south)
    north.load(job(2, MARCH, 1, 6))
    assert [hours_allowed(1), hours_allowed(1)] == [4, 4]
    north.load(job(3, MARCH, 1, 4))
    assert hours_allowed(1) == 0
