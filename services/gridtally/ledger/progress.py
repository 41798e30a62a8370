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
    keys: int = 0


def read_progress(store: Store, name: str, default: bytes = b"") -> Doc:
    return store.get(PROGRESS, [name]).get(name, Doc(name, default))


def read_cursor(store: Store) -> tuple[RepricingCursor, Doc]:
    doc = read_progress(store, "rerating", b"{}")
    return RepricingCursor(**msgspec.json.decode(doc.body)), doc


def write_cursor(store: Store, cursor: RepricingCursor, replaces: Doc) -> None:
    """Ignores a conflict, which means that another process has done the same work."""
    store.put(PROGRESS, [replaces._replace(body=msgspec.json.encode(cursor._asdict()))])
