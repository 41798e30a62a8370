"""Keeps the least and the greatest of each figure among the runs that end in the same half hour.

A sort then reads only the half hours that may hold one of the first runs. This costs an import far less
than an index for each figure. Bounds only ever widen, so they stay true whatever becomes of a run.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable

from gridtally.ledger.packed_runs import PackedRun
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.job_figures import LAST_RANK, UNKNOWN, JobOrder, Rank, figures_of
from gridtally.stores.sqlite.connections import conditions
from gridtally.stores.sqlite.schema import BOUNDS, CHARGED_PAST_END, quoted

BLOCK_SECONDS = 1800
_WIDER = ", ".join(f"{name} = {name[:3]}({name}, excluded.{name})" for name in BOUNDS)
WIDEN = f"""INSERT INTO bounds (block, category, {quoted(BOUNDS)}) VALUES (?, ?{", ?" * len(BOUNDS)})
    ON CONFLICT DO UPDATE SET {_WIDER}"""


def bounds_of(runs: Iterable[PackedRun]) -> list[tuple[object, ...]]:
    """Returns the parameters of WIDEN."""
    blocks: defaultdict[tuple[int, str], list[tuple[int, ...]]] = defaultdict(list)
    for run in runs:
        block = run.row.end_time // BLOCK_SECONDS
        for category, figures in figures_of(run).items():
            blocks[block, category].append(figures)
    rows: list[tuple[object, ...]] = []
    for key, listed in blocks.items():
        many = len(listed) > 1
        rows.append((*key, *map(min, *listed), *map(max, *listed)) if many else key + listed[0] * 2)
    return rows


def earliest_end(db: sqlite3.Connection, first_day: int) -> int:
    """Returns a time before which no run ends that is charged on this day or later."""
    # A day of any time zone lies within a day of the same one in UTC.
    sql = f"""SELECT coalesce(min(end_time), ?1) FROM stored_runs
        WHERE {CHARGED_PAST_END} AND end_time < ?1 AND last_day >= ?2"""
    return int(db.execute(sql, [(first_day - 1) * 86_400, first_day]).fetchone()[0])


def promising_blocks(
    db: sqlite3.Connection, scope: Scope, order: JobOrder, after: Rank | None
) -> list[tuple[int, int, int]]:
    """Returns the best rank and the latest end that each block may hold, and its number, best first."""
    least, greatest = f"min(min_{order.figure})", f"max(max_{order.figure})"
    best, worst = (greatest, least) if order.falling else (f"-max({least}, 0)", f"-{greatest}")
    where, values = conditions(category=scope.categories)
    where += ["block >= ?", "min_start < ?"]
    values += [earliest_end(db, scope.first_day) // BLOCK_SECONDS, (scope.last_day + 2) * 86_400]
    sql = f"""SELECT iif({greatest} = {UNKNOWN}, {LAST_RANK}, {best}), max(max_end), block FROM bounds
        WHERE {" AND ".join(where)} GROUP BY block
        HAVING {least} = {UNKNOWN} OR ({worst}, min(min_end)) <= (?, ?) ORDER BY 1 DESC, 3 DESC"""
    return db.execute(sql, [*values, *(after[:2] if after else (-LAST_RANK, 0))]).fetchall()
