"""Works out what runs add to the daily totals.

It runs for every job, so keys and amounts are plain tuples, in the order of DailyTotalKey and Sums.
Amounts may stop early if the rest is zero.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import zip_longest
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

from gridtally.ledger.packed_runs import DayCharge, PackedRun
from gridtally.ledger.totals.daily import RUN_DIMENSIONS, DailyTotalKey, ProjectDay, Sums, Touched

MAX_MEASUREMENT = 2**48
"""Schedulers do report absurd values, and the sum of a few must not overflow."""

Key = TypeVar("Key", bound=Hashable)
Fields = tuple[Any, ...]
Amounts = Sequence[int]
Line = tuple[Fields, Amounts]

_in_key_order = itemgetter(
    *map((*RUN_DIMENSIONS, "day", "category", "owner", "secondary").index, DailyTotalKey._fields)
)
_usage_of = attrgetter(*(name for name in DayCharge.__struct_fields__ if not name.endswith("_millis")))


def lines_of(run: PackedRun) -> list[Line]:
    dimensions = run.shape.dimensions
    lines: list[Line] = []
    for part in run.slices:
        key = _in_key_order((*dimensions, part.day, part.category, part.owner, part.secondary))
        amounts: tuple[int, ...] = (
            part.runs,
            part.cpu_seconds,
            part.gpu_seconds,
            part.charged_millis,
            part.refunded_millis,
            part.held_millis,
        )
        lines.append((key, amounts + _job_measures(run) if part.runs else amounts))
    return lines


def change_of_charges(new: PackedRun, old: PackedRun) -> list[Line] | None:
    """Returns by how much a run's lines change with a new rate or a refund, or None if more has changed."""
    if (new.shape, new.row, new.last_day, len(new.slices)) != (
        old.shape,
        old.row,
        old.last_day,
        len(old.slices),
    ):
        return None
    lines: list[Line] = []
    for part, was in zip(new.slices, old.slices, strict=True):
        if _usage_of(part) != _usage_of(was):
            return None
        key = _in_key_order((*new.shape.dimensions, part.day, part.category, part.owner, part.secondary))
        charged, refunded = (
            part.charged_millis - was.charged_millis,
            part.refunded_millis - was.refunded_millis,
        )
        lines.append((key, (0, 0, 0, charged, refunded, part.held_millis - was.held_millis)))
    return lines


def wait_seconds(run: PackedRun) -> int:
    waited = (run.shape.earlier_start_time or run.row.start_time) - run.row.submit_time
    return waited if waited > 0 else 0


def cpu_use(run: PackedRun) -> tuple[int, int]:
    """Returns the CPU seconds that a run was allocated and really used, or zeros if it does not say."""
    if not run.shape.knows_used_cpu:
        return 0, 0
    allocated = sum(part.cpu_seconds for part in run.slices if not part.secondary)
    return _use(allocated, run.row.used_cpu_millis // 1000)


def _job_measures(run: PackedRun) -> tuple[int, ...]:
    """Returns the measures from `wait_seconds` on."""
    shape, row = run.shape, run.row
    limit, wall = row.time_limit_seconds, row.wall_seconds
    times = (wait_seconds(run), limit, wall) if 0 < limit < MAX_MEASUREMENT else (wait_seconds(run), 0, 0)
    if not (shape.knows_used_cpu or shape.knows_used_gpu or row.peak_memory_mib or row.energy_joules):
        return times
    main = [part for part in run.slices if not part.secondary]
    gpu_seconds = sum(part.gpu_seconds for part in main) if shape.knows_used_gpu else 0
    memory = shape.memory_mib * wall // 1024 if row.peak_memory_mib > 0 else 0
    is_metered = 0 < row.energy_joules < MAX_MEASUREMENT
    return (
        *times,
        *cpu_use(run),
        *_use(gpu_seconds, row.used_gpu_millis // 1000),
        *_use(min(memory, MAX_MEASUREMENT), row.peak_memory_mib * wall // 1024),
        *((sum(part.cpu_seconds for part in main), row.energy_joules) if is_metered else ()),
    )


def _use(allocated: int, used: int) -> tuple[int, int]:
    """One absurd value would swamp a month, so a run counts with at most twice its allocation."""
    return allocated, min(max(used, 0), 2 * allocated)


def summed(parts: Iterable[tuple[Key, Amounts]]) -> dict[Key, Amounts]:
    groups: defaultdict[Key, list[Amounts]] = defaultdict(list)
    for key, amounts in parts:
        groups[key].append(amounts)
    return {
        key: group[0] if len(group) == 1 else tuple(map(sum, zip_longest(*group, fillvalue=0)))
        for key, group in groups.items()
    }


def totals_of(runs: Iterable[PackedRun]) -> dict[DailyTotalKey, Sums]:
    lines = summed(line for run in runs for line in lines_of(run))
    return {DailyTotalKey(*key): Sums(*amounts) for key, amounts in lines.items()}


def touched_days(runs: Iterable[PackedRun]) -> Touched:
    """Returns every total that the runs are or ever were part of. One that a run has left names no users."""
    users: defaultdict[ProjectDay, set[str]] = defaultdict(set)
    left: set[ProjectDay] = set()
    for run in runs:
        shape = run.shape
        for part in run.slices:
            users[shape.project, part.day].add(shape.user)
        left.update(run.history.left)
    return {**users, **dict.fromkeys(left)}
