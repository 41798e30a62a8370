"""The saved objects, for what Dashboards' own import does not check."""

import json
from itertools import combinations

import pytest

from tests.operations.monitoring import panels

VERSIONS = {"index-pattern": "7.6.0", "visualization": "7.10.0", "dashboard": "7.9.3"}


def of_type(objects, kind):
    return [item for item in objects.values() if item["type"] == kind]


@pytest.mark.parametrize("name", ["usage", "allocations", "pipeline"])
def test_each_file_stands_alone_and_every_reference_resolves(name):
    listed = panels.read_objects((panels.DEPLOY / f"dashboards/{name}.ndjson").read_text())
    objects = {(item["type"], item["id"]): item for item in listed}
    assert len(objects) == len(listed)
    [dashboard] = of_type(objects, "dashboard")
    placed = json.loads(dashboard["attributes"]["panelsJSON"])
    shown = [panels.referred(objects, dashboard, place["panelRefName"]) for place in placed]
    assert shown == of_type(objects, "visualization")
    assert {panels.pattern_of(objects, item)["title"] for item in shown} == {
        item["id"] for item in of_type(objects, "index-pattern")
    }
    for item in listed:
        assert item["migrationVersion"] == {item["type"]: VERSIONS[item["type"]]}
        assert all((reference["type"], reference["id"]) in objects for reference in item["references"])

    grids = [place["gridData"] for place in placed]
    assert [grid["i"] for grid in grids] == [place["panelIndex"] for place in placed]
    cells = [{(g["x"] + x, g["y"] + y) for x in range(g["w"]) for y in range(g["h"])} for g in grids]
    assert not any(one & other for one, other in combinations(cells, 2))
    assert {x for grid_cells in cells for x, _ in grid_cells} == set(range(48))


def test_panels_use_only_fields_that_can_do_what_they_ask():
    objects = panels.committed()
    allowed = {"sum": {"number"}, "max": {"number", "date"}, "date_histogram": {"date"}, "terms": {"string"}}
    for visualization in of_type(objects, "visualization"):
        fields = {
            field["name"]: field for field in json.loads(panels.pattern_of(objects, visualization)["fields"])
        }
        metrics, buckets = panels.aggs_of(visualization)
        for agg in metrics + buckets:
            params = agg["params"]
            if agg["type"] == "top_hits":
                assert {params["field"], params["sortField"]} <= fields.keys()
            elif agg["type"] != "count":
                assert fields[params["field"]]["type"] in allowed[agg["type"]]
            if agg["type"] == "terms":
                assert params["orderBy"] in [part["id"] for part in metrics if part["type"] != "top_hits"]
        assert all(fields[name]["searchable"] for name in panels.term_of(visualization))
        series = json.loads(visualization["attributes"]["visState"])["params"].get("seriesParams")
        assert series is None or [part["data"]["id"] for part in series] == [part["id"] for part in metrics]


def test_no_panel_adds_up_hours_of_different_categories():
    objects = panels.committed()
    for visualization in of_type(objects, "visualization"):
        metrics, buckets = panels.aggs_of(visualization)
        summed = [part["params"]["field"] for part in metrics if part["type"] == "sum"]
        if {"category", "allocation"} & {part["params"]["field"] for part in buckets}:
            assert '"stacked"' not in visualization["attributes"]["visState"]
        elif summed:
            assert not any("hours" in field for field in summed)
            assert panels.term_of(visualization) == {"secondary": "false"}


def test_another_prefix_shares_no_object_with_the_first(embedded):
    usual = panels.read_objects(embedded.run("dashboards", "export").stdout)
    assert {(item["type"], item["id"]): item for item in usual} == panels.committed()
    (embedded.home / "settings.yaml").write_text(
        "kafka: {bootstrap: 'kafka.invalid:9092'}\nopensearch: {url: 'http://search.invalid', prefix: test}"
    )
    other = embedded.run("dashboards", "export").stdout
    assert "gridtally-" not in other
    assert panels.read_objects(other)[0]["attributes"]["title"].startswith("test-")
    assert embedded.run("dashboards", "export", "--prefix", "gridtally").stdout.count("\n") == len(usual)
    assert "a-z" in embedded.run("dashboards", "export", "--prefix", "a*", status=2).stderr
