"""Answers requests for balances from the daily totals, without reading any run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from gridtally.ledger.backfills import backfill_warnings
from gridtally.ledger.balances.rules import (
    Allocation,
    Balance,
    Period,
    member_shares,
)
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.heartbeats import source_states, stale_warning
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import day_from, limited_names, take_page
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import Series, Sums, added
from gridtally.ledger.visibility import narrow_projects, visible_projects
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_text
from gridtally.values.models import suggestion
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.query_pb2 import UserShare

DaysNeeded = Callable[[Allocation], Period]
"""This says, of an allocation that has no spending yet, for which days to read it."""


def get_balances(context: RequestContext, request: query.GetBalancesRequest) -> query.GetBalancesResponse:
    books = context.books
    policy = books.policy()
    sources, day = source_states(books, policy), asked_day(request.at)
    projects, token = take_page(chosen_projects(context, policy, request), request)
    categories = {name.lower() for name in limited_names(request.categories)}
    if unknown := categories - {name.lower() for name in policy.categories}:
        raise NotFoundError(
            f"there is no category {min(unknown).upper()}; there are {', '.join(policy.units)}"
        )
    balances = []
    for allocation in with_spending(
        books, allocations_of(books, policy, projects), lambda needy: needy.days_needed(day)
    ):
        if categories and allocation.category.lower() not in categories:
            continue
        if not (balance := allocation.balance(day)).is_empty:
            balances.append(_described(policy, balance_message(allocation, balance)))
            if request.with_users:
                balances[-1].users.extend(_users(books, policy, allocation, balance))
    return query.GetBalancesResponse(
        balances=balances,
        next_page_token=token,
        warnings=stale_source_warnings(books, sources, policy),
        updated_time=complete_until(books, sources),
        timezone=policy.zone().key,
    )


def asked_day(text: str) -> int | None:
    """Returns None for no date, as "today" differs from site to site."""
    return day_from(text, 0) if text else None


def complete_until(books: Books, sources: Sequence[query.SourceInfo]) -> int:
    """Returns the time up to which every probe has reported, or else the end of the latest job, or 0."""
    times = [source.heartbeat.complete_until for source in sources if source.state != "retired"]
    if any(times):
        return min(filter(None, times))
    latest = books.store.search_runs(Scope(), 1)
    return min(latest[0].run.row.end_time, books.now()) if latest else 0


def stale_source_warnings(
    books: Books, sources: Sequence[query.SourceInfo], policy: Policy | None = None
) -> list[str]:
    policy = policy or books.policy()
    return [text for source in sources if (text := stale_warning(policy, source))] + backfill_warnings(books)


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
    by_number = policy.project_numbers
    chosen = set()
    for name in limited_names(request.projects):
        if name not in known and name not in by_number:
            known |= books.store.projects()
            if name not in known and not books.store.find_runs(Scope(projects=(name,)), 1):
                raise NotFoundError(f"there is no project {name}{suggestion(name, sorted(known))}")
        chosen.add(name if name in known else by_number.get(name, name))
    return sorted(chosen)


def allocations_of(
    books: Books, policy: Policy, projects: Iterable[str], today: int | None = None
) -> list[Allocation]:
    """Returns an allocation for each project and category, with its grants here and no spending yet."""
    now, allocations = books.now(), []
    for project in projects:
        granted = policy.allocations.get(project, {})
        for category in dict.fromkeys([*policy.categories, *granted]):
            grants = granted.get(category, [])
            allocations.append(
                Allocation(project, category, grants, today or policy.today_for(now, project, grants))
            )
    return allocations


def with_spending(books: Books, allocations: Sequence[Allocation], days: DaysNeeded) -> list[Allocation]:
    """Adds this installation's spending, and leaves out the allocations that have none and no grant."""
    spent: dict[tuple[str, str], list[Series]] = {}
    for scope in spending_scopes(allocations, days):
        for series in books.store.series(scope):
            spent.setdefault((series.project, series.category), []).append(series)
    return [
        replace(allocation, series=spent.get((allocation.project, allocation.category), ()))
        for allocation in allocations
        if allocation.grants or (allocation.project, allocation.category) in spent
    ]


def spending_scopes(allocations: Iterable[Allocation], days: DaysNeeded) -> list[Scope]:
    """Returns what to read. A few broad scopes cost less than one for each project."""
    wanted: dict[tuple[str, bool], dict[str, Period]] = {}
    for allocation in allocations:
        period = days(allocation)
        wanted.setdefault((allocation.category, period.first_day > FIRST_DAY), {})[allocation.project] = (
            period
        )
    categories: dict[Scope, list[str]] = {}
    for (category, _), periods in wanted.items():
        firsts, lasts = zip(*periods.values(), strict=True)
        scope = Scope(projects=tuple(periods), first_day=min(firsts), last_day=max(lasts))
        categories.setdefault(scope, []).append(category)
    return [replace(scope, categories=tuple(names)) for scope, names in categories.items()]


def _described(policy: Policy, message: query.Balance) -> query.Balance:
    registered = policy.registry.projects.get(message.project)
    homes = [site for site in policy.sites.values() if message.project in site.projects]
    message.unit = policy.units.get(message.category, "h")
    message.project_number = registered.number if registered else ""
    message.site_titles.extend(site.title or site.site.upper() for site in homes or policy.sites.values())
    if not message.grant_ids and policy.registry.projects and not registered:
        message.status = "unknown project"
    return message


def _users(books: Books, policy: Policy, allocation: Allocation, balance: Balance) -> list[UserShare]:
    first, last = balance.counted_days
    scope = Scope(projects=(allocation.project,), categories=(allocation.category,))
    scope = replace(scope, first_day=first, last_day=last)
    parts = [(str(user), sums) for (user,), sums in books.store.totals(scope, ["user"]).items()]
    if sum(sums.charged_millis for _, sums in parts) != balance.used_millis:
        totals = books.store.totals(scope, ["day", "site", "user"])
        daily = {(int(day), str(site), str(user)): sums for (day, site, user), sums in totals.items()}
        shares = member_shares(allocation.daily_draws(balance), daily)
        parts = [(user, sums) for (_, user), sums in shares.items()]
    users = policy.registry.users
    return user_shares(parts, lambda login: users[login].name if login in users else "")


def balance_message(allocation: Allocation, balance: Balance) -> query.Balance:
    """Builds a Balance message that has only the figures."""
    first, last = balance.period
    return query.Balance(
        project=allocation.project,
        category=allocation.category,
        from_date=day_text(first) if balance.grants or first > FIRST_DAY else "",
        to_date=day_text(last) if balance.grants or last < LAST_DAY else "",
        granted_millis=balance.granted_millis,
        used_millis=balance.used_millis,
        refunded_millis=balance.refunded_millis,
        remaining_millis=balance.remaining_millis,
        held_millis=balance.held_millis,
        available_millis=balance.available_millis,
        ceiling_millis=balance.ceiling_millis,
        status=balance.status,
        burn_millis=balance.burn_millis,
        exhaustion_date="" if balance.exhaustion_day is None else day_text(balance.exhaustion_day),
        grant_ids=[grant.terms.id for grant in balance.grants],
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
    return 1 - balance.remaining_millis / balance.granted_millis if balance.granted_millis > 0 else 0
