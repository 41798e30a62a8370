"""Keeps each month's daily lines added up in a few ways, so that a large report need not read them all.

A summary carries the stamp that its month had before the lines were read, and counts only while the month
still has that stamp. So writers of totals need not know of summaries, and a stale one is never used.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import compress, repeat
from typing import Any, NamedTuple

import msgspec

from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Fault, TotalKey
from gridtally.ledger.totals.daily import ACTIVITY, DailyTotalKey, Sums, monday_of, sums_with
from gridtally.ledger.totals.run_totals import summed
from gridtally.stores.opensearch.cluster import Cluster, conditional
from gridtally.values.days import days_of

_ALL = tuple(name for name in DailyTotalKey._fields if name != "day")
_NO_USER = tuple(name for name in _ALL if name != "user")
GROUPINGS = {
    "centre-days": (*(name for name in _NO_USER if name not in ("project", "account")), "day"),
    "projects": _NO_USER,
    "project-weeks": (*_NO_USER, "week"),
    "users": _ALL,
    "user-weeks": (*_ALL, "week"),
}
"""Each month has a summary with each of these sets of dimensions. The smallest come first."""


class Summary(NamedTuple):
    month: str
    columns: dict[str, str]
    """Each dimension and measure is a list, packed. Measures that are zero throughout are left out."""

    @classmethod
    def of(cls, month: str, by: Sequence[str], totals: Iterable[tuple[TotalKey, Sums]]) -> "Summary":
        columns = zip(
            (*by, *Sums._fields), zip(*(key + sums for key, sums in totals), strict=True), strict=False
        )
        return cls(month, {name: _pack(values) for name, values in columns if name in by or any(values)})

    def totals(
        self, scope: Scope, by: Sequence[str], measures: Sequence[str]
    ) -> Iterator[tuple[TotalKey, Sums]]:
        if names := [name for name in measures if name in self.columns]:
            as_sums = sums_with(names)
            for key, amounts in summed(self._within(scope, self._rows(by), self._rows(names))).items():
                yield key, as_sums(amounts)

    def active_keys(self, scope: Scope, by: Sequence[str]) -> set[TotalKey]:
        names = [name for name in ACTIVITY if name in self.columns]
        lines = self._within(scope, self._rows(by), map(any, self._rows(names))) if names else ()
        return {key for key, is_active in lines if is_active}

    def _within(self, scope: Scope, keys: Iterable[Any], values: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        lines = zip(keys, values, strict=False)
        tests = [map(set(wanted).__contains__, self.column(name)) for name, wanted in _filters(scope).items()]
        return compress(lines, map(all, zip(*tests, strict=True))) if tests else lines

    def _rows(self, names: Sequence[str]) -> Iterable[tuple[Any, ...]]:
        return zip(*map(self.column, names), strict=False) if names else repeat(())

    def column(self, name: str) -> Iterable[Any]:
        if name == "month":
            return repeat(self.month)
        if name == "week" and "day" in self.columns:
            return map(monday_of, self.column("day"))
        values: list[Any] = msgspec.msgpack.decode(zlib.decompress(b64decode(self.columns[name])))
        return values


def _pack(values: Sequence[Any]) -> str:
    return b64encode(zlib.compress(msgspec.msgpack.encode(values), 3)).decode()


def _filters(scope: Scope) -> dict[str, tuple[str, ...]]:
    filters = {"category": scope.categories, **scope.owners, **dict(scope.details)}
    return {name: wanted for name, wanted in filters.items() if wanted}


def _covers(grouping: Collection[str], names: Iterable[str]) -> bool:
    return {*names} <= {*grouping, "month", *(["week"] if "day" in grouping else ())}


def grouping_for(scope: Scope, by: Sequence[str]) -> str | None:
    """Returns the smallest kind of summary that can answer, if any can."""
    return next((name for name, own in GROUPINGS.items() if _covers(own, [*by, *_filters(scope)])), None)


class Summaries:
    def __init__(
        self,
        cluster: Cluster,
        index: str,
        read_lines: Callable[[Scope, Sequence[str]], Mapping[TotalKey, Sums]],
    ) -> None:
        self._cluster, self._index, self._read_lines = cluster, index, read_lines

    def current(self, grouping: str, stamps: Mapping[str, int]) -> list[Summary]:
        """Returns the summaries of those of the months that have not changed since."""
        documents = self._cluster.get([(self._index, f"{month}/{grouping}") for month in stamps])
        return [
            Summary(month, document.source["columns"])
            for (month, stamp), document in zip(stamps.items(), documents, strict=True)
            if document and document.source.get("stamp") == stamp
        ]

    def make(self, month: str, stamp: int) -> None:
        """It writes with compare-and-set, so that it cannot bring back a login that `clear` has erased."""
        ids = [f"{month}/{name}" for name in GROUPINGS]
        stored = self._cluster.get([(self._index, name) for name in ids], _source_includes="stamp")
        summaries = self._added_up(month)
        self._cluster.bulk(
            [
                (
                    conditional(self._index, doc_id, old and old.version),
                    {"month": month, "stamp": stamp, "columns": summaries[name].columns},
                )
                for name, doc_id, old in zip(GROUPINGS, ids, stored, strict=True)
            ]
        )

    def clear(self, months: Iterable[str]) -> None:
        targets = (
            {"_index": self._index, "_id": f"{month}/{name}"} for month in months for name in GROUPINGS
        )
        self._cluster.bulk([({"index": target}, {}) for target in targets])

    def faults(self, month: str, stamp: int) -> Iterator[Fault]:
        stored = {name: summary for name in GROUPINGS for summary in self.current(name, {month: stamp})}
        right = self._added_up(month) if stored else {}
        if any(_unpacked(summary) != _unpacked(right[name]) for name, summary in stored.items()):
            yield Fault("", days_of(month)[0], "the summary of the month differs from the totals of its days")

    def _added_up(self, month: str) -> dict[str, Summary]:
        days, summaries = days_of(month), dict[str, Summary]()
        for name, by in reversed(GROUPINGS.items()):
            finer = [summary for other, summary in summaries.items() if _covers(GROUPINGS[other], by)]
            summaries[name] = Summary.of(
                month,
                by,
                finer[-1].totals(Scope(), by, Sums._fields)
                if finer
                else self._read_lines(Scope(first_day=days[0], last_day=days[-1]), by).items(),
            )
        return summaries


def _unpacked(summary: Summary) -> dict[str, object]:
    return {name: summary.column(name) for name in summary.columns}
