"""Reads and writes runs in SQLite. Each is one narrow row, which points at a shape and a history."""

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import astuple

from gridtally.ledger.packed_runs import HISTORIES, SHAPES, DayCharge, PackedRun
from gridtally.ledger.scope import JOINED, Scope
from gridtally.ledger.store import Position, RunWrite, StoredRun
from gridtally.stores.sqlite.connections import IN_LIST, conditions, json_list
from gridtally.stores.sqlite.totals import ChangeOfSums
from gridtally.values.days import FIRST_DAY, LAST_DAY
from gridtally_probe.packing import COLUMNS, Row

_OWN = ("shape_id", "history_id", "project", "user", "standing", "first_day", "last_day", "charges", *COLUMNS)
_PARAMETER = {name: f"?{number}" for number, name in enumerate(("cluster_id", *_OWN, "id", "version"), 1)}
_USUAL = {"job_id": "local_id", "observed_time": "end_time"}
"""Each of these columns is NULL where it equals the other."""
_WRITTEN = (
    _PARAMETER
    | {name: f"nullif({_PARAMETER[name]}, {_PARAMETER[usual]})" for name, usual in _USUAL.items()}
    | {"standing": f"nullif({_PARAMETER['standing']}, 'charged')"}
)
_CREATE = f"""INSERT OR IGNORE INTO stored_runs (version, cluster_id, {", ".join(_OWN)})
    VALUES (1, ?1, {", ".join(_WRITTEN[name] for name in _OWN)})"""
_REPLACE = f"""UPDATE stored_runs SET version = version + 1,
    {", ".join(f"{name} = {_WRITTEN[name]}" for name in _OWN if name not in ("local_id", "submit_time"))}
    WHERE id = {_PARAMETER["id"]} AND version = {_PARAMETER["version"]}"""
_AMEND = """UPDATE stored_runs SET version = version + 1, history_id = ?, charges = ?
    WHERE id = ? AND version = ?"""
"""A repeat or a new rate changes no indexed column, so this is several times quicker than _REPLACE."""

_KEY = "site || '/' || cluster || '/' || local_id || '/' || submit_time"
_ROW = ", ".join(f"coalesce({name}, {_USUAL[name]})" if name in _USUAL else name for name in COLUMNS)
_SELECT = f"SELECT {_KEY}, run.id, version, record, price, content, first_day, last_day, charges, {_ROW}"
# CROSS JOIN fixes the order, so that SQLite always starts from an index of the runs.
_CLUSTER = "CROSS JOIN clusters ON clusters.id = cluster_id"
_SHAPE = "CROSS JOIN shapes ON shapes.id = shape_id"
_PARTS = f"{_CLUSTER} {_SHAPE} CROSS JOIN histories ON histories.id = history_id"
_NO_POINTER = f"standing IS NOT '{JOINED}'"
_WITH_JOB_ID = f"""run.id IN (
    SELECT id FROM stored_runs WHERE local_id {IN_LIST} AND +job_id IS NULL
    UNION ALL SELECT id FROM stored_runs WHERE job_id {IN_LIST})"""

_encode_charges = msgspec.msgpack.Encoder().encode
_decode_charges = msgspec.msgpack.Decoder(tuple[DayCharge, ...]).decode


def get_runs(db: sqlite3.Connection, keys: Collection[str]) -> dict[str, StoredRun]:
    wanted = {_split_key(key)[2:] for key in keys}
    runs = _read(
        db,
        f"""FROM json_each(?) AS wanted CROSS JOIN stored_runs AS run
        ON local_id = json_extract(value, '$[0]') AND submit_time = json_extract(value, '$[1]') {_PARTS}""",
        [json_list(wanted)],
    )
    by_key = {stored.run.key: stored for stored in runs}
    return {key: by_key[key] for key in keys if key in by_key}


