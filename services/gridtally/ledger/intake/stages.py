"""The two stages that usage goes through. Embedded mode calls them in turn; Faust agents run one each."""

from collections.abc import Sequence
from typing import TypeVar

from google.protobuf.message import DecodeError

from gridtally.ledger import posting
from gridtally.ledger.books import Books
from gridtally.ledger.documents import message_kind
from gridtally.ledger.erasure.messages import apply_erasures_to_message
from gridtally.ledger.intake import heartbeats
from gridtally.ledger.intake.associations import store_associations, without_erased
from gridtally.ledger.intake.format_1 import upgraded_record
from gridtally.ledger.intake.receipts import RECEIPTS, Receipts, receipt_id
from gridtally.ledger.intake.rejects import store_rejects
from gridtally.ledger.intake.site_names import parts_of, use_canonical_sites
from gridtally.ledger.intake.validation import record_fault, source_fault
from gridtally.values.days import FIRST_DAY, LAST_DAY
from gridtally_probe.batching import reject_record, truncate_reject
from gridtally_probe.reading import FORMAT_VERSION, READABLE_FORMATS, run_key
from gridtally_probe.wire.admin_pb2 import Import
from gridtally_probe.wire.charges_pb2 import ChargeBatch, Run
from gridtally_probe.wire.ingest_pb2 import Receipt
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch

IMPORTS = message_kind("import", Import)
CLOCK_SLACK_SECONDS = 2 * 86_400
"""A wrong clock or time zone explains this much of the future."""
_NEXT_IMPORT = 2**63
"""The id and number of an import that is only tried out."""

Batch = TypeVar("Batch", UsageBatch, ChargeBatch)


def decode_usage(raw: bytes, place: str, site: str = "") -> UsageBatch:
    """A message that cannot be read is set aside under the site that sent it."""
    return _decoded(UsageBatch, raw, place, site)


def decode_charges(raw: bytes, place: str) -> ChargeBatch:
    batch = _decoded(ChargeBatch, raw, place)
    for run in batch.runs:
        price = run.price
        days = [price.first_day, price.last_day, *(part.day for part in price.slices)]
        if (
            record_fault(run.record)
            or any((run.left, run.reports, run.other_keys, run.joined_to))
            or not (0 < len(price.project) <= 100 and FIRST_DAY <= min(days) <= max(days) <= LAST_DAY)
        ):
            return _rejected(ChargeBatch, raw, place, "it holds a run that no rater wrote")
    return batch


def usage_in(charges: ChargeBatch) -> UsageBatch:
    """What the rater was given, so that the charges of an earlier release can be rated again."""
    batch = UsageBatch(
        format_version=charges.format_version,
        records=[run.record for run in charges.runs],
        rejects=charges.rejects,
        import_id=charges.import_id,
        number=charges.number,
    )
    for name in ("heartbeat", "snapshot", "associations"):
        if charges.HasField(name):
            getattr(batch, name).CopyFrom(getattr(charges, name))
    return batch


def _decoded(kind: type[Batch], raw: bytes, place: str, site: str = "") -> Batch:
    try:
        batch = kind.FromString(raw)
    except DecodeError:
        return _rejected(kind, raw, place, f"not a protobuf {kind.__name__}", site)
    if batch.format_version not in READABLE_FORMATS:
        reason = f"format {batch.format_version}; this Gridtally reads up to {FORMAT_VERSION}"
        return _rejected(kind, raw, place, reason, site)
    return batch


def _rejected(kind: type[Batch], raw: bytes, place: str, reason: str, site: str = "") -> Batch:
    reject = truncate_reject(
        Reject(site=site, place=place, reason=reason, content=raw, content_format=kind.__name__)
    )
    return kind(format_version=FORMAT_VERSION, rejects=[reject])


def rate(books: Books, batch: UsageBatch) -> ChargeBatch:
    pricer = books.pricer()
    use_canonical_sites(books, pricer.policy, parts_of(batch))
    imports = [batch.import_id] if batch.import_id else []
    charges = ChargeBatch(format_version=FORMAT_VERSION, import_id=batch.import_id, number=batch.number)
    charges.rejects.extend(map(truncate_reject, batch.rejects))
    blank, add = Run(journal_number=pricer.policy.number, imports=imports), charges.runs.add
    for details in IMPORTS.get_many(books.store, [f"{import_id:x}" for import_id in imports]).values():
        blank.import_number = details.number
    future, is_format_1 = books.now() + CLOCK_SLACK_SECONDS, batch.format_version == 1
    for record in batch.records[:]:
        if reason := record_fault(record):
            charges.rejects.append(truncate_reject(reject_record(record, reason, batch.format_version)))
        else:
            if is_format_1:
                record = upgraded_record(record, pricer.tariff(record.site).zone)
            record, run = pricer.admitted(record), add()
            run.CopyFrom(blank)
            run.record.CopyFrom(record)
            if record.attempts[-1].end_time > future:
                run.record.flags.append("it was dated in the future when it was reported")
            pricer.fill_in(run.price, run)
    if batch.HasField("heartbeat"):
        charges.heartbeat.CopyFrom(batch.heartbeat)
    if batch.HasField("snapshot"):
        charges.snapshot.CopyFrom(batch.snapshot)
    if batch.HasField("associations"):
        charges.associations.CopyFrom(without_erased(pricer.policy, batch.associations))
    return charges


def book(books: Books, batches: Sequence[ChargeBatch]) -> list[Receipt]:
    """Returns each batch's receipt once every effect is durable. Repeating it changes nothing."""
    keyed = [_keyed(batch) for batch in batches]
    with books.store.transaction():
        revisions = posting.update(books, _by_key(keyed))
        store_rejects(books, [(reject, batch.import_id) for batch in batches for reject in batch.rejects])
        for batch in batches:
            if not source_fault(batch.heartbeat.site, batch.heartbeat.cluster):
                heartbeats.store_heartbeat(books, batch.heartbeat)
            if not source_fault(batch.snapshot.site, batch.snapshot.cluster):
                heartbeats.store_snapshot(books, batch.snapshot)
            if not source_fault(batch.associations.site, batch.associations.cluster):
                store_associations(books, batch.associations)
        writer = Receipts(revisions)
        receipts = [writer.of(batch, runs) for batch, runs in zip(batches, keyed, strict=True)]
        awaited = {
            receipt_id(batch.import_id, batch.number): apply_erasures_to_message(
                books.policy().erased, receipt
            )
            for batch, receipt in zip(batches, receipts, strict=True)
            if batch.import_id
        }
        RECEIPTS.create(books.store, awaited)  # The receipt of a replay would call every record a repeat.
    return receipts


def take_in(books: Books, batch: UsageBatch) -> Receipt:
    """The embedded transport."""
    return book(books, [rate(books, batch)])[0]


def dry_run(books: Books, batch: UsageBatch) -> Receipt:
    """The receipt that the batch would get."""
    charges = rate(books, batch)
    for run in charges.runs:
        run.imports[:], run.import_number = [_NEXT_IMPORT], _NEXT_IMPORT
    runs = _keyed(charges)
    return Receipts(posting.dry_run(books, _by_key([runs]))).of(charges, runs)


def _keyed(batch: ChargeBatch) -> list[tuple[str, Run]]:
    return [(run_key(run.record), run) for run in batch.runs[:]]


def _by_key(keyed: list[list[tuple[str, Run]]]) -> dict[str, list[Run]]:
    reports: dict[str, list[Run]] = {}
    for runs in keyed:
        for key, run in runs:
            reports.setdefault(key, []).append(run)
    return reports
