"""Reads and builds the documents of the index `balances`. Each has one project's spending in one month."""

import secrets
from base64 import b64decode, b64encode
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import product
from typing import Any

import msgspec

from gridtally.ledger.balances.rules import Period
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import Series
from gridtally.ledger.totals.run_totals import Amounts
from gridtally.stores.opensearch.cluster import Cluster, Json, terms
from gridtally.stores.opensearch.state import State
from gridtally.values.days import month_text

MOST_BY_ID = 1000
"""Up to this many documents are read by id. A search needs a refresh, which is slow on busy books."""


def month_id(project: str, month: str) -> str:
    return f"{month}/{project}"


def revisions_in(document: Json | None) -> dict[int, int]:
    """Returns, for each day, the revision of the total that a month's document shows."""
    if not document:
        return {}
    revisions = document["revisions"]
    return dict(zip(revisions["days"], revisions["numbers"], strict=True))


def _unpacked(series: str) -> list[Any]:
    """Returns lists of a category, a site, and their columns of days, charges, refunds and holds.

    The holds are not stored if there are none, as they always were in format 1.
    """
    unpacked: list[Any] = msgspec.json.decode(b64decode(series + "=="))  # A doc value lacks its padding.
    return [columns if len(columns) == 6 else [*columns, [0] * len(columns[2])] for columns in unpacked]


def month_document(
    project: str, month: str, old: Json | None, days: dict[int, tuple[int, dict[tuple[str, str], Amounts]]]
) -> Json:
    """Updates a month with each day's revision and spending, unless it already has a later revision."""
    revisions = revisions_in(old)
    spent: defaultdict[tuple[str, str], dict[int, Amounts]] = defaultdict(dict)
    for category, site, numbers, *amounts in _unpacked(old["series"]) if old else ():
        spent[category, site] = dict(zip(numbers, zip(*amounts, strict=True), strict=True))
    for day, (revision, spends) in days.items():
        if revision > revisions.get(day, 0):
            revisions[day] = revision
            for key in {*spent, *spends}:
                spent[key][day] = spends.get(key, (0, 0, 0))
    series = []
    net: Counter[str] = Counter()
    for (category, site), by_day in spent.items():
        if rows := sorted((day, *amounts) for day, amounts in by_day.items() if any(amounts)):
            numbers, charged, refunded, holds = zip(*rows, strict=True)
            series.append((category, site, numbers, charged, refunded, *([holds] if any(holds) else [])))
            net[category] += sum(charged) - sum(refunded)
    return {
        "project": project,
        "month": month,
        "categories": sorted(net),
        "net": [{"category": category, "millis": millis} for category, millis in net.items()],
        "revisions": {"days": list(revisions), "numbers": list(revisions.values())},
        "stamp": secrets.randbits(32),
        "series": b64encode(msgspec.json.encode(series)).decode(),
    }


class Spending:
    def __init__(self, cluster: Cluster, index: str, refresh: Callable[[str], None], state: State) -> None:
        self._cluster, self._index, self._refresh, self._state = cluster, index, refresh, state

    def months(self, joining: Collection[str] = ()) -> list[str]:
        """Returns MONTH/CATEGORY wherever any project has ever spent, so that no other is looked for."""

        def search() -> list[str]:
            self._refresh(self._index)
            documents = (hit["_source"] for hit in self._cluster.hits(self._index, [], ["project", "month"]))
            return [f"{month['month']}/{name}" for month in documents for name in month["categories"]]

        return self._state.roster("months", search, joining)

    def _few_ids(
        self, projects: Collection[str], period: Period, categories: Collection[str] = ()
    ) -> list[tuple[str, str]] | None:
        """Returns the documents to read, in order of project and month, unless a search is quicker."""
        first, last = map(month_text, period)
        months = {
            month
            for month, _, category in (text.partition("/") for text in (self.months() if projects else ()))
            if first <= month <= last and (not categories or category in categories)
        }
        if not projects or len(projects) * len(months) > MOST_BY_ID:
            return None
        return [(self._index, month_id(*key)) for key in product(sorted(set(projects)), sorted(months))]

    def series(self, scope: Scope) -> list[Series]:
        first, last = scope.first_day, scope.last_day
        columns_of: dict[tuple[str, str, str], tuple[list[int], list[int], list[int], list[int]]] = {}
        for project, month in self._months(scope):
            for category, site, days, *amounts in _unpacked(month):
                own = slice(bisect_left(days, first), bisect_right(days, last))
                if days[own] and (not scope.categories or category in scope.categories):
                    columns = columns_of.setdefault((project, category, site), ([], [], [], []))
                    for column, more in zip(columns, (days, *amounts), strict=True):
                        column += more[own]
        return [Series(*key, *columns_of[key]) for key in sorted(columns_of)]

    def _months(self, scope: Scope) -> Iterable[tuple[str, str]]:
        """Returns each document's project and packed series, in order of project and month."""
        period = Period(scope.first_day, scope.last_day)
        if (ids := self._few_ids(scope.projects, period, scope.categories)) is not None:
            months = filter(None, self._cluster.get(ids))
            return [(month["project"], month["series"]) for month, _ in months]
        self._refresh(self._index)
        filters = [*_within(scope.projects, period), *terms(categories=scope.categories)]
        hits = self._cluster.hits(
            self._index,
            filters,
            ["project", "month"],
            5000,
            stored_fields="_none_",
            docvalue_fields=["series"],
        )
        return ((hit["sort"][0], hit["fields"]["series"][0]) for hit in hits)

    def net(self, accounts: Sequence[tuple[str, str, Period]]) -> list[int]:
        projects: dict[Period, set[str]] = {}
        for project, _, period in accounts:
            projects.setdefault(period, set()).add(project)
        sums = {period: self._net(names, period) for period, names in projects.items()}
        return [sums[period][project, category] for project, category, period in accounts]

    def _net(self, projects: Collection[str], period: Period) -> Counter[tuple[str, str]]:
        net: Counter[tuple[str, str]] = Counter()
        if (ids := self._few_ids(projects, period)) is not None:
            for month, _ in filter(None, self._cluster.get(ids, _source_includes="project,net")):
                for amount in month.get("net", ()):
                    net[month["project"], amount["category"]] += amount["millis"]
            return net
        self._refresh(self._index)
        sums = {
            "terms": {"field": "net.category", "size": 1000},
            "aggs": {"sum": {"sum": {"field": "net.millis"}}},
        }
        groups = {
            "terms": {"field": "project", "size": len(projects), "execution_hint": "map"},
            "aggs": {"net": {"nested": {"path": "net"}, "aggs": {"sums": sums}}},
        }
        body = {"size": 0, "query": {"bool": {"filter": _within(projects, period)}}, "aggs": {"all": groups}}
        for bucket in self._cluster.search(self._index, body)["aggregations"]["all"]["buckets"]:
            for category in bucket["net"]["sums"]["buckets"]:
                net[bucket["key"], category["key"]] = round(category["sum"]["value"])
        return net


def _within(projects: Collection[str], period: Period) -> list[Json]:
    months = {"gte": month_text(period.first_day), "lte": month_text(period.last_day)}
    return [*terms(project=list(projects)), {"range": {"month": months}}]
