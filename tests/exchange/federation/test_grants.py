"""Grants that several installations hold."""

import random
import time

import pytest

from tests.centre import grant, job, set_clock, site
from tests.exchange.federation.rig import AT

MARCH = "2026-03-01T00:00"
FIGURES = ("granted_hours", "used_hours", "refunded_hours", "remaining_hours", "status", "exhaustion_date")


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
