"""Which closed months the billing system has. The journal is the queue, so no crash can lose one."""

from collections.abc import Iterator
from typing import NamedTuple

import orjson

from gridtally.books.books import Books
from gridtally.books.store import Doc
from gridtally.core.invoices import closings

PUSH = "invoice-push"
"""By month."""
MAX_PAUSE_SECONDS = 3600


class Push(NamedTuple):
    format_version: int = 1
    pushed_time: int = 0
    attempts: int = 0
    next_time: int = 0
    fault: str = ""


def _read(books: Books, months: list[str]) -> Iterator[tuple[Doc, Push]]:
    docs = books.store.get(PUSH, months)
    for month in months:
        doc = docs.get(month, Doc(month, b"{}"))
        yield doc, Push(**orjson.loads(doc.body))


def _write(books: Books, doc: Doc, push: Push) -> bool:
    return not books.store.put(PUSH, [doc._replace(body=orjson.dumps(push._asdict()))])


def state_of(books: Books, month: str) -> Push:
    return next(_read(books, [month]))[1]


def claim_due(books: Books, first_month: str, pause_seconds: float) -> Iterator[str]:
    """Months to send now. The next attempt is set first, so a crash counts as a failure."""
    months = sorted(month for month in closings(books.policy()) if month >= first_month)
    for doc, push in _read(books, months):
        now = books.now()
        if not push.pushed_time and push.next_time <= now:
            pause = min(pause_seconds * 2 ** min(push.attempts, 20), MAX_PAUSE_SECONDS)
            if _write(books, doc, push._replace(attempts=push.attempts + 1, next_time=now + int(pause))):
                yield doc.id


def note(books: Books, month: str, fault: str = "") -> None:
    """How an attempt ended. One success stands for good."""
    while True:
        [(doc, push)] = _read(books, [month])
        ended = push._replace(fault=fault, pushed_time=0 if fault else books.now())
        if push.pushed_time or _write(books, doc, ended):
            return
