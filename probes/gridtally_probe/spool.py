"""Keeps undelivered batches, the cursor, and digests of the records already sent, in SQLite."""

import fcntl
import json
import os
import shutil
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b, sha256
from pathlib import Path
from typing import Any, NamedTuple, Self

from gridtally_probe.batching import PROBE_BATCH_BYTES, ReadCounts, pack_batches
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError
from gridtally_probe.private_files import PRIVATE_FILE, PRIVATE_FOLDER, make_database_private
from gridtally_probe.reading import RECORDLESS_FORMAT, Cursor, NotARun, PollResult, Reading, run_key
from gridtally_probe.wire.usage_pb2 import Associations, Gap, Reject, Snapshot, UsageBatch, UsageRecord

SPOOL_VERSION = 2
FILE_NAME = "spool.sqlite"
DIGEST_SECONDS = 14 * 86_400
"""A digest is kept this long. After that its record is sent again if it is read again, which is harmless."""
REPEAT_ASSOCIATIONS_SECONDS = 6 * 3_600
"""Unchanged associations are resent this often, as the server expires them and a restore loses them."""
RESERVE_BYTES = 64 * 2**20
"""With less free disk than this, the spool holds one poll result at a time."""

_FORMAT_1 = """
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
CREATE TABLE state (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    records INTEGER NOT NULL,
    complete_without INTEGER,  -- how far usage is complete while this batch is missing
    refusal TEXT,
    batch BLOB NOT NULL  -- a UsageBatch, compressed with zlib
);
CREATE TABLE digests (  -- submit_time comes first so that one poll touches few pages
    submit_time INTEGER, subject INTEGER, digest INTEGER NOT NULL, stored_time INTEGER NOT NULL,
    PRIMARY KEY (submit_time, subject)
) WITHOUT ROWID;
CREATE TABLE gaps (start_time INTEGER, end_time INTEGER, cause TEXT, UNIQUE (start_time, end_time, cause));
PRAGMA user_version = 1;
COMMIT;
"""
_FORMAT_2 = """
BEGIN;
ALTER TABLE state ADD COLUMN checksum INTEGER;  -- SQLite does not notice a wrong digit in the cursor
PRAGMA user_version = 2;
COMMIT;
"""
_LAST_DIGEST = "SELECT digest, stored_time FROM digests WHERE submit_time = ? AND subject = ?"
_STORE_DIGEST = "REPLACE INTO digests VALUES (?, ?, ?, ?)"


class Backlog(NamedTuple):
    batches: int
    records: int
    size_bytes: int
    refused_batches: int
    refusal: str | None
    collected_until: int
    complete_until: int
    """All usage before this time has been delivered."""


