"""A hub that follows other installations."""

import subprocess
import sys
import threading
import time

import pytest

from gridtally.api.tasks import all_tasks
from gridtally.exchange.federation import copies, cursors, feed
from gridtally.exchange.federation.copies import PeerCopy
from gridtally_probe.errors import UnavailableError
from tests.centre import at, grant, job, set_clock, site
from tests.exchange.federation.rig import AT, as_user, by_site, cpu_hours, lines
from tests.ledger.records import record
from tests.servers import wait_for
from tests.times import in_any_zone

START = at("2020-01-01T06:00")
DOUBLE = [{"name": "all", "charge": {"CPU": {"cpus": 2}}}]


def history(days, step=3):
    """Long ago, so that no day is recent. Job n runs on day n x step."""
    return [
        job(
            n,
            START + n * step * 86_400,
            2,
            n,
            user=("ann", "bob")[n % 2],
            account=("astro", "bio")[n % 3 == 0],
        )
        for n in range(1, days + 1)
    ]


def sync(hub, *options):
    [row] = hub.rows("peers", "sync", *options)
    return row


def assert_same(hub, source, name="south"):
    assert lines(hub, "--site", name) == lines(source, "--local")
    copied = hub.rows("peers", "jobs", name)
    theirs = [{key: row[key] for key in copied[0]} for row in source.rows("jobs")]
    assert [*map(in_any_zone, copied)] == [*map(in_any_zone, theirs[::-1])]


def held(hub):
    return b"".join(doc.body for kind in copies.KINDS for doc in hub.books.store.scan(kind))


@pytest.fixture
def no_audit(monkeypatch):
    """A change must then be found by what tells of it, not by the check of older days."""
    plan = cursors.plan_round
    monkeypatch.setattr(
        feed, "plan_round", lambda *arguments: plan(*arguments)._replace(audit=cursors.Period(0, 0))
    )


def test_a_hub_killed_in_mid_feed_catches_up_corrections_included(centre, grid, monkeypatch, no_audit):
    hub, south = centre, grid.centre("south", *history(16, step=8))
    # The hub's own rules, which would price these jobs otherwise.
    hub.apply(site(rules=DOUBLE))
    grid.link(hub, "south", south, follow="jobs", query=False)
    assert "peer south has not been copied yet" in hub.run("usage", status=1).stderr
    pieces, sent, freed = feed._pieces, [], threading.Event()
    grid.ending.callback(freed.set)

    def stalling(*day):
        for piece in pieces(*day):
            sent.append(piece.day)
            yield piece
            if len(sent) == 6:
                freed.wait()

    monkeypatch.setattr(feed, "_pieces", stalling)
    with subprocess.Popen(
        [sys.executable, "-m", "gridtally", "--home", hub.home, "peers", "sync"]
    ) as process:
        try:
            wait_for(
                lambda: process.poll() is not None or len(PeerCopy(hub.books.store, "south").digests()) >= 5
            )
        finally:
            process.kill()
    assert process.returncode == -9
    freed.set()
    assert hub.rows("usage", status=1)[0]["missing"] == ["south"]

    south.run("refund", "--job", 16, "--reason", "a day that the hub already has")
    assert sync(hub)["days_received"] in (11, 12, 13)
    assert_same(hub, south)
    assert sync(hub)["days_received"] == 0

    for correction, days in (
        (["refund", "--job", 2], 1),
        (["move", "--job", 4, "--to-project", "bio"], 1),
        (["void", "--job", 5], 1),
        (["person", "erase", "bob"], 7),
    ):
        south.run(*correction, "--reason", "asked for")
        assert sync(hub)["days_received"] == days
        assert_same(hub, south)
    assert b"bob" not in held(hub)
    assert b"ann" in held(hub)
    south.apply(site(site="south", rules=DOUBLE, timezone="America/Anchorage"))
    south.load(job(99, "2019-05-01T00:00", 1))
    sync(hub)
    assert_same(hub, south)
    hub.run("verify")
    assert hub.rows("usage", "--local")[0]["runs"] == 0

    hub.run("peers", "forget", "south")
    assert not held(hub)


