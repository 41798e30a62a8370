"""Accepts batches of usage records, and compares a probe's records with the stored runs."""

from datetime import tzinfo

from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.probe_site import overreach
from gridtally.ledger.intake.receipts import RECEIPTS, receipt_id
from gridtally.ledger.intake.stages import dry_run
from gridtally.ledger.intake.validation import record_fault
from gridtally.ledger.joining.join import join, same_facts
from gridtally.ledger.joining.reported_values import Report
from gridtally.ledger.revising import follow
from gridtally.ledger.runs import job_of, reports_of
from gridtally_probe.batching import count_items
from gridtally_probe.errors import AccessError, InputError
from gridtally_probe.iso_time import iso_time
from gridtally_probe.reading import FORMAT_VERSION, READABLE_FORMATS, run_key
from gridtally_probe.wire import ingest_pb2 as ingest
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import UsageRecord

MAX_RECORDS_PER_REQUEST = 20_000


def submit(context: RequestContext, request: ingest.SubmitRequest) -> ingest.SubmitResponse:
    batch = request.batch
    if batch.format_version not in READABLE_FORMATS:
        raise InputError(
            f"the batch has format {batch.format_version}; this Gridtally reads up to {FORMAT_VERSION}"
        )
    check_size(count_items(batch))
    if context.caller.site and (forbidden := overreach(batch, context.caller.site)):
        raise AccessError(f"this token is for site {context.caller.site}, and may not send {forbidden}")
    if request.dry_run:
        return ingest.SubmitResponse(rehearsal=dry_run(context.books, batch))
    context.submit(batch)
    return ingest.SubmitResponse()


def check_size(items: int) -> None:
    if items > MAX_RECORDS_PER_REQUEST:
        raise InputError(f"more than {MAX_RECORDS_PER_REQUEST:,} records in one request")


def _check_sites(context: RequestContext, sites: set[str]) -> None:
    if context.caller.site and (others := sites - {context.caller.site}):
        raise AccessError(f"this token is for site {context.caller.site}, not {min(others)!r}")


def compare(context: RequestContext, request: ingest.CompareRequest) -> ingest.CompareResponse:
    check_size(len(request.records))
    _check_sites(context, {record.site for record in request.records})
    problems = [record_fault(record) for record in request.records]
    valid = [record for record, problem in zip(request.records, problems, strict=True) if not problem]
    stored = follow(context.books.store, {run_key(record) for record in valid})
    response, pricer = ingest.CompareResponse(), context.books.pricer()
    for index, record in enumerate(request.records):
        run = stored.get(run_key(record))
        if run is None:
            response.differences.add(index=index, missing=True, detail=problems[index] or "not in the books")
        elif detail := _difference(run, pricer.apply_erasures(record), pricer.policy.zone(record.site)):
            response.differences.add(index=index, detail=detail)
    return response


def _difference(run: Run, record: UsageRecord, zone: tzinfo) -> str:
    """Describes what sending the record would change, among the facts that a charge depends on."""
    merged = join([*reports_of(run), Report(record)])
    if same_facts(run.record, merged):
        return ""
    stored, reported = (_facts(version, zone) for version in (run.record, merged))
    return "; ".join(
        f"{name} {stored[name]} in the books, {reported[name]} in the scheduler"
        for name in stored
        if stored[name] != reported[name]
    )


def _facts(record: UsageRecord, zone: tzinfo) -> dict[str, object]:
    job = job_of(Run(record=record))
    names = {name: getattr(record, name) for name in ("user", "account", "partition", "qos", "state")}
    end = iso_time(job.end_time, zone) or "none"
    return names | {"end": end, "CPU seconds": job.cpu_seconds, "GPU seconds": job.gpu_seconds}


def get_receipts(context: RequestContext, request: ingest.GetReceiptsRequest) -> ingest.GetReceiptsResponse:
    check_size(len(request.numbers))
    ids = [receipt_id(request.import_id, number) for number in request.numbers]
    return ingest.GetReceiptsResponse(receipts=RECEIPTS.get_many(context.books.store, ids).values())
