"""Books storage readings.

A reading is joined into the run of its month, and into the next month's if it may hold that long. So a price
follows from one run alone, and readings are repeated, corrected and voided as the reports of a job are.
"""

from collections.abc import Iterable, Sequence

from gridtally.ledger import revising
from gridtally.ledger.books import Books
from gridtally.ledger.joining.reported_values import Report
from gridtally.ledger.revising import Reports, Revision, preview_revisions
from gridtally.ledger.scope import NOT_A_JOB, Scope
from gridtally.ledger.storage.calendar import NEXT_DAY, charge_days_since, next_midnight
from gridtally.ledger.storage.handover import handovers
from gridtally.ledger.storage.readings import MAX_DAYS, joined_readings, month_of, tib_text
from gridtally.ledger.store import all_runs
from gridtally.values.days import day_date, day_of, day_text
from gridtally_probe.packing import SHAPE_MEMO_BYTES, Memo, PackedRecord, unpack
from gridtally_probe.reading import run_key
from gridtally_probe.storage.records import CLUSTER, month_record
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.ingest_pb2 import Receipt
from gridtally_probe.wire.usage_pb2 import StorageReading, UsageRecord

EXAMPLES_SHOWN = 5
_HAS_READINGS: Memo[bytes, bool] = Memo(
    lambda shape: bool(UsageRecord.FromString(shape).readings), len, SHAPE_MEMO_BYTES
)


def take_readings(records: list[PackedRecord]) -> list[UsageRecord]:
    """Removes the records with readings from the list, and returns them."""
    shapes = {shape for shape in {record.shape for record in records} if _HAS_READINGS[shape]}
    if not shapes:
        return []
    taken = [unpack(record.shape, record.row) for record in records if record.shape in shapes]
    records[:] = [record for record in records if record.shape not in shapes]
    return taken


def book_readings(
    books: Books,
    records: Sequence[UsageRecord],
    import_id: int,
    import_number: int,
    receipt: Receipt,
    *,
    dry_run: bool = False,
) -> None:
    """Books valid records, and adds to the receipt what became of each reading."""
    if not records:
        return
    now, policy = books.now(), books.policy()
    readings = [
        (record, StorageReading(day=sent.day, size_bytes=sent.size_bytes, observed_time=record.observed_time))
        for record in records
        for sent in record.readings
    ]
    reports = _monthly_reports(books, readings, import_id, import_number)
    keyed = [(run_key(_month(record, reading.day)), reading) for record, reading in readings]
    if dry_run:
        _count(receipt, keyed, preview_revisions(books, reports))
        return
    midnight = next_midnight(policy, now)
    NEXT_DAY.update(books.store, "next", lambda due: min(due or midnight, midnight))
    revisions = revising.update(books, reports)
    _count(receipt, keyed, revisions)
    runs = [revision.after for revision in revisions.values()]
    first_day = min(month_of(run.record).start for run in runs)
    same_projects = Scope(
        clusters=(CLUSTER,),
        projects=tuple({run.price.project for run in runs}),
        first_day=first_day - 1,  # The month before shows which names are separate filesets.
        last_day=max(month_of(run.record)[-1] for run in runs),
        standing=(NOT_A_JOB,),
    )
    months = (run for run in all_runs(books.store, same_projects) if run.record.readings)
    if ended := list(handovers(months, first_day)):
        revising.update(books, _monthly_reports(books, ended))
    if books.now() >= midnight:  # Whoever charged the new day may have missed these runs.
        charge_days_since(books, now)


def _month(record: UsageRecord, day: int) -> UsageRecord:
    return month_record(record.site, record.account, record.partition, day_date(day), ())


def _monthly_reports(
    books: Books,
    readings: Iterable[tuple[UsageRecord, StorageReading]],
    import_id: int = 0,
    import_number: int = 0,
) -> Reports:
    now, policy = books.now(), books.policy()
    months: dict[str, Run] = {}
    for record, reading in readings:
        reached = (_month(record, reading.day + later) for later in (0, MAX_DAYS - 1))
        for key, month in {run_key(month): month for month in reached}.items():
            if key not in months:
                months[key] = Run(
                    record=month, import_number=import_number, imports=filter(None, [import_id])
                )
                months[key].today = min(day_of(now, policy.zone(record.site)), month_of(month)[-1])
            months[key].record.readings.append(reading)
    for run in months.values():  # Several files may bring a month's days in any order, and twice.
        run.record.CopyFrom(joined_readings([Report(run.record, import_id, import_number)]))
    return {key: [run] for key, run in months.items()}


def _count(
    receipt: Receipt, readings: list[tuple[str, StorageReading]], revisions: dict[str, Revision]
) -> None:
    sizes = {
        key: {reading.day: reading.size_bytes for reading in before.record.readings}
        if before and before.price.void == after.price.void
        else {}
        for key, (before, after, _) in revisions.items()
    }
    for key, reading in readings:
        run, known = revisions[key].after, sizes[key].get(reading.day)
        name = f"{run.record.account} on {run.record.partition}, {day_text(reading.day)}"
        sizes[key][reading.day] = size = next(
            one.size_bytes for one in run.record.readings if one.day == reading.day
        )
        if run.price.set_aside:
            receipt.set_aside += 1
            receipt.reasons.append(f"{name}: {run.price.set_aside}")
        elif known == size:
            receipt.repeated += 1
        else:
            receipt.accepted += 1
            if known is not None:
                receipt.corrected += 1
                receipt.corrections.append(f"{name}: {tib_text(known)} is now {tib_text(size)}")
    del receipt.reasons[EXAMPLES_SHOWN:], receipt.corrections[EXAMPLES_SHOWN:]
