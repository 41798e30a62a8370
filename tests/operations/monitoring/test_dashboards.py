"""Every panel, run on real OpenSearch, against what the commands say."""

import json
import time
from collections import Counter
from datetime import UTC, datetime
from unittest import mock

import pytest
from opensearchpy import OpenSearch

from gridtally.exchange.sources.service import raise_source_alerts
from gridtally.ledger.context import Caller
from gridtally.operations.monitoring.dashboards import documents
from gridtally.operations.monitoring.dashboards.views import Views
from gridtally.operations.monitoring.gauges import gauges
from gridtally.operations.monitoring.tasks import tasks
from gridtally.values.days import day_text
from gridtally_probe.iso_time import iso_time
from gridtally_probe.wire.usage_pb2 import Heartbeat, Reject
from tests.centre import grant, job, site
from tests.operations.monitoring import panels

pytestmark = pytest.mark.servers

NOW = int(time.time())
TODAY = NOW // 86_400
RULES = [
    {"name": "gpu", "match": {"partition": "gpu"}, "charge": {"GPU": {"gpus": 1}, "CPU": {"cpus": 0.5}}},
    {"name": "cpu", "charge": {"CPU": {"cpus": 1}}},
]


def ago(days, hour=0):
    return (TODAY - days) * 86_400 + hour * 3600


def populate(centre):
    period = day_text(TODAY - 20), day_text(TODAY + 300)
    usual = {"categories": {"CPU": {"unit": "h.cpu"}, "GPU": {"unit": "h.gpu"}}, "rules": RULES}
    grants = [
        grant("a", 1000, *period),
        grant("b", 10, *period, category="GPU"),
        grant("c", 5000, *period, project="bio"),
    ]
    history = [{"from": day_text(TODAY - 20), "to": day_text(TODAY - 9), "group": "optics"}]
    projects = {
        "astro": {"group": "physics", "labels": {"funder": "anr"}, "history": history},
        "bio": {"group": "life", "labels": {"funder": "erc"}},
    }
    groups = {"physics": {"experiment": "atlas"}, "optics": {}, "life": {}}
    centre.apply(site(projects=projects, groups=groups, grants=grants, **usual))
    centre.apply(site(site="south", **usual))
    rows = (
        job(1, ago(10, 18), 60, 10),
        job(2, ago(5, 1), 4, 8, gpus=3, partition="gpu", user="bob"),
        job(3, ago(4, 2), 2.5, 16, account="bio", user="cy"),
        job(4, ago(4, 3), 1, 3, account="chem"),
    )
    centre.load(*rows, options=["--site", "north"])
    centre.load(job(9, ago(4, 5), 3, 7, cluster="beta", account="bio"), options=["--site", "south"])
    centre.run("refund", "--job", 3, "--reason", "node failure")
    beats = {"north/alpha": (NOW - 5, 3600), "south/beta": (NOW - 7200, 60)}
    for name, (sent, interval) in beats.items():
        where = dict(zip(("site", "cluster"), name.split("/"), strict=True))
        beat = Heartbeat(**where, sent_time=sent, complete_until=sent - 9, interval_seconds=interval)
        beat.spool_bytes = interval
        centre.send(heartbeat=beat, rejects=[Reject(place=name, reason="torn", content=name.encode())])
    raise_source_alerts(centre.books)


def table(rows, keys, values):
    return {tuple(row[key] for key in keys): pytest.approx([row[name] for name in values]) for row in rows}


def usage_rows(centre, by):
    rows = centre.rows("usage", *(["--by", by] if by else []))
    names = ("charged", "refunded") if "category" in by else ()
    return [row | {f"{name}_hours": row[f"{name}_seconds"] / 3600 for name in names} for row in rows]


def usage_panels(centre):
    def usage(by, *values):
        return table(usage_rows(centre, by), by.split(",") if by else (), values)

    def affiliated(name, shown_as="{}"):
        lines = usage(f"category,{name}", *charges).items()
        return {(category, shown_as.format(value)): figures for (category, value), figures in lines if value}

    charges = ("charged_hours", "refunded_hours", "runs")
    return {
        "usage-groups": affiliated("group"),
        "usage-experiments": affiliated("experiment"),
        "usage-labels": affiliated("label.funder", "funder={}"),
        "usage-totals": usage("", "runs", "cpu_seconds", "gpu_seconds"),
        "usage-categories": usage("category", "charged_hours"),
        "usage-cpu": usage("site,day", "cpu_seconds"),
        "usage-gpu": usage("site,day", "gpu_seconds"),
        "usage-charges": usage("category,day", "charged_hours"),
        "usage-clusters": usage("site,cluster", "cpu_seconds", "gpu_seconds", "runs"),
        "usage-projects": usage("category,project", *charges),
        "usage-users": usage("category,user", *charges),
    }


