"""Keeps the size of each cluster from its snapshots, and adds up the CPU and GPU seconds that it offered."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import pairwise, takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from more_itertools import map_reduce

from gridtally.ledger.books import Books
from gridtally.ledger.documents import DocKind
from gridtally.ledger.journal.entries import SourceRetired
from gridtally.ledger.scope import Scope
from gridtally.values.capacity import Capacity, total_capacity
from gridtally.values.days import cut_into_days, day_date, day_of
from gridtally_probe.wire.usage_pb2 import Snapshot

MAX_SILENT_DAYS = 31
"""A cluster keeps its last size for this long after its probe falls silent. Then its size is unknown."""
MAX_SIZE = 10**9
POOL_HOSTS = 5
Place = tuple[str, str]
"""This is a site and a cluster."""


class Size(NamedTuple):
    """This is what is installed, whether or not it is in service."""

    owned: tuple[tuple[str, int, int], ...]
    """Each owner of slots comes with its CPUs and GPUs. The owner is empty for the rest."""
    pool_hosts: tuple[str, ...]
    """Every schedd of an HTCondor pool reports the whole pool, which is recognised by its first hosts."""


Readings = list[tuple[Size, list[int]]]
"""Each size comes with the times at which it was seen. Only an hour's first snapshot counts."""

SIZES = DocKind[Readings](
    "cluster-size", lambda body: msgspec.json.decode(body, type=Readings), msgspec.json.encode
)
"""There is one of these for each DAY/SITE/CLUSTER, by the days of UTC."""


