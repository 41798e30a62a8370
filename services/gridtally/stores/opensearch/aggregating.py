"""Adds up the runs of some days, line by line."""

from collections.abc import Iterator
from functools import lru_cache

import msgspec

from gridtally.ledger.totals.daily import DailyTotalKey, ProjectDay, Sums, added
from gridtally.ledger.totals.run_totals import Amounts, Fields
from gridtally.stores.opensearch.cluster import Cluster, Json, terms
from gridtally.values.amounts import MAX_MILLIS

MAX_BUCKETS = 15_000
_FIRST_DIMENSIONS = len(DailyTotalKey._fields) - len(DailyTotalKey._field_defaults)


@lru_cache(maxsize=2**10)
def encode_line(line: Fields) -> str:
    """Dimensions that have their default are left off the end, so a line keeps its id when one is added."""
    size = len(line)
    while size > _FIRST_DIMENSIONS and not line[size - 1]:
        size -= 1
    return msgspec.json.encode(line[:size]).decode()


@lru_cache(maxsize=2**14)
def decode_line(text: str) -> DailyTotalKey:
    return DailyTotalKey(*msgspec.json.decode(text))


def day_id(project: object, day: object) -> str:
    return f"{day}/{project}"


def capped(amounts: Amounts) -> list[int]:
    """Only absurd jobs pass the cap. Their sums would otherwise overflow, and stop every worker."""
    return list(amounts) if max(amounts, default=0) <= MAX_MILLIS else [min(n, MAX_MILLIS) for n in amounts]


def _without_last_zeros(amounts: Amounts) -> list[int]:
    kept = capped(amounts)
    while kept and not kept[-1]:
        kept.pop()
    return kept


class Aggregator:
    """Each measure costs time for each line, so this asks only for those that it has seen a run have."""

    def __init__(self, cluster: Cluster, runs_indices: str) -> None:
        self._cluster, self._runs = cluster, runs_indices
        self._seen: frozenset[str] = frozenset(("runs", "cpu_seconds", "charged_millis"))

    def lines(
        self, days: list[ProjectDay], only: dict[ProjectDay, set[str]]
    ) -> dict[ProjectDay, dict[str, list[int]]]:
        """Returns each day's lines. On a day of `only`, the sums of other users may be too low."""
        whole = {"terms": {"days": [day_id(*day) for day in days if day not in only]}}
        some = [{"bool": {"filter": terms(days=[day_id(*day)], user=list(only[day]))}} for day in only]
        query = {"constant_score": {"filter": {"bool": {"should": [whole, *some]}}}}
        self._cluster.refresh(self._runs)
        by_day: dict[ProjectDay, dict[str, list[int]]] = {}
        for line, sums in self._sums(query, [day_id(*day) for day in days]):
            key = decode_line(line)
            lines = by_day.setdefault((key.project, key.day), {})
            lines[line] = _without_last_zeros(added(lines[line], sums) if line in lines else sums)
        return by_day

    def _sums(self, query: Json, ids: list[str]) -> list[tuple[str, Amounts]]:
        sums: list[tuple[str, Amounts]] = []
        part, parts = 0, 1
        while part < parts:
            asked = self._seen
            of_days = {"terms": {"slices.project_day": ids}}
            nested = {"wanted": {"filter": of_days, "aggs": _by_line("slices.", asked, part, parts)}}
            aggs = {
                **_by_line("", asked, part, parts),
                "long": {"nested": {"path": "slices"}, "aggs": nested},
            }
            answer = self._cluster.search(self._runs, {"size": 0, "query": query, "aggs": aggs})
            if "aggregations" not in answer:
                break
            results = answer["aggregations"], answer["aggregations"]["long"]["wanted"]
            if new := {
                name for result in results for name in Sums._fields if result.get(name, {}).get("value")
            }:
                self._seen |= new
            elif any(result["lines"]["sum_other_doc_count"] for result in results):
                sums, part, parts = [], 0, parts * 4
            else:
                sums += (line for result in results for line in _read(result["lines"]["buckets"], asked))
                part += 1
        return sums


def _by_line(path: str, asked: frozenset[str], part: int, parts: int) -> Json:
    """Sums the asked measures by line. It only counts the others, to learn whether any run has them."""
    lines = {"field": f"{path}line", "size": MAX_BUCKETS, "shard_size": MAX_BUCKETS}
    # Without `map`, each refresh would have global ordinals built over all of history.
    lines |= {"execution_hint": "map", "collect_mode": "depth_first"}
    if parts > 1:
        lines["include"] = {"partition": part, "num_partitions": parts}
    return {
        "lines": {"terms": lines, "aggs": {name: {"sum": {"field": path + name}} for name in asked}},
        **{name: {"value_count": {"field": path + name}} for name in Sums._fields if name not in asked},
    }


def _read(buckets: list[Json], asked: frozenset[str]) -> Iterator[tuple[str, Amounts]]:
    names = Sums._fields[: max(map(Sums._fields.index, asked)) + 1]
    for bucket in buckets:
        yield bucket["key"], [int(bucket[name]["value"]) if name in asked else 0 for name in names]
