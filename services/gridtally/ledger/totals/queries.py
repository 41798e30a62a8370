from collections.abc import Sequence

from gridtally.ledger.balances.queries import stale_source_warnings
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.heartbeats import source_states
from gridtally.ledger.requests import scope_of, take_page
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import TotalKey
from gridtally.ledger.totals.daily import DIMENSIONS, Sums, added, without_charges
from gridtally.ledger.totals.messages import measure_fields
from gridtally.ledger.visibility import (
    own_usage_warnings,
    usage_scopes,
)
from gridtally.values.days import day_text
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query


def usage(books: Books, scope: Scope, by: Sequence[str]) -> dict[TotalKey, Sums]:
    """A job that is charged to several categories counts in each of them, and once overall."""
    if "category" in by or len(scope.categories) == 1:
        return books.store.totals(scope, by)
    rows: dict[TotalKey, Sums] = {}
    for key, sums in books.store.totals(scope, [*by, "secondary"]).items():
        if not key[-1]:
            rows[key[:-1]] = added(rows.get(key[:-1], Sums()), without_charges(sums))
    return rows


def grouping(request: query.GetUsageRequest) -> list[str]:
    by = list(request.by)
    if unknown := [name for name in by if name not in DIMENSIONS or by.count(name) > 1]:
        raise InputError(f"cannot group by {unknown[0]!r}; use each at most once of {', '.join(DIMENSIONS)}")
    return by


def get_usage(context: RequestContext, request: query.GetUsageRequest) -> query.GetUsageResponse:
    by = grouping(request)
    scopes = usage_scopes(context, scope_of(request.selection))
    rows = usage(context.books, scopes[0], by) or ({} if by else {(): Sums()})
    for scope in scopes[1:]:
        for key, sums in usage(context.books, scope, by).items():
            rows[key] = added(rows.get(key, Sums()), sums)
    found, token = take_page(sorted(rows.items()), request, most=100_000)
    return query.GetUsageResponse(
        rows=[
            query.UsageRow(
                keys=[day_text(part) if isinstance(part, int) else part for part in key],
                **measure_fields(sums),
            )
            for key, sums in found
        ],
        next_page_token=token,
        warnings=stale_source_warnings(context.books, source_states(context.books))
        + own_usage_warnings(context, scopes),
    )
