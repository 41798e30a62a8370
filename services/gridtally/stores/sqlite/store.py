"""The embedded store. Totals change in the same transaction as their runs, so there is nothing to settle."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import compress
from pathlib import Path
from typing import Any, cast

import msgspec
from more_itertools import chunked

from gridtally.ledger.balances.rules import Period
from gridtally.ledger.scope import JOINED, Scope
from gridtally.ledger.store import BOOKS_FORMAT, Doc, Position, RunWrite, StoredRun, TotalKey, all_runs
from gridtally.ledger.totals.daily import DailyTotalKey, ProjectDay, Series, Spend, Sums, Touched, spending_in
from gridtally.ledger.totals.index_rows import HEADING, index_row_of, raw_id_of
from gridtally.ledger.totals.job_profiles import Profile, ProfileSums
from gridtally.stores.sqlite.connections import BUSY_SECONDS, Connections
from gridtally.stores.sqlite.schema import ADDED_RUN_COLUMNS, SCHEMA, SET_FORMAT
from gridtally.stores.sqlite.totals import Change
from gridtally.values.days import FIRST_DAY, LAST_DAY
from gridtally.waiting import wait_until
from gridtally_probe.errors import GridtallyError, UnavailableError
from gridtally_probe.wire.charges_pb2 import Run

SHORT_PERIOD_DAYS = 190
_IN = "IN (SELECT value FROM json_each(?))"
_COLUMNS = {name: f'"{name}"' for name in DailyTotalKey._fields} | {
    "month": "strftime('%Y-%m', day * 86400, 'unixepoch')"
}
_RUN_COLUMNS = (*HEADING, "raw_id", "run", "key", "version")
_PUT_RUN = f"REPLACE INTO runs ({', '.join(_RUN_COLUMNS)}) VALUES ({', '.join('?' * len(_RUN_COLUMNS))})"
_KEYS_OF_JOBS = " UNION ALL ".join(
    f"""SELECT key FROM runs INDEXED BY runs_by_{column}
    WHERE {column} IN (SELECT value FROM json_each(?1)) AND site IN (SELECT value FROM json_each(?2))
    AND last_day >= ?3 AND standing != '{JOINED}'"""
    for column in ("job_id", "raw_id")
)


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._connections = Connections(path, (*SCHEMA, SET_FORMAT))
        if (version := self.stored_format()) > BOOKS_FORMAT:
            raise GridtallyError(
                f"{path} has format {version}; this Gridtally reads up to {BOOKS_FORMAT}. Upgrade it"
            )

    def stored_format(self) -> int:
        return int(self._rows("PRAGMA user_version")[0][0])

    def upgrade_layout(self) -> None:
        with self._connections.writing() as db:
            present = {name for (name,) in db.execute("SELECT name FROM pragma_table_info('runs')")}
            for name, column_type in ADDED_RUN_COLUMNS.items():
                if name not in present:
                    db.execute(f"ALTER TABLE runs ADD COLUMN {name} {column_type}")
            for statement in SCHEMA:
                db.execute(statement)

    def finish_upgrade(self) -> None:
        with self._connections.writing() as db:
            db.execute(SET_FORMAT)

    def _rows(self, sql: str, *values: object) -> list[Any]:
        with self._connections.reading() as db:
            return db.execute(sql, values).fetchall()

    def transaction(self) -> AbstractContextManager[None]:
        return self._connections.transaction()

    def get(self, kind: str, ids: Collection[str]) -> dict[str, Doc]:
        rows = self._rows(
            f"SELECT id, body, tag, version FROM docs WHERE kind = ? AND id {_IN}", kind, _json(ids)
        )
        return {row[0]: Doc(*row) for row in rows}

    def put(self, kind: str, docs: Sequence[Doc]) -> set[str]:
        if not docs:
            return set()
        create = (
            "INSERT OR IGNORE INTO docs (id, body, tag, version, kind) VALUES (?, ?, ?, coalesce(?, 1), ?)"
        )
        replace = (
            "UPDATE docs SET body = ?2, tag = ?3, version = ?4 + 1 WHERE (kind, id, version) = (?5, ?1, ?4)"
        )
        with self._connections.writing() as db:
            return {
                doc.id
                for doc in docs
                if not db.execute(replace if doc.version else create, (*doc, kind)).rowcount
            }

    def scan(self, kind: str, tags: Collection[str] | None = None, after: str = "") -> Iterator[Doc]:
        source, tagged = ("docs", []) if tags is None else ("docs INDEXED BY docs_by_tag", [_json(tags)])
        sql = f"SELECT id, body, tag, version FROM {source} WHERE kind = ? AND id > ?"
        sql += f" AND tag {_IN}" * len(tagged) + " ORDER BY id LIMIT 500"
        while rows := self._rows(sql, kind, after, *tagged):
            yield from map(Doc._make, rows)
            after = rows[-1][0]

    def delete(self, kind: str, ids: Collection[str]) -> None:
        with self._connections.writing() as db:
            db.execute(f"DELETE FROM docs WHERE kind = ? AND id {_IN}", (kind, _json(ids)))

    def kinds(self) -> set[str]:
        return {kind for (kind,) in self._rows("SELECT DISTINCT kind FROM docs")}

    def get_runs(self, keys: Collection[str]) -> dict[str, StoredRun]:
        rows = self._rows(f"SELECT key, run, version FROM runs WHERE key {_IN}", _json(keys))
        return {key: StoredRun(Run.FromString(run), version) for key, run, version in rows}

    def put_runs(self, writes: Sequence[RunWrite]) -> set[str]:
        if not writes:
            return set()
        filings = [index_row_of(run) for _, run, _ in writes]
        change = Change(filings, [index_row_of(old.run) for _, _, old in writes if old])
        expected = {key: cast(int, old.version) for key, _, old in writes if old}
        rows = [
            (*filing.heading, raw_id_of(run.record), run.SerializeToString(), key, expected.get(key, 0) + 1)
            for (key, run, _), filing in zip(writes, filings, strict=True)
        ]
        keys = _json([key for key, _, _ in writes])
        with self._connections.writing() as db:
            versions = db.execute(f"SELECT key, version FROM runs WHERE key {_IN}", [keys])
            if conflicts := {key for key, _ in expected.items() ^ set(versions)}:
                return conflicts | self.put_runs([write for write in writes if write.key not in conflicts])
            db.executemany(_PUT_RUN, rows)
            change.write(db)
        return set()

    def find_runs(self, scope: Scope, limit: int, after: Position | None = None) -> list[Run]:
        where, values = _conditions(job_id=scope.job_ids, standing=scope.standing, **scope.owners)
        where.append(f"standing != '{JOINED}'")
        if scope.standing and "charged" not in scope.standing:
            where.append("standing != 'charged'")
        if scope.first_day > FIRST_DAY:
            where.append("end_time >= ? AND last_day >= ?")
            values += [(scope.first_day - 1) * 86_400, scope.first_day]
        if scope.last_day < LAST_DAY:
            where.append("first_day <= ?")
            values.append(scope.last_day)
        if after:
            where.append("end_time <= ? AND (end_time, key) < (?, ?)")
            values += [after.end_time, *after]
        source = "runs INDEXED BY runs_by_job_id" if scope.job_ids else "runs"
        sql = f"SELECT run FROM {source} WHERE {' AND '.join(where)}"
        sql += " ORDER BY end_time DESC, key DESC LIMIT ?"
        return [Run.FromString(run) for (run,) in self._rows(sql, *values, limit)]

    def keys_of_jobs(self, sites: Collection[str], ids: Collection[str], first_day: int) -> set[str]:
        return {key for (key,) in self._rows(_KEYS_OF_JOBS, _json(ids), _json(sites), first_day)}

    def runs_by_key(self, after: str, limit: int) -> list[Run]:
        rows = self._rows("SELECT run FROM runs WHERE key > ? ORDER BY key LIMIT ?", after, limit)
        return [Run.FromString(run) for (run,) in rows]

    def settle(self, days: Touched) -> None:
        pass

    def rebuild(self, days: Collection[ProjectDay]) -> None:
        """For every project of those days, since profiles are not by project."""
        own = {day for _, day in days}
        if not own:
            return
        with self._connections.writing() as db:
            for table in ("totals", "spending", "profiles"):
                db.execute(f"DELETE FROM {table} WHERE day {_IN}", [_json(own)])
            for runs in chunked(all_runs(self, Scope(first_day=min(own), last_day=max(own))), 10_000):
                Change([index_row_of(run) for run in runs], days=own).write(db)

    def totals(self, scope: Scope, by: Sequence[str]) -> dict[TotalKey, Sums]:
        where, values = _line_conditions(scope)
        keys = [_COLUMNS[name] for name in by]
        sums = [f"coalesce(sum({name}), 0)" for name in Sums._fields]
        rows = self._rows(
            f"SELECT {', '.join(keys + sums)} FROM totals "
            f"WHERE {' AND '.join([*where, 'day BETWEEN ? AND ?'])} "
            + (f"GROUP BY {', '.join(keys)}" if by else ""),
            *values,
            scope.first_day,
            scope.last_day,
        )
        size = len(by)
        return {row[:size]: Sums._make(row[size:]) for row in rows if any(row[size:])}

    def weighted(self, scope: Scope, by: Sequence[str], weights: Sequence[float]) -> dict[TotalKey, float]:
        where, values = _line_conditions(scope)
        keys = ", ".join(_COLUMNS[name] for name in by)
        with self._connections.reading() as db:
            db.create_function("weight", 1, dict(enumerate(weights, scope.first_day)).get)
            rows = db.execute(
                f"SELECT {keys}, sum((charged_millis - refunded_millis) * weight(day)) FROM totals "
                f"WHERE {' AND '.join([*where, 'day BETWEEN ? AND ?'])} GROUP BY {keys}",
                [*values, scope.first_day, scope.last_day],
            )
            return {row[:-1]: row[-1] for row in rows if row[-1]}

    def spending(self, scope: Scope) -> dict[str, list[Spend]]:
        return spending_in(self.series(scope))

    def series(self, scope: Scope) -> list[Series]:
        where, values = _conditions(project=scope.projects, category=scope.categories)
        rows = self._rows(
            "SELECT project, category, min(site), max(site), json_group_array(site), json_group_array(day), "
            "json_group_array(charged_millis), json_group_array(refunded_millis) FROM spending "
            f"WHERE {' AND '.join([*where, 'day BETWEEN ? AND ?'])} AND charged_millis GROUP BY 1, 2",
            *values,
            scope.first_day,
            scope.last_day,
        )
        found = []
        for project, category, first_site, last_site, site_array, *arrays in rows:
            columns = list(map(msgspec.json.decode, arrays))
            if first_site == last_site:
                found.append(Series(project, category, first_site, *columns))
                continue
            sites = msgspec.json.decode(site_array)
            for site in sorted(set(sites)):
                own = [each == site for each in sites]
                found.append(Series(project, category, site, *([*compress(each, own)] for each in columns)))
        return found

    def net(self, accounts: Sequence[tuple[str, str, Period]]) -> list[int]:
        sql = """SELECT coalesce(sum(charged_millis - refunded_millis), 0) FROM spending
            WHERE project = ? AND category = ? AND day BETWEEN ? AND ?"""
        with self._connections.reading() as db:
            return [db.execute(sql, (*each[:2], *each[2])).fetchone()[0] for each in accounts]

    def profiles(self, scope: Scope) -> dict[Profile, ProfileSums]:
        where, values = _conditions(site=scope.sites, cluster=scope.clusters)
        rows = self._rows(
            f"SELECT outcome, size, wait, {', '.join(f'sum({name})' for name in ProfileSums._fields)} "
            f"FROM profiles WHERE {' AND '.join([*where, 'day BETWEEN ? AND ?'])} AND runs GROUP BY 1, 2, 3",
            *values,
            scope.first_day,
            scope.last_day,
        )
        return {Profile._make(row[:3]): ProfileSums._make(row[3:]) for row in rows}

    def projects(self) -> set[str]:
        return {name for (name,) in self._rows(_projects_in("spending"))}

    def forget(self, user: str) -> None:
        pass

    def expunge(self) -> None:
        self._rows("VACUUM")
        # It says "busy" at once if another checkpoint is under way.
        if not wait_until(lambda: not self._rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0], BUSY_SECONDS):
            raise UnavailableError(
                "another program is reading the books, so their log keeps old data; run the command again"
            )

    def close(self) -> None:
        self._connections.close()


def _json(values: Iterable[object]) -> str:
    return msgspec.json.encode(list(values)).decode()


def _conditions(**wanted: Sequence[str]) -> tuple[list[str], list[object]]:
    given = {column: names for column, names in wanted.items() if names}
    where = [f"{column} = ?" if len(names) == 1 else f"{column} {_IN}" for column, names in given.items()]
    return where, [names[0] if len(names) == 1 else _json(names) for names in given.values()]


def _line_conditions(scope: Scope) -> tuple[list[str], list[object]]:
    """Totals are in order of project, so naming them all lets a short period skip the rest of history."""
    where, values = _conditions(category=scope.categories, **scope.owners)
    if not scope.projects and scope.last_day - scope.first_day < SHORT_PERIOD_DAYS:
        where.append(f"project IN ({_projects_in('totals')})")
    return where, values


def _projects_in(table: str) -> str:
    """Hops from one project to the next, instead of reading every day of each."""
    return f"""WITH RECURSIVE hop(name) AS (SELECT min(project) FROM {table} UNION ALL
        SELECT (SELECT min(project) FROM {table} WHERE project > name) FROM hop WHERE name IS NOT NULL)
        SELECT name FROM hop WHERE name IS NOT NULL"""
