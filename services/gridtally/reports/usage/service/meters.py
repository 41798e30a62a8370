"""Counts the readings of nodes of unknown size as energy, if no two jobs were on one node at once.

This gives a first import its energy before any site file names the hardware.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise

from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Store, TotalKey
from gridtally.ledger.totals.daily import Sums
from gridtally.reports.usage.service.tallies import ReadTotals
from gridtally_probe.hostlists import expand_hosts

MAX_RUNS_COMPARED = 5000
MAX_HOSTS_COMPARED = 200_000


def totals_with_unshared_readings(store: Store) -> ReadTotals:
    """The answer depends on the jobs of all projects, so it is only for those who may see them."""
    is_unshared = cache(lambda: _no_node_was_shared(store))

    def read(scope: Scope, by: Sequence[str], measures: Sequence[str]) -> Mapping[TotalKey, Sums]:
        totals = store.totals(scope, by, measures)
        if not (any(sums.whole_node_joules for sums in totals.values()) and is_unshared()):
            return totals
        return {
            key: sums._replace(energy_joules=sums.energy_joules + sums.whole_node_joules, whole_node_joules=0)
            for key, sums in totals.items()
        }

    return read


def _no_node_was_shared(store: Store) -> bool:
    """It is also false if the runs are too many to compare. Without their hosts, a cluster is one node."""
    runs = [stored.run for stored in store.search_runs(Scope(), MAX_RUNS_COMPARED + 1)]
    if len(runs) > MAX_RUNS_COMPARED:
        return False
    metered = [run for run in runs if run.row.energy_joules and run.slices]
    has_hosts = all(run.row.hosts for run in metered)
    times: defaultdict[tuple[str, str, str], list[tuple[int, int]]] = defaultdict(list)
    room = MAX_HOSTS_COMPARED
    for run in metered:
        try:
            hosts = expand_hosts(run.row.hosts) if has_hosts else ("",)
        except ValueError:
            return False
        if (room := room - len(hosts)) < 0:
            return False
        for host in hosts:
            times[run.shape.site, run.shape.cluster, host].append((run.row.start_time, run.row.end_time))
    return all(end <= start for spans in times.values() for (_, end), (start, _) in pairwise(sorted(spans)))
