"""The records that are set aside, and the forms that retry or dismiss them."""

from collections.abc import Sequence
from typing import Any

import flask

from gridtally.api.client import pages
from gridtally.api.routing import AUDITORS, OPERATORS
from gridtally.values.amounts import count
from gridtally.web.forms import OPTIONAL_REASON, REASON, Cards, Form, effect_cards, form_route
from gridtally.web.listings import Field, moment, stored_listing, text
from gridtally.web.page import Page, Visit
from gridtally.web.tables import Number, Table
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.wire import admin_pb2 as admin

PAGE = Page("Set aside", order=95, roles=AUDITORS, section="Administration")
MAX_SHOWN_CHARACTERS = 20_000
MAX_CHOSEN = 5000


@PAGE.route("/set-aside")
def set_aside(visit: Visit) -> str:
    search, answers = visit.text("search"), list[admin.ListRejectsResponse]()

    def read(order: str, token: str, size: int) -> tuple[Sequence[admin.HeldReject], str]:
        request = admin.ListRejectsRequest(search=search, sort=order, page_token=token, page_size=size)
        answers.append(visit.ask(request, admin.ListRejectsResponse))
        return answers[-1].rejects, answers[-1].next_page_token

    fields: list[Field[admin.HeldReject]] = [
        text("Id", lambda record: record.id, lambda record: flask.url_for("set_aside_record", id=record.id)),
        moment(visit, "Time", lambda record: record.time),
        text("Source", _source),
        text("Place", lambda record: record.reject.place, style="prose"),
        text("Reason", lambda record: record.reject.reason, style="prose"),
        text("Content", _content, only="download"),
    ]
    sortable = [field.key for field in fields[:-1]]
    read("", "", 1)
    counts = answers[0]
    if counts.total:
        empty = f"None of the {count(counts.total, 'record')} set aside has these words."
    elif counts.dismissed:
        empty = (
            f"Nothing waits. {count(counts.dismissed, 'record')} had been dismissed, and will not be charged."
        )
    else:
        empty = "Nothing is set aside."
    table = stored_listing(
        visit,
        "Records set aside",
        fields,
        read,
        empty=empty,
        total=counts.matching,
        sortable=sortable,
        sort="-time",
        key="records",
    )
    return visit.render("set_aside.html", table=table, counts=counts)


@PAGE.route("/set-aside/record")
def set_aside_record(visit: Visit) -> str:
    if not (record := _record(visit)):
        raise NotFoundError(f"{visit.text('id')[:200]} is not set aside, or is so no longer")
    content = _content(record)
    return visit.render(
        "set_aside_record.html",
        record=record,
        facts=_facts(visit, record),
        content=content[:MAX_SHOWN_CHARACTERS],
        is_cut=len(content) > MAX_SHOWN_CHARACTERS,
    )


def _source(record: admin.HeldReject) -> str:
    return "/".join(filter(None, (record.reject.site, record.reject.cluster)))


def _content(record: admin.HeldReject) -> str:
    content = record.reject.content.decode(errors="backslashreplace")
    return "".join(
        letter if letter.isprintable() or letter in "\n\t" else repr(letter)[1:-1] for letter in content
    )


def _matching(visit: Visit, search: str) -> list[admin.HeldReject]:
    records: list[admin.HeldReject] = []
    for page in pages(visit.client, admin.ListRejectsRequest(search=search), admin.ListRejectsResponse):
        if page.matching > MAX_CHOSEN:
            raise InputError(
                f"more than {MAX_CHOSEN:,} records match; narrow the search, or take all records"
            )
        records += page.rejects
    return records


def _record(visit: Visit) -> admin.HeldReject | None:
    name = visit.text("id")
    return next((record for record in _matching(visit, name) if record.id == name), None) if name else None


def _facts(visit: Visit, record: admin.HeldReject) -> list[tuple[str, object]]:
    where = [("Time", visit.moment(record.time)), ("Source", _source(record)), ("Place", record.reject.place)]
    return [("Id", record.id), *where, ("Set aside because", record.reject.reason)]


def _chosen_ids(visit: Visit) -> list[str]:
    """Returns the id in the URL, or those that match its search. None at all stands for every record."""
    if not (search := visit.text("search")):
        return visit.names("id")
    # If nothing matches, as at a second submission, the request must not stand for every record.
    return [record.id for record in _matching(visit, search)] or [search]


def _subject(visit: Visit) -> tuple[str, list[tuple[str, object]]]:
    if search := visit.text("search"):
        return "the matching records", [("Search", search)]
    if visit.text("id"):
        return "a record", _facts(visit, record) if (record := _record(visit)) else [("Id", visit.text("id"))]
    return "all records that are set aside", []


@PAGE.offer("Retry", "record")
@PAGE.offer("Retry these", "records")
@form_route(PAGE, "/set-aside/retry", OPERATORS)
def retry_records(visit: Visit) -> Form:
    def cards(visit: Visit, response: Any) -> Cards:
        left = Table([Number("Records that stay set aside")], [[f"{response.still_set_aside:,}"]])
        return [
            *effect_cards(visit, response),
            *([("Still unreadable", left)] if response.still_set_aside else []),
        ]

    subject, facts = _subject(visit)
    return Form(
        f"Retry {subject}",
        [OPTIONAL_REASON],
        lambda _: admin.RetryRejectsRequest(ids=_chosen_ids(visit)),
        flask.url_for("set_aside"),
        facts=facts,
        preview=cards,
    )


@PAGE.offer("Dismiss", "record")
@PAGE.offer("Dismiss these", "records")
@form_route(PAGE, "/set-aside/dismiss", OPERATORS)
def dismiss_records(visit: Visit) -> Form:
    def request(_: object) -> admin.DismissRejectsRequest:
        ids = _chosen_ids(visit)
        return admin.DismissRejectsRequest(ids=ids, all=not ids)

    subject, facts = _subject(visit)
    reason = REASON._replace(hint="A dismissed record is kept, but never charged.")
    return Form(f"Dismiss {subject}", [reason], request, flask.url_for("set_aside"), facts=facts)