def test_a_streaming_or_embedded_source_sends_only_what_the_token_sees(centre, grid):
    centre.apply(site())
    centre.load(*history(6))
    hub = grid.centre("hub")
    grid.link(hub, "north", centre, sees=["astro"], follow="jobs", query=False)
    sync(hub)
    assert lines(hub) == lines(centre, "--project", "astro")
    assert b"bio" not in held(hub)

    centre.run("move", "--job", 1, "--to-project", "bio", "--reason", "wrong account")
    assert sync(hub)["days_received"] == 1
    assert lines(hub) == lines(centre, "--project", "astro")
    assert [row["job_id"] for row in hub.rows("peers", "jobs", "north", "--user", "ann")] == ["2", "4"]

    grid.configure(centre, pseudonyms_for=["hub"])
    sync(hub)
    assert b"ann" not in held(hub)
    users = {row["user"] for row in hub.rows("peers", "jobs", "north")}
    assert users == {row["user"] for row in lines(hub)}
    assert len(users) == 2

    grid.peer(hub, "north", follow="summaries")
    sync(hub)
    assert (hub.rows("peers", "jobs", "north"), len(lines(hub))) == ([], 3)
    grid.peer(hub, "north", projects=["bio"])
    assert "may see none of the projects" in hub.run("peers", "sync", status=1).stderr


def test_a_quiet_round_reads_little_and_the_audit_finds_what_nothing_told_of(grid, monkeypatch):
    hub, south = grid.centre("hub"), grid.centre("south", *history(60))
    grid.link(hub, "south", south, follow="jobs", query=False)
    assert sync(hub)["days_received"] == 60
    read, find = [], south.books.store.search_runs
    monkeypatch.setattr(
        south.books.store, "search_runs", lambda *given: read.extend(found := find(*given)) or found
    )

    assert sync(hub) == {"peer": "south", "days_compared": 10, "days_received": 0, "lines": 0, "jobs": 0}
    assert len(read) == 10

    south.send(records=[record(100, int(time.time()) - 7200, 0, site="south")])
    assert sync(hub)["days_received"] == 1
    # From a probe, years late: neither the journal nor an import tells of it.
    south.send(records=[record(101, START + 86_400, 60, site="south")])
    assert [sync(hub)["days_received"] for _ in range(4)] == [0, 0, 0, 1]
    assert_same(hub, south)
    assert sync(hub, "--full")["days_received"] == 62


def test_a_correction_that_is_under_way_is_looked_at_again(grid, monkeypatch, no_audit):
    hub, south = grid.centre("hub"), grid.centre("south", *history(3))
    grid.link(hub, "south", south, follow="jobs", query=False)
    sync(hub)

    def failing(_):
        raise UnavailableError("the disk is full")

    def cut_short(*command):
        with monkeypatch.context() as patch:
            patch.setattr(south.books.store, "put_runs", failing)
            south.run(*command, "--reason", "asked for", status=1)

    cut_short("refund", "--job", 1)
    assert sync(hub)["days_received"]  # The round finishes the repricing first.
    assert_same(hub, south)

    cut_short("person", "erase", "bob")
    assert sync(hub)["days_received"] == 0
    south.run("person", "erase", "bob", "--reason", "asked for")
    assert sync(hub)["days_received"]
    assert_same(hub, south)


