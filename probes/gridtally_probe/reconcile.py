"""Compares what the scheduler remembers with what the books hold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gridtally_probe.batching import PROBE_BATCH_BYTES, ReadCounts, pack_batches
from gridtally_probe.reading import Reading, run_key
from gridtally_probe.rpc import Connection
from gridtally_probe.senders import Sender
from gridtally_probe.wire.ingest_pb2 import CompareRequest, CompareResponse
from gridtally_probe.wire.usage_pb2 import UsageBatch


class Mismatch(NamedTuple):
    job_id: str
    submit_time: int
    kind: str
    """missing, different or unreadable"""
    detail: str


@dataclass
class ReconcileCounts:
    compared: int = 0
    resent: int = 0
    kinds: dict[str, str] = field(default_factory=dict)
    """Of the mismatches, by job."""


def find_mismatches(
    readings: Iterable[Reading], books: Connection, resend_to: Sender | None, tally: ReconcileCounts
) -> Iterator[Mismatch]:
    """One for each job, although HTCondor gives several records of some."""
    for batch in pack_batches(readings, ReadCounts(), PROBE_BATCH_BYTES):
        tally.compared += len(batch.records)
        differences = books.call(CompareRequest(records=batch.records), CompareResponse).differences
        records = [batch.records[difference.index] for difference in differences]
        if resend_to and (records or batch.rejects):
            resend_to.send(
                [UsageBatch(format_version=batch.format_version, records=records, rejects=batch.rejects)]
            )
            tally.resent += len(records)
        for record, difference in zip(records, differences, strict=True):
            if run_key(record) not in tally.kinds:
                kind = tally.kinds[run_key(record)] = "missing" if difference.missing else "different"
                yield Mismatch(record.job_id, record.submit_time, kind, difference.detail)
        for reject in batch.rejects:
            detail = f"{reject.place}: {reject.reason}"
            tally.kinds[f"{run_key(reject)} {detail}"] = "unreadable"
            yield Mismatch(reject.local_id, reject.submit_time, "unreadable", detail)
