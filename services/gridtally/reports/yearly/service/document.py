"""Renders the report as one HTML file, which loads nothing and runs no script."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import jinja2
from more_itertools import map_reduce

from gridtally.ledger.pricing.pricer import NO_PROJECT
from gridtally.reports.yearly.rules import tables
from gridtally.reports.yearly.rules.tables import FIGURES, Cell, Table, figure
from gridtally.reports.yearly.rules.year import Year
from gridtally.web import charts
from gridtally_probe.output import printable

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
RANKED = 8
"""A ranking shows this many bars. The tables at the end have every row."""


class Bar(NamedTuple):
    name: str
    used: float
    awarded: float | None
    """This includes what was brought forward."""


def document_of(year: Year) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gridtally.reports.yearly"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": cell_text, "by_category": _by_category, "known": _known_columns}
    [total] = year.cuts[""]
    return environment.get_template("yearly.html").render(
        year=year,
        tables=tables.tables_of(year),
        figures=FIGURES,
        now=partial(figure, total),
        before=partial(figure, tables.year_before(year)),
        projects=len(
            {share.names["project"] for share in year.shares if share.charged_millis} - {NO_PROJECT}
        ),
        breakdowns=tables.breakdowns(year),
        unit_of=lambda category: tables.unit_of(year, category)[0],
        use_chart=partial(_use_chart, year),
        month_chart=partial(_month_chart, year),
        energy_chart=_energy_chart(year),
        rankings=partial(_rankings, year),
        cautions=list(tables.cautions(year)),
        notes=list(tables.notes(year)),
    )


def cell_text(value: Cell, decimals: int | None = 0) -> str:
    """A small amount gets more decimals, so that only nothing looks like zero."""
    if value is None or isinstance(value, str):
        return "\N{EN DASH}" if value is None else printable(value)
    if 0 < abs(value) < 0.005:
        return "<0.01" if value > 0 else ">-0.01"
    is_small = abs(value) < (0.1 if decimals else 10) and value != int(value)
    return f"{value:,.{2 if is_small else decimals or 0}f}"


def _by_category(table: Table) -> Iterator[Table]:
    """Splits a table into one for each category, whose heading takes the place of two columns."""
    place = [column.label for column in table.columns].index("Category")
    for (category, unit), rows in map_reduce(table.rows, lambda row: tuple(row[place : place + 2])).items():
        columns = [*table.columns[:place], *table.columns[place + 2 :]]
        yield Table(
            f"{table.name}: {category} ({unit})", columns, [[*row[:place], *row[place + 2 :]] for row in rows]
        )


def _known_columns(table: Table) -> Table:
    """Leaves out the columns of which nothing is known."""
    places = [
        place for place in range(len(table.columns)) if any(row[place] is not None for row in table.rows)
    ]
    return Table(
        table.name, [table.columns[at] for at in places], [[row[at] for at in places] for row in table.rows]
    )


def _use_chart(year: Year, category: str) -> charts.Chart | None:
    series = [charts.ChartSeries(category, tables.monthly_use(year, category))]
    return _chart("Used by month", tables.unit_of(year, category)[0], series)


def _month_chart(year: Year, title: str, unit: str, **names: str) -> charts.Chart | None:
    series = [
        charts.ChartSeries(label, tables.monthly(year, name), colour=colour)
        for colour, (label, name) in enumerate(names.items())
    ]
    return _chart(title, unit, series)


def _energy_chart(year: Year) -> charts.Chart | None:
    whole, estimated = (tables.monthly(year, name) for name in ("energy_kwh", "estimated_energy_kwh"))
    measured = [kwh and kwh - (part or 0) for kwh, part in zip(whole, estimated, strict=True)]
    series = [
        charts.ChartSeries("Measured", measured, colour=0),
        charts.ChartSeries("Estimated", estimated, colour=2),
    ]
    return _chart("Energy", "kWh", series, stacked=True)


def _chart(
    title: str, unit: str, series: list[charts.ChartSeries], stacked: bool = False
) -> charts.Chart | None:
    known = [part for part in series if any(part.values)]
    top = 5 if unit == "in each month" else 0  # A lower scale would show fractions of a user or a job.
    return charts.bars(title, unit, "Month", MONTHS, known, stacked, top) if known else None


def _rankings(year: Year, category: str) -> Iterator[tuple[str, list[Bar], float]]:
    """Yields a heading, the bars, and the amount at which a bar is full. One bar alone is no ranking."""
    for dimension, label in tables.breakdowns(year).items():
        bars = [
            Bar(
                name or tables.NONE,
                one.used,
                None if one.awarded is None else one.awarded + (one.brought or 0),
            )
            for name, one in tables.amounts_by(year, dimension, category).items()
        ]
        if len(bars) > 1:
            shown = bars[:RANKED]
            heading = f"By {label.lower()}" + (
                f": the largest {RANKED} of {len(bars):,}" if bars[RANKED:] else ""
            )
            yield heading, shown, max(max(bar.used, bar.awarded or 0) for bar in shown) or 1
