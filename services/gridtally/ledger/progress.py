"""Records how far repricing and erasures have got. This follows from the journal, so no backup has it."""

from typing import NamedTuple

import msgspec

from gridtally.ledger.store import Doc, Store

PROGRESS = "progress"
ERASING = "erasing/"
"""An erasure keeps a document whose id starts with this, until it is done."""


class RepricingCursor(NamedTuple):
    """The cursor says how far repricing has got."""

    done: int = 0
    """Entries up to this one need no more work."""
    scope: int = 0
    position: str = ""
    """The next page of the scope's runs begins here."""
    keys: int = 0
    taken: tuple[tuple[str, str], ...] = ()
    """Processes have taken these pages, each from one position to another, and have not finished them."""


def read_progress(store: Store, name: str, default: bytes = b"") -> Doc:
    return store.get(PROGRESS, [name]).get(name, Doc(name, default))


def read_cursor(store: Store) -> tuple[RepricingCursor, Doc]:
    doc = read_progress(store, "rerating", b"{}")
    cursor = RepricingCursor(**msgspec.json.decode(doc.body))
    return cursor._replace(taken=tuple((start, end) for start, end in cursor.taken)), doc


def write_cursor(store: Store, cursor: RepricingCursor, replaces: Doc) -> bool:
    """Returns False if another process has moved the cursor since it was read."""
    return not store.put(PROGRESS, [replaces._replace(body=msgspec.json.encode(cursor._asdict()))])
