import sqlite3
from contextlib import closing

from gridtally.ledger.store import Doc
from gridtally.stores.sqlite import connections
from gridtally.stores.sqlite.store import SqliteStore


def test_a_log_that_grew_beside_a_reader_is_emptied_once_the_reader_has_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "LARGE_LOG_BYTES", 100_000)
    books, log = tmp_path / "books.sqlite", tmp_path / "books.sqlite-wal"
    with closing(SqliteStore(books)) as store, closing(sqlite3.connect(books)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM docs").fetchall()
        store.put("note", [Doc("large", b"x" * 200_000)])
        assert log.stat().st_size > 200_000

        reader.rollback()
        store.put("note", [Doc("small", b"y")])
        assert log.stat().st_size == 0
        assert [doc.id for doc in store.scan("note")] == ["large", "small"]
