"""Bringing held runs in line with the journal, entry by entry. Any process can take up where one stopped."""

import time
from typing import NamedTuple

import orjson

from gridtally.books import ledger
from gridtally.books.alerts import review_projects
from gridtally.books.books import Books, Call
from gridtally.books.effects import Effects
from gridtally.books.requests import position_from, position_token
from gridtally.books.store import Doc, Store, position_of
from gridtally.core.outdating import outdated
from gridtally.core.policy import Policy
from gridtally_probe.reading import run_key
from gridtally_probe.wire.admin_pb2 import RerateRequest, RerateResponse

PROGRESS = "progress"
PAGE = 2000
SLICE_SECONDS = 3


class _Mark(NamedTuple):
    done: int = 0
    """Entries up to this one need no more work."""
    scope: int = 0
    position: str = ""
    keys: int = 0


def _read_mark(store: Store) -> tuple[_Mark, Doc]:
    doc = store.get(PROGRESS, ["rerating"]).get("rerating", Doc("rerating", b"{}"))
    return _Mark(**orjson.loads(doc.body)), doc


def mark_done(store: Store, number: int) -> None:
    store.put(PROGRESS, [_read_mark(store)[1]._replace(body=orjson.dumps(_Mark(number)._asdict()))])


def is_rerating(books: Books) -> bool:
    return _read_mark(books.store)[0].done < books.policy().number


def rerate(books: Books, seconds: float = SLICE_SECONDS) -> RerateResponse:
    """Works for about that long, and at least one page."""
    deadline = time.monotonic() + seconds
    response, effects = RerateResponse(), Effects()
    before = Policy()
    while True:
        mark, doc = _read_mark(books.store)
        head = books.policy()
        response.done = mark.done >= head.number
        if response.done or (response.runs_checked and time.monotonic() > deadline):
            response.effects.extend(effects.listed())
            return response
        if before.number != mark.done:
            before = before.after(head.entries[before.number : mark.done])
        keys, following = _next_page(books, before, head, mark)
        for was, now in ledger.update(books, dict.fromkeys(keys, ())).values():
            response.runs_checked += 1
            response.runs_set_aside += bool(now.price.set_aside)
            effects.add_price((was or now).price, now.price)
        if following.done > mark.done:
            entry = head.entries[mark.done]
            changed = [project for project, number in head.basis.items() if number == entry.number]
            review_projects(books, head.allocations if entry.change.kind in ("site", "registry") else changed)
        # On a conflict, another process did the same page.
        books.store.put(PROGRESS, [doc._replace(body=orjson.dumps(following._asdict()))])


def _next_page(books: Books, before: Policy, head: Policy, mark: _Mark) -> tuple[list[str], _Mark]:
    scopes, keys = outdated(before, head.entries[mark.done])
    if mark.keys < len(keys):
        return list(keys[mark.keys : mark.keys + PAGE]), mark._replace(keys=mark.keys + PAGE)
    if mark.scope >= len(scopes):
        return [], _Mark(mark.done + 1)
    runs = books.store.find_runs(scopes[mark.scope], PAGE, position_from(mark.position))
    if len(runs) < PAGE:
        following = mark._replace(scope=mark.scope + 1, position="")
    else:
        following = mark._replace(position=position_token(position_of(runs[-1])))
    return [run_key(run.record) for run in runs], following


def continue_rerating(call: Call, request: RerateRequest) -> RerateResponse:
    return rerate(call.books)
