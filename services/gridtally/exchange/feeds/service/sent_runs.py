"""Remembers what each receiver of a job feed has been sent, so that no job reaches it twice."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from typing import TypeVar

from more_itertools import chunked

from gridtally.exchange.feeds.rules import digest, escaped
from gridtally.exchange.feeds.service.export import DAY_SECONDS, finished_runs
from gridtally.exchange.feeds.service.receivers import receiver_id, restore_time_at
from gridtally.ledger.context import RequestContext
from gridtally.ledger.documents import IDS_PER_READ, message_kind
from gridtally.ledger.requests import limited_names, page_size, scope_of
from gridtally.ledger.revising import follow
from gridtally.ledger.scope import CHARGED, Scope
from gridtally.ledger.store import Store
from gridtally.values.days import days_of, parse_month
from gridtally.values.parsing import parse_or_refuse
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.wire import feeds_pb2 as wire

SENT_RUNS = message_kind("feed_run", wire.SentRun)
"""Each is tagged with its receiver and the UTC day of its end."""
DIFFERENCES = message_kind("feed_difference", wire.SentRun)
"""These are copies of the sent runs that differ. One that waits to be resent is tagged with its receiver."""
RESTATED_ROWS = message_kind("feed_restated_row", wire.SummaryRow)
MAX_TAGS = 400

T = TypeVar("T")


def _name(receiver: str, part: object = "") -> str:
    """Returns an id or a tag among those of one receiver."""
    if not receiver:
        raise InputError("name the receiver")
    return f"{receiver_id(receiver)}/{part}"


def _id(receiver: str, key: str) -> str:
    return _name(receiver, digest(key)[:24])


def _of_receiver(items: Iterator[tuple[str, T]], receiver: str) -> Iterator[tuple[str, T]]:
    prefix = _name(receiver)
    return takewhile(lambda item: item[0].startswith(prefix), items)


def list_feed_runs(context: RequestContext, request: wire.ListFeedRunsRequest) -> wire.ListFeedRunsResponse:
    store = context.books.store
    runs, token = finished_runs(context, request, with_restored_jobs=True)
    restore_time = restore_time_at(store, request.receiver)
    for run in runs:
        run.restore_time = restore_time
    owners = {_id(request.receiver, key): run for run in runs for key in run.keys}
    for name, sent in sorted(SENT_RUNS.get_many(store, owners).items()):
        owners[name].sent.append(sent)
    # A run that was noted and has left the feed is among the withdrawn ones.
    return wire.ListFeedRunsResponse(
        runs=(run for run in runs if run.jobs or not run.sent), next_page_token=token
    )


def _sent_on(store: Store, receiver: str, days: range, after: str = "") -> Iterator[tuple[str, wire.SentRun]]:
    tags = [_name(receiver, day) for day in days] if len(days) <= MAX_TAGS else None
    items = _of_receiver(SENT_RUNS.items(store, tags, after or _name(receiver)), receiver)
    return (item for item in items if item[1].end_time // DAY_SECONDS in days)


def list_withdrawn_runs(
    context: RequestContext, request: wire.ListWithdrawnRunsRequest
) -> wire.ListWithdrawnRunsResponse:
    store, asked, size = context.books.store, scope_of(request.selection), page_size(request, most=5000)
    days = range(asked.first_day, asked.last_day + 1)
    page = dict(islice(_sent_on(store, request.receiver, days, request.page_token), size))
    response = wire.ListWithdrawnRunsResponse(next_page_token=max(page) if len(page) == size else "")
    runs = follow(store, [sent.keys[0] for sent in page.values()])
    scope = Scope(asked.sites, asked.clusters, asked.projects, standing=CHARGED)
    for sent in page.values():
        site, run = sent.keys[0].partition("/")[0], runs.get(sent.keys[0])
        filters = (scope.sites, site), (scope.clusters, sent.cluster), (scope.projects, sent.project)
        was_selected = all(not wanted or name in wanted for wanted, name in filters)
        if was_selected and not (run and run.record.finished and scope.holds(run)):
            response.runs.add(keys=sent.keys[:1], sent=[sent])
    return response


def note_sent_runs(context: RequestContext, request: wire.NoteSentRunsRequest) -> wire.NoteSentRunsResponse:
    store, receiver = context.books.store, request.receiver
    if not all(run.keys for run in request.runs):
        raise InputError("a sent run needs its key")
    with store.transaction():
        for row in request.rows_to_restate:
            tag = _name(receiver, parse_or_refuse(parse_month, row.month))
            RESTATED_ROWS.create(store, {f"{tag}/{digest(row.identity)}": row}, tag)
        _store(store, receiver, request.runs)
    return wire.NoteSentRunsResponse()


def _store(store: Store, receiver: str, runs: Sequence[wire.SentRun]) -> None:
    kept = {_id(receiver, run.keys[0]): run for run in runs}
    differing = {name: run for name, run in kept.items() if run.difference}
    by_day: dict[int, list[str]] = {}
    for name, run in kept.items():
        run.receiver = receiver
        by_day.setdefault(run.end_time // DAY_SECONDS, []).append(name)
    for day, names in by_day.items():
        SENT_RUNS.update_many(store, names, lambda name, _: kept[name], _name(receiver, day))
    for tag in ("", _name(receiver)):
        names = [name for name, run in differing.items() if _waits_to_be_resent(run) == bool(tag)]
        DIFFERENCES.update_many(store, names, lambda name, _: differing[name], tag)
    every_name = {_id(receiver, key) for run in runs for key in run.keys}
    for kind, staying in ((DIFFERENCES, differing), (SENT_RUNS, kept)):
        if stale := store.get(kind.name, every_name - staying.keys()):
            kind.delete(store, stale)


def _waits_to_be_resent(run: wire.SentRun) -> bool:
    return any(record.is_deleted for record in run.records)


def copy_notes(store: Store, old: str, new: str, after_each_page: Callable[[], None]) -> None:
    """Takes it that a receiver's new address has what the old one was sent. This is safe to repeat."""
    for name, row in _of_receiver(RESTATED_ROWS.items(store, after=_name(old)), old):
        RESTATED_ROWS.create(store, {_name(new, name.partition("/")[2]): row}, _name(new, row.month))
    for page in chunked(_of_receiver(SENT_RUNS.items(store, after=_name(old)), old), IDS_PER_READ):
        runs = {_id(new, run.keys[0]): run for _, run in page}
        known = store.get(SENT_RUNS.name, runs)
        differing = [run for run in runs.values() if run.difference]
        with store.transaction():
            _store(store, new, [run for name, run in runs.items() if name not in known])
            # If something still sends to the old address, it will find these differences again.
            for run in differing:
                run.difference = ""
            _store(store, old, differing)
        after_each_page()


