"""Lets several processes reprice the runs of one scope, each a page at a time.

A process takes the next page by moving the cursor. Once all pages are taken, it does those again that are
unfinished, because their process may have died. Doing a page twice is harmless.
"""

from typing import NamedTuple

from gridtally.ledger.progress import RepricingCursor, read_cursor, write_cursor
from gridtally.ledger.requests import position_from, position_token
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Doc, Position, Store, StoredRun, position_of

_END = position_token(Position(0, ""))
"""Runs come newest first, and none comes after this position."""


class Page(NamedTuple):
    runs: list[StoredRun]
    span: tuple[str, str]
    """This is its entry among the cursor's taken pages."""
    reached: str


def take_page(store: Store, scope: Scope, size: int, cursor: RepricingCursor, doc: Doc) -> Page | None:
    """Returns None if another process took the page first."""
    start = cursor.taken[0][0] if cursor.position == _END else cursor.position
    runs = store.search_runs(scope, size, position_from(start))
    reached = position_token(position_of(runs[-1].run)) if len(runs) == size else _END
    if cursor.position == _END:
        return Page(runs, cursor.taken[0], reached)
    while not write_cursor(
        store, cursor._replace(position=reached, taken=(*cursor.taken, (start, reached))), doc
    ):
        earlier, (cursor, doc) = cursor, read_cursor(store)
        if (cursor.done, cursor.scope, cursor.position) != (earlier.done, earlier.scope, start):
            return None
    return Page(runs, (start, reached), reached)


def finish_page(store: Store, page: Page, taken_at: RepricingCursor) -> None:
    end = page.span[1]
    # If runs have arrived since the page was first taken, it no longer reaches its end.
    rest = (
        [(page.reached, end)]
        if tuple(position_from(page.reached) or ()) > tuple(position_from(end) or ())
        else []
    )
    while True:
        cursor, doc = read_cursor(store)
        if (cursor.done, cursor.scope) != (taken_at.done, taken_at.scope) or page.span not in cursor.taken:
            return
        cursor = cursor._replace(taken=(*(span for span in cursor.taken if span != page.span), *rest))
        if cursor.position == _END and not cursor.taken:
            cursor = cursor._replace(scope=cursor.scope + 1, position="")
        if write_cursor(store, cursor, doc):
            return
