"""Counts jobs, lists those that were refunded, and says how many wait."""

from dataclasses import replace
from itertools import takewhile

from gridtally.ledger.backfills import backfill_warnings
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.heartbeats import snapshots_since
from gridtally.ledger.packed_runs import unpack_run
from gridtally.ledger.pricing.pricer import keys_of
from gridtally.ledger.requests import scope_of
from gridtally.ledger.scope import CHARGED, JOB_DETAILS, Scope
from gridtally.ledger.store import Store, all_runs
from gridtally.ledger.visibility import job_scopes, visible_projects
from gridtally.reports.jobs.service.listing import list_jobs
from gridtally.reports.usage.rules.cuts import filters_of
from gridtally.values.days import LAST_DAY, day_date, day_of
from gridtally_probe.wire import overview_pb2 as wire
from gridtally_probe.wire import query_pb2 as query

QUEUE_SECONDS = 3600


def count_jobs(context: RequestContext, request: wire.CountJobsRequest) -> wire.CountJobsResponse:
    filters, store = filters_of(request.filters), context.books.store
    details = tuple((name, tuple(sorted(values))) for name, values in filters.items())
    scopes = job_scopes(context, replace(scope_of(request.selection), details=details))
    if len(request.selection.categories) > 1 or not filters.keys() <= set(JOB_DETAILS):
        return wire.CountJobsResponse()
    if backfill_warnings(context.books):  # The totals are behind the runs.
        return wire.CountJobsResponse()
    jobs = sum(_count(store, scope) for scope in scopes)
    if len(scopes) == 2 and (not scopes[0].users or context.caller.login in scopes[0].users):
        jobs -= _count(store, replace(scopes[0], users=scopes[1].users))  # A leader's own jobs are in both.
    return wire.CountJobsResponse(jobs=jobs)


def _count(store: Store, scope: Scope) -> int:
    """The totals count a run on its last day, but a list also has those that go on beyond the period."""
    totals = store.totals(scope, ["secondary"], ["runs"])
    ended = sum(sums.runs for (is_secondary,), sums in totals.items() if scope.categories or not is_secondary)
    if scope.last_day == LAST_DAY:
        return ended
    beyond = replace(scope, first_day=scope.last_day + 1, standing=CHARGED)
    return ended + sum(map(beyond.holds, all_runs(store, beyond)))


def list_refunded_jobs(
    context: RequestContext, request: wire.ListRefundedJobsRequest
) -> wire.ListRefundedJobsResponse:
    asked = query.ListJobsRequest(
        selection=request.selection,
        sort="-refund",
        page_size=request.page_size,
        page_token=request.page_token,
    )
    page, policy, response = (
        list_jobs(context, asked),
        context.books.policy(),
        wire.ListRefundedJobsResponse(),
    )
    jobs = list(takewhile(lambda job: any(job.refunded_millis.values()), page.jobs))
    stored = context.books.store.get_runs([job.key for job in jobs])
    for job in jobs:
        keys = keys_of(unpack_run(stored[job.key].run)) if job.key in stored else [job.key]
        entries = [entry for entry, _ in policy.outages_of(keys)]
        entries += [refund[1]] if (refund := policy.refund_of(keys)) else []
        row = response.refunds.add(job=job)
        if latest := max(entries, key=lambda entry: entry.number, default=None):
            row.time, row.who, row.reason = latest.time, latest.who, latest.reason
    if len(response.refunds) == len(page.jobs):
        response.next_page_token = page.next_page_token
    return response


def list_queues(context: RequestContext, _: wire.ListQueuesRequest) -> wire.ListQueuesResponse:
    books, visible = context.books, visible_projects(context)
    policy, now = books.policy(), books.now()
    recent = snapshots_since(books, now - QUEUE_SECONDS)
    latest = {
        (snapshot.site, snapshot.cluster): snapshot for snapshot in recent if snapshot.time <= now + 300
    }
    queues: dict[tuple[str, str, str], wire.ProjectQueue] = {}
    for (site, cluster), snapshot in latest.items():
        today = day_date(day_of(now, policy.zone(site)))
        working = [nodes for nodes in snapshot.nodes if nodes.state in ("busy", "idle")]
        cpus, allocated = sum(nodes.cpus for nodes in working), sum(nodes.allocated_cpus for nodes in working)
        for group in snapshot.groups:
            project = policy.membership.renamed(group.account.partition("@")[0], today)
            if visible is None or project in visible:
                queue = queues.setdefault(
                    (project, site, cluster),
                    wire.ProjectQueue(project=project, site=site, cluster=cluster, time=snapshot.time),
                )
                queue.cpus, queue.free_cpus = cpus, max(cpus - allocated, 0)
                queue.queued_jobs += group.queued_jobs
                queue.running_jobs += group.running_jobs
    return wire.ListQueuesResponse(queues=[queues[key] for key in sorted(queues)])
