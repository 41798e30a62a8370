"""Keeps the latest policy in embedded books, so that a short report need not read and fold the journal.

The cache is one document. Its tag names the journal entry, the code and the bytes that it was made of. If
any of them differs, the journal is read as usual, and the command writes the cache again.
"""

import sys
import zlib
from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path

from gridtally.ledger.books import FENCE, JOURNAL, POLICY_CACHE, AlertCheck, Books, entry_id
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.progress import PROGRESS, read_progress
from gridtally.ledger.store import Doc, Store
from gridtally.values import lazy
from gridtally_probe.errors import GridtallyError

_FIELDS = tuple(field.name for field in fields(Policy))
_PACKAGES = ("gridtally.ledger", "gridtally.values")
"""A policy is made by the code of these packages, and of their classes."""
_INDICES = ("allocations", "project_numbers", "_entries_by_kind")
"""These properties of a policy are cached with it, since working them out would unpack all of it."""


class CachedBooks(Books):
    """These books are for reports alone. They use the cache until a run must be priced or an entry read."""

    def __init__(self, store: Store, alerts: AlertCheck) -> None:
        super().__init__(store, alerts)
        self._cached: Policy | None = None
        if doc := _current_cache(store):
            parts = lazy.unpack(doc.body, _ledger_class)
            self._cached = Policy(**{name: parts[name] for name in _FIELDS})
            vars(self._cached).update({name: parts[name] for name in _INDICES})

    def policy(self) -> Policy:
        if self._cached and not self.loaded and _is_latest(self.store, self._cached.number):
            return self._cached
        return super().policy()

    def entry(self, number: int) -> Entry:
        self.pricer()
        return super().entry(number)


def keep_policy_cache(books: Books) -> None:
    """Writes the cache unless it is current. Books that cannot be written do without."""
    store = books.store
    with suppress(GridtallyError):
        if _current_cache(store) or not (policy := books.policy()).number:
            return
        body = lazy.pack({name: getattr(policy, name) for name in (*_FIELDS, *_INDICES)})
        with store.transaction():
            # This takes the write lock, so no erasure can come between the check and the write.
            store.delete(PROGRESS, [POLICY_CACHE])
            if _is_latest(store, policy.number):
                store.put(PROGRESS, [Doc(POLICY_CACHE, body, _tag(store, policy.number, body))])


def _current_cache(store: Store) -> Doc | None:
    doc = read_progress(store, POLICY_CACHE)
    number = doc.tag.partition("/")[0]
    if (
        number.isdecimal()
        and _is_latest(store, int(number))
        and doc.tag == _tag(store, int(number), doc.body)
    ):
        return doc
    return None


def _is_latest(store: Store, number: int) -> bool:
    return all(doc.tag == FENCE for doc in store.get(JOURNAL, [entry_id(number + 1)]).values())


def _tag(store: Store, number: int, body: bytes) -> str:
    entry = b"".join(doc.body for doc in store.get(JOURNAL, [entry_id(number)]).values())
    return f"{number}/{zlib.crc32(entry):x}/{_code_checksum():x}/{zlib.crc32(body):x}"


@cache
def _code_checksum() -> int:
    """The cache is valid only for the code that wrote it, and code can change without a new version."""
    folders = (Path(folder) for name in _PACKAGES for folder in sys.modules[name].__path__)
    sources = sorted((path for folder in folders for path in folder.rglob("*.py")), key=str)
    return zlib.crc32(b"".join(map(Path.read_bytes, sources)))


def _ledger_class(name: str) -> type:
    """The cache is data: it may name the ledger's loaded classes, and can import or call nothing else."""
    module, _, own_name = name.rpartition(".")
    kind = getattr(sys.modules.get(module), own_name, None)
    if not (isinstance(kind, type) and kind.__module__.startswith(_PACKAGES)):
        raise TypeError(f"the cache of the policy names {name}, which is no class of the ledger")
    return kind
