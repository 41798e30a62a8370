"""A backfill's totals are added up late, but nobody is told that they are there before they are."""

import pytest

from gridtally.ledger.intake.receipts import RECEIPTS
from gridtally.ledger.intake.stages import CheckedBatch
from gridtally.streams import stages
from gridtally.streams.stages import Booker, Handled, ReceivedMessage
from gridtally_probe.packing import pack, write_table
from gridtally_probe.wire.usage_pb2 import Heartbeat, UsageBatch
from tests.centre import at, grant, site
from tests.ledger.records import record

pytestmark = pytest.mark.servers

START = at("2026-03-10T08:00")
WARNING = "many jobs are being booked"


def message(number, *jobs, **more):
    records = [record(job, START, 3600, user=f"u{job}") for job in jobs]
    batch = UsageBatch(format_version=2, import_id=7, number=number, **more)
    write_table(batch.table, list(map(pack, records)))
    return ReceivedMessage(batch.SerializeToString(), f"offset {number}")


def receipts(centre):
    return [(receipt.accepted, receipt.repeated) for receipt in RECEIPTS.values(centre.books.store)]


def test_a_backfill_is_settled_once_and_vouches_for_nothing_until_then(streaming, monkeypatch):
    monkeypatch.setattr(stages, "BACKFILL_RECORDS", 2)
    streaming.apply(site(grants=[grant("g", 5)]))
    booker = Booker(streaming.books, streaming.settings.kafka)
    heartbeat = Heartbeat(site="north", cluster="c", sent_time=START, complete_until=START)

    assert booker([message(0, 1, 2)]) == booker([message(1, 3, 4, heartbeat=heartbeat)]) == Handled(1, False)
    assert len(streaming.rows("jobs")) == 4
    assert receipts(streaming) == streaming.rows("sources") == streaming.thresholds() == []
    assert WARNING in streaming.run("usage").stderr
    assert WARNING in streaming.run("balance", "--at", "2026-06-01").stderr

    assert booker([]) == Handled(0, True)
    assert streaming.balance()["used_hours"] == 4
    assert (receipts(streaming), streaming.thresholds()) == ([(2, 0), (2, 0)], [75])
    assert len(streaming.rows("sources")) == 1
    assert WARNING not in streaming.run("usage").stderr

    # Live usage is settled at once, and so is a backfill that has gone on for long.
    assert booker([message(2, 5)]) == Handled(1, True)
    assert booker([message(3, 6, 7)]) == Handled(1, False)
    monkeypatch.setattr(stages, "MAX_UNSETTLED_SECONDS", 0)
    assert booker([message(4, 8, 9)]) == Handled(1, True)
    assert streaming.balance()["used_hours"] == 9


def test_only_full_batches_of_finished_jobs_are_kept_together_by_week(monkeypatch):
    def key(*days, **fields):
        records = [pack(record(day, START + day * 86_400, 60, **fields)) for day in days]
        return stages._site_and_week(CheckedBatch(records, UsageBatch()))

    monkeypatch.setattr(stages, "FULL_BATCH_RECORDS", 3)
    assert key(0, 1, 21) == key(1, 0, 0)
    assert len({None, key(0, 1, 21), key(7, 7, 8), key(0, 1, 21, site="south")}) == 4
    assert key(0, 1) is key(0, 1, 21, finished=False) is None
