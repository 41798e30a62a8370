"""Answers requests for balances from the daily totals, without reading any run."""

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
from gridtally.ledger.visibility import narrow_projects, visible_projects
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_text
from gridtally.values.models import suggestion
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.query_pb2 import Balance, UserShare


def get_balances(context: RequestContext, request: query.GetBalancesRequest) -> query.GetBalancesResponse:
    books = context.books
    policy = books.policy()
    sources, today = source_states(books, policy), books.today(policy)
    day = day_from(request.at, today)
    projects, token = take_page(chosen_projects(context, policy, request), request)
    categories = {name.lower() for name in limited_names(request.categories)}
    if unknown := categories - {name.lower() for name in policy.categories}:
        raise NotFoundError(
            f"there is no category {min(unknown).upper()}; there are {', '.join(policy.units)}"
        )
    balances = []
    for account in _accounts(books, policy, projects, day):
        figures = balance_figures(account.grants, account.series, day)
        if (figures.grants or figures.days) and (not categories or account.category.lower() in categories):
            balances.append(_balance(policy, account.project, account.category, figures, min(day, today)))
            if request.with_users:
                balances[-1].users.extend(_users(books, policy, account, day))
    complete = [source.heartbeat.complete_until for source in sources if source.state != "retired"]
    return query.GetBalancesResponse(
        balances=balances,
        next_page_token=token,
        warnings=stale_source_warnings(books, sources, policy),
        updated_time=min(filter(None, complete), default=books.now()),
        timezone=policy.zone().key,
    )


def stale_source_warnings(
    books: Books, sources: Sequence[query.SourceInfo], policy: Policy | None = None
) -> list[str]:
    policy = policy or books.policy()
    return [text for source in sources if (text := stale_warning(policy, source))]


def chosen_projects(context: RequestContext, policy: Policy, request: query.GetBalancesRequest) -> list[str]:
    books, visible = context.books, visible_projects(context)
    if visible is not None:
        numbered = {
            project.number: name for name, project in policy.registry.projects.items() if name in visible
        }
        asked = [
            name if name in visible else numbered.get(name, name) for name in limited_names(request.projects)
        ]
        return sorted(set(narrow_projects(context, asked)))
    if not request.projects:
        projects_of_login = policy.membership.projects.get(request.login)
        return sorted(projects_of_login or {*policy.allocations, *books.store.projects()})
    known = {*policy.allocations, *policy.registry.projects}
    by_number = {project.number: name for name, project in policy.registry.projects.items() if project.number}
    chosen = set()
    for name in limited_names(request.projects):
        if name not in known and name not in by_number:
            known |= books.store.projects()
            if name not in known and not books.store.find_runs(Scope(projects=(name,)), 1):
                raise NotFoundError(f"there is no project {name}{suggestion(name, sorted(known))}")
        chosen.add(name if name in known else by_number.get(name, name))
    return sorted(chosen)


class _Account(NamedTuple):
    project: str
    category: str
    grants: Sequence[BookedGrant]
    series: list[Series]


def detailed_balances(
    books: Books, policy: Policy, projects: Sequence[str], day: int
) -> Iterator[tuple[str, str, DetailedBalance]]:
    """Yields (project, category, balance) wherever there is a grant on the day, or usage without one."""
    for project, category, grants, series in _accounts(books, policy, projects, day):
        balance = detailed_balance_from_series(grants, series, day)
        if balance.grants or balance.days:
            yield project, category, balance


def _accounts(books: Books, policy: Policy, projects: Sequence[str], day: int) -> Iterator[_Account]:
    spent: dict[str, dict[str, list[Series]]] = {}
    for scope in _scopes(policy, projects, day):
        for series in books.store.series(scope):
            spent.setdefault(series.project, {}).setdefault(series.category, []).append(series)
    order = {category: index for index, category in enumerate(policy.units)}
    for project in projects:
        grants, by_category = policy.allocations.get(project, {}), spent.get(project, {})
        for category in sorted({*grants, *by_category}, key=lambda name: (order.get(name, len(order)), name)):
            yield _Account(project, category, grants.get(category, []), by_category.get(category, []))


def _scopes(policy: Policy, projects: Sequence[str], day: int) -> list[Scope]:
    """Returns what to read. A category with grants is read only for their period, not for all history."""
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


def _balance(policy: Policy, project: str, category: str, figures: BalanceFigures, day: int) -> query.Balance:
    registered = policy.registry.projects.get(project)
    homes = [site for site in policy.sites.values() if project in site.projects] or policy.sites.values()
    balance = balance_of(project, category, figures, day)
    balance.unit = policy.units.get(category, "h")
    balance.project_number = registered.number if registered else ""
    balance.site_titles.extend(site.title or site.site.upper() for site in homes)
    if not figures.grants and policy.registry.projects and not registered:
        balance.status = "unknown project"
    return balance


def _users(books: Books, policy: Policy, account: _Account, day: int) -> list[query.UserShare]:
    balance = detailed_balance_from_series(account.grants, account.series, day)
    first, last = balance.period
    scope = Scope(projects=(account.project,), categories=(account.category,), first_day=first, last_day=last)
    columns = (zip(series.days, series.charged_millis, strict=True) for series in account.series)
    charged = sum(millis for pairs in columns for spent_on, millis in pairs if first <= spent_on <= last)
    if charged == balance.net_millis + balance.refunded_millis:
        parts = [(str(user), sums) for (user,), sums in books.store.totals(scope, ["user"]).items()]
    else:
        totals = books.store.totals(scope, ["day", "site", "user"])
        daily = {(int(day), str(site), str(user)): sums for (day, site, user), sums in totals.items()}
        parts = [(user, sums) for (_, user), sums in member_shares(balance, daily).items()]
    users = policy.registry.users
    return user_shares(parts, lambda login: users[login].name if login in users else "")


def balance_of(project: str, category: str, figures: BalanceFigures, day: int) -> Balance:
    """Builds a Balance message that has only the figures. Its burn rate is that of `day`."""
    exhaustion_day = figures.exhaustion_day(day)
    first, last = figures.period
    return Balance(
        project=project,
        category=category,
        from_date=day_text(first) if figures.grants or first > FIRST_DAY else "",
        to_date=day_text(last) if figures.grants or last < LAST_DAY else "",
        granted_millis=figures.granted_millis,
        used_millis=figures.net_millis + figures.refunded_millis,
        refunded_millis=figures.refunded_millis,
        remaining_millis=figures.granted_millis - figures.net_millis,
        ceiling_millis=figures.ceiling_millis,
        status=figures.status,
        burn_millis=figures.burn_millis(day),
        exhaustion_date="" if exhaustion_day is None else day_text(exhaustion_day),
        grant_ids=[grant.terms.id for grant in figures.grants],
    )


def user_shares(parts: Iterable[tuple[str, Sums]], name_of: Callable[[str], str]) -> list[UserShare]:
    """Adds up the parts of each login, and returns one share for each."""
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
    """Returns the fraction of the granted hours that is used, after refunds."""
    return 1 - balance.remaining_millis / balance.granted_millis if balance.granted_millis else 0
