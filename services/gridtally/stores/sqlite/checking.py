"""Checks the tables that only make queries quicker: the summaries of the totals, and the bounds."""

import sqlite3
from collections.abc import Iterator, Sequence

from gridtally.ledger.packed_runs import PackedRun
from gridtally.ledger.store import Fault
from gridtally.stores.sqlite.bounds import BLOCK_SECONDS, bounds_of
from gridtally.stores.sqlite.grouping import first_of_month, projects_in
from gridtally.stores.sqlite.schema import BOUNDS, CENTRE_TOTALS, MONTHLY_TOTALS, PROJECT_TOTALS, SumTable
from gridtally.values.days import days_of, month_text

_FIRST_OF_MONTH = "day + 1 - strftime('%d', day * 86400, 'unixepoch')"
_WITHIN = " AND ".join(f"{name} {'<=' if name.startswith('min') else '>='} ?" for name in BOUNDS)


def wrong_summaries(db: sqlite3.Connection, first_day: int, last_day: int) -> Iterator[Fault]:
    """A month is checked together with its first day."""
    for _, day in _differences(db, CENTRE_TOTALS, "day", first_day, last_day):
        yield Fault("", day, "the total of all projects differs from the projects' totals")
    for project, day in _differences(db, PROJECT_TOTALS, "day", first_day, last_day):
        yield Fault(project, day, "the total of the project differs from the totals of its users")
    first = first_day if first_day == first_of_month(first_day) else _last_of_month(first_day) + 1
    last = _last_of_month(last_day)
    for project, day in _differences(db, MONTHLY_TOTALS, _FIRST_OF_MONTH, first, last):
        yield Fault(project, day, "the total of the month differs from the totals of its days")


def _last_of_month(day: int) -> int:
    return days_of(month_text(day))[-1]


def _differences(
    db: sqlite3.Connection, table: SumTable, day: str, first_day: int, last_day: int
) -> list[tuple[str, int]]:
    """One statement reads both tables, so that it sees them at the same moment."""
    keys = [f'"{name}"' for name in table.keys]
    days = "day BETWEEN ?1 AND ?2"
    is_by_project = "project" in table.keys
    own = f"{days} AND project IN ({projects_in(table.name)})" if is_by_project else days
    of_days = [day if name == '"day"' else name for name in keys]
    sql = f"""SELECT DISTINCT {"project" if is_by_project else "''"}, day FROM (
        SELECT {", ".join([*keys, *table.sums])} FROM {table.name} WHERE {own}
        UNION ALL SELECT {", ".join([*of_days, *(f"-{name}" for name in table.sums)])} FROM totals
        WHERE {days} AND project IN ({projects_in("totals")}))
        GROUP BY {", ".join(keys)} HAVING {" OR ".join(f"sum({name})" for name in table.sums)}"""
    return db.execute(sql, [first_day, last_day]).fetchall()


def wrong_bounds(db: sqlite3.Connection, runs: Sequence[PackedRun]) -> Iterator[Fault]:
    sql = f"SELECT 1 FROM bounds WHERE block = ? AND category = ? AND {_WITHIN}"
    blocks = {row[0] for row in bounds_of(runs) if not db.execute(sql, row).fetchone()}
    for run in runs:
        if run.row.end_time // BLOCK_SECONDS in blocks:
            yield Fault(run.project, run.last_day, "a sorted list of jobs may leave out some of this day")
