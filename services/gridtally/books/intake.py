"""The two stages that usage goes through. Embedded mode calls them in turn; Faust agents run one each."""

from collections.abc import Sequence
from typing import TypeVar

from google.protobuf.message import DecodeError

from gridtally.books import ledger, sources
from gridtally.books.books import Books
from gridtally.books.rejects import hold_rejects
from gridtally.books.store import Doc
from gridtally.core.days import FIRST_DAY, LAST_DAY
from gridtally.core.merge import merge, same_facts
from gridtally.core.soundness import fault, source_fault
from gridtally_probe.batching import bounded, set_aside
from gridtally_probe.reading import FORMAT_VERSION, run_key
from gridtally_probe.wire.charges_pb2 import ChargeBatch, Run
from gridtally_probe.wire.ingest_pb2 import Receipt
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch, UsageRecord

RECEIPT = "receipt"
REASONS_SHOWN = 5

Batch = TypeVar("Batch", UsageBatch, ChargeBatch)


def decode_usage(raw: bytes, place: str) -> UsageBatch:
    return _decoded(UsageBatch, raw, place)


def decode_charges(raw: bytes, place: str) -> ChargeBatch:
    batch = _decoded(ChargeBatch, raw, place)
    for run in batch.runs:
        price = run.price
        days = [price.first_day, price.last_day, *(part.day for part in price.slices)]
        if (
            fault(run.record)
            or run.left
            or not (0 < len(price.project) <= 100 and FIRST_DAY <= min(days) <= max(days) <= LAST_DAY)
        ):
            return _rejected(ChargeBatch, raw, place, "it holds a run that no rater wrote")
    return batch


def _decoded(kind: type[Batch], raw: bytes, place: str) -> Batch:
    try:
        batch = kind.FromString(raw)
    except DecodeError:
        return _rejected(kind, raw, place, f"not a protobuf {kind.__name__}")
    if batch.format_version != FORMAT_VERSION:
        return _rejected(
            kind, raw, place, f"format {batch.format_version}; this Gridtally reads {FORMAT_VERSION}"
        )
    return batch


def _rejected(kind: type[Batch], raw: bytes, place: str, reason: str) -> Batch:
    reject = bounded(Reject(place=place, reason=reason, content=raw, content_format=kind.__name__))
    return kind(format_version=FORMAT_VERSION, rejects=[reject])


def rate(books: Books, batch: UsageBatch) -> ChargeBatch:
    pricer = books.pricer()
    imports = [batch.import_id] if batch.import_id else []
    charges = ChargeBatch(format_version=FORMAT_VERSION, import_id=batch.import_id, number=batch.number)
    charges.rejects.extend(map(bounded, batch.rejects))
    blank, add = Run(journal_number=pricer.policy.number, imports=imports), charges.runs.add
    for record in batch.records[:]:
        if reason := fault(record):
            charges.rejects.append(bounded(set_aside(record, reason)))
        else:
            record, run = pricer.admitted(record), add()
            run.CopyFrom(blank)
            run.record.CopyFrom(record)
            pricer.fill_in(run.price, record, imports)
    if batch.HasField("heartbeat"):
        charges.heartbeat.CopyFrom(batch.heartbeat)
    if batch.HasField("snapshot"):
        charges.snapshot.CopyFrom(batch.snapshot)
    return charges


def book(books: Books, batches: Sequence[ChargeBatch]) -> list[Receipt]:
    """Returns each batch's receipt once every effect is durable. Repeating it changes nothing."""
    keyed = [_keyed(batch) for batch in batches]
    with books.store.transaction():
        revisions = ledger.update(books, _by_key(keyed))
        hold_rejects(books, [(reject, batch.import_id) for batch in batches for reject in batch.rejects])
        for batch in batches:
            if not source_fault(batch.heartbeat.site, batch.heartbeat.cluster):
                sources.note_heartbeat(books, batch.heartbeat)
            if not source_fault(batch.snapshot.site, batch.snapshot.cluster):
                sources.note_snapshot(books, batch.snapshot)
        seen: dict[str, UsageRecord] = {}
        receipts = [
            _receipt(batch, runs, revisions, seen) for batch, runs in zip(batches, keyed, strict=True)
        ]
        awaited = [
            Doc(receipt_id(batch.import_id, batch.number), receipt.SerializeToString())
            for batch, receipt in zip(batches, receipts, strict=True)
            if batch.import_id
        ]
        books.store.put(RECEIPT, awaited)
    return receipts


def take_in(books: Books, batch: UsageBatch) -> Receipt:
    """The embedded transport."""
    return book(books, [rate(books, batch)])[0]


def rehearse(books: Books, batch: UsageBatch) -> Receipt:
    """The receipt that the batch would get."""
    charges, pricer = rate(books, batch), books.pricer()
    runs = _keyed(charges)
    held = {key: each.run for key, each in books.store.get_runs({key for key, _ in runs}).items()}
    revisions = {
        key: ledger.Revision(held.get(key), after)
        for key, reports in _by_key([runs]).items()
        if (after := ledger.applied(pricer, held.get(key), reports))
    }
    return _receipt(charges, runs, revisions, {})


def _keyed(batch: ChargeBatch) -> list[tuple[str, Run]]:
    return [(run_key(run.record), run) for run in batch.runs[:]]


def _by_key(keyed: list[list[tuple[str, Run]]]) -> dict[str, list[Run]]:
    reports: dict[str, list[Run]] = {}
    for runs in keyed:
        for key, run in runs:
            reports.setdefault(key, []).append(run)
    return reports


def receipt_id(import_id: int, number: int) -> str:
    return f"{import_id:x}/{number}"


def _receipt(
    batch: ChargeBatch,
    runs: list[tuple[str, Run]],
    revisions: dict[str, ledger.Revision],
    seen: dict[str, UsageRecord],
) -> Receipt:
    reasons = [f"{reject.place}: {reject.reason}" for reject in batch.rejects]
    accepted = repeated = flagged = 0
    for key, report in runs:
        before, after = revisions[key]
        price = after.price
        known = seen.get(key)
        if known is None and before is not None and before.price.void == price.void:
            known = before.record
        seen[key] = report.record if known is None or known == report.record else merge(known, report.record)
        if price.set_aside:
            reasons.append(f"job {report.record.job_id}: {price.set_aside}")
        elif known is not None and same_facts(known, seen[key]):
            repeated += 1
        else:
            accepted += 1
            flagged += bool(price.flags)
    return Receipt(
        number=batch.number,
        accepted=accepted,
        repeated=repeated,
        set_aside=len(reasons),
        flagged=flagged,
        reasons=reasons[:REASONS_SHOWN],
    )
