"""A journal of many site files is read from its checkpoint, and means the same."""

from dataclasses import fields

from gridtally.app.startup import open_books
from gridtally.ledger import books as books_module
from gridtally.ledger.books import JOURNAL
from gridtally.ledger.journal.entries import read_entry
from gridtally.ledger.journal.policy import Policy
from tests.centre import grant, job, site

WHY = ("--reason", "a test")


def revise(centre, number):
    rules = [{"name": f"rule {number}", "from": f"2026-{number:02}-01", "charge": {"CPU": {"cpus": number}}}]
    projects = {
        "astro": {"members": ["ann", f"guest{number}"]},
        f"p{number}": {"members": [f"guest{number - 1}"]},
    }
    categories = {"CPU": {}, f"X{number}": {}}
    centre.apply(
        site(
            rules=rules + centre.rules,
            projects=projects,
            categories=categories,
            grants=[grant(f"g{number}", 50)],
        ),
        "--force",
    )
    centre.rules = rules + centre.rules


def test_superseded_site_files_are_not_read_again(embedded, monkeypatch):
    embedded.rules = []
    embedded.apply(site(site="south"))
    revise(embedded, 1)
    embedded.load(job(1, "2026-01-10T00:00", 1), options=["--site", "north"])
    embedded.run("grant", "transfer", "g1", "--to-project", "p1", "--hours", 5, *WHY)
    embedded.run("refund", "--job", 1, "--percent", 10, *WHY)
    explained = embedded.run("explain", 1).stdout
    for number in range(2, 12):
        revise(embedded, number)
    read = []
    monkeypatch.setattr(books_module, "read_entry", lambda body: read.append(body) or read_entry(body))

    resumed = open_books(embedded.books.store).policy()

    assert len(read) <= 7
    whole = Policy().after(read_entry(doc.body) for doc in embedded.books.store.scan(JOURNAL))
    for name in (each.name for each in fields(Policy)):
        assert getattr(resumed, name) == getattr(whole, name), name
    assert (list(resumed.sites), resumed.categories) == (list(whole.sites), whole.categories)
    assert embedded.run("explain", 1).stdout == explained
    [entry] = embedded.rows("journal", 2)
    assert (entry["kind"], entry["content"]["site"]["rules"][0]["name"]) == ("site", "rule 1")
    assert {each["kind"] for each in embedded.rows("journal")} == {"site", "transfer", "refund"}

    embedded.run("person", "erase", "guest3", *WHY)
    assert b"guest3" not in (embedded.home / "books.sqlite").read_bytes()
    embedded.run("verify")
