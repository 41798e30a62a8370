"""Stores the probes' heartbeats and snapshots, and says whether each probe's usage is up to date."""

from collections.abc import Iterator
from copy import deepcopy
from datetime import datetime

from gridtally.ledger.books import Books
from gridtally.ledger.documents import message_kind
from gridtally.ledger.intake.capacity import note_sizes
from gridtally.ledger.intake.validation import EARLIEST_TIME, LATEST_TIME
from gridtally.ledger.journal.entries import Entry, SourceRetired
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.progress import PROGRESS, read_progress
from gridtally.ledger.store import SOURCE, Doc
from gridtally_probe.wire.query_pb2 import SourceInfo
from gridtally_probe.wire.usage_pb2 import Heartbeat, Snapshot

HEARTBEATS = message_kind(SOURCE, Heartbeat)
SNAPSHOT = "snapshot"
"""The ids of these documents sort by time, and their tag is SITE/CLUSTER."""
FULL_SNAPSHOT_SECONDS = 35 * 86_400
MISSED_HEARTBEATS = 3
BEHIND_SECONDS = 3600
MAX_GAPS = 1000


def store_heartbeat(books: Books, heartbeat: Heartbeat) -> None:
    """Keeps the latest heartbeat of each cluster, in whatever order they arrive, with the gaps of all."""
    if not EARLIEST_TIME <= heartbeat.sent_time <= LATEST_TIME:
        return
    name = f"{heartbeat.site}/{heartbeat.cluster}"

    def joined(known: Heartbeat | None) -> Heartbeat:
        known = known or Heartbeat()
        latest = deepcopy(max(heartbeat, known, key=lambda beat: (beat.sent_time, beat.complete_until)))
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


def store_snapshot(books: Books, snapshot: Snapshot) -> None:
    if EARLIEST_TIME <= snapshot.time <= LATEST_TIME:
        name = f"{snapshot.site}/{snapshot.cluster}"
        books.store.put(SNAPSHOT, [Doc(f"{snapshot.time:012}/{name}", snapshot.SerializeToString(), name)])
        note_sizes(books, [snapshot])


def snapshots_since(books: Books, time: int) -> Iterator[Snapshot]:
    return (Snapshot.FromString(doc.body) for doc in books.store.scan(SNAPSHOT, after=f"{time:012}"))


def thin_snapshots(books: Books) -> None:
    """Deletes old snapshots, except for each cluster's first in each hour."""
    until = (books.now() - FULL_SNAPSHOT_SECONDS) // 3600 * 3600
    cursor = read_progress(books.store, "snapshots", b"0")
    hours, surplus, reached = set(), [], until
    for number, doc in enumerate(books.store.scan(SNAPSHOT, after=f"{int(cursor.body):012}")):
        hour = int(doc.id.partition("/")[0]) // 3600 * 3600
        if hour >= until or (number >= 20_000 and hour > int(cursor.body)):
            reached = min(hour, until)
            break
        if (hour, doc.tag) in hours:
            surplus.append(doc.id)
        hours.add((hour, doc.tag))
    books.store.delete(SNAPSHOT, surplus)
    books.store.put(PROGRESS, [cursor._replace(body=b"%d" % reached)])


def source_states(books: Books, policy: Policy | None = None) -> list[SourceInfo]:
    policy, now = policy or books.policy(), books.now()
    return [
        SourceInfo(heartbeat=beat, state=_state(policy, beat, now)) for beat in HEARTBEATS.values(books.store)
    ]


def _state(policy: Policy, heartbeat: Heartbeat, now: int) -> str:
    retired = retirements(policy).get((heartbeat.site, heartbeat.cluster))
    if retired and retired.time >= heartbeat.sent_time:
        return "retired"
    patience = MISSED_HEARTBEATS * max(heartbeat.interval_seconds, 1)
    if now - heartbeat.sent_time > patience:
        return "silent"
    return "behind" if now - heartbeat.complete_until > BEHIND_SECONDS + patience else "live"


def stale_warning(policy: Policy, source: SourceInfo) -> str | None:
    beat = source.heartbeat
    if source.state not in ("silent", "behind"):
        return None
    cause = (
        f"silent since {local_time(policy, beat, beat.sent_time)}" if source.state == "silent" else "behind"
    )
    until = f"after {local_time(policy, beat, beat.complete_until)} " if beat.complete_until else ""
    problems = f" ({'; '.join(beat.problems)})" if beat.problems else ""
    return f"source {beat.site}/{beat.cluster} is stale, {cause}: usage {until}may be missing{problems}"


def local_time(policy: Policy, heartbeat: Heartbeat, time: int) -> str:
    return f"{datetime.fromtimestamp(time, policy.zone(heartbeat.site)):%Y-%m-%d %H:%M %Z}"


def retirements(policy: Policy) -> dict[tuple[str, str], Entry]:
    """Returns the latest entry that retired each site and cluster."""
    return {(change.site, change.cluster): entry for entry, change in policy.entries_of(SourceRetired)}
