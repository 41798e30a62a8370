"""An installation's books, and one call on them."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from gridtally.books.store import Store
from gridtally.core.days import day_of
from gridtally.core.entries import Entry, read_entry
from gridtally.core.policy import Policy
from gridtally.core.pricing import Pricer
from gridtally_probe.errors import UnavailableError
from gridtally_probe.wire.usage_pb2 import UsageBatch

JOURNAL = "journal"
RESTORING = "restoring"
"""The tag of a lock that stands in for the first entry, so that nobody works on half of the books."""


def entry_id(number: int) -> str:
    return f"{number:012}"


class Books:
    """Threads may share one. It keeps nothing that the store does not have."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.time) -> None:
        self.store = store
        self._clock = clock
        self._pricer = Pricer(Policy())
        self._lock = threading.Lock()

    def now(self) -> int:
        return int(self._clock())

    def today(self, policy: Policy) -> int:
        return day_of(self.now(), policy.zone())

    def policy(self) -> Policy:
        return self.pricer().policy

    def pricer(self) -> Pricer:
        """At the journal's head. The same object for as long as the head stays."""
        known = self._pricer
        fresh = self._entries_after(known.policy.number)
        if known.policy.number and any(entry.change.kind == "erase" for entry in fresh):
            return self._read_anew()
        with self._lock:
            policy = self._pricer.policy
            if unseen := [entry for entry in fresh if entry.number > policy.number]:
                self._pricer = Pricer(policy.after(unseen))
            return self._pricer

    def _read_anew(self) -> Pricer:
        """An erasure has rewritten earlier entries."""
        with self._lock:
            self._pricer = Pricer(Policy().after(self._entries_after(0)))
            return self._pricer

    def _entries_after(self, number: int) -> list[Entry]:
        found: list[Entry] = []
        ahead = 1
        while True:
            ids = [entry_id(number + len(found) + step) for step in range(1, ahead + 1)]
            docs = self.store.get(JOURNAL, ids)
            for each in ids:
                if each not in docs:
                    return found
                if docs[each].tag == RESTORING:
                    raise UnavailableError(
                        "a restore is unfinished, and `gridtally restore` with the same archive completes it"
                    )
                found.append(read_entry(docs[each].body))
            ahead = min(ahead * 8, 512)


@dataclass(frozen=True)
class Caller:
    name: str
    role: str
    site: str = ""
    """For a probe."""
    login: str = ""
    """For a user or a leader."""
    projects: frozenset[str] | None = frozenset()
    """For a peer: those that it may see. None: all."""


@dataclass(frozen=True)
class Call:
    books: Books
    caller: Caller
    submit: Callable[[UsageBatch], None]
    """Returns once the batch is durable: booked, or on its way through Kafka."""
    backlog: Callable[[], int] = int
    """How many batches are on their way."""
