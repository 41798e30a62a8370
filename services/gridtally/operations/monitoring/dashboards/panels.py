"""Describes the kinds of panel that the dashboards use, and builds the visState of each."""

from typing import Any, Literal, NamedTuple

Json = dict[str, Any]


class Value(NamedTuple):
    """Names a figure to show. `latest` reads the newest document, and `shown` a bucket's only document."""

    how: Literal["sum", "max", "count", "latest", "shown"]
    field: str
    label: str


class Split(NamedTuple):
    """Splits a panel by a field, keeping the terms that rank highest in the panel's first value."""

    field: str
    label: str
    size: int = 10


class Panel(NamedTuple):
    name: str
    title: str
    kind: Literal["metric", "table", "histogram", "line"]
    """A histogram stacks its bars, so figures that do not add up are drawn as lines."""
    index: str  # type: ignore[assignment]  # OpenSearch's word, not the tuple's method
    values: tuple[Value, ...]
    splits: tuple[Split, ...] = ()
    query: str = ""
    width: int = 24
    """A whole row is 48 wide."""
    height: int = 14


class Board(NamedTuple):
    name: str
    title: str
    description: str
    time_range: tuple[str, str]
    panels: tuple[Panel, ...]


TIME_FIELDS = {
    "daily": "date",
    "group-days": "date",
    "allocation-days": "date",
    "alerts": "raised",
    "health": "time",
}
"""Indices that are not listed here hold only the present, and ignore the time range."""


def vis_state(panel: Panel) -> Json:
    time_field = TIME_FIELDS.get(panel.index)
    aggs = [_metric(value, time_field) for value in panel.values]
    if panel.kind in ("histogram", "line"):
        interval = "d" if time_field == "date" else "auto"
        axis: Json = {"field": time_field, "interval": interval, "min_doc_count": 1, "extended_bounds": {}}
        aggs.append({"type": "date_histogram", "schema": "segment", "params": axis})
    for split in panel.splits:
        terms = {"field": split.field, "orderBy": "1", "order": "desc", "size": split.size}
        schema = "bucket" if panel.kind == "table" else "group"
        aggs.append({"type": "terms", "schema": schema, "params": terms | {"customLabel": split.label}})
    if panel.kind in ("histogram", "line") and panel.splits:
        # The series is split first, so that every day shows the same ones and not its own top few.
        aggs.append(aggs.pop(len(panel.values)))
    return {
        "title": panel.title,
        "type": panel.kind,
        "aggs": [{"id": str(number), "enabled": True, **agg} for number, agg in enumerate(aggs, 1)],
        "params": {"metric": _FIGURES, "table": _TABLE}.get(panel.kind) or _chart(panel),
    }


def _metric(value: Value, time_field: str | None) -> Json:
    kind, params = str(value.how), dict[str, Any](field=value.field) if value.field else {}
    if value.how in ("latest", "shown"):
        kind = "top_hits"
        order = time_field if value.how == "latest" else "edition"
        params |= {"aggregate": "concat", "size": 1, "sortField": order, "sortOrder": "desc"}
    return {"type": kind, "schema": "metric", "params": params | {"customLabel": value.label}}


_FIGURE_LOOK = {
    "percentageMode": False,
    "useRanges": False,
    "colorSchema": "Green to Red",
    "metricColorMode": "None",
    "colorsRange": [{"from": 0, "to": 10000}],
    "labels": {"show": True},
    "invertColors": False,
    "style": {"bgFill": "#000", "bgColor": False, "labelColor": False, "subText": "", "fontSize": 30},
}
_FIGURES = {"type": "metric", "addTooltip": True, "addLegend": False, "metric": _FIGURE_LOOK}
_TABLE = {
    "perPage": 10,
    "showPartialRows": False,
    "showMetricsAtAllLevels": False,
    "showTotal": False,  # Hours of different categories do not add up.
    "totalFunc": "sum",
    "percentageCol": "",
}


def _chart(panel: Panel) -> Json:
    axis = {"show": True, "style": {}, "labels": {"show": True, "filter": True, "truncate": 100}}
    across = {"id": "CategoryAxis-1", "type": "category", "position": "bottom", "scale": {"type": "linear"}}
    up = {"id": "ValueAxis-1", "name": "LeftAxis-1", "type": "value", "position": "left"}
    title = {"text": panel.values[0].label if len(panel.values) == 1 else ""}
    series = {
        "show": True,
        "type": panel.kind,
        "mode": "stacked" if panel.kind == "histogram" else "normal",
        "valueAxis": "ValueAxis-1",
        "drawLinesBetweenPoints": True,
        "lineWidth": 2,
        "interpolate": "linear",
        "showCircles": True,
    }
    return {
        "type": panel.kind,
        "grid": {"categoryLines": False, "valueAxis": "ValueAxis-1"},
        "categoryAxes": [axis | across | {"title": {}}],
        "valueAxes": [axis | up | {"scale": {"type": "linear", "mode": "normal"}, "title": title}],
        "seriesParams": [
            series | {"data": {"id": str(number), "label": value.label}}
            for number, value in enumerate(panel.values, 1)
        ],
        "addTooltip": True,
        "addLegend": True,
        "legendPosition": "right",
        "times": [],
        "addTimeMarker": False,
        "labels": {},
        "thresholdLine": {"show": False, "value": 10, "width": 1, "style": "full", "color": "#E7664C"},
    }
