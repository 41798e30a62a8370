"""Lists the requests that the caller may see, the open ones with the effect of approving them."""

from gridtally.bank.requests.rules import STATES, Request, requests_in
from gridtally.bank.requests.service.approvals import approval_of, effects_of, known_allocations
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import limited_names, take_page
from gridtally.ledger.visibility import STAFF, projects_led
from gridtally.values.parsing import number_text
from gridtally_probe.errors import AccessError, InputError, NotFoundError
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
    messages = [_message(policy, item) for item in shown]
    if not request.without_effects:
        _add_effects(
            context, policy, [pair for pair in zip(shown, messages, strict=True) if not pair[0].answer]
        )
    return wire.ListRequestsResponse(requests=messages, next_page_token=token, total=len(matching))


def _add_effects(
    context: RequestContext, policy: Policy, waiting: list[tuple[Request, wire.ProjectRequest]]
) -> None:
    allocations = known_allocations(context, {request.project for request, _ in waiting})
    for request, message in waiting:
        try:
            change = approval_of(context.books, policy, request)
        except InputError as obstacle:
            message.note = str(obstacle)
            continue
        if change.kind == "answer":
            message.note = "the job has no such charge left to refund"
        elif allocations is None:
            message.note = "the effect on the balance is not known while a peer does not answer"
        else:
            message.effects.extend(effects_of(context.books, policy, change, allocations))


def _message(policy: Policy, request: Request) -> wire.ProjectRequest:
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
            JournalEntry(**facts, kind=answer.change.kind, summary=policy.summary(answer.change))
        )
    return message
