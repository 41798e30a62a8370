"""Reads and writes runs in SQLite. Each is one narrow row, which points at a shape and a history."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from hashlib import blake2b
from operator import attrgetter, itemgetter
from typing import Any
from zlib import crc32

import msgspec
from msgspec.structs import astuple

from gridtally.ledger.packed_runs import HISTORIES, SHAPES, DayCharge, PackedRun
from gridtally.ledger.scope import JOB_DETAILS, JOINED, Scope
from gridtally.ledger.store import Position, RunWrite, StoredRun
from gridtally.stores.sqlite.bounds import BLOCK_SECONDS, WIDEN, bounds_of, earliest_end
from gridtally.stores.sqlite.connections import IN_LIST, conditions, json_list
from gridtally.stores.sqlite.schema import quoted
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
# A new rate or a repeat changes no indexed column, so these are several times quicker than _REPLACE.
_AMEND = """UPDATE stored_runs SET version = version + 1, history_id = ?, charges = ?
    WHERE id = ? AND version = ?"""
_SET_HISTORY = (
    f"UPDATE stored_runs SET version = ?2 + 1, history_id = ?1 WHERE +version = ?2 AND id {IN_LIST}"
)

_KEY = "site || '/' || cluster || '/' || local_id || '/' || submit_time"
_ROW = ", ".join(f"coalesce({name}, {_USUAL[name]})" if name in _USUAL else name for name in COLUMNS)
_SELECT = f"SELECT run.id, version, shape_id, history_id, first_day, last_day, charges, {_ROW}"
# CROSS JOIN fixes the order, so that SQLite always starts from an index of the runs.
_CLUSTER = "CROSS JOIN clusters ON clusters.id = cluster_id"
_SHAPE = "CROSS JOIN shapes ON shapes.id = shape_id"
_NO_POINTER = f"standing IS NOT '{JOINED}'"
_WITH_JOB_ID = f"""run.id IN (
    SELECT id FROM stored_runs WHERE local_id {IN_LIST} AND +job_id IS NULL
    UNION ALL SELECT id FROM stored_runs WHERE job_id {IN_LIST}
    UNION ALL SELECT part.id FROM json_each(?) CROSS JOIN stored_runs AS part
        ON local_id >= value AND local_id < value || char(1114111) AND +job_id IS NULL
    UNION ALL SELECT part.id FROM json_each(?) CROSS JOIN stored_runs AS part
        ON job_id >= value AND job_id < value || char(1114111))"""
_WITH_KEY = """json_each(?) CROSS JOIN stored_runs AS run ON local_id = value
    WHERE +submit_time IN (SELECT CAST(value AS INTEGER) FROM json_each(?))"""
"""This may find more runs than were asked for, but is much quicker than matching whole keys."""

_encode_charges = msgspec.msgpack.Encoder().encode
_decode_charges = msgspec.msgpack.Decoder(tuple[DayCharge, ...]).decode


def get_runs(db: sqlite3.Connection, keys: Collection[str]) -> dict[str, StoredRun]:
    runs = _read(db, f"FROM {_WITH_KEY}", _key_parts(keys))
    by_key = {stored.run.key: stored for stored in runs}
    return {key: by_key[key] for key in keys if key in by_key}


def stored_keys(db: sqlite3.Connection, keys: Collection[str]) -> set[str]:
    source = _WITH_KEY.replace("WHERE", f"{_CLUSTER} WHERE")
    return {key for (key,) in db.execute(f"SELECT {_KEY} FROM {source}", _key_parts(keys))}.intersection(keys)


def _run_conditions(scope: Scope) -> tuple[list[str], list[object]]:
    where, values = conditions(**scope.owners)
    where.append(_NO_POINTER)
    if scope.details:
        of_shape, wanted = conditions(**dict(scope.details))
        where.append(f"EXISTS (SELECT 1 FROM shapes WHERE shapes.id = shape_id AND {' AND '.join(of_shape)})")
        values += wanted
    if scope.job_ids:
        where.append(_WITH_JOB_ID)
        values += [json_list(scope.job_ids)] * 2 + [json_list(scope.job_id_prefixes)] * 2
    if scope.standing:
        is_rare = "charged" not in scope.standing
        where.append(f"standing {IN_LIST}" if is_rare else f"coalesce(standing, 'charged') {IN_LIST}")
        values.append(json_list(scope.standing))
    if scope.first_day > FIRST_DAY:
        where.append("last_day >= ?")
        values.append(scope.first_day)
    if scope.last_day < LAST_DAY:
        where.append("first_day <= ?")
        values.append(scope.last_day)
    return where, values


def runs_in_blocks(
    db: sqlite3.Connection, scope: Scope, blocks: Iterable[int], least_charge: int
) -> list[PackedRun]:
    """It may leave out runs that cost less than `least_charge`, which is quicker than reading them."""

    def is_dear(charges: bytes) -> bool:
        millis = 0
        for part in _decode_charges(charges):
            if not scope.categories or part.category in scope.categories:
                millis += part.charged_millis
        return millis >= least_charge

    where, values = _run_conditions(scope)
    if least_charge > 0:
        db.create_function("is_dear", 1, is_dear)
        where.append("is_dear(charges)")
    source = f"""FROM json_each(?) AS blocks CROSS JOIN stored_runs AS run
        ON end_time >= blocks.value * {BLOCK_SECONDS} AND end_time < (blocks.value + 1) * {BLOCK_SECONDS}
        {_CLUSTER} WHERE {" AND ".join(where)}"""
    return [stored.run for stored in _read(db, source, [json_list(blocks), *values])]


def search_runs(db: sqlite3.Connection, scope: Scope, limit: int, after: Position | None) -> list[StoredRun]:
    where, values = _run_conditions(scope)
    if scope.first_day > FIRST_DAY:
        where.append("end_time >= ?")
        values.append(earliest_end(db, scope.first_day))
    if after:
        where.append(f"end_time <= ? AND (end_time < ? OR {_KEY} < ?)")
        values += [after.end_time, *after]
    source = "stored_runs AS run NOT INDEXED" if scope.job_ids else "stored_runs AS run"
    order = f"ORDER BY end_time DESC, {_KEY} DESC LIMIT ?"
    return _read(db, f"FROM {source} {_CLUSTER} WHERE {' AND '.join(where)} {order}", [*values, limit])


def runs_by_key(db: sqlite3.Connection, after: str, limit: int) -> list[StoredRun]:
    site, cluster, local_id, submit_time = _split_key(after)
    return _read(
        db,
        f"""FROM stored_runs AS run {_CLUSTER}
        WHERE local_id >= ?1 AND (local_id, submit_time, site, cluster) > (?1, ?2, ?3, ?4)
        ORDER BY local_id, submit_time, site, cluster LIMIT ?5""",
        [local_id, submit_time, site, cluster, limit],
    )


def keys_of_jobs(
    db: sqlite3.Connection, sites: Collection[str], ids: Collection[str], first_day: int, only_uncertain: bool
) -> set[str]:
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
        self._count = len(writes)
        self._histories = {write.run.history.content for write in writes}
        self._whole: list[tuple[RunWrite, bytes]] = []
        self._amended: list[tuple[Any, ...]] = []
        self._repeated: defaultdict[tuple[bytes, int], list[int]] = defaultdict(list)
        changed = []
        for write in writes:
            run, old = write.run, write.replaces
            if not old or _indexed_parts(run) != _indexed_parts(old.run):
                self._whole.append((write, _encode_charges(run.slices)))
            elif run.slices == old.run.slices:
                number, version = old.version
                self._repeated[run.history.content, version].append(number)
                continue
            else:
                self._amended.append((run.history.content, _encode_charges(run.slices), *old.version))
            if old:
                changed.append((run, old.run))
        self._shapes = {
            shape: (
                # A user's shapes lie together in the index, so that a commit rewrites few of its pages.
                crc32(shape.user.encode()).to_bytes(4) + _digest(shape.record, shape.price),
                shape.record,
                shape.price,
                shape.has_uncertain_key,
                *shape.details,
            )
            for shape in {write.run.shape for write, _ in self._whole}
        }
        added = [write.run for write in writes if not write.replaces]
        self._sums = ChangeOfSums(added, changed)
        self._bounds = bounds_of([*added, *(run for run, _ in changed)])

    def write(self, db: sqlite3.Connection) -> bool:
        """Writes all of the runs, or none if another writer has changed or created one of them."""
        db.execute("SAVEPOINT runs")
        written = sum(db.executemany(sql, rows).rowcount for sql, rows in self._statements(db) if rows)
        if is_whole := written == self._count:
            self._sums.write(db)
            db.executemany(WIDEN, self._bounds)
        else:
            db.execute("ROLLBACK TO runs")
        db.execute("RELEASE runs")
        return is_whole

    def _statements(self, db: sqlite3.Connection) -> Iterable[tuple[str, list[tuple[Any, ...]]]]:
        shape_ids = _ids(
            db, "shapes", f"record, price, has_uncertain_key, {quoted(JOB_DETAILS)}", self._shapes
        )
        history_ids = _ids(
            db, "histories", "content", {text: (_digest(text), text) for text in self._histories}
        )
        clusters = {(shape.site, shape.cluster) for shape in shape_ids}
        db.executemany("INSERT OR IGNORE INTO clusters (site, cluster) VALUES (?, ?)", clusters)
        find = "SELECT id FROM clusters WHERE site = ? AND cluster = ?"
        cluster_ids = {cluster: db.execute(find, cluster).fetchone()[0] for cluster in clusters}
        created, replaced = [], []
        for write, charges in self._whole:
            run, shape = write.run, write.run.shape
            values = (
                cluster_ids[shape.site, shape.cluster],
                shape_ids[shape],
                history_ids[run.history.content],
                shape.project,
                shape.user,
                run.standing,
                run.first_day,
                run.last_day,
                charges,
                *astuple(run.row),
            )
            if write.replaces:
                replaced.append((*values, *write.replaces.version))
            else:
                created.append(values)
        amended = [(history_ids[history], *rest) for history, *rest in self._amended]
        repeated = [
            (history_ids[history], version, json_list(numbers))
            for (history, version), numbers in self._repeated.items()
        ]
        return (_CREATE, created), (_REPLACE, replaced), (_AMEND, amended), (_SET_HISTORY, repeated)


_indexed_parts = attrgetter("shape", "row", "first_day", "last_day", "history.is_pointer")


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
    db.execute("SAVEPOINT reading")  # An erasure must not drop a shape between these queries.
    try:
        rows = db.execute(f"{_SELECT} {source}", values).fetchall()
        shape_ids, history_ids = (json_list(set(map(itemgetter(place), rows))) for place in (2, 3))
        shapes = db.execute(f"SELECT id, record, price FROM shapes WHERE id {IN_LIST}", [shape_ids])
        shape_of = {number: SHAPES[record, price] for number, record, price in shapes}
        histories = db.execute(f"SELECT id, content FROM histories WHERE id {IN_LIST}", [history_ids])
        history_of = {number: HISTORIES[content] for number, content in histories}
    finally:
        if db.in_transaction:
            db.execute("RELEASE reading")
    runs = []
    for number, version, shape_id, history_id, first_day, last_day, charges, *own_values in rows:
        shape, row = shape_of[shape_id], Row(*own_values)
        key = f"{shape.site}/{shape.cluster}/{row.local_id}/{row.submit_time}"
        run = PackedRun(
            key, shape, history_of[history_id], row, first_day, last_day, _decode_charges(charges)
        )
        runs.append(StoredRun(run, (number, version)))
    return runs


def _key_parts(keys: Iterable[str]) -> list[str]:
    """Returns the parameters of _WITH_KEY: the local ids, and the submit times."""
    parts = [key.split("/") for key in keys]
    return [json_list({part[place] for part in parts if len(part) == 4}) for place in (2, 3)]


def _split_key(key: str) -> tuple[str, str, str, int]:
    """A text that is no key gives one that comes before all real ones."""
    parts = key.split("/")
    if len(parts) != 4 or not parts[3].isdecimal() or len(parts[3]) > 18:
        return "", "", "", 0
    return parts[0], parts[1], parts[2], int(parts[3])
