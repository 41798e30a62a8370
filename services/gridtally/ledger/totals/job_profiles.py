"""Sorts finished jobs into classes by outcome, size and wait, which the stores count."""

from bisect import bisect_left
from typing import NamedTuple

from gridtally.ledger.packed_runs import PackedRun
from gridtally.ledger.totals.run_totals import cpu_use, wait_seconds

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
"""Each class ends at this many CPUs, and one more has the rest. Stored counts depend on the classes."""
WAITS = (60, 600, 3600, 4 * 3600, 12 * 3600, 86_400, 3 * 86_400)
"""Each class ends at this many seconds from submission to start."""


class Profile(NamedTuple):
    outcome: str
    """This is one of OUTCOMES, or OTHER."""
    size: int
    """This is a position in SIZES, as `wait` is in WAITS."""
    wait: int


class ProfileSums(NamedTuple):
    runs: int = 0
    wait_seconds: int = 0
    measured_cpu_seconds: int = 0
    used_cpu_seconds: int = 0


def profile_of(run: PackedRun) -> tuple[tuple[str, int, int], tuple[int, ...]] | None:
    """Returns the fields of Profile and of ProfileSums, if the run has finished and is charged."""
    shape = run.shape
    if not (shape.is_finished and run.slices):
        return None
    wait, outcome = wait_seconds(run), shape.state if shape.state in OUTCOMES else "OTHER"
    return (outcome, bisect_left(SIZES, shape.cpus), bisect_left(WAITS, wait)), (1, wait, *cpu_use(run))
