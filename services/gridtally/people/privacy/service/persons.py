"""Exports everything that is stored about a login, erases the login, and admits it again."""

import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from gridtally.ledger import revising
from gridtally.ledger.books import JOURNAL, Books, drop_checkpoint, entry_docs
from gridtally.ledger.context import RequestContext
from gridtally.ledger.documents import DocKind
from gridtally.ledger.erasure.logins import login_digest
from gridtally.ledger.erasure.messages import belongs_to
from gridtally.ledger.erasure.names import Person, dotted_part, whole_word
from gridtally.ledger.erasure.records import entry_without, hashed_key, texts_without
from gridtally.ledger.intake.associations import associations_of, drop_erased_logins
from gridtally.ledger.intake.validation import MAX_NAME
from gridtally.ledger.journal.closed_month import Closed
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import Admitted, Entry, Erased, read_entry
from gridtally.ledger.journal.idempotency import already_booked, entry_with_key, key_in_use
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.repricing import PAGE, SLICE_SECONDS
from gridtally.ledger.progress import ERASING, PROGRESS
from gridtally.ledger.requests import position_from, position_token
from gridtally.ledger.runs import job_of
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Store, position_of
from gridtally.people.access.service import TOKENS, is_valid_token
from gridtally.people.privacy.service import documents
from gridtally.people.privacy.service.erasure_records import record_in_home
from gridtally.stores.opening import upgrade_backup_folder
from gridtally.values.amounts import count
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.reading import run_key
from gridtally_probe.wire import persons_pb2 as persons
from gridtally_probe.wire.admin_pb2 import Decision, Outcome
from gridtally_probe.wire.charges_pb2 import Run

_OUTRANKED = "outranked/"
"""This prefix marks page tokens of an export's second part: the login's reports in other users' runs."""


class _ErasureProgress(NamedTuple):
    """Records how far an unfinished erasure has got."""

    pseudonym: str
    journal_number: int = 0
    """This was the journal's last number when the erasure began."""
    after_key: str = ""
    """The runs up to this key have been erased."""


def _decode_progress(body: bytes) -> _ErasureProgress:
    # Format 1 kept only the pseudonym.
    return (
        _ErasureProgress(*msgspec.json.decode(body))
        if body.startswith(b"[")
        else _ErasureProgress(body.decode())
    )


_ERASURE_PROGRESS = DocKind(PROGRESS, _decode_progress, lambda progress: msgspec.json.encode(list(progress)))
_ENTRIES = DocKind(JOURNAL, read_entry, Entry.stored)


def export_person(
    context: RequestContext, request: persons.ExportPersonRequest
) -> persons.ExportPersonResponse:
    books, login, token = context.books, _check_login(request.login), request.page_token
    items = [] if token else list(_mentions(books, login))
    items += [] if token else [("addressee", addressee) for addressee in _addressees(books, login)]
    if token.startswith(_OUTRANKED):
        runs, after_key = _runs_naming(books.store, login, token.removeprefix(_OUTRANKED))
        reports = (report.record for run in runs if run.record.user != login for report in run.reports)
        items += [("report", _as_dict(record)) for record in reports if record.user == login]
        token = after_key and _OUTRANKED + after_key
    else:
        runs = books.store.find_runs(Scope(users=(login,)), PAGE, position_from(token))
        items += [("job", _as_dict(job_of(run))) for run in runs]
        token = position_token(position_of(runs[-1])) if len(runs) == PAGE else _OUTRANKED
    response = persons.ExportPersonResponse(next_page_token=token)
    for kind, item in items:
        response.items.add(kind=kind, content_json=msgspec.json.encode(item).decode())
    return response


def _runs_naming(store: Store, login: str, after_key: str) -> tuple[list[Run], str]:
    """Returns the next runs with a report of the login, and the key to continue after (empty at the end).

    It reads every run, because no index has the user of a report that another report has overridden.
    """
    deadline, runs = time.monotonic() + SLICE_SECONDS, list[Run]()
    while page := store.runs_by_key(after_key, PAGE):
        runs += [
            run
            for run in page
            if run.record.user == login or any(report.record.user == login for report in run.reports)
        ]
        after_key = run_key(page[-1].record)
        if len(runs) >= PAGE or time.monotonic() > deadline:
            return runs, after_key
    return runs, ""


def _count_runs(store: Store, login: str) -> int:
    runs, after_key = _runs_naming(store, login, "")
    total = len(runs)
    while after_key:
        runs, after_key = _runs_naming(store, login, after_key)
        total += len(runs)
    return total


