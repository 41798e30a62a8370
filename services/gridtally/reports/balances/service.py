"""Answers requests for balances and statements."""

from gridtally.bank.restrictions.service import add_restrictions
from gridtally.exchange.federation import service as federation
from gridtally.ledger.balances.rules import Allocation, Period
from gridtally.ledger.context import RequestContext
from gridtally.ledger.requests import day_from, scope_of
from gridtally.ledger.visibility import narrow_totals
from gridtally.reports.balances.rules import statement
from gridtally.values.days import FIRST_DAY
from gridtally_probe.wire import query_pb2 as query


def get_balances(context: RequestContext, request: query.GetBalancesRequest) -> query.GetBalancesResponse:
    response = federation.get_balances(context, request)
    if not request.at:
        add_restrictions(context, response.balances)
    return response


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
