"""The sums that SQLite keeps beside the runs, and changes in the same transaction."""

import sqlite3
from collections.abc import Collection, Sequence
from operator import add

from gridtally.core.profiles import ProfileSums, profile_of
from gridtally.core.totals import Line, Sums, add_run, spending_of
from gridtally_probe.wire.charges_pb2 import Run


def _adding(table: str, keys: Sequence[str], sums: Sequence[str]) -> str:
    columns = ", ".join(f'"{name}"' for name in (*keys, *sums))
    values = ", ".join("?" * (len(keys) + len(sums)))
    updates = ", ".join(f"{name} = {name} + excluded.{name}" for name in sums)
    key = ", ".join(f'"{name}"' for name in keys)
    return f"INSERT INTO {table} ({columns}) VALUES ({values}) ON CONFLICT ({key}) DO UPDATE SET {updates}"


_ADD_TOTAL = _adding("totals", Line._fields, Sums._fields)
_ADD_SPENDING = _adding("spending", ("project", "day", "site", "category"), Sums._fields[-2:])
_ADD_PROFILE = _adding("profiles", ("day", "site", "cluster", "outcome", "size", "wait"), ProfileSums._fields)
_SAME_LINE = " AND ".join(f'"{name}" = ?' for name in Line._fields)
_DROP_IF_EMPTY = f"DELETE FROM totals WHERE {_SAME_LINE} AND NOT ({' OR '.join(Sums._fields)})"


class Change:
    def __init__(self) -> None:
        self._lines: dict[Line, Sums] = {}
        self._profiles: dict[tuple[int | str, ...], Sequence[int]] = {}

    def add(self, run: Run, sign: int = 1) -> None:
        add_run(self._lines, run, sign)
        if found := profile_of(run):
            record = run.record
            key = (run.price.last_day, record.site, record.cluster, *found[0])
            sums = found[1] if sign > 0 else [-each for each in found[1]]
            known = self._profiles.get(key)
            self._profiles[key] = tuple(map(add, known, sums)) if known else sums

    def write(self, db: sqlite3.Connection, days: Collection[int] | None = None) -> None:
        changed = sorted(
            (line, sums)
            for line, sums in self._lines.items()
            if any(sums) and (days is None or line.day in days)
        )
        db.executemany(_ADD_TOTAL, [line + sums for line, sums in changed])
        db.executemany(_DROP_IF_EMPTY, [line for line, sums in changed if min(sums) < 0])
        spending = spending_of(changed)
        db.executemany(
            _ADD_SPENDING, [(project, *spend) for project in spending for spend in spending[project]]
        )
        profiles = [(*key, *sums) for key, sums in self._profiles.items() if days is None or key[0] in days]
        db.executemany(_ADD_PROFILE, profiles)
