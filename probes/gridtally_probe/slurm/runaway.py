"""Caps the charge of runaway jobs, which slurmdbd shows as running long after they have ended."""

from gridtally_probe.reading import Reading
from gridtally_probe.wire.usage_pb2 import UsageRecord

GRACE_SECONDS = 86400
"""Sites let jobs overrun their limit a little (OverTimeLimit, KillWait)."""
DEFAULT_LIMIT_SECONDS = 180 * 86400
"""A job without a time limit is treated as having this one."""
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
    """Caps an unfinished job that is far past its limit. This is used when slurmctld cannot be asked."""
    attempt = record.attempts[0]
    if attempt.wall_seconds > (record.time_limit_seconds or DEFAULT_LIMIT_SECONDS) + GRACE_SECONDS:
        cap(record, attempt.end_time)


class RunawayDetector:
    """Checks the running jobs of one poll, and caps those that slurmctld is not running."""

    def __init__(
        self, noticed: dict[str, int], starts: dict[str, int] | None, now: int, judge_before: int
    ) -> None:
        """`starts` is None if slurmctld cannot be asked. Jobs newer than `judge_before` are trusted."""
        self._noticed_earlier, self._starts = noticed, starts
        self._now, self._judge_before = now, judge_before
        self.noticed_times: dict[str, int] = {}
        self.running_job_ids: set[str] = set()
        self.earliest_submit = now

    def check(self, reading: Reading) -> Reading:
        if not isinstance(reading, UsageRecord) or reading.finished:
            return reading
        start, key = reading.attempts[0].start_time, f"{reading.local_id}/{reading.submit_time}"
        self.running_job_ids.add(reading.local_id)
        self.earliest_submit = min(self.earliest_submit, reading.submit_time)
        if self._starts is None:
            is_runaway = key in self._noticed_earlier
        else:
            # A later start under the same id is another run, after a requeue.
            controller_start = self._starts.get(reading.local_id, 0)
            is_runaway = (
                start < self._judge_before and not 0 < controller_start <= start + _START_SLACK_SECONDS
            )
        if is_runaway:
            self.noticed_times[key] = self._noticed_earlier.get(key, self._now)
            cap(reading, self.noticed_times[key])
        elif self._starts is None:
            cap_if_overdue(reading)
        return reading
