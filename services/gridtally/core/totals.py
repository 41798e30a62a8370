"""Daily totals: the sums of runs' slices."""

from collections.abc import Iterable, Sequence
from operator import add, sub
from typing import NamedTuple

from gridtally_probe.wire.charges_pb2 import Run


class Line(NamedTuple):
    """What a daily total is split by."""

    project: str
    day: int
    site: str
    cluster: str
    user: str
    category: str
    partition: str
    kind: str
    owner: str
    secondary: bool


class Sums(NamedTuple):
    runs: int = 0
    cpu_seconds: int = 0
    gpu_seconds: int = 0
    charged_millis: int = 0
    refunded_millis: int = 0


class Spend(NamedTuple):
    """A project's charge on one day: all that balances need."""

    day: int
    site: str
    category: str
    charged_millis: int
    refunded_millis: int


ProjectDay = tuple[str, int]
DIMENSIONS = ("site", "cluster", "project", "user", "category", "partition", "kind", "owner", "day", "month")


_new = tuple.__new__
"""Several times quicker than calling a named tuple's class, which counts for every run."""


def lines_of(run: Run) -> list[tuple[Line, Sums]]:
    record, price = run.record, run.price
    project, site, cluster, user = price.project, record.site, record.cluster, record.user
    partition, kind = record.partition, price.kind
    return [
        (
            _new(
                Line, (project, s.day, site, cluster, user, s.category, partition, kind, s.owner, s.secondary)
            ),
            _new(Sums, (s.runs, s.cpu_seconds, s.gpu_seconds, s.charged_millis, s.refunded_millis)),
        )
        for s in price.slices[:]
    ]


def add_run(totals: dict[Line, Sums], run: Run, sign: int = 1) -> None:
    for line, sums in lines_of(run):
        known = totals.get(line)
        totals[line] = sums if known is None and sign > 0 else added(known or Sums(), sums, sign)


def added(one: Sequence[int], other: Sequence[int], sign: int = 1) -> Sums:
    return _new(Sums, map(add if sign > 0 else sub, one, other))


def spending_of(totals: Iterable[tuple[Line, Sums]]) -> dict[str, list[Spend]]:
    """By project, in order of day."""
    amounts: dict[tuple[str, int, str, str], tuple[int, int]] = {}
    for line, sums in totals:
        key = (line.project, line.day, line.site, line.category)
        charged, refunded = amounts.get(key, (0, 0))
        amounts[key] = (charged + sums.charged_millis, refunded + sums.refunded_millis)
    spending: dict[str, list[Spend]] = {}
    for (project, day, site, category), (charged, refunded) in sorted(amounts.items()):
        if charged or refunded:
            spending.setdefault(project, []).append(Spend(day, site, category, charged, refunded))
    return spending


def priced_days(run: Run) -> set[ProjectDay]:
    price = run.price
    project = price.project
    return {(project, part.day) for part in price.slices[:]}


def touched_days(run: Run) -> set[ProjectDay]:
    """Every total that the run is or ever was part of."""
    days = priced_days(run)
    if run.left:
        days.update((each.project, each.day) for each in run.left)
    return days
