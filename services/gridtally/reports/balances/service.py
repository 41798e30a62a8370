"""Answers requests for statements."""

from gridtally.exchange.federation.service import read_allocations
from gridtally.ledger.balances.rules import Allocation, Period
from gridtally.ledger.context import RequestContext
from gridtally.ledger.requests import day_from, scope_of
from gridtally.ledger.visibility import narrow_totals
from gridtally.reports.balances.rules import statement
from gridtally.values.days import FIRST_DAY
from gridtally_probe.wire import query_pb2 as query


def get_statement(context: RequestContext, request: query.GetStatementRequest) -> query.GetStatementResponse:
    scope = narrow_totals(context, scope_of(request.selection))

    def history(allocation: Allocation) -> Period:
        return Period(FIRST_DAY, day_from(request.selection.to_date, max(allocation.today, scope.first_day)))

    allocations, missing = read_allocations(
        context, scope.projects or None, history, federated=request.federated
    )
    response = query.GetStatementResponse(missing_peers=missing)
    for allocation in sorted(allocations, key=lambda item: (item.project, item.category)):
        if not scope.categories or allocation.category in scope.categories:
            row = statement(allocation, Period(scope.first_day, history(allocation).last_day))
            if any(row):
                response.rows.add(project=allocation.project, category=allocation.category, **row._asdict())
    return response
