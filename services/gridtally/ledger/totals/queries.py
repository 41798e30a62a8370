from collections.abc import Sequence

from gridtally.ledger.books import Books
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import TotalKey
from gridtally.ledger.totals.daily import Sums, added, without_charges


def usage(books: Books, scope: Scope, by: Sequence[str]) -> dict[TotalKey, Sums]:
    """A job that is charged to several categories counts in each of them, and once overall."""
    if "category" in by or len(scope.categories) == 1:
        return books.store.totals(scope, by)
    rows: dict[TotalKey, Sums] = {}
    for key, sums in books.store.totals(scope, [*by, "secondary"]).items():
        if not key[-1]:
            rows[key[:-1]] = added(rows.get(key[:-1], Sums()), without_charges(sums))
    return rows
