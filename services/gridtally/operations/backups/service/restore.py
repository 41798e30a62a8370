"""Filling empty books from an archive.

Half-restored books would look under-used to a sweep, and be priced under half a journal. So until the end,
the place of journal entry 1 holds a lock that cannot be read as an entry: whoever asks for the policy fails,
and one compare-and-set makes the whole journal appear.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from gridtally.ledger import posting
from gridtally.ledger.books import JOURNAL, RESTORING, Books, append_to_journal, entry_docs, entry_id
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.format_1 import upgraded_run
from gridtally.ledger.intake.rejects import REJECTS
from gridtally.ledger.intake.validation import record_fault
from gridtally.ledger.journal.entries import read_entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.progress import PROGRESS, RepricingCursor, read_cursor, write_cursor
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import BOOKS_FORMAT, Doc, RunWrite, Store
from gridtally.ledger.totals.daily import touched_days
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


def _held_lock(store: Store, archive: str) -> Doc | None:
    held = store.get(JOURNAL, [_FIRST]).get(_FIRST)
    if held is None or held.tag != RESTORING:
        return None
    if held.body != _lock_for(archive).body:
        raise InputError(
            "these books are half restored from another archive; finish that, or use empty books"
        )
    return held


def _is_finished(store: Store, archive: str) -> bool:
    """For books that are not locked."""
    return bool(store.get(PROGRESS, [f"restored/{archive}"]))


def restored_backup_time(store: Store) -> int:
    """When the backup that these books were restored from was made; 0 if there is none."""
    notes = (note for note in store.scan(PROGRESS) if note.id.startswith("restored/"))
    return max((int(note.body or 0) for note in notes), default=0)


def begin_restore(context: RequestContext, request: wire.BeginRestoreRequest) -> wire.BeginRestoreResponse:
    store, lock = context.books.store, _lock_for(request.archive)
    while not _held_lock(store, request.archive):
        if _is_finished(store, request.archive):
            records = records_in(context.books.policy().entries)
            return wire.BeginRestoreResponse(finished=True, erasures=map(encode_record, records))
        # Tokens and the like may be there: a server needs some before anybody can call it.
        contents = {
            "a journal": next(entry_docs(store), None),
            "runs": store.find_runs(Scope(), 1),
            "records set aside": next(store.scan(REJECTS.name), None),
        }
        if held := [name for name, found in contents.items() if found]:
            raise InputError(
                f"these books already hold {' and '.join(held)}; restore into empty ones (a new --home)"
            )
        if request.dry_run or append_to_journal(store, lock):
            return wire.BeginRestoreResponse()
    return wire.BeginRestoreResponse(resumed=True)


def check_page(page: wire.BackupPage, entries: int) -> None:
    """`entries` is the length of the whole journal."""
    if page.format_version > BOOKS_FORMAT:
        raise InputError(f"it has format {page.format_version}; this Gridtally reads up to {BOOKS_FORMAT}")
    if page.facts:
        check_kind(page.kind)
    for fact in page.facts if page.kind == JOURNAL else ():
        if fact.tag == RESTORING or fact.id != entry_id(read_entry(fact.body).number):
            raise InputError(f"journal entry {fact.id[:20]} is out of place")
    for run in page.runs:
        if found := record_fault(run.record, is_joined=bool(run.reports)):
            raise InputError(f"job {run.record.job_id[:40]}: {found}")
        if run.journal_number > entries:
            raise InputError(
                f"job {run.record.job_id} was priced by entry {run.journal_number}, which is missing"
            )


def restore_page(context: RequestContext, request: wire.RestorePageRequest) -> wire.RestorePageResponse:
    store, page, archive = context.books.store, request.page, request.archive
    if not _held_lock(store, archive):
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
    # What is there came with an earlier try, or is a token or the like of the running server.
    held = store.get(page.kind, store.put(page.kind, docs) - {_FIRST})
    if page.kind == JOURNAL and any(doc.id in held and held[doc.id].body != doc.body for doc in docs):
        raise InputError(
            "other erasures are known now than when this restore began; start again in empty books"
        )
    return wire.RestorePageResponse()


def _first_entry(store: Store, archive: str) -> list[Doc]:
    """It waits aside while the lock has its place. An empty journal has none."""
    return list(store.get(PROGRESS, [f"first/{archive}"]).values())


@lru_cache(maxsize=1)
def _pricer(books: Books, archive: str) -> Pricer:
    docs = [*_first_entry(books.store, archive), *entry_docs(books.store, after=_FIRST)]
    entries = [read_entry(doc.body) for doc in docs]
    if any(entry.number != number for number, entry in enumerate(entries, 1)):
        raise InputError("the journal has a gap; all of it comes before the runs")
    return Pricer(Policy().after(entries))


def _write_runs(store: Store, pricer: Pricer, runs: Sequence[Run]) -> None:
    """As the ledger does, but without alerts: the archive has those that were raised."""
    reports: dict[str, list[Run]] = {}
    for run in runs:
        run.ClearField("left")
        if not run.joined_to:
            reports.setdefault(run_key(run.record), []).append(run)
    with store.transaction():
        revisions = posting.write(store, lambda: pricer, reports, were_booked=True)
        store.put_runs([RunWrite(run_key(run.record), run, None) for run in runs if run.joined_to])
        store.settle(dict.fromkeys(touched_days(*(after for _, after in revisions.values()))))


def finish_restore(context: RequestContext, request: wire.FinishRestoreRequest) -> wire.FinishRestoreResponse:
    store, archive = context.books.store, request.archive
    if lock := _held_lock(store, archive):
        # Every run has the price of the journal's head, so there is nothing to re-rate.
        write_cursor(
            store, RepricingCursor(_pricer(context.books, archive).policy.number), read_cursor(store)[1]
        )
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
