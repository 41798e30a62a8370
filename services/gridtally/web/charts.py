"""Charts for the `chart` macro: SVG drawn by pygal, styled by portal.css, with its figures as a table."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import groupby
from typing import Any, Literal, NamedTuple

import pygal  # type: ignore[import-untyped]
from markupsafe import Markup
from pygal.style import Style  # type: ignore[import-untyped]

from gridtally.web.formatting import number, short
from gridtally.web.tables import Number, Table
from gridtally_probe.output import printable

COLOURS = 6
"""Series beyond these should be added up with `largest`."""
MAX_LABELS = 8
"""Up to so many are all written on the axis."""


class ChartSeries(NamedTuple):
    name: str
    values: Sequence[float | None]
    """One for each label. None is a gap."""
    style: Literal["", "dashed", "guide", "other"] = ""
    """`dashed` is for a forecast, `guide` for a target or a limit, and `other` for the rest."""
    colour: int | None = None
    """Default: by its position."""


class Chart(NamedTuple):
    title: str
    unit: str
    svg: Markup
    legend: list[tuple[str, str]]
    """Names, with their classes."""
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
    """`axis` says what the labels are, such as "Day", and the scale reaches at least `top`.

    Each bar costs time: keep a page to a few hundred."""
    plot = (pygal.StackedBar if stacked else pygal.Bar)(**_config(labels))
    plot._tooltip_and_print_values = lambda *_: None  # A third of the time, for a script that is not served.
    if top:
        columns = zip(*(each.values for each in series), strict=True)
        plot.range = (0, max([top, *(sum(filter(None, column)) for column in columns)]))
    for each in series:
        plot.add(
            "",
            [
                {"value": value, "tooltip": printable(f"{each.name}, {label}: {number(value)} {unit}")}
                if value
                else None
                for label, value in zip(labels, each.values, strict=True)
            ],
        )
    return _chart(plot, "bars", title, unit, axis, labels, series)


def lines(title: str, unit: str, axis: str, labels: Sequence[str], series: Sequence[ChartSeries]) -> Chart:
    """Over evenly spaced labels."""
    plot = pygal.Line(**_config(labels), show_dots=False, allow_interruptions=True, include_x_axis=True)
    for each in series:
        plot.add("", list(each.values))
    return _chart(plot, "lines", title, unit, axis, labels, series)


def largest(series: Sequence[ChartSeries], most: int = COLOURS) -> list[ChartSeries]:
    """The largest few, and the sum of the others."""
    ranked = sorted(series, key=lambda each: -sum(filter(None, each.values)))
    if len(ranked) <= most:
        return ranked
    rest = ranked[most - 1 :]
    sums = [sum(filter(None, values)) for values in zip(*(each.values for each in rest), strict=True)]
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
        f"{kind} c{(index if each.colour is None else each.colour) % COLOURS} {each.style}"
        for index, each in enumerate(series)
    ]

    def tidy(root: Any) -> Any:
        """The Content-Security-Policy allows no inline style or script."""
        root[:] = [child for child in root if child.tag == "g"]
        root.attrib.pop("id")
        root.set("aria-hidden", "true")
        for group in root.iter("g"):
            group[:] = [
                child for child in group if child.tag != "desc" and "overlay" not in child.get("class", "")
            ]
            if (classes := group.get("class", "").split())[:1] == ["series"]:
                group.set("class", f"series {styles[int(classes[1].removeprefix('serie-'))]}")
        return root

    plot.add_xml_filter(tidy)
    figures = Table(
        [axis, *(Number(each.name) for each in series)],
        [
            [label, *("" if value is None else number(value) for value in values)]
            for label, *values in zip(labels, *(each.values for each in series), strict=True)
        ],
    )
    legend = [(each.name, style) for each, style in zip(series, styles, strict=True)]
    return Chart(title, unit, Markup(plot.render()), legend, figures)


PERIODS = {"30": "30 days", "91": "13 weeks", "365": "12 months"}
"""For a filter named `days`."""


class Steps(NamedTuple):
    name: str
    """day, week, month or year."""
    axis: str
    labels: list[str]
    spans: list[slice]

    def sums(self, daily: Sequence[int]) -> list[int]:
        return [sum(daily[span]) for span in self.spans]


def steps(first: date, last: date) -> Steps:
    days = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    if len(days) <= 35:
        name, axis, labels = "day", "Day", [day_label(day) for day in days]
    elif len(days) <= 26 * 7:
        # Counted back from the last day, so that the latest week is a whole one.
        ends = [day + timedelta((last - day).days % 7) for day in days]
        name, axis, labels = "week", "Week ending", [day_label(day) for day in ends]
    elif len(days) <= 3 * 366:
        name, axis, labels = "month", "Month", [day.isoformat()[:7] for day in days]
    else:
        name, axis, labels = "year", "Year", [str(day.year) for day in days]
    groups = [(label, list(own)) for label, own in groupby(range(len(days)), key=labels.__getitem__)]
    return Steps(
        name, axis, [label for label, _ in groups], [slice(own[0], own[-1] + 1) for _, own in groups]
    )


def day_label(day: date) -> str:
    return f"{day.day} {day:%b}"
