"""Books suspensions of projects and caps of members, and adds them to balances."""

from collections.abc import Sequence
from decimal import Decimal

from gridtally.ledger.balances.queries import get_balances
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import MemberCapped, Suspended
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import check_project
from gridtally.ledger.restrictions import cap_millis, capped_categories, member_caps, suspensions
from gridtally.ledger.visibility import projects_led, projects_of, projects_used
from gridtally.values.amounts import MAX_GRANT_HOURS, TIB_HOURS
from gridtally.values.days import day_date
from gridtally.values.parsing import parse_number, parse_or_refuse, parse_percent
from gridtally_probe.errors import AccessError, InputError, NotFoundError
from gridtally_probe.wire import restrictions_pb2 as wire
from gridtally_probe.wire.query_pb2 import Balance, GetBalancesRequest, MemberCap


def suspend_project(
    context: RequestContext, request: wire.SuspendProjectRequest
) -> wire.SuspendProjectResponse:
    def plan(policy: Policy) -> Suspended | str:
        project = _current_name(context, policy, request.project)
        check_project(context, policy, project)
        if (project in suspensions(policy)) != request.undo:
            return f"{project} is {'not' if request.undo else 'already'} suspended"
        return Suspended(project=project, undo=request.undo)

    return wire.SuspendProjectResponse(
        outcome=append_entry(context, request.decision, plan, needs_reason=True)
    )


def cap_member(context: RequestContext, request: wire.CapMemberRequest) -> wire.CapMemberResponse:
    books, caller, login = context.books, context.caller, request.login

    def plan(policy: Policy) -> MemberCapped | str:
        project = _current_name(context, policy, request.project)
        if caller.role == "leader" and project not in projects_led(context.books, caller.login):
            raise AccessError(f"{caller.name} is not a leader of {request.project[:100]}")
        check_project(context, policy, project)
        category = _category(policy, project, request)
        cap = MemberCapped(project=project, login=login, category=category, **_size(request))
        caps = member_caps(policy).get(project, {})
        present = [caps.get((login, name)) for name in capped_categories(policy, category)]
        if not request.WhichOneof("cap"):
            return cap if any(present) else f"{login[:100]} has no such cap in {project}"
        if project not in projects_of(books, policy, login) | projects_used(books, login) or not login:
            raise NotFoundError(f"{login[:100]!r} is not a member of {project}")
        return f"{login} has this cap already" if all(old == cap for old in present) else cap

    return wire.CapMemberResponse(outcome=append_entry(context, request.decision, plan))


def caps_of(context: RequestContext, project: str) -> dict[str, list[MemberCap]]:
    """Returns the project's caps and what their members have used, for each category that has hours today."""
    caps, listed = member_caps(context.books.policy()).get(project), dict[str, list[MemberCap]]()
    request = GetBalancesRequest(projects=[project], with_users=True)
    for balance in get_balances(context, request).balances if caps else ():
        used = {share.user: share.used_millis - share.refunded_millis for share in balance.users}
        if caps and balance.grant_ids and balance.unit != TIB_HOURS:
            listed[balance.category] = [
                MemberCap(
                    login=login,
                    cap_millis=cap_millis(cap, balance.granted_millis),
                    used_millis=used.get(login),
                )
                for (login, category), cap in sorted(caps.items())
                if category == balance.category
            ]
    return listed


def add_restrictions(context: RequestContext, balances: Sequence[Balance]) -> None:
    """Adds the suspensions and caps to balances of the present that the caller may see."""
    suspended = suspensions(context.books.policy())
    capped = member_caps(context.books.policy()).keys() & {balance.project for balance in balances}
    caps = {project: caps_of(context, project) for project in capped if context.caller.role != "peer"}
    for balance in balances:
        balance.suspended = balance.project in suspended
        balance.caps.extend(caps.get(balance.project, {}).get(balance.category, ()))


def _current_name(context: RequestContext, policy: Policy, project: str) -> str:
    return policy.membership.renamed(project, day_date(context.books.now() // 86_400))


def _category(policy: Policy, project: str, request: wire.CapMemberRequest) -> str:
    granted = [name for name in capped_categories(policy, "") if name in policy.allocations.get(project, ())]
    if request.category:
        if matching := [
            name for name in capped_categories(policy, "") if name.lower() == request.category.lower()
        ]:
            return matching[0]
        raise NotFoundError(
            f"jobs use no category {request.category[:100]}; {project} has {', '.join(granted) or 'none'}"
        )
    if not request.HasField("hours"):
        return ""
    if len(granted) != 1:
        raise InputError(f"say which category the hours are of: {', '.join(granted or policy.units)}")
    return granted[0]


def _size(request: wire.CapMemberRequest) -> dict[str, Decimal]:
    if not (field := request.WhichOneof("cap")):
        return {}
    parse, most = (parse_percent, 100) if field == "percent" else (parse_number, MAX_GRANT_HOURS)
    size = parse_or_refuse(parse, getattr(request, field), field)
    if not 0 <= size <= most:
        raise InputError(f"{field}: give a number from 0 to {most:,}")
    return {field: size}
