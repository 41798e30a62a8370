"""Books a decision: checks it against the journal, appends it unless another came first, and reprices."""

import hashlib
from collections.abc import Callable

from more_itertools import chunked

from gridtally.ledger.books import append_to_journal, entry_id
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.effects import Effects
from gridtally.ledger.journal.entries import Change, Entry, ManualCharge, OnRuns, RegistryLoaded, SiteApplied
from gridtally.ledger.journal.idempotency import already_booked, entry_with_key, key_in_use
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.pricing.repricing import reprice
from gridtally.ledger.revising import follow
from gridtally.ledger.store import Doc
from gridtally_probe.errors import InputError
from gridtally_probe.reading import run_key
from gridtally_probe.wire.admin_pb2 import Decision, Effect, Outcome

MAX_REASON = 2000

Plan = Callable[[Policy], Change | str]
"""A plan returns the change to book, or says why there is none. It is called again after a conflict."""


class OutdatedPreviewError(InputError):
    """The decision would no longer do what its dry run showed."""


def append_entry(
    context: RequestContext, decision: Decision, plan: Plan, *, needs_reason: bool = False
) -> Outcome:
    if needs_reason and not decision.dry_run and not decision.reason.strip():
        raise InputError("give a reason: an auditor will ask for it")
    if max(len(decision.reason), len(decision.idempotency_key), len(decision.login)) > MAX_REASON:
        raise InputError(f"the reason, login or key is longer than {MAX_REASON:,} characters")
    books = context.books
    while True:
        policy = books.policy()
        change = _unless_repeated(context, decision, policy, plan)
        if isinstance(change, str):
            repeated = entry_with_key(context, policy, decision)
            outcome = Outcome(summary=change, repeated_number=repeated.number if repeated else 0)
            break
        entry = _draft(context, decision, policy, change)
        outcome = Outcome(summary=policy.summary(change), effects=_effects(context, policy, entry).listed())
        if decision.expected_digest and decision.expected_digest != _digest(change, outcome):
            raise OutdatedPreviewError("the books have changed since the preview, so nothing was booked")
        if decision.dry_run:
            outcome.digest = _digest(change, outcome)
            if isinstance(change, SiteApplied | RegistryLoaded):
                outcome.draft = entry.stored()
            return outcome
        if append_to_journal(books.store, Doc(entry_id(entry.number), entry.stored())):
            outcome.journal_number = entry.number
            break
    if not decision.dry_run:
        # This runs even if nothing was booked, so that repeating a command finishes one that was cut short.
        progress = reprice(books)
        if context.caller.role != "operator":  # It may have finished the work of other projects' entries.
            return outcome
        outcome.rerating = not progress.done
        outcome.runs_set_aside = progress.runs_set_aside
        outcome.effects_complete = isinstance(change, OnRuns | ManualCharge)
        if not outcome.effects_complete:
            outcome.effects.extend(progress.effects)
    return outcome


def _digest(change: Change, outcome: Outcome) -> str:
    effects = Outcome(effects=outcome.effects).SerializeToString(deterministic=True)
    return hashlib.sha256(change.model_dump_json().encode() + effects).hexdigest()


def _draft(context: RequestContext, decision: Decision, policy: Policy, change: Change) -> Entry:
    name = context.caller.name
    return Entry(
        number=policy.number + 1,
        time=context.books.now(),
        who=name if decision.login in ("", name) else f"{decision.login} ({name})",
        reason=decision.reason,
        idempotency_key=decision.idempotency_key.strip(),
        request_digest=context.request_digest,
        change=change,
    )


def _unless_repeated(context: RequestContext, decision: Decision, policy: Policy, plan: Plan) -> Change | str:
    entry = entry_with_key(context, policy, decision)
    if entry is None:
        return plan(policy)
    # Where the entry does not say what was asked, a repeat has nothing left to book, or the very same.
    if entry.request_digest is None:
        change = plan(policy)
        if not isinstance(change, str) and change != context.books.entry(entry.number).change:
            raise key_in_use(context, entry)
    return already_booked(policy, entry)


def _effects(context: RequestContext, policy: Policy, entry: Entry) -> Effects:
    effects = Effects()
    after = policy.after([entry])
    effects.add_grants(policy, after)
    if isinstance(charge := entry.change, ManualCharge):
        effect = Effect(
            project=charge.project,
            category=charge.category,
            charged_millis=max(charge.millis, 0),
            refunded_millis=max(-charge.millis, 0),
        )
        effect.amounts.update({charge.currency: f"{charge.amount:f}"} if charge.amount else {})
        effects.add([effect])
    if isinstance(entry.change, OnRuns):
        old, new = Pricer(policy), Pricer(after)
        for keys in chunked(entry.change.runs, 1000):
            runs = follow(context.books.store, keys).values()
            for run in {run_key(run.record): run for run in runs}.values():
                effects.add_price(old.price(run), new.price(run))
    return effects
