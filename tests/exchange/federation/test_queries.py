"""Reports over several installations."""

import csv
import io
import json
import subprocess
import sys
import threading
import time

import pytest

from tests.centre import grant, job, site
from tests.exchange.federation.rig import AT, as_user, by_site, cpu_hours, lines
from tests.servers import wait_for

MARCH = "2026-03-01T00:00"


def table(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_three_installations_give_the_sum_of_their_parts(centre, grid):
    people = {"users": {"ann": {"name": "Ann Lee"}}, "projects": {"astro": {"number": "42"}}}
    centre.apply(site(grants=[grant("n", 1000)], **people))
    centre.load(job(1, MARCH, 10, 4), job(2, MARCH, 30, 2, user="bob"))
    centre.run("refund", "--job", 1, "--reason", "node fault")
    south = grid.centre("south", job(1, MARCH, 7), grants=[grant("s", 500)], timezone="Asia/Tokyo")
    east = grid.centre(
        "east", job(1, MARCH, 3, user="cy"), grants=[grant("e", 200)], users={"cy": {"name": "Cy Oh"}}
    )
    commands = [("usage", "--by", "user"), ("balance", *AT), ("balance", *AT, "-o", "csv")]
    alone = [centre.run(*command).stdout for command in commands]
    parts = [each.rows(*AT, program="idracct")[0] for each in (centre, south, east)]
    for asker, sources in ((centre, (south, east)), (south, (centre, east))):
        for source in sources:
            grid.link(asker, "north" if source is centre else source.folder.name, source)

    for asker in (centre, south):
        [whole] = asker.rows(*AT, program="idracct")
        for figure in ("granted_hours", "used_hours", "refunded_hours", "remaining_hours", "runs"):
            assert whole[figure] == sum(part[figure] for part in parts)
        assert (whole["remaining_hours"], whole["number"], whole["partial"]) == (1630, "42", False)
        assert by_site(whole) == {"east": 3, "north": 100, "south": 7}
        assert [(u["user"], u["name"], u["runs"], u["used_hours"]) for u in whole["users"]] == [
            ("ann", "Ann Lee", 2, 47),
            ("bob", "", 1, 60),
            ("cy", "Cy Oh", 1, 3),
        ]
    printed = [line.split() for line in centre.run(*AT, program="idracct").stdout.splitlines()]
    assert ["Totaux", "110.00", "4", "40.00"] in printed
    assert ["south", "south", "7.00", "1", "-"] in printed
    assert ["east", "3.00", "1", "0.00"] in map(
        str.split, centre.run(*AT, "-s", program="idracct").stdout.splitlines()
    )
    assert [centre.run(*command, "--local").stdout for command in commands] == alone
    assert centre.rows(*AT, "--local", program="idracct") == parts[:1]

    # Whoever adds up the rows of any format gets the sum, once.
    assert sum(row["cpu_seconds"] for row in centre.rows("usage", "--by", "user")) == 110 * 3600
    assert sum(int(row["cpu_seconds"]) for row in table(centre.run("usage", "-o", "csv"))) == 110 * 3600
    for options, program in ((["balance"], "gridtally"), ([], "idracct"), (["-s"], "idracct")):
        rows = table(centre.run(*options, *AT, "-o", "csv", program=program))
        assert sum(float(row["used_hours"]) for row in rows) == 110
    shown = [line.split()[:3] for line in centre.run("usage").stdout.splitlines()[1:]]
    assert shown == [
        ["east", "1", "3.00"],
        ["north", "2", "100.00"],
        ["south", "1", "7.00"],
        ["(all)", "4", "110.00"],
    ]
    assert cpu_hours(centre, "--user", "ann", "--to", "2026-03-01") == {"north": 40, "south": 7}

    grid.stop(east)
    answer = centre.run(*AT, "--json", program="idracct", status=1)
    [rest] = json.loads(answer.stdout)
    assert (rest["used_hours"], rest["partial"], rest["missing"]) == (107, True, ["east"])
    assert "peer east is down" in answer.stderr
    assert (
        "PARTIAL ANSWER, no full answer from: east"
        in centre.run(*AT, "-e", program="idracct", status=1).stdout
    )
    for command in (["usage"], ["balance", *AT]):
        assert "Partial: no full answer from east." in centre.run(*command, status=1).stdout
        assert {(r["partial"], r["missing"]) for r in table(centre.run(*command, "-o", "csv", status=1))} == {
            ("yes", "east")
        }
    # No row could carry the mark, and a script must not take this for "nothing was used".
    assert "lacks east" in centre.run("usage", "--by", "user", "--user", "cy", "-o", "json", status=1).stderr
    assert {row["name"]: row["state"] for row in centre.rows("peers", "list")} == {
        "south": "up",
        "east": "down",
    }


def test_peers_that_hang_are_waited_for_together_and_named(grid, monkeypatch):
    north, south, stuck = (grid.centre(name, job(1, MARCH, 1)) for name in ("north", "south", "stuck"))
    grid.link(north, "south", south)
    grid.link(south, "stuck", stuck)
    mute = [f"mute{number}" for number in range(20)]
    for name in mute:
        grid.peer(north, name, address=grid.dead_address(hanging=True), token_file=str(north.write("token")))
    grid.configure(north, deadline_seconds=3)
    freed = threading.Event()
    grid.ending.callback(freed.set)
    monkeypatch.setattr(stuck.books, "policy", lambda: freed.wait())

    def answer():
        """On a busy machine a sound peer may be late too."""
        start = time.monotonic()
        result = north.run("balance", *AT, "-o", "json", status=1)
        [row] = json.loads(result.stdout)
        return (
            (row, result.stderr) if "south" not in row["missing"] and time.monotonic() - start < 3 else None
        )

    row, said = wait_for(answer)
    assert (by_site(row), row["missing"]) == ({"north": 1, "south": 1}, sorted([*mute, "south/stuck"]))
    assert "peer mute0 did not answer within 1.5 s" in said
    assert "peer south/stuck did not answer within" in said


@pytest.mark.parametrize(
    "links",
    [
        "ab bc cd da",
        "ab ba ac bd cd dc",
        " ".join(x + y for x in "abcd" for y in "abcd" if x != y),
        "aa ab bc bd",
    ],
    ids=["cycle", "diamond", "mesh", "itself"],
)
def test_no_shape_counts_anything_twice(grid, links):
    hours = {"a": 1, "b": 10, "c": 100, "d": 1000}
    centres = {
        name: grid.centre(name, job(1, MARCH, 1, n), grants=[grant("g", 5000)]) for name, n in hours.items()
    }
    for asker, source in links.split():
        grid.link(centres[asker], source, centres[source])

    # The second time, the peers' ids are known.
    for _ in range(2):
        assert cpu_hours(centres["a"]) == hours
        row = centres["a"].balance()
        assert (by_site(row), row["remaining_hours"], row["partial"]) == (hours, 5000 - 1111, False)


def test_a_diamond_s_arms_may_see_different_projects(grid):
    a, b, c = (grid.centre(name) for name in "abc")
    d = grid.centre(
        "d", *(job(n, MARCH, 10**n, account=name) for n, name in enumerate(["one", "both", "two"]))
    )
    grid.link(a, "b", b)
    grid.link(a, "c", c)
    grid.link(b, "d", d, sees=["one", "both"])
    grid.link(c, "d", d, sees=["both", "two"])
    assert cpu_hours(a) == {"d": 111}

    grid.peer(c, "d", relay=False)
    assert (cpu_hours(a), cpu_hours(c)) == ({"d": 11}, {"d": 110})

    grid.peer(c, "d", relay=True, address=grid.dead_address())
    assert a.rows("usage", status=1)[0]["missing"] == ["c/d"]


def test_a_site_that_two_installations_claim_is_reported_and_not_added(grid):
    north, other = grid.centre("north", job(1, MARCH, 5)), grid.bare("other")
    other.load(job(1, MARCH, 7), options=["--site", "north"])
    other.load(job(9, MARCH, 2), options=["--site", "west"])
    grid.link(north, "other", other)

    assert cpu_hours(north, status=1) == {"north": 5, "west": 2}
    assert north.rows("balance", *AT, status=1)[0]["missing"] == ["other"]
    assert "site north is claimed by this installation and by other" in north.run("usage", status=1).stderr

    grid.peer(north, "other", owns=["north"])
    assert cpu_hours(north) == {"north": 7, "west": 2}
    assert (north.balance()["partial"], north.run("usage").stderr) == (False, "")

    grid.link(north, "third", grid.centre("third"), owns=["west"])
    assert (cpu_hours(north, status=1), north.rows("balance", *AT, status=1)[0]["missing"]) == (
        {"north": 7},
        ["third"],
    )
    assert "site west is left out: the settings give it to third" in north.run("usage", status=1).stderr


def test_a_restored_backup_is_the_same_installation(grid):
    north, south, twin = grid.centre("north"), grid.centre("south", job(1, MARCH, 5)), grid.bare("twin")
    grid.link(north, "south", south)
    name = south.run("peers", "id").stdout
    south.run("backup", backup := grid.folder / "south.backup")
    assert twin.run("peers", "id").stdout != name
    twin.run("restore", backup)
    grid.link(north, "twin", twin)

    assert twin.run("peers", "id").stdout == name != north.run("peers", "id").stdout
    assert cpu_hours(north) == {"south": 5}
    assert "peer twin has the same id as south" in north.run("usage").stderr


def test_rights_hold_across_peers(grid):
    projects = {
        "astro": {"members": ["ann"]},
        "bio": {"members": ["ann", "bob"]},
        "chem": {"members": ["cy"]},
    }
    north = grid.centre("north", projects=projects)
    jobs = [job(n, MARCH, 10**n, account=name) for n, name in enumerate(["astro", "bio", "chem"])]
    south, far = grid.centre("south", *jobs), grid.centre("far", *jobs)
    grid.link(north, "south", south, sees=["astro", "chem"])
    grid.link(south, "far", far)
    ann, bob = as_user(north, "ann"), as_user(north, "bob")

    assert cpu_hours(north) == {"far": 101, "south": 101}
    assert cpu_hours(north, env=ann) == {"far": 1, "south": 1}
    # None of Bob's projects is shared, which must not be read as no filter at all.
    assert cpu_hours(north, env=bob) == {}
    assert [row["project"] for row in north.rows(*AT, program="idracct", env=ann)] == ["astro"]
    assert north.rows(*AT, program="idracct", env=bob) == []
    for command in (["usage"], ["balance"]):
        assert "not one of the projects" in north.run(*command, "--project", "chem", env=ann, status=1).stderr
    assert "no project nil" in north.run("balance", "--project", "nil", status=1).stderr
    assert "no project nil" in north.run("usage", "--project", "nil").stderr
    assert "no project nil" in north.run("peers", "jobs", "south", "--project", "nil").stderr
    assert north.run("usage", "--project", "chem", "--site", "far").stderr == ""

    [token] = south.rows("token", "list")
    south.run("token", "revoke", token["id"])
    assert "peer south refuses the token" in north.run("usage", status=1).stderr


def test_a_source_can_force_pseudonyms_on_reports(grid):
    north = grid.centre("north")
    south = grid.centre("south", job(1, MARCH, 1, user="zoe"), users={"zoe": {"name": "Zoe Ray"}})
    far = grid.centre("far", job(1, MARCH, 2, user="zoe"), users={"zoe": {"name": "Zoe Ray"}})
    grid.link(north, "south", south)
    grid.link(south, "far", far)
    assert "Zoe Ray" in north.run(*AT, program="idracct").stdout

    grid.configure(south, pseudonyms_for="nor*")
    for said in (north.run(*AT, program="idracct"), north.run("usage", "--by", "user")):
        assert "zoe" not in said.output.lower()
    [row] = north.rows("usage", "--by", "user")
    assert (row["user"][:2], row["cpu_seconds"]) == ("p-", 3 * 3600)
    [guess] = north.rows("usage", "--user", "zoe", status=1)
    assert (guess["runs"], guess["missing"]) == (0, ["south"])


def test_a_job_of_two_categories_counts_as_it_does_at_home(grid):
    north, south = grid.centre("north"), grid.bare("south")
    south.load(job(1, MARCH, 30, 4, gpus=2), job(2, MARCH, 1, 2), options=["--site", "south"])
    grid.link(north, "south", south)

    assert lines(north) == lines(south)
    for options in (
        [],
        ["--by", "month,site"],
        ["--category", "GPU"],
        ["--category", "GPU", "--category", "CPU"],
    ):
        theirs = south.rows("usage", *options)
        assert [{key: row[key] for key in theirs[0]} for row in north.rows("usage", *options)] == theirs


def test_idracct_starts_without_the_server_s_modules():
    program = "import sys, gridtally.app.idracct; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "gridtally.cli.peer_coverage" in loaded
    assert not [name for name in loaded.split() if "federation" in name or name.startswith("pydantic")]


def test_normalised_factors_follow_their_dates_at_home_and_at_a_peer(grid):
    factors = [{"factor": 2, "from": "2026-02-01"}, {"factor": 3, "from": "2026-04-01"}]
    keys = {"categories": {"CPU": {"normalised": {"ref": factors}}}, "grants": [grant("g", 1000)]}
    jobs = [job(number, f"2026-0{number}-15T00:00", hours) for number, hours in ((1, 1), (3, 10), (4, 100))]
    north, south = grid.centre("north", **keys), grid.centre("south", *jobs, **keys)
    grid.link(north, "south", south)

    for centre in (north, south):
        assert centre.rows("usage", "--normalised")[0]["normalised_ref_hours"] == 320
        assert "south gives CPU no factor for ref" in centre.run("usage", "--normalised").stderr
        for day, expected in (("2026-03-31", [20, 2 * 989]), ("2026-06-01", [320, 3 * 889])):
            [row] = centre.rows("balance", "--normalised", "--at", day)
            assert [row[f"normalised_ref_{name}_hours"] for name in ("used", "remaining")] == expected
