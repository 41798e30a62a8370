"""What the books remember of each import."""

from concurrent.futures import ThreadPoolExecutor

from gridtally.api.local import LocalClient
from gridtally.ledger.context import Caller
from gridtally_probe.wire import admin_pb2 as admin
from tests.centre import job


def ask(centre, request, response_type):
    return LocalClient(centre.service, Caller("ops", "operator")).call(request, response_type)


def note(centre, **details):
    request = admin.NoteImportRequest(details=admin.Import(site="north", **details))
    ask(centre, request, admin.NoteImportResponse)


def numbers(centre):
    listed = ask(centre, admin.ListImportsRequest(), admin.ListImportsResponse).imports
    return {each.id: each.number for each in listed}


def test_the_books_number_imports_in_the_order_in_which_they_begin(centre):
    note(centre, id=9, number=500)
    note(centre, id=8)
    note(centre, id=9, number=600, records=3)
    assert list(numbers(centre).items()) == [(9, 1), (8, 2)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda import_id: note(centre, id=import_id), range(10, 16)))
    assert sorted(numbers(centre).values()) == list(range(1, 9))


def test_the_numbers_of_imports_go_on_after_a_restore(embedded, tmp_path):
    embedded.load(job(1, "2026-01-05T00:00", 1))
    embedded.load(job(2, "2026-01-06T00:00", 1))
    embedded.run("backup", tmp_path / "books.zip")
    restored = type(embedded)(tmp_path / "restored")
    restored.run("restore", tmp_path / "books.zip")
    note(restored, id=7)
    assert list(numbers(restored).values()) == [1, 2, 3]
    restored.close()
