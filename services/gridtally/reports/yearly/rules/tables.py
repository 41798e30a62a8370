"""The report's tables, which the document and the spreadsheet both show. A cell that is unknown is None."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from more_itertools import map_reduce

from gridtally.reports.yearly.rules.year import BREAKDOWNS, Amounts, Share, Year
from gridtally.values.amounts import unit_to_read
from gridtally_probe.wire.query_pb2 import UsageRow

Cell = str | float | None
NONE = "(none)"


class Column(NamedTuple):
    label: str
    decimals: int | None = None
    """A column of text has None."""


class Table(NamedTuple):
    name: str
    """This is short enough to name a sheet."""
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]


FIGURES = {
    "active_users": Column("Active users", 0),
    "runs": Column("Jobs", 0),
    "cpu_hours": Column("CPU hours", 0),
    "gpu_hours": Column("GPU hours", 0),
    "mean_wait_hours": Column("Mean wait (h)", 2),
    "cpu_utilisation_percent": Column("CPU utilisation (%)", 1),
    "gpu_utilisation_percent": Column("GPU utilisation (%)", 1),
    "cpu_efficiency_percent": Column("CPU efficiency (%)", 1),
    "gpu_efficiency_percent": Column("GPU efficiency (%)", 1),
    "memory_efficiency_percent": Column("Memory efficiency (%)", 1),
    "wasted_cpu_hours": Column("Idle CPU hours", 0),
    "failed_runs": Column("Failed jobs", 0),
    "energy_kwh": Column("Energy (kWh)", 0),
    "estimated_energy_kwh": Column("Of which estimated (kWh)", 0),
    "facility_energy_kwh": Column("With the building (kWh)", 0),
    "co2e_kg": Column("CO₂e (kg)", 0),
}
_ACTIVITY, _UTILISATION, _FOOTPRINT = list(FIGURES)[:5], list(FIGURES)[5:7], list(FIGURES)[7:]
_AMOUNTS = (Column("Brought forward", 0), Column("Awarded", 0), Column("Used", 0), Column("Used (%)", 1))
_CATEGORY = (Column("Category"), Column("Unit"))


def figure(row: UsageRow | None, name: str) -> float | None:
    if row is None:
        return None
    figures = {"runs": row.runs, "cpu_hours": row.cpu_seconds / 3600, "gpu_hours": row.gpu_seconds / 3600}
    if "mean_wait_seconds" in row.figures:
        figures["mean_wait_hours"] = row.figures["mean_wait_seconds"] / 3600
    return {**figures, **row.figures}.get(name)


def year_before(year: Year) -> UsageRow | None:
    """A year without any job may be older than the books, so it is unknown."""
    [total] = year.cuts[""]
    return total.previous if total.previous.runs else None


def unit_of(year: Year, category: str) -> tuple[str, int]:
    return unit_to_read(year.units[category])


def amounts_by(year: Year, dimension: str, category: str) -> dict[str, Amounts]:
    """Returns one category's amounts, with the most used first."""
    groups = map_reduce(_shares_of(year, category), lambda share: share.names[dimension])
    amounts = {
        name: Amounts.of(shares, unit_of(year, category)[1]) for name, shares in sorted(groups.items())
    }
    return dict(sorted(amounts.items(), key=lambda item: -item[1].used))


def _shares_of(year: Year, category: str) -> list[Share]:
    return [share for share in year.shares if share.names["category"] == category]


def monthly(year: Year, name: str) -> list[float | None]:
    rows = {row.keys[0]: row for row in year.cuts["month"]}
    return [figure(rows.get(month), name) for month in year.months]


def monthly_use(year: Year, category: str) -> list[float | None]:
    size = unit_of(year, category)[1]
    used = {
        tuple(row.keys): (row.charged_millis - row.refunded_millis) / size
        for row in year.cuts["month,category"]
    }
    return [used.get((month, category)) for month in year.months]


def breakdowns(year: Year) -> dict[str, str]:
    """Returns the dimensions in which anything has a name."""
    return {name: label for name, label in BREAKDOWNS.items() if any(one.names[name] for one in year.shares)}


def tables_of(year: Year) -> dict[str, Table]:
    return {table.name: table for table in _tables(year)}


