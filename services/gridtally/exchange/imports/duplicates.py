"""Finds stored runs that look like an import's jobs, but have another site, cluster or time zone.

The ledger cannot know whether two clusters ran one job or two, so an import asks before it sends anything.
"""

from bisect import bisect
from collections.abc import Sequence
from operator import attrgetter

from gridtally.exchange.imports.ingest import check_size
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.validation import record_fault
from gridtally.ledger.joining.identity import duplicate_difference, is_same_run, job_stem, searched_ids
from gridtally.ledger.namesakes import ids_of
from gridtally.ledger.runs import new_run
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Store, all_runs
from gridtally.values.days import FIRST_DAY
from gridtally_probe.errors import InputError
from gridtally_probe.packing import PackedRecord, pack, read_table, unpack
from gridtally_probe.reading import run_key
from gridtally_probe.wire.feeds_pb2 import FindFeedTwinsRequest, FindFeedTwinsResponse
from gridtally_probe.wire.ingest_pb2 import FindTwinsRequest, FindTwinsResponse
from gridtally_probe.wire.usage_pb2 import SCHEDULER_SLURM, UsageRecord

NEIGHBOURS = 10
"""A periodic job has thousands of runs under one id, so only this many on either side are compared."""
_submit_time = attrgetter("submit_time")


def find_duplicates(context: RequestContext, request: FindTwinsRequest) -> FindTwinsResponse:
    store = context.books.store
    try:
        packed = [*read_table(request.table), *map(pack, request.records)]
    except ValueError as error:
        raise InputError(f"the request is malformed: {error}") from None
    check_size(len(packed))
    if not packed:
        return FindTwinsResponse(holds_no_runs=not store.find_runs(Scope(), 1))
    duplicates = _describe_duplicates(context.books, _with_namesakes(store, packed))
    return FindTwinsResponse(twins=len(duplicates), example=next(iter(duplicates), ""))


def find_feed_duplicates(context: RequestContext, request: FindFeedTwinsRequest) -> FindFeedTwinsResponse:
    duplicates = _describe_duplicates(context.books, request.records)
    return FindFeedTwinsResponse(twins=len(duplicates), example=next(iter(duplicates), ""))


def _with_namesakes(store: Store, records: Sequence[PackedRecord]) -> list[UsageRecord]:
    """Returns the new records whose job id some stored run has. Mostly there are none."""
    shapes = {shape: UsageRecord.FromString(shape) for shape in {record.shape for record in records}}
    prefixes = {shape: f"{common.site}/{common.cluster}/" for shape, common in shapes.items()}
    of_slurm = {shape for shape, common in shapes.items() if common.scheduler == SCHEDULER_SLURM}
    by_key = {f"{prefixes[one.shape]}{one.row.local_id}/{one.row.submit_time}": one for one in records}
    stored_keys = store.stored_keys(by_key)
    new = [
        (one, searched_ids(one.row.job_id, one.row.local_id, is_slurm=one.shape in of_slurm))
        for key, one in by_key.items()
        if key not in stored_keys
    ]
    namesakes = store.keys_of_jobs((), {name for _, names in new for name in names}, FIRST_DAY) if new else ()
    taken = {name for known in store.get_runs(namesakes).values() for name in ids_of(known.run)}
    return [unpack(one.shape, one.row) for one, names in new if not taken.isdisjoint(names)]


def _describe_duplicates(books: Books, records: Sequence[UsageRecord]) -> list[str]:
    """Returns a sentence for every record that duplicates a stored run."""
    check_size(len(records))
    runs_by_job_id: dict[str, dict[str, UsageRecord]] = {}
    ids = {
        name
        for record in records
        for name in searched_ids(record.job_id, record.local_id, is_slurm=record.scheduler == SCHEDULER_SLURM)
    }
    for run in all_runs(books.store, Scope(job_ids=tuple(ids))) if ids else ():
        if not run.price.void:
            runs_by_job_id.setdefault(job_stem(run.record), {})[run_key(run.record)] = run.record
    pricer, duplicates = books.pricer(), []
    by_submit_time: dict[str, list[UsageRecord]] = {}
    for record in map(pricer.apply_erasures, records) if runs_by_job_id else ():
        others = runs_by_job_id.get(job_stem(record))
        if not others or run_key(record) in others or record_fault(record):
            continue
        stem = job_stem(record)
        if stem not in by_submit_time:
            by_submit_time[stem] = sorted(others.values(), key=_submit_time)
        place = bisect(by_submit_time[stem], record.submit_time, key=_submit_time)
        neighbours = by_submit_time[stem][max(0, place - NEIGHBOURS) : place + NEIGHBOURS]
        differences = [(duplicate_difference(record, other), other) for other in neighbours]
        if any(not difference and is_same_run(record, other) for difference, other in differences):
            continue
        difference = max(difference for difference, _ in differences)
        # A job that a cut-over date voids is charged at only one of the two clusters.
        if difference and not new_run(pricer, record).price.void:
            duplicates.append(f"job {record.job_id} is already stored {difference}")
    return duplicates
