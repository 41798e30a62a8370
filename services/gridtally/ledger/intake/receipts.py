"""Tells a sender what became of each record of its batch."""

import uuid
from collections.abc import Iterator, Mapping, Sequence, Sized

from more_itertools import split_into

from gridtally.ledger.books import Books
from gridtally.ledger.documents import message_kind
from gridtally.ledger.erasure.messages import apply_erasures_to_message
from gridtally.ledger.joining.join import same_facts
from gridtally.ledger.joining.reported_values import PAYER_FIELDS, ReportedValues, add_report, winning_values
from gridtally.ledger.packed_runs import PackedRun, unpack_run
from gridtally.ledger.posting import Posted
from gridtally.ledger.progress import PROGRESS, read_progress
from gridtally.ledger.runs import reports_of
from gridtally.values.days import day_text
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.ingest_pb2 import Receipt
from gridtally_probe.wire.usage_pb2 import UsageBatch, UsageRecord

RECEIPTS = message_kind("receipt", Receipt)
EXAMPLES_SHOWN = 5
KEPT_DAYS = 2
IMPORTED = "imported"
"""This note of progress changes whenever batches of an import have been booked."""


def receipt_id(import_id: int, number: int) -> str:
    return f"{import_id:x}/{number}"


def store_receipts(books: Books, receipts: Mapping[str, Receipt]) -> None:
    """A receipt that exists stays as it is, because that of a replay would call every record a repeat."""
    store, erased = books.store, books.policy().erased
    # A conflict means that another process has just changed the note, which is as good.
    store.put(PROGRESS, [read_progress(store, IMPORTED)._replace(body=uuid.uuid4().bytes)])
    clean = {name: apply_erasures_to_message(erased, receipt) for name, receipt in receipts.items()}
    RECEIPTS.create(store, clean, tag=day_text(books.now() // 86_400))


def drop_old_receipts(books: Books) -> None:
    oldest = day_text(books.now() // 86_400 - KEPT_DAYS)
    RECEIPTS.delete(books.store, [doc.id for doc in books.store.scan(RECEIPTS.name) if doc.tag < oldest])


def receipts_of(posted: Posted, batches: Sequence[tuple[Sized, UsageBatch]]) -> list[Receipt]:
    """Each batch comes as the records that were posted, and the rest."""
    reports = split_into(posted.reports, [len(records) for records, _ in batches])
    return list(map(_Receipts(posted).of, [rest for _, rest in batches], reports))


class _Receipts:
    """Writes the receipts of batches that the ledger has booked together. Give it the batches in order."""

    def __init__(self, posted: Posted) -> None:
        self._repeats, self._revisions = posted.repeats, posted.revisions
        revisions = posted.revisions
        self._known: dict[str, list[Run]] = {}
        """Each job's key has what was stored of it before, or else its first report."""
        self._statements: dict[str, ReportedValues] = {}
        self._stored: dict[str, Run] = {}
        for key, (before, after, _) in revisions.items():
            home = after.joined_to or key
            if before and not before.joined_to and before.price.void == revisions[home].after.price.void:
                self._known.setdefault(home, []).append(before)
                self._stored[home] = before if key == home else self._stored.get(home, before)

    def of(self, batch: UsageBatch, reports: Sequence[PackedRun]) -> Receipt:
        reasons = [f"{reject.place}: {reject.reason}" for reject in batch.rejects]
        corrections: dict[str, str] = {}
        accepted = repeated = flagged = 0
        for report in reports:
            revision = self._revisions.get(report.key)
            home = revision and (revision.after.joined_to or report.key)
            run = self._revisions[home].packed if home else report
            standing = run.shape.standing
            if standing == "set aside":
                reasons.append(f"job {report.row.job_id}: {unpack_run(run).price.set_aside}")
            elif not self._is_news(home, unpack_run(report)) if home else report.key in self._repeats:
                repeated += 1
            else:
                accepted += 1
                flagged += standing == "flagged"
                if home and home in self._stored:
                    changes = _changes(self._stored[home].record, self._revisions[home].after.record)
                    if text := ", ".join(changes):
                        corrections[home] = f"job {run.row.job_id}: {text}"
        return Receipt(
            number=batch.number,
            accepted=accepted,
            repeated=repeated,
            set_aside=len(reasons),
            flagged=flagged,
            reasons=reasons[:EXAMPLES_SHOWN],
            corrected=len(corrections),
            corrections=list(corrections.values())[:EXAMPLES_SHOWN],
        )

    def _is_news(self, home: str, report: Run) -> bool:
        known = self._known.get(home)
        if known is None:
            self._known[home] = [report]
            return True
        if home in self._stored and same_facts(self._stored[home].record, self._revisions[home].after.record):
            return False
        if home not in self._statements:
            self._statements[home] = winning_values(earlier for run in known for earlier in reports_of(run))
        return add_report(self._statements[home], reports_of(report)[0])


def _changes(before: UsageRecord, after: UsageRecord) -> Iterator[str]:
    """Yields the values of a finished job that have changed. Filling in an unknown one is no correction."""
    old, new = _charged_values(before), _charged_values(after)
    for name, value in old.items() if before.finished else ():
        if value and value != new[name]:
            yield f"{name} {value} is now {new[name]}"


def _charged_values(record: UsageRecord) -> dict[str, object]:
    size = record.attempts[-1].allocated
    values = {name: getattr(record, name) for name in PAYER_FIELDS}
    return values | {"CPU count": size.cpus, "GPU count": size.gpus, "node count": size.nodes}
