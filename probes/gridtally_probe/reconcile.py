"""Compares the jobs that the scheduler remembers with those that Gridtally has stored."""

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
    """The kind is "missing", "different" or "unreadable"."""
    detail: str


@dataclass
class ReconcileCounts:
    compared: int = 0
    resent: int = 0
    kinds: dict[str, str] = field(default_factory=dict)
    """This gives the kind of mismatch for each job that has one."""


def find_mismatches(
    readings: Iterable[Reading], connection: Connection, resend_to: Sender | None, counts: ReconcileCounts
) -> Iterator[Mismatch]:
    """Yields at most one mismatch for each job, although HTCondor gives several records of some jobs."""
    for batch in pack_batches(readings, ReadCounts(), PROBE_BATCH_BYTES):
        counts.compared += len(batch.records)
        differences = connection.call(CompareRequest(records=batch.records), CompareResponse).differences
        records = [batch.records[difference.index] for difference in differences]
        if resend_to and (records or batch.rejects):
            resend_to.send(
                [UsageBatch(format_version=batch.format_version, records=records, rejects=batch.rejects)]
            )
            counts.resent += len(records)
        for record, difference in zip(records, differences, strict=True):
            if run_key(record) not in counts.kinds:
                kind = counts.kinds[run_key(record)] = "missing" if difference.missing else "different"
                yield Mismatch(record.job_id, record.submit_time, kind, difference.detail)
        for reject in batch.rejects:
            detail = f"{reject.place}: {reject.reason}"
            counts.kinds[f"{run_key(reject)} {detail}"] = "unreadable"
            yield Mismatch(reject.local_id, reject.submit_time, "unreadable", detail)