def search_runs(db: sqlite3.Connection, scope: Scope, limit: int, after: Position | None) -> list[StoredRun]:
    where, values = conditions(**scope.owners)
    where.append(_NO_POINTER)
    if scope.job_ids:
        where.append(_WITH_JOB_ID)
        values += [json_list(scope.job_ids)] * 2
    if scope.standing:
        is_rare = "charged" not in scope.standing
        where.append(f"standing {IN_LIST}" if is_rare else f"coalesce(standing, 'charged') {IN_LIST}")
        values.append(json_list(scope.standing))
    if scope.first_day > FIRST_DAY:
        where.append("end_time >= ? AND last_day >= ?")
        values += [(scope.first_day - 1) * 86_400, scope.first_day]
    if scope.last_day < LAST_DAY:
        where.append("first_day <= ?")
        values.append(scope.last_day)
    if after:
        where.append(f"end_time <= ? AND (end_time < ? OR {_KEY} < ?)")
        values += [after.end_time, *after]
    source = "stored_runs AS run NOT INDEXED" if scope.job_ids else "stored_runs AS run"
    order = f"ORDER BY end_time DESC, {_KEY} DESC LIMIT ?"
    return _read(db, f"FROM {source} {_PARTS} WHERE {' AND '.join(where)} {order}", [*values, limit])


def runs_by_key(db: sqlite3.Connection, after: str, limit: int) -> list[StoredRun]:
    site, cluster, local_id, submit_time = _split_key(after)
    return _read(
        db,
        f"""FROM stored_runs AS run {_PARTS}
        WHERE local_id >= ?1 AND (local_id, submit_time, site, cluster) > (?1, ?2, ?3, ?4)
        ORDER BY local_id, submit_time, site, cluster LIMIT ?5""",
        [local_id, submit_time, site, cluster, limit],
    )


def keys_of_jobs(
    db: sqlite3.Connection, sites: Collection[str], ids: Collection[str], first_day: int, only_uncertain: bool
) -> set[str]:
    if only_uncertain and not db.execute("SELECT 1 FROM shapes WHERE has_uncertain_key LIMIT 1").fetchall():
        return set()
    where, values = conditions(site=list(sites))
    where += ["last_day >= ?", _NO_POINTER, *(["has_uncertain_key"] if only_uncertain else [])]
    keys: set[str] = set()
    for column in ("local_id", "job_id"):
        sql = f"""SELECT {_KEY} FROM json_each(?) CROSS JOIN stored_runs ON {column} = value
            {_CLUSTER} {_SHAPE if only_uncertain else ""} WHERE {" AND ".join(where)}"""
        keys.update(key for (key,) in db.execute(sql, [json_list(ids), *values, first_day]))
    return keys


def drop_unused_parts(db: sqlite3.Connection) -> None:
    """A shape or a history may name a person who has since been erased."""
    db.execute("DELETE FROM shapes WHERE id NOT IN (SELECT shape_id FROM stored_runs)")
    db.execute("DELETE FROM histories WHERE id NOT IN (SELECT history_id FROM stored_runs)")


