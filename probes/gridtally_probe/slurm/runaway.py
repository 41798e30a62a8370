"""Jobs that the accounting database shows as running long after they ended."""

from gridtally_probe.reading import Reading
from gridtally_probe.wire.usage_pb2 import UsageRecord

GRACE_SECONDS = 86400
"""Sites let jobs overrun their limit a little (OverTimeLimit, KillWait)."""
DEFAULT_LIMIT_SECONDS = 180 * 86400
"""Stands in for the limit of a job that has none."""
_START_SLACK_SECONDS = 3600
"""The controller moves a start forward by the time that nodes take to boot."""


def cap(record: UsageRecord, ended_by: int) -> None:
    """Flags the job, and charges it up to its limit or `ended_by`, whichever comes first."""
    attempt = record.attempts[0]
    suspended = attempt.end_time - attempt.start_time - attempt.wall_seconds
    limit = record.time_limit_seconds or DEFAULT_LIMIT_SECONDS
    attempt.wall_seconds = max(0, min(attempt.wall_seconds, limit, ended_by - attempt.start_time))
    end = min(attempt.start_time + attempt.wall_seconds + suspended, ended_by)
    attempt.end_time = max(attempt.start_time, end)
    record.flags.append("runaway")


def cap_if_overdue(record: UsageRecord) -> None:
    """For an unfinished job, where the controller cannot be asked whether it still runs."""
    attempt = record.attempts[0]
    if attempt.wall_seconds > (record.time_limit_seconds or DEFAULT_LIMIT_SECONDS) + GRACE_SECONDS:
        cap(record, attempt.end_time)


class RunawayDetector:
    """Sees the running jobs of one poll, and caps those that the controller is not running."""

    def __init__(self, noticed: dict[str, int], starts: dict[str, int] | None, now: int, old: int) -> None:
        """`starts` is None if the controller cannot tell now. Jobs newer than `old` are not judged."""
        self._before, self._starts, self._now, self._old = noticed, starts, now, old
        self.noticed: dict[str, int] = {}
        self.ids: set[str] = set()
        self.since = now

    def see(self, reading: Reading) -> Reading:
        if not isinstance(reading, UsageRecord) or reading.finished:
            return reading
        start, key = reading.attempts[0].start_time, f"{reading.local_id}/{reading.submit_time}"
        self.ids.add(reading.local_id)
        self.since = min(self.since, reading.submit_time)
        if self._starts is None:
            lost = key in self._before
        else:
            # A later start under the same id is another run, after a requeue.
            latest = self._starts.get(reading.local_id, 0)
            lost = start < self._old and not 0 < latest <= start + _START_SLACK_SECONDS
        if lost:
            self.noticed[key] = self._before.get(key, self._now)
            cap(reading, self.noticed[key])
        elif self._starts is None:
            cap_if_overdue(reading)
        return reading
