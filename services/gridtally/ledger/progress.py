"""How far the work that the journal calls for has got. These docs are derived, and no backup holds them."""

from typing import NamedTuple

import msgspec

from gridtally.ledger.store import Doc, Store

PROGRESS = "progress"
ERASING = "erasing/"
"""Begins the id of the note that an erasure keeps until it is done."""


class RepricingCursor(NamedTuple):
    """Of the re-rating."""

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


def write_cursor(store: Store, mark: RepricingCursor, replaces: Doc) -> None:
    """On a conflict, another process has done the same work."""
    store.put(PROGRESS, [replaces._replace(body=msgspec.json.encode(mark._asdict()))])