class RunWrites:
    """As much as possible is worked out here, before `write` needs the lock."""

    def __init__(self, writes: Sequence[RunWrite]) -> None:
        self._writes = writes
        self._charges = [_encode_charges(write.run.slices) for write in writes]
        self._shapes = {
            shape: (_digest(shape.record, shape.price), shape.record, shape.price, shape.has_uncertain_key)
            for shape in {write.run.shape for write in writes if not _is_amendment(write)}
        }
        changed = [
            write for write in writes if not write.replaces or _sums_differ(write.run, write.replaces.run)
        ]
        self._sums = ChangeOfSums(
            [write.run for write in changed], [write.replaces.run for write in changed if write.replaces]
        )

    def write(self, db: sqlite3.Connection) -> bool:
        """Writes all of the runs, or none if another writer has changed or created one of them."""
        db.execute("SAVEPOINT runs")
        written = sum(db.executemany(sql, rows).rowcount for sql, rows in self._statements(db) if rows)
        if is_whole := written == len(self._writes):
            self._sums.write(db)
        else:
            db.execute("ROLLBACK TO runs")
        db.execute("RELEASE runs")
        return is_whole

    def _statements(self, db: sqlite3.Connection) -> Iterable[tuple[str, list[tuple[Any, ...]]]]:
        shape_ids = _ids(db, "shapes", "record, price, has_uncertain_key", self._shapes)
        contents = {write.run.history.content for write in self._writes}
        history_ids = _ids(db, "histories", "content", {text: (_digest(text), text) for text in contents})
        clusters = {(shape.site, shape.cluster) for shape in shape_ids}
        db.executemany("INSERT OR IGNORE INTO clusters (site, cluster) VALUES (?, ?)", clusters)
        find = "SELECT id FROM clusters WHERE site = ? AND cluster = ?"
        cluster_ids = {cluster: db.execute(find, cluster).fetchone()[0] for cluster in clusters}
        created, replaced, amended = [], [], []
        for write, charges in zip(self._writes, self._charges, strict=True):
            run, old = write.run, write.replaces
            history_id, shape = history_ids[run.history.content], run.shape
            if old and _is_amendment(write):
                amended.append((history_id, charges, *old.version))
                continue
            values = (
                cluster_ids[shape.site, shape.cluster],
                shape_ids[shape],
                history_id,
                shape.project,
                shape.user,
                run.standing,
                run.first_day,
                run.last_day,
                charges,
                *astuple(run.row),
            )
            if old:
                replaced.append((*values, *old.version))
            else:
                created.append(values)
        return (_CREATE, created), (_REPLACE, replaced), (_AMEND, amended)


def _is_amendment(write: RunWrite) -> bool:
    if not write.replaces:
        return False
    new, old = write.run, write.replaces.run
    return (new.shape, new.row, new.first_day, new.last_day, new.history.is_pointer) == (
        old.shape,
        old.row,
        old.first_day,
        old.last_day,
        old.history.is_pointer,
    )


def _sums_differ(new: PackedRun, old: PackedRun) -> bool:
    return (new.slices, new.shape, new.row, new.last_day) != (old.slices, old.shape, old.row, old.last_day)


def _ids(
    db: sqlite3.Connection, table: str, columns: str, rows: dict[Any, tuple[Any, ...]]
) -> dict[Any, int]:
    """Stores the rows that are new, each after its digest, and returns the ids of all."""
    ids: dict[Any, Any] = {}
    find, add = f"SELECT id FROM {table} WHERE digest = ?", f"INSERT INTO {table} (digest, {columns}) VALUES "
    for name, row in rows.items():
        known = db.execute(find, row[:1]).fetchone()
        ids[name] = known[0] if known else db.execute(f"{add}({', '.join('?' * len(row))})", row).lastrowid
    return ids


def _digest(first: bytes, second: bytes = b"") -> bytes:
    return blake2b(b"%d:%b%b" % (len(first), first, second), digest_size=16).digest()


def _read(db: sqlite3.Connection, source: str, values: Sequence[object]) -> list[StoredRun]:
    return [
        StoredRun(
            PackedRun(
                key,
                SHAPES[record, price],
                HISTORIES[history],
                Row(*row),
                first,
                last,
                _decode_charges(charges),
            ),
            (number, version),
        )
        for key, number, version, record, price, history, first, last, charges, *row in db.execute(
            f"{_SELECT} {source}", values
        )
    ]


def _split_key(key: str) -> tuple[str, str, str, int]:
    """A text that is no key gives one that comes before all real ones."""
    parts = key.split("/")
    if len(parts) != 4 or not parts[3].isdecimal() or len(parts[3]) > 18:
        return "", "", "", 0
    return parts[0], parts[1], parts[2], int(parts[3])
