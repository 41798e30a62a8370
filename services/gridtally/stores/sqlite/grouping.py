"""Groups the totals, reading the smallest table that can answer."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from typing import Any

from gridtally.ledger.scope import Scope
from gridtally.ledger.store import TotalKey
from gridtally.ledger.totals.daily import ACTIVITY, Sums, added, sums_with
from gridtally.stores.sqlite.connections import conditions
from gridtally.stores.sqlite.schema import CENTRE_TOTALS, MONTHLY_TOTALS, PROJECT_TOTALS, TOTALS, SumTable
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_date

COLUMNS = {name: f'"{name}"' for name in TOTALS.keys} | {
    "week": "day - (day + 3) % 7",
    "month": "strftime('%Y-%m', day * 86400, 'unixepoch')",
}


@lru_cache(maxsize=4096)
def first_of_month(day: int) -> int:
    return day - day_date(day).day + 1


def grouped_totals(
    db: sqlite3.Connection, scope: Scope, by: Sequence[str], measures: Sequence[str]
) -> dict[TotalKey, Sums]:
    size, as_sums = len(by), sums_with(measures)
    totals: dict[TotalKey, Sums] = {}
    for row in _groups(db, _parts(scope, by), by, [f"sum({name})" for name in measures]):
        if any(amounts := row[size:]):
            key, sums = row[:size], as_sums(amounts)
            totals[key] = added(totals[key], sums) if key in totals else sums
    return {key: sums for key, sums in totals.items() if any(sums)}


def active_users(db: sqlite3.Connection, scope: Scope, by: Sequence[str]) -> dict[TotalKey, set[str]]:
    listed = f"json_group_array(DISTINCT user) FILTER (WHERE user != '' AND ({' OR '.join(ACTIVITY)}))"
    users: defaultdict[TotalKey, set[str]] = defaultdict(set)
    for row in _groups(db, _parts(scope, [*by, "user"]), by, [listed]):
        if logins := json.loads(row[-1]):
            users[row[:-1]].update(logins)
    return users


def _groups(
    db: sqlite3.Connection,
    parts: Iterable[tuple[SumTable, Scope]],
    by: Sequence[str],
    aggregates: Sequence[str],
) -> Iterator[tuple[Any, ...]]:
    """Yields keys followed by aggregates. A key may come more than once, with a part of its days."""
    columns = ", ".join([*(COLUMNS[name] for name in by), *aggregates])
    for table, days in parts:
        for part, varying in _weeks(db, days, by) if table == TOTALS and "week" in by else [(days, by)]:
            where, values = line_conditions(part, table)
            is_monthly = table == MONTHLY_TOTALS
            keys = ", ".join(COLUMNS["day" if name == "month" and is_monthly else name] for name in varying)
            sql = f"SELECT {columns} FROM {table.name} WHERE {where}" + (keys and f" GROUP BY {keys}")
            yield from db.execute(sql, values)


def _weeks(db: sqlite3.Connection, scope: Scope, by: Sequence[str]) -> Iterator[tuple[Scope, Sequence[str]]]:
    """Yields each week with the dimensions that have several values in it.

    If only the project is left, SQLite reads the lines in their order, which saves sorting them.
    """
    names = [name for name in by if name in CENTRE_TOTALS.keys]
    columns = ", ".join(
        [COLUMNS["week"], *(f"min({COLUMNS[name]}) = max({COLUMNS[name]})" for name in names)]
    )
    sql = f"SELECT {columns} FROM centre_totals WHERE day BETWEEN ? AND ? GROUP BY 1"
    for monday, *is_constant in db.execute(sql, [scope.first_day, scope.last_day]).fetchall():
        constant = {"week", *compress(names, is_constant)}
        week = replace(
            scope, first_day=max(monday, scope.first_day), last_day=min(monday + 6, scope.last_day)
        )
        yield week, [name for name in by if name not in constant]


def _parts(scope: Scope, by: Sequence[str]) -> Iterator[tuple[SumTable, Scope]]:
    """Yields tables, each with the days to read from it."""
    named = {*by, *(name for name, wanted in (*scope.owners.items(), *scope.details) if wanted)}
    if named <= {*CENTRE_TOTALS.keys, "week", "month"}:
        yield CENTRE_TOTALS, scope
        return
    daily = PROJECT_TOTALS if named <= {*PROJECT_TOTALS.keys, "week", "month"} else TOTALS
    first_month, last_month = first_of_month(scope.first_day), first_of_month(scope.last_day)
    first = first_month if first_month == scope.first_day else first_of_month(min(first_month + 31, LAST_DAY))
    ends_month = scope.last_day == LAST_DAY or first_of_month(scope.last_day + 1) != last_month
    last = scope.last_day if ends_month else last_month - 1
    if named & {"day", "week"} or not scope.first_day <= first <= last:
        yield daily, scope
        return
    yield MONTHLY_TOTALS, replace(scope, first_day=first, last_day=last)
    if scope.first_day < first:
        yield daily, replace(scope, last_day=first - 1)
    if scope.last_day > last:
        yield daily, replace(scope, first_day=last + 1)


def line_conditions(scope: Scope, table: SumTable = TOTALS) -> tuple[str, list[object]]:
    """Totals are in order of project, so naming them all lets a period skip the rest of history."""
    where, values = conditions(category=scope.categories, **scope.owners, **dict(scope.details))
    if "project" in table.keys and not scope.projects and scope.first_day > FIRST_DAY:
        where.append(f"project IN ({projects_in(table.name)})")
    return " AND ".join([*where, "day BETWEEN ? AND ?"]), [*values, scope.first_day, scope.last_day]


def projects_in(table: str) -> str:
    """Hops from one project to the next, instead of reading every day of each."""
    return f"""WITH RECURSIVE hop(name) AS (SELECT min(project) FROM {table} UNION ALL
        SELECT (SELECT min(project) FROM {table} WHERE project > name) FROM hop WHERE name IS NOT NULL)
        SELECT name FROM hop WHERE name IS NOT NULL"""
