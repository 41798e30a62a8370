"""Lists the requests that the caller may see, the open ones with the effect of approving them."""

from gridtally.bank.requests.rules import STATES, Request, requests_in
from gridtally.bank.requests.service.approvals import approval_of
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import limited_names, take_page
from gridtally.ledger.visibility import STAFF, projects_led
from gridtally.values.parsing import number_text
from gridtally_probe.errors import AccessError, InputError, NotFoundError, UnavailableError
from gridtally_probe.wire import requests_pb2 as wire
from gridtally_probe.wire.admin_pb2 import JournalEntry


def led_projects(context: RequestContext) -> frozenset[str] | None:
    """Returns the projects whose requests the caller may see, or None for all."""
    return None if context.caller.role in STAFF else projects_led(context.books, context.caller.login)


def find_request(context: RequestContext, policy: Policy, number: int) -> Request:
    request, led = requests_in(policy).get(number), led_projects(context)
    if not request or (led is not None and request.project not in led):
        raise NotFoundError(
            f"there is no request {number}{'' if led is None else ' of a project that you lead'}"
        )
    return request


def list_requests(context: RequestContext, request: wire.ListRequestsRequest) -> wire.ListRequestsResponse:
    policy, led = context.books.policy(), led_projects(context)
    projects, states = set(limited_names(request.projects)), set(limited_names(request.states))
    if unknown := states - set(STATES):
        raise InputError(f"there is no state {min(unknown)[:40]!r}; use {', '.join(STATES)}")
    if led is not None and projects - led:
        raise AccessError(f"only a leader of {min(projects - led)[:100]} may see its requests")
    every = (
        [find_request(context, policy, request.number)] if request.number else requests_in(policy).values()
    )
    matching = [
        item
        for item in every
        if (led is None or item.project in led)
        and (not projects or item.project in projects)
        and (not states or item.state in states)
    ]
    matching.sort(key=lambda item: (1, -item.answer.number) if item.answer else (0, item.entry.number))
    shown, token = take_page(matching, request, most=200)
    return wire.ListRequestsResponse(
        requests=[_message(context, policy, item) for item in shown],
        next_page_token=token,
        total=len(matching),
    )


def _message(context: RequestContext, policy: Policy, request: Request) -> wire.ProjectRequest:
    entry, asked = request.entry, request.asked
    message = wire.ProjectRequest(
        **entry.model_dump(include={"number", "time", "who", "reason"}),
        project=request.project,
        kind=asked.topic,
        summary=asked.wish,
        state=request.state,
        category=asked.category,
        job_id=asked.job_id,
        run_keys=asked.runs,
        terms=wire.RequestTerms(
            hours=number_text(asked.hours) if asked.hours else "",
            until=str(asked.until or ""),
            percent=number_text(asked.percent) if asked.percent else "",
        ),
    )
    if answer := request.answer:
        facts = answer.model_dump(include={"number", "time", "who", "reason"})
        message.answer.CopyFrom(
            JournalEntry(**facts, kind=answer.change.kind, summary=answer.change.summary())
        )
        return message
    try:
        approval = approval_of(context, policy, request)
    except InputError as obstacle:
        message.note = str(obstacle)
    except UnavailableError:
        message.note = "its effect cannot be worked out until every server answers"
    else:
        message.effects.extend(approval.effects)
        message.note = "the job has no such charge left to refund" if approval.change.kind == "answer" else ""
    return message
