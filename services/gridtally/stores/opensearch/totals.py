"""Keeps totals right without transactions: it recomputes them from the runs, and uses compare-and-set.

A write succeeds only if nobody wrote that total since we read its version, and we aggregate after that
read. So each line includes all that it did before, however late or stale its writer is.
"""

import hashlib
import time
from itertools import compress, islice
from typing import NamedTuple

from more_itertools import constrained_batches

from gridtally.ledger.totals.daily import CHARGES, SPENDING_SUMS, DailyTotalKey, ProjectDay, Sums, Touched
from gridtally.ledger.totals.run_totals import Amounts, summed
from gridtally.stores.opensearch.aggregating import Aggregator, capped, day_id, decode_line, encode_line
from gridtally.stores.opensearch.cluster import Cluster, Json, StoredDocument, conditional
from gridtally.stores.opensearch.spending import Spending, month_document, month_id, revisions_in
from gridtally.values.amounts import MILLIS_PER_HOUR
from gridtally.values.days import day_text, month_text

USERS_AT_ONCE = 4000
"""Days are added up in groups that have about this many users in all, which bounds the memory."""
USERS_OF_UNKNOWN = 10
"""A day that does not name its users counts as having this many."""
MANY_LINES = 20
"""A total with at least this many lines is recomputed only for the users whose runs were written."""
MAX_CLAUSES = 200
"""Each such total adds two clauses to a query, and OpenSearch allows 1,024."""
_ALWAYS_PUBLISHED = Sums._fields.index("held_millis")
"""Later measures are left out of a flat line where they are zero."""


class Line(NamedTuple):
    sums: list[int]
    """These are the fields of Sums, up to the last that is not zero."""
    revision: int
    """The sums last changed at this revision of their total."""


class Total(NamedTuple):
    """A total has the lines of one project and day, each under its encoded key."""

    revision: int
    """This rises with each write, even after the index was deleted."""
    lines: dict[str, Line]

    @classmethod
    def read(cls, document: StoredDocument | None) -> "Total":
        if not document:
            return cls(0, {})
        pairs = document.source["lines"]["pairs"]
        return cls(
            document.source["revision"], {key: Line(sums, revision) for key, (*sums, revision) in pairs}
        )

    def as_document(self) -> Json:
        pairs = [(key, [*line.sums, line.revision]) for key, line in self.lines.items()]
        return {"revision": self.revision, "lines": {"pairs": pairs}}


