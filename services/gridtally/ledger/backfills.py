"""Lets reports warn while a worker has written runs that the totals do not show yet."""

import msgspec

from gridtally.ledger.books import Books
from gridtally.ledger.documents import DocKind
from gridtally.ledger.progress import PROGRESS

NOTE_SECONDS = 180
"""A note lapses, so that a killed worker's does not stay. Its batches are still in Kafka."""
_NOTES = DocKind(PROGRESS, msgspec.json.Decoder(dict[str, int]).decode, msgspec.json.encode)
_ID = "backfills"


def note_backfill(books: Books, worker: str, *, is_pending: bool) -> None:
    now = books.now()

    def changed(notes: dict[str, int] | None) -> dict[str, int]:
        others = {name: until for name, until in (notes or {}).items() if name != worker and until > now}
        return others | {worker: now + NOTE_SECONDS} if is_pending else others

    _NOTES.update(books.store, _ID, changed)


def backfill_warnings(books: Books) -> list[str]:
    if max((_NOTES.get(books.store, _ID) or {}).values(), default=0) <= books.now():
        return []
    return ["many jobs are being booked, and these figures do not show them all yet"]
