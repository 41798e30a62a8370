"""Chooses the chart for a cut: a ranking of names, or a course over time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from more_itertools import map_reduce

from gridtally.reports.usage.rules.cuts import OTHERS
from gridtally.reports.usage.rules.dimensions import CALENDAR, calendar_labels
from gridtally.reports.usage.service.page_parts import dimension_label, figure_label, figure_of
from gridtally.values.amounts import unit_to_read
from gridtally.web import charts
from gridtally.web.charts import ChartSeries
from gridtally.web.parameters import NONE
from gridtally_probe.wire.query_pb2 import GetUsageRequest, UsageRow

CHARGE = "net_charge"
MAX_RANKED = 12
MAX_BARS = 400
"""More than this many are drawn as lines, since bars are slow."""


class MainFigure(NamedTuple):
    """A cut is ranked, charted and compared by this figure."""

    name: str
    by: Sequence[str]
    categories: Sequence[str]
    units: Mapping[str, str]

    @property
    def label(self) -> str:
        return "Net charge" if self.name == CHARGE else figure_label(self.name)

    @property
    def adds_up(self) -> bool:
        return not self.name.endswith(("_percent", "_seconds", "_users", "_capacity_hours"))

    def stored_unit(self, row: UsageRow) -> str:
        category = row.keys[self.by.index("category")] if "category" in self.by else self.categories[0]
        return self.units.get(category, "h")

    def unit(self, row: UsageRow) -> str:
        return unit_to_read(self.stored_unit(row))[0]

    def of(self, row: UsageRow, before: bool = False) -> float | None:
        figures = row.previous if before else row
        if self.name != CHARGE:
            return figure_of(figures, self.name)
        _, size = unit_to_read(self.stored_unit(row))
        return round((figures.charged_millis - figures.refunded_millis) / size, 6)


def charts_of(
    main: MainFigure, request: GetUsageRequest, rows_of: Callable[[int], Sequence[UsageRow]], days: range
) -> Iterator[charts.Chart]:
    """What a chart has no room for is joined as others: by the service, if the figure does not add up."""
    by = list(request.by)
    # Categories have unlike units and count the same jobs, so each gets a chart of its own.
    apart = [by.index("category")] if "category" in by and (len(by) > 1 or main.name == CHARGE) else []
    times = [by.index(name) for name in CALENDAR if name in by][:1]
    named = [place for place, name in enumerate(by) if name not in CALENDAR and place not in apart]
    if not (times or named) or sum(name in CALENDAR for name in by) > 1:
        return

    def name_of(row: UsageRow) -> str:
        return OTHERS if row.is_others else " · ".join(row.keys[place] or NONE for place in named)

    rows, room = rows_of(request.top), charts.COLOURS if times else MAX_RANKED
    if request.sort and not main.adds_up and len({name_of(row) for row in rows if not row.is_others}) > room:
        rows = rows_of(min(request.top or room, room))
    for category, own in map_reduce(rows, lambda row: "".join(row.keys[place] for place in apart)).items():
        title = f"{main.label} of {category}" if category else main.label
        unit = main.unit(own[0]) if main.name == CHARGE else "%" if main.name.endswith("_percent") else ""
        unit = "hours" if main.name.endswith("_seconds") else unit
        groups = map_reduce(own, name_of)
        if not any(main.of(row) or main.of(row, before=True) for row in own):
            continue
        # Several names over time leave no room for the period before, which the table has.
        periods = ["This period", "Before"] if request.compare and not (times and named) else [main.label]
        if times:
            yield _course(main, title, unit, by[times[0]], days, groups, periods)
        else:
            axis = " · ".join(dimension_label(by[place]) for place in named)
            bars = [
                ChartSeries(
                    name,
                    [_drawn(main, row, bool(back)) for back in range(len(periods))],
                    "other" if row.is_others else "",
                )
                for name, [row] in groups.items()
            ]
            yield charts.ranking(
                title, unit, axis, periods, _first(bars, MAX_RANKED) if main.adds_up else bars
            )


def _first(ranked: list[ChartSeries], room: int) -> list[ChartSeries]:
    if len(ranked) <= room:
        return ranked
    sums = [
        sum(filter(None, values)) for values in zip(*(part.values for part in ranked[room:]), strict=True)
    ]
    return [*ranked[:room], ChartSeries(OTHERS, sums, "other")]


def _drawn(main: MainFigure, row: UsageRow | None, before: bool) -> float | None:
    value = main.of(row, before) if row else None
    return value / 3600 if value and main.name.endswith("_seconds") else value


def _course(
    main: MainFigure,
    title: str,
    unit: str,
    step: str,
    days: range,
    groups: Mapping[str, Sequence[UsageRow]],
    periods: Sequence[str],
) -> charts.Chart:
    labels, place, series = calendar_labels(step, days), main.by.index(step), []
    for name, rows in groups.items():
        by_time = {row.keys[place]: row for row in rows}
        for back, period in enumerate(periods):
            values = [_drawn(main, by_time.get(key), bool(back)) for key in labels]
            known = [value or 0 for value in values] if main.adds_up else values
            series.append(ChartSeries(name or period, known, "other" if name == OTHERS else ""))
    unit, axis, texts = f"{unit} by {step}", dimension_label(step), list(labels.values())
    series = _first(series, charts.COLOURS) if main.adds_up else series
    stacked = main.adds_up and len(periods) == 1
    if len(labels) * len(series) > MAX_BARS or (len(series) > 2 and len(labels) > 8 and not stacked):
        return charts.lines(title, unit, axis, texts, series)
    return charts.bars(title, unit, axis, texts, series, stacked)
