"""Answers requests for balances and statements."""

from gridtally.bank.restrictions.service import add_restrictions
from gridtally.exchange.federation import service as federation
from gridtally.ledger.balances.rules import Allocation, Period
from gridtally.ledger.context import RequestContext
from gridtally.ledger.requests import day_from, limited_names, scope_of
from gridtally.ledger.visibility import narrow_totals
from gridtally.reports.balances.rules import statement
from gridtally.values.days import FIRST_DAY, day_of
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query

STATUSES = ("ok", "overdrawn", "over ceiling", "no grant", "unknown project", "suspended")


def get_balances(context: RequestContext, request: query.GetBalancesRequest) -> query.GetBalancesResponse:
    response = federation.get_balances(context, request)
    if not request.at:
        add_restrictions(context, response.balances)
    if request.statuses or request.groups:
        _keep_wanted(context, request, response)
    return response


def _keep_wanted(
    context: RequestContext, request: query.GetBalancesRequest, response: query.GetBalancesResponse
) -> None:
    statuses = {text.lower().replace("-", " ").replace("_", " ") for text in limited_names(request.statuses)}
    if unknown := statuses - set(STATUSES):
        raise InputError(f"there is no status {min(unknown)[:40]!r}; use {', '.join(STATUSES)}")
    policy, groups = context.books.policy(), set(limited_names(request.groups))
    day = day_from(request.at, day_of(context.books.now(), policy.zone()))
    kept = [
        balance
        for balance in response.balances
        if (not statuses or balance.status in statuses or ("suspended" in statuses and balance.suspended))
        and (not groups or policy.affiliations.on(balance.project, day).group in groups)
    ]
    del response.balances[:]
    response.balances.extend(kept)


def get_statement(context: RequestContext, request: query.GetStatementRequest) -> query.GetStatementResponse:
    scope = narrow_totals(context, scope_of(request.selection))

    def history(allocation: Allocation) -> Period:
        return Period(FIRST_DAY, day_from(request.selection.to_date, max(allocation.today, scope.first_day)))

    allocations, missing = federation.read_allocations(
        context, scope.projects or None, history, federated=request.federated
    )
    response = query.GetStatementResponse(missing_peers=missing)
    for allocation in sorted(allocations, key=lambda item: (item.project, item.category)):
        if not scope.categories or allocation.category in scope.categories:
            row = statement(allocation, Period(scope.first_day, history(allocation).last_day))
            if any(row):
                response.rows.add(project=allocation.project, category=allocation.category, **row._asdict())
    return response
