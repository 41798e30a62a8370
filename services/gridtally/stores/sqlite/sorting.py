"""Finds the first runs by any figure, reading as few others as the bounds allow."""

import sqlite3
from collections.abc import Iterable

from gridtally.ledger.packed_runs import PackedRun
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.job_figures import JobOrder, Rank
from gridtally.stores.sqlite.bounds import promising_blocks
from gridtally.stores.sqlite.runs import get_runs, runs_in_blocks, search_runs

RUNS_AT_ONCE = 3000
EXPORT_PAGE = 5000
LOOK_AHEAD = 200_000
"""From its second page, an export has this many runs ranked at once, as ranking may read all runs."""


class Sorter:
    def __init__(self) -> None:
        self._ahead: tuple[object, list[Rank]] = (None, [])

    def sorted_runs(
        self, db: sqlite3.Connection, scope: Scope, order: JobOrder, limit: int, after: Rank | None
    ) -> list[tuple[Rank, PackedRun]]:
        db.execute("SAVEPOINT sorting")  # A running job must not move between blocks meanwhile.
        try:
            ranks = self._ranks(db, scope, order, limit, after)
            stored = get_runs(db, [rank.key for rank in ranks])
        finally:
            if db.in_transaction:
                db.execute("RELEASE sorting")
        return [(rank, stored[rank.key].run) for rank in ranks]

    def _ranks(
        self, db: sqlite3.Connection, scope: Scope, order: JobOrder, limit: int, after: Rank | None
    ) -> list[Rank]:
        if after and limit >= EXPORT_PAGE:
            state = scope, order, db.execute("SELECT * FROM month_stamps").fetchall()
            expected, ranks = self._ahead
            if expected != (state, after) or len(ranks) < limit:
                ranks = _first_ranks(db, scope, order, max(limit, LOOK_AHEAD), after)
            self._ahead = (state, ranks[limit - 1] if len(ranks) > limit else None), ranks[limit:]
            return ranks[:limit]
        return _first_ranks(db, scope, order, limit, after)


def _first_ranks(
    db: sqlite3.Connection, scope: Scope, order: JobOrder, limit: int, after: Rank | None
) -> list[Rank]:
    def first_of(ranks: list[Rank], runs: Iterable[PackedRun]) -> list[Rank]:
        more = (order.rank_of(run, scope.categories) for run in runs)
        return sorted(
            [*ranks, *(rank for rank in more if rank and (not after or rank < after))], reverse=True
        )[:limit]

    if scope.job_ids:
        return first_of([], (stored.run for stored in search_runs(db, scope, -1, None)))
    ranks: list[Rank] = []
    blocks, size = promising_blocks(db, scope, order, after), 2
    while blocks and (len(ranks) < limit or blocks[0][:2] >= ranks[-1][:2]):
        least_charge = ranks[-1].rank if len(ranks) == limit and order == JobOrder("charge", True) else 0
        runs = runs_in_blocks(db, scope, [number for _, _, number in blocks[:size]], least_charge)
        ranks = first_of(ranks, runs)
        del blocks[:size]
        size = min(
            size + size // 4 + 1, max(size * max(RUNS_AT_ONCE, limit // 4) // (len(runs) + 1), 1), 1024
        )
    return ranks
