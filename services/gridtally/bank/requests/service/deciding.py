"""Books requests, withdrawals, approvals and refusals."""

from collections.abc import Callable
from copy import deepcopy
from decimal import Decimal
from typing import Any

from gridtally.bank.corrections.service import refund_percent
from gridtally.bank.grants.service import asked_millis, known_category
from gridtally.bank.requests.rules import Request, check_limits, requests_in
from gridtally.bank.requests.service.approvals import approval_of, effects_of, known_allocations
from gridtally.bank.requests.service.listing import find_request, led_projects
from gridtally.bank.requests.service.notices import queue_notices
from gridtally.ledger.context import RequestContext
from gridtally.ledger.job_selection import select_runs
from gridtally.ledger.journal.decisions import Plan, append_entry
from gridtally.ledger.journal.entries import Change, Entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.journal.project_requests import RequestClosed, Requested
from gridtally.ledger.requests import check_project, day_from
from gridtally.ledger.revising import follow
from gridtally.values.days import day_date
from gridtally.values.parsing import parse_hours
from gridtally_probe.errors import AccessError, InputError
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire import requests_pb2 as wire
from gridtally_probe.wire.query_pb2 import Selection

_TERMS = {"hours": ("hours", "until"), "time": ("until",), "dispute": ("percent",)}
"""Each kind of request has these terms, and needs the first."""


def make_request(context: RequestContext, request: wire.MakeRequestRequest) -> wire.MakeRequestResponse:
    if request.kind not in _TERMS:
        raise InputError(f"kind: give one of {', '.join(_TERMS)}")
    terms = _parse_terms(request.kind, request.terms)
    terms = {"percent": Decimal(100)} | terms if request.kind == "dispute" else terms
    if (needed := _TERMS[request.kind][0]) not in terms:
        raise InputError(f"{needed}: say what you ask for")

    def plan(policy: Policy) -> Requested | str:
        now = context.books.now()
        subject = (_disputed_job if request.kind == "dispute" else _allocation)(context, policy, request)
        asked = Requested.model_validate({"topic": request.kind, **subject, **terms})
        earlier = [other for other in requests_in(policy).values() if other.project == asked.project]
        for other in earlier:
            if other.state == "open" and (other.asked == asked or set(other.asked.runs) & set(asked.runs)):
                return f"request {other.entry.number} is still open: {other.asked.summary()}"
        check_limits(earlier, asked.project, now)
        draft = Entry(number=policy.number + 1, time=now, who="", change=asked)
        if approval_of(context.books, policy, Request(draft, asked, asked.project)).kind == "answer":
            raise InputError(f"job {asked.job_id} has no such charge left to refund")
        return asked

    return wire.MakeRequestResponse(outcome=_book(context, request.decision, plan))


def _parse_terms(topic: str, typed: wire.RequestTerms) -> dict[str, Any]:
    terms: dict[str, Any] = {}
    if typed.hours.strip():
        if not asked_millis(typed.hours):
            raise InputError("hours: give more than 0")
        terms["hours"] = parse_hours(typed.hours)
    if typed.until.strip():
        terms["until"] = day_date(day_from(typed.until, 0))
    if typed.percent.strip():
        terms["percent"] = refund_percent(typed.percent)
    if others := terms.keys() - _TERMS[topic]:
        raise InputError(f"{min(others)}: this kind of request has only {' and '.join(_TERMS[topic])}")
    return terms


def _allocation(context: RequestContext, policy: Policy, request: wire.MakeRequestRequest) -> dict[str, Any]:
    project = policy.membership.renamed(request.project.strip(), day_date(context.books.today(policy)))
    if (led := led_projects(context)) is not None and project not in led:
        raise AccessError(f"only a leader of {request.project[:100]} may ask for it")
    check_project(context, policy, project)
    granted = list(policy.allocations.get(project) or policy.units)
    if not request.category.strip() and len(granted) != 1:
        raise InputError(f"category: give one of {', '.join(granted)}")
    category = known_category(policy, request.category.strip()[:100] or granted[0], "")
    return {"project": project, "category": category, "unit": policy.units[category]}


def _disputed_job(context: RequestContext, _: Policy, request: wire.MakeRequestRequest) -> dict[str, Any]:
    projects, led = {request.project} - {""}, led_projects(context)
    if led is not None and not (led and projects <= led):
        raise AccessError("only a leader of the job's project may dispute its charge")
    selection = Selection(projects=sorted(projects or led or ()))
    runs = select_runs(context.books, admin.JobChoice(job_ids=[request.job_id[:1000]], selection=selection))
    keys = tuple(sorted(run.keys[0] for run in runs))
    record = follow(context.books.store, keys[:1])[keys[0]].record
    return {"project": runs[0].project, "runs": keys, "job_id": record.job_id}


def withdraw_request(
    context: RequestContext, request: wire.WithdrawRequestRequest
) -> wire.WithdrawRequestResponse:
    return wire.WithdrawRequestResponse(outcome=_answer(context, request, "withdrawn"))


def decline_request(
    context: RequestContext, request: wire.DeclineRequestRequest
) -> wire.DeclineRequestResponse:
    return wire.DeclineRequestResponse(outcome=_answer(context, request, "declined"))


def approve_request(
    context: RequestContext, request: wire.ApproveRequestRequest
) -> wire.ApproveRequestResponse:
    effects: list[wire.RequestEffect] = []

    def approve(policy: Policy, waiting: Request) -> Change:
        terms = waiting.asked.model_copy(update=_parse_terms(waiting.asked.topic, request.terms))
        change = approval_of(context.books, policy, waiting._replace(asked=terms))
        if (
            request.decision.dry_run
            and (allocations := known_allocations(context, [waiting.project])) is not None
        ):
            effects.extend(effects_of(context.books, policy, change, allocations))
        return change

    outcome = _answer(context, request, "approved", approve)
    return wire.ApproveRequestResponse(outcome=outcome, effects=effects)


def _answer(
    context: RequestContext, request: Any, state: Any, book: Callable[[Policy, Request], Change] | None = None
) -> admin.Outcome:
    """Of two answers at once only one is appended. The plan of the other runs again, and then sees it."""

    def plan(policy: Policy) -> Change | str:
        waiting = find_request(context, policy, request.number)
        if answer := waiting.answer:
            news = f"request {request.number} is {waiting.state} already, by {answer.cite()}"
            if waiting.state != state:
                raise InputError(news)
            return news
        if book:
            return book(policy, waiting)
        return RequestClosed(project=waiting.project, request=request.number, state=state)

    return _book(context, request.decision, plan, needs_reason=state != "withdrawn")


def _book(
    context: RequestContext, decision: admin.Decision, plan: Plan, *, needs_reason: bool = True
) -> admin.Outcome:
    # A token may have any name, and the entry must say which person asked.
    signed = deepcopy(decision)
    signed.login = context.caller.login or decision.login
    outcome = append_entry(context, signed, plan, needs_reason=needs_reason)
    if not decision.dry_run:
        queue_notices(context.books)
    return outcome
