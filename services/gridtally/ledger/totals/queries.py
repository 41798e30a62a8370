from collections.abc import Sequence

from gridtally.ledger.books import Books
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import TotalKey
from gridtally.ledger.totals.daily import Sums, without_charges


def usage(books: Books, scope: Scope, by: Sequence[str]) -> dict[TotalKey, Sums]:
    """A job that is charged to several categories counts in each of them, and once overall."""
    if "category" in by or len(scope.categories) == 1:
        return books.store.totals(scope, by)
    totals = books.store.totals(scope, [*by, "secondary"]).items()
    return {tuple(key): without_charges(sums) for (*key, is_secondary), sums in totals if not is_secondary}
