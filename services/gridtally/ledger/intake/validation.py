"""What a record must satisfy, whoever sent it. The limits lie far above real jobs."""

import re
from functools import lru_cache
from typing import Any

from google.protobuf.message import Message

from gridtally.ledger.site.site_file import SITE_NAME
from gridtally_probe.wire.usage_pb2 import (
    SCHEDULER_HTCONDOR,
    SCHEDULER_OTHER,
    SCHEDULER_SLURM,
    Reject,
    UsageBatch,
    UsageRecord,
)

EARLIEST_TIME = 315_532_800  # 1980
LATEST_TIME = 4_102_444_800  # 2100
MAX_SECONDS = 4 * 366 * 86_400
MAX_AMOUNT = 10**8
MAX_MIB = 2**40
MAX_ATTEMPTS = 10_000
MAX_NAME = 100
MAX_ID = 40


@lru_cache(maxsize=1024)
def source_fault(site: str, cluster: str) -> str | None:
    if not re.fullmatch(SITE_NAME, site):
        return f"the site {site[:70]!r} is not 1 to 64 letters, digits, dots, dashes or underscores"
    if not 0 < len(cluster.encode()) <= 200 or "/" in cluster:
        return f"the cluster {cluster[:70]!r} is not 1 to 200 bytes without a slash"
    return None


def record_fault(record: UsageRecord, *, is_joined: bool = False) -> str | None:
    """A record that is joined from pieces has an attempt on each side of a gap, whatever its scheduler."""
    if found := source_fault(record.site, record.cluster):
        return found
    local_id = record.local_id
    if not 0 < len(local_id) <= MAX_ID or "/" in local_id or not 0 < len(record.job_id) <= MAX_NAME:
        return f"the job id is empty, has a slash or is longer than {MAX_ID} characters"
    if not EARLIEST_TIME <= record.submit_time <= LATEST_TIME:
        return f"the submit time {record.submit_time} is not between 1980 and 2100"
    if max(len(record.user), len(record.account), len(record.partition)) > MAX_NAME:
        return f"the user, account or partition is longer than {MAX_NAME} characters"
    attempts, scheduler = record.attempts[:], record.scheduler
    if scheduler not in (SCHEDULER_SLURM, SCHEDULER_HTCONDOR, SCHEDULER_OTHER):
        return "the scheduler is unknown"
    if not 0 < len(attempts) <= (MAX_ATTEMPTS if is_joined or scheduler == SCHEDULER_HTCONDOR else 1):
        return f"it has {len(attempts)} attempts"
    previous = 0
    for attempt in attempts:
        start, end, size = attempt.start_time, attempt.end_time, attempt.allocated
        if not EARLIEST_TIME <= start <= end <= LATEST_TIME:
            return f"start {start} and end {end} are not in order between 1980 and 2100"
        if start <= previous:
            return "its attempts are not in order of start"
        if not (
            end - start <= MAX_SECONDS
            and 0 <= attempt.wall_seconds <= MAX_SECONDS
            and 0 <= attempt.earlier_wall_seconds <= MAX_SECONDS
        ):
            return "its duration is negative or longer than four years"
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


ORIGINAL_ID = "original_id"
"""In a reject's context: its id before a login was taken out of it. Only the rater may say so."""


def overreach(batch: UsageBatch, site: str) -> str | None:
    """What the batch holds that a probe of this site may not send."""
    if batch.import_id:
        return "an import's id"
    if any(ORIGINAL_ID in reject.context for reject in batch.rejects):
        return "the id of a record that is set aside"
    sites = {record.site for record in batch.records} | {reject.site for reject in batch.rejects}
    sites |= {part.site for part in _single_parts(batch).values()}
    others = sites - {site}
    return f"data of site {min(others)[:70]!r}" if others else None


def confined(batch: UsageBatch, site: str, place: str) -> UsageBatch:
    """The site's own part of the batch. The rest is set aside under the sender's name."""
    if not overreach(batch, site):
        return batch
    version = batch.format_version
    own = UsageBatch(format_version=version)

    def refuse(what: str, content: bytes, content_format: str) -> None:
        reason = f"a probe of site {site} may not send {what}"
        reject = Reject(site=site, place=place, reason=reason, format_version=version)
        reject.content, reject.content_format = content, content_format
        own.rejects.append(reject)

    for record in batch.records:
        if record.site == site:
            own.records.append(record)
        else:
            content = record.SerializeToString(deterministic=True)
            refuse(f"data of site {record.site[:70]!r}", content, "UsageRecord")
    parts = [UsageBatch(rejects=[reject]) for reject in batch.rejects]
    parts += [UsageBatch(**{name: part}) for name, part in _single_parts(batch).items()]
    for part in (*parts, UsageBatch(import_id=batch.import_id)):
        part.format_version = version
        if what := overreach(part, site):
            refuse(what, part.SerializeToString(deterministic=True), "UsageBatch")
        else:
            own.MergeFrom(part)
    return own


def _single_parts(batch: UsageBatch) -> dict[str, Any]:
    """The heartbeat, the snapshot and the like. Not a list, in which a new one could be forgotten."""
    return {field.name: part for field, part in batch.ListFields() if isinstance(part, Message)}
