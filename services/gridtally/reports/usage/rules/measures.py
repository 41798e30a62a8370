"""What a cut can measure. A new measure is one more entry in MEASURES."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from gridtally.ledger.totals.daily import Sums
from gridtally.reports.usage.rules import waste
from gridtally.reports.usage.rules.waste import ratio
from gridtally.values.amounts import JOULES_PER_KWH, MILLIS_PER_HOUR
from gridtally.values.capacity import Capacity
from gridtally_probe.errors import InputError

ALWAYS_READ = ("runs", "cpu_seconds", "gpu_seconds")
CHARGES = ("charged_millis", "refunded_millis")
Price = tuple[str, str]
"""This is a currency and the price of an hour."""
Footprint = tuple[float | None, float | None]
"""This is a PUE, and the grams of CO2e for a kWh."""
MONEY = ("cost", "wasted_cost")
"""These measures have a column for each currency."""


class Usage(NamedTuple):
    """This is all that is known of one row of a cut. A part that no measure asked for is empty."""

    sums: Sums
    users: set[str]
    net_millis: Counter[Price]
    """These are the charges less refunds of all categories, at each price."""
    measured: Capacity
    """This much was allocated on the clusters and days whose capacity is known."""
    capacity: Capacity
    wasted_millis: Counter[Price]
    joules: Counter[Footprint]


Figures = Mapping[str, float | None]


class Measure(NamedTuple):
    description: str
    columns: tuple[str, ...]
    """The first is what the measure's name sorts by. Money has none here, but one for each currency."""
    figures: Callable[[Usage], Figures]
    """This gives the columns' values. None is unknown."""
    sums: tuple[str, ...] = ()
    """It needs these fields of Sums, besides ALWAYS_READ."""


def money(name: str, priced_millis: Mapping[Price, int]) -> Figures:
    """Returns a column for each currency, such as cost_EUR."""
    amounts: dict[str, Decimal] = {}
    for (currency, per_hour), millis in priced_millis.items():
        column = f"{name}_{currency}".removesuffix("_")
        amounts[column] = amounts.get(column, 0) + millis * Decimal(per_hour) / MILLIS_PER_HOUR
    return {column: float(amount) for column, amount in amounts.items()}


def wasted_cost(sums: Sums, wasted_millis: Mapping[Price, int]) -> Figures:
    amounts = money("wasted_cost", wasted_millis)
    return {column: amount for column, amount in amounts.items() if amount or waste.knows_waste(sums)}


def _carbon(usage: Usage) -> Figures:
    facility = [(joules * pue, grams) for (pue, grams), joules in usage.joules.items() if pue and joules]
    emitted = [joules * grams / 1000 for joules, grams in facility if grams is not None]
    kwh = sum(joules for joules, _ in facility) / JOULES_PER_KWH
    return {
        "facility_energy_kwh": kwh if facility else None,
        "co2e_kg": sum(emitted) / JOULES_PER_KWH if emitted else None,
    }


def _utilisation(usage: Usage) -> Figures:
    used, offered = usage.measured, usage.capacity
    return {
        "cpu_utilisation_percent": ratio(100 * used.cpu_seconds, offered.cpu_seconds),
        "gpu_utilisation_percent": ratio(100 * used.gpu_seconds, offered.gpu_seconds),
        "cpu_capacity_hours": offered.cpu_seconds / 3600 if any(offered) else None,
        "gpu_capacity_hours": offered.gpu_seconds / 3600 if any(offered) else None,
    }


