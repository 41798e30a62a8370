"""Books suspensions of projects and caps of members, and adds them to balances."""

from collections.abc import Sequence
from decimal import Decimal

from more_itertools import map_reduce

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
        today = policy.today_for(context.books.now(), request.project)
        project = policy.membership.renamed(request.project, day_date(today))
        check_project(context, policy, project)
        if (project in suspensions(policy, today)) != request.undo:
            return f"{project} is {'not' if request.undo else 'already'} suspended"
        return Suspended(project=project, undo=request.undo)

    return wire.SuspendProjectResponse(
        outcome=append_entry(context, request.decision, plan, needs_reason=True)
    )


def cap_member(context: RequestContext, request: wire.CapMemberRequest) -> wire.CapMemberResponse:
    books, caller, login = context.books, context.caller, request.login

    def plan(policy: Policy) -> MemberCapped | str:
        today = policy.today_for(context.books.now(), request.project)
        project = policy.membership.renamed(request.project, day_date(today))
        if caller.role == "leader" and project not in projects_led(context.books, caller.login):
            raise AccessError(f"{caller.name} is not a leader of {request.project[:100]}")
        check_project(context, policy, project)
        category = _category(policy, project, request)
        cap = MemberCapped(project=project, login=login, category=category, **_size(request))
        caps = member_caps(policy, today).get(project, {})
        present = [caps.get((login, name)) for name in capped_categories(policy, category)]
        if not request.WhichOneof("cap"):
            return cap if any(present) else f"{login[:100]} has no such cap in {project}"
        if project not in projects_of(books, policy, login) | projects_used(books, login) or not login:
            raise NotFoundError(f"{login[:100]!r} is not a member of {project}")
        return f"{login} has this cap already" if all(old == cap for old in present) else cap

    return wire.CapMemberResponse(outcome=append_entry(context, request.decision, plan))


def caps_of(context: RequestContext, project: str, today: int) -> dict[str, list[MemberCap]]:
    """Returns the project's caps and what their members have used, for each category that has hours today."""
    caps, listed = member_caps(context.books.policy(), today).get(project), dict[str, list[MemberCap]]()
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
    policy, now = context.books.policy(), context.books.now()
    for project, rows in map_reduce(balances, lambda balance: balance.project).items():
        today = policy.today_for(now, project)
        is_capped = project in member_caps(policy, today) and context.caller.role != "peer"
        caps = caps_of(context, project, today) if is_capped else {}
        for balance in rows:
            balance.suspended = project in suspensions(policy, today)
            balance.caps.extend(caps.get(balance.category, ()))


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
