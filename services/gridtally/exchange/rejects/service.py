"""What an operator does with records set aside: list, retry or dismiss them."""

from collections.abc import Iterable

from google.protobuf.message import DecodeError

from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake import stages
from gridtally.ledger.intake.rejects import closed_rejects, open_rejects
from gridtally.ledger.intake.site_names import canonical_site, parts_of, use_canonical_sites
from gridtally.ledger.intake.validation import overreach, record_fault
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import Dismissed, Retried
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import limited_names, take_page
from gridtally_probe.batching import TRUNCATED_FROM, ReadCounts, pack_batches
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.files import reread
from gridtally_probe.reading import READABLE_FORMATS
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch, UsageRecord


def list_rejects(context: RequestContext, request: admin.ListRejectsRequest) -> admin.ListRejectsResponse:
    found, token = take_page(open_rejects(context.books), request, most=200)
    return admin.ListRejectsResponse(rejects=found, next_page_token=token)


def retry_rejects(context: RequestContext, request: admin.RetryRejectsRequest) -> admin.RetryRejectsResponse:
    """Reads each again, as after an upgrade. A run without a rule needs none: `apply` prices it."""
    mended, remaining = [], 0
    for held in _chosen(context, request.ids):
        readable = None if _is_run(held.id) else _read_again(held.reject)
        if readable is None or _overreaches(context.books, held.reject.site, readable):
            remaining += 1
            continue
        mended.append(held.id)
        # Booked before the entry that closes them, so a crash in between loses nothing.
        for batch in () if request.decision.dry_run else readable:
            stages.take_in(context.books, batch)

    def plan(policy: Policy) -> Retried | str:
        closed = closed_rejects(policy)
        due = tuple(each for each in mended if each not in closed)
        return Retried(rejects=due) if due else "no record that is set aside can be read now"

    return admin.RetryRejectsResponse(
        outcome=append_entry(context, request.decision, plan), still_set_aside=remaining
    )


def _overreaches(books: Books, site: str, readable: list[UsageBatch]) -> bool:
    """A probe chooses the content of its rejects, which must be no way to speak for another site."""
    policy = books.policy()
    for batch in readable:
        use_canonical_sites(books, policy, parts_of(batch))
    return bool(site) and any(overreach(batch, canonical_site(books, policy, site)) for batch in readable)


def _read_again(reject: Reject) -> list[UsageBatch] | None:
    """None if it still cannot be read. Records keep their format, which tells the rater how to read them."""
    if TRUNCATED_FROM in reject.context:
        return None
    try:
        if reject.content_format in ("UsageBatch", "ChargeBatch"):
            return _decoded_again(reject)
        if reject.content_format == "UsageRecord":
            record, version = UsageRecord.FromString(reject.content), reject.format_version
            usable = version in READABLE_FORMATS and not record_fault(record)
            return [UsageBatch(format_version=version, records=[record])] if usable else None
        readings = list(reread(reject))
    except (InputError, DecodeError):
        return None
    bad = any(
        isinstance(each, Reject) or (isinstance(each, UsageRecord) and record_fault(each))
        for each in readings
    )
    return None if bad or not readings else list(pack_batches(readings, ReadCounts()))


def _decoded_again(reject: Reject) -> list[UsageBatch] | None:
    """A bad record in the batch does not hold up the others: it is set aside by itself."""
    if reject.content_format == "UsageBatch":
        batch = stages.decode_usage(reject.content, reject.place)
    else:
        batch = stages.usage_in(stages.decode_charges(reject.content, reject.place))
    return None if any(inner.content == reject.content for inner in batch.rejects) else [batch]


def dismiss_rejects(
    context: RequestContext, request: admin.DismissRejectsRequest
) -> admin.DismissRejectsResponse:
    if bool(request.ids) == request.all:
        raise InputError("name the records to dismiss, or ask for all")
    ids = [held.id for held in _chosen(context, request.ids)]

    def plan(policy: Policy) -> Dismissed | str:
        closed = closed_rejects(policy)
        due = [each for each in ids if each not in closed and each not in policy.voids]
        if not due:
            return "nothing to dismiss"
        return Dismissed(
            runs=tuple(filter(_is_run, due)), rejects=tuple(each for each in due if not _is_run(each))
        )

    return admin.DismissRejectsResponse(
        outcome=append_entry(context, request.decision, plan, needs_reason=True)
    )


def _chosen(context: RequestContext, ids: Iterable[str]) -> Iterable[admin.HeldReject]:
    wanted = set(limited_names(ids))
    if not wanted:
        return open_rejects(context.books)
    found = [held for held in open_rejects(context.books) if held.id in wanted]
    policy = context.books.policy()
    if unknown := wanted - {held.id for held in found} - closed_rejects(policy) - policy.voids.keys():
        raise NotFoundError(f"{min(unknown)} is not set aside; `gridtally rejects list` shows what is")
    return found


def _is_run(reject_id: str) -> bool:
    return "/" in reject_id
