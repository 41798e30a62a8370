"""Decides which days a round of the feed compares with the follower's copy.

No store numbers its changes, so a cursor records what hints at one: the last journal entry, the imports and
the probes' progress. Every round also audits some older days, in case a change left no hint.
"""

import hashlib
from collections.abc import Collection
from typing import NamedTuple

import msgspec

from gridtally.ledger.balances.rules import Period
from gridtally.ledger.books import Books
from gridtally.ledger.intake.heartbeats import source_states
from gridtally.ledger.intake.receipts import IMPORTED
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.packed_runs import pack_run
from gridtally.ledger.pricing.repricing import PAGE, is_repricing, outdated_by
from gridtally.ledger.progress import ERASING, PROGRESS
from gridtally.ledger.revising import follow
from gridtally.ledger.totals.run_totals import touched_days
from gridtally.values.days import FIRST_DAY, LAST_DAY

FORMAT_VERSION = 1
RECENT_DAYS = 35
"""This many past days are always compared, because a job that ends changes every day on which it ran."""
FRESH_DAYS = 1
AUDIT_DAYS = 10
PREDICTABLE_KINDS = frozenset(
    {"site", "zone", "registry", "grant", "transfer", "refund", "move", "void", "void-import", "dismiss"}
    | {"retire", "close", "campaign", "release", "admit", "request", "answer"}
)
"""Journal entries of these kinds change only the runs that `outdated_by` returns."""


class _Cursor(NamedTuple):
    format_version: int
    circumstances: str
    """This is a hash of the request, probes, imports and restores. If it changes, every day is compared."""
    journal_number: int
    journal_time: int
    """This tells the entry from a different one that got the same number after a restore."""
    complete_day: int
    audit_day: int


class RoundPlan(NamedTuple):
    since: int
    """The totals of every day from this one on are compared."""
    audit: Period
    corrected_days: frozenset[int]
    fresh_since: int
    cursor: bytes
    """The follower sends this with its next round, if it has received all of this one."""
    after_erasure: bool

    def compares_jobs(self, day: int) -> bool:
        """Tells whether the day's jobs are compared even if its totals are unchanged."""
        return (
            day >= self.fresh_since
            or day in self.corrected_days
            or self.audit.first_day <= day <= self.audit.last_day
        )


def plan_round(books: Books, cursor: bytes, terms: object, copied_days: Collection[int]) -> RoundPlan:
    """Plans a round. Call it before reading any totals, so that the next round sees any later change."""
    policy = books.policy()
    live = [source.heartbeat for source in source_states(books) if source.state != "retired"]
    probes = sorted((probe.site, probe.cluster) for probe in live)
    notes = {doc.id: doc.body for doc in books.store.scan(PROGRESS)}
    restores = [note for note in notes if note.startswith("restored/")]
    imported = notes.get(IMPORTED)
    circumstances = hashlib.sha256(msgspec.json.encode([terms, probes, imported, restores])).hexdigest()
    complete_day = (
        min([books.now(), *(probe.complete_until for probe in live if probe.complete_until)]) // 86_400
    )
    old = _read(cursor, policy)
    since, corrected_days, fresh_since, audit_day = (
        FIRST_DAY,
        frozenset[int](),
        complete_day - FRESH_DAYS,
        LAST_DAY,
    )
    if old:
        since, corrected_days = _days_changed_since(books, policy, old.journal_number)
        since = (
            min(since, old.complete_day - RECENT_DAYS) if old.circumstances == circumstances else FIRST_DAY
        )
        fresh_since, audit_day = min(fresh_since, old.complete_day - FRESH_DAYS), old.audit_day
    older = sorted((day for day in copied_days if day <= audit_day and day < fresh_since), reverse=True)
    audit = Period(older[AUDIT_DAYS - 1] if len(older) > AUDIT_DAYS else FIRST_DAY, audit_day)
    # Entries whose work is not done yet must be looked at again.
    is_erasing = any(note.startswith(ERASING) for note in notes)
    unfinished = is_erasing or is_repricing(books)
    new_entries = policy.entries[old.journal_number if old else 0 :]
    after_erasure = (
        bool(copied_days) and not is_erasing and any(entry.change.kind == "erase" for entry in new_entries)
    )
    if after_erasure:
        fresh_since = FIRST_DAY  # A copied job may name the login on a day whose totals do not.
    number = (old.journal_number if old else 0) if unfinished else policy.number
    next_cursor = _Cursor(
        FORMAT_VERSION,
        circumstances,
        number,
        _time_of(policy, number),
        complete_day,
        audit.first_day - 1 if audit.first_day > FIRST_DAY else LAST_DAY,
    )
    return RoundPlan(
        max(since, FIRST_DAY),
        audit,
        corrected_days,
        fresh_since,
        msgspec.json.encode(list(next_cursor)),
        after_erasure,
    )


def _read(content: bytes, policy: Policy) -> _Cursor | None:
    """Returns the cursor, or None if it cannot be used, which only makes the round longer."""
    try:
        cursor = _Cursor(*msgspec.json.decode(content))
    except (ValueError, TypeError, RecursionError):
        return None
    numbers = (cursor.journal_number, cursor.journal_time, cursor.complete_day, cursor.audit_day)
    if (
        cursor.format_version == FORMAT_VERSION
        and all(type(number) is int for number in numbers)
        and 0 <= cursor.journal_number <= policy.number
        and cursor.journal_time == _time_of(policy, cursor.journal_number)
        and all(FIRST_DAY <= day <= LAST_DAY for day in (cursor.complete_day, cursor.audit_day))
    ):
        return cursor
    return None


def _time_of(policy: Policy, number: int) -> int:
    return policy.entries[number - 1].time if number else 0


def _days_changed_since(books: Books, policy: Policy, number: int) -> tuple[int, frozenset[int]]:
    """Returns the days that later journal entries may have changed: a first day, and single days."""
    since, keys = LAST_DAY, list[str]()
    for entry in map(books.entry, range(number + 1, policy.number + 1)):
        scopes, runs = outdated_by(books, entry)
        keys += runs
        if entry.change.kind not in PREDICTABLE_KINDS:
            since = FIRST_DAY
        # A job that ends after a rule's first day may have started well before it.
        since = min([since, *(scope.first_day - RECENT_DAYS for scope in scopes)])
    days = {
        day
        for start in range(0, len(keys), PAGE)
        for run in follow(books.store, keys[start : start + PAGE]).values()
        for _, day in touched_days([pack_run(run)])
    }
    return since, frozenset(days)
