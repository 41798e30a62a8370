"""The embedded store. Totals change in the same transaction as their runs, so there is nothing to settle."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec

from gridtally.ledger.balances.rules import Period
from gridtally.ledger.packed_runs import PackedRun, unpack_run
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import (
    BOOKS_FORMAT,
    Doc,
    Fault,
    Position,
    RunWrite,
    Store,
    StoredRun,
    TotalKey,
    run_pages,
)
from gridtally.ledger.totals.daily import ProjectDay, Series, Sums, Touched
from gridtally.ledger.totals.job_figures import JobOrder, Rank
from gridtally.ledger.totals.job_profiles import Profile, ProfileSums
from gridtally.stores.sqlite import checking, runs
from gridtally.stores.sqlite.bounds import WIDEN, bounds_of
from gridtally.stores.sqlite.connections import BUSY_SECONDS, IN_LIST, Connections, conditions, json_list
from gridtally.stores.sqlite.grouping import (
    COLUMNS,
    active_users,
    grouped_totals,
    line_conditions,
    projects_in,
)
from gridtally.stores.sqlite.schema import FORMAT_1_RUNS, SCHEMA, SET_FORMAT, SUM_TABLES
from gridtally.stores.sqlite.sorting import Sorter
from gridtally.stores.sqlite.totals import ChangeOfSums, add_up_months, stamp_months
from gridtally.waiting import wait_until
from gridtally_probe.errors import GridtallyError, UnavailableError
from gridtally_probe.wire.charges_pb2 import Run


class SqliteStore(Store):
    def __init__(self, path: Path) -> None:
        self._connections = Connections(path, (*SCHEMA, SET_FORMAT))
        self._sorter = Sorter()
        if (version := self.stored_format()) > BOOKS_FORMAT:
            raise GridtallyError(
                f"{path} has format {version}; this Gridtally reads up to {BOOKS_FORMAT}. Upgrade it"
            )

    def stored_format(self) -> int:
        return int(self._rows("PRAGMA user_version")[0][0])

    def upgrade_layout(self) -> None:
        with self._connections.writing() as db:
            if not self._has_table("stored_runs"):  # The sums are built up again as the runs are copied.
                for table in SUM_TABLES:
                    db.execute(f"DROP TABLE IF EXISTS {table.name}")
            for statement in SCHEMA:
                db.execute(statement)

    def drop_old_runs(self) -> None:
        with self._connections.writing() as db:
            db.execute(f"DROP TABLE IF EXISTS {FORMAT_1_RUNS}")

    def _has_table(self, name: str) -> bool:
        return bool(self._rows("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def finish_upgrade(self) -> None:
        self._rows("VACUUM")
        with self._connections.writing() as db:
            db.execute(SET_FORMAT)

    def _rows(self, sql: str, *values: object) -> list[Any]:
        with self._connections.reading() as db:
            return db.execute(sql, values).fetchall()

    def transaction(self) -> AbstractContextManager[None]:
        return self._connections.transaction()

    def get(self, kind: str, ids: Collection[str]) -> dict[str, Doc]:
        rows = self._rows(
            f"SELECT id, body, tag, version FROM docs WHERE kind = ? AND id {IN_LIST}", kind, json_list(ids)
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
        source, tagged = ("docs", []) if tags is None else ("docs INDEXED BY docs_by_tag", [json_list(tags)])
        sql = f"SELECT id, body, tag, version FROM {source} WHERE kind = ? AND id > ?"
        sql += f" AND tag {IN_LIST}" * len(tagged) + " ORDER BY id LIMIT 500"
        while rows := self._rows(sql, kind, after, *tagged):
            yield from map(Doc._make, rows)
            after = rows[-1][0]

    def delete(self, kind: str, ids: Collection[str]) -> None:
        with self._connections.writing() as db:
            db.execute(f"DELETE FROM docs WHERE kind = ? AND id {IN_LIST}", (kind, json_list(ids)))

    def kinds(self) -> set[str]:
        return {kind for (kind,) in self._rows("SELECT DISTINCT kind FROM docs")}

    def get_runs(self, keys: Collection[str]) -> dict[str, StoredRun]:
        if not keys:  # The backup before an upgrade asks this of books that lack the table.
            return {}
        with self._connections.reading() as db:
            return runs.get_runs(db, keys)

    def stored_keys(self, keys: Collection[str]) -> set[str]:
        with self._connections.reading() as db:
            return runs.stored_keys(db, keys)

    def may_have_uncertain_keys(self) -> bool:
        return bool(self._rows("SELECT 1 FROM shapes WHERE has_uncertain_key LIMIT 1"))

    def put_runs(self, writes: Sequence[RunWrite]) -> set[str]:
        if not writes:
            return set()
        prepared = runs.RunWrites(writes)
        with self._connections.writing() as db:
            if prepared.write(db):
                return set()
            present = runs.get_runs(db, [write.run.key for write in writes])
            versions = {key: stored.version for key, stored in present.items()}
            expected = {write.run.key: write.replaces and write.replaces.version for write in writes}
            conflicts = {key for key, version in expected.items() if version != versions.get(key)}
            assert conflicts, "a key is written twice"
            return conflicts | self.put_runs([write for write in writes if write.run.key not in conflicts])

    def search_runs(self, scope: Scope, limit: int, after: Position | None = None) -> list[StoredRun]:
        with self._connections.reading() as db:
            return runs.search_runs(db, scope, limit, after)

    def sorted_runs(
        self, scope: Scope, order: JobOrder, limit: int, after: Rank | None = None
    ) -> list[tuple[Rank, PackedRun]]:
        with self._connections.reading() as db:
            return self._sorter.sorted_runs(db, scope, order, limit, after)

    def keys_of_jobs(
        self, sites: Collection[str], ids: Collection[str], first_day: int, *, only_uncertain: bool = False
    ) -> set[str]:
        with self._connections.reading() as db:
            return runs.keys_of_jobs(db, sites, ids, first_day, only_uncertain)

    def runs_by_key(self, after: str, limit: int) -> list[Run]:
        if self._has_table(FORMAT_1_RUNS):
            rows = self._rows(
                f"SELECT run FROM {FORMAT_1_RUNS} WHERE key > ? ORDER BY key LIMIT ?", after, limit
            )
            return [Run.FromString(run) for (run,) in rows]
        with self._connections.reading() as db:
            return [unpack_run(stored.run) for stored in runs.runs_by_key(db, after, limit)]

    def settle(self, days: Touched) -> None:
        pass

    def rebuild(self, days: Collection[ProjectDay]) -> None:
        """It rebuilds every project of those days, since profiles are not split by project."""
        numbers = {day for _, day in days}
        if not numbers:
            return
        with self._connections.writing() as db:
            for table in SUM_TABLES:
                db.execute(f"DELETE FROM {table.name} WHERE day {IN_LIST}", [json_list(numbers)])
            stamp_months(db, numbers)
            for page in run_pages(self, Scope(first_day=min(numbers), last_day=max(numbers))):
                change = ChangeOfSums(page)
                change.keep_only(numbers)
                change.write(db)
                db.executemany(WIDEN, bounds_of(page))
            add_up_months(db, numbers)

    def wrong_summaries(self, first_day: int, last_day: int) -> list[Fault]:
        with self._connections.reading() as db:
            return list(checking.wrong_summaries(db, first_day, last_day))

    def wrong_bounds(self, runs: Sequence[PackedRun]) -> list[Fault]:
        with self._connections.reading() as db:
            return list(checking.wrong_bounds(db, runs))

    def totals(
        self, scope: Scope, by: Sequence[str], measures: Sequence[str] = Sums._fields
    ) -> dict[TotalKey, Sums]:
        with self._connections.reading() as db:
            return grouped_totals(db, scope, by, measures)

    def active_users(self, scope: Scope, by: Sequence[str]) -> dict[TotalKey, set[str]]:
        with self._connections.reading() as db:
            return active_users(db, scope, by)

    def month_stamps(self) -> dict[str, int]:
        return dict(self._rows("SELECT month, stamp FROM month_stamps"))

    def weighted(self, scope: Scope, by: Sequence[str], weights: Sequence[float]) -> dict[TotalKey, float]:
        where, values = line_conditions(scope)
        keys = ", ".join(COLUMNS[name] for name in by)
        with self._connections.reading() as db:
            db.create_function("weight", 1, dict(enumerate(weights, scope.first_day)).get)
            rows = db.execute(
                f"SELECT {keys}, sum((charged_millis - refunded_millis) * weight(day)) FROM totals "
                f"WHERE {where} GROUP BY {keys}",
                values,
            )
            return {row[:-1]: row[-1] for row in rows if row[-1]}

    def series(self, scope: Scope) -> list[Series]:
        where, values = conditions(project=scope.projects, category=scope.categories)
        rows = self._rows(
            "SELECT project, category, min(site), max(site), json_group_array(site), json_group_array(day), "
            "json_group_array(charged_millis), json_group_array(refunded_millis), "
            "json_group_array(held_millis) FROM spending "
            "WHERE (charged_millis OR refunded_millis OR held_millis) "
            f"AND {' AND '.join([*where, 'day BETWEEN ? AND ?'])} GROUP BY 1, 2",
            *values,
            scope.first_day,
            scope.last_day,
        )
        series = []
        for project, category, first_site, last_site, site_array, *arrays in rows:
            columns = list(map(msgspec.json.decode, arrays))
            if first_site == last_site:
                series.append(Series(project, category, first_site, *columns))
                continue
            sites = msgspec.json.decode(site_array)
            for site in sorted(set(sites)):
                is_here = [name == site for name in sites]
                series.append(
                    Series(project, category, site, *([*compress(column, is_here)] for column in columns))
                )
        return series

    def net(self, accounts: Sequence[tuple[str, str, Period]]) -> list[int]:
        sql = """SELECT coalesce(sum(charged_millis - refunded_millis), 0) FROM spending
            WHERE project = ? AND category = ? AND day BETWEEN ? AND ?"""
        with self._connections.reading() as db:
            return [
                db.execute(sql, (project, category, *period)).fetchone()[0]
                for project, category, period in accounts
            ]

    def profiles(self, scope: Scope) -> dict[Profile, ProfileSums]:
        where, values = conditions(site=scope.sites, cluster=scope.clusters)
        rows = self._rows(
            f"SELECT outcome, size, wait, {', '.join(f'sum({name})' for name in ProfileSums._fields)} "
            f"FROM profiles WHERE {' AND '.join([*where, 'day BETWEEN ? AND ?'])} AND runs GROUP BY 1, 2, 3",
            *values,
            scope.first_day,
            scope.last_day,
        )
        return {Profile(outcome, size, wait): ProfileSums(*sums) for outcome, size, wait, *sums in rows}

    def projects(self) -> set[str]:
        return {name for (name,) in self._rows(projects_in("spending"))}

    def forget(self, user: str) -> None:
        with self._connections.writing() as db:
            runs.drop_unused_parts(db)

    def expunge(self) -> None:
        self._rows("VACUUM")
        # It says "busy" at once if another checkpoint is under way.
        if not wait_until(lambda: not self._rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0], BUSY_SECONDS):
            raise UnavailableError(
                "another program is reading the books, so their log keeps old data; run the command again"
            )

    def close(self) -> None:
        self._connections.close()
