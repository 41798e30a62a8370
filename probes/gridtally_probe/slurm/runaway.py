"""Jobs that the accounting database shows as running long after they ended."""

from gridtally_probe.wire.usage_pb2 import UsageRecord

GRACE_SECONDS = 86400
"""Sites let jobs overrun their limit a little (OverTimeLimit, KillWait)."""
LONGEST_SECONDS = 180 * 86400
"""Stands in for the limit of a job that has none."""


def cap(record: UsageRecord, ended_by: int) -> None:
    """Flags the job, and charges it up to its limit or `ended_by`, whichever comes first."""
    attempt = record.attempts[0]
    suspended = attempt.end_time - attempt.start_time - attempt.wall_seconds
    limit = record.time_limit_seconds or LONGEST_SECONDS
    attempt.wall_seconds = max(0, min(attempt.wall_seconds, limit, ended_by - attempt.start_time))
    end = min(attempt.start_time + attempt.wall_seconds + suspended, ended_by)
    attempt.end_time = max(attempt.start_time, end)
    record.flags.append("runaway")


def cap_if_overdue(record: UsageRecord) -> None:
    """For an unfinished job, where the controller cannot be asked whether it still runs."""
    attempt = record.attempts[0]
    if attempt.wall_seconds > (record.time_limit_seconds or LONGEST_SECONDS) + GRACE_SECONDS:
        cap(record, attempt.end_time)