@pytest.mark.parametrize("rival", [False, True], ids=["a crash", "a second server"])
def test_a_day_cut_short_at_any_write_is_mended(grid, monkeypatch, rival):
    """Without transactions, as on OpenSearch, and with days of several pieces."""
    monkeypatch.setattr(feed, "PIECE", 2)
    hub = grid.centre("hub")
    south = grid.centre("south", *(job(n, START, 1, n, account=f"p{n}") for n in range(1, 13)))
    grid.link(hub, "south", south, follow="jobs", query=False)
    sync(hub)
    store, left = hub.books.store, [0]
    monkeypatch.setattr(PeerCopy, "replace_day", PeerCopy._write_day)

    def interrupted(write):
        def writing(kind, docs):
            left[0] -= kind != copies.PEER
            if not left[0] and kind != copies.PEER:
                if not rival:
                    raise MemoryError
                south.run("move", "--job", 12, "--to-project", f"q{step}", "--reason", "meanwhile")
                sync(hub)
            return write(kind, docs)

        return writing

    for name in ("put", "delete"):
        monkeypatch.setattr(store, name, interrupted(getattr(store, name)))
    for step in range(1, 8):
        south.run("void", "--job", step, "--reason", "test job")
        left[0] = step
        hub.run("peers", "sync", status=0 if rival else 1)
        assert left[0] <= 0
        sync(hub)
        assert_same(hub, south)


def test_a_site_both_followed_and_queried_counts_once_and_its_copy_stands_in(grid):
    projects = {"astro": {"members": ["ann"]}}
    hub = grid.centre("hub", job(1, "2026-03-01T00:00", 1), grants=[grant("shared", 100)], projects=projects)
    jobs = [job(1, "2026-03-01T00:00", 10), job(2, "2026-03-01T00:00", 100, account="bio")]
    south, visitor = (
        grid.centre("south", *jobs, grants=[grant("shared", 100), grant("own", 50)]),
        grid.centre("visitor"),
    )
    grid.link(hub, "south", south, follow="summaries")
    grid.link(visitor, "hub", hub, sees=["astro"])
    [task] = [each for each in all_tasks(hub.service) if each.name == "feed of south"]
    task.work()
    south.load(job(3, "2026-03-05T00:00", 5))
    assert by_site(hub.balance()) == {"hub": 1, "south": 15}

    grid.stop(south)
    set_clock(lambda: int(time.time()) + 3 * 3600, hub.books)
    [row] = hub.rows("balance", *AT, "--project", "astro", status=1)
    assert (by_site(row), row["remaining_hours"], row["missing"]) == ({"hub": 1, "south": 10}, 139, ["south"])
    assert [bool(each["copied"]) for each in row["sites"]] == [False, True]
    report = hub.run(*AT, "-e", program="idracct", status=1)
    assert "copy of " in report.stdout
    assert "a copy that is 3 h old" in report.stderr
    assert (
        cpu_hours(hub, env=as_user(hub, "ann"), status=1)
        == cpu_hours(visitor, status=1)
        == {"hub": 1, "south": 10}
    )
    assert "peer south: the server at" in hub.run("peers", "sync", status=1).stderr
    [peer] = hub.rows("peers", "list")
    assert (peer["state"], peer["sites"], peer["follow"], bool(peer["copied"])) == (
        "down",
        ["south"],
        "summaries",
        True,
    )

    grid.configure(hub, peers={})
    assert [each["state"] for each in hub.rows("peers", "list")] == ["removed"]
    assert "sites" not in hub.balance()


def test_a_hub_follows_a_restored_source_back_but_not_a_stranger(grid, no_audit):
    hub, south = grid.centre("hub"), grid.centre("south", *history(4))
    grid.link(hub, "south", south, follow="jobs", query=False)
    sync(hub)
    south.run("backup", backup := grid.folder / "south.backup")
    south.run("void", "--job", 1, "--reason", "test job")
    south.load(job(50, START, 1))
    sync(hub)

    restored = grid.bare("restored")
    restored.run("restore", backup)
    grid.peer(hub, "south", address=restored.serve())
    assert sync(hub)["days_received"] == 2
    assert_same(hub, restored)

    grid.link(hub, "south", stranger := grid.centre("stranger", job(1, START, 1)))
    assert "gridtally peers forget south" in hub.run("peers", "sync", status=1).stderr
    assert_same(hub, restored)
    hub.run("peers", "forget", "south")
    sync(hub)
    assert lines(hub) == lines(stranger)
