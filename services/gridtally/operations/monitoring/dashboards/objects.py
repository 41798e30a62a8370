"""Builds Dashboards' saved objects. Their ids are fixed, so an import replaces the one before it."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from gridtally.operations.monitoring.dashboards.panels import TIME_FIELDS, Board, Json, Panel, vis_state
from gridtally.stores.opensearch.templates import PROPERTIES, VIEWS

DEFAULT_PREFIX = "gridtally"
GRID_WIDTH = 48

# These versions come from Kibana. A higher one fails the import, and none runs all old migrations.
_VERSIONS = {"index-pattern": "7.6.0", "visualization": "7.10.0", "dashboard": "7.9.3"}
_INDEX_REFERENCE = "kibanaSavedObjectMeta.searchSourceJSON.index"
_TYPES = {"keyword": "string", "date": "date", "boolean": "boolean"}


def saved_objects(boards: Sequence[Board], prefix: str = DEFAULT_PREFIX) -> list[Json]:
    """Returns the dashboards and, once each, all objects that they refer to."""
    indices = sorted({panel.index for board in boards for panel in board.panels})
    objects = [_index_pattern(prefix, index) for index in indices]
    for board in boards:
        panels = [_visualization(prefix, board, panel) for panel in board.panels]
        objects += [*panels, _dashboard(prefix, board, [saved["id"] for saved in panels])]
    return objects


def ndjson(objects: Sequence[Json]) -> str:
    return "".join(f"{_text(saved)}\n" for saved in objects)


def dashboard_id(prefix: str, board: Board) -> str:
    return f"{prefix}-dashboard-{board.name}"


def _text(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _object(kind: str, name: str, attributes: Json, references: list[Json]) -> Json:
    return {
        "type": kind,
        "id": name,
        "attributes": attributes,
        "references": references,
        "migrationVersion": {kind: _VERSIONS[kind]},
    }


def _index_pattern(prefix: str, index: str) -> Json:
    mapping = (PROPERTIES | VIEWS)[index]
    fields = [
        {
            "name": name,
            "type": _TYPES.get(field["type"], "number"),
            "esTypes": [field["type"]],
            "count": 0,
            "scripted": False,
            "searchable": field.get("index", True),
            "aggregatable": True,
            "readFromDocValues": True,
        }
        for name, field in mapping.items()
    ]
    formats = {name: look for name, field in mapping.items() if (look := _format(name, field))}
    attributes = {"title": f"{prefix}-{index}", "fields": _text(fields), "fieldFormatMap": _text(formats)}
    if index in TIME_FIELDS:
        attributes["timeFieldName"] = TIME_FIELDS[index]
    return _object("index-pattern", f"{prefix}-{index}", attributes, [])


def _format(name: str, field: Json) -> Json | None:
    if field["type"] == "date":
        pattern = "YYYY-MM-DD" if field["format"] == "strict_date" else "YYYY-MM-DD HH:mm:ss"
        return {"id": "date", "params": {"pattern": pattern}}
    if name.endswith("_seconds"):
        unit = "humanize" if name.endswith("age_seconds") else "asHours"
        params = {"inputFormat": "seconds", "outputFormat": unit, "outputPrecision": 1}
        return {"id": "duration", "params": params}
    if field["type"] == "double":
        return {"id": "number", "params": {"pattern": "0,0.[00]"}}
    return {"id": "bytes"} if name.endswith("_bytes") else None


def _search(query: str, **more: str) -> Json:
    return {"searchSourceJSON": _text({"query": {"query": query, "language": "kuery"}, "filter": [], **more})}


def _visualization(prefix: str, board: Board, panel: Panel) -> Json:
    attributes = {
        "title": panel.title,
        "description": f"Of the dashboard {_title(prefix, board)}.",
        "version": 1,
        "visState": _text(vis_state(panel)),
        "uiStateJSON": "{}",
        "kibanaSavedObjectMeta": _search(panel.query, indexRefName=_INDEX_REFERENCE),
    }
    pattern = {"name": _INDEX_REFERENCE, "type": "index-pattern", "id": f"{prefix}-{panel.index}"}
    return _object("visualization", f"{prefix}-{board.name}-{panel.name}", attributes, [pattern])


def _title(prefix: str, board: Board) -> str:
    return f"Gridtally: {board.title}" + ("" if prefix == DEFAULT_PREFIX else f" ({prefix})")


def _dashboard(prefix: str, board: Board, visualizations: list[str]) -> Json:
    panels = [
        {
            "version": _VERSIONS["visualization"],
            "panelIndex": str(number + 1),
            "gridData": place | {"i": str(number + 1)},
            "embeddableConfig": {},
            "panelRefName": f"panel_{number}",
        }
        for number, place in enumerate(_places(board.panels))
    ]
    attributes = {
        "title": _title(prefix, board),
        "description": board.description,
        "version": 1,
        "hits": 0,
        "panelsJSON": _text(panels),
        "optionsJSON": _text({"hidePanelTitles": False, "useMargins": True}),
        "timeRestore": True,
        "timeFrom": board.time_range[0],
        "timeTo": board.time_range[1],
        "refreshInterval": {"pause": False, "value": 60_000},
        "kibanaSavedObjectMeta": _search(""),
    }
    references = [
        {"name": f"panel_{number}", "type": "visualization", "id": name}
        for number, name in enumerate(visualizations)
    ]
    return _object("dashboard", dashboard_id(prefix, board), attributes, references)


def _places(panels: Sequence[Panel]) -> Iterator[Json]:
    """Lays the panels out in rows, from left to right."""
    x = y = bottom = 0
    for panel in panels:
        if x + panel.width > GRID_WIDTH:
            x, y = 0, bottom
        yield {"x": x, "y": y, "w": panel.width, "h": panel.height}
        x, bottom = x + panel.width, max(bottom, y + panel.height)
