"""Lists a project's present and coming members, with their caps."""

from datetime import date
from decimal import Decimal

from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.associations import associated_logins
from gridtally.ledger.requests import check_project
from gridtally.ledger.restrictions import member_caps
from gridtally.ledger.site.registry import Project
from gridtally.ledger.visibility import STAFF, projects_led
from gridtally.values.days import day_date
from gridtally.values.parsing import number_text
from gridtally_probe.errors import AccessError
from gridtally_probe.wire import members_pb2 as wire


def list_members(context: RequestContext, request: wire.ListMembersRequest) -> wire.ListMembersResponse:
    books, policy = context.books, context.books.policy()
    today = day_date(day := books.today(policy))
    name = policy.membership.renamed(request.project, today)
    if context.caller.role not in STAFF and name not in projects_led(books, context.caller.login):
        raise AccessError(f"only the staff or a leader of {request.project[:100]} may list its members")
    check_project(context, policy, name)
    project = policy.registry.projects.get(name) or Project()
    members = {
        login: wire.Member(login=login, role="member") for login in associated_logins(books, policy, name)
    }
    ends = {period.end + date.resolution for period in project.memberships if period.end < date.max}
    changes = sorted(day for day in ends.union(period.start for period in project.memberships) if day > today)
    for change in [today, *changes]:
        roles = project.roles_on(change)
        for login in roles.keys() - members.keys() if change > today else roles:
            members[login] = wire.Member(
                login=login, role=roles[login], from_date=str(change) * (change > today)
            )
        for login in (members.keys() & project.logins) - roles.keys() if change > today else ():
            members[login].to_date = members[login].to_date or str(change - date.resolution)
    for (login, category), cap in member_caps(policy, day).get(name, {}).items():
        if login in members and (cap.category or category in policy.allocations.get(name, ())):
            size = number_text(cap.hours or cap.percent or Decimal(0))
            members[login].caps[category] = f"{size}%" if cap.hours is None else f"{size} h"
    for login in members.keys() & policy.registry.users.keys():
        members[login].name = policy.registry.users[login].name
    return wire.ListMembersResponse(members=[members[login] for login in sorted(members)])
