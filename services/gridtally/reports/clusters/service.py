"""Reports how busy the clusters are, how their jobs ended, and how far accounting lags behind them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.heartbeats import snapshots_since, source_states
from gridtally.ledger.pricing.repricing import is_repricing
from gridtally.ledger.requests import scope_of
from gridtally.ledger.totals.job_profiles import SIZES, WAITS
from gridtally_probe.errors import UnavailableError
from gridtally_probe.wire import portal_pb2 as wire
from gridtally_probe.wire.usage_pb2 import Heartbeat, Snapshot

WINDOW_SECONDS = 86_400
STEP_SECONDS = 1800
MAX_SNAPSHOTS = 4000
OUT_OF_SERVICE = ("down", "drained")


def get_cluster_load(
    context: RequestContext, request: wire.GetClusterLoadRequest
) -> wire.GetClusterLoadResponse:
    books, scope = context.books, scope_of(request.selection)

    def chosen(report: Heartbeat | Snapshot) -> bool:
        at_site = not scope.sites or report.site in scope.sites
        return at_site and (not scope.clusters or report.cluster in scope.clusters)

    beats = [source.heartbeat.sent_time for source in source_states(books) if chosen(source.heartbeat)]
    end = min(max(beats, default=books.now()), books.now())
    snapshots = [snapshot for snapshot in _recent_snapshots(books, end) if chosen(snapshot)]
    latest = {(snapshot.site, snapshot.cluster): snapshot for snapshot in snapshots}
    return wire.GetClusterLoadResponse(
        latest=[latest[key] for key in sorted(latest)],
        samples=_samples(snapshots),
    )


def _recent_snapshots(books: Books, end: int) -> list[Snapshot]:
    """Returns up to a day of snapshots. The last hour's count tells how far back MAX_SNAPSHOTS reach."""
    hourly = sum(1 for _ in islice(snapshots_since(books, end - 3600), MAX_SNAPSHOTS))
    start = end - min(WINDOW_SECONDS, 3600 * MAX_SNAPSHOTS // (2 * hourly or 1))
    snapshots = islice(snapshots_since(books, start), MAX_SNAPSHOTS)
    return [snapshot for snapshot in snapshots if snapshot.time <= end + STEP_SECONDS]


def _samples(snapshots: list[Snapshot]) -> Iterator[wire.LoadSample]:
    """Yields a sample for each half hour, from the last snapshot of every cluster in it."""
    if not snapshots:
        return
    end, steps = snapshots[-1].time, defaultdict[int, dict[tuple[str, str], Snapshot]](dict)
    for snapshot in snapshots:
        steps[(end - snapshot.time) // STEP_SECONDS][snapshot.site, snapshot.cluster] = snapshot
    for back in range(max(steps), -1, -1):
        nodes = [group for snapshot in steps[back].values() for group in snapshot.nodes]
        loads = [group for snapshot in steps[back].values() for group in snapshot.groups]
        yield wire.LoadSample(
            time=end - back * STEP_SECONDS,
            clusters=len(steps[back]),
            cpus=sum(group.cpus for group in nodes),
            available_cpus=sum(
                group.allocated_cpus if group.state in OUT_OF_SERVICE else group.cpus for group in nodes
            ),
            allocated_cpus=sum(group.allocated_cpus for group in nodes),
            gpus=sum(group.gpus for group in nodes),
            allocated_gpus=sum(load.running_gpus for load in loads),
            queued_jobs=sum(load.queued_jobs for load in loads),
            running_jobs=sum(load.running_jobs for load in loads),
        )


def get_job_profiles(
    context: RequestContext, request: wire.GetJobProfilesRequest
) -> wire.GetJobProfilesResponse:
    response = wire.GetJobProfilesResponse(size_bounds=SIZES, wait_bounds=WAITS)
    for (outcome, size, wait), sums in sorted(
        context.books.store.profiles(scope_of(request.selection)).items()
    ):
        response.profiles.add(outcome=outcome, size_class=size, wait_class=wait, **sums._asdict())
    return response


def get_pipeline(context: RequestContext, request: wire.GetPipelineRequest) -> wire.GetPipelineResponse:
    books = context.books
    response = wire.GetPipelineResponse(rerating=is_repricing(books), journal_number=books.policy().number)
    with suppress(UnavailableError):
        response.backlog_batches = context.backlog()
    return response
