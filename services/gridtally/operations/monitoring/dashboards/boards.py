"""Defines the three dashboards: usage, allocations and pipeline health.

A job can be charged to several categories. So a panel either splits by category, or counts only what
the scheduler allocated, on the lines that are not `secondary`.
"""

from gridtally.operations.monitoring.dashboards.panels import Board, Panel, Split, Value

_ONCE = "secondary:false"
_RUNS = Value("sum", "runs", "Runs")
# The index pattern shows these seconds as hours.
_CPU, _GPU = Value("sum", "cpu_seconds", "CPU hours"), Value("sum", "gpu_seconds", "GPU hours")
_CHARGED = Value("sum", "charged_hours", "Hours charged")
_REFUNDED = Value("sum", "refunded_hours", "Hours refunded")
_CATEGORY, _SITE = Split("category", "Category", 20), Split("site", "Site", 50)
_CLUSTER, _PROJECT, _USER = (Split(name, name.title(), 50) for name in ("cluster", "project", "user"))
_AFFILIATIONS = {
    "groups": Split("group", "Group", 50),
    "experiments": Split("experiment", "Experiment", 50),
    "labels": Split("labels", "Label", 50),
}
_BILLED = (_CHARGED, _REFUNDED, _RUNS)
_QUARTER = ("now-90d/d", "now/d")

_USAGE = (
    Panel("totals", "Allocated", "metric", "daily", (_RUNS, _CPU, _GPU), (), _ONCE, height=8),
    Panel("categories", "Charged, by category", "metric", "daily", (_CHARGED,), (_CATEGORY,), height=8),
    Panel("cpu", "CPU hours by site", "histogram", "daily", (_CPU,), (_SITE,), _ONCE),
    Panel("gpu", "GPU hours by site", "histogram", "daily", (_GPU,), (_SITE,), _ONCE),
    Panel("charges", "Hours charged over time", "line", "daily", (_CHARGED,), (_CATEGORY,)),
    Panel("clusters", "Clusters", "table", "daily", (_CPU, _GPU, _RUNS), (_SITE, _CLUSTER), _ONCE),
    Panel("projects", "Top 50 projects of each category", "table", "daily", _BILLED, (_CATEGORY, _PROJECT)),
    Panel("users", "Top 50 users of each category", "table", "daily", _BILLED, (_CATEGORY, _USER)),
    *(
        Panel(
            name,
            f"Top 50 {name} of each category",
            "table",
            "group-days",
            _BILLED,
            (_CATEGORY, split),
            width=16,
        )
        for name, split in _AFFILIATIONS.items()
    ),
)

_PERCENT = Value("max", "used_percent", "Used, %")
_HOURS = tuple(
    Value("sum", f"{name}_hours", name.title()) for name in ("granted", "used", "refunded", "remaining")
)
_ALLOCATION = Split("allocation", "Project / category", 200)

_TOP_TEN = _ALLOCATION._replace(size=10)
_RAISED, _MESSAGE = Value("max", "raised", "Raised"), Split("message", "Alert", 100)
_STATUS, _GRANTED = Split("status", "Status"), "granted:true"
_NUMBER, _USED = Value("count", "", "Allocations"), Value("sum", "used_hours", "Used")
_OUTLOOK = (
    Value("sum", "available_hours", "Available"),
    Value("sum", "burn_hours_per_day", "Hours a day"),
    Value("shown", "exhaustion_date", "Runs out"),
    Value("shown", "to", "Valid until"),
)
_ALLOCATIONS = (
    Panel("states", "Allocations today", "metric", "allocations", (_NUMBER,), (_STATUS,), height=10),
    Panel(
        "granted",
        "Hours granted, by category",
        "table",
        "allocations",
        _HOURS,
        (_CATEGORY,),
        _GRANTED,
        height=10,
    ),
    Panel(
        "balances",
        "The 200 allocations nearest to exhaustion",
        "table",
        "allocations",
        (_PERCENT, *_HOURS, *_OUTLOOK),
        (_ALLOCATION,),
        _GRANTED,
        width=48,
        height=16,
    ),
    Panel(
        "history",
        "Share used: the ten highest",
        "line",
        "allocation-days",
        (_PERCENT,),
        (_TOP_TEN,),
        width=48,
    ),
    Panel(
        "ungranted",
        "Usage without a grant",
        "table",
        "allocations",
        (_USED,),
        (_ALLOCATION,),
        "granted:false",
        width=16,
    ),
    Panel("alerts", "The latest 100 alerts", "table", "alerts", (_RAISED,), (_MESSAGE,), width=32),
)

_WAITING = {"usage_lag": "Batches to price", "charges_lag": "Batches to book"}
_STALE = {"sources_silent": "Silent sources", "sources_behind": "Sources behind"}
_SET_ASIDE = {"set_aside": "Records set aside"}
_OUTBOX = {"outbox_alerts": "Alerts unsent"}


def _highest(name: str, title: str, labels: dict[str, str]) -> Panel:
    values = tuple(Value("max", field, label) for field, label in labels.items())
    return Panel(name, title, "line", "health", values, height=12)


_NOW = {"time": "Sampled"} | _WAITING | _STALE | _SET_ASIDE | _OUTBOX | {"rerating": "Repricing"}
_LATEST = tuple(Value("latest", field, label) for field, label in _NOW.items())
_HEARD = (
    Value("max", "age_seconds", "Unheard for"),
    Value("shown", "state", "State"),
    Value("shown", "complete_until", "Complete until"),
    Value("max", "spool_bytes", "In its spool"),
    Value("max", "problems", "Problems"),
)
_SOURCE, _KIND, _ALERTS = Split("source", "Source", 500), Split("kind", "Kind"), Value("count", "", "Alerts")
_PIPELINE = (
    Panel("now", "The latest sample", "metric", "health", _LATEST, width=48, height=8),
    Panel("sources", "Sources, the longest unheard first", "table", "sources", _HEARD, (_SOURCE,), width=48),
    _highest("lag", "Waiting in Kafka", _WAITING),
    _highest("states", "Sources by state", {"sources_live": "Live sources"} | _STALE),
    _highest("backlogs", "Waiting in the books", _SET_ASIDE | _OUTBOX),
    Panel("alerts", "Alerts raised", "histogram", "alerts", (_ALERTS,), (_KIND,), height=12),
)

BOARDS = (
    Board("usage", "Usage", "A job counts on each day that it ran.", _QUARTER, _USAGE),
    Board("allocations", "Allocations", "Today's balances, and how they came about.", _QUARTER, _ALLOCATIONS),
    Board("pipeline", "Pipeline health", "Is usage reaching the books?", ("now-24h", "now"), _PIPELINE),
)
