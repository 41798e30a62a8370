"""Groups the daily lines. Most of the time goes into the sums, each of which reads every line."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import monday_of
from gridtally.stores.opensearch.cluster import Cluster, Json, terms

_MANY_VALUES = frozenset(("project", "account", "user"))
_DAYS_AT_ONCE = {"day": 14, "week": 91, "month": 371}
"""The groups of this many days fit one page at a large centre."""
MOST_SUMS_A_PAGE = 250_000
Group = tuple[tuple[Any, ...], Json]


def grouped_lines(
    cluster: Cluster, index: str, scope: Scope, by: Sequence[str], sums: Json, also: Sequence[Json] = ()
) -> Iterator[Group]:
    """Yields each key with its bucket of sums. A key may come more than once, with a part of its days."""
    for window in _windows(cluster, index, scope, by):
        for key, bucket in paged_groups(
            cluster, index, [*_lines_in(window), *also], by or ["secondary"], sums
        ):
            yield key[: len(by)], bucket


def has_lines(cluster: Cluster, index: str, scope: Scope, count: int) -> bool:
    """Says whether the scope has at least so many lines."""
    answer = cluster.search(index, _search(_lines_in(scope), {}) | {"track_total_hits": count})
    return bool(answer["hits"]["total"]["value"] >= count)


def paged_groups(
    cluster: Cluster, index: str, filters: list[Json], by: Sequence[str], sums: Json
) -> Iterator[Group]:
    """Each page reads all matching documents again."""
    groups: Json = {
        "size": min(30_000, MOST_SUMS_A_PAGE // (len(sums) or 1)),
        "sources": [{name: _source(name)} for name in by],
    }
    body = _search(filters, {"all": {"composite": groups, "aggs": sums}})
    while True:
        answer = cluster.search(index, body)["aggregations"]["all"]
        for bucket in answer["buckets"]:
            key = bucket["key"]
            yield tuple([key[name] // 86_400_000 if name == "week" else key[name] for name in by]), bucket
        if len(answer["buckets"]) < groups["size"]:
            return
        groups["after"] = answer["after_key"]


def _windows(cluster: Cluster, index: str, scope: Scope, by: Sequence[str]) -> list[Scope]:
    size = min((_DAYS_AT_ONCE[name] for name in by if name in _DAYS_AT_ONCE), default=0)
    if not (size and {*by} & _MANY_VALUES) or scope.last_day - scope.first_day < size:
        return [scope]
    ends = {end: {end: {"field": "day"}} for end in ("min", "max")}
    stored = cluster.search(index, _search(_lines_in(scope), ends))["aggregations"]
    if stored["min"]["value"] is None:
        return []
    first, last = int(stored["min"]["value"]), int(stored["max"]["value"])
    return [
        replace(scope, first_day=max(day, first), last_day=min(day + size - 1, last))
        for day in range(monday_of(first), last + 1, size)
    ]


def _search(filters: list[Json], aggs: Json) -> Json:
    return {"size": 0, "query": {"bool": {"filter": filters}}, "aggs": aggs}


def _source(name: str) -> Json:
    weeks = {"date_histogram": {"field": "date", "calendar_interval": "week"}}
    return weeks if name == "week" else {"terms": {"field": name}}


def _lines_in(scope: Scope) -> list[Json]:
    days = {"range": {"day": {"gte": scope.first_day, "lte": scope.last_day}}}
    return [*terms(category=scope.categories, **scope.owners, **dict(scope.details)), days]
