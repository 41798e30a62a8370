"""Reports on balances. They read daily spending, never runs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gridtally.ledger.balances.rules import (
    BalanceFigures,
    DetailedBalance,
    Period,
    balance_figures,
    days_needed,
    detailed_balance_from_series,
    member_shares,
)
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.heartbeats import source_states, stale_warning
from gridtally.ledger.journal.policy import BookedGrant, Policy
from gridtally.ledger.requests import day_from, limited_names, take_page
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import Series, Sums, added
from gridtally.ledger.visibility import (
    narrow_projects,
    visible_projects,
)
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_text
from gridtally.values.models import suggestion
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.query_pb2 import Balance, UserShare


def get_balances(context: RequestContext, request: query.GetBalancesRequest) -> query.GetBalancesResponse:
    books = context.books
    policy = books.policy()
    live, today = source_states(books, policy), books.today(policy)
    day = day_from(request.at, today)
    projects, token = take_page(chosen_projects(context, policy, request), request)
    categories = {name.lower() for name in limited_names(request.categories)}
    if unknown := categories - {name.lower() for name in policy.categories}:
        raise NotFoundError(
            f"there is no category {min(unknown).upper()}; there are {', '.join(policy.units)}"
        )
    balances = []
    for account in _accounts(books, policy, projects, day):
        now = balance_figures(account.grants, account.series, day)
        if (now.grants or now.days) and (not categories or account.category.lower() in categories):
            balances.append(_balance(policy, account.project, account.category, now, min(day, today)))
            if request.with_users:
                balances[-1].users.extend(_users(books, policy, account, day))
    complete = [each.heartbeat.complete_until for each in live if each.state != "retired"]
    return query.GetBalancesResponse(
        balances=balances,
        next_page_token=token,
        warnings=stale_source_warnings(books, live, policy),
        updated_time=min(filter(None, complete), default=books.now()),
        timezone=policy.zone().key,
    )


def stale_source_warnings(
    books: Books, live: Sequence[query.SourceInfo], policy: Policy | None = None
) -> list[str]:
    policy = policy or books.policy()
    return [text for source in live if (text := stale_warning(policy, source))]


def chosen_projects(context: RequestContext, policy: Policy, request: query.GetBalancesRequest) -> list[str]:
    books, visible = context.books, visible_projects(context)
    if visible is not None:
        numbered = {each.number: name for name, each in policy.registry.projects.items() if name in visible}
        asked = [
            name if name in visible else numbered.get(name, name) for name in limited_names(request.projects)
        ]
        return sorted(set(narrow_projects(context, asked)))
    if not request.projects:
        own = policy.membership.projects.get(request.login)
        return sorted(own or {*policy.allocations, *books.store.projects()})
    known = {*policy.allocations, *policy.registry.projects}
    by_number = {each.number: name for name, each in policy.registry.projects.items() if each.number}
    found = set()
    for name in limited_names(request.projects):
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
    grants: Sequence[BookedGrant]
    series: list[Series]


def detailed_balances(
    books: Books, policy: Policy, projects: Sequence[str], day: int
) -> Iterator[tuple[str, str, DetailedBalance]]:
    """For each project and category that has a grant valid on the day, or usage without one around it."""
    for project, category, grants, series in _accounts(books, policy, projects, day):
        now = detailed_balance_from_series(grants, series, day)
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


def _balance(policy: Policy, project: str, category: str, now: BalanceFigures, day: int) -> query.Balance:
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
    now = detailed_balance_from_series(account.grants, account.series, day)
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


def balance_of(project: str, category: str, now: BalanceFigures, day: int) -> Balance:
    """The figures alone. The burn rate is that of `day`."""
    empty = now.exhaustion_day(day)
    first, last = now.period
    return Balance(
        project=project,
        category=category,
        from_date=day_text(first) if now.grants or first > FIRST_DAY else "",
        to_date=day_text(last) if now.grants or last < LAST_DAY else "",
        granted_millis=now.granted_millis,
        used_millis=now.net_millis + now.refunded_millis,
        refunded_millis=now.refunded_millis,
        remaining_millis=now.granted_millis - now.net_millis,
        ceiling_millis=now.ceiling_millis,
        status=now.status,
        burn_millis=now.burn_millis(day),
        exhaustion_date="" if empty is None else day_text(empty),
        grant_ids=[grant.terms.id for grant in now.grants],
    )


def user_shares(parts: Iterable[tuple[str, Sums]], name_of: Callable[[str], str]) -> list[UserShare]:
    """One for each login, however many parts it has."""
    by_user: dict[str, Sums] = {}
    for login, sums in parts:
        by_user[login] = added(by_user.get(login, Sums()), sums)
    return [
        UserShare(
            user=login,
            name=name_of(login),
            runs=sums.runs,
            used_millis=sums.charged_millis,
            refunded_millis=sums.refunded_millis,
        )
        for login, sums in sorted(by_user.items())
        if any(sums)
    ]


def used_share(balance: query.Balance) -> float:
    """Of the hours granted, after refunds."""
    return 1 - balance.remaining_millis / balance.granted_millis if balance.granted_millis else 0
