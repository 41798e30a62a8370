"""The sums that SQLite keeps beside the runs, and changes in the same transaction."""

import sqlite3
from collections.abc import Collection, Iterable, Sequence

from gridtally.ledger.totals.daily import DailyTotalKey, Sums
from gridtally.ledger.totals.index_rows import Amounts, Fields, IndexRow, summed
from gridtally.ledger.totals.job_profiles import Profile, ProfileSums


def _adding(table: str, keys: Sequence[str], sums: Sequence[str]) -> str:
    columns = ", ".join(f'"{name}"' for name in (*keys, *sums))
    values = ", ".join("?" * (len(keys) + len(sums)))
    updates = ", ".join(f"{name} = {name} + excluded.{name}" for name in sums)
    key = ", ".join(f'"{name}"' for name in keys)
    return f"INSERT INTO {table} ({columns}) VALUES ({values}) ON CONFLICT ({key}) DO UPDATE SET {updates}"


_ADD_TOTAL = _adding("totals", DailyTotalKey._fields, Sums._fields)
_ADD_SPENDING = _adding("spending", ("project", "day", "site", "category"), Sums._fields[-2:])
_ADD_PROFILE = _adding("profiles", ("day", "site", "cluster", *Profile._fields), ProfileSums._fields)
_SAME_LINE = " AND ".join(f'"{name}" = ?' for name in DailyTotalKey._fields)
_DROP_IF_EMPTY = f"DELETE FROM totals WHERE {_SAME_LINE} AND NOT ({' OR '.join(Sums._fields)})"

_Part = tuple[Fields, Amounts]


class Change:
    """Worked out before the write lock is taken, so that other processes can write meanwhile."""

    def __init__(
        self, added: Sequence[IndexRow], removed: Sequence[IndexRow] = (), days: Collection[int] | None = None
    ) -> None:
        lines = _net(
            [part for each in added for part in each.lines], [part for each in removed for part in each.lines]
        )
        profiles = _net(
            [each.profile for each in added if each.profile],
            [each.profile for each in removed if each.profile],
        )
        if days is not None:
            lines = [(line, sums) for line, sums in lines if line[1] in days]
            profiles = [(key, sums) for key, sums in profiles if key[0] in days]
        spending = _net([((*line[:3], line[5]), sums[3:]) for line, sums in lines])
        self._rows = {
            _ADD_TOTAL: _rows(lines),
            _DROP_IF_EMPTY: [line for line, sums in lines if min(sums) < 0] if removed else [],
            _ADD_SPENDING: _rows(spending),
            _ADD_PROFILE: _rows(profiles),
        }

    def write(self, db: sqlite3.Connection) -> None:
        for statement, rows in self._rows.items():
            db.executemany(statement, rows)


def _net(added: list[_Part], removed: Iterable[_Part] = ()) -> list[_Part]:
    negated: list[_Part] = [(key, [-each for each in amounts]) for key, amounts in removed]
    return [part for part in summed(added + negated).items() if any(part[1])]


def _rows(parts: list[_Part]) -> list[Fields]:
    return [(*key, *amounts) for key, amounts in parts]
