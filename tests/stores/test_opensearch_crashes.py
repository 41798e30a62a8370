"""Totals in OpenSearch stay right when workers crash or pause."""

import pytest

from gridtally.app.startup import open_service
from gridtally.ledger.intake import stages
from gridtally.stores.opensearch.cluster import Cluster
from gridtally_probe.wire.usage_pb2 import UsageBatch
from tests.centre import at, grant, site
from tests.ledger.records import record

START = at("2026-03-10T08:00")


def take_in(books, *records):
    stages.take_in(books, UsageBatch(format_version=1, records=records))


@pytest.mark.servers
def test_a_crash_between_a_corrected_run_and_its_totals_is_mended_by_the_replay(streaming, monkeypatch):
    """At each write in turn, until the correction gets through."""
    streaming.apply(site(grants=[grant("g", 10, project="bio")]))
    take_in(streaming.books, record(1, START, 30 * 3600, finished=False))
    corrected = record(1, START, 8 * 3600, account="bio")
    bulk, writes_left = Cluster.bulk, 0

    def crashing(self, writes, **options):
        nonlocal writes_left
        if writes and (writes_left := writes_left - 1) < 0:
            raise SystemError
        return bulk(self, writes, **options)

    crashes = 0
    with monkeypatch.context() as patch:
        patch.setattr(Cluster, "bulk", crashing)
        while True:
            writes_left = crashes + 1
            try:
                take_in(open_service(streaming.home, streaming.settings).books, corrected)
                break
            except SystemError:
                crashes += 1
            if crashes == 1:
                assert streaming.rows("jobs")[0]["project"] == "bio"
                assert streaming.rows("usage", "--by", "project")[0]["project"] == "astro"

    assert crashes >= 3
    [total] = streaming.rows("usage", "--by", "project,day")
    assert (total["project"], total["cpu_seconds"]) == ("bio", 8 * 3600)
    assert [
        (row["project"], row["used_hours"]) for row in streaming.rows("balance", "--at", "2026-03-10")
    ] == [("bio", 8)]
    assert streaming.thresholds() == [75]
    streaming.run("verify")


@pytest.mark.servers
def test_a_busy_project_s_total_stays_right_while_only_some_users_are_added_up(streaming, monkeypatch):
    def hours_by_user():
        return {row["user"]: row["cpu_seconds"] / 3600 for row in streaming.rows("usage", "--by", "user")}

    def crash(*_, **__):
        raise SystemError

    streaming.apply(site())
    expected = {f"u{n}": 1.0 for n in range(30)}
    take_in(streaming.books, *(record(n, START, 3600, user=f"u{n}") for n in range(30)))
    # Its second day is small, and so is added up whole; that must not disturb its user's first.
    take_in(streaming.books, record(30, START, 20 * 3600, user="u0"))
    take_in(streaming.books, record(31, START, 3600, user="u1"), record(32, START + 86_400, 3600, user="u2"))
    expected |= {"u0": 21, "u1": 2, "u2": 2}
    assert hours_by_user() == expected

    # The job was another user's. After the crash, only the run itself remembers that it has moved.
    corrected, later = (record(5, START, hours * 3600, user="u6") for hours in (2, 3))
    with monkeypatch.context() as patch:
        patch.setattr(streaming.books.store, "settle", crash)
        with pytest.raises(SystemError):
            take_in(streaming.books, corrected)
    take_in(streaming.books, corrected, later)

    del expected["u5"]
    assert hours_by_user() == expected | {"u6": 4}
    streaming.run("verify")


@pytest.mark.servers
@pytest.mark.parametrize("index", ["runs", "totals", "daily", "balances"])
def test_a_paused_worker_cannot_restore_an_old_total_or_an_old_rate(streaming, monkeypatch, index):
    streaming.apply(site())
    paused = open_service(streaming.home, streaming.settings).books
    bulk, pauses = Cluster.bulk, []

    def pausing(self, writes, **options):
        if writes and f"-{index}" in str(writes[0][0]) and not pauses:
            pauses.append(index)
            streaming.apply(site(rules=[{"name": "dear", "charge": {"CPU": {"cpus": 2}}}]))
            take_in(streaming.books, record(2, START, 3600))
        return bulk(self, writes, **options)

    monkeypatch.setattr(Cluster, "bulk", pausing)
    take_in(paused, record(1, START, 3600))

    assert pauses
    assert streaming.balance()["used_hours"] == 4
    streaming.run("verify")