MEASURES = {
    "cost": Measure(
        "charges less refunds at the invoices' prices, before tax",
        (),
        lambda usage: money("cost", usage.net_millis),
    ),
    "users": Measure(
        "how many users ran anything", ("active_users",), lambda usage: {"active_users": len(usage.users)}
    ),
    "wait": Measure(
        "the mean time from submission to start",
        ("mean_wait_seconds",),
        lambda usage: {"mean_wait_seconds": ratio(usage.sums.wait_seconds, usage.sums.runs)},
        ("wait_seconds",),
    ),
    "utilisation": Measure(
        "the share of the clusters' capacity on those days, and that capacity",
        ("cpu_utilisation_percent", "gpu_utilisation_percent", "cpu_capacity_hours", "gpu_capacity_hours"),
        _utilisation,
    ),
    "efficiency": Measure(
        "what finished jobs used of their CPUs, GPUs, memory and time limits, and the work that failed",
        tuple(waste.efficiency(Sums())),
        lambda usage: waste.efficiency(usage.sums),
        waste.EFFICIENCY_SUMS,
    ),
    "wasted_cost": Measure(
        "the cost of failed jobs, and of the idle share of the others' GPUs, or else CPUs",
        (),
        lambda usage: wasted_cost(usage.sums, usage.wasted_millis),
        ("wasted_millis", "measured_runs", "measured_gpu_seconds"),
    ),
    "energy": Measure(
        "the computers' kWh, and how many of those are estimated (shown by itself where known)",
        tuple(waste.energy(Sums())),
        lambda usage: waste.energy(usage.sums),
        waste.ENERGY_SUMS,
    ),
    "carbon": Measure(
        "the kg of CO2e, and the kWh of the whole building, by the site's `energy`",
        ("co2e_kg", "facility_energy_kwh"),
        _carbon,
        waste.ENERGY_SUMS,
    ),
}
"""A request may also name a field of Sums, which then comes as it is."""

_BASIC_SORTS: dict[str, Callable[[Sums], int]] = {
    "runs": lambda sums: sums.runs,
    "cpu": lambda sums: sums.cpu_seconds,
    "gpu": lambda sums: sums.gpu_seconds,
    "charge": lambda sums: sums.charged_millis - sums.refunded_millis,
    "refund": lambda sums: sums.refunded_millis,
}
SORTS = (*_BASIC_SORTS, *MEASURES)
_OTHER_NAMES = {"utilization": "utilisation", "money": "cost", "active_users": "users", "waits": "wait"}


def measure_name(text: str) -> str:
    name = text.strip().lower().replace("-", "_")
    name = _OTHER_NAMES.get(name, name)
    if name not in MEASURES and name not in Sums._fields:
        raise InputError(f"cannot measure {text[:40]!r}; use {', '.join(MEASURES)}")
    return name


def sums_needed(measures: Sequence[str], *, with_charges: bool) -> tuple[str, ...]:
    asked = (field for name in measures for field in (MEASURES[name].sums if name in MEASURES else [name]))
    return tuple(
        dict.fromkeys([*ALWAYS_READ, *(CHARGES if with_charges or {*measures} & {*MONEY} else ()), *asked])
    )


class Sort(NamedTuple):
    figure: str
    """This is one of SORTS, or a measure's column."""
    falling: bool

    @classmethod
    def parse(cls, text: str) -> "Sort":
        name = text.strip().lstrip("+-").replace("-", "_")
        name = name if name.startswith(MONEY) else _OTHER_NAMES.get(name.lower(), name.lower())
        sort = cls(name, text.strip().startswith("-"))
        if name not in _BASIC_SORTS and not sort.measure:
            raise InputError(
                f"cannot sort by {text[:40]!r}; use {', '.join(SORTS)}, after - for largest first"
            )
        return sort

    @property
    def measure(self) -> str:
        if self.figure.startswith(("cost_", "wasted_cost_")):
            return next(name for name in MONEY if self.figure.startswith(name))
        return next((name for name, m in MEASURES.items() if self.figure in (name, *m.columns)), "")

    def reader(self, money_columns: Mapping[str, Sequence[str]]) -> Callable[[Usage], float | None]:
        if not self.measure:
            return lambda usage: _BASIC_SORTS[self.figure](usage.sums)
        measure = MEASURES[self.measure]
        columns = (
            [self.figure]
            if self.figure != self.measure
            else measure.columns[:1] or money_columns[self.measure]
        )
        if len(columns) > 1:
            raise InputError(f"currencies cannot be compared; sort by one of {', '.join(columns)}")
        return partial(_column_of, measure, columns[0] if columns else "")


def _column_of(measure: Measure, column: str, usage: Usage) -> float | None:
    return measure.figures(usage).get(column)
