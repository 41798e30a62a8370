"""Short reports read a cache of the policy, and say exactly what they would say without it."""

from dataclasses import fields

import pytest
from msgspec import msgpack

from gridtally.ledger import books as books_module
from gridtally.ledger import policy_cache
from gridtally.ledger.books import POLICY_CACHE
from gridtally.ledger.journal.entries import read_entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.policy_cache import CachedBooks, keep_policy_cache
from gridtally.ledger.progress import PROGRESS, read_progress
from gridtally.ledger.totals.daily import DIMENSIONS
from gridtally.values import lazy
from tests.centre import grant, job, site

WHY = ("--reason", "a test")
JUNE = ("--at", "2026-06-01")
REPORTS = [
    ("balance", *JUNE),
    ("balance", *JUNE, "--project", "107", "--category", "cpu", "--normalised"),
    ("usage", "--project", "107", "--site", "north"),
    ("usage", "--by", ",".join(DIMENSIONS)),
]


@pytest.fixture
def centre(embedded):
    projects = {
        f"p{n}": {"number": 100 + n, "members": [f"member{n}", "ann"], "aliases": [{"name": f"old{n}"}]}
        for n in range(20)
    }
    embedded.apply(site(projects=projects, grants=[grant(f"g{n}", 50, project=f"p{n}") for n in range(20)]))
    embedded.load(
        *(job(n, "2026-01-10T00:00", n, account=f"old{n}", user=f"member{n}") for n in range(1, 20))
    )
    embedded.run("grant", "transfer", "g1", "--to-project", "p2", "--hours", 5, *WHY)
    embedded.run("refund", "--job", 7, "--percent", 10, *WHY)
    return embedded


@pytest.fixture
def entries_read(monkeypatch):
    bodies = []
    monkeypatch.setattr(books_module, "read_entry", lambda body: bodies.append(body) or read_entry(body))
    return bodies


def stored_cache(centre):
    return read_progress(centre.books.store, POLICY_CACHE)


def reports(centre):
    return [*(centre.rows(*report) for report in REPORTS), centre.rows(*JUNE, program="idracct")]


@pytest.mark.parametrize("long", [0, lazy.LONG])
def test_reports_are_the_same_and_read_no_entry(centre, entries_read, monkeypatch, long):
    with monkeypatch.context() as patch:
        patch.setattr(policy_cache, "_current_cache", lambda store: None)
        patch.setattr(lazy, "LONG", long)
        from_the_journal = reports(centre)
    assert entries_read
    entries_read.clear()

    assert reports(centre) == from_the_journal
    assert not entries_read
    cached = CachedBooks(centre.books.store, centre.books.alerts).policy()
    for field in fields(Policy):
        assert getattr(cached, field.name) == getattr(centre.books.policy(), field.name), field.name


def test_a_decision_through_a_server_shows_at_once(centre):
    open_report = CachedBooks(centre.books.store, centre.books.alerts)
    local = dict(centre.env)
    centre.serve()
    centre.run("grant", "transfer", "g7", "--to-project", "p2", "--hours", 20, *WHY)
    centre.env = local

    assert centre.balance(project="p7")["granted_hours"] == 30
    assert open_report.policy().number == centre.books.policy().number


@pytest.mark.parametrize("fault", ["cut short", "one byte", "no tag", "other code"])
def test_a_cache_that_cannot_be_trusted_is_made_again(centre, entries_read, monkeypatch, fault):
    good, expected = stored_cache(centre), centre.balance(project="p7")
    if fault == "other code":
        monkeypatch.setattr(policy_cache, "_code_checksum", lambda: 1)
    else:
        bodies = {"cut short": good.body[:99], "one byte": good.body.replace(b"p7", b"p8", 1)}
        bad = good._replace(body=bodies[fault]) if fault in bodies else good._replace(tag="")
        assert not centre.books.store.put(PROGRESS, [bad])

    for reads_the_journal in (True, False):
        entries_read.clear()
        assert centre.balance(project="p7") == expected
        assert bool(entries_read) == reads_the_journal


def test_an_erased_login_is_not_cached_even_by_a_command_that_began_earlier(centre, monkeypatch):
    assert b"member13" in stored_cache(centre).body
    centre.books.store.delete(PROGRESS, [POLICY_CACHE])
    pack = lazy.pack

    def pack_during_an_erasure(parts):
        monkeypatch.setattr(lazy, "pack", pack)
        centre.run("person", "erase", "member13", *WHY)
        return pack(parts)

    monkeypatch.setattr(lazy, "pack", pack_during_an_erasure)
    keep_policy_cache(centre.books)
    centre.balance(project="p13")

    assert b"member12" in stored_cache(centre).body
    assert not [path for path in centre.home.glob("books.sqlite*") if b"member13" in path.read_bytes()]


@pytest.mark.parametrize("name", ["builtins.print", "decimal.Decimal", "gridtally.ledger.books.entry_id"])
def test_the_cache_can_name_only_classes_of_the_ledger(name):
    with pytest.raises(TypeError, match="no class of the ledger"):
        lazy.unpack(msgpack.encode([[name, []]]), policy_cache._ledger_class)
