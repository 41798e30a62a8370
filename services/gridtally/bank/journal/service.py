"""Lists the entries of the journal, for the whole centre or as one project's history."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from gridtally.bank.journal.rules import EVERY_PROJECT, FileChanges, Line, file_changes, journal_lines
from gridtally.ledger.books import JOURNAL, Books, entry_id
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import check_project, take_page
from gridtally.ledger.visibility import STAFF, projects_led
from gridtally.values.amounts import count
from gridtally.values.days import day_date, day_of
from gridtally_probe.errors import AccessError, InputError, NotFoundError
from gridtally_probe.wire.admin_pb2 import JournalEntry, ListJournalRequest, ListJournalResponse

CHANGES_IN_A_SUMMARY = 3
MAX_CHANGES = 1000


def list_journal(context: RequestContext, request: ListJournalRequest) -> ListJournalResponse:
    books, policy = context.books, context.books.policy()
    if not may_read_history(context, request.project):
        raise AccessError(f"{context.caller.name} may read only the history of a project that they lead")
    if request.project:
        if request.number:
            raise InputError("ask for one entry or for a project's history, not both")
        check_project(context, policy, request.project)
        listed, token = take_page(project_history(context, policy, request.project), request)
        return ListJournalResponse(entries=listed, next_page_token=token)
    if request.number > policy.number:
        raise NotFoundError(f"the journal has {policy.number} entries, and no entry {request.number}")
    first_of_source = {entry.source: entry.number for entry in reversed(policy.entries)}
    told = (pair for pair in _told(books, policy) if request.number in (0, pair[0].number))
    shown, token = take_page(told, request)
    response = ListJournalResponse(next_page_token=token)
    for entry, lines in shown:
        summary = policy.summary(entry.change)
        changes = [line.heading + line.text for line in lines if line.project != EVERY_PROJECT]
        if entry.source and entry.number > first_of_source[entry.source] and changes:
            more = len(changes) - CHANGES_IN_A_SUMMARY
            summary = f"{summary.partition(': ')[0]}: {'; '.join(changes[:CHANGES_IN_A_SUMMARY])}"
            summary += f"; and {count(more, 'more change')}" if more > 0 else ""
        response.entries.append(_message(entry, summary))
        if request.number:
            whole = response.entries[0]
            whole.content_json = books.entry(entry.number).change.model_dump_json(exclude_none=True)
            whole.changes.extend(changes[:MAX_CHANGES] if entry.source else ())
    return response


def may_read_history(context: RequestContext, project: str) -> bool:
    caller = context.caller
    return caller.role in STAFF or (
        caller.role == "leader" and project in projects_led(context.books, caller.login)
    )


def project_history(context: RequestContext, policy: Policy, project: str) -> Iterator[JournalEntry]:
    """Yields one message for each line, oldest first. Only staff are told anything of other projects."""
    registered = policy.registry.projects.get(project)
    names = {project, *(alias.name for alias in registered.aliases)} if registered else {project}
    is_staff = context.caller.role in STAFF
    others = {name.lower() for name in {*policy.registry.projects, *policy.allocations} - {project}}
    has_begun = False
    for entry, lines in _told(context.books, policy):
        day = day_date(day_of(entry.time, policy.zone()))
        # A former name may have gone to another project, so it counts on the days that it meant this one.
        own_names = {
            name
            for name in names
            if policy.membership.renamed(name, day) == project
            or (name != project and name not in policy.registry.projects)
        }
        own = [line for line in lines if line.project in own_names]
        has_begun = has_begun or bool(own)
        named = {line.project.lower() for line in lines if line.project and line.project not in own_names}
        is_own = len(own) == len(lines)  # A reason is written for the whole entry.
        for line in lines if has_begun else ():
            if line.project in own_names or line.project == EVERY_PROJECT:
                text = f"project {line.text}" if line.text.startswith(("added", "removed")) else line.text
                message = _message(entry, text)
                if not is_staff and not (is_own and (others | named).isdisjoint(_words(entry.reason))):
                    message.reason = ""
                yield message


def _words(text: str) -> list[str]:
    """Returns all that may be a project's name."""
    return [*re.findall(r"\w+", text.lower()), *re.findall(r"\w[\w.-]*\w", text.lower())]


def _message(entry: Entry, summary: str) -> JournalEntry:
    kind = ("site" if entry.source.startswith("site:") else "registry") if entry.source else entry.change.kind
    return JournalEntry(
        number=entry.number, time=entry.time, who=entry.who, reason=entry.reason, kind=kind, summary=summary
    )


@lru_cache(maxsize=1)
def _told(books: Books, policy: Policy) -> list[tuple[Entry, list[Line]]]:
    """A policy never changes, and telling of thousands of grants takes too long to do for every page."""
    latest: dict[str, int] = {}

    def changes_of(entry: Entry) -> FileChanges:
        replaced, latest[entry.source] = latest.get(entry.source, 0), entry.number
        return _file_changes(books, replaced, entry.number, len(policy.erasures))

    return list(journal_lines(policy, changes_of))


@lru_cache(maxsize=8192)
def _file_changes(books: Books, replaced: int, number: int, erasures: int) -> FileChanges:
    """Only an erasure rewrites an entry, so the answer stays right until the next one."""
    docs = books.store.get(JOURNAL, [entry_id(replaced), entry_id(number)])

    def content(number: int) -> Any:
        change = msgspec.json.decode(docs[entry_id(number)].body)["change"]
        return change[change["kind"]]

    return file_changes(content(replaced) if replaced else {}, content(number))
