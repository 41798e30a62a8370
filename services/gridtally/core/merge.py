"""Joining reports of one job. The result does not depend on their order, or on repeats."""

from gridtally_probe.wire.usage_pb2 import SCHEDULER_HTCONDOR, Attempt, UsageRecord


def merge(one: UsageRecord, other: UsageRecord) -> UsageRecord:
    best = max(one, other, key=_record_rank)
    if best.scheduler != SCHEDULER_HTCONDOR:
        return best
    attempts: dict[int, Attempt] = {}
    for record in (one, other):
        if record.scheduler == SCHEDULER_HTCONDOR:
            for attempt in record.attempts:
                known = attempts.setdefault(attempt.start_time, attempt)
                attempts[attempt.start_time] = max(known, attempt, key=_attempt_rank)
    merged = _without(best, "attempts")
    merged.attempts.extend(attempts[start] for start in sorted(attempts))
    return merged


def same_facts(one: UsageRecord, other: UsageRecord) -> bool:
    """Whether two reports differ at most in who observed them, and when."""
    return one == other or _without(one, "origin", "observed_time") == _without(
        other, "origin", "observed_time"
    )


def _record_rank(record: UsageRecord) -> tuple[int, bool, int, int, int, bytes]:
    # HTCondor's attempts merge by themselves, so they must not sway the choice of the rest.
    rest = _without(record, "attempts") if record.scheduler == SCHEDULER_HTCONDOR else record
    content = rest.SerializeToString(deterministic=True)
    # Of two files that saw the same moment, the one with more columns is the longer.
    return record.scheduler, record.finished, record.origin, record.observed_time, len(content), content


def _attempt_rank(attempt: Attempt) -> tuple[int, bool, int, int, bytes]:
    content = attempt.SerializeToString(deterministic=True)
    return attempt.evidence, not attempt.running, attempt.wall_seconds, len(content), content


def _without(record: UsageRecord, *fields: str) -> UsageRecord:
    copy = UsageRecord()
    copy.CopyFrom(record)
    for field in fields:
        copy.ClearField(field)
    return copy
