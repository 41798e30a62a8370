"""A kill leaves no half of a file behind, and what is left of damaged books is never taken for new ones."""

import os
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from gridtally.ledger.store import Doc
from gridtally.stores.sqlite.store import SqliteStore
from tests.centre import job

WRITERS = {
    "backup": "from gridtally.operations.backups.service.archives import write_archive; "
    "write_archive(path, [])",
    "scheduler's file": "from types import SimpleNamespace as Fields; "
    "from gridtally.scheduling.control.service import Files; "
    "Files().write([Fields(key=Fields(subject=path), planned='text')])",
    "feed": "from gridtally.exchange.feeds.outgoing.destinations import Folder; "
    "Folder('gratia', str(path.parent), 'files').send([b'job'])",
    "new books": "from gridtally.stores.sqlite.store import SqliteStore; SqliteStore(path).close()",
}
KILLED_BEFORE_THE_END = "os.fsync = lambda _: os.kill(os.getpid(), 9)"


def write(path, *statements):
    program = "; ".join(["import os, pathlib, sys", "path = pathlib.Path(sys.argv[1])", *statements])
    return subprocess.run([sys.executable, "-c", program, path], check=False).returncode


def has_nameless_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


@pytest.mark.parametrize("writer", WRITERS)
def test_a_killed_writer_leaves_nothing(tmp_path, writer):
    if not has_nameless_files(tmp_path):
        pytest.skip("this file system has no O_TMPFILE")
    assert write(tmp_path / "file", KILLED_BEFORE_THE_END, WRITERS[writer]) == -signal.SIGKILL
    assert list(tmp_path.iterdir()) == []


def test_where_every_file_needs_a_name_the_next_writer_clears_only_what_dead_ones_left(tmp_path, monkeypatch):
    from gridtally.atomic_files import whole_file

    monkeypatch.delattr(os, "O_TMPFILE")
    assert write(tmp_path / "one", "del os.O_TMPFILE", KILLED_BEFORE_THE_END, WRITERS["backup"]) < 0
    [abandoned] = tmp_path.iterdir()
    with whole_file(tmp_path / "slow") as slow:
        assert not abandoned.exists()
        with whole_file(tmp_path / "quick") as quick:
            quick.write(b"quick")
        slow.write(b"slow")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"slow": "slow", "quick": "quick"}


def test_many_who_create_the_books_at_once_get_the_same_books(tmp_path):
    def open_and_write(name):
        with closing(SqliteStore(tmp_path / "books.sqlite")) as store:
            store.put("note", [Doc(name, b"")])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(open_and_write, "abcdef"))
    with closing(SqliteStore(tmp_path / "books.sqlite")) as store:
        assert [doc.id for doc in store.scan("note")] == list("abcdef")


@pytest.mark.parametrize("damage", [0, 1, 100, 4096, "no tables"])
def test_truncated_books_are_refused_and_left_as_they_are(embedded, damage):
    embedded.load(job(1, "2026-01-05T00:00", 1))
    embedded.service.close()
    books = embedded.home / "books.sqlite"
    if damage == "no tables":
        books.unlink()
        with closing(sqlite3.connect(books)) as db:
            db.execute("PRAGMA journal_mode = WAL")
    else:
        os.truncate(books, damage)
    before = books.read_bytes()
    jobs = embedded.folder / "file1.sacct"
    for command in (["verify"], ["balance"], ["import", jobs], ["backup", embedded.folder / "books.zip"]):
        refusal = embedded.run(*command, status=1).stderr
        assert str(books) in refusal
        assert "from a backup" in refusal
    assert books.read_bytes() == before


def test_the_log_of_books_that_are_gone_is_not_played_into_new_ones(embedded):
    embedded.load(job(1, "2026-01-05T00:00", 1))
    (embedded.home / "books.sqlite").unlink()
    assert "books.sqlite-wal" in embedded.run("verify", status=1).stderr
