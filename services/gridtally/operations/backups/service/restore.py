"""Fills empty books from an archive.

Half-restored books would raise false alerts and price runs under half a journal. So until the end, a lock
takes the place of journal entry 1, and reading the policy fails. One write then reveals the whole journal.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from gridtally.exchange.feeds.service.receivers import note_restore
from gridtally.exchange.feeds.service.schedule_state import FEED_STATES
from gridtally.ledger.books import JOURNAL, RESTORING, Books, append_to_journal, entry_docs, entry_id
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.format_1 import upgraded_run
from gridtally.ledger.intake.rejects import REJECTS
from gridtally.ledger.intake.validation import record_fault
from gridtally.ledger.journal.entries import read_entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.packed_runs import pack_run
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.progress import PROGRESS, RepricingCursor, read_cursor, write_cursor
from gridtally.ledger.revising import revise_runs
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import BOOKS_FORMAT, Doc, RunWrite, Store
from gridtally.ledger.totals.run_totals import touched_days
from gridtally.operations.backups.service.backup import check_kind
from gridtally.people.privacy.service.erasure_records import encode_record, record_in_home, records_in
from gridtally_probe.errors import InputError
from gridtally_probe.reading import run_key
from gridtally_probe.wire import backups_pb2 as wire
from gridtally_probe.wire.charges_pb2 import Run

_FIRST = entry_id(1)


def _lock_for(archive: str) -> Doc:
    if not re.fullmatch("[0-9a-f]{64}", archive):
        raise InputError("an archive is named by the SHA-256 of its manifest")
    return Doc(_FIRST, archive.encode(), RESTORING)


def _current_lock(store: Store, archive: str) -> Doc | None:
    first = store.get(JOURNAL, [_FIRST]).get(_FIRST)
    if first is None or first.tag != RESTORING:
        return None
    if first.body != _lock_for(archive).body:
        raise InputError(
            "these books are half restored from another archive; finish that, or use empty books"
        )
    return first


def _is_finished(store: Store, archive: str) -> bool:
    """Says whether books that are not locked have been restored from this archive."""
    return bool(store.get(PROGRESS, [f"restored/{archive}"]))


def restored_backup_time(store: Store) -> int:
    """Returns the time of the backup that these books were restored from, or 0 if there was none."""
    notes = (note for note in store.scan(PROGRESS) if note.id.startswith("restored/"))
    return max((int(note.body or 0) for note in notes), default=0)


def begin_restore(context: RequestContext, request: wire.BeginRestoreRequest) -> wire.BeginRestoreResponse:
    store, lock = context.books.store, _lock_for(request.archive)
    while not _current_lock(store, request.archive):
        if _is_finished(store, request.archive):
            records = records_in(context.books.policy())
            return wire.BeginRestoreResponse(finished=True, erasures=map(encode_record, records))
        # Tokens and the like are allowed, because a server needs some before anybody can call it.
        contents = {
            "a journal": next(entry_docs(store), None),
            "runs": store.find_runs(Scope(), 1),
            "records set aside": next(store.scan(REJECTS.name), None),
        }
        if present := [name for name, content in contents.items() if content]:
            raise InputError(
                f"these books already hold {' and '.join(present)}; restore into empty ones (a new --home)"
            )
        if request.dry_run or append_to_journal(store, lock):
            return wire.BeginRestoreResponse()
    return wire.BeginRestoreResponse(resumed=True)


def check_page(page: wire.BackupPage, entries: int) -> None:
    """Refuses a page that cannot be restored. `entries` is the length of the whole journal."""
    if page.format_version > BOOKS_FORMAT:
        raise InputError(f"it has format {page.format_version}; this Gridtally reads up to {BOOKS_FORMAT}")
    if page.facts:
        check_kind(page.kind)
    for fact in page.facts if page.kind == JOURNAL else ():
        if fact.tag == RESTORING or fact.id != entry_id(read_entry(fact.body).number):
            raise InputError(f"journal entry {fact.id[:20]} is out of place")
    for run in page.runs:
        if problem := record_fault(run.record, is_joined=bool(run.reports)):
            raise InputError(f"job {run.record.job_id[:40]}: {problem}")
        if run.journal_number > entries:
            raise InputError(
                f"job {run.record.job_id} was priced by entry {run.journal_number}, which is missing"
            )


def restore_page(context: RequestContext, request: wire.RestorePageRequest) -> wire.RestorePageResponse:
    store, page, archive = context.books.store, request.page, request.archive
    if not _current_lock(store, archive):
        if _is_finished(store, archive):
            return wire.RestorePageResponse()
        raise InputError("no restore has begun")
    if page.runs:
        pricer = _pricer(context.books, archive)
        check_page(page, pricer.policy.number)
        runs = [upgraded_run(run, pricer.policy) if page.format_version < 2 else run for run in page.runs]
        _write_runs(store, pricer, runs)
    else:
        check_page(page, 0)
    docs = [Doc(fact.id, fact.body, fact.tag) for fact in page.facts]
    if page.kind == JOURNAL:
        _pricer.cache_clear()
        store.put(PROGRESS, [doc._replace(id=f"first/{archive}") for doc in docs if doc.id == _FIRST])
    if page.kind == FEED_STATES.name:  # A running server has started its feeds anew, with this month.
        store.delete(page.kind, [doc.id for doc in docs])
    # Documents that exist already came with an earlier attempt, or belong to the running server.
    existing = store.get(page.kind, store.put(page.kind, docs) - {_FIRST})
    if page.kind == JOURNAL and any(doc.id in existing and existing[doc.id].body != doc.body for doc in docs):
        raise InputError(
            "other erasures are known now than when this restore began; start again in empty books"
        )
    return wire.RestorePageResponse()


def _first_entry(store: Store, archive: str) -> list[Doc]:
    """Returns journal entry 1, which is kept aside while the lock has its place, if there is one."""
    return list(store.get(PROGRESS, [f"first/{archive}"]).values())


@lru_cache(maxsize=1)
def _pricer(books: Books, archive: str) -> Pricer:
    docs = [*_first_entry(books.store, archive), *entry_docs(books.store, after=_FIRST)]
    entries = [read_entry(doc.body) for doc in docs]
    if any(entry.number != number for number, entry in enumerate(entries, 1)):
        raise InputError("the journal has a gap; all of it comes before the runs")
    return Pricer(Policy().after(entries))


def _write_runs(store: Store, pricer: Pricer, runs: Sequence[Run]) -> None:
    """Books the runs without raising alerts, because the archive has those that were raised."""
    reports: dict[str, list[Run]] = {}
    for run in runs:
        run.ClearField("left")
        if not run.joined_to:
            reports.setdefault(run_key(run.record), []).append(run)
    with store.transaction():
        revisions = revise_runs(store, lambda: pricer, reports, were_booked=True)
        store.put_runs([RunWrite(pack_run(run)) for run in runs if run.joined_to])
        store.settle(dict.fromkeys(touched_days(revision.packed for revision in revisions.values())))


def finish_restore(context: RequestContext, request: wire.FinishRestoreRequest) -> wire.FinishRestoreResponse:
    store, archive = context.books.store, request.archive
    if lock := _current_lock(store, archive):
        # Every run was priced under the whole journal, so there is nothing to reprice.
        number = _pricer(context.books, archive).policy.number
        write_cursor(store, RepricingCursor(number), read_cursor(store)[1])
        note_restore(store, context.books.now(), number)
        store.put(PROGRESS, [Doc(f"restored/{archive}", b"%d" % request.backup_time)])
        if first := _first_entry(store, archive):
            store.put(JOURNAL, [lock._replace(body=first[0].body, tag=first[0].tag)])
        else:
            store.delete(JOURNAL, [_FIRST])
    elif not _is_finished(store, archive):
        raise InputError("no restore has begun")
    store.delete(PROGRESS, [f"first/{archive}"])
    _pricer.cache_clear()
    record_in_home(context)
    return wire.FinishRestoreResponse()
