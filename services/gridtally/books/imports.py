"""The way in for probes and imports, and the checks that they ask for."""

from copy import copy
from datetime import UTC

from gridtally.books.books import Books, Call
from gridtally.books.doc_kinds import DocKind
from gridtally.books.intake import IMPORTS, rehearse
from gridtally.books.journal import decide
from gridtally.books.ledger import follow
from gridtally.books.receipts import RECEIPTS, receipt_id
from gridtally.books.requests import page
from gridtally.books.site_names import check_site_name
from gridtally.books.unfinished_imports import CUT_SHORT, credit_inputs, is_unfinished
from gridtally.core.entries import ZoneAssumed
from gridtally.core.erased_messages import admitted_message
from gridtally.core.joining import join, same_facts
from gridtally.core.own_site import overreach
from gridtally.core.policy import Policy
from gridtally.core.runs import job_of, reports_of
from gridtally.core.site import known_zone
from gridtally.core.soundness import fault, source_fault
from gridtally.core.statements import Report
from gridtally_probe.errors import AccessError, InputError, NotFoundError
from gridtally_probe.iso_time import iso_time
from gridtally_probe.reading import FORMAT_VERSION, READABLE_FORMATS, run_key
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire import ingest_pb2 as ingest
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import UsageRecord

IMPORT_COUNTER = DocKind("import-counter", int, lambda number: b"%d" % number)
"""One doc with the last number given. It is a fact, so that the numbers go on after a restore."""
MAX_RECORDS = 20_000
"""In one request."""


def submit(call: Call, request: ingest.SubmitRequest) -> ingest.SubmitResponse:
    batch = request.batch
    if batch.format_version not in READABLE_FORMATS:
        raise InputError(
            f"the batch has format {batch.format_version}; this Gridtally reads up to {FORMAT_VERSION}"
        )
    check_size(len(batch.records) + len(batch.rejects))
    if call.caller.site and (what := overreach(batch, call.caller.site)):
        raise AccessError(f"this token is for site {call.caller.site}, and may not send {what}")
    if request.dry_run:
        return ingest.SubmitResponse(rehearsal=rehearse(call.books, batch))
    call.submit(batch)
    return ingest.SubmitResponse()


def check_size(items: int) -> None:
    if items > MAX_RECORDS:
        raise InputError(f"more than {MAX_RECORDS:,} records in one request")


def _check_sites(call: Call, sites: set[str]) -> None:
    if call.caller.site and (others := sites - {call.caller.site}):
        raise AccessError(f"this token is for site {call.caller.site}, not {min(others)!r}")


def compare(call: Call, request: ingest.CompareRequest) -> ingest.CompareResponse:
    check_size(len(request.records))
    _check_sites(call, {record.site for record in request.records})
    faults = [fault(record) for record in request.records]
    sound = [record for record, found in zip(request.records, faults, strict=True) if not found]
    held = follow(call.books.store, {run_key(record) for record in sound})
    response, pricer = ingest.CompareResponse(), call.books.pricer()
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


def get_receipts(call: Call, request: ingest.GetReceiptsRequest) -> ingest.GetReceiptsResponse:
    check_size(len(request.numbers))
    ids = [receipt_id(request.import_id, number) for number in request.numbers]
    return ingest.GetReceiptsResponse(receipts=RECEIPTS.get_many(call.books.store, ids).values())


def note_import(call: Call, request: admin.NoteImportRequest) -> admin.NoteImportResponse:
    details = admin.Import(time=call.books.now(), who=request.details.who or call.caller.name)
    details.MergeFrom(request.details)
    try:
        zone = known_zone(details.timezone or "UTC")
    except ValueError as error:
        raise InputError(str(error)) from None
    if found := source_fault(details.site, "-"):
        raise InputError(found)
    books = call.books
    check_site_name(books, books.policy(), details.site)
    if request.dry_run:
        return admin.NoteImportResponse()

    def plan(policy: Policy) -> ZoneAssumed | str:
        return "known" if details.site in policy.zones else ZoneAssumed(site=details.site, timezone=zone)

    # One that is still reading may yet be refused, and must then leave no trace.
    if details.site not in books.policy().zones and (details.records or not details.inputs):
        decide(call, admin.Decision(login=details.who, reason="first import"), plan)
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
            noted = admitted_message(books.policy().erased, copy(details))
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


def list_imports(call: Call, request: admin.ListImportsRequest) -> admin.ListImportsResponse:
    void = call.books.policy().void_imports
    imports = IMPORTS.values(call.books.store)
    found, token = page(sorted(imports, key=lambda each: (each.number, each.time, each.id)), request)
    for each in found:
        each.void, each.unfinished = each.id in void, is_unfinished(each, void)
        each.ClearField("inputs")
    return admin.ListImportsResponse(imports=found, next_page_token=token)
