"""Finds and erases a person's name in stored documents, without touching the names of other people."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from gridtally.ledger.books import entry_docs
from gridtally.ledger.documents import DocKind
from gridtally.ledger.erasure.messages import belongs_to, message_without
from gridtally.ledger.erasure.names import Person
from gridtally.ledger.erasure.records import logins_in, registry_in
from gridtally.ledger.intake.receipts import RECEIPTS
from gridtally.ledger.intake.rejects import REJECTS
from gridtally.ledger.intake.stages import IMPORTS
from gridtally.ledger.journal.entries import Entry, read_entry
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Store
from gridtally.people.access.service import TOKENS
from gridtally.people.sign_in.service import LINKS_AND_SESSIONS
from gridtally_probe.wire.access_pb2 import Token


class KnownNames:
    """Collects the logins and token names in use, to tell the person being erased from everyone else."""

    def __init__(self, has_jobs: Callable[[str], bool] = lambda _: False) -> None:
        self.logins: set[str] = set()
        self.tokens: list[Token] = []
        self._details: dict[str, set[str]] = defaultdict(set)
        """This maps a login to every name and e-mail address that the registry has had for it."""
        self._has_jobs = cache(has_jobs)

    def note_entry(self, entry: Entry) -> None:
        self.logins.add(entry.who.partition(" (")[0])
        if registry := registry_in(entry):
            self.logins |= logins_in(registry)
            for login, user in registry.users.items():
                self._details[login].update(filter(None, (user.name.strip(), user.email.strip())))

    def person(self, login: str, pseudonym: str) -> Person:
        persons_tokens = {token.name for token in self.tokens if belongs_to(token, login)}
        others = {token.login for token in self.tokens}

        def is_login(name: str) -> bool:
            return (
                name in others or (name in self.logins and name not in persons_tokens) or self._has_jobs(name)
            )

        details = frozenset(self._details.get(login, ()))
        token_names = frozenset(name for name in persons_tokens if not is_login(name))
        return Person(login, pseudonym, is_login, details, token_names)


def read_known_names(store: Store) -> KnownNames:
    names = KnownNames(lambda login: bool(store.find_runs(Scope(users=(login,)), 1)))
    for doc in entry_docs(store):
        names.note_entry(read_entry(doc.body))
    names.logins.update(details.who for details in IMPORTS.values(store))
    names.tokens += TOKENS.values(store)
    return names


PERSONAL_KINDS: dict[DocKind[Any], str] = {
    LINKS_AND_SESSIONS: "session",
    IMPORTS: "import",
    RECEIPTS: "import",
    REJECTS: "set-aside",
    TOKENS: "token",  # Tokens are erased last: their names tell which imports are the person's.
}
"""These kinds of document can name a person. The values are what an export calls them."""


def docs_naming(store: Store, kind: DocKind[Any], person: Person) -> Iterator[tuple[str, Any]]:
    for doc in store.scan(kind.name):
        if person.login.encode() in doc.body:
            message = kind.decode(doc.body)
            if message_without(message, person) != message:
                yield doc.id, message


def erase_from_docs(store: Store, person: Person) -> None:
    for kind in PERSONAL_KINDS:
        ids = [doc_id for doc_id, _ in docs_naming(store, kind, person)]
        if kind is LINKS_AND_SESSIONS:
            kind.delete(store, ids)
        else:
            kind.update_many(store, ids, lambda _, message: message and message_without(message, person))