class Totals:
    def __init__(self, cluster: Cluster, prefix: str, spending: Spending) -> None:
        self._cluster, self._spending = cluster, spending
        self._aggregator, self._totals = Aggregator(cluster, f"{prefix}-runs-*"), f"{prefix}-totals"
        self._daily, self._balances = f"{prefix}-daily", f"{prefix}-balances"

    def settle(self, days: Touched, *, distrust: bool = False, forget: str | None = None) -> None:
        """A line that becomes empty stays, so that a stale writer cannot refill it.

        With `distrust`, flat lines that the totals do not know are deleted. So are the empty lines of the
        user to `forget`.
        """

        def users_of(day: ProjectDay) -> int:
            return len(days[day] or ()) + 1 if days[day] else USERS_OF_UNKNOWN

        for group in constrained_batches(sorted(days), USERS_AT_ONCE, get_len=users_of, strict=False):
            pending = list(group)
            while pending:
                written = self._recompute(pending, days, distrust, forget)
                if distrust:
                    self._delete_strays(written)
                self._publish(written)
                pending = [day for day in pending if day not in written]

    def _read_totals(self, days: list[ProjectDay]) -> dict[ProjectDay, StoredDocument | None]:
        return dict(zip(days, self._cluster.get([(self._totals, day_id(*day)) for day in days]), strict=True))

    def _replacing(self, day: ProjectDay, old: StoredDocument | None, total: Total) -> tuple[Json, Json]:
        return conditional(self._totals, day_id(*day), old and old.version), total.as_document()

    def _recompute(
        self, days: list[ProjectDay], users: Touched, distrust: bool, forget: str | None
    ) -> dict[ProjectDay, Total]:
        """Returns the totals that it has written. Another writer came first with the others."""
        documents = self._read_totals(days)
        totals = {day: Total.read(document) for day, document in documents.items()}
        large = (day for day in days if len(totals[day].lines) >= MANY_LINES)
        only = dict(islice(((day, named) for day in large if (named := users[day])), MAX_CLAUSES))
        sums_by_day = self._aggregator.lines(days, only)
        for day, (old_revision, lines) in totals.items():
            revision = max(old_revision + 1, time.time_ns() // 1000)
            fresh = sums_by_day.get(day, {})
            for key in {*lines, *fresh}:
                if day not in only or decode_line(key).user in only[day]:
                    sums = fresh.get(key, [])
                    if forget is not None and not any(sums) and decode_line(key).user == forget:
                        lines.pop(key, None)
                    elif distrust or key not in lines or lines[key].sums != sums:
                        lines[key] = Line(sums, revision)
            totals[day] = Total(revision, lines)
        # An unchanged total is written too, because that is what turns a stale writer away.
        written = self._cluster.bulk([self._replacing(day, documents[day], totals[day]) for day in days])
        return {day: totals[day] for day in compress(days, written)}

    def _publish(self, totals: dict[ProjectDay, Total]) -> None:
        """Writes the changed flat lines, and then the balances, whose revisions say which lines are out."""
        months: dict[tuple[str, str], dict[int, Total]] = {}
        for (project, day), total in totals.items():
            months.setdefault((project, month_text(day)), {})[day] = total
        pending = list(months)
        documents = self._read_months(pending)
        flat = []
        for month, document in zip(pending, documents, strict=True):
            published = revisions_in(document and document.source)
            for day, total in months[month].items():
                since = published.get(day, 0)
                flat += [self._flat(key, line) for key, line in total.lines.items() if line.revision > since]
        self._cluster.bulk(flat)
        while pending:
            writes = [
                self._balance(month, months[month], document)
                for month, document in zip(pending, documents, strict=True)
            ]
            self._spending.months(
                {f"{body['month']}/{name}" for _, body in writes for name in body["categories"]}
            )
            pending = [
                month for month, done in zip(pending, self._cluster.bulk(writes), strict=True) if not done
            ]
            documents = self._read_months(pending)

    def _read_months(self, months: list[tuple[str, str]]) -> list[StoredDocument | None]:
        return self._cluster.get([(self._balances, month_id(*month)) for month in months])

    def _flat_target(self, encoded: str, revision: int) -> Json:
        doc_id = hashlib.blake2b(encoded.encode(), digest_size=15).hexdigest()
        return {"_index": self._daily, "_id": doc_id, "version": revision, "version_type": "external"}

    def _flat(self, encoded: str, line: Line) -> tuple[Json, Json]:
        key, sums = decode_line(encoded), Sums(*line.sums)
        document: Json = dict(zip(DailyTotalKey._fields, key, strict=True))
        document.update(zip(Sums._fields[:_ALWAYS_PUBLISHED], sums, strict=False))
        document.update(compress(zip(Sums._fields, line.sums, strict=False), line.sums))
        document["date"] = date = day_text(key.day)
        document["month"] = date[:7]
        document["charged_hours"] = sums.charged_millis / MILLIS_PER_HOUR
        document["refunded_hours"] = sums.refunded_millis / MILLIS_PER_HOUR
        return {"index": self._flat_target(encoded, line.revision)}, document

    def _balance(
        self, key: tuple[str, str], totals: dict[int, Total], old: StoredDocument | None
    ) -> tuple[Json, Json]:
        days = {day: (total.revision, _spends(total)) for day, total in totals.items()}
        body = month_document(*key, old and old.source, days)
        return conditional(self._balances, month_id(*key), old and old.version), body

    def _delete_strays(self, totals: dict[ProjectDay, Total]) -> None:
        """Deletes the flat lines that these totals lack. One that a later writer has added outranks this."""
        filters: list[Json] = [
            {"terms": {"project": sorted({project for project, _ in totals})}},
            {"terms": {"day": sorted({day for _, day in totals})}},
        ]
        order = [
            {name: {"missing": "" if name in DailyTotalKey._field_defaults else "_last"}}
            for name in DailyTotalKey._fields
        ]
        self._cluster.refresh(self._daily)
        deletes: list[tuple[Json, Json | None]] = []
        for hit in self._cluster.hits(self._daily, filters, order, size=5000):
            line = DailyTotalKey._make(hit["_source"].get(name, "") for name in DailyTotalKey._fields)
            total, key = totals.get((line.project, line.day)), encode_line(line)
            if total and key not in total.lines:
                deletes.append(({"delete": self._flat_target(key, total.revision)}, None))
        self._cluster.bulk(deletes)


def _spends(total: Total) -> dict[tuple[str, str], Amounts]:
    """Returns the charges, refunds and holds of each category and site."""
    lines = zip(map(decode_line, total.lines), total.lines.values(), strict=True)
    by_key = summed(((key.category, key.site), line.sums[CHARGES]) for key, line in lines)
    return {key: (*capped(amounts), 0, 0, 0)[: len(SPENDING_SUMS)] for key, amounts in by_key.items()}
