"""Reports on usage: totals, jobs, and the explanation of a charge."""

from collections.abc import Sequence
from dataclasses import replace

from gridtally.books.balances import get_balances, warnings
from gridtally.books.books import Books, Call
from gridtally.books.choosing import runs_with_id
from gridtally.books.requests import names, page, page_size, position_from, position_token, scope_of
from gridtally.books.sources import sources
from gridtally.books.store import TotalKey, position_of
from gridtally.core.days import day_text
from gridtally.core.explanation import explain
from gridtally.core.pricing import Pricer
from gridtally.core.runs import job_of, new_run
from gridtally.core.scope import CHARGED, Scope
from gridtally.core.soundness import fault
from gridtally.core.totals import DIMENSIONS, Sums, added
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query


def usage(books: Books, scope: Scope, by: Sequence[str]) -> dict[TotalKey, Sums]:
    """A job that is charged to several categories counts in each of them, and once overall."""
    if "category" in by or len(scope.categories) == 1:
        return books.store.totals(scope, by)
    rows: dict[TotalKey, Sums] = {}
    for key, sums in books.store.totals(scope, [*by, "secondary"]).items():
        if not key[-1]:
            rows[key[:-1]] = added(
                rows.get(key[:-1], Sums()), sums._replace(charged_millis=0, refunded_millis=0)
            )
    return rows


def get_usage(call: Call, request: query.GetUsageRequest) -> query.GetUsageResponse:
    by = list(request.by)
    if unknown := [name for name in by if name not in DIMENSIONS or by.count(name) > 1]:
        raise InputError(f"cannot group by {unknown[0]!r}; use each at most once of {', '.join(DIMENSIONS)}")
    rows = usage(call.books, scope_of(request.selection), by) or ({} if by else {(): Sums()})
    found, token = page(sorted(rows.items()), request, most=100_000)
    return query.GetUsageResponse(
        rows=[
            query.UsageRow(
                keys=[day_text(part) if isinstance(part, int) else part for part in key], **sums._asdict()
            )
            for key, sums in found
        ],
        next_page_token=token,
        warnings=warnings(call.books, sources(call.books)),
    )


def list_jobs(call: Call, request: query.ListJobsRequest) -> query.ListJobsResponse:
    scope = replace(
        scope_of(request.selection),
        job_ids=names(request.job_ids),
        standing=("flagged",) if request.flagged else CHARGED,
    )
    size = page_size(request, most=5000)
    runs = call.books.store.find_runs(scope, size, position_from(request.page_token))
    return query.ListJobsResponse(
        jobs=[job_of(run) for run in runs if scope.holds(run)],
        next_page_token=position_token(position_of(runs[-1])) if len(runs) == size else "",
    )


def explain_job(call: Call, request: query.ExplainJobRequest) -> query.ExplainJobResponse:
    runs = runs_with_id(call.books, request.job_id, scope_of(request.selection))
    policy = call.books.policy()
    pricers = {number: Pricer(policy.as_of(number)) for number in {run.journal_number for run in runs}}
    return query.ExplainJobResponse(explanations=[explain(pricers[run.journal_number], run) for run in runs])


def quote_job(call: Call, request: query.QuoteJobRequest) -> query.QuoteJobResponse:
    if found := fault(request.record):
        raise InputError(f"no such job can be priced: {found}")
    pricer = call.books.pricer()
    run = new_run(pricer, request.record, ())
    if run.price.set_aside:
        raise InputError(f"this job would have no price: {run.price.set_aside}")
    explanation = explain(pricer, run)
    asked = query.GetBalancesRequest(
        projects=[run.price.project],
        categories=explanation.job.charged_millis,
        at=day_text(run.price.first_day),
    )
    return query.QuoteJobResponse(explanation=explanation, balances=get_balances(call, asked).balances)
