"""The dimensions and measures of the daily totals. Stores, queries and peers all take them from here."""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat, zip_longest
from operator import itemgetter
from typing import NamedTuple

from gridtally_probe.wire.charges_pb2 import Run, Slice


class DailyTotalKey(NamedTuple):
    """The totals are split by these dimensions. Each is the field of that name in a Slice, Price or record.

    OpenSearch stores them in this order, so add a new one at the end, with a default, and migrate.
    """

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
    account: str = ""
    qos: str = ""
    state: str = ""


class Sums(NamedTuple):
    """The totals add up these measures. `run_totals.py` works them out. Add a new one at the end.

    Those from `wait_seconds` on stand on a run's last day. Each `measured_` one is what was allocated to
    the runs that report the `used_` one after it, so that an unknown use is never taken for none.
    """

    runs: int = 0
    cpu_seconds: int = 0
    gpu_seconds: int = 0
    charged_millis: int = 0
    refunded_millis: int = 0
    held_millis: int = 0
    """Running jobs may still cost this much."""
    wait_seconds: int = 0
    time_limit_seconds: int = 0
    limited_wall_seconds: int = 0
    """This is the elapsed time of the runs that have a time limit."""
    finished_runs: int = 0
    """Only these count towards time limits, use and waste, since a running job's figures are partial."""
    failed_runs: int = 0
    failed_cpu_seconds: int = 0
    failed_gpu_seconds: int = 0
    wasted_millis: int = 0
    """This is the net charge of failed runs, and of others the share that their GPUs, or else CPUs, idled."""
    measured_runs: int = 0
    """These runs report their CPU time."""
    idle_cpu_seconds: int = 0
    """A run that used more than its allocation does not make up for another."""
    measured_cpu_seconds: int = 0
    used_cpu_seconds: int = 0
    measured_gpu_seconds: int = 0
    used_gpu_seconds: int = 0
    measured_memory_gib_seconds: int = 0
    used_memory_gib_seconds: int = 0
    """This is the peak memory times the elapsed time."""
    energy_runs: int = 0
    """These runs have a meter's reading or an estimate."""
    energy_joules: int = 0
    estimated_joules: int = 0
    """This part of the energy comes from the hardware's stated power."""
    whole_node_joules: int = 0
    """This was measured on nodes of unknown size. Jobs that shared one repeat it, so it is not energy."""


ACTIVITY = ("runs", "cpu_seconds", "gpu_seconds")
"""A user is active where they have any of these."""
DIMENSIONS = (*(name for name in DailyTotalKey._fields if name != "secondary"), "month")
"""A report may be grouped by these."""
SLICE_DIMENSIONS = tuple(name for name in DailyTotalKey._fields if name in Slice.DESCRIPTOR.fields_by_name)
RUN_DIMENSIONS = tuple(name for name in DailyTotalKey._fields if name not in SLICE_DIMENSIONS)
"""These are the same for all slices of a run."""


class Spend(NamedTuple):
    """This is a project's charge on one day, which is all that a balance needs."""

    day: int
    site: str
    category: str
    charged_millis: int
    refunded_millis: int
    held_millis: int = 0


SPENDING_SUMS = tuple(name for name in Spend._fields if name in Sums._fields)
CHARGES = slice(Sums._fields.index(SPENDING_SUMS[0]), Sums._fields.index(SPENDING_SUMS[-1]) + 1)
"""The spending sums stand together in Sums, at these places."""
_CHARGE_PLACES = [place for place, name in enumerate(Sums._fields) if name.endswith("_millis")]


class Series(NamedTuple):
    """This is spending as columns, in order of day. For a year of all projects, rows would be slow."""

    project: str
    category: str
    site: str
    days: Sequence[int]
    charged_millis: Sequence[int]
    refunded_millis: Sequence[int]
    held_millis: Sequence[int]


ProjectDay = tuple[str, int]
Touched = dict[ProjectDay, set[str] | None]
"""These totals have changed. Each has the users whose lines changed, or None if any user's may have."""


def added(one: Sequence[int], other: Sequence[int]) -> Sums:
    return Sums(*[left + right for left, right in zip_longest(one, other, fillvalue=0)])


def sums_with(names: Sequence[str]) -> Callable[[Sequence[int]], Sums]:
    """Returns a function that makes Sums from the values of only these measures."""
    in_order = itemgetter(*(names.index(name) if name in names else len(names) for name in Sums._fields))
    return lambda values: Sums._make(in_order((*values, 0)))


def monday_of(day: int) -> int:
    return day - (day + 3) % 7


def without_charges(sums: Sums) -> Sums:
    """Charges of different categories have different units, so a row of several categories shows none."""
    values = list(sums)  # This is several times quicker than `_replace`.
    for place in _CHARGE_PLACES:
        values[place] = 0
    return Sums._make(values)


def spending_of(totals: Iterable[tuple[DailyTotalKey, Sums]]) -> dict[str, list[Spend]]:
    """Returns each project's spending, in order of day."""
    amounts: dict[tuple[str, int, str, str], Sums] = {}
    for line, sums in totals:
        key = (line.project, line.day, line.site, line.category)
        amounts[key] = added(amounts[key], sums) if key in amounts else sums
    spending: dict[str, list[Spend]] = {}
    for (project, day, site, category), sums in sorted(amounts.items()):
        if any(spent := (sums.charged_millis, sums.refunded_millis, sums.held_millis)):
            spending.setdefault(project, []).append(Spend(day, site, category, *spent))
    return spending


def spending_in(series: Iterable[Series]) -> dict[str, list[Spend]]:
    """Returns each project's spending, in order of day, site and category."""
    spending: dict[str, list[Spend]] = {}
    for project, category, site, days, charged, refunded, holds in series:
        rows = zip(days, repeat(site), repeat(category), charged, refunded, holds)
        spending.setdefault(project, []).extend(map(Spend._make, rows))
    return {project: sorted(spends) for project, spends in spending.items()}


def priced_days(run: Run) -> set[ProjectDay]:
    price = run.price
    project = price.project
    return {(project, part.day) for part in price.slices[:]}
