"""Imports that were killed, or in which a file failed, and how the books know that their files came in later.

An import lists its inputs when it begins. Each stays open until an import has charged it to its end: the
same one, or a later one. Names say little, above all those of pipes, so an input is known by its first job.
"""

from collections.abc import Container, Iterator
from copy import copy
from datetime import UTC

from more_itertools import map_reduce

from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.documents import DocKind
from gridtally.ledger.erasure.messages import apply_erasures_to_message
from gridtally.ledger.intake.receipts import RECEIPTS, receipt_id
from gridtally.ledger.intake.site_names import check_site_name
from gridtally.ledger.intake.stages import IMPORTS, dry_run
from gridtally.ledger.intake.validation import overreach, record_fault, source_fault
from gridtally.ledger.joining.join import join, same_facts
from gridtally.ledger.joining.reported_values import Report
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import ZoneAssumed
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.posting import follow
from gridtally.ledger.requests import take_page
from gridtally.ledger.runs import job_of, reports_of
from gridtally.ledger.site.site_file import known_zone
from gridtally_probe.errors import AccessError, InputError, NotFoundError
from gridtally_probe.iso_time import iso_time
from gridtally_probe.reading import FORMAT_VERSION, READABLE_FORMATS, run_key
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire import ingest_pb2 as ingest
from gridtally_probe.wire.admin_pb2 import Import, ImportInput
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import UsageRecord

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


IMPORT_COUNTER = DocKind("import-counter", int, lambda number: b"%d" % number)
"""One doc with the last number given. It is a fact, so that the numbers go on after a restore."""
MAX_RECORDS = 20_000
"""In one request."""


def submit(context: RequestContext, request: ingest.SubmitRequest) -> ingest.SubmitResponse:
    batch = request.batch
    if batch.format_version not in READABLE_FORMATS:
        raise InputError(
            f"the batch has format {batch.format_version}; this Gridtally reads up to {FORMAT_VERSION}"
        )
    check_size(len(batch.records) + len(batch.rejects))
    if context.caller.site and (what := overreach(batch, context.caller.site)):
        raise AccessError(f"this token is for site {context.caller.site}, and may not send {what}")
    if request.dry_run:
        return ingest.SubmitResponse(rehearsal=dry_run(context.books, batch))
    context.submit(batch)
    return ingest.SubmitResponse()


def check_size(items: int) -> None:
    if items > MAX_RECORDS:
        raise InputError(f"more than {MAX_RECORDS:,} records in one request")


def _check_sites(context: RequestContext, sites: set[str]) -> None:
    if context.caller.site and (others := sites - {context.caller.site}):
        raise AccessError(f"this token is for site {context.caller.site}, not {min(others)!r}")


def compare(context: RequestContext, request: ingest.CompareRequest) -> ingest.CompareResponse:
    check_size(len(request.records))
    _check_sites(context, {record.site for record in request.records})
    faults = [record_fault(record) for record in request.records]
    sound = [record for record, found in zip(request.records, faults, strict=True) if not found]
    held = follow(context.books.store, {run_key(record) for record in sound})
    response, pricer = ingest.CompareResponse(), context.books.pricer()
    for index, record in enumerate(request.records):
        known = held.get(run_key(record))
        if known is None:
            response.differences.add(index=index, missing=True, detail=faults[index] or "not in the books")
        elif detail := _difference(known, pricer.admitted(record)):
            response.differences.add(index=index, detail=detail)
    return response


def _difference(run: Run, record: UsageRecord) -> str:
    """What sending the record would change, of the things that a charge depends on."""
    merged = join([*reports_of(run), Report(record)])
    if same_facts(run.record, merged):
        return ""
    ours, theirs = (_facts(each) for each in (run.record, merged))
    return "; ".join(
        f"{name} {ours[name]} in the books, {theirs[name]} in the scheduler"
        for name in ours
        if ours[name] != theirs[name]
    )


def _facts(record: UsageRecord) -> dict[str, object]:
    job = job_of(Run(record=record))
    names = {name: getattr(record, name) for name in ("user", "account", "partition", "qos", "state")}
    end = iso_time(job.end_time, UTC) or "none"
    return names | {"end": end, "CPU seconds": job.cpu_seconds, "GPU seconds": job.gpu_seconds}


def get_receipts(context: RequestContext, request: ingest.GetReceiptsRequest) -> ingest.GetReceiptsResponse:
    check_size(len(request.numbers))
    ids = [receipt_id(request.import_id, number) for number in request.numbers]
    return ingest.GetReceiptsResponse(receipts=RECEIPTS.get_many(context.books.store, ids).values())


def note_import(context: RequestContext, request: admin.NoteImportRequest) -> admin.NoteImportResponse:
    details = admin.Import(time=context.books.now(), who=request.details.who or context.caller.name)
    details.MergeFrom(request.details)
    try:
        zone = known_zone(details.timezone or "UTC")
    except ValueError as error:
        raise InputError(str(error)) from None
    if found := source_fault(details.site, "-"):
        raise InputError(found)
    books = context.books
    check_site_name(books, books.policy(), details.site)
    if request.dry_run:
        return admin.NoteImportResponse()

    def plan(policy: Policy) -> ZoneAssumed | str:
        return "known" if details.site in policy.zones else ZoneAssumed(site=details.site, timezone=zone)

    # One that is still reading may yet be refused, and must then leave no trace.
    if details.site not in books.policy().zones and (details.records or not details.inputs):
        append_entry(context, admin.Decision(login=details.who, reason="first import"), plan)
    noted = _keep_import(books, details)
    if request.ended:
        credit_inputs(books, details)
        if details.inputs and not noted.records:
            IMPORTS.delete(books.store, [f"{details.id:x}"])
        elif all(given.read_to_end for given in details.inputs):
            details.ClearField("inputs")
            _keep_import(books, details)
    return admin.NoteImportResponse()


def _keep_import(books: Books, details: admin.Import) -> admin.Import:
    """A later note changes only the size and the inputs."""

    def kept(noted: admin.Import | None) -> admin.Import:
        if noted is None:
            details.number = _next_import_number(books)
            noted = apply_erasures_to_message(books.policy().erased, copy(details))
        # An import that charges as it reads knows its size only at the end.
        noted.records = max(noted.records, details.records)
        noted.ClearField("inputs")
        noted.inputs.extend(details.inputs)
        return noted

    return IMPORTS.update(books.store, f"{details.id:x}", kept, CUT_SHORT if details.inputs else "")


def _next_import_number(books: Books) -> int:
    # A restore keeps a counter that it finds, and that may be behind the imports that it brings.
    highest = max((details.number for details in IMPORTS.values(books.store)), default=0)

    def following(last: int | None) -> int:
        return max(last or 0, highest) + 1

    return IMPORT_COUNTER.update(books.store, "last", following)


def held_import(books: Books, import_id: int) -> admin.Import:
    if details := IMPORTS.get(books.store, f"{import_id:x}"):
        return details
    raise NotFoundError(f"there is no import {import_id:x}; `gridtally imports` lists them")


def list_imports(context: RequestContext, request: admin.ListImportsRequest) -> admin.ListImportsResponse:
    void = context.books.policy().void_imports
    imports = IMPORTS.values(context.books.store)
    found, token = take_page(sorted(imports, key=lambda each: (each.number, each.time, each.id)), request)
    for each in found:
        each.void, each.unfinished = each.id in void, is_unfinished(each, void)
        each.ClearField("inputs")
    return admin.ListImportsResponse(imports=found, next_page_token=token)
