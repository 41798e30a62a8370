"""Gives each thread its own connection to `books.sqlite`, and runs its transactions."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from gridtally.waiting import retrying
from gridtally_probe.errors import GridtallyError, UnavailableError
from gridtally_probe.private_files import PRIVATE_FILE, make_database_private

BUSY_SECONDS = 120
SMALLEST_PAGE_BYTES = 512
LARGE_LOG_BYTES = 256 * 2**20
IN_LIST = "IN (SELECT value FROM json_each(?))"
"""One parameter stands for any number of values."""


class _Slot:
    def __init__(self) -> None:
        self.db: sqlite3.Connection | None = None
        self.grouping = False
        # Closing a connection while another thread uses it crashes the interpreter.
        self.in_use = threading.RLock()


class Connections:
    def __init__(self, path: Path, schema: Iterable[str]) -> None:
        """Creates the books if there is no file. They appear whole, so a file without tables is damaged."""
        self._path = path
        self._local = threading.local()
        self._slots: list[_Slot] = []
        _create_if_absent(path, schema)
        make_database_private(path)
        # Before connecting: SQLite would make such a file a new database, and delete its log.
        if path.stat().st_size < SMALLEST_PAGE_BYTES or not self._has_tables():
            self.close()
            raise GridtallyError(
                f"{path}: holds no books: it is empty or was cut short. Move it aside, with any "
                f"{path.name}-wal, then restore the books from a backup or start anew"
            )

    def _has_tables(self) -> bool:
        with self.reading() as db:
            return bool(db.execute("SELECT name FROM sqlite_master").fetchall())

    def _slot(self) -> _Slot:
        slot: _Slot | None = getattr(self._local, "slot", None)
        if slot is None:
            slot = self._local.slot = _Slot()
            self._slots.append(slot)
        return slot

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        slot = self._slot()
        try:
            with slot.in_use:
                slot.db = slot.db or _connect(self._path)
                yield slot.db
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
                raise
            raise UnavailableError(f"{self._path}: {error}") from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:
                raise
            raise GridtallyError(f"{self._path}: {error}; restore it from a backup") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """The lock is taken at the first write, so that the work before it holds up no other process."""
        slot = self._slot()
        if slot.grouping:
            yield
            return
        with self.reading() as db:
            slot.grouping = True
            try:
                yield
                has_written = db.in_transaction
                db.commit()
            finally:
                slot.grouping = False
                db.rollback()
            if has_written and _log_of(self._path).stat().st_size > LARGE_LOG_BYTES:
                _empty_log(db)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.transaction(), self.reading() as db:
            if not db.in_transaction:
                db.execute("BEGIN IMMEDIATE")
            yield db

    def close(self) -> None:
        """Waits for each thread's statement or transaction. A thread that goes on connects again."""
        for slot in self._slots:
            with slot.in_use:
                if slot.db:
                    slot.db.close()
                slot.db = None


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def _empty_log(db: sqlite3.Connection) -> None:
    """SQLite starts its log afresh only in a pause, which two busy writers never leave."""
    # It waits only a second, since a backup may read for much longer. The next commit tries again.
    db.execute("PRAGMA busy_timeout = 1000")
    try:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    finally:
        db.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")


def _create_if_absent(path: Path, schema: Iterable[str]) -> None:
    log = _log_of(path)
    # The log first: another process may create both between the two looks.
    has_log = log.exists()
    if path.exists():
        return
    if has_log:
        raise GridtallyError(
            f"{path} is missing, but its log {log.name} is still there. Put the books back, or move the log "
            "aside, then restore them from a backup or start anew"
        )
    from gridtally.atomic_files import whole_file  # Only a first command needs the modules that it loads.

    with closing(sqlite3.connect(":memory:")) as db, whole_file(path, PRIVATE_FILE, replace=False) as stream:
        for statement in schema:
            db.execute(statement)
        stream.write(db.serialize())


def _connect(path: Path) -> sqlite3.Connection:
    existing_only = f"{path.absolute().as_uri()}?mode=rw"
    db = sqlite3.connect(
        existing_only, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
    try:
        _use_wal(db)
        # A log of 48 MB spans several commits of an import, which mostly rewrite the same pages.
        db.executescript(
            "PRAGMA synchronous = FULL; PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 12000"
        )
    except sqlite3.Error:
        db.close()
        raise
    return db


def _is_busy(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY


def _use_wal(db: sqlite3.Connection) -> None:
    """Two processes that open new books at once deadlock here, and SQLite does not wait that out."""
    if db.execute("PRAGMA journal_mode").fetchall() != [("wal",)]:
        retrying(BUSY_SECONDS, pause=0.05, on=_is_busy)(db.execute, "PRAGMA journal_mode = WAL")


def json_list(values: Iterable[object]) -> str:
    """Returns the parameter for IN_LIST."""
    return msgspec.json.encode(list(values)).decode()


def conditions(**wanted: Sequence[str]) -> tuple[list[str], list[object]]:
    """Returns a condition and its parameter for each column that is limited to some names."""
    limited = {column: names for column, names in wanted.items() if names}
    where = [
        f"{column} = ?" if len(names) == 1 else f"{column} {IN_LIST}" for column, names in limited.items()
    ]
    return where, [names[0] if len(names) == 1 else json_list(names) for names in limited.values()]
