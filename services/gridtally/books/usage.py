"""Reports on usage: totals, jobs, and the explanation of a charge."""

from collections.abc import Sequence
from dataclasses import replace

from gridtally.books.access import job_scopes, own_usage_warnings, refusal, usage_scopes, visible_projects
from gridtally.books.balances import get_balances, warnings
from gridtally.books.books import Books, Call
from gridtally.books.choosing import runs_with_id
from gridtally.books.requests import names, page, page_size, position_from, position_token, scope_of
from gridtally.books.sources import sources
from gridtally.books.store import TotalKey, position_of
from gridtally.core.attempts import true_account
from gridtally.core.days import day_text
from gridtally.core.explanation import explain
from gridtally.core.pricing import NO_PROJECT, Pricer
from gridtally.core.runs import job_of, new_run
from gridtally.core.scope import CHARGED, Scope
from gridtally.core.soundness import fault
from gridtally.core.totals import DIMENSIONS, Sums, added
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import UsageRecord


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


def grouping(request: query.GetUsageRequest) -> list[str]:
    by = list(request.by)
    if unknown := [name for name in by if name not in DIMENSIONS or by.count(name) > 1]:
        raise InputError(f"cannot group by {unknown[0]!r}; use each at most once of {', '.join(DIMENSIONS)}")
    return by


def get_usage(call: Call, request: query.GetUsageRequest) -> query.GetUsageResponse:
    by = grouping(request)
    scopes = usage_scopes(call, scope_of(request.selection))
    rows = usage(call.books, scopes[0], by) or ({} if by else {(): Sums()})
    for scope in scopes[1:]:
        for key, sums in usage(call.books, scope, by).items():
            rows[key] = added(rows.get(key, Sums()), sums)
    found, token = page(sorted(rows.items()), request, most=100_000)
    return query.GetUsageResponse(
        rows=[
            query.UsageRow(
                keys=[day_text(part) if isinstance(part, int) else part for part in key], **sums._asdict()
            )
            for key, sums in found
        ],
        next_page_token=token,
        warnings=warnings(call.books, sources(call.books)) + own_usage_warnings(call, scopes),
    )


def list_jobs(call: Call, request: query.ListJobsRequest) -> query.ListJobsResponse:
    scope = replace(
        scope_of(request.selection),
        job_ids=names(request.job_ids),
        standing=("flagged",) if request.flagged else CHARGED,
    )
    size, after = page_size(request, most=5000), position_from(request.page_token)
    scopes = job_scopes(call, scope)
    runs = _merged([call.books.store.find_runs(each, size, after) for each in scopes])[:size]
    return query.ListJobsResponse(
        jobs=[job_of(run) for run in runs if scope.holds(run)],
        next_page_token=position_token(position_of(runs[-1])) if len(runs) == size else "",
    )


def _merged(lists: list[list[Run]]) -> list[Run]:
    """Each run once, in the order of `find_runs`."""
    if len(lists) == 1:
        return lists[0]
    runs = {position_of(run): run for each in lists for run in each}
    return [runs[position] for position in sorted(runs, reverse=True)]


def explain_job(call: Call, request: query.ExplainJobRequest) -> query.ExplainJobResponse:
    found, faults = [], []
    for scope in job_scopes(call, scope_of(request.selection)):
        try:
            found.append(runs_with_id(call.books, request.job_id, scope))
        except NotFoundError as error:
            faults.append(error)
    if not found and visible_projects(call) is not None:
        # Another's job and no job at all get the same answer.
        raise NotFoundError(f"the books hold no job {request.job_id} that {call.caller.name} may see")
    if not found:
        raise faults[0]
    runs = sorted(
        _merged(found), key=lambda run: (run.record.site, run.record.cluster, run.record.submit_time)
    )
    pricers: dict[tuple[str, int], Pricer] = {}
    explained = [explain(_pricer_of(call.books, run, pricers), run) for run in runs]
    return query.ExplainJobResponse(explanations=explained)


def _pricer_of(books: Books, run: Run, known: dict[tuple[str, int], Pricer]) -> Pricer:
    """Under the site file that priced the run. Today's registry spares a replay, if it gives that price."""
    site, number = run.record.site, run.journal_number
    if (site, number) not in known:
        head = books.policy()
        entry = head.site_file_as_of(site, number)
        sites = {name: each for name, each in head.sites.items() if name != site}
        if entry and (change := books.entry(entry.number).change).kind == "site":
            sites[site] = change.site
        known[site, number] = Pricer(replace(head, sites=sites))
    if known[site, number].price(run) != run.price:
        known[site, number] = Pricer(books.policy_at(number))
    return known[site, number]


def quote_job(call: Call, request: query.QuoteJobRequest) -> query.QuoteJobResponse:
    if found := fault(request.record):
        raise InputError(f"no such job can be priced: {found}")
    pricer, visible, record = call.books.pricer(), visible_projects(call), UsageRecord()
    record.CopyFrom(request.record)
    if visible is not None:
        # Another's login would show their default project, and a held job's id what was decided on it.
        record.user, record.local_id = call.caller.login, "quote"
    run = new_run(pricer, record)
    if visible is not None and run.price.project not in visible | {NO_PROJECT}:
        raise refusal(call, true_account(record).partition("@")[0] or "the default project")
    if run.price.set_aside:
        raise InputError(f"this job would have no price: {run.price.set_aside}")
    explanation = explain(pricer, run)
    if visible is not None and run.price.project == NO_PROJECT:
        return query.QuoteJobResponse(explanation=explanation)
    asked = query.GetBalancesRequest(
        projects=[run.price.project],
        categories=explanation.job.charged_millis,
        at=day_text(run.price.first_day),
    )
    return query.QuoteJobResponse(explanation=explanation, balances=get_balances(call, asked).balances)
