"""The probe's promises, between a scripted source and a server that fails on cue."""

import random

import pytest

from gridtally_probe import spool
from gridtally_probe.daemon import Probe
from gridtally_probe.errors import UnavailableError
from gridtally_probe.reading import PollResult
from gridtally_probe.settings import ServerSettings, Settings, SpoolSettings
from gridtally_probe.wire.usage_pb2 import Associations, Gap
from tests.probe.rig import START, ScriptedSource


@pytest.fixture
def run_once(tmp_path, inbox):
    """Each run is a new probe on the same spool. Gives its success, backlog and problems."""

    def run(source, limit_mib=100, prepare=lambda probe: None):
        place = SpoolSettings(str(tmp_path), limit_mib)
        settings = Settings("idris", "jz", spool=place, server=ServerSettings(inbox.address))
        probe = Probe(settings, source, settings.sender)
        try:
            prepare(probe)
            return probe.run_once(), probe.spool.backlog(), " ".join(probe.problems.current())
        finally:
            probe.close()

    return run


def test_an_outage_leaves_records_and_snapshots_but_no_pile_of_heartbeats(run_once, inbox):
    inbox.fault = lambda batch: "UNAVAILABLE"
    for jobs in (10, 20, 35):
        done, backlog, problems = run_once(ScriptedSource(jobs))
        assert (done, backlog.records, backlog.complete_until) == (False, jobs, 0)
        assert inbox.address in problems
    inbox.fault = lambda batch: None
    done, backlog, problems = run_once(ScriptedSource(35))
    assert (done, backlog.batches, problems) == (True, 0, "")
    assert inbox.numbers() == list(range(35))
    assert sum(batch.HasField("snapshot") for batch in inbox.batches) == 4
    assert inbox.heartbeats() == [inbox.batches[-1].heartbeat]
    assert (inbox.heartbeats()[0].cluster, inbox.heartbeats()[0].complete_until) == ("jz", START + 35)


@pytest.mark.parametrize("seed", range(3))
def test_a_heartbeat_never_vouches_for_what_has_not_arrived(run_once, inbox, seed, monkeypatch):
    monkeypatch.setattr("gridtally_probe.forwarder.Forwarder._seconds_to_heartbeat", lambda self: 0)
    rng = random.Random(seed)
    inbox.fault = lambda batch: rng.choice(["UNAVAILABLE", "INTERNAL", "UNAUTHENTICATED", *[None] * 12])
    while not run_once(ScriptedSource(150))[0]:
        pass
    arrived = set()
    for batch in inbox.batches:
        arrived |= {int(record.local_id) for record in batch.records}
        assert arrived >= set(range(batch.heartbeat.complete_until - START))
    assert len({heartbeat.complete_until for heartbeat in inbox.heartbeats()}) > 2
    assert inbox.heartbeats()[-1].complete_until == START + 150


def test_at_its_limit_the_spool_stops_advancing_and_drops_nothing(run_once, inbox):
    inbox.fault = lambda batch: "UNAVAILABLE"
    done, backlog, problems = run_once(ScriptedSource(200), limit_mib=0.001)
    assert not done
    assert "nothing is dropped" in problems
    assert 0 < backlog.records < 200
    assert run_once(ScriptedSource(200), limit_mib=0.001)[1] == backlog
    inbox.fault = lambda batch: None
    assert run_once(ScriptedSource(200), limit_mib=0.001)[0]
    assert inbox.numbers() == list(range(200))


def test_on_a_disk_that_is_almost_full_one_poll_result_waits_at_a_time(run_once, inbox, monkeypatch):
    monkeypatch.setattr(spool, "RESERVE_BYTES", 2**62)
    inbox.fault = lambda batch: "UNAVAILABLE"
    assert run_once(ScriptedSource(50))[1].records == 10
    inbox.fault = lambda batch: None
    assert run_once(ScriptedSource(50))[0]
    assert inbox.numbers() == list(range(50))


