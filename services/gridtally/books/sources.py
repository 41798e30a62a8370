"""Live probes: their heartbeats and snapshots, and whether their usage can be trusted to be complete."""

from collections.abc import Iterator
from datetime import datetime

from gridtally.books.alerts import raise_alerts
from gridtally.books.books import Books, Call
from gridtally.books.doc_kinds import message_kind
from gridtally.books.file_clusters import is_retired
from gridtally.books.journal import decide
from gridtally.books.progress import PROGRESS, read_note
from gridtally.books.store import SOURCE, Doc
from gridtally.core.days import day_of, day_text
from gridtally.core.entries import SourceRetired
from gridtally.core.policy import Policy
from gridtally.core.scope import Scope
from gridtally.core.soundness import EARLIEST_TIME, LATEST_TIME
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire.admin_pb2 import RetireSourceRequest, RetireSourceResponse
from gridtally_probe.wire.alerts_pb2 import Alert
from gridtally_probe.wire.query_pb2 import ListSourcesRequest, ListSourcesResponse, SourceInfo
from gridtally_probe.wire.usage_pb2 import Heartbeat, Snapshot

HEARTBEATS = message_kind(SOURCE, Heartbeat)
SNAPSHOT = "snapshot"
"""Ids sort by time; tagged SITE/CLUSTER."""
FULL_SNAPSHOT_SECONDS = 35 * 86_400
MISSED_HEARTBEATS = 3
BEHIND_SECONDS = 3600
MAX_GAPS = 1000


def note_heartbeat(books: Books, heartbeat: Heartbeat) -> None:
    """Heartbeats come in any order: the latest stands, with the gaps of all."""
    if not EARLIEST_TIME <= heartbeat.sent_time <= LATEST_TIME:
        return
    name = f"{heartbeat.site}/{heartbeat.cluster}"

    def joined(known: Heartbeat | None) -> Heartbeat:
        known = known or Heartbeat()
        latest = Heartbeat()
        latest.CopyFrom(max(heartbeat, known, key=lambda each: (each.sent_time, each.complete_until)))
        latest.complete_until = max(min(latest.complete_until, latest.sent_time), 0)
        gaps = {
            (gap.start_time, gap.end_time): gap
            for gap in (*known.gaps, *heartbeat.gaps)
            if 0 <= gap.start_time <= LATEST_TIME and 0 <= gap.end_time <= LATEST_TIME
        }
        del latest.gaps[:]
        latest.gaps.extend(gaps[key] for key in sorted(gaps)[-MAX_GAPS:])
        return latest

    HEARTBEATS.update(books.store, name, joined)


def note_snapshot(books: Books, snapshot: Snapshot) -> None:
    if EARLIEST_TIME <= snapshot.time <= LATEST_TIME:
        name = f"{snapshot.site}/{snapshot.cluster}"
        books.store.put(SNAPSHOT, [Doc(f"{snapshot.time:012}/{name}", snapshot.SerializeToString(), name)])


def snapshots_since(books: Books, time: int) -> Iterator[Snapshot]:
    return (Snapshot.FromString(doc.body) for doc in books.store.scan(SNAPSHOT, after=f"{time:012}"))


def thin_snapshots(books: Books) -> None:
    """Of old snapshots, each cluster keeps the first of each hour."""
    until = (books.now() - FULL_SNAPSHOT_SECONDS) // 3600 * 3600
    mark = read_note(books.store, "snapshots", b"0")
    hours, surplus, reached = set(), [], until
    for number, doc in enumerate(books.store.scan(SNAPSHOT, after=f"{int(mark.body):012}")):
        hour = int(doc.id.partition("/")[0]) // 3600 * 3600
        if hour >= until or (number >= 20_000 and hour > int(mark.body)):
            reached = min(hour, until)
            break
        if (hour, doc.tag) in hours:
            surplus.append(doc.id)
        hours.add((hour, doc.tag))
    books.store.delete(SNAPSHOT, surplus)
    books.store.put(PROGRESS, [mark._replace(body=b"%d" % reached)])


def sources(books: Books, policy: Policy | None = None) -> list[SourceInfo]:
    policy, now = policy or books.policy(), books.now()
    heartbeats = list(HEARTBEATS.values(books.store))
    return [SourceInfo(heartbeat=each, state=_state(policy, each, now)) for each in heartbeats]


def _state(policy: Policy, heartbeat: Heartbeat, now: int) -> str:
    retired = policy.retired.get((heartbeat.site, heartbeat.cluster))
    if retired and retired.time >= heartbeat.sent_time:
        return "retired"
    patience = MISSED_HEARTBEATS * max(heartbeat.interval_seconds, 1)
    if now - heartbeat.sent_time > patience:
        return "silent"
    return "behind" if now - heartbeat.complete_until > BEHIND_SECONDS + patience else "live"


def staleness(policy: Policy, source: SourceInfo) -> str | None:
    beat = source.heartbeat
    if source.state not in ("silent", "behind"):
        return None
    cause = f"silent since {_clock(policy, beat, beat.sent_time)}" if source.state == "silent" else "behind"
    until = f"after {_clock(policy, beat, beat.complete_until)} " if beat.complete_until else ""
    problems = f" ({'; '.join(beat.problems)})" if beat.problems else ""
    return f"source {beat.site}/{beat.cluster} is stale, {cause}: usage {until}may be missing{problems}"


def _clock(policy: Policy, heartbeat: Heartbeat, time: int) -> str:
    return f"{datetime.fromtimestamp(time, policy.zone(heartbeat.site)):%Y-%m-%d %H:%M %Z}"


def review_sources(books: Books) -> None:
    """One alert for each silence, and for each gap."""
    policy = books.policy()
    alerts = []
    for source in sources(books, policy):
        beat = source.heartbeat
        name = f"{beat.site}/{beat.cluster}"
        news = [
            (
                "gap",
                f"{gap.start_time}-{gap.end_time}",
                gap.end_time,
                f"source {name} lost records from {_clock(policy, beat, gap.start_time)} "
                f"to {_clock(policy, beat, gap.end_time)}: {gap.cause}",
            )
            for gap in beat.gaps
        ]
        if source.state == "silent":
            news.append(
                ("silent-source", str(beat.sent_time), beat.sent_time, staleness(policy, source) or "")
            )
        alerts += [
            Alert(
                id=f"{kind}/{name}/{which}",
                kind=kind,
                site=beat.site,
                date=day_text(day_of(time, policy.zone(beat.site))),
                message=message,
            )
            for kind, which, time, message in news
        ]
    raise_alerts(books, alerts)


def list_sources(call: Call, request: ListSourcesRequest) -> ListSourcesResponse:
    policy = call.books.policy()
    live = sources(call.books, policy)
    return ListSourcesResponse(
        sources=live, warnings=filter(None, (staleness(policy, source) for source in live))
    )


def retire_source(call: Call, request: RetireSourceRequest) -> RetireSourceResponse:
    books, cluster = call.books, (request.site, request.cluster)

    def plan(policy: Policy) -> SourceRetired | str:
        states = {
            (source.heartbeat.site, source.heartbeat.cluster): source.state for source in sources(books)
        }
        scope = Scope(sites=(request.site,), clusters=(request.cluster,))
        if cluster not in states and not books.store.totals(scope, ["site"]):
            raise NotFoundError(f"there is no source or cluster {request.site}/{request.cluster}")
        if states.get(cluster, "retired") == "retired" and is_retired(books, policy, cluster):
            return "retired already"
        return SourceRetired(site=request.site, cluster=request.cluster)

    return RetireSourceResponse(outcome=decide(call, request.decision, plan, needs_reason=True))
