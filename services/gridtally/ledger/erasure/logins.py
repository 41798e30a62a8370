"""Recognises an erased login, of which the journal keeps only a salted digest.

From an erasure until an operator admits the login again, its pseudonym stands in for it in the registry.
"""

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from gridtally.ledger.erasure.names import Person
from gridtally.ledger.journal.entries import Admitted, Entry, Erased

NOW = math.inf
MAX_LOGIN_PARTS = 8
"""A login such as `ann.lee@example.org` is recognised within a text if it has at most so many parts."""


@lru_cache(maxsize=2**16)
def login_digest(salt: str, login: str) -> str:
    return hashlib.sha256(f"{salt}/{login}".encode(errors="replace")).hexdigest()


class ErasedLogins:
    def __init__(self, entries: Iterable[Entry], person: Callable[[str, str], Person] = Person) -> None:
        self.person = person
        """This makes a Person from a login and its pseudonym, with whatever else is known of them."""
        self._by_salt: dict[str, dict[str, list[tuple[str, Entry]]]] = {}
        self._ends: dict[str, float] = {}
        """This maps each pseudonym to the time until which it stands in for its login."""
        for entry in entries:
            if isinstance(change := entry.change, Erased):
                by_digest = self._by_salt.setdefault(change.salt, {})
                by_digest.setdefault(change.digest, []).append((change.pseudonym, entry))
                # Under format 1 a login was free again at once.
                self._ends[change.pseudonym] = entry.time if entry.format_version == 1 else NOW
            elif isinstance(change, Admitted):
                self._ends[change.pseudonym] = entry.time

    def __bool__(self) -> bool:
        return bool(self._by_salt)

    @property
    def salt(self) -> str | None:
        """New erasures reuse this salt, so that recognising a login costs only one digest."""
        return next(iter(self._by_salt), None)

    def is_pseudonym(self, name: str) -> bool:
        return name in self._ends

    def erasures_of(self, login: str) -> list[tuple[str, Entry]]:
        """Returns the pseudonym and the entry of each erasure of the login, the earliest first."""
        erasures = [
            erasure
            for salt, by_digest in self._by_salt.items()
            for erasure in by_digest.get(login_digest(salt, login), ())
        ]
        return sorted(erasures, key=lambda erasure: erasure[1].number)

    def stand_in(self, login: str, time: float = NOW) -> str | None:
        """Returns the pseudonym that the registry has for whoever had the login at that time, if any."""
        for pseudonym, _ in self.erasures_of(login):
            if time <= self._ends[pseudonym]:
                return pseudonym
        return None

    def pseudonym(self, login: str, time: float) -> str | None:
        """Returns the pseudonym for a record of that time, if the login has been erased since."""
        is_erased = any(time <= entry.time for _, entry in self.erasures_of(login))
        return self.stand_in(login, time) if is_erased else None

    def named_in(self, texts: Iterable[str]) -> list[str]:
        words = {word for text in texts for word in _possible_logins(text)} if self else ()
        return sorted(filter(self.erasures_of, words))


def _possible_logins(text: str) -> Iterator[str]:
    yield text
    for name in re.findall(r"[\w-]+(?:[.@+][\w-]+)*", text):
        parts = re.split(r"([.@+_-])", name)
        for first in range(0, len(parts), 2):
            for last in range(first, min(first + 2 * MAX_LOGIN_PARTS, len(parts)), 2):
                yield "".join(parts[first : last + 1])
