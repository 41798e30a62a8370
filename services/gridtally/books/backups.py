"""Reading the facts of the books, a page at a time."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from gridtally.books.books import Call
from gridtally.books.ledger import follow
from gridtally.books.progress import PROGRESS
from gridtally.books.receipts import RECEIPT
from gridtally.books.sessions import ADDRESS, PASS
from gridtally_probe.errors import InputError
from gridtally_probe.reading import run_key
from gridtally_probe.wire import backups_pb2 as wire
from gridtally_probe.wire.charges_pb2 import Run

DERIVED = frozenset({PROGRESS, RECEIPT, PASS, ADDRESS})
"""Every other kind of doc is a fact."""
PAGE = 2000
PAGE_BYTES = 4 * 2**20

T = TypeVar("T")


def check_kind(kind: str) -> None:
    if not kind or kind in DERIVED:
        raise InputError(f"{kind!r} is not a kind of fact")


def list_fact_kinds(call: Call, request: wire.ListFactKindsRequest) -> wire.ListFactKindsResponse:
    call.books.policy()  # Fails on books that are half restored.
    return wire.ListFactKindsResponse(kinds=sorted(call.books.store.kinds() - DERIVED))


def read_facts(call: Call, request: wire.ReadFactsRequest) -> wire.ReadFactsResponse:
    check_kind(request.kind)
    held = call.books.store.scan(request.kind, after=request.page_token)
    docs, more = _page(held, lambda doc: len(doc.body))
    facts = [wire.Fact(id=doc.id, body=doc.body, tag=doc.tag) for doc in docs]
    return wire.ReadFactsResponse(
        page=wire.BackupPage(kind=request.kind, facts=facts), next_page_token=docs[-1].id if more else ""
    )


def read_runs(call: Call, request: wire.ReadRunsRequest) -> wire.ReadRunsResponse:
    held = call.books.store.runs_by_key(request.page_token, PAGE)
    runs, more = _page(held, Run.ByteSize)
    # A run may have been joined to one on an earlier page since that page was read.
    homes = follow(
        call.books.store, [run.joined_to for run in runs if "" < run.joined_to <= request.page_token]
    )
    return wire.ReadRunsResponse(
        page=wire.BackupPage(runs=[*runs, *homes.values()]),
        next_page_token=run_key(runs[-1].record) if more else "",
    )


def _page(items: Iterable[T], size: Callable[[T], int]) -> tuple[list[T], bool]:
    """The first that fit, at least one, and whether more may follow."""
    found: list[T] = []
    room = PAGE_BYTES
    for item in islice(items, PAGE):
        room -= size(item)
        if found and room < 0:
            return found, True
        found.append(item)
    return found, len(found) == PAGE
