"""Personal data: exporting all that is held on a login, and erasing the login."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, cast

import orjson
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from gridtally.books import ledger
from gridtally.books.associations import associations_of, drop_erased_logins
from gridtally.books.books import JOURNAL, Books, Call, drop_checkpoint, entry_docs
from gridtally.books.intake import IMPORT
from gridtally.books.journal import decide
from gridtally.books.progress import PROGRESS
from gridtally.books.receipts import RECEIPT
from gridtally.books.rejects import REJECT
from gridtally.books.repeats import already_booked, entry_with_key, key_in_use
from gridtally.books.requests import position_from, position_token
from gridtally.books.rerating import PAGE, SLICE_SECONDS
from gridtally.books.store import Doc, all_runs, position_of
from gridtally.books.tokens import TOKENS
from gridtally.core.amounts import count
from gridtally.core.closing import Closed
from gridtally.core.entries import Erased, read_entry
from gridtally.core.erasure import entry_without, erasures_of, login_digest, reject_without, word
from gridtally.core.policy import Policy
from gridtally.core.runs import job_of
from gridtally.core.scope import Scope
from gridtally.core.soundness import MAX_NAME
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.reading import run_key
from gridtally_probe.wire import persons_pb2 as persons
from gridtally_probe.wire.access_pb2 import Token
from gridtally_probe.wire.admin_pb2 import Decision, Import, Outcome
from gridtally_probe.wire.ingest_pb2 import Receipt
from gridtally_probe.wire.usage_pb2 import Reject

# Docs that may name a person: their message, and what the export calls them.
_DOCS: dict[str, tuple[type[Message], str]] = {
    TOKENS.name: (Token, "token"),
    IMPORT: (Import, "import"),
    REJECT: (Reject, "set-aside"),
    RECEIPT: (Receipt, "import"),
}


def export_person(call: Call, request: persons.ExportPersonRequest) -> persons.ExportPersonResponse:
    books, login = call.books, _checked(request.login)
    items = [] if request.page_token else list(_mentions(books, login))
    runs = books.store.find_runs(Scope(users=(login,)), PAGE, position_from(request.page_token))
    items += [("job", _plain(job_of(run))) for run in runs]
    return persons.ExportPersonResponse(
        items=[
            persons.PersonalItem(kind=kind, content_json=orjson.dumps(each).decode()) for kind, each in items
        ],
        next_page_token=position_token(position_of(runs[-1])) if len(runs) == PAGE else "",
    )


def _mentions(books: Books, login: str) -> Iterator[tuple[str, object]]:
    """All but the runs, and the totals that follow from them."""
    mention = word(login)
    known: object = None
    for entry in (read_entry(doc.body) for doc in entry_docs(books.store)):
        change = entry.change
        if mention.search(f"{entry.who} {entry.reason}"):
            yield (
                "decision",
                entry.model_dump(include={"number", "time", "who", "reason"}) | {"summary": change.summary()},
            )
        if isinstance(change, Closed):
            bookings = (
                each for sheet in change.sheets for each in sheet.bookings() if each.item.user == login
            )
            yield from (
                ("invoice", each._asdict() | {"item": each.item._asdict(), "month": change.month})
                for each in bookings
            )
        elif change.kind in ("site", "registry"):
            registry = change.site if change.kind == "site" else change.registry
            details = {
                "user": registry.users[login].model_dump() if login in registry.users else None,
                "member_of": [name for name, each in registry.projects.items() if login in each.members],
                "leader_of": [name for name, each in registry.projects.items() if login in each.leaders],
            }
            if any(details.values()) and details != known:
                yield "registry", details | {"journal_number": entry.number}
                known = details
    for kind, _, message in _docs(books, login):
        yield _DOCS[kind][1], _plain(message)
    yield from (("association", association) for association in associations_of(books, login))


def _docs(books: Books, login: str) -> Iterator[tuple[str, Doc, Message]]:
    for kind, (message_type, _) in _DOCS.items():
        for doc in books.store.scan(kind):
            if (
                login.encode() in doc.body
                and _without(message := message_type.FromString(doc.body), login, "") != message
            ):
                yield kind, doc, message


def _without(message: Message, login: str, pseudonym: str) -> Message:
    clean: Any = type(message)()
    clean.CopyFrom(message)

    def replaced(text: str) -> str:
        return word(login).sub(pseudonym, text)

    if isinstance(clean, Reject):
        return reject_without(clean, login, pseudonym)
    if isinstance(clean, Token):
        clean.revoked |= clean.login == login
        clean.name, clean.login = replaced(clean.name), replaced(clean.login)
    elif isinstance(clean, Import):
        clean.who, clean.files[:] = replaced(clean.who), list(map(replaced, clean.files))
    else:
        clean.reasons[:] = list(map(replaced, clean.reasons))
        clean.corrections[:] = list(map(replaced, clean.corrections))
    return cast(Message, clean)


def erase_person(call: Call, request: persons.ErasePersonRequest) -> persons.ErasePersonResponse:
    """Each step can be repeated, so calling it again finishes an erasure that was cut short."""
    books, login = call.books, _checked(request.login)
    scope, store = Scope(users=(login,)), call.books.store
    if not request.decision.dry_run and not request.decision.reason.strip():
        raise InputError("give a reason: an auditor will ask for it")
    note_id = f"erasing/{login_digest('', login)}"
    if not store.get(PROGRESS, [note_id]):
        if entry := entry_with_key(call, books.policy(), request.decision):
            if entry.request_digest is None:  # Format 1 kept no erasure's key.
                raise key_in_use(call, entry)
            return persons.ErasePersonResponse(outcome=Outcome(summary=already_booked(entry)), done=True)
        mentions = sum(1 for _ in _mentions(books, login))
        if not mentions and not store.find_runs(scope, 1):
            if not erasures_of(books.policy().erasures, login):
                raise NotFoundError(f"the books hold nothing on {login}")
            return persons.ErasePersonResponse(outcome=Outcome(summary="erased already"), done=True)
        if request.decision.dry_run:
            runs = sum(1 for _ in all_runs(store, scope))
            summary = f"erasure of a login from {count(runs, 'run')} and {count(mentions, 'other place')}"
            summary += "".join(f"; deletion of the backup {path}" for path in call.upgrade_backups())
            return persons.ErasePersonResponse(outcome=Outcome(summary=summary), done=True)
        store.put(PROGRESS, [Doc(note_id, f"erased-{secrets.token_hex(5)}".encode())])
    elif request.decision.dry_run:
        return persons.ErasePersonResponse(
            outcome=Outcome(summary="the rest of an erasure that was cut short"), done=True
        )
    pseudonym = store.get(PROGRESS, [note_id])[note_id].body.decode()
    outcome = _book_erasure(call, request.decision, login, pseudonym)
    for path in call.upgrade_backups():
        path.unlink(missing_ok=True)
        outcome.summary += f"; deleted the backup {path}, which an upgrade had made"
    deadline, renamed = time.monotonic() + SLICE_SECONDS, 0
    # Jobs submitted since then are those of whoever has the login now.
    [until] = [when for each, when in books.policy().erasures if each.pseudonym == pseudonym]
    while keys := list(
        islice(
            (run_key(run.record) for run in all_runs(store, scope) if run.record.submit_time <= until), PAGE
        )
    ):
        ledger.update(books, dict.fromkeys(keys, ()))
        renamed += len(keys)
        if time.monotonic() > deadline:
            return persons.ErasePersonResponse(outcome=outcome, runs=renamed)
    for kind, doc, message in _docs(books, login):
        store.put(kind, [doc._replace(body=_without(message, login, pseudonym).SerializeToString())])
    drop_erased_logins(books)
    call.purge_topics()
    store.forget(login)
    store.delete(PROGRESS, [note_id])
    return persons.ErasePersonResponse(outcome=outcome, done=True, runs=renamed)


def _book_erasure(call: Call, decision: Decision, login: str, pseudonym: str) -> Outcome:
    store = call.books.store

    def plan(policy: Policy) -> Erased | str:
        if any(each.pseudonym == pseudonym for each, _ in policy.erasures):
            return f"finished the erasure of a login, now {pseudonym}"
        # Before the entry, which tells every process to read the journal again.
        for doc in entry_docs(store):
            entry = read_entry(doc.body)
            if (clean := entry_without(entry, login, pseudonym)) != entry:
                store.put(JOURNAL, [doc._replace(body=clean.stored())])
        drop_checkpoint(store)
        salt = secrets.token_hex(16)
        return Erased(pseudonym=pseudonym, salt=salt, digest=login_digest(salt, login))

    discreet = Decision(
        reason=word(login).sub(pseudonym, decision.reason),
        login=word(login).sub(pseudonym, decision.login),
        idempotency_key=word(login).sub(pseudonym, decision.idempotency_key),
    )
    caller = replace(call.caller, name=word(login).sub(pseudonym, call.caller.name))
    return decide(replace(call, caller=caller), discreet, plan)


def _checked(login: str) -> str:
    if not 0 < len(login) <= MAX_NAME:
        raise InputError(f"a login has 1 to {MAX_NAME} characters")
    return login


def _plain(message: Message) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True)
