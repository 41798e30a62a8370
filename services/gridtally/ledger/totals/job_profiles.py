"""How finished jobs went: their outcome, size and wait, in classes that stores can count."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from gridtally.ledger.pricing.intervals import billable_intervals
from gridtally_probe.wire.usage_pb2 import Attempt, UsageRecord

OUTCOMES = (
    "COMPLETED",
    "FAILED",
    "TIMEOUT",
    "CANCELLED",
    "OUT_OF_MEMORY",
    "NODE_FAIL",
    "PREEMPTED",
    "REQUEUED",
)
SIZES = (1, 4, 16, 64, 256, 1024, 4096)
"""The most CPUs of each class; one more class has the rest. Stored counts depend on these, as on WAITS."""
WAITS = (60, 600, 3600, 4 * 3600, 12 * 3600, 86_400, 3 * 86_400)
"""Seconds from submission to start."""


class Profile(NamedTuple):
    outcome: str
    """Of OUTCOMES, or OTHER."""
    size: int
    """A position in SIZES."""
    wait: int


class ProfileSums(NamedTuple):
    runs: int = 0
    wait_seconds: int = 0
    measured_cpu_seconds: int = 0
    """Allocated, of the runs that report what they used."""
    used_cpu_seconds: int = 0


def profile_of(
    record: UsageRecord, attempts: Sequence[Attempt]
) -> tuple[tuple[str, int, int], tuple[int, ...]]:
    """The fields of Profile and of ProfileSums, for a finished job and its attempts."""
    state, wait = record.state, max(attempts[0].start_time - record.submit_time, 0)
    size = bisect_left(SIZES, attempts[-1].allocated.cpus)
    profile = (state if state in OUTCOMES else "OTHER", size, bisect_left(WAITS, wait))
    if not record.HasField("used_cpu_millis"):
        return profile, (1, wait, 0, 0)
    allocated = sum(each.allocated.cpus * each.wall_seconds for each in billable_intervals(record))
    # Schedulers do report absurd CPU times, and one would swamp a month.
    return profile, (1, wait, allocated, min(max(record.used_cpu_millis // 1000, 0), 2 * allocated))
