"""Lists the entries of the journal."""

from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.requests import take_page
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire.admin_pb2 import JournalEntry, ListJournalRequest, ListJournalResponse


def _kind(entry: Entry) -> str:
    if not entry.source:
        return entry.change.kind
    return "site" if entry.source.startswith("site:") else "registry"


def list_journal(context: RequestContext, request: ListJournalRequest) -> ListJournalResponse:
    entries = context.books.policy().entries
    if request.number > len(entries):
        raise NotFoundError(f"the journal has {len(entries)} entries, and no entry {request.number}")
    shown, token = (
        ([context.books.entry(request.number)], "") if request.number else take_page(entries, request)
    )
    listed = [
        JournalEntry(
            number=entry.number,
            time=entry.time,
            who=entry.who,
            reason=entry.reason,
            kind=_kind(entry),
            summary=entry.change.summary(),
            content_json=entry.change.model_dump_json(exclude_none=True) if request.number else "",
        )
        for entry in shown
    ]
    return ListJournalResponse(entries=listed, next_page_token=token)