def _tables(year: Year) -> Iterator[Table]:
    [total], before = year.cuts[""], year_before(year)
    yield Table(
        "Summary",
        [Column("Figure"), Column(str(year.number), 2), Column(str(year.number - 1), 2)],
        [[column.label, figure(total, name), figure(before, name)] for name, column in FIGURES.items()],
    )
    yield Table(
        "Awarded and used", [*_CATEGORY, *_AMOUNTS, Column("Refunded", 0)], list(_category_rows(year))
    )
    uses = {f"{name} ({unit_of(year, name)[0]})": monthly_use(year, name) for name in year.units}
    columns = [Column("Month"), *(Column(label, 0) for label in uses)]
    yield Table("Use by month", columns, list(zip(year.months, *uses.values(), strict=True)))
    for title, names in (("Activity", _ACTIVITY + _UTILISATION), ("Efficiency and energy", _FOOTPRINT)):
        rows = list(zip(year.months, *(monthly(year, name) for name in names), strict=True))
        yield Table(f"{title} by month", [Column("Month"), *map(FIGURES.__getitem__, names)], rows)
    places = ["Site", "Cluster", "Partition"]
    yield _of_cut("Clusters", places[:2], year.cuts["site,cluster"], _ACTIVITY + _UTILISATION)
    yield _of_cut("Partitions", places, year.cuts["site,cluster,partition"], _ACTIVITY)
    for dimension, label in breakdowns(year).items():
        yield _awards(year, dimension, label)
        names = [*_ACTIVITY, "cpu_efficiency_percent", "energy_kwh"]
        yield _of_cut(f"Activity by {label.lower()}", [label], year.cuts[dimension], names)


def _category_rows(year: Year) -> Iterator[list[Cell]]:
    for category in year.units:
        (unit, size), shares = unit_of(year, category), _shares_of(year, category)
        yield [
            category,
            unit,
            *Amounts.of(shares, size),
            sum(share.refunded_millis for share in shares) / size,
        ]


def _awards(year: Year, dimension: str, label: str) -> Table:
    has_titles = dimension == "project" and any(year.titles.get(one.names["project"]) for one in year.shares)
    rows = [
        [
            name or NONE,
            *[year.titles.get(name, "")] * has_titles,
            category,
            unit_of(year, category)[0],
            *amounts,
        ]
        for category in year.units
        for name, amounts in amounts_by(year, dimension, category).items()
    ]
    columns = [Column(label), *[Column("Title")] * has_titles, *_CATEGORY, *_AMOUNTS]
    return Table(f"Awards by {label.lower()}", columns, rows)


def _of_cut(title: str, keys: Sequence[str], rows: Iterable[UsageRow], names: Sequence[str]) -> Table:
    with_jobs = (row for row in rows if row.runs or row.cpu_seconds or row.gpu_seconds)  # Storage has none.
    cells = [
        [*(key or NONE for key in row.keys), *(figure(row, name) for name in names)]
        for row in sorted(with_jobs, key=lambda row: -row.cpu_seconds)
    ]
    return Table(title, [*map(Column, keys), *(FIGURES[name] for name in names)], cells)


def cautions(year: Year) -> Iterator[str]:
    """Yields what a reader must know before trusting any figure."""
    if year.missing_peers:
        yield f"This report is incomplete: there was no full answer from {', '.join(year.missing_peers)}."
    if not year.is_over:
        yield f"The year is not over. The figures are those of {year.today.day} {year.today:%B %Y}."


def notes(year: Year) -> Iterator[str]:
    """Yields what the figures leave out, and what they mean."""
    for warning in year.warnings:
        fact = re.split(r": (?:export|give) ", warning)[0]  # The rest is advice to the operator.
        yield f"{fact[:1].upper()}{fact[1:].rstrip('.')}."
    if hidden := sorted(
        {share.names["project"] or NONE for share in year.shares if share.awarded_millis is None}
    ):
        yield f"The awards of {', '.join(hidden)} are not open to the author, so sums with them are unknown."
    yield from (
        "Used is what was charged, less refunds. Used (%) is its part of what was brought forward and "
        "awarded. Each category has its own unit, so categories are never added.",
        "An award counts whole in the year in which it begins, after transfers and carry-overs. Brought "
        "forward is what was left of earlier awards when the year began, or when the project came within "
        "this report. The charts count it as awarded.",
        "Usage counts for the field, group and funder of its day, and an award for those of its first day.",
        "CPU and GPU hours are what the scheduler allocated. A job counts on its last day, with its wait "
        "from submission to start. An active user ran at least one job, and counts once in a sum.",
        "Utilisation is the allocated part of the clusters' capacity, on the days for which that is known.",
        "Efficiency is the part of the allocation that finished jobs really used, of those that report it.",
        "Energy is measured by the scheduler, or else estimated from the hardware's stated power.",
    )
