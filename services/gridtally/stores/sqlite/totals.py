"""Keeps the tables of sums in step with the runs."""

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import zip_longest
from operator import itemgetter

from more_itertools import map_reduce

from gridtally.ledger.packed_runs import PackedRun
from gridtally.ledger.totals.job_profiles import profile_of
from gridtally.ledger.totals.run_totals import Line, change_of_charges, lines_of, summed
from gridtally.stores.sqlite.grouping import first_of_month, projects_in
from gridtally.stores.sqlite.schema import (
    CENTRE_TOTALS,
    DAILY_SUMMARIES,
    MONTHLY_TOTALS,
    PROFILES,
    SPENDING,
    TOTALS,
    SumTable,
    quoted,
)
from gridtally.values.amounts import MAX_SUM
from gridtally.values.days import days_of, month_text
from gridtally_probe.errors import GridtallyError

_spending_key = itemgetter(*map(TOTALS.keys.index, SPENDING.keys))
_spending_sums = itemgetter(*map(TOTALS.sums.index, SPENDING.sums))
_DAY = TOTALS.keys.index("day")
_KEY_IN = {table: itemgetter(*map(TOTALS.keys.index, table.keys)) for table in DAILY_SUMMARIES}
_LARGE_CHANGE = MAX_SUM >> 16
"""Only a change of this size is worth adding up the books for."""


class ChangeOfSums:
    """It is worked out before the write lock is taken, so that other processes can write meanwhile."""

    def __init__(self, added: list[PackedRun], changed: Iterable[tuple[PackedRun, PackedRun]] = ()) -> None:
        """Each changed run comes as it is now and as it was."""
        added, removed, repriced = [*added], [], []
        for new, old in changed:
            if (difference := change_of_charges(new, old)) is None:
                added.append(new)
                removed.append(old)
            else:
                repriced += difference
        lines = _net(_lines(added) + repriced, _lines(removed))
        self._lines = {
            TOTALS: lines,
            SPENDING: _net([(_spending_key(key), _spending_sums(sums)) for key, sums in lines]),
            MONTHLY_TOTALS: _net([((key[0], first_of_month(key[1]), *key[2:]), sums) for key, sums in lines]),
            PROFILES: _net(_profiles(added), _profiles(removed)),
        }
        for table, key_in in _KEY_IN.items():
            self._lines[table] = _net([(key_in(key), sums) for key, sums in lines])

    def keep_only(self, days: Collection[int]) -> None:
        """The months are then left to `add_up_months`."""
        for table, lines in self._lines.items():
            place = table.keys.index("day")
            lines[:] = [(key, sums) for key, sums in lines if key[place] in days and table != MONTHLY_TOTALS]

    def write(self, db: sqlite3.Connection) -> None:
        _refuse_overflow(db, self._lines[CENTRE_TOTALS])
        for table, lines in self._lines.items():
            for width, rows in map_reduce([(*key, *sums) for key, sums in lines], len).items():
                db.executemany(_adding(table, width - len(table.keys)), rows)
        for table in (TOTALS, MONTHLY_TOTALS):  # An empty line would still name its user.
            db.executemany(_dropping(table), [key for key, sums in self._lines[table] if max(sums) <= 0])
        stamp_months(db, {key[_DAY] for key, _ in self._lines[TOTALS]})


def _refuse_overflow(db: sqlite3.Connection, lines: Sequence[Line]) -> None:
    """SQLite would turn such a total into a float without a word, and fail to add up several."""
    changes = map(sum, zip_longest(*(sums for _, sums in lines), fillvalue=0))
    for name, change in zip(CENTRE_TOTALS.sums, changes, strict=False):
        stored = f"SELECT total({name}) FROM {CENTRE_TOTALS.name}"
        if change > _LARGE_CHANGE and db.execute(stored).fetchone()[0] + change > MAX_SUM:
            raise GridtallyError(
                "these jobs would take the totals past the 1.2 trillion hours that the books can add up. "
                "Correct the file or the rate, or void the absurd jobs that `jobs --sort=-charge` shows"
            )


def stamp_months(db: sqlite3.Connection, days: Collection[int]) -> None:
    months = {(month_text(day),) for day in days}
    db.executemany("REPLACE INTO month_stamps VALUES (?, random())", months)


def add_up_months(db: sqlite3.Connection, days: Collection[int]) -> None:
    """Makes the monthly totals of these days anew, from the daily ones."""
    keys = ", ".join("?1" if name == "day" else f'"{name}"' for name in TOTALS.keys)
    sums = ", ".join(f"sum({name})" for name in TOTALS.sums)
    for month in {days_of(month_text(day)) for day in days}:
        db.execute("DELETE FROM monthly_totals WHERE day = ?", [month[0]])
        db.execute(
            f"INSERT INTO monthly_totals SELECT {keys}, {sums} FROM totals "
            f"WHERE project IN ({projects_in('totals')}) AND day BETWEEN ?1 AND ?2 GROUP BY {keys}",
            [month[0], month[-1]],
        )


@cache
def _dropping(table: SumTable) -> str:
    same_line = " AND ".join(f'"{name}" = ?' for name in table.keys)
    return f"DELETE FROM {table.name} WHERE {same_line} AND NOT ({' OR '.join(table.sums)})"


@cache
def _adding(table: SumTable, count: int) -> str:
    """Returns the statement that adds to the first `count` sums of one row."""
    sums = table.sums[:count]
    values = ", ".join("?" * (len(table.keys) + count))
    updates = ", ".join(f"{name} = {name} + excluded.{name}" for name in sums)
    columns = quoted((*table.keys, *sums))
    return f"INSERT INTO {table.name} ({columns}) VALUES ({values}) ON CONFLICT DO UPDATE SET {updates}"


def _lines(runs: Sequence[PackedRun]) -> list[Line]:
    return [line for run in runs for line in lines_of(run)]


def _profiles(runs: Sequence[PackedRun]) -> list[Line]:
    return [
        ((run.last_day, run.shape.site, run.shape.cluster, *profile[0]), profile[1])
        for run in runs
        if (profile := profile_of(run))
    ]


def _net(added: list[Line], removed: Sequence[Line] = ()) -> list[Line]:
    added += [(key, [-amount for amount in sums]) for key, sums in summed(removed).items()]
    return [(key, sums) for key, sums in summed(added).items() if any(sums)]
