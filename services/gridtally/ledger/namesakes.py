"""Finds the stored runs that share a job id with some reports, and so may be the same jobs."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from operator import attrgetter

from gridtally.ledger.joining.identity import MAX_ZONE_SHIFT, searched_ids
from gridtally.ledger.packed_runs import PackedRun
from gridtally.ledger.store import Store


def namesakes_of(store: Store, runs: Sequence[PackedRun]) -> set[str]:
    """Returns their keys, which may include those of the runs themselves."""
    # Runs with certain keys are never joined to each other, and most books have no others.
    are_certain = not _has_uncertain_keys(runs)
    if not runs or (are_certain and not store.may_have_uncertain_keys()):
        return set()
    shapes, rows = {run.shape for run in runs}, [run.row for run in runs]
    earliest = min(
        *(shape.earlier_start_time for shape in shapes if shape.earlier_start_time),
        min([row.submit_time for row in rows]),
        min([row.start_time for row in rows]),
    )
    search = partial(
        store.keys_of_jobs,
        {shape.site for shape in shapes},
        {name for run in runs for name in ids_of(run)},
        (earliest - MAX_ZONE_SHIFT) // 86_400 - 1,
    )
    if are_certain and not search(only_uncertain=True):
        return set()
    latest = max([max(row.submit_time, row.end_time) for row in rows]) + MAX_ZONE_SHIFT
    return {key for key in search() if int(key.rpartition("/")[2]) <= latest}


def keys_with_namesakes(
    store: Store, reports: Sequence[PackedRun], companions: Collection[PackedRun] = ()
) -> set[str]:
    """Returns the keys of the reports that may be the same job as a run or a report with another key."""
    namesakes = namesakes_of(store, reports)
    strangers = namesakes and namesakes.difference([report.key for report in companions or reports])
    shared = {name for stored in store.get_runs(strangers).values() for name in ids_of(stored.run)}
    if _has_uncertain_keys(reports):
        counts = Counter([name for report in reports for name in set(ids_of(report))])
        shared.update(name for name, count in counts.items() if count > 1)
    return {report.key for report in reports if not shared.isdisjoint(ids_of(report))} if shared else set()


def repeated_keys(reports: Sequence[PackedRun]) -> set[str]:
    counts = Counter(map(attrgetter("key"), reports))
    return {key for key, count in counts.items() if count > 1} if len(counts) < len(reports) else set()


def ids_of(run: PackedRun) -> tuple[str, str]:
    return searched_ids(run.row.job_id, run.row.local_id, is_slurm=run.shape.is_slurm)


def _has_uncertain_keys(runs: Sequence[PackedRun]) -> bool:
    return any(map(attrgetter("shape.has_uncertain_key"), runs))
