"""Draws up the invoice of open months, without reading again the closed months that have not changed."""

import hashlib
from collections.abc import Sequence
from typing import cast

import msgspec

from gridtally.bank.invoices.rules import SPLIT, booked_sheets, draft_invoice
from gridtally.ledger.books import Books
from gridtally.ledger.journal.closed_month import Closed
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.progress import PROGRESS, read_progress
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import Sums

FULLY_BILLED = "fully-billed"
"""This note has the state in which each closed month was last found to need no correction."""


def draft(
    books: Books, policy: Policy, month: str, projects: tuple[str, ...] = (), *, thorough: bool = False
) -> Closed:
    """A thorough draft compares every closed month that it may correct, whatever the note says."""

    def totals(first_day: int, last_day: int, by: Sequence[str] = SPLIT) -> dict[tuple[str, ...], Sums]:
        sums = books.store.totals(Scope(projects=projects, first_day=first_day, last_day=last_day), by)
        return cast(dict[tuple[str, ...], Sums], sums)

    # The states are read before the totals, so that a change in between shows the next time.
    states = _states(books, policy)
    doc = read_progress(books.store, FULLY_BILLED, b"{}")
    noted: dict[str, str] = msgspec.json.decode(doc.body)
    unchanged = set() if thorough else {name for name, state in states.items() if noted.get(name) == state}
    closed, billed = draft_invoice(policy, month, totals, projects, unchanged)
    fresh = noted | {name: states[name] for name in billed}
    if fresh != noted and not projects:
        books.store.put(PROGRESS, [doc._replace(body=msgspec.json.encode(fresh))])
    return closed


def _states(books: Books, policy: Policy) -> dict[str, str]:
    """Returns, for each closed month, a digest of everything that can call for a correction."""
    stamps = books.store.month_stamps()
    return {
        month: hashlib.sha256(repr((stamps.get(month), len(sheets))).encode()).hexdigest()
        for month, sheets in booked_sheets(policy).items()
    }
