"""Tracks which closed months the billing system has. The journal is the queue, so a crash loses none."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from gridtally.bank.invoices.rules.periods import closed_months
from gridtally.ledger.books import Books
from gridtally.ledger.documents import DocKind

MAX_PAUSE_SECONDS = 3600


class PushState(NamedTuple):
    format_version: int = 1
    pushed_time: int = 0
    attempts: int = 0
    next_time: int = 0
    fault: str = ""


PUSHES = DocKind(
    "invoice-push",
    lambda body: PushState(**msgspec.json.decode(body)),
    lambda push: msgspec.json.encode(push._asdict()),
)
"""The state of each push is stored under its month."""


def state_of(books: Books, month: str) -> PushState:
    return PUSHES.get(books.store, month) or PushState()


def claim_due(books: Books, first_month: str, pause_seconds: float) -> Iterator[str]:
    """Yields the months to send now. It schedules the next attempt first, so a crash counts as a failure."""

    def claimed(push: PushState | None) -> PushState | None:
        push, now = push or PushState(), books.now()
        if push.pushed_time or push.next_time > now:
            return None
        pause = min(pause_seconds * 2 ** min(push.attempts, 20), MAX_PAUSE_SECONDS)
        return push._replace(attempts=push.attempts + 1, next_time=now + int(pause))

    months = sorted(month for month in closed_months(books.policy()) if month >= first_month)
    known = PUSHES.get_many(books.store, months)
    for month in months:
        if claimed(known.get(month)) and PUSHES.update(books.store, month, claimed):
            yield month


def record_attempt(books: Books, month: str, error: str = "") -> None:
    """Records how an attempt ended. A success is never overwritten."""

    def ended(push: PushState | None) -> PushState | None:
        push = push or PushState()
        if push.pushed_time:
            return None
        return push._replace(fault=error, pushed_time=0 if error else books.now())

    PUSHES.update(books.store, month, ended)
