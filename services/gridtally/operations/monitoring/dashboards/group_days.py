"""Adds up each day's usage by group, experiment and labels, for Dashboards.

The daily lines cannot carry those, because a change of the registry can move any day's usage.
"""

import zlib
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec
from more_itertools import map_reduce

from gridtally.ledger.books import Books
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.affiliations import Affiliations
from gridtally.ledger.totals.run_totals import summed
from gridtally.operations.monitoring.dashboards.documents import Document, Group, digest
from gridtally.reports.usage.service.dated import payer_dimensions
from gridtally.values.amounts import MILLIS_PER_HOUR
from gridtally.values.days import day_text, days_of, month_text

_SPLIT = ("day", "site", "cluster", "category", "secondary")
_MEASURES = ("runs", "cpu_seconds", "gpu_seconds", "charged_millis", "refunded_millis")


class _Month(NamedTuple):
    stamp: int
    affiliations: Affiliations
    days: list[Group]


class GroupDays:
    """It remembers each month, and reads it again once its totals or the registry have changed."""

    def __init__(self, books: Books) -> None:
        self._books = books
        self._months: dict[str, _Month] = {}

    def of_last(self, days: int) -> Iterator[Group]:
        """Yields the days of every month that reaches into the last days."""
        policy = self._books.policy()
        first = month_text(self._books.today(policy) - days + 1)
        stamps = {month: stamp for month, stamp in self._books.store.month_stamps().items() if month >= first}
        self._months = {month: known for month, known in self._months.items() if month in stamps}
        for month, stamp in stamps.items():
            known = self._months.get(month)
            if not (known and known.stamp == stamp and known.affiliations is policy.affiliations):
                by_date = map_reduce(self._documents(policy, month), lambda document: document["date"])
                known = self._months[month] = _Month(
                    stamp, policy.affiliations, [*map(_packed, by_date.values())]
                )
            yield from known.days

    def _documents(self, policy: Policy, month: str) -> Iterator[Document]:
        @cache
        def affiliation(day: int, project: str, login: str = "") -> tuple[Any, ...]:
            group, experiment, labels = policy.affiliations.on(project, day, login)
            return group, experiment, tuple(sorted(map("=".join, labels.items())))

        scope, size = Scope(first_day=days_of(month)[0], last_day=days_of(month)[-1]), len(_SPLIT)
        totals = self._books.store.totals(scope, [*_SPLIT, *payer_dimensions(policy)], _MEASURES)
        lines = summed(
            ((*key[:size], *affiliation(key[0], *key[size:])), sums[: len(_MEASURES)])
            for key, sums in totals.items()
        )
        for (day, *split, group, experiment, labels), (*counts, charged, refunded) in sorted(lines.items()):
            yield {
                "date": day_text(day),
                **dict(zip(_SPLIT[1:], split, strict=True)),
                "group": group or None,
                "experiment": experiment or None,
                "labels": labels,
                **dict(zip(_MEASURES, counts, strict=False)),
                "charged_hours": charged / MILLIS_PER_HOUR,
                "refunded_hours": refunded / MILLIS_PER_HOUR,
            }


def _packed(documents: list[Document]) -> Group:
    """A year of documents would take too much memory as they are."""
    return Group(
        digest(documents), len(documents), partial(_unpacked, zlib.compress(msgspec.json.encode(documents)))
    )


def _unpacked(packed: bytes) -> dict[str, Document]:
    documents = msgspec.json.decode(zlib.decompress(packed))
    return {f"{document['date']}/{place}": document for place, document in enumerate(documents)}
