"""Making a decision: validate against the journal, append only if nobody else has, then act on it."""

from collections.abc import Callable

from gridtally.books.books import Call, append_to_journal, entry_id
from gridtally.books.effects import Effects
from gridtally.books.ledger import follow
from gridtally.books.repeats import already_booked, entry_with_key, key_in_use
from gridtally.books.requests import page
from gridtally.books.rerating import rerate
from gridtally.books.store import Doc
from gridtally.core.entries import Change, Entry, OnRuns, RegistryLoaded, SiteApplied
from gridtally.core.policy import Policy
from gridtally.core.pricing import Pricer
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.reading import run_key
from gridtally_probe.wire.admin_pb2 import (
    Decision,
    JournalEntry,
    ListJournalRequest,
    ListJournalResponse,
    Outcome,
)

MAX_REASON = 2000

Plan = Callable[[Policy], Change | str]
"""Gives the change to book, or says why there is nothing to do. It is asked again after a conflict."""


def decide(call: Call, decision: Decision, plan: Plan, *, needs_reason: bool = False) -> Outcome:
    if needs_reason and not decision.dry_run and not decision.reason.strip():
        raise InputError("give a reason: an auditor will ask for it")
    if max(len(decision.reason), len(decision.idempotency_key), len(decision.login)) > MAX_REASON:
        raise InputError(f"the reason, login or key is longer than {MAX_REASON:,} characters")
    books = call.books
    while True:
        policy = books.policy()
        change = _unless_repeated(call, decision, policy, plan)
        if isinstance(change, str):
            outcome = Outcome(summary=change)
            break
        entry = _draft(call, decision, policy, change)
        outcome = Outcome(summary=change.summary(), effects=_effects(call, policy, entry).listed())
        if decision.dry_run:
            if isinstance(change, SiteApplied | RegistryLoaded):
                outcome.draft = entry.stored()
            return outcome
        if append_to_journal(books.store, Doc(entry_id(entry.number), entry.stored())):
            outcome.journal_number = entry.number
            break
    if not decision.dry_run:
        # Also when there was nothing to book: repeating a command finishes one that was cut short.
        progress = rerate(books)
        outcome.rerating = not progress.done
        outcome.runs_set_aside = progress.runs_set_aside
        outcome.effects_complete = isinstance(change, OnRuns)
        if not outcome.effects_complete:
            outcome.effects.extend(progress.effects)
    return outcome


def _draft(call: Call, decision: Decision, policy: Policy, change: Change) -> Entry:
    name = call.caller.name
    return Entry(
        number=policy.number + 1,
        time=call.books.now(),
        who=name if decision.login in ("", name) else f"{decision.login} ({name})",
        reason=decision.reason,
        idempotency_key=decision.idempotency_key.strip(),
        request_digest=call.request_digest,
        change=change,
    )


def _unless_repeated(call: Call, decision: Decision, policy: Policy, plan: Plan) -> Change | str:
    entry = entry_with_key(call, policy, decision)
    if entry is None:
        return plan(policy)
    # Where the entry does not say what was asked, a repeat has nothing left to book, or the very same.
    if entry.request_digest is None:
        change = plan(policy)
        if not isinstance(change, str) and change != call.books.entry(entry.number).change:
            raise key_in_use(call, entry)
    return already_booked(entry)


def _effects(call: Call, policy: Policy, entry: Entry) -> Effects:
    effects = Effects()
    after = policy.after([entry])
    effects.add_grants(policy, after)
    if isinstance(entry.change, OnRuns):
        old, new = Pricer(policy), Pricer(after)
        keys = entry.change.runs
        for start in range(0, len(keys), 5000):
            runs = follow(call.books.store, keys[start : start + 5000]).values()
            for run in {run_key(run.record): run for run in runs}.values():
                effects.add_price(old.price(run), new.price(run))
    return effects


def _kind(entry: Entry) -> str:
    if not entry.source:
        return entry.change.kind
    return "site" if entry.source.startswith("site:") else "registry"


def list_journal(call: Call, request: ListJournalRequest) -> ListJournalResponse:
    entries = call.books.policy().entries
    if request.number > len(entries):
        raise NotFoundError(f"the journal has {len(entries)} entries, and no entry {request.number}")
    found, token = ([call.books.entry(request.number)], "") if request.number else page(entries, request)
    listed = [
        JournalEntry(
            number=entry.number,
            time=entry.time,
            who=entry.who,
            reason=entry.reason,
            kind=_kind(entry),
            summary=entry.change.summary(),
            content_json=entry.change.model_dump_json(exclude_none=True) if request.number else "",
        )
        for entry in found
    ]
    return ListJournalResponse(entries=listed, next_page_token=token)
