"""Keeps this installation's id, and decides which projects and logins a peer may see."""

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
"""Processes that start together agree on an id by writing this document. It sorts after the dated ones."""

Projects = frozenset[str] | None
"""This is a set of project names, or None for all projects."""


class Identity(NamedTuple):
    id: str
    key: bytes

    def pseudonym(self, login: str) -> str:
        return "p-" + hmac.digest(self.key, login.encode(), "sha256")[:8].hex()


def identity(books: Books) -> Identity:
    """Returns the installation's identity, which is created on first use and restored with a backup.

    An empty installation may have created one before a restore, so the oldest counts.
    """
    while True:
        doc = next(books.store.scan(INSTALLATION), None)
        if doc is None:
            fresh = {"id": str(uuid.uuid4()), "key": secrets.token_hex(32), "made": time.time_ns()}
            books.store.put(
                INSTALLATION, [Doc(_DRAFT, msgspec.json.encode(fresh | {"format_version": FORMAT_VERSION}))]
            )
            continue
        stored = msgspec.json.decode(doc.body)
        if doc.id != _DRAFT:
            return Identity(stored["id"], bytes.fromhex(stored["key"]))
        books.store.put(INSTALLATION, [Doc(f"{stored['made']:020}", doc.body)])


def within(projects: Projects, wanted: Iterable[str]) -> Projects:
    """Returns those of `projects` that are wanted. An empty `wanted` means all of them."""
    chosen = frozenset(wanted)
    if not chosen:
        return projects
    return chosen if projects is None else chosen & projects


def shared_projects(context: RequestContext, asked: Iterable[str]) -> Projects:
    """Returns the requested projects that the peer may see, and silently leaves out the others."""
    return within(visible_projects(context), limited_names(asked))


def gets_pseudonyms(context: RequestContext, settings: FederationSettings, asked: bool) -> bool:
    name = context.caller.name.lower()
    return asked or any(fnmatchcase(name, pattern.lower()) for pattern in settings.pseudonyms_for)
