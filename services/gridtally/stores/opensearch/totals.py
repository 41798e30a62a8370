"""Totals without transactions: recomputed from the runs, and written with compare-and-set.

A write succeeds only if nobody wrote that total since we read its version, and we aggregate after that
read. So each line includes all that it did before, however late or stale its writer is.
"""

import hashlib
import time
from collections.abc import Iterable
from itertools import compress, islice
from typing import NamedTuple

from more_itertools import constrained_batches

from gridtally.ledger.totals.daily import SPENDING_SUMS, DailyTotalKey, ProjectDay, Sums, Touched
from gridtally.ledger.totals.run_totals import Amounts, summed
from gridtally.stores.opensearch.aggregating import Aggregator, day_id, decode_line, encode_line
from gridtally.stores.opensearch.cluster import Cluster, Found, Json, conditional
from gridtally.stores.opensearch.spending import Spending, month_document, month_id, revisions_in
from gridtally.values.amounts import MILLIS_PER_HOUR
from gridtally.values.days import day_text, month_text

USERS_AT_ONCE = 4000
"""Days are added up in groups that have about this many users in all, which bounds the memory."""
USERS_OF_UNKNOWN = 10
MANY_LINES = 20
"""From here, a total is recomputed only for the users whose runs were written."""
MAX_CLAUSES = 200
"""Each such total adds two to a query, and OpenSearch takes 1,024."""
_SPENDING = slice(Sums._fields.index(SPENDING_SUMS[0]), Sums._fields.index(SPENDING_SUMS[-1]) + 1)
_ALWAYS_PUBLISHED = Sums._fields.index("held_millis")
"""Later measures are left out of a flat line where they are zero."""


class Total(NamedTuple):
    revision: int
    """Rises with each write, even after the index was deleted."""
    lines: dict[str, list[int]]
    """Each encoded line has its sums up to the last that is not zero, and then the revision of those."""


