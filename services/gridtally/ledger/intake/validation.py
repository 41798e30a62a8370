"""Checks that a record is possible, whoever sent it. The limits lie far above real jobs."""

import re
from functools import lru_cache

from gridtally.ledger.site.site_file import SITE_NAME
from gridtally_probe.packing import SHAPE_MEMO_BYTES, Memo, PackedRecord, Row, unpack
from gridtally_probe.storage.records import CLUSTER, MAX_TIB, TIB
from gridtally_probe.wire.usage_pb2 import (
    SCHEDULER_HTCONDOR,
    SCHEDULER_OTHER,
    SCHEDULER_SLURM,
    SCHEDULER_STORAGE,
    UsageRecord,
)

EARLIEST_TIME = 315_532_800  # 1980
LATEST_TIME = 4_102_444_800  # 2100
MAX_SECONDS = 4 * 366 * 86_400
MAX_AMOUNT = 10**8
MAX_MIB = 2**40
MAX_ATTEMPTS = 10_000
MAX_READINGS = 40
MAX_NAME = 100
MAX_ID = 40
_BAD_DURATION = "its duration is negative or longer than four years"


@lru_cache(maxsize=1024)
def source_fault(site: str, cluster: str) -> str | None:
    if not re.fullmatch(SITE_NAME, site):
        return f"the site {site[:70]!r} is not 1 to 64 letters, digits, dots, dashes or underscores"
    if not 0 < len(cluster.encode()) <= 200 or "/" in cluster:
        return f"the cluster {cluster[:70]!r} is not 1 to 200 bytes without a slash"
    return None


def record_fault(record: UsageRecord, *, is_joined: bool = False) -> str | None:
    """Says what is wrong with a record. A joined one may have several attempts, whatever its scheduler."""
    if problem := source_fault(record.site, record.cluster):
        return problem
    if problem := _identity_fault(record.local_id, record.job_id, record.submit_time):
        return problem
    if max(len(record.user), len(record.account), len(record.partition)) > MAX_NAME:
        return f"the user, account or partition is longer than {MAX_NAME} characters"
    attempts, scheduler = record.attempts[:], record.scheduler
    if scheduler not in (SCHEDULER_SLURM, SCHEDULER_HTCONDOR, SCHEDULER_OTHER, SCHEDULER_STORAGE):
        return "the scheduler is unknown"
    if (scheduler == SCHEDULER_STORAGE or record.readings) and (problem := _readings_fault(record)):
        return problem
    if scheduler != SCHEDULER_STORAGE and _has_storage_key(record):
        return "its cluster and id are of the form that is kept for storage readings"
    if not 0 < len(attempts) <= (MAX_ATTEMPTS if is_joined or scheduler == SCHEDULER_HTCONDOR else 1):
        return f"it has {len(attempts)} attempts"
    previous = 0
    for attempt in attempts:
        start, size = attempt.start_time, attempt.allocated
        if problem := _time_fault(start, attempt.end_time, attempt.wall_seconds):
            return problem
        if start <= previous:
            return "its attempts are not in order of start"
        if not 0 <= attempt.earlier_wall_seconds <= MAX_SECONDS:
            return _BAD_DURATION
        if not (
            0 <= size.cpus <= MAX_AMOUNT
            and 0 <= size.gpus <= MAX_AMOUNT
            and 0 <= size.nodes <= MAX_AMOUNT
            and 0 <= size.memory_mib <= MAX_MIB
            and 0 <= size.disk_mib <= MAX_MIB
        ):
            return "an allocated amount is negative or beyond any machine"
        if scheduler == SCHEDULER_HTCONDOR and len(attempt.account) > MAX_NAME:
            return f"the account is longer than {MAX_NAME} characters"
        previous = start
    return None


def packed_record_fault(record: PackedRecord) -> str | None:
    """Returns what `record_fault` would, but checks each shape only once."""
    row = record.row
    if not _VALID_SHAPES[record.shape]:
        return record_fault(unpack(record.shape, row))
    return _identity_fault(row.local_id, row.job_id, row.submit_time) or _time_fault(
        row.start_time, row.end_time, row.wall_seconds
    )


def _has_storage_key(record: UsageRecord) -> bool:
    return record.cluster == CLUSTER and bool(re.fullmatch("[0-9a-f]{24}", record.local_id))


def _readings_fault(record: UsageRecord) -> str | None:
    if record.scheduler != SCHEDULER_STORAGE or not 0 < len(record.readings) <= MAX_READINGS:
        return f"a record of storage, and no other, has 1 to {MAX_READINGS} readings"
    if not (record.account and record.partition):
        return "its readings name no project or no file system"
    for reading in record.readings:
        if not EARLIEST_TIME <= reading.day * 86_400 < LATEST_TIME - 38 * 86_400:
            return "a reading's day is not between 1980 and 2100"
        if not 0 <= reading.size_bytes <= MAX_TIB * TIB:
            return f"a reading is not between 0 and {MAX_TIB:,} TiB"
    return None


def _identity_fault(local_id: str, job_id: str, submit_time: int) -> str | None:
    if not 0 < len(local_id) <= MAX_ID or "/" in local_id or not 0 < len(job_id) <= MAX_NAME:
        return f"the job id is empty, has a slash or is longer than {MAX_ID} characters"
    if "\0" in local_id:  # SQLite would store such a run, and never find it again.
        return "the job id has a NUL character"
    if not EARLIEST_TIME <= submit_time <= LATEST_TIME:
        return f"the submit time {submit_time} is not between 1980 and 2100"
    return None


def _time_fault(start: int, end: int, wall_seconds: int) -> str | None:
    if not EARLIEST_TIME <= start <= end <= LATEST_TIME:
        return f"start {start} and end {end} are not in order between 1980 and 2100"
    return None if end - start <= MAX_SECONDS and 0 <= wall_seconds <= MAX_SECONDS else _BAD_DURATION


def _is_valid_with_any_row(shape: bytes) -> bool:
    """A shape with earlier attempts, or of a cluster called storage, fails with this row.

    Each of its records is then checked in full.
    """
    return not record_fault(
        unpack(shape, Row("0" * 24, "1", EARLIEST_TIME, 0, EARLIEST_TIME, EARLIEST_TIME, 0))
    )


_VALID_SHAPES = Memo(_is_valid_with_any_row, len, SHAPE_MEMO_BYTES)