def note_sizes(books: Books, snapshots: Iterable[Snapshot]) -> None:
    """Records the clusters' sizes. Snapshots may come in any order, and more than once."""
    arrived = map_reduce(
        (snapshot for snapshot in snapshots if snapshot.nodes),
        lambda snapshot: f"{snapshot.time // 86_400:07}/{snapshot.site}/{snapshot.cluster}",
        lambda snapshot: (snapshot.time, _size(snapshot)),
    )

    def joined(name: str, known: Readings | None) -> Readings:
        readings = [*arrived[name], *((time, size) for size, times in known or () for time in times)]
        hourly = {time // 3600: (time, size) for time, size in sorted(readings, reverse=True)}
        return list(map_reduce(sorted(hourly.values()), lambda pair: pair[1], lambda pair: pair[0]).items())

    SIZES.update_many(books.store, arrived, joined)


def _size(snapshot: Snapshot) -> Size:
    cpus, gpus = Counter[str](), Counter[str]()
    for group in snapshot.nodes:
        cpus[group.owner] += min(max(group.cpus, 0), MAX_SIZE)
        gpus[group.owner] += min(max(group.gpus, 0), MAX_SIZE)
    hosts = {host for group in snapshot.nodes if not group.partition for host in group.hosts.split(",")}
    owned = tuple((owner, cpus[owner], gpus[owner]) for owner in sorted(cpus))
    return Size(owned, tuple(sorted(hosts - {""})[:POOL_HOSTS]))


def daily_owned_capacity(books: Books, scope: Scope) -> dict[int, dict[str, Capacity]]:
    """Returns each day's capacity by the owner of the slots, of those clusters whose size is known."""
    return {
        day: map_reduce(
            _once_for_each_pool(clusters.values()), lambda pair: pair[0], lambda pair: pair[1], total_capacity
        )
        for day, clusters in _cluster_days(books, scope, {}).items()
    }


class Capacities:
    """Knows what the scope's clusters offered on each of its days, and today until now.

    `known_until` ends a cluster's capacity where its usage ends, lest missing usage pass for idling.
    """

    def __init__(self, books: Books, scope: Scope, known_until: Mapping[Place, int]) -> None:
        self.days = _cluster_days(books, scope, known_until)

    def by_day(self, site: str | None, cluster: str | None) -> dict[int, Capacity]:
        """None stands for all sites, or all clusters. A day is left out if none of their sizes is known."""
        chosen = {
            day: [
                own
                for place, own in clusters.items()
                if site in (None, place[0]) and cluster in (None, place[1])
            ]
            for day, clusters in self.days.items()
        }
        return {
            day: total_capacity(part for _, part in _once_for_each_pool(clusters))
            for day, clusters in chosen.items()
            if clusters
        }

    def covers(self, day: int, site: str, cluster: str, kind: str) -> bool:
        """Says whether such jobs ran on this capacity. Often only one schedd of a pool reports its slots."""
        known = self.days.get(day, {})
        return (site, cluster) in known or (
            kind in ("htcondor", "vm")
            and any(place[0] == site and own[-1].size.pool_hosts for place, own in known.items())
        )


def midnight(day: int, zone: ZoneInfo) -> int:
    """Returns the first second of the day."""
    return int(datetime.combine(day_date(day), datetime.min.time(), zone).timestamp())


class _Interval(NamedTuple):
    """A cluster had this size for so many seconds of one day."""

    seen_time: int
    size: Size
    seconds: int


def _cluster_days(
    books: Books, scope: Scope, known_until: Mapping[Place, int]
) -> dict[int, dict[Place, list[_Interval]]]:
    policy, now = books.policy(), books.now()
    readings = defaultdict[Place, list[tuple[int, Size | None]]](list)
    stored = SIZES.items(books.store, after=f"{max(scope.first_day - MAX_SILENT_DAYS - 2, 0):07}")
    for name, sizes in takewhile(lambda doc: int(doc[0][:7]) <= scope.last_day + 1, stored):
        _, site, cluster = name.split("/", 2)
        if site in (scope.sites or [site]) and cluster in (scope.clusters or [cluster]):
            seen = [(time, size) for size, times in sizes for time in times]
            # If the size did not change all day, the readings in between add nothing.
            readings[site, cluster] += seen[:1] + seen[1:][-1:] if len(sizes) == 1 else seen
    for entry, retired in policy.entries_of(SourceRetired):
        if (retired.site, retired.cluster) in readings:
            readings[retired.site, retired.cluster].append((entry.time, None))
    days = defaultdict[int, dict[Place, list[_Interval]]](dict)
    for (site, cluster), own in readings.items():
        own.sort(key=lambda reading: reading[0])
        for day, interval in _intervals(own, policy.zone(site), known_until.get((site, cluster), now)):
            if scope.first_day <= day <= scope.last_day:
                days[day].setdefault((site, cluster), []).append(interval)
    return days


def _intervals(
    readings: Sequence[tuple[int, Size | None]], zone: ZoneInfo, now: int
) -> Iterator[tuple[int, _Interval]]:
    """A size lasts until the next reading. Usage is known by whole days, so the sizes cover whole days."""
    covered_until = 0
    for (time, size), (next_time, next_size) in pairwise([*readings, (now, None)]):
        if size:
            start = max(midnight(day_of(time, zone), zone), covered_until)
            # A retired cluster counts to the end of that day.
            end = next_time if next_size else midnight(day_of(next_time, zone) + 1, zone)
            covered_until = min(end, now, midnight(day_of(time, zone) + MAX_SILENT_DAYS + 1, zone))
            for day, seconds in cut_into_days(start, covered_until, zone) if start < covered_until else ():
                yield day, _Interval(time, size, seconds)


def _once_for_each_pool(clusters: Iterable[list[_Interval]]) -> Iterator[tuple[str, Capacity]]:
    """Yields one day's capacity with its owners. Of a pool's schedds, the last one heard from counts."""
    counted: set[str] = set()
    for intervals in sorted(clusters, key=lambda intervals: -intervals[-1].seen_time):
        hosts = {host for interval in intervals for host in interval.size.pool_hosts}
        if counted.isdisjoint(hosts):
            counted |= hosts
            for _, size, seconds in intervals:
                yield from (
                    (owner, Capacity(cpus * seconds, gpus * seconds)) for owner, cpus, gpus in size.owned
                )