def allocation_panels(centre):
    rows = [row | {"name": f"{row['project']} / {row['category']}"} for row in centre.rows("balance")]
    granted = [row for row in rows if row["grants"]]
    hours = [f"{name}_hours" for name in ("granted", "used", "refunded", "remaining")]
    days = usage_rows(centre, "project,category,day")

    def percent(balance, date):
        own = [row for row in days if f"{row['project']} / {row['category']}" == balance["name"]]
        net = sum(row["charged_hours"] - row["refunded_hours"] for row in own if row["day"] <= date)
        return [round(100 * net / balance["granted_hours"], 2)]

    dates = [day_text(day) for day in range(TODAY - 20, int(time.time()) // 86_400 + 1)]
    return {
        "allocations-states": {(key,): [n] for key, n in Counter(row["status"] for row in rows).items()},
        "allocations-granted": {
            (name,): [sum(row[key] for row in granted if row["category"] == name) for key in hours]
            for name in ("CPU", "GPU")
        },
        "allocations-balances": table(
            granted,
            ["name"],
            ["used_percent", *hours, "available_hours", "burn_hours_per_day", "exhaustion_date", "to"],
        ),
        "allocations-history": {(row["name"], date): percent(row, date) for row in granted for date in dates},
        "allocations-ungranted": table([row for row in rows if row not in granted], ["name"], ["used_hours"]),
    }


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def check_pipeline_panels(centre, shown):
    """Takes those that it checks out of `shown`."""
    alerts, sources = centre.rows("alerts"), centre.rows("sources")
    assert {"threshold", "silent-source"} <= {alert["kind"] for alert in alerts}
    assert {key: seconds(raised) for (key,), [raised] in shown.pop("allocations-alerts").items()} == {
        alert["message"]: seconds(alert["raised"]) for alert in alerts
    }
    kinds = Counter()
    for (kind, _), [count] in shown.pop("pipeline-alerts").items():
        kinds[kind] += count
    assert kinds == Counter(alert["kind"] for alert in alerts)

    sampled, *figures = shown.pop("pipeline-now")[()]
    assert [source["state"] for source in sources] == ["live", "silent"]
    assert len(centre.rows("rejects", "list")) == 2
    assert figures == [0, 0, 1, 0, 2, len(alerts), 0]
    assert list(shown.pop("pipeline-lag").values()) == [[0, 0]]
    assert list(shown.pop("pipeline-states").values()) == [[1, 1, 0]]
    assert list(shown.pop("pipeline-backlogs").values()) == [[2, len(alerts)]]
    assert [
        (name, age, state, seconds(until), spool, problems)
        for (name,), (age, state, until, spool, problems) in shown.pop("pipeline-sources").items()
    ] == [
        (
            f"{source['site']}/{source['cluster']}",
            seconds(sampled) - seconds(source["last_heard"]),
            source["state"],
            seconds(source["complete_until"]),
            source["spool_bytes"],
            len(source["problems"]),
        )
        for source in reversed(sources)
    ]


def check_fields(client, prefix):
    patterns = [
        saved["attributes"] for saved in panels.committed().values() if saved["type"] == "index-pattern"
    ]
    assert len(patterns) == 7
    for pattern in patterns:
        index = pattern["title"].replace("gridtally", prefix)
        mappings = client.indices.get_mapping(index=index)[index]["mappings"]
        assert mappings["_meta"] == {"format_version": 2}
        fields = json.loads(pattern["fields"])
        assert {field["name"]: field["esTypes"] for field in fields} == {
            name: [field["type"]] for name, field in mappings["properties"].items()
        }
        able = client.field_caps(index=index, fields="*")["fields"]
        for field in fields:
            live = able[field["name"]][field["esTypes"][0]]
            assert (live["aggregatable"], live["searchable"]) == (field["aggregatable"], field["searchable"])


def test_every_panel_shows_what_the_commands_do(streaming, opensearch, prefix):
    populate(streaming)
    chores = tasks(streaming.service)
    for task in chores:
        task.work()
    with OpenSearch(opensearch, timeout=120) as client:
        check_fields(client, prefix)
        shown = panels.run_dashboards(client, prefix)
        check_pipeline_panels(streaming, shown)
        assert shown == usage_panels(streaming) | allocation_panels(streaming)

        # The long job, on each of its four days; and the job of two categories, once.
        days = [shown["usage-cpu"]["north", day_text(TODAY - back)] for back in (10, 9, 8, 7, 5)]
        assert days == [[3600 * hours] for hours in (60, 240, 240, 60, 32)]
        assert shown["usage-totals"][()][0] == 5
        assert list(shown["allocations-balances"]) == [("astro / GPU",), ("astro / CPU",), ("bio / CPU",)]

        # The past changes, an allocation goes, a view is deleted and a sample grows old.
        streaming.run("move", "--job", 4, "--to-project", "bio", "--reason", "wrong account")
        client.indices.delete(index=f"{prefix}-allocation-days")
        old = {"time": iso_time(NOW - 31 * 86_400, UTC)}
        client.index(index=f"{prefix}-health", body=old, refresh=True)
        with mock.patch.object(gauges, "lag", {"usage": 30, "charges": 30}):
            chores[-1].work()
        assert not client.indices.exists(index=f"{prefix}-allocation-days"), "it waits for a backfill"
        chores[-1].work()
        shown, expected = panels.run_dashboards(client, prefix), allocation_panels(streaming)
        expected["usage-groups"] = usage_panels(streaming)["usage-groups"]
        assert {name: shown[name] for name in expected} == expected
        assert shown["allocations-ungranted"] == {}
        assert client.count(index=f"{prefix}-health")["count"] == 1

        # Only what changed is written, and days that leave the window go.
        views = Views(opensearch, prefix)
        assert (
            views.mirror(
                "allocation-days",
                documents.allocation_days(streaming.service.context_for(Caller("test", "auditor")), 400),
            )
            == 0
        )
        views.mirror(
            "allocation-days",
            documents.allocation_days(streaming.service.context_for(Caller("test", "auditor")), 5),
        )
        assert client.count(index=f"{prefix}-allocation-days")["count"] == 3 * 5
        views.close()
