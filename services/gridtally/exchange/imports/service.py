"""Keeps the list of imports, and knows which of them are unfinished.

An import lists its inputs (files or pipes) when it begins. An input stays open until that import, or a later
one, has charged it to its end. Names say little, above all those of pipes, so an input is recognised by its
first job.
"""

from collections.abc import Container, Iterator
from copy import copy

from more_itertools import map_reduce

from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.documents import DocKind
from gridtally.ledger.erasure.messages import apply_erasures_to_message
from gridtally.ledger.intake.receipts import drop_old_receipts
from gridtally.ledger.intake.site_names import check_site_name
from gridtally.ledger.intake.stages import IMPORTS
from gridtally.ledger.intake.validation import source_fault
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import ZoneAssumed
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import take_page
from gridtally.ledger.site.site_file import known_zone
from gridtally.values.parsing import parse_or_refuse
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.wire import admin_pb2 as admin

CUT_SHORT = "cut short"
"""This tag marks an import that has not charged all its inputs itself. Only such imports keep their list of
inputs.
"""


def is_unfinished(details: admin.Import, void_imports: Container[int]) -> bool:
    return details.id not in void_imports and any(_is_open(source, void_imports) for source in details.inputs)


def unfinished_imports(books: Books) -> Iterator[admin.Import]:
    void_imports = books.policy().void_imports
    for details in IMPORTS.values(books.store, [CUT_SHORT]):
        if is_unfinished(details, void_imports):
            yield details


def close_inputs(books: Books, ended: admin.Import) -> None:
    """Closes the open inputs, of any import, that the ended import has charged to their end."""
    fully_read = [source for source in ended.inputs if source.read_to_end]
    by_first_job = map_reduce(fully_read, lambda source: source.first_job_digest)
    by_name = map_reduce(fully_read, lambda source: source.name_digest)

    def is_repeated(source: admin.ImportInput) -> bool:
        alike = by_first_job.get(job) if (job := source.first_job_digest) else by_name.get(source.name_digest)
        return any(_is_no_shorter(later, source) for later in alike or ())

    def close_repeated(_: str, details: admin.Import | None) -> admin.Import | None:
        for source in details.inputs if details else ():
            if _is_open(source, void_imports) and is_repeated(source):
                source.charged_by = ended.id
        return details

    void_imports = books.policy().void_imports
    ids = [name for name, details in IMPORTS.items(books.store, [CUT_SHORT]) if details.site == ended.site]
    IMPORTS.update_many(books.store, ids, close_repeated)


def _is_open(source: admin.ImportInput, void_imports: Container[int]) -> bool:
    return not source.charged_by or source.charged_by in void_imports


def _is_no_shorter(later: admin.ImportInput, earlier: admin.ImportInput) -> bool:
    """Compares by rows where it can, because a second dump or a corrected copy differs in bytes."""
    all_rows_counted = earlier.read_to_end or earlier.failed
    return later.rows >= earlier.rows and (all_rows_counted or later.size_bytes >= earlier.size_bytes)


IMPORT_COUNTER = DocKind("import-counter", int, lambda number: b"%d" % number)
"""This document holds the last import number. It is backed up, so numbering goes on after a restore."""


def note_import(context: RequestContext, request: admin.NoteImportRequest) -> admin.NoteImportResponse:
    details = admin.Import(time=context.books.now(), who=request.details.who or context.caller.name)
    details.MergeFrom(request.details)
    zone = parse_or_refuse(known_zone, details.timezone or "UTC")
    if problem := source_fault(details.site, "-"):
        raise InputError(problem)
    books = context.books
    check_site_name(books, books.policy(), details.site)
    if request.dry_run:
        return admin.NoteImportResponse()

    def plan(policy: Policy) -> ZoneAssumed | str:
        return "known" if details.site in policy.zones else ZoneAssumed(site=details.site, timezone=zone)

    # An import that is still reading may yet be refused, and must then leave no trace.
    if details.site not in books.policy().zones and (details.records or not details.inputs):
        append_entry(context, admin.Decision(login=details.who, reason="first import"), plan)
    stored = _store_import(books, details)
    if request.ended:
        drop_old_receipts(books)
        close_inputs(books, details)
        if details.inputs and not stored.records:
            IMPORTS.delete(books.store, [f"{details.id:x}"])
        elif all(source.read_to_end for source in details.inputs):
            details.ClearField("inputs")
            _store_import(books, details)
    return admin.NoteImportResponse()


def _store_import(books: Books, details: admin.Import) -> admin.Import:
    """Stores a new import. For a known import, it updates only the record count and the inputs."""

    def updated(stored: admin.Import | None) -> admin.Import:
        if stored is None:
            details.number = _next_import_number(books)
            stored = apply_erasures_to_message(books.policy().erased, copy(details))
        # An import that charges as it reads knows its size only at the end.
        stored.records = max(stored.records, details.records)
        stored.ClearField("inputs")
        stored.inputs.extend(details.inputs)
        return stored

    return IMPORTS.update(books.store, f"{details.id:x}", updated, CUT_SHORT if details.inputs else "")


def _next_import_number(books: Books) -> int:
    # A restore keeps the existing counter, which may be lower than the numbers of the restored imports.
    highest = max((details.number for details in IMPORTS.values(books.store)), default=0)
    return int(IMPORT_COUNTER.update(books.store, "last", lambda last: max(last or 0, highest) + 1))


def get_import(books: Books, import_id: int) -> admin.Import:
    if details := IMPORTS.get(books.store, f"{import_id:x}"):
        return details
    raise NotFoundError(f"there is no import {import_id:x}; `gridtally imports` lists them")


def list_imports(context: RequestContext, request: admin.ListImportsRequest) -> admin.ListImportsResponse:
    void = context.books.policy().void_imports
    imports = IMPORTS.values(context.books.store)
    listed, token = take_page(
        sorted(imports, key=lambda details: (details.number, details.time, details.id)), request
    )
    for details in listed:
        details.void, details.unfinished = details.id in void, is_unfinished(details, void)
        details.ClearField("inputs")
    return admin.ListImportsResponse(imports=listed, next_page_token=token)
