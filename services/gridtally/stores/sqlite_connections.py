"""Each thread's own connection to `books.sqlite`, and its transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from gridtally_probe.errors import GridtallyError, UnavailableError

BUSY_SECONDS = 120


class _Slot:
    def __init__(self) -> None:
        self.db: sqlite3.Connection | None = None
        self.grouping = False
        # Closing a connection while another thread uses it crashes the interpreter.
        self.in_use = threading.RLock()


class Connections:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._local = threading.local()
        self._slots: list[_Slot] = []

    def _own(self) -> _Slot:
        slot: _Slot | None = getattr(self._local, "slot", None)
        if slot is None:
            slot = self._local.slot = _Slot()
            self._slots.append(slot)
        return slot

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        slot = self._own()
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
        """It begins with its first write, so that the work before that holds up no other process."""
        slot = self._own()
        if slot.grouping:
            yield
            return
        with self.reading() as db:
            slot.grouping = True
            try:
                yield
                db.commit()
            finally:
                slot.grouping = False
                db.rollback()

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


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        _use_wal(db)
        db.executescript("PRAGMA synchronous = FULL; PRAGMA cache_size = -16384")
    except sqlite3.Error:
        db.close()
        raise
    return db


@retry(
    retry=retry_if_exception(lambda error: getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY),
    wait=wait_random(0, 0.1),
    stop=stop_after_delay(BUSY_SECONDS),
    reraise=True,
)
def _use_wal(db: sqlite3.Connection) -> None:
    """Two processes that create the books at once deadlock here, and SQLite does not wait that out."""
    db.execute("PRAGMA journal_mode = WAL")