class Totals:
    def __init__(self, cluster: Cluster, prefix: str, spending: Spending) -> None:
        self._cluster, self._spending = cluster, spending
        self._aggregator, self._totals = Aggregator(cluster, f"{prefix}-runs-*"), f"{prefix}-totals"
        self._daily, self._balances = f"{prefix}-daily", f"{prefix}-balances"

    def settle(self, days: Touched, *, distrust: bool = False) -> None:
        def users_of(day: ProjectDay) -> int:
            return len(days[day] or ()) + 1 if days[day] else USERS_OF_UNKNOWN

        for group in constrained_batches(sorted(days), USERS_AT_ONCE, get_len=users_of, strict=False):
            pending = list(group)
            published = self._published_lines(pending) if distrust else None
            while pending:
                written = self._recompute(pending, days, published)
                self._publish(written)
                pending = [day for day in pending if day not in written]

    def forget(self, days: list[ProjectDay], user: str) -> None:
        """Drops the user's empty lines, which otherwise stay so that a stale writer cannot refill them."""
        self.settle(dict.fromkeys(days), distrust=True)
        while days:
            known = self._cluster.get([(self._totals, day_id(*day)) for day in days])
            writes: list[tuple[Json, Json | None]] = []
            deletes: list[tuple[Json, Json | None]] = []
            for day, found in zip(days, known, strict=True):
                revision, pairs = found.source["revision"] if found else 0, _pairs(found)
                gone = {
                    line for line, values in pairs if decode_line(line).user == user and not any(values[:-1])
                }
                kept = {
                    "revision": revision + 1,
                    "lines": {"pairs": [each for each in pairs if each[0] not in gone]},
                }
                writes.append((conditional(self._totals, day_id(*day), found and found.version), kept))
                deletes += [({"delete": self._flat_target(line, revision + 1)}, None) for line in gone]
            written = self._cluster.bulk(writes)
            self._cluster.bulk(deletes)
            days = [day for day, done in zip(days, written, strict=True) if not done]

    def _recompute(
        self, days: list[ProjectDay], users: Touched, published: dict[ProjectDay, list[str]] | None
    ) -> dict[ProjectDay, Total]:
        held = self._cluster.get([(self._totals, day_id(*day)) for day in days])
        known = dict(zip(days, held, strict=True))
        large = (day for day in days if len(_pairs(known[day])) >= MANY_LINES)
        only = dict(islice(((day, named) for day in large if (named := users[day])), MAX_CLAUSES))
        sums = self._aggregator.lines(days, only)
        totals, writes = [], []
        for day, found in known.items():
            lines = dict(_pairs(found))
            revision = max(found.source["revision"] + 1 if found else 0, time.time_ns() // 1000)
            fresh = sums.get(day, {})
            for line in {*lines, *fresh, *(published.get(day, ()) if published else ())}:
                if day not in only or decode_line(line).user in only[day]:
                    values = fresh.get(line, [])
                    if published is not None or line not in lines or lines[line][:-1] != values:
                        lines[line] = [*values, revision]
            totals.append(Total(revision, lines))
            # Even when nothing changed: that is what turns a stale writer away.
            action = conditional(self._totals, day_id(*day), found and found.version)
            writes.append((action, {"revision": revision, "lines": {"pairs": list(lines.items())}}))
        written = self._cluster.bulk(writes)
        return {day: total for day, total, done in zip(days, totals, written, strict=True) if done}

    def _publish(self, totals: dict[ProjectDay, Total]) -> None:
        """The flat lines, then the balance, which so records up to which revision the lines are out."""
        months: dict[tuple[str, str], dict[int, Total]] = {}
        for (project, day), total in totals.items():
            months.setdefault((project, month_text(day)), {})[day] = total
        pending = list(months)
        known = self._read_months(pending)
        flat = []
        for month, found in zip(pending, known, strict=True):
            out = revisions_in(found and found.source)
            for day, total in months[month].items():
                since = out.get(day, 0)
                flat += [
                    self._flat(line, values) for line, values in total.lines.items() if values[-1] > since
                ]
        self._cluster.bulk(flat)
        while pending:
            writes = [
                self._balance(month, months[month], found)
                for month, found in zip(pending, known, strict=True)
            ]
            self._spending.months(
                {f"{body['month']}/{name}" for _, body in writes for name in body["categories"]}
            )
            pending = [
                month for month, done in zip(pending, self._cluster.bulk(writes), strict=True) if not done
            ]
            known = self._read_months(pending)

    def _read_months(self, months: list[tuple[str, str]]) -> list[Found | None]:
        return self._cluster.get([(self._balances, month_id(*month)) for month in months])

    def _flat_target(self, encoded: str, revision: int) -> Json:
        doc_id = hashlib.blake2b(encoded.encode(), digest_size=15).hexdigest()
        return {"_index": self._daily, "_id": doc_id, "version": revision, "version_type": "external"}

    def _flat(self, encoded: str, values: list[int]) -> tuple[Json, Json]:
        line, sums = decode_line(encoded), Sums(*values[:-1])
        document: Json = dict(zip(DailyTotalKey._fields, line, strict=True))
        document.update(zip(Sums._fields[:_ALWAYS_PUBLISHED], sums, strict=False))
        document.update(compress(zip(Sums._fields, values[:-1], strict=False), values))
        document["date"] = date = day_text(line.day)
        document["month"] = date[:7]
        document["charged_hours"] = sums.charged_millis / MILLIS_PER_HOUR
        document["refunded_hours"] = sums.refunded_millis / MILLIS_PER_HOUR
        return {"index": self._flat_target(encoded, values[-1])}, document

    def _balance(
        self, key: tuple[str, str], totals: dict[int, Total], found: Found | None
    ) -> tuple[Json, Json]:
        days = {day: (total.revision, _spends(total)) for day, total in totals.items()}
        body = month_document(*key, found and found.source, days)
        return conditional(self._balances, month_id(*key), found and found.version), body

    def _published_lines(self, days: Iterable[ProjectDay]) -> dict[ProjectDay, list[str]]:
        """The flat lines that exist, whatever the totals remember."""
        wanted = set(days)
        filters: list[Json] = [
            {"terms": {"project": sorted({project for project, _ in wanted})}},
            {"terms": {"day": sorted({day for _, day in wanted})}},
        ]
        order = [
            {name: {"missing": "" if name in DailyTotalKey._field_defaults else "_last"}}
            for name in DailyTotalKey._fields
        ]
        self._cluster.refresh(self._daily)
        found: dict[ProjectDay, list[str]] = {}
        for hit in self._cluster.hits(self._daily, filters, order, size=5000):
            line = DailyTotalKey._make(hit["_source"].get(name, "") for name in DailyTotalKey._fields)
            if (line.project, line.day) in wanted:
                found.setdefault((line.project, line.day), []).append(encode_line(line))
        return found


def _pairs(total: Found | None) -> list[tuple[str, list[int]]]:
    return total.source["lines"]["pairs"] if total else []


def _spends(total: Total) -> dict[tuple[str, str], Amounts]:
    """Charges, refunds and holds, by category and site."""
    lines = zip(map(decode_line, total.lines), total.lines.values(), strict=True)
    by_key = summed(((line.category, line.site), values[:-1][_SPENDING]) for line, values in lines)
    return {key: (*amounts, 0, 0, 0)[: len(SPENDING_SUMS)] for key, amounts in by_key.items()}
