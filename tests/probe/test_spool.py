import sqlite3
from contextlib import closing

import pytest

from gridtally.ledger.joining.join import join
from gridtally.ledger.joining.reported_values import Report
from gridtally_probe.batching import MAX_REJECT_CONTENT_BYTES
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.reading import PollResult
from gridtally_probe.spool import DIGEST_SECONDS, Spool, in_use
from gridtally_probe.wire.usage_pb2 import EVIDENCE_EPOCH, EVIDENCE_HISTORY, Attempt, Reject
from tests.operations.upgrades.released import released
from tests.probe.rig import START, record


@pytest.fixture
def spool(tmp_path):
    with Spool(str(tmp_path), "idris/jz") as spool:
        yield spool


def store_and_send(spool, *readings, now=START):
    spool.store(PollResult(readings, {}), now)
    waiting = spool.waiting(0, 100)
    spool.remove(waiting)
    return [item for batch in waiting.values() for item in (*batch.records, *batch.rejects)]


def test_only_changes_are_sent_even_a_change_back(spool):
    assert store_and_send(spool, record(1, observed_time=5)) == [record(1, observed_time=5)]
    assert store_and_send(spool, record(1, observed_time=6), record(2)) == [record(2)]
    for step, account in enumerate(("b", record(1).account), 1):
        changed = record(1, account=account, observed_time=START + step)
        assert store_and_send(spool, changed, now=START + step) == [
            record(1, account=account, observed_time=START + step)
        ]


@pytest.mark.parametrize(
    ("clock", "stored"), [(START, START), (START, START + 1), (START - 3600, START - 3600)]
)
def test_a_correction_outranks_its_job_within_one_second_or_with_the_clock_set_back(spool, clock, stored):
    [first] = store_and_send(spool, record(1, account="the longer name", observed_time=START))
    [second] = store_and_send(spool, record(1, account="b", observed_time=clock), now=stored)

    assert join([Report(first), Report(second)]).account == "b"


def test_the_epochs_and_history_of_one_job_and_rejects_are_each_sent_once(spool):
    sources = [(EVIDENCE_EPOCH, 1), (EVIDENCE_EPOCH, 2), (EVIDENCE_HISTORY, 2)]
    readings = [record(1, attempts=[Attempt(evidence=kind, start_time=start)]) for kind, start in sources]
    readings += [Reject(content=content, format_version=1) for content in (b"one", b"two")]
    assert store_and_send(spool, *readings) == readings
    assert store_and_send(spool, *readings) == []


def test_old_digests_are_forgotten(spool):
    store_and_send(spool, record(1))
    store_and_send(spool, record(2), now=START + 100)
    spool.tidy(START + DIGEST_SECONDS + 1)
    assert store_and_send(spool, record(1), record(2)) == [record(1)]


def test_a_poll_result_is_kept_whole_or_not_at_all(spool):
    def readings():
        yield from map(record, range(2500))
        raise UnavailableError("the disk is full")

    with pytest.raises(UnavailableError):
        spool.store(PollResult(readings(), {"next": 2500}, START), START)
    assert (spool.cursor(), spool.backlog().batches, spool.backlog().complete_until) == ({}, 0, 0)
    assert store_and_send(spool, record(1)) == [record(1)]


def test_a_worker_of_an_earlier_release_can_set_each_batch_aside_whole(spool):
    spool.store(PollResult([record(n, name="x" * 500) for n in range(2000)], {}), START)
    waiting = spool.waiting(0, 100).values()
    assert sum(len(batch.records) for batch in waiting) == 2000
    assert max(batch.ByteSize() for batch in waiting) <= MAX_REJECT_CONTENT_BYTES


def test_one_probe_and_one_source_for_a_spool(tmp_path):
    with Spool(str(tmp_path), "idris/jz"):
        assert in_use(str(tmp_path))
        with pytest.raises(InputError, match="another probe"):
            Spool(str(tmp_path), "idris/jz")
    with pytest.raises(InputError, match="belongs to idris/jz, not to idris/other"):
        Spool(str(tmp_path), "idris/other")
    assert not in_use(str(tmp_path))


def test_a_later_or_damaged_spool_is_left_alone(tmp_path):
    file = tmp_path / "spool.sqlite"
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 3")
    for content, message in ((file.read_bytes(), "has format 3"), (b"rubbish" * 1000, "is damaged")):
        file.write_bytes(content)
        with pytest.raises(InputError, match=message):
            Spool(str(tmp_path), "idris/jz")
        assert file.read_bytes() == content


@pytest.mark.parametrize("is_released", [False, True])
def test_damage_to_the_cursor_neither_stops_nor_misleads_the_probe(tmp_path, is_released):
    file = tmp_path / "spool.sqlite"
    if is_released:
        file.write_bytes(released("spool.sqlite"))
    else:
        with Spool(str(tmp_path), "north/alpha") as spool:
            spool.store(PollResult([record(1)], {"until": 70}), START)
    with Spool(str(tmp_path)) as reader:
        before = reader.cursor(), reader.backlog(), reader.waiting(0, 10)
    with Spool(str(tmp_path), "north/alpha") as spool:
        assert (spool.cursor(), spool.backlog(), spool.waiting(0, 10)) == before
        spool.store(PollResult([], {"until": 70}), START)

    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE state SET json = replace(json, 'alpha', 'alphb') WHERE name = 'owner'")
    for wrong in (b"90", b"\xb70"):
        with closing(sqlite3.connect(file)) as database, database:
            database.execute("UPDATE state SET json = replace(json, '70', ?) WHERE name = 'cursor'", [wrong])
        with Spool(str(tmp_path), "north/alpha") as spool:
            assert spool.cursor() == {"until": 70}
            spool.store(PollResult([], {"until": 70}), START)

    file.write_bytes(file.read_bytes().replace(b'{"until": 70}', b'{"until": 90}'))
    with Spool(str(tmp_path), "north/alpha") as spool:
        with pytest.raises(InputError, match="its cursor does not match its checksum"):
            spool.cursor()
        assert spool.waiting(0, 10) == before[2] != {}


def test_converting_a_spool_keeps_the_journal_that_a_full_disk_needs(tmp_path):
    (tmp_path / "spool.sqlite").write_bytes(released("spool.sqlite"))
    (journal := tmp_path / "spool.sqlite-journal").write_bytes(bytes(100_000))
    with Spool(str(tmp_path), "north/alpha"):
        assert journal.stat().st_size == 100_000
