"""Returns charges and grants day by day, for charts. It reads daily totals and never single runs."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from heapq import nlargest
from operator import attrgetter

from more_itertools import map_reduce

from gridtally.bank.journal.service import may_read_history, project_history
from gridtally.bank.restrictions.service import add_restrictions
from gridtally.exchange.federation.service import read_allocations
from gridtally.ledger.balances.queries import asked_day, used_share
from gridtally.ledger.balances.rules import Allocation, Balance, Period
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.associations import associated_logins
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import day_from, latest_today, scope_of
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.registry import Project
from gridtally.ledger.totals.daily import Series
from gridtally.ledger.visibility import narrow_projects, narrow_totals
from gridtally.reports.overview.all_balances import unrestricted_balances
from gridtally.values.days import FIRST_DAY, day_text
from gridtally_probe.errors import InputError
from gridtally_probe.wire import portal_pb2 as wire
from gridtally_probe.wire.overview_pb2 import ListAllBalancesRequest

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
    today = latest_today(policy, books.now())
    period = _period(request, scope, day_from(request.selection.to_date, max(today, scope.first_day)))
    spending = _spending(books, policy, period)
    if not (spending or request.selection.from_date or request.selection.to_date):
        # An installation that was filled from old files should not open on an empty chart.
        earlier = _spending(books, policy, replace(scope, last_day=today))
        period = _period(request, scope, max((max(spent.days) for spent in earlier), default=today))
        spending = _spending(books, policy, period)
    first, last = period.first_day, period.last_day
    response = wire.GetDailyChargesResponse(from_date=day_text(first), to_date=day_text(last))
    by_category = map_reduce(spending, lambda spent: spent.category)
    for category in (name for name in policy.categories if name in by_category):
        by_name = map_reduce(by_category[category], attrgetter(request.by))
        names = sorted(
            by_name, key=lambda name: (-sum(sum(part.charged_millis) for part in by_name[name]), name)
        )
        kept = request.top - 1 if 0 < request.top < len(names) else len(names)
        unit = policy.units.get(category, "h")
        for name in names[:kept]:
            response.series.add(
                category=category, unit=unit, name=name, charged_millis=_daily(by_name[name], period)
            )
        if rest := names[kept:]:
            sums = _daily((part for name in rest for part in by_name[name]), period)
            response.series.add(category=category, unit=unit, others=len(rest), charged_millis=sums)
    return response


def _daily(spending: Iterable[Series], period: Scope) -> list[int]:
    first = period.first_day
    sums = [0] * (period.last_day - first + 1)
    for spent in spending:
        for day, charged in zip(spent.days, spent.charged_millis, strict=True):
            sums[day - first] += charged
    return sums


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
    asked = ListAllBalancesRequest(projects=request.projects, categories=request.categories)
    answer = unrestricted_balances(context, asked)
    granted = (balance for balance in answer.balances if balance.granted_millis)
    nearest = list(map(deepcopy, nlargest(NEAREST, granted, key=used_share)))
    del answer.balances[:]
    answer.balances.extend(nearest)
    add_restrictions(context, answer.balances)
    return wire.ListNearestBalancesResponse(nearest=answer)


def list_categories(
    context: RequestContext, request: wire.ListCategoriesRequest
) -> wire.ListCategoriesResponse:
    policy = context.books.policy()
    return wire.ListCategoriesResponse(categories=policy.categories, units=policy.units)


def get_project_history(
    context: RequestContext, request: wire.GetProjectHistoryRequest
) -> wire.GetProjectHistoryResponse:
    books, policy = context.books, context.books.policy()
    [project] = narrow_projects(context, [request.project])
    day = asked_day(request.at)
    response = wire.GetProjectHistoryResponse(at=day_text(day or policy.today_for(books.now(), project)))
    for allocation in read_allocations(context, [project], lambda needy: needy.days_needed(day))[0]:
        if (balance := allocation.balance(day)).grants:
            response.burn_downs.append(_burn_down(allocation, balance))
    lines = list(project_history(context, policy, project))[::-1]
    response.refunds.extend([line for line in lines if line.kind == "refund"][:MAX_REFUNDS])
    if may_read_history(context, project):
        response.journal.extend(lines)
    else:
        for refund in response.refunds:  # A reason may be about one member's job, which others may not see.
            refund.who = refund.reason = ""
    registry = policy.registry_on(books.today(policy))
    registered, users = registry.projects.get(project) or Project(), registry.users
    response.number = registered.number
    for login in sorted(registered.logins | associated_logins(books, policy, project)):
        name = users[login].name if login in users else ""
        response.members.add(login=login, name=name, is_leader=login in registered.leaders)
    return response


def _burn_down(allocation: Allocation, balance: Balance) -> wire.BurnDown:
    known = min(balance.counted_days.last_day, allocation.today)
    last = max(grant.last_day for grant in allocation.grants)  # Grants that are yet to begin count too.
    first = max(balance.period.first_day, known - MAX_DAYS // 2)
    days = range(first, min(last, first + MAX_DAYS) + 1)
    history = allocation.history(Period(first, days[-1]), forecast_after=known)
    left = {day: granted - net for day, granted, net, _ in history}
    return wire.BurnDown(
        category=allocation.category,
        from_date=day_text(first),
        remaining_millis=[left.get(day, 0) for day in days],
        past_days=max(known - first + 1, 0),
        burn_millis=balance.burn_millis,
        exhaustion_date="" if balance.exhaustion_day is None else day_text(balance.exhaustion_day),
    )
