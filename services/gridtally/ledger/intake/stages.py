"""The two stages that usage goes through: `check`, and then `book`.

Embedded mode calls them in turn. In streaming mode a Faust agent runs each, with Kafka between them.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from google.protobuf.message import DecodeError

from gridtally.ledger.books import Books
from gridtally.ledger.documents import message_kind
from gridtally.ledger.intake import heartbeats
from gridtally.ledger.intake.associations import store_associations, without_erased
from gridtally.ledger.intake.format_1 import upgraded_record
from gridtally.ledger.intake.receipts import receipts_of
from gridtally.ledger.intake.rejects import store_rejects
from gridtally.ledger.intake.site_names import parts_of, use_canonical_sites
from gridtally.ledger.intake.unsettled import Unsettled
from gridtally.ledger.intake.validation import packed_record_fault, record_fault, source_fault
from gridtally.ledger.packed_runs import History, history_of_report, unpack_run
from gridtally.ledger.posting import Posted, post
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.pricing.shape_pricer import shape_pricer
from gridtally.ledger.revising import preview_revisions
from gridtally.ledger.storage.booking import book_readings, take_readings
from gridtally_probe.batching import reject_record, truncate_reject
from gridtally_probe.packing import PackedRecord, pack, read_table, unpack, write_table
from gridtally_probe.reading import FORMAT_VERSION, READABLE_FORMATS
from gridtally_probe.wire.admin_pb2 import Import
from gridtally_probe.wire.charges_pb2 import ChargeBatch, Run
from gridtally_probe.wire.ingest_pb2 import Receipt
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch, UsageRecord

IMPORTS = message_kind("import", Import)
CLOCK_SLACK_SECONDS = 2 * 86_400
"""A wrong clock or time zone can date a job this far into the future."""
_FUTURE_FLAG = "it was dated in the future when it was reported"
_NEXT_IMPORT = 2**63
"""A dry run gives its import this id and number."""
_SINGLE_PARTS = ("heartbeat", "snapshot", "associations")


class CheckedBatch(NamedTuple):
    records: list[PackedRecord]
    """These are valid, and name no erased login."""
    rest: UsageBatch
    """This has all else: the rejects, the heartbeat, the import's id and so on."""

    def as_message(self) -> UsageBatch:
        batch = UsageBatch()
        batch.CopyFrom(self.rest)
        write_table(batch.table, self.records)
        return batch


def decode_usage(raw: bytes, place: str, site: str = "") -> UsageBatch:
    """A message that cannot be read is set aside under the site that sent it."""
    try:
        batch = UsageBatch.FromString(raw)
    except DecodeError:
        return _set_aside(raw, "UsageBatch", place, "not a protobuf UsageBatch", site)
    if batch.format_version not in READABLE_FORMATS:
        reason = f"format {batch.format_version}; this Gridtally reads up to {FORMAT_VERSION}"
        return _set_aside(raw, "UsageBatch", place, reason, site)
    return batch


def decode_charges(raw: bytes, place: str) -> UsageBatch:
    """Reads a message of the `charges` topic. In format 1 it held priced runs, whose prices are dropped."""
    try:
        charges = ChargeBatch.FromString(raw)
    except DecodeError:
        return _set_aside(raw, "ChargeBatch", place, "not a protobuf ChargeBatch")
    if charges.format_version != 1:
        return decode_usage(raw, place)
    records = [run.record for run in charges.runs]
    charges.ClearField("runs")
    batch = UsageBatch.FromString(charges.SerializeToString())  # Their other fields have the same numbers.
    batch.records.extend(records)
    return batch


def _set_aside(raw: bytes, content_format: str, place: str, reason: str, site: str = "") -> UsageBatch:
    reject = Reject(site=site, place=place, reason=reason, content=raw, content_format=content_format)
    return UsageBatch(format_version=FORMAT_VERSION, rejects=[truncate_reject(reject)])


