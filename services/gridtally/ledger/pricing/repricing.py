"""Brings stored runs in line with the journal, entry by entry. Any process can go on where one stopped."""

import threading
import time
from collections.abc import Iterable, Sequence
from functools import cache
from operator import attrgetter

from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal import entries
from gridtally.ledger.journal.effects import Effects
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.packed_runs import PackedRun, pack_run, with_journal_number
from gridtally.ledger.pricing.affected_runs import affected_runs
from gridtally.ledger.pricing.manual_hours import manual_record
from gridtally.ledger.pricing.shape_pricer import shape_pricer
from gridtally.ledger.pricing.shared_pages import finish_page, take_page
from gridtally.ledger.progress import RepricingCursor, read_cursor, write_cursor
from gridtally.ledger.revising import revise_runs, update
from gridtally.ledger.runs import new_run
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Doc, RunWrite, StoredRun
from gridtally.ledger.totals.run_totals import touched_days
from gridtally_probe.errors import UnavailableError
from gridtally_probe.reading import run_key
from gridtally_probe.wire.admin_pb2 import RerateRequest, RerateResponse

PAGE = 5000
KEYS_A_PAGE = 1000
"""Runs that are named by key are priced as whole messages, which take far more memory."""
SLICE_SECONDS = 2
PATIENCE_SECONDS = 3
"""A report may work on the repricing for this long, which is well within clients' and peers' deadlines."""
STILL_REPRICING = "held jobs are still being priced again"

_one_report_at_a_time = threading.Lock()
_price_of = attrgetter("slices", "shape", "first_day", "last_day")


class RepricingError(UnavailableError):
    """A report would mix old and new prices. Each try brings the repricing further."""


def is_repricing(books: Books, policy: Policy | None = None) -> bool:
    return read_cursor(books.store)[0].done < (policy or books.policy()).number


def outdated_by(books: Books, entry: Entry) -> tuple[list[Scope], tuple[str, ...]]:
    changes_registry = entry.source or entry.change.kind == "members"
    return affected_runs(books.policy_at(entry.number - 1) if changes_registry else Policy(), entry)


def first_to_outdate(books: Books, after: int, until: int, *, single_runs: bool = True) -> int | None:
    """Returns the number of the first entry in this part of the journal that may change a run's price."""
    for number in range(after + 1, until + 1):
        scopes, keys = outdated_by(books, books.entry(number))
        if scopes or (keys and single_runs):
            return number
    return None


def finish_repricing(books: Books) -> int:
    """Returns the number of an entry by which all runs are priced. Any reader may do this work."""
    seconds: float = PATIENCE_SECONDS
    while True:
        head = books.policy().number
        pending = first_to_outdate(books, read_cursor(books.store)[0].done, head)
        if not pending:
            return head
        if seconds <= 0:
            raise RepricingError(
                f"{STILL_REPRICING} after journal entry {pending}, and a report now would mix old and new "
                "prices. Try again shortly; an operator's `gridtally sweep` waits until it is done"
            )
        deadline = time.monotonic() + seconds
        # Many readers at once would all price the same page of runs.
        if _one_report_at_a_time.acquire(timeout=seconds):
            try:
                reprice(books, deadline - time.monotonic())
            finally:
                _one_report_at_a_time.release()
        seconds = deadline - time.monotonic()


def reprice(books: Books, seconds: float = SLICE_SECONDS) -> RerateResponse:
    """Reprices runs for about so many seconds, and at least one page of them."""
    deadline = time.monotonic() + seconds
    response, effects = RerateResponse(), Effects()
    entry = None
    while True:
        cursor, doc = read_cursor(books.store)
        head = books.policy()
        response.done = cursor.done >= head.number
        if response.done and entry:
            books.keep_checkpoint(head)
        if response.done or (response.runs_checked and time.monotonic() > deadline):
            response.effects.extend(effects.listed())
            return response
        if not entry or entry.number != cursor.done + 1:
            entry = books.entry(cursor.done + 1)
            work = outdated_by(books, entry)
            if record := manual_record(entry):
                update(books, {run_key(record): [new_run(books.pricer(), record)]})
        changes = _next_step(books, head, entry, *work, cursor, doc)
        response.runs_checked += len(changes)
        response.runs_set_aside += sum(after.shape.standing == "set aside" for _, after in changes)
        for before, after in changes:
            effects.add_price(before, after)


