"""The index templates. `make generate` writes them to `schemas/opensearch/` for people to read."""

from typing import Any

from gridtally.ledger.scope import JOB_DETAILS
from gridtally.ledger.store import BOOKS_FORMAT
from gridtally.ledger.totals.daily import DailyTotalKey, Sums
from gridtally.ledger.totals.job_figures import JobFigures
from gridtally.ledger.totals.job_profiles import ProfileSums

_KEYWORD = {"type": "keyword"}
_FILTER = {"type": "keyword", "doc_values": False}
_AGGREGATED = {"type": "keyword", "index": False}
_SUMS = {name: {"type": "long", "index": False} for name in Sums._fields}
_SLICE = {"line": _AGGREGATED, **_SUMS}

PROPERTIES: dict[str, dict[str, Any]] = {
    # One document a job, in the index of its year of submission.
    "runs": {
        "run": {"type": "binary"},
        "key": _AGGREGATED,
        **dict.fromkeys(("job_id", "site", "cluster", "project", "user", "standing", "days"), _FILTER),
        **dict.fromkeys(("raw_id", "categories", *JOB_DETAILS), _FILTER),
        "figures": {"properties": {name: {"type": "long", "index": False} for name in JobFigures._fields}},
        # A run of several categories has each one's figures here, as CHARGE/REFUND/CATEGORY.
        "category_figures": _AGGREGATED,
        "has_uncertain_key": {"type": "boolean", "doc_values": False},
        "first_day": {"type": "integer"},
        "last_day": {"type": "integer"},
        "end_time": {"type": "long"},
        "profile": _AGGREGATED,
        **{name: {"type": "long", "index": False} for name in ProfileSums._fields[1:]},
        # Most runs have one slice, which is cheaper flat than nested.
        **_SLICE,
        "slices": {"type": "nested", "properties": {"project_day": _FILTER, **_SLICE}},
    },
    # One document a project and day: the unit of compare-and-set.
    "totals": {"revision": {"type": "long", "index": False}, "lines": {"type": "object", "enabled": False}},
    # The same lines, flat, for queries and Dashboards.
    "daily": {
        **dict.fromkeys((*DailyTotalKey._fields, "month"), _KEYWORD),
        "day": {"type": "integer"},
        "date": {"type": "date", "format": "strict_date"},
        "secondary": {"type": "boolean"},
        **_SUMS,
        "charged_hours": {"type": "double"},
        "refunded_hours": {"type": "double"},
    },
    # One document a project and month, with its spending by day.
    "balances": {
        "project": _KEYWORD,
        "month": _KEYWORD,
        "categories": _FILTER,
        "net": {"type": "nested", "properties": {"category": _AGGREGATED, "millis": _SUMS["runs"]}},
        "revisions": {"type": "object", "enabled": False},
        # A random number, new with each write.
        "stamp": {"type": "long", "index": False},
        # JSON. Thousands of doc values are read several times faster than as many sources.
        "series": {"type": "binary", "doc_values": True},
    },
    # One document a month and grouping, with that month's daily lines added up: see summaries.py.
    "summaries": {
        "month": _KEYWORD,
        "stamp": {"type": "long"},
        "columns": {"type": "object", "enabled": False},
    },
    # The journal, alerts, records set aside, tokens and the like.
    "state": {"kind": _KEYWORD, "id": _KEYWORD, "tag": _KEYWORD, "body": {"type": "binary"}},
}

_DATE = {"type": "date", "format": "strict_date"}
_TIME = {"type": "date", "format": "strict_date_optional_time"}
_LONG = {"type": "long"}
_BALANCE = {
    **dict.fromkeys(("edition", "allocation", "project", "category", "unit"), _KEYWORD),
    **{f"{name}_hours": {"type": "double"} for name in ("granted", "used", "refunded", "remaining")},
    "used_percent": {"type": "double"},
}

# Copies for Dashboards. A server publishes them, and Gridtally never reads them: see views.py.
VIEWS: dict[str, dict[str, Any]] = {
    # One document a project and category: today's balance.
    "allocations": {
        **_BALANCE,
        "granted": {"type": "boolean"},
        "status": _KEYWORD,
        **{name: {"type": "double"} for name in ("held_hours", "available_hours", "burn_hours_per_day")},
        "exhaustion_date": _DATE,
        "to": _DATE,
    },
    # The same at the end of each day on which a grant was valid.
    "allocation-days": {**_BALANCE, "date": _DATE},
    # The daily lines, added up by the group, experiment and labels (as NAME=VALUE) that held on the day.
    "group-days": {
        **dict.fromkeys(
            ("edition", "site", "cluster", "category", "group", "experiment", "labels"), _KEYWORD
        ),
        "date": _DATE,
        "secondary": {"type": "boolean"},
        **dict.fromkeys(("runs", "cpu_seconds", "gpu_seconds"), _LONG),
        **{name: {"type": "double"} for name in ("charged_hours", "refunded_hours")},
    },
    "alerts": {
        **dict.fromkeys(("edition", "kind", "project", "category", "site", "message"), _KEYWORD),
        "date": _DATE,
        "raised": _TIME,
    },
    # One document a probe, as it is now.
    "sources": {
        **dict.fromkeys(("edition", "source", "site", "cluster", "state"), _KEYWORD),
        **dict.fromkeys(("last_heard", "complete_until"), _TIME),
        **dict.fromkeys(("age_seconds", "spool_bytes", "problems"), _LONG),
    },
    # One document a sample.
    "health": {
        "time": _TIME,
        **dict.fromkeys(("usage_lag", "charges_lag", "set_aside", "rerating"), _LONG),
        **dict.fromkeys(("sources_live", "sources_behind", "sources_silent", "source_age_seconds"), _LONG),
        **dict.fromkeys(("outbox_alerts", "outbox_age_seconds"), _LONG),
    },
}


# By default a refresh waits for a merge of all segments under 16 MB, which stalls every worker for seconds.
_QUICK_REFRESHES = {"merge_on_flush.enabled": False, "merge.policy.floor_segment": "2mb"}


def template(name: str, prefix: str = "gridtally", shards: int = 1, replicas: int = 0) -> dict[str, Any]:
    settings: dict[str, Any] = {"number_of_shards": 1, "number_of_replicas": replicas, **_QUICK_REFRESHES}
    mappings = {
        "dynamic": "strict",
        "_meta": {"format_version": BOOKS_FORMAT},
        "properties": (PROPERTIES | VIEWS)[name],
    }
    if name in PROPERTIES and name != "daily":
        # The store refreshes when it needs to, and Dashboards reads none of these.
        settings["refresh_interval"] = "60s"
    if name == "runs":
        settings |= {"number_of_shards": shards, "codec": "best_compression"}
        # The other fields all follow from `run`.
        mappings["_source"] = {"includes": ["run"]}
    return {
        "index_patterns": [f"{prefix}-runs-*" if name == "runs" else f"{prefix}-{name}"],
        "version": BOOKS_FORMAT,
        "template": {"settings": settings, "mappings": mappings},
    }
