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
from gridtally.ledger.pricing.day_charges import MAX_HOLD_SECONDS
from gridtally.ledger.totals.daily import (
    RUN_DIMENSIONS,
    DailyTotalKey,
    ProjectDay,
    Sums,
    Touched,
    without_charges,
)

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
        lines.append((key, amounts + _job_measures(run, part.category) if part.runs else amounts))
    return lines


def sums_of(run: PackedRun) -> Sums:
    """Returns what one run adds to the totals of all categories, so without its charges."""
    lines = [
        amounts for part, (_, amounts) in zip(run.slices, lines_of(run), strict=True) if not part.secondary
    ]
    return without_charges(Sums(*map(sum, zip_longest(*lines, fillvalue=0))))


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
        change: Amounts = (0, 0, 0, charged, refunded, part.held_millis - was.held_millis)
        if part.runs and (share := wasted_share(new)):
            wasted = _wasted_millis(new, part.category, share) - _wasted_millis(old, part.category, share)
            change = Sums(*change)._replace(wasted_millis=wasted)
        lines.append((key, change))
    return lines


def wait_seconds(run: PackedRun) -> int:
    waited = (run.shape.earlier_start_time or run.row.start_time) - run.row.submit_time
    return waited if waited > 0 else 0


def cpu_use(run: PackedRun) -> tuple[int, int]:
    """Returns the CPU seconds that a run was allocated and really used, or zeros if it does not say."""
    if not (run.shape.knows_used_cpu and run.shape.is_finished):
        return 0, 0
    return _use(_allocated(run)[0], (run.row.used_cpu_millis + 500) // 1000)


def wasted_share(run: PackedRun) -> float | None:
    """Returns the share of the run's charge that was wasted, or None if that is unknown.

    A job with GPUs is judged by them alone, since its CPUs are there to feed them.
    """
    shape = run.shape
    if shape.has_failed:
        return 1
    if not (shape.is_finished and (shape.knows_used_cpu or shape.knows_used_gpu)):
        return None
    gpu_seconds = _allocated(run)[1]
    allocated, used = gpu_use(run, gpu_seconds) if gpu_seconds else cpu_use(run)
    return max(allocated - used, 0) / allocated if allocated else None


def _job_measures(run: PackedRun, category: str) -> tuple[int, ...]:
    """Returns the measures from `wait_seconds` on."""
    shape, row = run.shape, run.row
    limit, wall, finished = row.time_limit_seconds, row.wall_seconds, int(shape.is_finished)
    if not (finished and 0 < limit <= MAX_HOLD_SECONDS):
        limit = wall = 0
    times = (wait_seconds(run), limit, wall, finished)
    if not (shape.has_measures or row.peak_memory_mib or row.energy_joules):
        return times
    cpu_seconds, gpu_seconds = _allocated(run)
    measured_cpu, used_cpu = cpu_use(run)
    gib_seconds = finished * row.wall_seconds / 1024 if row.peak_memory_mib > 0 else 0
    memory = min(round(shape.memory_mib * gib_seconds), MAX_MEASUREMENT)
    return (
        *times,
        *((1, cpu_seconds, gpu_seconds) if shape.has_failed else (0, 0, 0)),
        _wasted_millis(run, category, wasted_share(run) or 0),
        finished * shape.knows_used_cpu,
        max(measured_cpu - used_cpu, 0),
        measured_cpu,
        used_cpu,
        *gpu_use(run, gpu_seconds),
        *_use(memory, round(row.peak_memory_mib * gib_seconds)),
        *_energy(run, cpu_seconds),
    )


def _allocated(run: PackedRun) -> tuple[int, int]:
    cpu_seconds = gpu_seconds = 0
    for part in run.slices:
        if not part.secondary:
            cpu_seconds, gpu_seconds = cpu_seconds + part.cpu_seconds, gpu_seconds + part.gpu_seconds
    return cpu_seconds, gpu_seconds


def gpu_use(run: PackedRun, allocated: int) -> tuple[int, int]:
    if not (run.shape.knows_used_gpu and run.shape.is_finished):
        return 0, 0
    return allocated, min(max(run.row.used_gpu_millis + 500, 0) // 1000, allocated)


def _wasted_millis(run: PackedRun, category: str, share: float) -> int:
    charges = [part.charged_millis - part.refunded_millis for part in run.slices if part.category == category]
    return round(sum(charges) * share)


def _energy(run: PackedRun, cpu_seconds: int) -> tuple[int, ...]:
    shape, measured = run.shape, run.row.energy_joules
    if 0 < measured < MAX_MEASUREMENT:
        return (1, round(measured * shape.node_share)) if shape.node_share else (1, 0, 0, measured)
    estimated = min(round(shape.watts_per_cpu * cpu_seconds), MAX_MEASUREMENT)
    return (1, estimated, estimated) if shape.watts_per_cpu else ()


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
