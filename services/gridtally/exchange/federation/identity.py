"""Which installation this is, and what it tells a caller."""

import hmac
import secrets
import time
import uuid
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

import msgspec

from gridtally.exchange.federation.settings import FederationSettings
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.requests import limited_names
from gridtally.ledger.store import Doc
from gridtally.ledger.visibility import visible_projects

INSTALLATION = "installation"
FORMAT_VERSION = 1
_DRAFT = "draft"
"""The one place where processes that start together agree. It sorts after the dated ones."""

Projects = frozenset[str] | None
"""None: all."""


class Identity(NamedTuple):
    id: str
    key: bytes

    def pseudonym(self, login: str) -> str:
        return "p-" + hmac.digest(self.key, login.encode(), "sha256")[:8].hex()


def identity(books: Books) -> Identity:
    """Made on first use, and kept in the books, so that a restored backup is the same installation.

    Empty books may have made one before they were restored into, so the oldest counts.
    """
    while True:
        doc = next(books.store.scan(INSTALLATION), None)
        if doc is None:
            fresh = {"id": str(uuid.uuid4()), "key": secrets.token_hex(32), "made": time.time_ns()}
            books.store.put(
                INSTALLATION, [Doc(_DRAFT, msgspec.json.encode(fresh | {"format_version": FORMAT_VERSION}))]
            )
            continue
        held = msgspec.json.decode(doc.body)
        if doc.id != _DRAFT:
            return Identity(held["id"], bytes.fromhex(held["key"]))
        books.store.put(INSTALLATION, [Doc(f"{held['made']:020}", doc.body)])


def within(projects: Projects, wanted: Iterable[str]) -> Projects:
    """Those of `projects` that are wanted. Wanting none in particular is wanting all."""
    chosen = frozenset(wanted)
    if not chosen:
        return projects
    return chosen if projects is None else chosen & projects


def shared_projects(context: RequestContext, asked: Iterable[str]) -> Projects:
    """A peer asks everyone about its caller's projects, so one that it may not see is no fault."""
    return within(visible_projects(context), limited_names(asked))


def gets_pseudonyms(context: RequestContext, settings: FederationSettings, asked: bool) -> bool:
    name = context.caller.name.lower()
    return asked or any(fnmatchcase(name, pattern.lower()) for pattern in settings.pseudonyms_for)
