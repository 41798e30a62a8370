"""Draws charts for the `chart` macro: SVG by pygal, styled by portal.css, with the figures as a table."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from itertools import groupby
from typing import Any, Literal, NamedTuple

import pygal  # type: ignore[import-untyped]
from markupsafe import Markup
from more_itertools import triplewise
from pygal.style import Style  # type: ignore[import-untyped]

from gridtally.web.formatting import number, short
from gridtally.web.tables import Number, Table
from gridtally_probe.output import printable

COLOURS = 6
"""A chart with more series than this should add up the smaller ones with `largest`."""
MAX_LABELS = 8
"""An axis with more labels than this shows only some of them."""
_LEVEL_BAR = Markup(
    '<svg class="series {0}"><rect width="{1:.2f}%" height="100%"/>'
    '<text x="{1:.2f}%" y="50%" dx="5">{2}</text></svg>'
)


class ChartSeries(NamedTuple):
    name: str
    values: Sequence[float | None]
    """There is one value for each label, and None leaves a gap."""
    style: Literal["", "dashed", "guide", "other"] = ""
    """`dashed` is for a forecast, `guide` for a target or a limit, and `other` for the rest."""
    colour: int | None = None
    """Without a colour, a series gets the one for its position."""


class Chart(NamedTuple):
    title: str
    unit: str
    svg: Markup
    legend: list[tuple[str, str]]
    """Each series has its name and its CSS classes here."""
    figures: Table


def bars(
    title: str,
    unit: str,
    axis: str,
    labels: Sequence[str],
    series: Sequence[ChartSeries],
    stacked: bool = True,
    top: float = 0,
) -> Chart:
    """Draws a bar chart whose scale reaches at least `top`. Bars are slow: keep a page to a few hundred."""

    def bar(name: str, label: str, value: float | None) -> dict[str, object] | None:
        tooltip = printable(f"{name}, {label}: {number(value or 0)} {unit}")
        return {"value": value, "tooltip": tooltip} if value else None

    plot = (pygal.StackedBar if stacked else pygal.Bar)(**_config(labels))
    plot._tooltip_and_print_values = lambda *_: None  # This would take a third of the time, to no use.
    if top:
        columns = zip(*(part.values for part in series), strict=True)
        plot.range = (0, max([top, *(sum(filter(None, column)) for column in columns)]))
    for part in series:
        plot.add("", [bar(part.name, *point) for point in zip(labels, part.values, strict=True)])
    return _chart(plot, "bars", title, unit, axis, labels, series)


def lines(title: str, unit: str, axis: str, labels: Sequence[str], series: Sequence[ChartSeries]) -> Chart:
    """Draws a line chart over evenly spaced labels."""
    plot = pygal.Line(**_config(labels), allow_interruptions=True, include_x_axis=True)
    for part in series:
        # A value between two gaps makes no line, so it needs a dot.
        is_lone = any(
            a is None and b is not None and c is None for a, b, c in triplewise([None, *part.values, None])
        )
        plot.add("", list(part.values), show_dots=is_lone)
    return _chart(plot, "lines", title, unit, axis, labels, series)


def ranking(title: str, unit: str, axis: str, measures: Sequence[str], rows: Sequence[ChartSeries]) -> Chart:
    """Draws level bars under whole names, so it suits any name. Each row has one value for each measure."""
    full = max((value or 0 for row in rows for value in row.values), default=0)
    styles = [f"bars c{index % COLOURS}" for index in range(len(measures))]

    def bar(value: float | None, style: str) -> Markup:
        width = 100 * value / full if value and value > 0 else 0
        return _LEVEL_BAR.format(style, width, "unknown" if value is None else number(value))

    items = (
        Markup("<li><bdi>{}</bdi>{}</li>").format(
            printable(row.name),
            Markup().join(
                bar(value, f"{style} {row.style}") for value, style in zip(row.values, styles, strict=True)
            ),
        )
        for row in rows
    )
    drawing = Markup('<ol class="ranking" aria-hidden="true">{}</ol>').format(Markup().join(items))
    figures = _figures(axis, measures, [(row.name, *row.values) for row in rows])
    return Chart(title, unit, drawing, list(zip(measures, styles, strict=True)), figures)


def largest(series: Sequence[ChartSeries], most: int = COLOURS) -> list[ChartSeries]:
    """Returns the largest series, and one more that is the sum of all the others."""
    ranked = sorted(series, key=lambda part: -sum(abs(value or 0) for value in part.values))
    if len(ranked) <= most:
        return ranked
    rest = ranked[most - 1 :]
    sums = [sum(filter(None, values)) for values in zip(*(part.values for part in rest), strict=True)]
    return [*ranked[: most - 1], ChartSeries(f"{len(rest):,} others", sums, "other")]


def _config(labels: Sequence[str]) -> dict[str, Any]:
    # Room is left for labels at the size that a phone needs.
    longest = max(map(len, labels), default=0)
    shown = labels
    if len(labels) > MAX_LABELS or longest * len(labels) > 64:
        step = -(-len(labels) // max(min(MAX_LABELS, 36 // max(longest, 1)), 1))
        shown = labels[step // 2 :: step]
    return {
        "width": 600,
        "height": 280,
        "margin": 8,
        "margin_right": 20,
        "style": Style(label_font_size=17, major_label_font_size=17),
        "css": (),
        "js": (),
        "no_prefix": True,
        "disable_xml_declaration": True,
        "show_legend": False,
        "min_scale": 3,
        "max_scale": 6,
        "truncate_label": 20,
        "x_labels": [printable(label) for label in labels],
        "x_labels_major": [printable(label) for label in shown],
        "show_minor_x_labels": False,
        "value_formatter": short,
        "no_data_text": "",
    }


def _chart(
    plot: Any,
    kind: str,
    title: str,
    unit: str,
    axis: str,
    labels: Sequence[str],
    series: Sequence[ChartSeries],
) -> Chart:
    styles = [
        f"{kind} c{(index if part.colour is None else part.colour) % COLOURS} {part.style}"
        for index, part in enumerate(series)
    ]

    def tidy(root: Any) -> Any:
        """Removes inline styles and scripts, which the Content-Security-Policy does not allow."""
        root[:] = [child for child in root if child.tag == "g"]
        root.attrib.pop("id")
        root.set("aria-hidden", "true")
        for group in root.iter("g"):
            group[:] = [
                child for child in group if child.tag != "desc" and "-overlay" not in child.get("class", "")
            ]
            if (classes := group.get("class", "").split())[:1] == ["series"]:
                group.set("class", f"series {styles[int(classes[1].removeprefix('serie-'))]}")
        return root

    plot.add_xml_filter(tidy)
    columns = zip(labels, *(part.values for part in series), strict=True)
    figures = _figures(axis, [part.name for part in series], columns)
    legend = [(part.name, style) for part, style in zip(series, styles, strict=True)]
    return Chart(title, unit, Markup(plot.render()), legend, figures)


def _figures(axis: str, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    return Table(
        [axis, *map(Number, names)],
        [[label, *("" if value is None else number(value) for value in values)] for label, *values in rows],
    )


class Steps(NamedTuple):
    name: str
    """The length of one step is "day", "week", "month" or "year"."""
    axis: str
    labels: list[str]
    spans: list[slice]

    def sums(self, daily: Sequence[int]) -> list[int]:
        return [sum(daily[span]) for span in self.spans]


def steps(first: date, last: date) -> Steps:
    """Divides a period into days, weeks, months or years, so that a chart of it has few bars."""
    days = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    if len(days) <= 35:
        name, axis, labels = "day", "Day", [day_label(day) for day in days]
    elif len(days) <= 26 * 7:
        # Weeks are counted back from the last day, so that the latest week is a whole one.
        ends = [day + timedelta((last - day).days % 7) for day in days]
        name, axis, labels = "week", "Week ending", [day_label(day) for day in ends]
    elif len(days) <= 3 * 366:
        name, axis, labels = "month", "Month", [day.isoformat()[:7] for day in days]
    else:
        name, axis, labels = "year", "Year", [str(day.year) for day in days]
    groups = {label: list(indices) for label, indices in groupby(range(len(days)), key=labels.__getitem__)}
    return Steps(name, axis, list(groups), [slice(group[0], group[-1] + 1) for group in groups.values()])


def day_label(day: date) -> str:
    return f"{day.day} {day:%b}"
