"""Reports on balances. They read daily spending, never runs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gridtally.books.access import (
    narrow_projects,
    narrow_totals,
    projects_of,
    projects_used,
    visible_projects,
)
from gridtally.books.books import Books, Call
from gridtally.books.requests import day_from, names, page, scope_of
from gridtally.books.sources import sources, staleness
from gridtally.books.standings import balance_of, user_shares
from gridtally.core.balances import Figures, Period, Standing, days_needed, figures, standing_in, statement
from gridtally.core.days import FIRST_DAY, LAST_DAY
from gridtally.core.forms import suggestion
from gridtally.core.members import member_shares
from gridtally.core.policy import HeldGrant, Policy
from gridtally.core.scope import Scope
from gridtally.core.totals import Series
from gridtally_probe.errors import AccessError, NotFoundError
from gridtally_probe.wire import query_pb2 as query


def get_balances(call: Call, request: query.GetBalancesRequest) -> query.GetBalancesResponse:
    books = call.books
    policy = books.policy()
    live, today = sources(books, policy), books.today(policy)
    day = day_from(request.at, today)
    projects, token = page(chosen_projects(call, policy, request), request)
    categories = {name.lower() for name in names(request.categories)}
    if unknown := categories - {name.lower() for name in policy.categories}:
        raise NotFoundError(
            f"there is no category {min(unknown).upper()}; there are {', '.join(policy.units)}"
        )
    balances = []
    for account in _accounts(books, policy, projects, day):
        now = figures(account.grants, account.series, day)
        if (now.grants or now.days) and (not categories or account.category.lower() in categories):
            balances.append(_balance(policy, account.project, account.category, now, min(day, today)))
            if request.with_users:
                balances[-1].users.extend(_users(books, policy, account, day))
    complete = [each.heartbeat.complete_until for each in live if each.state != "retired"]
    return query.GetBalancesResponse(
        balances=balances,
        next_page_token=token,
        warnings=warnings(books, live, policy),
        updated_time=min(filter(None, complete), default=books.now()),
        timezone=policy.zone().key,
    )


def warnings(books: Books, live: Sequence[query.SourceInfo], policy: Policy | None = None) -> list[str]:
    policy = policy or books.policy()
    return [text for source in live if (text := staleness(policy, source))]


def chosen_projects(call: Call, policy: Policy, request: query.GetBalancesRequest) -> list[str]:
    books, visible = call.books, visible_projects(call)
    if visible is not None:
        numbered = {each.number: name for name, each in policy.registry.projects.items() if name in visible}
        asked = [name if name in visible else numbered.get(name, name) for name in names(request.projects)]
        return sorted(set(narrow_projects(call, asked)))
    if not request.projects:
        own = policy.membership.projects.get(request.login)
        return sorted(own or {*policy.allocations, *books.store.projects()})
    known = {*policy.allocations, *policy.registry.projects}
    by_number = {each.number: name for name, each in policy.registry.projects.items() if each.number}
    found = set()
    for name in names(request.projects):
        if name not in known and name not in by_number:
            known |= books.store.projects()
        if (
            name not in known
            and name not in by_number
            and not books.store.find_runs(Scope(projects=(name,)), 1)
        ):
            raise NotFoundError(f"there is no project {name}{suggestion(name, sorted(known))}")
        found.add(name if name in known else by_number.get(name, name))
    return sorted(found)


class _Account(NamedTuple):
    project: str
    category: str
    grants: Sequence[HeldGrant]
    series: list[Series]


def standings(
    books: Books, policy: Policy, projects: Sequence[str], day: int
) -> Iterator[tuple[str, str, Standing]]:
    """For each project and category that has a grant valid on the day, or usage without one around it."""
    for project, category, grants, series in _accounts(books, policy, projects, day):
        now = standing_in(grants, series, day)
        if now.grants or now.days:
            yield project, category, now


def _accounts(books: Books, policy: Policy, projects: Sequence[str], day: int) -> Iterator[_Account]:
    spent: dict[str, dict[str, list[Series]]] = {}
    for scope in _scopes(policy, projects, day):
        for each in books.store.series(scope):
            spent.setdefault(each.project, {}).setdefault(each.category, []).append(each)
    order = {category: index for index, category in enumerate(policy.units)}
    for project in projects:
        grants, own = policy.allocations.get(project, {}), spent.get(project, {})
        for category in sorted({*grants, *own}, key=lambda name: (order.get(name, len(order)), name)):
            yield _Account(project, category, grants.get(category, []), own.get(category, []))


def _scopes(policy: Policy, projects: Sequence[str], day: int) -> list[Scope]:
    """Granted categories are read for their period only, so that history costs nothing."""
    wanted: dict[tuple[str, bool], dict[str, Period]] = {}
    for project in projects:
        grants = policy.allocations.get(project, {})
        for category in {*policy.categories, *grants}:
            period = days_needed(grants.get(category, ()), day)
            bounded = period.first_day > FIRST_DAY and period.last_day < LAST_DAY
            wanted.setdefault((category, bounded), {})[project] = period
    categories: dict[Scope, list[str]] = {}
    for (category, _), periods in wanted.items():
        firsts, lasts = zip(*periods.values(), strict=True)
        scope = Scope(projects=tuple(periods), first_day=min(firsts), last_day=max(lasts))
        categories.setdefault(scope, []).append(category)
    return [replace(scope, categories=tuple(names)) for scope, names in categories.items()]


def _balance(policy: Policy, project: str, category: str, now: Figures, day: int) -> query.Balance:
    registered = policy.registry.projects.get(project)
    homes = [site for site in policy.sites.values() if project in site.projects] or policy.sites.values()
    balance = balance_of(project, category, now, day)
    balance.unit = policy.units.get(category, "h")
    balance.project_number = registered.number if registered else ""
    balance.site_titles.extend(site.title or site.site.upper() for site in homes)
    if not now.grants and policy.registry.projects and not registered:
        balance.status = "unknown project"
    return balance


def _users(books: Books, policy: Policy, account: _Account, day: int) -> list[query.UserShare]:
    now = standing_in(account.grants, account.series, day)
    first, last = now.period
    scope = Scope(projects=(account.project,), categories=(account.category,), first_day=first, last_day=last)
    columns = (zip(each.days, each.charged_millis, strict=True) for each in account.series)
    charged = sum(millis for each in columns for spent_on, millis in each if first <= spent_on <= last)
    if charged == now.net_millis + now.refunded_millis:
        parts = [(str(user), sums) for (user,), sums in books.store.totals(scope, ["user"]).items()]
    else:
        totals = books.store.totals(scope, ["day", "site", "user"])
        daily = {(int(day), str(site), str(user)): sums for (day, site, user), sums in totals.items()}
        parts = [(user, sums) for (_, user), sums in member_shares(now, daily).items()]
    users = policy.registry.users
    return user_shares(parts, lambda login: users[login].name if login in users else "")


def get_statement(call: Call, request: query.GetStatementRequest) -> query.GetStatementResponse:
    books, scope = call.books, narrow_totals(call, scope_of(request.selection))
    policy = books.policy()
    period = Period(
        scope.first_day, day_from(request.selection.to_date, max(books.today(policy), scope.first_day))
    )
    response = query.GetStatementResponse()
    for project in sorted(scope.projects or {*policy.allocations, *books.store.projects()}):
        grants = policy.allocations.get(project, {})
        spent = books.store.spending(Scope(projects=(project,), last_day=period.last_day)).get(project, [])
        for category in sorted({*grants, *(spend.category for spend in spent)}):
            row = statement(
                grants.get(category, []), [each for each in spent if each.category == category], period
            )
            if any(row) and (not scope.categories or category in scope.categories):
                response.rows.add(project=project, category=category, **row._asdict())
    return response


def list_memberships(call: Call, request: query.ListMembershipsRequest) -> query.ListMembershipsResponse:
    policy, login = call.books.policy(), request.login or call.caller.login
    default = policy.membership.default_project(login, call.books.now())
    projects = visible_projects(call)
    if projects is None:
        projects = projects_of(call.books, policy, login) or projects_used(call.books, login)
        projects |= {default} if default else set()
    elif login != call.caller.login:
        raise AccessError(f"you are known here as {call.caller.name}, and may list only your own projects")
    response = query.ListMembershipsResponse()
    for name in sorted(projects):
        project = policy.registry.projects.get(name)
        response.memberships.add(
            project=name,
            number=project.number if project else "",
            is_default=name == default,
            is_leader=project is not None and login in project.leaders,
        )
    return response
