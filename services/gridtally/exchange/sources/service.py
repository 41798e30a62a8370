"""Lists and retires probes, and notices probes and clusters that have stopped reporting."""

from collections.abc import Iterator
from itertools import pairwise

from more_itertools import map_reduce

from gridtally.ledger.alerts import raise_alerts
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.heartbeats import local_time, retirements, source_states, stale_warning
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.entries import SourceRetired
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.scope import CHARGED, Scope
from gridtally.values.days import LAST_DAY, day_of, day_text, days_of, month_before
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire.admin_pb2 import RetireSourceRequest, RetireSourceResponse
from gridtally_probe.wire.alerts_pb2 import Alert
from gridtally_probe.wire.query_pb2 import ListSourcesRequest, ListSourcesResponse

LONGEST_PAUSE_DAYS = 7
STEADY_DAYS = 10
"""A cluster on which jobs ended on this many days is expected to get new ones every week."""
LATEST_RUNS = 2000

Cluster = tuple[str, str]
"""A cluster is identified by its site and its name."""


def stopped_clusters(books: Books, policy: Policy, month: str) -> Iterator[tuple[Cluster, int]]:
    """Yields the clusters whose usage stops before the month's end, with their last day of usage.

    A pause that the cluster has made before, such as a weekend, is not a stop. A cluster that had no usage in
    the two months before either is ignored.
    """
    last_day = days_of(month)[-1]
    first_day = days_of(month_before(month_before(month))).start
    totals = books.store.totals(Scope(first_day=first_day, last_day=last_day), ["site", "cluster", "day"])
    busy_days = map_reduce(totals, lambda key: (str(key[0]), str(key[1])), lambda key: int(key[2]), sorted)
    for cluster, days in sorted(busy_days.items()):
        if not any(totals[*cluster, day].runs or totals[*cluster, day].cpu_seconds for day in days):
            continue  # Storage is charged as a cluster without jobs.
        usual_pause = max((later - earlier - 1 for earlier, later in pairwise(days)), default=0)
        day = days[-1]
        has_stopped = last_day - day > min(usual_pause, LONGEST_PAUSE_DAYS) and not has_usage_after(
            books, policy, cluster, last_day
        )
        if not has_stopped and sum(1 for day in days if totals[*cluster, day].runs) >= STEADY_DAYS:
            # `sacct -E` shows the long jobs of its period to their end, and none that came later.
            day = _last_submit_day(books, policy, cluster)
            has_stopped = last_day - day > LONGEST_PAUSE_DAYS
        if has_stopped and not is_retired(books, policy, cluster):
            yield cluster, day


def _last_submit_day(books: Books, policy: Policy, cluster: Cluster) -> int:
    site, name = cluster
    zone = policy.zone(site)
    scope = Scope(sites=(site,), clusters=(name,), last_day=day_of(books.now(), zone), standing=CHARGED)
    runs = books.store.find_runs(scope, LATEST_RUNS)
    return max((day_of(run.record.submit_time, zone) for run in runs), default=LAST_DAY)


def is_retired(books: Books, policy: Policy, cluster: Cluster) -> bool:
    """Tells whether the cluster was retired and has had no usage since that day."""
    entry = retirements(policy).get(cluster)
    if entry is None:
        return False
    return not has_usage_after(books, policy, cluster, day_of(entry.time, policy.zone(cluster[0])))


def has_usage_after(books: Books, policy: Policy, cluster: Cluster, day: int) -> bool:
    """Tells whether the cluster has usage after the day. Jobs that are dated in the future do not count."""
    site, name = cluster
    today = day_of(books.now(), policy.zone(site))
    scope = Scope(sites=(site,), clusters=(name,), first_day=day + 1, last_day=today)
    return day < today and bool(books.store.totals(scope, ["site"]))


def raise_source_alerts(books: Books) -> None:
    """Raises one alert for every silence of a probe, and for every gap in its records."""
    policy = books.policy()
    alerts = []
    for source in source_states(books, policy):
        heartbeat = source.heartbeat
        name = f"{heartbeat.site}/{heartbeat.cluster}"
        events = [
            (
                "gap",
                f"{gap.start_time}-{gap.end_time}",
                gap.end_time,
                f"source {name} lost records from {local_time(policy, heartbeat, gap.start_time)} "
                f"to {local_time(policy, heartbeat, gap.end_time)}: {gap.cause}",
            )
            for gap in heartbeat.gaps
        ]
        if source.state == "silent":
            warning = stale_warning(policy, source) or ""
            events.append(("silent-source", str(heartbeat.sent_time), heartbeat.sent_time, warning))
        alerts += [
            Alert(
                id=f"{kind}/{name}/{event_id}",
                kind=kind,
                site=heartbeat.site,
                date=day_text(day_of(time, policy.zone(heartbeat.site))),
                message=message,
            )
            for kind, event_id, time, message in events
        ]
    raise_alerts(books, alerts)


def list_sources(context: RequestContext, request: ListSourcesRequest) -> ListSourcesResponse:
    policy = context.books.policy()
    live = source_states(context.books, policy)
    return ListSourcesResponse(
        sources=live, warnings=filter(None, (stale_warning(policy, source) for source in live))
    )


def retire_source(context: RequestContext, request: RetireSourceRequest) -> RetireSourceResponse:
    books, cluster = context.books, (request.site, request.cluster)

    def plan(policy: Policy) -> SourceRetired | str:
        states = {
            (source.heartbeat.site, source.heartbeat.cluster): source.state for source in source_states(books)
        }
        scope = Scope(sites=(request.site,), clusters=(request.cluster,))
        if cluster not in states and not books.store.totals(scope, ["site"]):
            raise NotFoundError(f"there is no source or cluster {request.site}/{request.cluster}")
        if states.get(cluster, "retired") == "retired" and is_retired(books, policy, cluster):
            return "retired already"
        return SourceRetired(site=request.site, cluster=request.cluster)

    return RetireSourceResponse(outcome=append_entry(context, request.decision, plan, needs_reason=True))
