"""Daily totals: the sums of runs' slices."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import add
from typing import NamedTuple

from gridtally_probe.wire.charges_pb2 import Run


class DailyTotalKey(NamedTuple):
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


class Series(NamedTuple):
    """Spending as columns, in order of day: far cheaper than rows for a year of all projects."""

    project: str
    category: str
    site: str
    days: Sequence[int]
    charged_millis: Sequence[int]
    refunded_millis: Sequence[int]


ProjectDay = tuple[str, int]
Touched = dict[ProjectDay, set[str] | None]
DIMENSIONS = ("site", "cluster", "project", "user", "category", "partition", "kind", "owner", "day", "month")


def added(one: Sequence[int], other: Sequence[int]) -> Sums:
    return Sums._make(map(add, one, other))


def spending_of(totals: Iterable[tuple[DailyTotalKey, Sums]]) -> dict[str, list[Spend]]:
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


def spending_in(series: Iterable[Series]) -> dict[str, list[Spend]]:
    """By project, in order of day, site and category."""
    spending: dict[str, list[Spend]] = {}
    for project, category, site, days, charged, refunded in series:
        rows = zip(days, repeat(site), repeat(category), charged, refunded)
        spending.setdefault(project, []).extend(map(Spend._make, rows))
    return {project: sorted(own) for project, own in spending.items()}


def priced_days(run: Run) -> set[ProjectDay]:
    price = run.price
    project = price.project
    return {(project, part.day) for part in price.slices[:]}


def touched_days(*runs: Run) -> Touched:
    """Every total that the runs are or ever were part of, with the users whose lines those are.

    None where a run has left it, perhaps under another user.
    """
    users: defaultdict[ProjectDay, set[str]] = defaultdict(set)
    left: Touched = {}
    for run in runs:
        price, user = run.price, run.record.user
        for part in price.slices[:]:
            users[price.project, part.day].add(user)
        if earlier := run.left:
            left.update(((each.project, each.day), None) for each in earlier)
    return {**users, **left}
