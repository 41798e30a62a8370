"""The figures that jobs can be sorted by. The stores know them only through this module."""

from collections.abc import Collection
from typing import NamedTuple

from gridtally.ledger.packed_runs import PackedRun
from gridtally.ledger.pricing.intervals import billable_intervals
from gridtally.ledger.totals.run_totals import MAX_MEASUREMENT, cpu_use, gpu_use, wait_seconds, wasted_share
from gridtally_probe.errors import InputError
from gridtally_probe.packing import unpack

UNKNOWN = -1
LAST_RANK = -(2**60)
"""An unknown figure comes last in either direction."""
_NOTHING_MEASURED = (UNKNOWN, UNKNOWN, UNKNOWN)


class JobFigures(NamedTuple):
    """Each is a whole number from 0 up. One that a job may not report has the default UNKNOWN."""

    charge: int = 0
    """This is the charge less refunds in one category, as are the next two. Categories are never added."""
    refund: int = 0
    wasted_charge: int = 0
    cpu: int = 0
    gpu: int = 0
    wall: int = 0
    wait: int = 0
    submit: int = 0
    start: int = 0
    end: int = 0
    wasted_cpu: int = UNKNOWN
    wasted_gpu: int = UNKNOWN
    unused_memory: int = UNKNOWN


def figures_of(run: PackedRun) -> dict[str, tuple[int, ...]]:
    """Returns the fields of JobFigures for each of the run's categories, or for "" if it has none."""
    shape, row = run.shape, run.row
    charges: dict[str, tuple[int, ...]] = {}
    cpu = gpu = 0
    for part in run.slices:
        net, refund = charges.get(part.category, (0, 0))
        charges[part.category] = (
            net + part.charged_millis - part.refunded_millis,
            refund + part.refunded_millis,
        )
        if not part.secondary:
            cpu += part.cpu_seconds
            gpu += part.gpu_seconds
    start, wall, share, idle = row.start_time, row.wall_seconds, 0.0, _NOTHING_MEASURED
    if shape.has_earlier_attempts:
        intervals = billable_intervals(unpack(shape.record, row))
        start, wall = intervals[0].start_time, sum(interval.wall_seconds for interval in intervals)
    if shape.is_finished and (shape.has_measures or row.peak_memory_mib):
        share, idle = wasted_share(run) or 0, _idle(run, gpu)
    common = (cpu, gpu, wall, wait_seconds(run), row.submit_time, start, row.end_time, *idle)
    for category, (net, refund) in charges.items():
        charges[category] = (net, refund, round(net * share) if share else 0, *common)
    return charges or {"": (0, 0, 0, *common)}


def _idle(run: PackedRun, gpu_seconds: int) -> tuple[int, int, int]:
    """Returns a finished run's idle CPU and GPU seconds, and its unused GiB-seconds."""
    shape, row = run.shape, run.row
    (cpu, used_cpu), (gpu, used_gpu) = cpu_use(run), gpu_use(run, gpu_seconds)
    memory = min(max(shape.memory_mib - row.peak_memory_mib, 0) * row.wall_seconds // 1024, MAX_MEASUREMENT)
    return (
        max(cpu - used_cpu, 0) if shape.knows_used_cpu else UNKNOWN,
        gpu - used_gpu if gpu else UNKNOWN,
        memory if row.peak_memory_mib > 0 and shape.memory_mib else UNKNOWN,
    )


class Rank(NamedTuple):
    """Sorted jobs come in falling order of this, so that equal ones come latest first."""

    rank: int
    end_time: int
    key: str


class JobOrder(NamedTuple):
    figure: str
    falling: bool

    @classmethod
    def parse(cls, text: str) -> "JobOrder":
        """It also takes the names of the columns, such as `cpu_seconds` and `charges`."""
        name = text.strip().lower().lstrip("+-").replace("-", "_")
        name = name.removesuffix("_seconds").removesuffix("_hours")
        name = {"charges": "charge", "charged": "charge", "refunds": "refund", "elapsed": "wall"}.get(
            name, name
        )
        if name not in JobFigures._fields:
            known = ", ".join(JobFigures._fields)
            raise InputError(f"cannot sort by {text[:40]!r}; use {known}, after - for the largest first")
        return cls(name, text.strip().startswith("-"))

    def rank_of(self, run: PackedRun, categories: Collection[str]) -> Rank | None:
        """A job of several categories ranks by its largest. It is None if it has none of those given."""
        place = JobFigures._fields.index(self.figure)
        values = [own[place] for name, own in figures_of(run).items() if not categories or name in categories]
        if not values:
            return None
        value = max(values)
        rank = LAST_RANK if value == UNKNOWN else value if self.falling else -value
        return Rank(rank, run.row.end_time, run.key)
