"""How busy the clusters are, how their jobs went, and how far the books lag behind them."""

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

    def chosen(each: Heartbeat | Snapshot) -> bool:
        return each.site in (scope.sites or [each.site]) and each.cluster in (
            scope.clusters or [each.cluster]
        )

    beats = [source.heartbeat.sent_time for source in source_states(books) if chosen(source.heartbeat)]
    end = min(max(beats, default=books.now()), books.now())
    snapshots = [each for each in _recent_snapshots(books, end) if chosen(each)]
    latest = {(each.site, each.cluster): each for each in snapshots}
    return wire.GetClusterLoadResponse(
        latest=[latest[key] for key in sorted(latest)], samples=_samples(snapshots)
    )


def _recent_snapshots(books: Books, end: int) -> list[Snapshot]:
    """Snapshots can only be read forwards, so the last hour's show how far back the limit reaches."""
    hourly = sum(1 for _ in islice(snapshots_since(books, end - 3600), MAX_SNAPSHOTS))
    start = end - min(WINDOW_SECONDS, 3600 * MAX_SNAPSHOTS // (2 * hourly or 1))
    found = islice(snapshots_since(books, start), MAX_SNAPSHOTS)
    return [each for each in found if each.time <= end + STEP_SECONDS]


def _samples(snapshots: list[Snapshot]) -> Iterator[wire.LoadSample]:
    """Each has the last snapshot of every cluster in the half hour before it."""
    if not snapshots:
        return
    end, steps = snapshots[-1].time, defaultdict[int, dict[tuple[str, str], Snapshot]](dict)
    for each in snapshots:
        steps[(end - each.time) // STEP_SECONDS][each.site, each.cluster] = each
    for back in range(max(steps), -1, -1):
        nodes = [group for each in steps[back].values() for group in each.nodes]
        loads = [group for each in steps[back].values() for group in each.groups]
        yield wire.LoadSample(
            time=end - back * STEP_SECONDS,
            clusters=len(steps[back]),
            cpus=sum(each.cpus for each in nodes),
            available_cpus=sum(
                each.allocated_cpus if each.state in OUT_OF_SERVICE else each.cpus for each in nodes
            ),
            allocated_cpus=sum(each.allocated_cpus for each in nodes),
            gpus=sum(each.gpus for each in nodes),
            allocated_gpus=sum(each.running_gpus for each in loads),
            queued_jobs=sum(each.queued_jobs for each in loads),
            running_jobs=sum(each.running_jobs for each in loads),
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
