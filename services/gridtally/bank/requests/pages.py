"""The queue of requests, the page of one request, and the forms that make and answer them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import flask

from gridtally.api.routing import AUDITORS, OPERATORS
from gridtally.values.amounts import MILLIS_PER_HOUR, count
from gridtally.values.money import money_text
from gridtally.web.formatting import hours
from gridtally.web.forms import (
    OPTIONAL_REASON,
    REASON,
    Cards,
    Form,
    Input,
    Values,
    category_input,
    effect_cards,
    form_route,
    job_facts,
    project_link,
    signed_hours,
)
from gridtally.web.listings import Field, moment, stored_listing, text
from gridtally.web.page import Page, Visit
from gridtally.web.tables import Badge, Link, Number, Table, Tone
from gridtally_probe.wire import requests_pb2 as wire
from gridtally_probe.wire.query_pb2 import ListGrantsRequest, ListGrantsResponse

PAGE = Page("Requests", order=35, roles=AUDITORS | {"leader"})
LEADERS = frozenset({"leader"})
ANSWERED = ("approved", "declined", "withdrawn")
NEWS_SECONDS = 7 * 86_400
_TONES: dict[str, Tone] = {"open": "warn", "approved": "good", "declined": "bad", "withdrawn": "plain"}
_CASE = REASON._replace(hint="The operators read this, and it goes into the journal.")
_ANSWER = REASON._replace(hint="The project's leaders read this, and it goes into the journal.")
_EFFECT: dict[str, Callable[[wire.RequestEffect], str]] = {
    "Hours": lambda effect: f"{signed_hours(effect.millis, effect.unit)} {effect.category}",
    "Worth": lambda effect: ", ".join(
        f"{money_text(n)} {name}" for name, n in sorted(effect.amounts.items())
    ),
    "Left before": lambda effect: hours(effect.before_millis, effect.unit),
    "Left after": lambda effect: hours(effect.after_millis, effect.unit),
}


def _ask(visit: Visit, **filters: Any) -> wire.ListRequestsResponse:
    return visit.ask(wire.ListRequestsRequest(**filters), wire.ListRequestsResponse)


def _news(visit: Visit) -> str:
    """Tells the staff what waits, and a leader what has just been answered."""
    if visit.caller.role != "leader":
        waiting = _ask(visit, states=["open"], page_size=1, without_effects=True).total
        return f"{count(waiting, 'request')} to answer" if waiting else ""
    answered = _ask(visit, states=ANSWERED[:2], page_size=3).requests
    recent = [item for item in answered if item.answer.time > visit.now - NEWS_SECONDS]
    return "; ".join(f"Request {item.number} was {item.state}" for item in recent)


@PAGE.offer(_news, "home")
@PAGE.offer("Requests", "project")
@PAGE.route("/requests")
def requests(visit: Visit) -> str:
    projects = visit.names("project")

    def table(title: str, states: Sequence[str], more: list[Field[wire.ProjectRequest]], empty: str) -> Table:
        def read(_: str, token: str, size: int) -> tuple[Sequence[wire.ProjectRequest], str]:
            page = _ask(visit, projects=projects, states=states, page_token=token, page_size=size)
            return page.requests, page.next_page_token

        fields: list[Field[wire.ProjectRequest]] = [
            text("Request", lambda item: f"Request {item.number}", lambda item: _url(item.number)),
            text("Project", lambda item: item.project),
            text("Asks for", lambda item: item.summary, style="prose"),
        ]
        total = _ask(visit, projects=projects, states=states, page_size=1, without_effects=True).total
        empty += f" for {', '.join(projects)}." if projects else "."
        return stored_listing(
            visit, title, fields + more, read, empty=empty, total=total, key=states[0], size=20
        )

    waiting: list[Field[wire.ProjectRequest]] = [
        Field("Asked", lambda item: visit.moment(item.time), lambda item: visit.moment(item.time)[:10]),
        *(text(label, partial(_effect_cell, label), style="number", only="page") for label in _EFFECT),
        text("Category", lambda item: ", ".join(effect.category for effect in item.effects), only="download"),
        *map(_exact_hours, ("millis", "before_millis", "after_millis")),
        text("Worth", partial(_effect_cell, "Worth"), only="download"),
        text("Reason", lambda item: item.reason, only="download"),
    ]
    answered: list[Field[wire.ProjectRequest]] = [
        Field("State", lambda item: item.state, _badge),
        moment(visit, "When", lambda item: item.answer.time),
        text("Booked", lambda item: item.answer.summary.partition(": ")[2], style="prose"),
        text("Reason", lambda item: item.answer.reason, style="prose"),
    ]
    if projects:
        visit.check_names()
    return visit.render(
        "requests.html",
        waiting=table("Open requests", ["open"], waiting, "No request waits for an answer"),
        answered=table("Answered requests", ANSWERED, answered, "No request has been answered"),
    )


def _effect_cell(label: str, item: wire.ProjectRequest) -> str:
    if item.note:
        return "see the request" if label == "Hours" else ""
    return "; ".join(filter(None, map(_EFFECT[label], item.effects)))


def _exact_hours(name: str) -> Field[wire.ProjectRequest]:
    """The hours of two categories do not add up, so such a request has no figure in a download."""

    def value(item: wire.ProjectRequest) -> float | None:
        return getattr(item.effects[0], name) / MILLIS_PER_HOUR if len(item.effects) == 1 else None

    return Field(name.replace("millis", "hours"), value, only="download")


def _url(number: int) -> str:
    return flask.url_for("one_request", number=number)


def _badge(item: wire.ProjectRequest) -> Badge:
    return Badge(item.state, _TONES[item.state])


def _chosen(
    visit: Visit, *, with_effects: bool = False
) -> tuple[wire.ProjectRequest, list[tuple[str, object]]]:
    [item] = _ask(visit, number=visit.number("number", 1, 10**10), without_effects=not with_effects).requests
    job = item.job_id and Link(item.job_id, flask.url_for("job", id=item.run_keys[0]))
    return item, [
        ("State", _badge(item)),
        ("Project", project_link(item.project)),
        ("Asks for", item.summary),
        ("Job", job),
        ("Asked", f"{visit.moment(item.time)} by {item.who}"),
        ("Because", item.reason),
    ]


def _effect_table(effects: Sequence[wire.RequestEffect]) -> Table:
    rows = [[*(cell(effect) for cell in _EFFECT.values()), effect.balance_date] for effect in effects]
    return Table([*map(Number, _EFFECT), "On"], rows, "No hours change.")


@PAGE.route("/request")
def one_request(visit: Visit) -> str:
    item, facts = _chosen(visit, with_effects=True)
    return visit.render("one_request.html", item=item, facts=facts, effects=_effect_table(item.effects))


def _asking_form(visit: Visit, kind: str, inputs: Sequence[Input]) -> Form:
    project = visit.text("project")
    grants = visit.ask(ListGrantsRequest(projects=[project]), ListGrantsResponse).grants
    granted = [grant.category for grant in grants]

    def request(values: Values) -> wire.MakeRequestRequest:
        return wire.MakeRequestRequest(
            kind=kind, project=project, category=values["category"], terms=_terms(values)
        )

    inputs = [category_input([*granted, *(visit.categories if kind == "hours" else ())]), *inputs, _CASE]
    back, facts = flask.url_for("requests", project=project), [("Project", project_link(project))]
    return Form(f"Ask for more {kind}", inputs, request, back, project, facts)


def _terms(values: Values) -> wire.RequestTerms:
    return wire.RequestTerms(**{name: values.get(name, "") for name in ("hours", "until", "percent")})


@PAGE.offer("Ask for hours", "project")
@form_route(PAGE, "/requests/hours", LEADERS)
def ask_for_hours(visit: Visit) -> Form:
    until = Input("until", "Last day", "By default they end with the present grants.", "date")
    return _asking_form(visit, "hours", [Input("hours", "Hours", required=True), until])


@PAGE.offer("Ask for time", "project")
@form_route(PAGE, "/requests/time", LEADERS)
def ask_for_time(visit: Visit) -> Form:
    hint = "What the present grants leave at their end can then be used until this day."
    return _asking_form(visit, "time", [Input("until", "Last day", hint, "date", required=True)])


@PAGE.offer("Dispute the charge", "job")
@form_route(PAGE, "/requests/dispute", LEADERS)
def dispute_charge(visit: Visit) -> Form:
    job, facts = job_facts(visit, visit.text("job"))
    return Form(
        f"Dispute the charge of job {job.record.job_id}",
        [Input("percent", "Percent to refund", required=True, default="100"), _CASE],
        lambda values: wire.MakeRequestRequest(kind="dispute", job_id=job.key, terms=_terms(values)),
        flask.url_for("requests", project=job.price.project),
        job.price.project,
        facts,
    )


def _answering_form(visit: Visit, verb: str, reason: Input, request_type: Callable[..., Any]) -> Form:
    item, facts = _chosen(visit)
    title, back = f"{verb} request {item.number}", flask.url_for("requests")
    return Form(title, [reason], lambda _: request_type(number=item.number), back, item.project, facts)


@PAGE.offer("Approve", "request")
@form_route(PAGE, "/request/approve", OPERATORS)
def approve_request(visit: Visit) -> Form:
    item, facts = _chosen(visit)
    asked = item.terms
    until = Input("until", "Last day", kind="date", default=asked.until)
    inputs = {
        "hours": [Input("hours", "Hours", required=True, default=asked.hours), until],
        "time": [until],
        "dispute": [Input("percent", "Percent to refund", required=True, default=asked.percent)],
    }

    def cards(visit: Visit, response: wire.ApproveRequestResponse) -> Cards:
        return (
            [("Effect", _effect_table(response.effects))]
            if response.effects
            else effect_cards(visit, response)
        )

    return Form(
        f"Approve request {item.number}",
        [*inputs[item.kind], _ANSWER],
        lambda values: wire.ApproveRequestRequest(number=item.number, terms=_terms(values)),
        flask.url_for("requests"),
        facts=facts,
        preview=cards,
    )


@PAGE.offer("Decline", "request")
@form_route(PAGE, "/request/decline", OPERATORS)
def decline_request(visit: Visit) -> Form:
    return _answering_form(visit, "Decline", _ANSWER, wire.DeclineRequestRequest)


@PAGE.offer("Withdraw", "request")
@form_route(PAGE, "/request/withdraw", LEADERS)
def withdraw_request(visit: Visit) -> Form:
    return _answering_form(visit, "Withdraw", OPTIONAL_REASON, wire.WithdrawRequestRequest)