def _mentions(books: Books, login: str) -> Iterator[tuple[str, object]]:
    """Yields everything that names the login, except the runs and their totals."""
    person, policy = documents.read_known_names(books.store).person(login, ""), books.policy()
    previous: object = None
    for entry in (read_entry(doc.body) for doc in entry_docs(books.store)):
        change = entry.change
        texts = (person.out_of_author(entry.who), person.out_of_text(entry.reason))
        if texts != (entry.who, entry.reason) or whole_word(login).search(entry.idempotency_key):
            decision = entry.model_dump(include={"number", "time", "who", "reason"})
            yield "decision", decision | {"summary": policy.summary(change)}
        if isinstance(change, Closed):
            for booking in (booking for sheet in change.sheets for booking in sheet.bookings()):
                if booking.item.user == login:
                    item = booking.item._asdict()
                    yield "invoice", booking._asdict() | {"item": item, "month": change.month}
        elif change.kind == "cap" and change.login == login:
            yield "cap", change.model_dump(mode="json") | {"journal_number": entry.number}
        elif change.kind == "members" and login in change.logins:
            terms = change.model_dump(mode="json", include={"project", "role", "start", "end"})
            yield "membership", terms | {"journal_number": entry.number}
        elif change.kind in ("site", "registry"):
            registry = change.site if change.kind == "site" else change.registry
            projects = registry.projects.items()
            details: dict[str, object] = {
                "user": registry.users[login].model_dump() if login in registry.users else None,
                "member_of": [name for name, project in projects if login in project.members],
                "leader_of": [name for name, project in projects if login in project.leaders],
            }
            if periods := [
                {"project": name} | period.model_dump(mode="json")
                for name, project in registry.projects.items()
                for period in project.memberships
                if period.login == login
            ]:
                details["memberships"] = periods
            for part in ("groups", "experiments"):
                bodies = getattr(registry, part).items()
                if names := [name for name, body in bodies if login in body.administrators]:
                    details[f"administrator_of_{part}"] = names
            if any(details.values()) and details != previous:
                yield "registry", details | {"journal_number": entry.number}
                previous = details
    for kind, noun in documents.PERSONAL_KINDS.items():
        yield from (
            (noun, _as_dict(message)) for _, message in documents.docs_naming(books.store, kind, person)
        )
    yield from (("association", association) for association in associations_of(books, login))


def _addressees(books: Books, login: str) -> list[dict[str, str]]:
    """Returns the addressees of invoices that name the person. Issued invoices must stay as they were."""
    person = documents.read_known_names(books.store).person(login, "")
    named = {
        (entry.change.site.site, name, customer.name, customer.address)
        for entry in (read_entry(doc.body) for doc in entry_docs(books.store))
        if entry.change.kind == "site"
        for name, customer in entry.change.site.invoicing.customers.items()
        if any(person.out_of_text(text) != text for text in (customer.name, customer.address))
    }
    return [dict(zip(("site", "customer", "name", "address"), texts, strict=True)) for texts in sorted(named)]


def _describe_addressees(books: Books, login: str) -> str:
    customers = ", ".join(sorted({addressee["customer"] for addressee in _addressees(books, login)}))
    kept = f"; issued invoices of {customers} keep this addressee: change `invoicing.customers` for the next"
    return kept if customers else ""


def erase_person(context: RequestContext, request: persons.ErasePersonRequest) -> persons.ErasePersonResponse:
    """Erases a login, in steps that can be repeated, so another call finishes an interrupted erasure."""
    books, store, login = context.books, context.books.store, _check_login(request.login)
    if not request.decision.dry_run and not request.decision.reason.strip():
        raise InputError("give a reason: an auditor will ask for it")
    progress_id = ERASING + login_digest("", login)
    progress = _ERASURE_PROGRESS.get(store, progress_id)
    if not progress:
        policy = books.policy()
        if summary := _summary_without_erasing(context, request.decision, policy, login):
            return persons.ErasePersonResponse(outcome=Outcome(summary=summary), done=True)
        # Jobs since an earlier erasure were priced by its pseudonym's memberships, and must stay so.
        started = _ErasureProgress(
            policy.erased.stand_in(login) or f"erased-{secrets.token_hex(5)}", policy.number
        )
        progress = _ERASURE_PROGRESS.update(store, progress_id, lambda rival: rival or started)
    elif request.decision.dry_run:
        outcome = Outcome(summary="the rest of an erasure that was cut short")
        return persons.ErasePersonResponse(outcome=outcome, done=True)
    person = documents.read_known_names(store).person(login, progress.pseudonym)
    addressees = _describe_addressees(books, login)  # The erasure removes the name that this looks for.
    outcome = _append_erasure(context, request.decision, person, progress)
    outcome.summary += _describe_revocations(context, login) + addressees
    for path in _upgrade_backups(context):
        path.unlink(missing_ok=True)
        outcome.summary += f"; deleted the backup {path}, which an upgrade had made"
    runs, after_key = _runs_naming(store, login, progress.after_key)
    revising.update(books, {run_key(run.record): () for run in runs})
    if after_key:
        _ERASURE_PROGRESS.update(store, progress_id, lambda note: note and note._replace(after_key=after_key))
        return persons.ErasePersonResponse(outcome=outcome, runs=len(runs))
    documents.erase_from_docs(store, person)
    drop_erased_logins(books)
    drop_checkpoint(store)  # A process that had not seen the erasure yet may have written one.
    record_in_home(context)
    context.purge_topics()
    store.forget(login)
    store.expunge()
    _ERASURE_PROGRESS.delete(store, [progress_id])
    return persons.ErasePersonResponse(outcome=outcome, done=True, runs=len(runs))


