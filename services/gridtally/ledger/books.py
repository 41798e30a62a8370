"""An installation's books, and one call on them."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Protocol

from pydantic import ValidationError

from gridtally.ledger.journal.checkpoint import Checkpoint
from gridtally.ledger.journal.entries import Entry, read_entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.progress import PROGRESS, read_progress
from gridtally.ledger.store import Doc, Store
from gridtally.ledger.totals.daily import ProjectDay
from gridtally.values.days import day_of
from gridtally_probe.errors import UnavailableError

JOURNAL = "journal"
CHECKPOINT = "checkpoint"
CHECKPOINT_EVERY = 3
"""Superseded site files and registries."""
RESTORING = "restoring"
"""The tag of a lock that stands in for the first entry, so that nobody works on half of the books."""
FENCE = "fence"
"""The tag of a doc that stops earlier releases. It has the next entry's place until that is booked."""


def entry_id(number: int) -> str:
    return f"{number:012}"


def entry_docs(store: Store, after: str = "") -> Iterator[Doc]:
    return (doc for doc in store.scan(JOURNAL, after=after) if doc.tag != FENCE)


def append_to_journal(store: Store, doc: Doc) -> bool:
    """False if another entry has taken its place."""
    present = store.get(JOURNAL, [doc.id]).get(doc.id)
    version = present.version if present and present.tag == FENCE else None
    return not store.put(JOURNAL, [doc._replace(version=version)])


class AlertCheck(Protocol):
    """The ledger calls this after charges have changed, to raise the alerts that they call for."""

    def review_days(self, books: "Books", days: Iterable[ProjectDay]) -> None: ...

    def review_projects(self, books: "Books", projects: Iterable[str], rearm_before: int = 0) -> None: ...


class Books:
    """Threads may share one. It keeps nothing that the store does not have."""

    def __init__(self, store: Store, alerts: AlertCheck) -> None:
        self.store = store
        self.alerts = alerts
        self._pricer = Pricer(Policy())
        self._lock = threading.Lock()

    def now(self) -> int:
        return int(time.time())

    def today(self, policy: Policy) -> int:
        return day_of(self.now(), policy.zone())

    def policy(self) -> Policy:
        return self.pricer().policy

    def pricer(self) -> Pricer:
        """At the journal's head. The same object for as long as the head stays."""
        known = self._pricer.policy.number
        fresh = list(self._entries_after(known)) if known else []
        with self._lock:
            policy = self._pricer.policy
            # An erasure has rewritten earlier entries.
            if not known or any(entry.change.kind == "erase" for entry in fresh):
                policy = self.policy_at(sys.maxsize)
            elif unseen := [entry for entry in fresh if entry.number > policy.number]:
                policy = policy.after(unseen)
            if policy.number > self._pricer.policy.number:
                self._pricer = Pricer(policy)
            return self._pricer

    def policy_at(self, number: int) -> Policy:
        """Read anew. Quick from the checkpoint on; before it, every site file and registry is read."""
        policy = Policy()
        checkpoint = _read_checkpoint(self.store)
        if checkpoint and checkpoint.number <= number:
            skipped = {entry.number for entry in checkpoint.superseded}
            ids = [entry_id(each) for each in range(1, checkpoint.number + 1) if each not in skipped]
            policy = checkpoint.resume(
                [read_entry(doc.body) for doc in self.store.get(JOURNAL, ids).values()]
            )
        later = policy.after(islice(self._entries_after(policy.number), number - policy.number))
        if policy.number and len(later.erasures) > len(policy.erasures):
            return Policy().after(islice(self._entries_after(0), number))
        return later

    def entry(self, number: int) -> Entry:
        """As it was booked, even if it is superseded."""
        held = self.policy().entries[number - 1]
        if held.change.kind != "superseded":
            return held
        return read_entry(self.store.get(JOURNAL, [entry_id(number)])[entry_id(number)].body)

    def keep_checkpoint(self, policy: Policy) -> None:
        """Only for a policy whose re-rating is done, since that needs the policies before."""
        superseded = sum(entry.change.kind == "superseded" for entry in policy.entries)
        if superseded < CHECKPOINT_EVERY:
            return
        doc = read_progress(self.store, CHECKPOINT)
        old = _checkpoint_in(doc)
        if (
            not old
            or old.erasures < len(policy.erasures)
            or len(old.superseded) + CHECKPOINT_EVERY <= superseded
        ):
            body = Checkpoint.of(policy).model_dump_json(by_alias=True).encode()
            self.store.put(PROGRESS, [doc._replace(body=body)])

    def _entries_after(self, number: int) -> Iterator[Entry]:
        ahead = 1
        while True:
            ids = [entry_id(number + step) for step in range(1, ahead + 1)]
            docs = self.store.get(JOURNAL, ids)
            for each in ids:
                if each not in docs or docs[each].tag == FENCE:
                    return
                if docs[each].tag == RESTORING:
                    raise UnavailableError(
                        "a restore is unfinished, and `gridtally restore` with the same archive completes it"
                    )
                yield read_entry(docs[each].body)
            number, ahead = number + ahead, min(ahead * 8, 64)


def _read_checkpoint(store: Store) -> Checkpoint | None:
    return _checkpoint_in(read_progress(store, CHECKPOINT))


def _checkpoint_in(doc: Doc) -> Checkpoint | None:
    """It is derived, so one that another release wrote is simply passed over."""
    try:
        return Checkpoint.model_validate_json(doc.body) if doc.body else None
    except ValidationError:
        return None


def drop_checkpoint(store: Store) -> None:
    store.delete(PROGRESS, [CHECKPOINT])