class Spool:
    """The polling and the sending thread share one spool. A disk error is raised as UnavailableError."""

    def __init__(self, directory: str, owner: str | None = None) -> None:
        """Opens the spool for reading or, if `owner` names the probe's cluster, locks it for writing."""
        self.directory = Path(directory)
        self._path = self.directory / FILE_NAME
        self._thread_lock = threading.Lock()
        if owner is None and not os.access(self._path, os.R_OK):
            raise InputError(f"{self._path}: no readable spool. Has the probe run, and are you its user?")
        self._lock_descriptor = _lock_directory(self.directory) if owner else None
        with self._translate_errors():
            if owner and not self._path.exists():  # SQLite would let everyone read it.
                self._path.touch(PRIVATE_FILE)
            make_database_private(self._path)
            self._db = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
        self._db.text_factory = lambda text: text.decode(errors="replace")  # The checksums notice damage.
        try:
            self._prepare(owner)
        except GridtallyError:
            self.close()
            raise

    def _prepare(self, owner: str | None) -> None:
        with self._translate_errors():
            [version] = self._db.execute("PRAGMA user_version").fetchone()
            if owner and version <= SPOOL_VERSION:
                # On a full disk a write-ahead log can be neither extended nor folded back. A rollback
                # journal that keeps its space still lets delivered batches be deleted.
                self._db.executescript(
                    "PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL;"
                    "PRAGMA journal_size_limit = 1048576; PRAGMA secure_delete = OFF;"
                )
                self._db.executescript("".join((_FORMAT_1, _FORMAT_2)[version:]))
        if version > SPOOL_VERSION:
            raise InputError(f"{self._path}: has format {version}, from a later probe. Upgrade this one")
        if owner:
            self.require_owner(owner)
            if self.recall("owner") is None:
                self.remember("owner", owner)
            # Format 1 gave it no checksum and no spare. A full disk must not keep the spool from draining.
            with suppress(UnavailableError):
                self.remember("owner", owner)

    def require_owner(self, owner: str) -> None:
        if (stored_owner := self.recall("owner")) not in (None, owner):
            raise InputError(
                f"{self._path}: belongs to {stored_owner}, not to {owner}. Jobs sent again under a new name "
                "are charged again: restore the settings, or choose another spool directory"
            )

    def cursor(self) -> Cursor:
        return self.recall("cursor") or {}

    def store(self, poll_result: PollResult, now: int) -> None:
        """Stores a result's changed readings, its gaps and its cursor in one transaction."""
        with self._transaction():
            collected_until = self._get("collected_until") or 0
            for batch in pack_batches(
                self._changed_readings(poll_result.readings, now), ReadCounts(), PROBE_BATCH_BYTES
            ):
                self._enqueue(batch, collected_until)
            self._db.executemany(
                "INSERT OR IGNORE INTO gaps VALUES (?, ?, ?)", map(_gap_row, poll_result.gaps)
            )
            self._set("cursor", poll_result.cursor)
            self._set("collected_until", max(collected_until, poll_result.complete_until))

    def store_snapshot(self, snapshot: Snapshot) -> None:
        with self._transaction():
            self._enqueue(UsageBatch(format_version=RECORDLESS_FORMAT, snapshot=snapshot), None)

    def store_associations(self, associations: Associations) -> None:
        """Queues the associations for sending, unless the same ones were queued recently."""
        digest = sha256(Associations(accounts=associations.accounts).SerializeToString()).hexdigest()
        with self._transaction():
            last_digest, last_time = self._get("associations") or ("", 0)
            if abs(associations.time - last_time) < REPEAT_ASSOCIATIONS_SECONDS:
                if digest == last_digest:
                    return
                associations.time = max(associations.time, last_time + 1)  # The server keeps the later list.
            self._enqueue(UsageBatch(format_version=RECORDLESS_FORMAT, associations=associations), None)
            self._set("associations", (digest, associations.time))

    def has_room(self, limit_bytes: int) -> bool:
        backlog = self.backlog()
        with self._translate_errors():
            disk_is_low = shutil.disk_usage(self.directory).free < RESERVE_BYTES
        if disk_is_low and backlog.batches > backlog.refused_batches:
            return False
        return backlog.size_bytes < limit_bytes

    def waiting(self, after_id: int, limit: int) -> dict[int, UsageBatch]:
        with self._transaction():
            # In a damaged file, a column may hold a value of any type.
            query = "SELECT id, CAST(ifnull(batch, '') AS BLOB) FROM outbox WHERE id > ? ORDER BY id LIMIT ?"
            rows = self._db.execute(query, (after_id, limit))
            return {batch_id: UsageBatch.FromString(zlib.decompress(packed)) for batch_id, packed in rows}

    def remove(self, batch_ids: Iterable[int]) -> None:
        for batch_id in batch_ids:  # deleting one at a time needs the least space for the journal
            with self._transaction():
                self._db.execute("DELETE FROM outbox WHERE id = ?", (batch_id,))

    def keep_refused(self, batch_id: int, remainder: UsageBatch, refusal: str) -> None:
        with self._transaction():
            self._db.execute(
                "UPDATE outbox SET records = ?, refusal = ?, batch = ? WHERE id = ?",
                (len(remainder.records), refusal, _compress(remainder), batch_id),
            )

    def backlog(self) -> Backlog:
        with self._transaction():
            count, records, size, refused, refusal, complete_until = self._db.execute(
                "SELECT count(*), total(records), total(length(batch)), count(refusal), max(refusal),"
                " min(complete_without) FROM outbox"
            ).fetchone()
            collected_until = self._get("collected_until") or 0
        if complete_until is None:
            complete_until = collected_until
        return Backlog(count, int(records), int(size), refused, refusal, collected_until, complete_until)

    def gaps(self, limit: int) -> list[Gap]:
        with self._transaction():
            rows = self._db.execute("SELECT * FROM gaps ORDER BY rowid LIMIT ?", (limit,))
            return [Gap(start_time=start, end_time=end, cause=cause) for start, end, cause in rows]

    def remove_gaps(self, gaps: Sequence[Gap]) -> None:
        with self._transaction():
            statement = "DELETE FROM gaps WHERE (start_time, end_time, cause) = (?, ?, ?)"
            self._db.executemany(statement, map(_gap_row, gaps))

    def tidy(self, now: int) -> None:
        """Forgets old digests, and gives free pages back to the disk."""
        with self._transaction():
            self._db.execute("DELETE FROM digests WHERE stored_time < ?", (now - DIGEST_SECONDS,))
        with self._thread_lock, self._translate_errors():
            self._db.executescript("PRAGMA incremental_vacuum")

    def recall(self, name: str) -> Any:
        with self._transaction():
            return self._get(name)

    def remember(self, name: str, value: object) -> None:
        with self._transaction():
            self._set(name, value)

    def close(self) -> None:
        with self._thread_lock:
            self._db.close()
        if self._lock_descriptor is not None:
            os.close(self._lock_descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _changed_readings(self, readings: Iterable[Reading], now: int) -> Iterator[Reading]:
        execute = self._db.cursor().execute
        for reading in readings:
            if isinstance(reading, NotARun):
                continue
            subject, digest = _subject_and_digest(reading)
            last = execute(_LAST_DIGEST, (reading.submit_time, subject)).fetchone()
            if last and last[0] == digest:
                continue
            stored_time = now
            if isinstance(reading, UsageRecord):
                # The server keeps the later report, and this one is never sent again. So it must be later
                # than the last, even within one second or after the clock was set back.
                if last:
                    reading.observed_time = max(reading.observed_time, last[1] + 1)
                stored_time = max(now, reading.observed_time)
            execute(_STORE_DIGEST, (reading.submit_time, subject, digest, stored_time))
            yield reading

    def _enqueue(self, batch: UsageBatch, complete_without: int | None) -> None:
        self._db.execute(
            "INSERT INTO outbox (records, complete_without, batch) VALUES (?, ?, ?)",
            (len(batch.records), complete_without, _compress(batch)),
        )

    def _get(self, name: str) -> Any:
        query = "SELECT CAST(ifnull(json, '') AS TEXT), * FROM state WHERE name = ?"
        rows = [row for copy in _copies(name) for row in self._db.execute(query, (copy,))]
        for text, _, _, *checksum in rows:
            # What format 1 has stored has no checksum, until it is written again.
            if checksum in ([], [None], [_checksum(name, text)]):
                return json.loads(text)
        if rows:
            raise sqlite3.DatabaseError(f"its {name} does not match its checksum")
        return None

    def _set(self, name: str, value: object) -> None:
        text = json.dumps(value)
        self._db.executemany(
            "INSERT INTO state VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE"
            " SET json = excluded.json, checksum = excluded.checksum"
            " WHERE json != excluded.json OR checksum IS NOT excluded.checksum",
            [(copy, text, _checksum(name, text)) for copy in _copies(name)],
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._thread_lock, self._translate_errors(), self._db:
            self._db.execute("BEGIN")
            yield

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise UnavailableError(f"{self._path}: {error}") from error
        except (sqlite3.DatabaseError, zlib.error, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(
                f"{self._path}: is damaged ({error}). Move it away: the probe then reads the scheduler's "
                "records again, and none is charged twice"
            ) from error


def in_use(directory: str) -> bool:
    """Tells whether a probe is running on this spool."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def _lock_directory(directory: Path) -> int:
    """Locks the spool's folder. The kernel releases the lock when the process ends, even if it is killed."""
    try:
        directory.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
        descriptor = os.open(directory, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"{directory}: cannot hold the spool: {error.strerror}") from error
    for _ in range(5):  # in_use holds it for an instant
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        time.sleep(0.05)
    os.close(descriptor)
    raise InputError(f"{directory}: another probe is running on this spool")


def _compress(batch: UsageBatch) -> bytes:
    return zlib.compress(batch.SerializeToString(), 1)


def _gap_row(gap: Gap) -> tuple[int, int, str]:
    return gap.start_time, gap.end_time, gap.cause


def _subject_and_digest(reading: UsageRecord | Reject) -> tuple[int, int]:
    """Returns hashes of what a reading is about and of its content, so that unchanged ones are not resent.

    Only a subject's last digest counts, so that a job that is edited and then edited back is sent both times.
    HTCondor's queue, epochs and history each report on the same job, so they are separate subjects.
    """
    if isinstance(reading, Reject):
        return _hash(reading.content), _hash(f"{run_key(reading)} {reading.reason}".encode())
    sources = [(attempt.evidence, attempt.start_time) for attempt in reading.attempts if attempt.evidence]
    observed_time, reading.observed_time = reading.observed_time, 0  # this is cheaper than copying the record
    content = reading.SerializeToString(deterministic=True)
    reading.observed_time = observed_time
    return _hash(f"{reading.local_id} {sources}".encode()), _hash(content)


def _copies(name: str) -> tuple[str, str]:
    """Each value is stored twice, so that damage to one copy does not stop the probe."""
    return name, f"spare {name}"


def _checksum(name: str, text: str) -> int:
    return _hash(f"{name} {text}".encode())


def _hash(content: bytes) -> int:
    return int.from_bytes(blake2b(content, digest_size=8).digest(), signed=True)
