"""Clusters that no probe vouches for. Only their records can tell whether a month of theirs is complete."""

from collections.abc import Iterator
from itertools import pairwise

from more_itertools import map_reduce

from gridtally.books.books import Books
from gridtally.core.days import LAST_DAY, day_of
from gridtally.core.months import days_of, month_before
from gridtally.core.policy import Policy
from gridtally.core.scope import CHARGED, Scope

LONGEST_PAUSE_DAYS = 7
STEADY_DAYS = 10
"""A cluster on which jobs ended on this many days is expected to get new ones every week."""
LATEST_RUNS = 2000

Cluster = tuple[str, str]
"""Its site and its name."""


def stopped_clusters(books: Books, policy: Policy, month: str) -> Iterator[tuple[Cluster, int]]:
    """Those whose usage stops before the month's end, with its last day.

    A pause that the cluster has made before, such as a weekend, is no stop. One that had no usage in
    the two months before either is not waited for any more.
    """
    last_day = days_of(month)[-1]
    first_day = days_of(month_before(month_before(month))).start
    totals = books.store.totals(Scope(first_day=first_day, last_day=last_day), ["site", "cluster", "day"])
    busy_days = map_reduce(totals, lambda key: (str(key[0]), str(key[1])), lambda key: int(key[2]), sorted)
    for cluster, days in sorted(busy_days.items()):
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
    """Until it has usage of a later day."""
    entry = policy.retired.get(cluster)
    if entry is None:
        return False
    return not has_usage_after(books, policy, cluster, day_of(entry.time, policy.zone(cluster[0])))


def has_usage_after(books: Books, policy: Policy, cluster: Cluster, day: int) -> bool:
    """Up to today: a job that is dated in the future proves nothing."""
    site, name = cluster
    today = day_of(books.now(), policy.zone(site))
    scope = Scope(sites=(site,), clusters=(name,), first_day=day + 1, last_day=today)
    return day < today and bool(books.store.totals(scope, ["site"]))
