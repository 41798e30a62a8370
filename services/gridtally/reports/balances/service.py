"""Works out statements, which lead from the opening balance of a period to its closing balance."""

from gridtally.ledger.balances.rules import Period, statement
from gridtally.ledger.context import RequestContext
from gridtally.ledger.requests import day_from, scope_of
from gridtally.ledger.scope import Scope
from gridtally.ledger.visibility import narrow_totals
from gridtally_probe.wire import query_pb2 as query


def get_statement(context: RequestContext, request: query.GetStatementRequest) -> query.GetStatementResponse:
    books, scope = context.books, narrow_totals(context, scope_of(request.selection))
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
                grants.get(category, []), [spend for spend in spent if spend.category == category], period
            )
            if any(row) and (not scope.categories or category in scope.categories):
                response.rows.add(project=project, category=category, **row._asdict())
    return response
