"""An idempotency key stands for one command."""

from gridtally.ledger.books import JOURNAL
from gridtally.ledger.journal.entries import read_entry
from tests.centre import Centre, job, site

DEARER = site(rules=[{"name": "all", "charge": {"CPU": {"cpus": 2}}}])


def refund(centre, job_id, *options, key="K", status=0):
    return centre.run("refund", "--job", job_id, "--reason", "outage", "--key", key, *options, status=status)


def test_a_key_that_is_used_for_something_else_fails_and_names_its_entry(centre):
    centre.apply(site())
    centre.load(job(1, "2026-01-05T00:00", 1), job(2, "2026-01-05T00:00", 2))
    refund(centre, 1, key=" K ")
    refusals = [
        refund(centre, 2, status=1),
        refund(centre, 2, "--dry-run", status=1),
        refund(centre, 1, "--percent", 50, status=1),
        centre.run("void", "--job", 1, "--reason", "outage", "--key", "K", status=1),
        centre.run("person", "erase", "ann", "--reason", "asked", "--key", "K", status=1),
        centre.apply(DEARER, "--key", "K", status=1),
    ]
    for refusal in refusals:
        assert "journal entry 2" in refusal.stderr
        assert "refund of 100% of 1 run" in refusal.stderr
    assert len(centre.rows("journal")) == 2


def test_a_true_repeat_is_already_booked_whatever_has_happened_since(centre):
    centre.apply(site(), "--key", "rates")
    centre.load(job(1, "2026-01-05T00:00", 1))
    refund(centre, 1)
    sheet = "project,category,hours,from,to\nastro,CPU,{},2026-01-01,2026-12-31\n"

    def grant_sheet(hours, status=0):
        path = centre.write(sheet.format(hours), ".csv")
        return centre.run("grant", "import", path, "--reason", "call", "--key", "spring", status=status)

    grant_sheet(10)
    centre.apply(DEARER)
    centre.load(job(1, "2026-01-16T00:00", 3, user="bob"))  # Now the id means two jobs.

    assert "already booked as journal entry 1" in centre.apply(site(), "--key", "rates").stdout
    assert "already booked as journal entry 2" in refund(centre, 1).stdout
    assert "booked already" in grant_sheet(10).stdout
    assert "journal entry 3" in grant_sheet(20, status=1).stderr
    assert len(centre.rows("journal")) == 4


def test_an_erasure_has_its_key_too(embedded):
    embedded.load(job(1, "2026-01-05T00:00", 1), job(2, "2026-01-05T00:00", 1, user="bob"))
    erase = ("person", "erase", "--reason", "asked", "--key", "K")
    embedded.run(*erase, "ann")
    assert "already booked as journal entry 2" in embedded.run(*erase, "ann").stdout
    assert "journal entry 2" in embedded.run(*erase, "bob", status=1).stderr


def test_an_entry_that_does_not_say_what_was_asked_is_compared_by_what_it_booked(embedded):
    embedded.apply(site(), "--key", "rates")
    embedded.load(job(1, "2026-01-05T00:00", 1), job(2, "2026-01-05T00:00", 2))
    refund(embedded, 1)
    embedded.apply(DEARER)
    store = embedded.books.store
    for doc in list(store.scan(JOURNAL)):
        entry = read_entry(doc.body).model_copy(update={"request_digest": None})
        store.put(JOURNAL, [doc._replace(body=entry.stored())])
    older = Centre(embedded.folder)
    older.close()

    assert "already booked as journal entry 1" in older.apply(site(), "--key", "rates").stdout
    assert "already booked as journal entry 2" in refund(older, 1).stdout
    assert "journal entry 2" in refund(older, 2, status=1).stderr
    assert len(older.rows("journal")) == 3
