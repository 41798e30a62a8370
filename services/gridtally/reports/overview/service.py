"""Returns charges and grants day by day, for charts. It reads daily totals and never single runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gridtally.ledger.balances.queries import get_balances, used_share
from gridtally.ledger.balances.rules import DetailedBalance, Period, days_needed, draws
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.associations import associated_logins
from gridtally.ledger.journal.policy import BookedGrant, Policy
from gridtally.ledger.requests import day_from, limited_names, scope_of
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.registry import Project
from gridtally.ledger.totals.daily import Series
from gridtally.ledger.visibility import STAFF, narrow_projects, narrow_totals, projects_led
from gridtally.values.days import FIRST_DAY, day_text
from gridtally_probe.errors import InputError
from gridtally_probe.wire import portal_pb2 as wire
from gridtally_probe.wire import query_pb2 as query

DEFAULT_DAYS = 30
MAX_DAYS = 7320
NEAREST = 6
MAX_REFUNDS = 1000


def get_daily_charges(
    context: RequestContext, request: wire.GetDailyChargesRequest
) -> wire.GetDailyChargesResponse:
    if request.by not in ("site", "project"):
        raise InputError(f"daily charges are by site or project, not by {request.by[:40]!r}")
    books, policy = context.books, context.books.policy()
    scope = narrow_totals(context, scope_of(request.selection))
    today = books.today(policy)
    period = _period(request, scope, day_from(request.selection.to_date, today))
    spending = _spending(books, policy, period)
    if not (spending or request.selection.from_date or request.selection.to_date):
        # An installation that was filled from old files should not open on an empty chart.
        earlier = _spending(books, policy, replace(scope, last_day=today))
        period = _period(request, scope, max((max(spent.days) for spent in earlier), default=today))
        spending = _spending(books, policy, period)
    first, last = period.first_day, period.last_day
    series: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0] * (last - first + 1))
    by_site = request.by == "site"
    for spent in spending:
        sums = series[spent.category, spent.site if by_site else spent.project]
        for day, charged in zip(spent.days, spent.charged_millis, strict=True):
            sums[day - first] += charged
    order = {category: index for index, category in enumerate(policy.categories)}
    response = wire.GetDailyChargesResponse(from_date=day_text(first), to_date=day_text(last))
    ranks = {(kind, name): (order.get(kind, len(order)), -sum(days)) for (kind, name), days in series.items()}
    for kind, name in sorted(series, key=lambda key: (ranks[key], key)):
        unit = policy.units.get(kind, "h")
        response.series.add(category=kind, unit=unit, name=name, charged_millis=series[kind, name])
    return response


def _period(request: wire.GetDailyChargesRequest, scope: Scope, last: int) -> Scope:
    first = day_from(request.selection.from_date, max(last - (request.days or DEFAULT_DAYS) + 1, FIRST_DAY))
    if last - first >= MAX_DAYS:
        raise InputError(f"daily charges cover at most {MAX_DAYS:,} days at once")
    return replace(scope, first_day=first, last_day=max(first, last))


def _spending(books: Books, policy: Policy, scope: Scope) -> list[Series]:
    # When projects and categories are both named, a store reads only the days asked for.
    named = replace(
        scope,
        projects=scope.projects or tuple(books.store.projects()),
        categories=scope.categories or tuple(policy.categories),
    )
    return [spent for spent in books.store.series(named) if not scope.sites or spent.site in scope.sites]


def list_nearest_balances(
    context: RequestContext, request: wire.ListNearestBalancesRequest
) -> wire.ListNearestBalancesResponse:
    """Returns the balances nearest to running out. It skips those that a cheap upper bound rules out."""
    projects = narrow_projects(context, limited_names(request.projects))
    categories = {name.lower() for name in limited_names(request.categories)}
    waiting = _most_spent(context.books, projects, categories)
    balances: list[query.Balance] = []
    while True:
        batch, waiting = [name for _, name in waiting[:NEAREST]], waiting[NEAREST:]
        asked = query.GetBalancesRequest(
            projects=batch or projects, categories=request.categories, page_size=NEAREST
        )
        answer = get_balances(context, asked)
        balances += [balance for balance in answer.balances if balance.granted_millis]
        balances = sorted(balances, key=used_share, reverse=True)[:NEAREST]
        if not waiting or (len(balances) == NEAREST and used_share(balances[-1]) >= waiting[0][0] - 1e-9):
            break
    nearest = query.GetBalancesResponse(
        balances=balances,
        warnings=answer.warnings,
        updated_time=answer.updated_time,
        timezone=answer.timezone,
    )
    return wire.ListNearestBalancesResponse(nearest=nearest)


def _most_spent(books: Books, projects: Sequence[str], categories: set[str]) -> list[tuple[float, str]]:
    """Returns an upper bound on the share of its valid grants that each project has spent, largest first."""
    policy = books.policy()
    today, accounts, granted = books.today(policy), [], []
    for project in projects or policy.allocations:
        for category, grants in policy.allocations.get(project, {}).items():
            valid = [grant for grant in grants if grant.first_day <= today <= grant.last_day]
            if any(grant.millis for grant in valid) and (not categories or category.lower() in categories):
                first, last = min(grant.first_day for grant in valid), max(grant.last_day for grant in valid)
                accounts.append((project, category, Period(first, last)))
                granted.append(sum(grant.millis for grant in valid))
    most: dict[str, float] = {}
    for (project, _, _), spent, millis in zip(accounts, books.store.net(accounts), granted, strict=True):
        most[project] = max(most.get(project, 0), spent / millis)
    return sorted(((share, project) for project, share in most.items()), key=lambda pair: (-pair[0], pair[1]))


def list_categories(
    context: RequestContext, request: wire.ListCategoriesRequest
) -> wire.ListCategoriesResponse:
    return wire.ListCategoriesResponse(categories=context.books.policy().categories)


def get_project_history(
    context: RequestContext, request: wire.GetProjectHistoryRequest
) -> wire.GetProjectHistoryResponse:
    books, policy = context.books, context.books.policy()
    [project] = narrow_projects(context, [request.project])
    today = books.today(policy)
    day = day_from(request.at, today)
    response = wire.GetProjectHistoryResponse(at=day_text(day))
    for category, grants in policy.allocations.get(project, {}).items():
        first, last = days_needed(grants, day)
        scope = Scope(projects=(project,), categories=(category,), first_day=first, last_day=last)
        if valid := [grant for grant in grants if grant.first_day <= day <= grant.last_day]:
            all_draws = draws(grants, books.store.spending(scope).get(project, []))
            for grant in valid:
                grant_draws = tuple(draw for draw in all_draws if draw.grant == grant.terms.id)
                balance = DetailedBalance((grant,), Period(grant.first_day, grant.last_day), grant_draws)
                response.burn_downs.append(_burn_down(grant, balance, min(day, today)))
    refunds = [
        (entry, entry.change)
        for entry in policy.entries
        if entry.change.kind == "refund" and project in entry.change.projects
    ]
    # A reason may be about one member's job, which the others may not see.
    trusted = context.caller.role in STAFF or (
        context.caller.role == "leader" and project in projects_led(policy, context.caller.login)
    )
    for entry, change in refunds[: -MAX_REFUNDS - 1 : -1]:
        response.refunds.add(
            number=entry.number,
            time=entry.time,
            who=entry.who if trusted else "",
            reason=entry.reason if trusted else "",
            kind=change.kind,
            summary=change.summary_for(project),
        )
    registered, users = policy.registry.projects.get(project) or Project(), policy.registry.users
    response.number = registered.number
    for login in sorted(registered.logins or associated_logins(books, policy, project)):
        name = users[login].name if login in users else ""
        response.members.add(login=login, name=name, is_leader=login in registered.leaders)
    return response


def _burn_down(grant: BookedGrant, balance: DetailedBalance, day: int) -> wire.BurnDown:
    drawn = [0] * max(day - grant.first_day + 1, 0)
    for draw in balance.draws:
        if draw.day <= day:
            drawn[draw.day - grant.first_day] += draw.net_millis
    exhausted = balance.exhaustion_day(day)
    return wire.BurnDown(
        grant_id=grant.terms.id,
        drawn_millis=drawn,
        burn_millis=balance.burn_millis(day),
        exhaustion_date="" if exhausted is None else day_text(exhausted),
    )
