"""Imports that were killed, or in which a file failed, and how the books know that their files came in later.

An import lists its inputs when it begins. Each stays open until an import has charged it to its end: the
same one, or a later one. Names say little, above all those of pipes, so an input is known by its first job.
"""

from collections.abc import Container, Iterator

from more_itertools import map_reduce

from gridtally.books.books import Books
from gridtally.books.intake import IMPORTS
from gridtally_probe.wire.admin_pb2 import Import, ImportInput

CUT_SHORT = "cut short"
"""The tag of an import that has not charged all of its inputs itself. Only those keep the list."""


def is_unfinished(details: Import, void_imports: Container[int]) -> bool:
    return details.id not in void_imports and any(_is_open(given, void_imports) for given in details.inputs)


def unfinished_imports(books: Books) -> Iterator[Import]:
    void_imports = books.policy().void_imports
    for details in IMPORTS.values(books.store, [CUT_SHORT]):
        if is_unfinished(details, void_imports):
            yield details


def credit_inputs(books: Books, ended: Import) -> None:
    """Closes the open inputs of every import, itself included, that this one has charged to their end."""
    whole = [given for given in ended.inputs if given.read_to_end]
    by_first_job = map_reduce(whole, lambda given: given.first_job_digest)
    by_name = map_reduce(whole, lambda given: given.name_digest)

    def is_repeated(given: ImportInput) -> bool:
        alike = by_first_job.get(job) if (job := given.first_job_digest) else by_name.get(given.name_digest)
        return any(_is_no_shorter(later, given) for later in alike or ())

    def credited(_: str, details: Import | None) -> Import | None:
        for given in details.inputs if details else ():
            if _is_open(given, void_imports) and is_repeated(given):
                given.charged_by = ended.id
        return details

    void_imports = books.policy().void_imports
    ids = [name for name, details in IMPORTS.items(books.store, [CUT_SHORT]) if details.site == ended.site]
    IMPORTS.update_many(books.store, ids, credited)


def _is_open(given: ImportInput, void_imports: Container[int]) -> bool:
    return not given.charged_by or given.charged_by in void_imports


def _is_no_shorter(later: ImportInput, earlier: ImportInput) -> bool:
    """Rows are the better measure: a second dump, or a mended copy, has other bytes."""
    all_rows_counted = earlier.read_to_end or earlier.failed
    return later.rows >= earlier.rows and (all_rows_counted or later.size_bytes >= earlier.size_bytes)