def days_to_resend(store: Store, receiver: str) -> set[int]:
    return {run.end_time // DAY_SECONDS for run in DIFFERENCES.values(store, [_name(receiver)])}


def list_restated_rows(
    context: RequestContext, request: wire.ListRestatedRowsRequest
) -> wire.ListRestatedRowsResponse:
    store, month = context.books.store, parse_or_refuse(parse_month, request.month)
    marked = RESTATED_ROWS.values(store, [_name(request.receiver, month)])
    rows = {row.identity: wire.RestatedRow(identity=row.identity) for row in marked}
    for _, run in _sent_on(store, request.receiver, days_of(month)) if rows else ():
        for record in run.records:
            if row := rows.get(record.row):
                row.wall_seconds += record.job.wall_seconds
                row.used_cpu_seconds += record.job.used_cpu_seconds
                if not record.is_uncounted:
                    row.jobs += 1
                    row.earliest_end_time = min(row.earliest_end_time or run.end_time, run.end_time)
                    row.latest_end_time = max(row.latest_end_time, run.end_time)
    return wire.ListRestatedRowsResponse(rows=rows.values())


def list_feed_differences(
    context: RequestContext, request: wire.ListFeedDifferencesRequest
) -> wire.ListFeedDifferencesResponse:
    size = page_size(request, most=5000)
    page = dict(islice(DIFFERENCES.items(context.books.store, after=request.page_token), size))
    token = max(page) if len(page) == size else ""
    return wire.ListFeedDifferencesResponse(runs=page.values(), next_page_token=token)


def resend_feed_records(
    context: RequestContext, request: wire.ResendFeedRecordsRequest
) -> wire.ResendFeedRecordsResponse:
    store, wanted = context.books.store, set(limited_names(request.record_ids))
    unknown, runs = set(wanted), []
    for run in DIFFERENCES.values(store):
        deleted = [record for record in run.records if escaped(record.job.id) in wanted]
        if deleted and run.receiver == request.receiver:
            runs.append(run)
            for record in deleted:
                record.is_deleted = True
                unknown.discard(escaped(record.job.id))
    if unknown:
        raise NotFoundError(
            f"no record {min(unknown)} differs at {request.receiver}: see `gridtally feeds differences`"
        )
    _store(store, request.receiver, runs)
    return wire.ResendFeedRecordsResponse()
