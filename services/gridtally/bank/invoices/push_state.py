"""Which closed months the billing system has. The journal is the queue, so no crash can lose one."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from gridtally.bank.invoices.rules import closings
from gridtally.ledger.books import Books
from gridtally.ledger.documents import DocKind

MAX_PAUSE_SECONDS = 3600


class Push(NamedTuple):
    format_version: int = 1
    pushed_time: int = 0
    attempts: int = 0
    next_time: int = 0
    fault: str = ""


PUSHES = DocKind(
    "invoice-push",
    lambda body: Push(**msgspec.json.decode(body)),
    lambda push: msgspec.json.encode(push._asdict()),
)
"""By month."""


def state_of(books: Books, month: str) -> Push:
    return PUSHES.get(books.store, month) or Push()


def claim_due(books: Books, first_month: str, pause_seconds: float) -> Iterator[str]:
    """Months to send now. The next attempt is set first, so a crash counts as a failure."""

    def claimed(push: Push | None) -> Push | None:
        push, now = push or Push(), books.now()
        if push.pushed_time or push.next_time > now:
            return None
        pause = min(pause_seconds * 2 ** min(push.attempts, 20), MAX_PAUSE_SECONDS)
        return push._replace(attempts=push.attempts + 1, next_time=now + int(pause))

    months = sorted(month for month in closings(books.policy()) if month >= first_month)
    known = PUSHES.get_many(books.store, months)
    for month in months:
        if claimed(known.get(month)) and PUSHES.update(books.store, month, claimed):
            yield month


def note(books: Books, month: str, fault: str = "") -> None:
    """How an attempt ended. One success stands for good."""

    def ended(push: Push | None) -> Push | None:
        push = push or Push()
        return (
            None if push.pushed_time else push._replace(fault=fault, pushed_time=0 if fault else books.now())
        )

    PUSHES.update(books.store, month, ended)
