"""Reads the committed saved objects as Dashboards would, and runs their panels on OpenSearch."""

import json
from pathlib import Path

DEPLOY = Path(__file__).parents[3] / "deploy"
FILES = sorted((DEPLOY / "dashboards").glob("*.ndjson"))


def read_objects(text):
    return [json.loads(line) for line in text.splitlines()]


def committed():
    return {(saved["type"], saved["id"]): saved for path in FILES for saved in read_objects(path.read_text())}


def search_source(saved):
    return json.loads(saved["attributes"]["kibanaSavedObjectMeta"]["searchSourceJSON"])


def referred(objects, saved, name):
    [reference] = [reference for reference in saved["references"] if reference["name"] == name]
    return objects[reference["type"], reference["id"]]


def pattern_of(objects, visualization):
    return referred(objects, visualization, search_source(visualization)["indexRefName"])["attributes"]


def aggs_of(visualization):
    """The metrics, then the buckets from the outermost in."""
    aggs = json.loads(visualization["attributes"]["visState"])["aggs"]
    return [a for a in aggs if a["schema"] == "metric"], [a for a in aggs if a["schema"] != "metric"]


def term_of(visualization):
    """The only queries that the panels use are FIELD:VALUE."""
    query = search_source(visualization)["query"]["query"]
    return dict([query.split(":")]) if query else {}


def _metric(agg):
    params = agg["params"]
    if agg["type"] == "top_hits":
        order = [{params["sortField"]: {"order": params["sortOrder"]}}]
        return {"top_hits": {"_source": params["field"], "size": params["size"], "sort": order}}
    return {agg["type"]: {"field": params["field"]}}


def _bucket(agg, metrics):
    params = agg["params"]
    if agg["type"] == "terms":
        order = {params["orderBy"] if params["orderBy"] in metrics else "_count": params["order"]}
        return {"terms": {"field": params["field"], "size": params["size"], "order": order}}
    interval = {"d": {"calendar_interval": "1d"}, "auto": {"fixed_interval": "30m"}}[params["interval"]]
    usual = {"field": params["field"], "min_doc_count": params["min_doc_count"], "time_zone": "UTC"}
    return {agg["type"]: usual | interval}


def _value(agg, bucket):
    if agg["type"] == "count":
        return bucket["doc_count"]
    result = bucket[agg["id"]]
    if agg["type"] == "top_hits":
        return result["hits"]["hits"][0]["_source"].get(agg["params"]["field"])
    return result.get("value_as_string", result["value"])


def run_panel(client, prefix, objects, visualization, time_range):
    """Returns {keys of the buckets: values}, in the order shown. A moment's key is its date."""
    pattern, (metrics, buckets) = pattern_of(objects, visualization), aggs_of(visualization)
    aggs = computed = {metric["id"]: _metric(metric) for metric in metrics if metric["type"] != "count"}
    for agg in reversed(buckets):
        order = {name: computed[name] for name in computed if name == agg["params"].get("orderBy")}
        aggs = {agg["id"]: _bucket(agg, computed) | {"aggs": aggs | order}}
    filters = [{"match": {field: value}} for field, value in term_of(visualization).items()]
    if field := pattern.get("timeFieldName"):
        bounds = {"gte": time_range[0], "lte": time_range[1], "format": "strict_date_optional_time"}
        filters.append({"range": {field: bounds}})
    index = pattern["title"].replace("gridtally", prefix, 1)
    client.indices.refresh(index=index)
    answer = client.search(
        index=index, body={"size": 0, "query": {"bool": {"filter": filters}}, "aggs": aggs}
    )
    rows = {(): answer["aggregations"]}
    for agg in buckets:
        rows = {
            (*keys, inner["key"] if agg["type"] == "terms" else inner["key_as_string"][:10]): inner
            for keys, outer in rows.items()
            for inner in outer[agg["id"]]["buckets"]
        }
    return {keys: [_value(metric, bucket) for metric in metrics] for keys, bucket in rows.items()}


def run_dashboards(client, prefix):
    """Every panel of every dashboard, over that dashboard's own time range, by name."""
    objects, shown = committed(), {}
    for dashboard in (saved for saved in objects.values() if saved["type"] == "dashboard"):
        attributes = dashboard["attributes"]
        for panel in json.loads(attributes["panelsJSON"]):
            visualization = referred(objects, dashboard, panel["panelRefName"])
            time_range = attributes["timeFrom"], attributes["timeTo"]
            name = visualization["id"].removeprefix("gridtally-")
            shown[name] = run_panel(client, prefix, objects, visualization, time_range)
    return shown
