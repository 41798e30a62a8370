"""An installation's books: its store, and the policy that follows from its journal."""

import os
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
from gridtally.ledger.totals.daily import ProjectDay, Touched
from gridtally.values.days import day_of
from gridtally_probe.errors import UnavailableError

JOURNAL = "journal"
CHECKPOINT = "checkpoint"
CHECKPOINT_EVERY = 3
"""A new checkpoint is written once this many more site files and registries have been replaced."""
POLICY_CACHE = "policy"
RESTORING = "restoring"
"""During a restore, a document with this tag replaces the first entry, so nobody uses half the books."""
FENCE = "fence"
"""A document with this tag stops earlier releases. It has the next entry's place until that is booked."""


def entry_id(number: int) -> str:
    return f"{number:012}"


def entry_docs(store: Store, after: str = "") -> Iterator[Doc]:
    return (doc for doc in store.scan(JOURNAL, after=after) if doc.tag != FENCE)


def append_to_journal(store: Store, doc: Doc) -> bool:
    """Writes an entry. Returns False if another process has booked an entry with the same number."""
    present = store.get(JOURNAL, [doc.id]).get(doc.id)
    version = present.version if present and present.tag == FENCE else None
    # When a primary shard fails, OpenSearch repeats the write, which may then conflict with itself.
    mark = os.urandom(8).hex()
    if not store.put(JOURNAL, [doc._replace(tag=doc.tag or mark, version=version)]):
        return True
    return any(stored.tag == mark for stored in store.get(JOURNAL, [doc.id]).values())


class AlertCheck(Protocol):
    """The ledger calls this after charges have changed, to raise the alerts that they call for."""

    def review_days(self, books: "Books", days: Iterable[ProjectDay]) -> None: ...

    def review_projects(self, books: "Books", projects: Iterable[str], rearm_before: int = 0) -> None: ...


class Books:
    """Threads may share this object. It only caches what is in the store."""

    def __init__(self, store: Store, alerts: AlertCheck) -> None:
        self.store = store
        self.alerts = alerts
        self._pricer: Pricer | None = None
        self._lock = threading.Lock()

    @property
    def loaded(self) -> bool:
        """Says whether the journal has been read."""
        return self._pricer is not None

    def now(self) -> int:
        return int(time.time())

    def today(self, policy: Policy) -> int:
        return day_of(self.now(), policy.zone())

    def policy(self) -> Policy:
        return self.pricer().policy

    def pricer(self) -> Pricer:
        """Returns the pricer for the latest journal entry. It is the same object until the next entry."""
        known = self._pricer.policy.number if self._pricer else 0
        fresh = list(self._entries_after(known)) if known else []
        with self._lock:
            self._pricer = self._pricer or Pricer(Policy())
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
        """Reads the policy as of an entry. Before the checkpoint this is slow, as it reads every entry."""
        policy = Policy()
        checkpoint = _checkpoint_in(read_progress(self.store, CHECKPOINT))
        if checkpoint and checkpoint.number <= number:
            skipped = {entry.number for entry in checkpoint.superseded}
            ids = [entry_id(kept) for kept in range(1, checkpoint.number + 1) if kept not in skipped]
            policy = checkpoint.resume(
                [read_entry(doc.body) for doc in self.store.get(JOURNAL, ids).values()]
            )
        later = policy.after(islice(self._entries_after(policy.number), number - policy.number))
        if policy.number and len(later.erasures) > len(policy.erasures):
            return Policy().after(islice(self._entries_after(0), number))
        return later

    def entry(self, number: int) -> Entry:
        """Returns an entry as it was booked, even if a later one has replaced it."""
        cached = self.policy().entries[number - 1]
        if cached.change.kind != "superseded":
            return cached
        return read_entry(self.store.get(JOURNAL, [entry_id(number)])[entry_id(number)].body)

    def keep_checkpoint(self, policy: Policy) -> None:
        """Writes a checkpoint if one is due. Call it only after repricing, which needs earlier policies."""
        superseded = sum(entry.change.kind == "superseded" for entry in policy.entries)
        if superseded < CHECKPOINT_EVERY:
            return
        doc = read_progress(self.store, CHECKPOINT)
        old = _checkpoint_in(doc)
        is_due = not old or len(old.superseded) + CHECKPOINT_EVERY <= superseded
        if is_due or (old and old.erasures < len(policy.erasures)):
            body = Checkpoint.of(policy).model_dump_json(by_alias=True).encode()
            self.store.put(PROGRESS, [doc._replace(body=body)])

    def settle(self, days: Touched) -> None:
        """Brings the totals and alerts of these days up to date.

        Give it the days of unchanged runs too: after a crash, runs may be right and their totals wrong.
        """
        self.store.settle(days)
        self.alerts.review_days(self, days)

    def _entries_after(self, number: int) -> Iterator[Entry]:
        ahead = 1
        while True:
            ids = [entry_id(number + step) for step in range(1, ahead + 1)]
            docs = self.store.get(JOURNAL, ids)
            for doc_id in ids:
                if doc_id not in docs or docs[doc_id].tag == FENCE:
                    return
                if docs[doc_id].tag == RESTORING:
                    raise UnavailableError(
                        "a restore is unfinished, and `gridtally restore` with the same archive completes it"
                    )
                yield read_entry(docs[doc_id].body)
            number, ahead = number + ahead, min(ahead * 8, 64)


def _checkpoint_in(doc: Doc) -> Checkpoint | None:
    """Returns None for a checkpoint that another release wrote, since the journal can replace it."""
    try:
        return Checkpoint.model_validate_json(doc.body) if doc.body else None
    except ValidationError:
        return None


def drop_checkpoint(store: Store) -> None:
    """Drops all that was worked out from the journal and stored. An erasure relies on this."""
    store.delete(PROGRESS, [CHECKPOINT, POLICY_CACHE])
