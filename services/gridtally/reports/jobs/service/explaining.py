"""Explains the charges of jobs, and prices a job before it is submitted."""

from dataclasses import replace

from gridtally.bank.restrictions.service import add_restrictions
from gridtally.exchange.federation.service import read_allocations
from gridtally.ledger.balances.queries import balance_message
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.validation import record_fault
from gridtally.ledger.job_selection import MAX_RUNS_OF_AN_ID, runs_with_id
from gridtally.ledger.pricing.intervals import true_account
from gridtally.ledger.pricing.pricer import NO_PROJECT, Pricer
from gridtally.ledger.requests import (
    check_project,
    scope_of,
)
from gridtally.ledger.runs import new_run
from gridtally.ledger.store import position_of
from gridtally.ledger.visibility import job_scopes, project_refusal, visible_projects
from gridtally.reports.jobs.rules import explain
from gridtally_probe.errors import InputError, NotFoundError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import UsageRecord


def _merged(lists: list[list[Run]]) -> list[Run]:
    """Merges the lists in the order of `find_runs`, with each run once."""
    if len(lists) == 1:
        return lists[0]
    runs = {position_of(run): run for listed in lists for run in listed}
    return [runs[position] for position in sorted(runs, reverse=True)]


def explain_job(context: RequestContext, request: query.ExplainJobRequest) -> query.ExplainJobResponse:
    matches, errors = [], []
    for scope in job_scopes(context, scope_of(request.selection)):
        try:
            matches.append(runs_with_id(context.books, request.job_id, scope))
        except NotFoundError as error:
            errors.append(error)
        parts = replace(scope, job_ids=(request.job_id.strip(),)).with_parts()
        if parts.job_id_prefixes and (runs := context.books.store.find_runs(parts, MAX_RUNS_OF_AN_ID + 1)):
            if len(runs) > MAX_RUNS_OF_AN_ID:
                raise InputError(
                    f"job {request.job_id} has too many parts to explain; `jobs --job` lists them"
                )
            matches.append(runs)
    if not matches and visible_projects(context) is not None:
        # Someone else's job and a missing job get the same answer, so that ids reveal nothing.
        raise NotFoundError(f"there is no job {request.job_id} that {context.caller.name} may see")
    if not matches:
        raise errors[0]
    runs = sorted(
        _merged(matches), key=lambda run: (run.record.site, run.record.cluster, run.record.submit_time)
    )
    pricers: dict[tuple[str, int], Pricer] = {}
    explained = [explain(_pricer_of(context.books, run, pricers), run) for run in runs]
    return query.ExplainJobResponse(explanations=explained)


def _pricer_of(books: Books, run: Run, pricers: dict[tuple[str, int], Pricer]) -> Pricer:
    """Returns a pricer with the site file that priced the run.

    The journal is replayed only if today's registry does not give the stored price.
    """
    site, number = run.record.site, run.journal_number
    if (site, number) not in pricers:
        head = books.policy()
        entry = head.site_file_as_of(site, number)
        sites = {name: rules for name, rules in head.sites.items() if name != site}
        if entry and (change := books.entry(entry.number).change).kind == "site":
            sites[site] = change.site
        pricers[site, number] = Pricer(replace(head, sites=sites))
    if pricers[site, number].price(run) != run.price:
        pricers[site, number] = Pricer(books.policy_at(number))
    return pricers[site, number]


def quote_job(context: RequestContext, request: query.QuoteJobRequest) -> query.QuoteJobResponse:
    if problem := record_fault(request.record):
        raise InputError(f"this job cannot be priced: {problem}")
    pricer, visible, record = context.books.pricer(), visible_projects(context), UsageRecord()
    record.CopyFrom(request.record)
    if visible is not None:
        # Another login would reveal its default project, and a stored job's id the decisions on it.
        record.user, record.local_id = context.caller.login, "quote"
    run = new_run(pricer, record)
    if visible is not None and run.price.project not in visible | {NO_PROJECT}:
        raise project_refusal(context, true_account(record).partition("@")[0] or "the default project")
    if run.price.set_aside:
        raise InputError(f"this job would have no price: {run.price.set_aside}")
    explanation = explain(pricer, run, has_run=False)
    if visible is not None and run.price.project == NO_PROJECT:
        return query.QuoteJobResponse(explanation=explanation)
    allocations, missing = read_allocations(context, [run.price.project], today=run.price.first_day)
    if visible is None and not (allocations or missing):
        check_project(context, pricer.policy, run.price.project)
    response = query.QuoteJobResponse(explanation=explanation, missing_peers=missing)
    for allocation in allocations:
        balance = allocation.balance(site=record.site)
        if allocation.category in explanation.job.charged_millis and not balance.is_empty:
            response.balances.append(balance_message(allocation, balance))
            response.balances[-1].unit = pricer.policy.units.get(allocation.category, "h")
    add_restrictions(context, response.balances)
    return response