def check(
    books: Books, pricer: Pricer, batch: UsageBatch, place: str = "a batch", site: str = ""
) -> CheckedBatch:
    """Sets aside the records that cannot be right. Checking its result again changes nothing."""
    use_canonical_sites(books, pricer.policy, parts_of(batch))
    rest = UsageBatch(format_version=FORMAT_VERSION, import_id=batch.import_id, number=batch.number)
    try:
        records = read_table(batch.table)
    except ValueError as error:
        rest.MergeFrom(_set_aside(batch.SerializeToString(), "UsageBatch", place, str(error), site))
        return CheckedBatch([], rest)
    rest.rejects.extend(map(truncate_reject, batch.rejects))
    for name in filter(batch.HasField, _SINGLE_PARTS):
        getattr(rest, name).CopyFrom(getattr(batch, name))
    if rest.HasField("associations"):
        rest.associations.CopyFrom(without_erased(pricer.policy, batch.associations))
    for record in batch.records:
        is_old = batch.format_version == 1 and not record_fault(record)
        records.append(pack(upgraded_record(record, pricer.tariff(record.site).zone) if is_old else record))

    future, of_erased = books.now() + CLOCK_SLACK_SECONDS, _shapes_of_erased(pricer, records)
    valid = []
    for packed in records:
        if reason := packed_record_fault(packed):
            reject = reject_record(unpack(packed.shape, packed.row), reason, batch.format_version)
            rest.rejects.append(truncate_reject(reject))
        elif packed.row.end_time > future or packed.shape in of_erased:
            record = pricer.apply_erasures(unpack(packed.shape, packed.row))
            if packed.row.end_time > future and _FUTURE_FLAG not in record.flags:
                record.flags.append(_FUTURE_FLAG)
            valid.append(pack(record))
        else:
            valid.append(packed)
    return CheckedBatch(valid, rest)


def _shapes_of_erased(pricer: Pricer, records: Sequence[PackedRecord]) -> set[bytes]:
    erased = pricer.policy.erased
    shapes = {record.shape for record in records} if erased else ()
    return {shape for shape in shapes if erased.erasures_of(UsageRecord.FromString(shape).user)}


def book(books: Books, batches: Sequence[UsageBatch], later: Unsettled | None = None) -> list[Receipt]:
    """Checks, prices and stores batches, and returns each one's receipt. Repeating it changes nothing.

    Every effect is then durable, except for those that it leaves in `later` for the caller to settle.
    """
    pricer = books.pricer()  # If an erasure comes after this, `post` notices.
    checked = [check(books, pricer, batch) for batch in batches]
    numbers = _import_numbers(books, batches)
    readings = [take_readings(batch.records) for batch in checked]  # The records that stay are jobs.
    jobs: list[tuple[PackedRecord, History]] = []
    for records, rest in checked:
        history = history_of_report(pricer.policy.number, rest.import_id, numbers[rest.import_id])
        jobs += [(record, history) for record in records]
    rests, unsettled = [batch.rest for batch in checked], later or Unsettled()
    with books.store.transaction():
        posted = post(books, pricer, jobs)
        _store_other_parts(books, rests)
        receipts = receipts_of(posted, checked)
        for rest, own_readings, receipt in zip(rests, readings, receipts, strict=True):
            book_readings(books, own_readings, rest.import_id, numbers[rest.import_id], receipt)
        unsettled.add(posted.days, zip(rests, receipts, strict=True))
        if not later:
            unsettled.settle(books)
    return receipts


def _import_numbers(books: Books, batches: Sequence[UsageBatch]) -> defaultdict[int, int]:
    """Returns each import's number under its id. A probe's batch has no import, and gets 0."""
    imports = IMPORTS.get_many(books.store, {f"{batch.import_id:x}" for batch in batches if batch.import_id})
    return defaultdict(int, {details.id: details.number for details in imports.values()})


def _store_other_parts(books: Books, batches: Sequence[UsageBatch]) -> None:
    store_rejects(books, [(reject, batch.import_id) for batch in batches for reject in batch.rejects])
    for batch in batches:
        if not source_fault(batch.snapshot.site, batch.snapshot.cluster):
            heartbeats.store_snapshot(books, batch.snapshot)
        if not source_fault(batch.associations.site, batch.associations.cluster):
            store_associations(books, batch.associations)


def take_in(books: Books, batch: UsageBatch) -> Receipt:
    return book(books, [batch])[0]


def dry_run(books: Books, batch: UsageBatch) -> Receipt:
    """Returns the receipt that the batch would get."""
    pricer = books.pricer()
    records, rest = check(books, pricer, batch)
    readings = take_readings(records)
    history = history_of_report(pricer.policy.number, _NEXT_IMPORT, _NEXT_IMPORT)
    reports = [shape_pricer(pricer).price(record.shape, record.row, history) for record in records]
    by_key: dict[str, list[Run]] = {}
    for report in reports:
        by_key.setdefault(report.key, []).append(unpack_run(report))
    [receipt] = receipts_of(Posted(reports, set(), preview_revisions(books, by_key), {}), [(records, rest)])
    book_readings(books, readings, _NEXT_IMPORT, _NEXT_IMPORT, receipt, dry_run=True)
    return receipt
