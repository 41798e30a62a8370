"""Tells operators and leaders of each request and each answer, through the outbox of the alerts."""

from collections.abc import Iterator

from gridtally.bank.requests.rules import requests_in
from gridtally.ledger.alerts import FORMAT_VERSION, OUTBOX, PENDING
from gridtally.ledger.books import Books
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.store import Doc
from gridtally.values.days import day_of, day_text
from gridtally_probe.wire.alerts_pb2 import Alert

RECENT_SECONDS = 3 * 86_400


def queue_notices(books: Books) -> None:
    """Queues the notices of recent entries, unless they were queued before. So it also mends a crash."""
    notices = {notice.id: notice for notice in _notices(books.policy(), books.now() - RECENT_SECONDS)}
    queued = books.store.get(OUTBOX.name, notices) if notices else {}
    if docs := [Doc(name, OUTBOX.encode(notices[name]), PENDING) for name in notices if name not in queued]:
        books.store.put(OUTBOX.name, docs)


def _notices(policy: Policy, since: int) -> Iterator[Alert]:
    """A notice holds no login and no free text, as erasure leaves the outbox alone."""
    for number, request in requests_in(policy).items():
        for entry in (request.entry, request.answer):
            if entry and entry.time >= since:
                is_new, summary = entry is request.entry, policy.summary(entry.change)
                yield Alert(
                    id=f"request/{number}/{'open' if is_new else request.state}",
                    kind="request",
                    project=request.project,
                    category=request.asked.category,
                    date=day_text(day_of(entry.time, policy.zone())),
                    raised_time=entry.time,
                    message=f"request {number}: {summary}"
                    if is_new
                    else f"{summary} (asked for: {request.asked.wish})",
                    basis=entry.number,
                    format_version=FORMAT_VERSION,
                )
