"""Lists, retries and dismisses the records that were set aside."""

from collections.abc import Iterable
from copy import deepcopy

from google.protobuf.message import DecodeError

from gridtally.exchange.feeds.service.readers import FEED_FORMATS, reread_feed
from gridtally.exchange.feeds.settings import FeedSettings
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake import stages
from gridtally.ledger.intake.probe_site import overreach
from gridtally.ledger.intake.rejects import closed_rejects, open_rejects
from gridtally.ledger.intake.site_names import canonical_site, parts_of, use_canonical_sites
from gridtally.ledger.intake.validation import record_fault
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import Dismissed, Retried
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import limited_names
from gridtally_probe.batching import TRUNCATED_FROM, ReadCounts, pack_batches
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.files import reread
from gridtally_probe.reading import READABLE_FORMATS
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch, UsageRecord


def retry_rejects(context: RequestContext, request: admin.RetryRejectsRequest) -> admin.RetryRejectsResponse:
    """Reads the records again. A run that lacks a rule needs no retry, because `apply` prices it."""
    if request.decision.expected_digest and not request.decision.dry_run:
        # This refuses an outdated preview before anything is charged.
        preview = deepcopy(request)
        preview.decision.dry_run = True
        retry_rejects(context, preview)
    readable_ids, remaining = [], 0
    feed_settings = context.settings.section(FeedSettings) or FeedSettings()
    for entry in _select_rejects(context, request.ids):
        readable = None if _is_run(entry.id) else _read_again(entry.reject, feed_settings)
        if readable is None or _names_another_site(context.books, entry.reject.site, readable):
            remaining += 1
            continue
        readable_ids.append(entry.id)
        # The records are charged before the journal entry closes them, so a crash loses nothing.
        for batch in () if request.decision.dry_run else readable:
            stages.take_in(context.books, batch)

    def plan(policy: Policy) -> Retried | str:
        closed = closed_rejects(policy)
        due = tuple(reject_id for reject_id in readable_ids if reject_id not in closed)
        return Retried(rejects=due) if due else "no record that is set aside can be read now"

    return admin.RetryRejectsResponse(
        outcome=append_entry(context, request.decision, plan), still_set_aside=remaining
    )


def _names_another_site(books: Books, site: str, readable: list[UsageBatch]) -> bool:
    """Stops a probe from sending another site's usage as the content of a rejected record."""
    policy = books.policy()
    for batch in readable:
        use_canonical_sites(books, policy, parts_of(batch))
    return bool(site) and any(overreach(batch, canonical_site(books, policy, site)) for batch in readable)


def _read_again(reject: Reject, feed_settings: FeedSettings) -> list[UsageBatch] | None:
    """Returns the record's batches in their original format version, or None if it is still unreadable."""
    if TRUNCATED_FROM in reject.context:
        return None
    try:
        if reject.content_format in ("UsageBatch", "ChargeBatch"):
            return _decode_again(reject)
        if reject.content_format == "UsageRecord":
            record, version = UsageRecord.FromString(reject.content), reject.format_version
            usable = version in READABLE_FORMATS and not record_fault(record)
            return [UsageBatch(format_version=version, records=[record])] if usable else None
        is_from_feed = reject.content_format in FEED_FORMATS
        readings = reread_feed(reject, feed_settings) if is_from_feed else list(reread(reject))
    except (InputError, DecodeError):
        return None
    bad = any(
        isinstance(reading, Reject) or (isinstance(reading, UsageRecord) and record_fault(reading))
        for reading in readings
    )
    return None if bad or not readings else list(pack_batches(readings, ReadCounts()))


def _decode_again(reject: Reject) -> list[UsageBatch] | None:
    """Decodes a whole batch again. A bad record in it is set aside alone, and the others are charged."""
    if reject.content_format == "UsageBatch":
        batch = stages.decode_usage(reject.content, reject.place)
    else:
        batch = stages.decode_charges(reject.content, reject.place)
    return None if any(inner.content == reject.content for inner in batch.rejects) else [batch]


def dismiss_rejects(
    context: RequestContext, request: admin.DismissRejectsRequest
) -> admin.DismissRejectsResponse:
    if bool(request.ids) == request.all:
        raise InputError("name the records to dismiss, or ask for all")
    ids = [entry.id for entry in _select_rejects(context, request.ids)]

    def plan(policy: Policy) -> Dismissed | str:
        closed = closed_rejects(policy)
        due = [reject_id for reject_id in ids if reject_id not in closed and reject_id not in policy.voids]
        if not due:
            return "nothing to dismiss"
        return Dismissed(
            runs=tuple(filter(_is_run, due)),
            rejects=tuple(reject_id for reject_id in due if not _is_run(reject_id)),
        )

    return admin.DismissRejectsResponse(
        outcome=append_entry(context, request.decision, plan, needs_reason=True)
    )


def _select_rejects(context: RequestContext, ids: Iterable[str]) -> Iterable[admin.HeldReject]:
    wanted = set(limited_names(ids))
    if not wanted:
        return open_rejects(context.books)
    entries = [entry for entry in open_rejects(context.books) if entry.id in wanted]
    policy = context.books.policy()
    if unknown := wanted - {entry.id for entry in entries} - closed_rejects(policy) - policy.voids.keys():
        raise NotFoundError(f"{min(unknown)} is not set aside; `gridtally rejects list` shows what is")
    return entries


def _is_run(reject_id: str) -> bool:
    return "/" in reject_id