def _next_step(
    books: Books,
    head: Policy,
    entry: Entry,
    scopes: list[Scope],
    keys: tuple[str, ...],
    cursor: RepricingCursor,
    doc: Doc,
) -> list[tuple[PackedRun, PackedRun]]:
    """Reprices a page of single runs, or else a page of a scope, or else ends the entry with its alerts."""
    store, changes = books.store, []
    if cursor.keys < len(keys):
        stop = cursor.keys + min(PAGE, KEYS_A_PAGE)
        changes = reprice_runs(books, [], keys[cursor.keys : stop])
        books.alerts.review_days(books, touched_days(after for _, after in changes))
        write_cursor(store, cursor._replace(keys=stop), doc)
    elif cursor.scope >= len(scopes):
        projects = head.allocations if scopes else _projects_of(head, entry)
        books.alerts.review_projects(books, projects, rearm_before=entry.number)
        write_cursor(store, RepricingCursor(cursor.done + 1), doc)
    elif page := take_page(store, scopes[cursor.scope], PAGE, cursor, doc):
        changes = reprice_runs(books, page.runs, ())
        finish_page(store, page, cursor)
    return changes


def reprice_runs(
    books: Books, runs: Sequence[StoredRun], keys: Iterable[str] = ()
) -> list[tuple[PackedRun, PackedRun]]:
    """Prices runs at the journal's head, and also those with these keys. Returns each before and after.

    It raises no alert, because old and new prices may still be mixed.
    """
    store, pricer = books.store, books.pricer()
    by_shape, to_revise = shape_pricer(pricer), set(keys)
    restamped = cache(lambda history: with_journal_number(history, pricer.policy.number))
    changes, writes = {}, []
    for stored in runs:
        old = stored.run
        new = by_shape.price(old.shape.record, old.row, restamped(old.history))
        if not by_shape.is_plain(old.history) or _days_of(new) != _days_of(old):
            to_revise.add(old.key)
        elif _price_of(new) == _price_of(old):
            changes[old.key] = old, old
        else:
            changes[old.key] = old, new
            writes.append(RunWrite(new, stored))
    with store.transaction():
        conflicts = store.put_runs(writes)
        to_revise |= conflicts if books.pricer() is pricer else changes.keys()
        for key, (before, _, after) in revise_runs(store, books.pricer, dict.fromkeys(to_revise, ())).items():
            was_written = key in changes and key not in conflicts
            old = changes[key][0] if was_written else pack_run(before) if before else after
            changes[key] = old, after
        store.settle(touched_days(after for _, after in changes.values()))
    return list(changes.values())


def _days_of(run: PackedRun) -> object:
    return run.shape.project, [part.day for part in run.slices]


def _projects_of(head: Policy, entry: Entry) -> Iterable[str]:
    """Returns the projects whose hours the entry may have changed."""
    match change := entry.change:
        case entries.OnRuns():
            return change.projects
        case entries.ManualCharge():
            return [head.membership.renamed(change.project, change.on)]
        case entries.Granted():
            ids = {grant.id for grant in change.grants}
        case entries.Transferred():
            ids = {change.source, change.target.id}
        case _:
            return head.allocations if entry.source else ()
    grants = (head.grants[name].terms for name in ids)
    return {head.membership.renamed(grant.project, grant.start) for grant in grants}


def continue_repricing(context: RequestContext, request: RerateRequest) -> RerateResponse:
    return reprice(context.books)
