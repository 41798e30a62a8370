"""Reads the books for a backup, one page at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from gridtally.ledger.alerts import OUTBOX
from gridtally.ledger.books import FENCE, JOURNAL
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.associations import ASSOCIATIONS
from gridtally.ledger.intake.receipts import RECEIPTS
from gridtally.ledger.progress import PROGRESS
from gridtally.ledger.revising import follow
from gridtally.ledger.store import SOURCE
from gridtally.people.privacy.service.erasure_records import BACKUP_FOLDERS
from gridtally.people.sign_in.service import LINKS_AND_SESSIONS, PORTAL_ADDRESSES
from gridtally_probe.errors import InputError
from gridtally_probe.reading import run_key
from gridtally_probe.wire import backups_pb2 as wire
from gridtally_probe.wire.charges_pb2 import Run

DERIVED = frozenset(
    {
        PROGRESS,
        *(
            kind.name
            for kind in (PORTAL_ADDRESSES, ASSOCIATIONS, BACKUP_FOLDERS, LINKS_AND_SESSIONS, RECEIPTS)
        ),
    }
)
"""A backup leaves out these kinds of document. All other kinds are called facts, and are saved."""
PAGE = 2000
PAGE_BYTES = 4 * 2**20

T = TypeVar("T")


def check_kind(kind: str) -> None:
    if not kind or kind in DERIVED:
        raise InputError(f"{kind!r} is not a kind of fact")


def list_fact_kinds(
    context: RequestContext, request: wire.ListFactKindsRequest
) -> wire.ListFactKindsResponse:
    context.books.policy()  # This fails on books that are half restored.
    return wire.ListFactKindsResponse(kinds=sorted(context.books.store.kinds() - DERIVED))


def read_facts(context: RequestContext, request: wire.ReadFactsRequest) -> wire.ReadFactsResponse:
    check_kind(request.kind)
    stored = context.books.store.scan(request.kind, after=request.page_token)
    docs, more = _page(stored, lambda doc: len(doc.body))
    facts = [
        wire.Fact(id=doc.id, body=doc.body, tag=doc.tag)
        for doc in docs
        if (request.kind, doc.tag) != (JOURNAL, FENCE)
    ]
    page = wire.BackupPage(kind=request.kind, facts=facts, format_version=context.books.store.stored_format())
    return wire.ReadFactsResponse(page=page, next_page_token=docs[-1].id if more else "")


def read_runs(context: RequestContext, request: wire.ReadRunsRequest) -> wire.ReadRunsResponse:
    stored = context.books.store.runs_by_key(request.page_token, PAGE)
    runs, more = _page(stored, Run.ByteSize)
    # A run may have been joined to one on an earlier page since that page was read.
    joined_into = follow(
        context.books.store, [run.joined_to for run in runs if "" < run.joined_to <= request.page_token]
    )
    page = wire.BackupPage(
        runs=[*runs, *joined_into.values()], format_version=context.books.store.stored_format()
    )
    return wire.ReadRunsResponse(page=page, next_page_token=run_key(runs[-1].record) if more else "")


def all_pages(
    list_kinds: Callable[[wire.ListFactKindsRequest], wire.ListFactKindsResponse],
    facts: Callable[[wire.ReadFactsRequest], wire.ReadFactsResponse],
    runs: Callable[[wire.ReadRunsRequest], wire.ReadRunsResponse],
) -> Iterator[wire.BackupPage]:
    """Yields all pages through the three RPCs, in an order in which none refers to anything left out."""

    def kinds() -> set[str]:
        return set(list_kinds(wire.ListFactKindsRequest()).kinds)

    # A source vouches for runs, runs raise alerts, an alert is in the outbox first, and all cite the journal.
    for kind in kinds() & {SOURCE}:
        yield from _pages(facts, wire.ReadFactsRequest(kind=kind))
    yield from _pages(runs, wire.ReadRunsRequest())
    for kind in [*sorted(kinds() - {SOURCE, OUTBOX.name, JOURNAL}), OUTBOX.name, JOURNAL]:
        yield from _pages(facts, wire.ReadFactsRequest(kind=kind))


def with_progress(
    pages: Iterable[wire.BackupPage], advance: Callable[[int], None]
) -> Iterator[wire.BackupPage]:
    for page in pages:
        yield page
        advance(len(page.runs) + len(page.facts))


def _pages(ask: Callable[[Any], Any], request: Any) -> Iterator[wire.BackupPage]:
    while True:
        response = ask(request)
        yield response.page
        request.page_token = response.next_page_token
        if not request.page_token:
            return


def _page(items: Iterable[T], size: Callable[[T], int]) -> tuple[list[T], bool]:
    """Returns the first items that fit on a page (at least one), and whether more may follow."""
    taken: list[T] = []
    room = PAGE_BYTES
    for item in islice(items, PAGE):
        room -= size(item)
        if taken and room < 0:
            return taken, True
        taken.append(item)
    return taken, len(taken) == PAGE