def _summary_without_erasing(
    context: RequestContext, decision: Decision, policy: Policy, login: str
) -> str | None:
    """Returns the summary for a dry run or when there is nothing to do, and otherwise None."""
    store = context.books.store
    if entry := entry_with_key(context, policy, decision):
        if entry.request_digest is None:  # Format 1 kept no erasure's key.
            raise key_in_use(context, entry)
        return already_booked(policy, entry)
    mentions = sum(1 for _ in _mentions(context.books, login))
    if not (mentions or store.find_runs(Scope(users=(login,)), 1) or _count_runs(store, login)):
        erased = context.books.policy().erased  # Read anew: another call may just have done it.
        if erased.stand_in(login):
            return "erased already"
        if not erased.erasures_of(login):
            raise NotFoundError(f"nothing is stored about {login}")
    if not decision.dry_run:
        return None
    runs = _count_runs(store, login)
    summary = f"erasure of a login from {count(runs, 'run')} and {count(mentions, 'other place')}"
    summary += _describe_revocations(context, login) + _describe_addressees(context.books, login)
    return summary + "".join(f"; deletion of the backup {path}" for path in _upgrade_backups(context))


def _describe_revocations(context: RequestContext, login: str) -> str:
    """Says which tokens the erasure revokes, as an addition to its summary."""
    now = context.books.now()
    tokens = TOKENS.values(context.books.store)
    valid = [token for token in tokens if is_valid_token(token, now)]
    revoked = [token for token in valid if belongs_to(token, login)]
    summary = "".join(f"; revocation of the {token.role}'s token {token.id}" for token in revoked)
    operators = [token for token in valid if token.role == "operator"]
    if operators and all(token in revoked for token in operators):
        summary += "; the only operator's token left is admin.token, in the server's home"
    return summary


def _append_erasure(
    context: RequestContext, decision: Decision, person: Person, progress: _ErasureProgress
) -> Outcome:
    store, login, pseudonym = context.books.store, person.login, person.pseudonym

    def rewrite(without: Callable[[Entry, Person], Entry]) -> None:
        for doc in entry_docs(store):
            if without(entry := read_entry(doc.body), person) != entry:
                _ENTRIES.update(store, doc.id, lambda stored: stored and without(stored, person))

    def plan(policy: Policy) -> Erased | str:
        for name, entry in policy.erased.erasures_of(login):
            # This call or a concurrent one has appended it already. Progress of format 1 has no journal
            # number.
            if entry.number > progress.journal_number and (progress.journal_number or name == pseudonym):
                return f"finished the erasure of a login, now {name}"
        # Old entries are rewritten before the new one makes every process read the journal again.
        rewrite(texts_without)  # Texts go first, so that a retry still knows the name and address.
        rewrite(entry_without)
        drop_checkpoint(store)
        salt = policy.erased.salt or secrets.token_hex(16)
        return Erased(pseudonym=pseudonym, salt=salt, digest=login_digest(salt, login))

    return append_entry(*_without_login(context, decision, person), plan)


def _without_login(
    context: RequestContext, decision: Decision, person: Person
) -> tuple[RequestContext, Decision]:
    """Removes the login from the author and reason, so the entry does not reveal whose pseudonym it is."""
    key = decision.idempotency_key
    caller = replace(context.caller, name=person.out_of_author(context.caller.name))
    return replace(context, caller=caller), Decision(
        reason=person.out_of_text(decision.reason),
        login=person.out_of_author(decision.login),
        idempotency_key=hashed_key(key) if dotted_part(person.login).search(key) else key,
        dry_run=decision.dry_run,
    )


def admit_person(context: RequestContext, request: persons.AdmitPersonRequest) -> persons.AdmitPersonResponse:
    login = _check_login(request.login)
    erasures = context.books.policy().erased.erasures_of(login)
    if not erasures:
        raise NotFoundError(f"{login} has never been erased")
    if _ERASURE_PROGRESS.get(context.books.store, ERASING + login_digest("", login)):
        raise InputError(f"the erasure of {login} was cut short; run `gridtally person erase` again first")

    def plan(policy: Policy) -> Admitted | str:
        pseudonym = policy.erased.stand_in(login)
        return Admitted(pseudonym=pseudonym) if pseudonym else "admitted already"

    person = documents.read_known_names(context.books.store).person(login, erasures[-1][0])
    outcome = append_entry(*_without_login(context, request.decision, person), plan, needs_reason=True)
    if not request.decision.dry_run:
        record_in_home(context)
    return persons.AdmitPersonResponse(outcome=outcome)


def _check_login(login: str) -> str:
    if not 0 < len(login) <= MAX_NAME:
        raise InputError(f"a login has 1 to {MAX_NAME} characters")
    return login


def _as_dict(message: Message) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True)


def _upgrade_backups(context: RequestContext) -> list[Path]:
    """Returns the archives that upgrades of these books left in the home."""
    return sorted(upgrade_backup_folder(context.home, context.settings).glob("*.zip")) if context.home else []
