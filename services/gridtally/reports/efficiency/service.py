"""Ranks waste through the queries for usage and for jobs, which decide what the caller may see."""

import shlex
from collections import Counter
from collections.abc import Callable

from gridtally.ledger.alerts import raise_alerts
from gridtally.ledger.context import RequestContext
from gridtally.ledger.packed_runs import FAILED_STATES, pack_run
from gridtally.ledger.totals.daily import DailyTotalKey, Sums
from gridtally.ledger.totals.run_totals import lines_of, sums_of
from gridtally.ledger.visibility import visible_projects
from gridtally.reports.efficiency.rules import RANKINGS, WASTED_COST, digest_text
from gridtally.reports.jobs.service.listing import list_jobs
from gridtally.reports.usage.rules.measures import Price, wasted_cost
from gridtally.reports.usage.rules.waste import efficiency
from gridtally.reports.usage.service.prices import prices
from gridtally.reports.usage.service.report import get_usage
from gridtally.values.days import day_of, day_text, days_of, month_text
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.alerts_pb2 import Alert
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.efficiency_pb2 import (
    GetEfficiencyRequest,
    GetEfficiencyResponse,
    RaiseDigestsRequest,
    RaiseDigestsResponse,
)

MAX_ROWS = 100_000
USUAL_JOBS, MAX_JOBS = 1000, 5000
DIGEST_DELAY_DAYS = 2
"""A month's digest waits this long for late records."""
_MEASURES = ("efficiency", "wasted_cost")
_JOB_KEYS = ("job", "site", "cluster", "project", "user", "state")


def get_efficiency(context: RequestContext, request: GetEfficiencyRequest) -> GetEfficiencyResponse:
    by, sort = list(request.by) or ["user"], request.sort or "cpu"
    if sort not in RANKINGS:
        raise InputError(f"cannot rank by {sort[:40]!r}; use {', '.join(RANKINGS)}")
    if (by_job := "job" in by) and len(by) > 1:
        raise InputError("jobs cannot be grouped by anything else")
    # A ranking of jobs takes its columns and its warnings from the totals too.
    asked = query.GetUsageRequest(
        selection=request.selection,
        filters=request.filters,
        by=["category"] if by_job else by,
        measures=_MEASURES,
        sort=f"-{RANKINGS[sort].of_totals}",
        page_size=MAX_ROWS if by_job or not request.limit else min(2 * request.limit + 100, MAX_ROWS),
        federated=request.federated and not by_job,
    )
    usage = get_usage(context, asked)
    # Rows without runs are dropped below, so the first page may be too short.
    if usage.next_page_token and sum(bool(row.runs) for row in usage.rows) <= request.limit:
        asked.page_size = MAX_ROWS
        usage = get_usage(context, asked)
    if by_job:
        limit = min(request.limit or USUAL_JOBS, MAX_JOBS)
        rows, has_more = _job_rows(context, request, sort, limit, [row.keys[0] for row in usage.rows])
    else:
        limit = min(request.limit or MAX_ROWS, MAX_ROWS)
        rows, has_more = [row for row in usage.rows if row.runs], bool(usage.next_page_token)
    return GetEfficiencyResponse(
        keys=_JOB_KEYS if by_job else by,
        figures=usage.figures,
        rows=rows[:limit],
        warnings=usage.warnings,
        has_more=has_more or len(rows) > limit,
        coverage=usage.coverage if usage.HasField("coverage") else None,
    )


def _job_rows(
    context: RequestContext, request: GetEfficiencyRequest, sort: str, limit: int, categories: list[str]
) -> tuple[list[query.UsageRow], bool]:
    search = query.ListJobsRequest(
        selection=request.selection,
        filters=request.filters,
        sort=f"-{RANKINGS[sort].of_jobs}",
        page_size=limit,
    )
    if sort == "failed" and not any(listed.dimension == "state" for listed in request.filters):
        search.filters.add(dimension="state", values=FAILED_STATES)
    jobs: dict[str, query.Job] = {}
    has_more = False
    # The stores rank charges within one category, so money takes the first jobs of each.
    for selected in [[name] for name in categories] if sort == "cost" else [request.selection.categories]:
        search.selection.categories[:] = selected
        answer = list_jobs(context, search)
        jobs |= {job.key: job for job in answer.jobs if job.record.finished}
        has_more |= bool(answer.next_page_token)
    price_on, visible = prices(context.books.policy()).on, visible_projects(context)
    rows = [
        _job_row(job, price_on if visible is None or job.price.project in visible else None)
        for job in jobs.values()
    ]
    if sort == "cost":
        rows.sort(key=_wasted_money, reverse=True)
    return rows, has_more


def _job_row(job: query.Job, price_on: Callable[..., Price | None] | None) -> query.UsageRow:
    """Only the members of a job's project learn its prices."""
    record, run = job.record, pack_run(Run(record=job.record, price=job.price))
    wasted: Counter[Price] = Counter()
    for fields, amounts in lines_of(run):
        line = DailyTotalKey(*fields)
        if price_on and (price := price_on(line.day, line.site, line.category, line.project, line.user)):
            wasted[price] += Sums(*amounts).wasted_millis
    sums = sums_of(run)
    figures = {**efficiency(sums), **wasted_cost(sums, wasted)}
    if record.peak_memory_mib > 0 and run.shape.memory_mib:  # The sums are too coarse for a short job.
        figures["memory_efficiency_percent"] = 100 * record.peak_memory_mib / run.shape.memory_mib
    return query.UsageRow(
        keys=[record.job_id, record.site, record.cluster, job.price.project, record.user, record.state],
        runs=1,
        cpu_seconds=job.cpu_seconds,
        gpu_seconds=job.gpu_seconds,
        figures={name: value for name, value in figures.items() if value is not None},
    )


def _wasted_money(row: query.UsageRow) -> float:
    return max((amount for name, amount in row.figures.items() if name.startswith(WASTED_COST)), default=-1)


def raise_digests(context: RequestContext, _: RaiseDigestsRequest) -> RaiseDigestsResponse:
    """Raises one alert for each project that ran jobs last month, at the sites that ask for digests."""
    books, response = context.books, RaiseDigestsResponse()
    policy = books.policy()
    for name, site in policy.sites.items():
        if not site.alerts.efficiency_digest:
            continue
        today = day_of(books.now(), policy.zone(name))
        month = month_text(days_of(month_text(today - DIGEST_DELAY_DAYS))[0] - 1)
        first, last = (day_text(days_of(month)[place]) for place in (0, -1))
        request = query.GetUsageRequest(
            selection=query.Selection(sites=[name], from_date=first, to_date=last),
            by=["project"],
            measures=[*_MEASURES, "energy"],
            page_size=MAX_ROWS,
        )
        alerts = []
        for row in get_usage(context, request).rows:
            [project] = row.keys
            command = f"gridtally efficiency --project {shlex.quote(project)} --from {first} --to {last}"
            text = (
                f"{digest_text(project, name, month, row.runs, row.figures)} For each user, run `{command}`."
            )
            alert = Alert(
                id=f"efficiency/{name}/{project}/{month}",
                kind="efficiency",
                project=project,
                site=name,
                date=day_text(today),
                message=text,
            )
            alerts += [alert] if row.runs else []
        raise_alerts(books, alerts)
        response.alert_ids.extend(alert.id for alert in alerts)
    return response