def test_a_spool_that_cannot_be_written_is_still_sent(run_once, inbox):
    inbox.fault = lambda batch: "UNAVAILABLE"
    run_once(ScriptedSource(30))
    inbox.fault = lambda batch: None
    done, _, problems = run_once(
        ScriptedSource(50), prepare=lambda probe: probe.spool._db.execute("PRAGMA query_only = 1")
    )
    assert not done
    assert "spool.sqlite" in problems
    assert inbox.numbers() == list(range(30))
    assert "spool.sqlite" in inbox.heartbeats()[-1].problems[0]
    assert run_once(ScriptedSource(50))[0]
    assert set(inbox.numbers()) == set(range(50))


def test_a_refused_record_reaches_the_books_as_a_reject(run_once, inbox):
    inbox.fault = lambda batch: any(r.local_id == "13" for r in batch.records) and "INVALID_ARGUMENT"
    assert run_once(ScriptedSource(30))[0]
    assert set(inbox.numbers()) == set(range(30)) - {13}
    [reject] = [reject for batch in inbox.batches for reject in batch.rejects]
    assert (reject.local_id, reject.reason) == ("13", "refused: not this one")


def test_what_is_refused_in_any_form_is_kept_reported_and_tried_again(run_once, inbox):
    def fault(batch):
        return any(item.local_id == "13" for item in (*batch.records, *batch.rejects)) and "INVALID_ARGUMENT"

    inbox.fault = fault
    done, backlog, _ = run_once(ScriptedSource(30))
    assert (done, backlog.records, backlog.refused_batches) == (False, 1, 1)
    assert set(inbox.numbers()) == set(range(30)) - {13}
    assert inbox.heartbeats()[-1].complete_until == START + 10
    assert "not this one" in inbox.heartbeats()[-1].problems[0]
    inbox.fault = lambda batch: None
    assert run_once(ScriptedSource(30))[0]
    assert (inbox.numbers()[-1], inbox.heartbeats()[-1].complete_until) == (13, START + 30)


def test_gaps_wait_for_a_heartbeat_that_arrives_and_a_silent_scheduler_is_reported(run_once, inbox):
    gaps = [Gap(start_time=n, end_time=n + 1, cause="rotation") for n in range(250)]

    class Rotated(ScriptedSource):
        def poll(self, cursor, now):
            if not cursor:
                yield PollResult([], {"seen": True}, START, gaps=gaps)
            raise UnavailableError("the schedd does not answer")

    inbox.fault = lambda batch: "UNAVAILABLE"
    run_once(Rotated(0))
    inbox.fault = lambda batch: None
    assert not run_once(Rotated(0))[0]
    run_once(Rotated(0))
    assert [gap for heartbeat in inbox.heartbeats() for gap in heartbeat.gaps] == gaps
    assert inbox.heartbeats()[-1].problems == ["the schedd does not answer"]


def test_associations_are_sent_when_they_change_and_never_in_part(run_once, inbox):
    def sent_after(logins, time):
        source, accounts = ScriptedSource(0), [{"account": "abc", "logins": logins}]
        source.associations = lambda _: Associations(site="idris", cluster="jz", time=time, accounts=accounts)
        inbox.batches.clear()
        problems = run_once(source)[2]
        lists = [batch.associations for batch in inbox.batches if batch.HasField("associations")]
        assert ("pass the limit" in problems) == (len(logins) > 1000)
        return [
            (sent.time - START, [login for users in sent.accounts for login in users.logins])
            for sent in lists
        ]

    assert sent_after(["ann", "bob"], START) == [(0, ["ann", "bob"])]
    assert sent_after(["ann", "bob"], START + 300) == []
    assert sent_after(["ann"], START - 5) == [(1, ["ann"])], "later than the last, though the clock went back"
    assert sent_after(["ann"], START + 30_000) == [(30_000, ["ann"])]
    assert sent_after([f"user{number:06}" for number in range(80_000)], START + 30_300) == [(30_300, [])]
