"""The names that the books know, by which an erasure tells its person from others."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

from gridtally.books.books import entry_docs
from gridtally.books.intake import IMPORTS
from gridtally.books.store import Store
from gridtally.books.tokens import TOKENS
from gridtally.core.entries import Entry, read_entry
from gridtally.core.erased_messages import belongs_to
from gridtally.core.erased_names import Person
from gridtally.core.erasure import logins_in, registry_in
from gridtally.core.scope import Scope
from gridtally_probe.wire.access_pb2 import Token


class KnownNames:
    def __init__(self, has_jobs: Callable[[str], bool] = lambda _: False) -> None:
        self.logins: set[str] = set()
        self.tokens: list[Token] = []
        self._details: dict[str, set[str]] = defaultdict(set)
        """By login: every name and address that the registry has had."""
        self._has_jobs = cache(has_jobs)

    def note_entry(self, entry: Entry) -> None:
        self.logins.add(entry.who.partition(" (")[0])
        if registry := registry_in(entry):
            self.logins |= logins_in(registry)
            for login, user in registry.users.items():
                self._details[login].update(filter(None, (user.name.strip(), user.email.strip())))

    def person(self, login: str, pseudonym: str) -> Person:
        own_tokens = {token.name for token in self.tokens if belongs_to(token, login)}
        others = {token.login for token in self.tokens}

        def is_login(name: str) -> bool:
            return name in others or (name in self.logins and name not in own_tokens) or self._has_jobs(name)

        details = frozenset(self._details.get(login, ()))
        token_names = frozenset(name for name in own_tokens if not is_login(name))
        return Person(login, pseudonym, is_login, details, token_names)


def names_in(store: Store) -> KnownNames:
    names = KnownNames(lambda login: bool(store.find_runs(Scope(users=(login,)), 1)))
    for doc in entry_docs(store):
        names.note_entry(read_entry(doc.body))
    names.logins.update(details.who for details in IMPORTS.values(store))
    names.tokens += TOKENS.values(store)
    return names
