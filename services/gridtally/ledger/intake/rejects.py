"""Stores and lists the records that are set aside: unreadable input, and runs that no rule prices."""

import hashlib
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import islice

from gridtally.ledger.books import Books
from gridtally.ledger.documents import message_kind
from gridtally.ledger.erasure.records import apply_erasures_to_reject
from gridtally.ledger.intake.probe_site import ORIGINAL_ID
from gridtally.ledger.intake.validation import EARLIEST_TIME, LATEST_TIME, MAX_ID, source_fault
from gridtally.ledger.journal.entries import Dismissed, Retried
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.revising import follow
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Doc, all_runs
from gridtally_probe.batching import reject_record
from gridtally_probe.reading import run_key
from gridtally_probe.wire.admin_pb2 import HeldReject
from gridtally_probe.wire.usage_pb2 import Reject

REJECTS = message_kind("reject", Reject)
"""Each reject is tagged with the id of its import."""


def reject_id(reject: Reject) -> str:
    """Derives the id from the content, so that a replay or a renamed file stores nothing twice."""
    if original_id := reject.context.get(ORIGINAL_ID):
        return original_id
    source = f"{reject.site}/{reject.cluster}/{reject.local_id}/{reject.submit_time}\n"
    return hashlib.sha256(source.encode() + reject.content).hexdigest()[:16]


def store_rejects(books: Books, rejects: Sequence[tuple[Reject, int]]) -> None:
    """Stores each reject with the id of its import, so that voiding that import closes the reject."""
    if not rejects:
        return
    while True:
        policy = books.policy()
        docs = {
            reject_id(reject): (
                REJECTS.encode(_stamped(apply_erasures_to_reject(policy.erased, reject), books.now())),
                f"{import_id:x}",
            )
            for reject, import_id in rejects
        }
        known, void = books.store.get(REJECTS.name, docs), _void_tags(policy)
        writes = [
            Doc(name, body, tag, known[name].version if name in known else None)
            for name, (body, tag) in docs.items()
            if name not in known or (known[name].tag in void and tag not in void)
        ]
        # After a conflict the doc may still belong to a void import, and be hidden with it.
        if not books.store.put(REJECTS.name, writes):
            return


def _stamped(reject: Reject, now: int) -> Reject:
    stamped = deepcopy(reject)
    stamped.stored_time = now
    return stamped


def _void_tags(policy: Policy) -> set[str]:
    return {f"{import_id:x}" for import_id in policy.void_imports}


def open_rejects(books: Books) -> Iterator[HeldReject]:
    """Yields the rejects and the unpriced runs that still wait for an operator."""
    policy = books.policy()
    void = _void_tags(policy)
    closed = closed_rejects(policy)
    docs = (doc for doc in books.store.scan(REJECTS.name) if doc.id not in closed and doc.tag not in void)
    while chunk := [HeldReject(id=doc.id, reject=Reject.FromString(doc.body)) for doc in islice(docs, 200)]:
        runs = follow(books.store, {run_key(item.reject) for item in chunk if _names_a_job(item.reject)})
        # A good report of the finished job supersedes a bad one.
        superseded = {key for key, run in runs.items() if run.record.finished and not run.price.void}
        yield from (item for item in chunk if run_key(item.reject) not in superseded)
    for run in all_runs(books.store, Scope(standing=("set aside",))):
        yield HeldReject(id=run_key(run.record), reject=reject_record(run.record, run.price.set_aside))


def _names_a_job(reject: Reject) -> bool:
    return (
        0 < len(reject.local_id) <= MAX_ID
        and EARLIEST_TIME <= reject.submit_time <= LATEST_TIME
        and not source_fault(reject.site, reject.cluster)
    )


def closed_rejects(policy: Policy) -> set[str]:
    """Returns the ids of the set-aside records that an operator has dismissed or retried."""
    dismissed = {name for _, change in policy.entries_of(Dismissed) for name in change.rejects}
    return dismissed | {name for _, change in policy.entries_of(Retried) for name in change.rejects}
