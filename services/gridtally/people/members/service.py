"""Checks and books changes of a project's members."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date

from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.associations import associated_logins
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import MembersChanged
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import check_project
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.registry import Project
from gridtally.ledger.visibility import projects_led
from gridtally.values.days import day_date
from gridtally.values.models import suggestion
from gridtally.values.parsing import parse_or_refuse
from gridtally_probe.errors import AccessError, InputError, NotFoundError
from gridtally_probe.wire import members_pb2 as wire
from gridtally_probe.wire.admin_pb2 import Decision, Outcome

MAX_LOGINS = 1000
_LOGIN = re.compile(r"\w[\w.@+$-]{0,99}")


def add_members(context: RequestContext, request: wire.AddMembersRequest) -> wire.AddMembersResponse:
    warnings: list[str] = []

    def plan(policy: Policy, change: MembersChanged, project: Project) -> MembersChanged | str:
        if any(map(policy.erased.stand_in, change.logins)):
            raise InputError("an erased login is named; an operator must first run `gridtally person admit`")
        wanted = (change.role,) if request.role else ("member", "leader")
        logins = [login for login in change.logins if not _has_role(project, login, change, wanted)]
        if not logins:
            return f"{', '.join(change.logins)}: in {change.project} already"
        if context.caller.role == "operator":
            warnings[:] = _unknown_logins(context, policy, logins)
        if not project.lists_members and change.role == "member":
            # The registry outranks the scheduler's list, whose people must not lose their project.
            others = associated_logins(context.books, policy, change.project) - {*logins, *project.logins}
            if others and change.end != date.max:
                raise InputError(
                    f"only the scheduler lists the members of {change.project}; import them "
                    "before you add one with an end date"
                )
            logins += sorted(others)
            warnings.append(f"{change.project} listed no members until now, and took anybody's jobs")
        return change.model_copy(update={"logins": tuple(logins)})

    terms = {"role": request.role or "member", "from": request.from_date, "to": request.to_date}
    outcome = _book(context, request.decision, request.project, request.logins, terms, plan)
    return wire.AddMembersResponse(outcome=outcome, warnings=warnings)


def remove_members(context: RequestContext, request: wire.RemoveMembersRequest) -> wire.RemoveMembersResponse:
    def plan(policy: Policy, change: MembersChanged, project: Project) -> MembersChanged | str:
        for login in change.logins:
            if login not in project.logins:
                hint = suggestion(login, sorted(project.logins))
                raise NotFoundError(f"the registry does not list {login} in {change.project}{hint}")
        logins = [login for login in change.logins if not _has_role(project, login, change, (None,))]
        if not logins:
            return f"{', '.join(change.logins)}: out of {change.project} already"
        return change.model_copy(update={"logins": tuple(logins)})

    terms = {"from": request.from_date}
    outcome = _book(context, request.decision, request.project, request.logins, terms, plan)
    return wire.RemoveMembersResponse(outcome=outcome)


def _book(
    context: RequestContext,
    decision: Decision,
    name: str,
    logins: Sequence[str],
    terms: dict[str, str],
    plan: Callable[[Policy, MembersChanged, Project], MembersChanged | str],
) -> Outcome:
    books, is_operator = context.books, context.caller.role == "operator"
    if not 0 < len(logins) <= MAX_LOGINS:
        raise InputError(f"give between 1 and {MAX_LOGINS:,} logins")
    for login in logins:
        if not _LOGIN.fullmatch(login):
            raise InputError(f"{login[:100]!r} is not a login: use letters, digits and _ . @ + -")

    def checked_plan(policy: Policy) -> MembersChanged | str:
        today = day_date(books.today(policy))
        project = policy.membership.renamed(name, today)
        if not is_operator and project not in projects_led(books, context.caller.login):
            raise AccessError(f"only an operator or a leader of {name[:100]} may change its members")
        check_project(context, policy, project)
        fields = {"project": project, "logins": tuple(dict.fromkeys(logins)), "from": today}
        given = {key: text for key, text in terms.items() if text}
        asked = parse_or_refuse(MembersChanged.model_validate, fields | given)
        change = plan(policy, asked, policy.registry.projects.get(project) or Project())
        if not is_operator and not isinstance(change, str):
            _check_leaders_limits(policy, change, today)
        return change

    return append_entry(context, decision, checked_plan)


def _check_leaders_limits(policy: Policy, change: MembersChanged, today: date) -> None:
    if change.start < today:
        raise AccessError("only an operator may give a day before today")
    project = policy.registry.projects[change.project]
    leaders = {login for login, role in project.roles_on(change.start).items() if role == "leader"}
    if change.role != "leader" and leaders and leaders <= set(change.logins):
        raise InputError(f"{change.project} would have no leader; add another one first")
    if change.role == "member" and not project.lists_members:
        raise AccessError(
            f"the registry lists no members of {change.project}; an operator must add the first"
        )


def _has_role(project: Project, login: str, change: MembersChanged, roles: Sequence[str | None]) -> bool:
    """Says whether the login has one of the roles on every day of the change. None stands for no role."""
    periods = [period for period in project.memberships if period.login == login]
    days = {change.start, *(period.start for period in periods)}
    days |= {period.end + date.resolution for period in periods if period.end < date.max}
    return all(project.roles_on(day).get(login) in roles for day in days if change.covers(day))


def _unknown_logins(context: RequestContext, policy: Policy, logins: Sequence[str]) -> Iterator[str]:
    known = {*policy.registry.users, *policy.membership.projects}
    for login in [login for login in logins if login not in known][:10] if known else ():
        if not context.books.store.find_runs(Scope(users=(login,)), 1):
            yield f"{login} is a new login{suggestion(login, sorted(known))}"
