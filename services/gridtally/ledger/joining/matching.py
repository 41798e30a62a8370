"""Applies reports to stored runs, and merges the runs that turn out to be the same job."""

from collections.abc import Container, Iterator, Mapping, Sequence
from copy import deepcopy

from gridtally.ledger.joining.identity import (
    distance,
    has_incomplete_identity,
    is_misdated_copy,
    is_same_run,
    names_of,
)
from gridtally.ledger.joining.sacct_windows import CLOCK_CHANGES
from gridtally.ledger.pricing.intervals import SLACK_SECONDS
from gridtally.ledger.pricing.pricer import Pricer, keys_of
from gridtally.ledger.runs import revised
from gridtally_probe.reading import run_key
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import UsageRecord


def match_reports(
    pricer: Pricer, stored: Mapping[str, Run], reports: Mapping[str, Sequence[Run]], booked: Container[str]
) -> dict[str, Run]:
    """Returns what to store under each key: a run, or a pointer to the run that took over its reports.

    `stored` has the runs under the reports' keys, and those that share a job id with them. `booked` has the
    keys of the runs that an operator may have seen. A run that does not change stays the same object.
    """
    runs = {key: run for key, run in stored.items() if not run.joined_to}
    for key, new in reports.items():
        if key in runs:
            runs[key] = revised(pricer, runs[key], new)
        elif new:
            runs[key] = revised(pricer, new[0], new[1:])
    pointers: dict[str, Run] = {}

    def move(*keys: str) -> None:
        parts = {key: runs.pop(key) for key in keys}
        first, *others = parts.values()
        run = revised(pricer, first, others)
        while (home := run_key(run.record)) in runs:
            parts[home] = runs.pop(home)
            run = revised(pricer, run, [parts[home]])
        runs[home] = run
        pointers.update({key: _pointer(key, stored.get(key, part)) for key, part in parts.items()})
        pointers.pop(home, None)

    # Only a join of several reports, or the void of one, can have changed a run's identity.
    for key in [key for key, run in runs.items() if run.other_keys]:
        if key in runs and run_key(runs[key].record) != key:
            move(key)
    while pairs := sorted(_same_runs(pricer, runs, booked)):
        moved: set[str] = set()
        for _, *keys in pairs:
            if moved.isdisjoint(keys) and all(key in runs for key in keys):
                moved.update(keys)
                move(*keys)
    for home, run in runs.items() if pointers else ():
        for key in pointers.keys() & run.other_keys:
            pointers[key].joined_to = home
    return runs | pointers


def _same_runs(
    pricer: Pricer, runs: Mapping[str, Run], booked: Container[str]
) -> Iterator[tuple[int, str, str]]:
    """Yields the distance and the two keys of each pair of runs that are the same job."""
    namesakes: dict[str, list[str]] = {}
    for key, run in runs.items():
        for name in names_of(run.record):
            namesakes.setdefault(name, []).append(key)
    for keys in namesakes.values():
        for key, other_key in _same_among(keys, runs) if len(keys) > 1 else ():
            one, other = runs[key], runs[other_key]
            if _may_take_in(pricer, one, other, booked) and _may_take_in(pricer, other, one, booked):
                yield distance(one.record, other.record), key, other_key


def _same_among(keys: list[str], runs: Mapping[str, Run]) -> Iterator[tuple[str, str]]:
    """A periodic job has thousands of runs under one id, so only those near in time are compared."""
    if len(keys) == 2 and is_misdated_copy(runs[keys[0]].record, runs[keys[1]].record):
        yield keys[0], keys[1]
    incomplete = {key for key in keys if has_incomplete_identity(runs[key].record)}
    for key in keys if incomplete else ():
        # It has been joined to this run before, whatever either has learnt since.
        yield from ((key, earlier_key) for earlier_key in incomplete.intersection(runs[key].other_keys))
    spans = sorted((*span_of(runs[key].record), key) for key in keys) if incomplete else []
    for index, (_, end, key) in enumerate(spans):
        for later in range(index + 1, len(spans)):
            start, _, other_key = spans[later]
            if start > end + max(CLOCK_CHANGES) + SLACK_SECONDS:
                break
            is_open = key in incomplete or other_key in incomplete
            if is_open and is_same_run(runs[key].record, runs[other_key].record):
                yield key, other_key


def span_of(record: UsageRecord) -> tuple[int, int]:
    """Returns the earliest and the latest time in a record."""
    submit, attempts = record.submit_time, record.attempts
    return min(submit, attempts[0].start_time), max(submit, attempts[-1].end_time)


def _may_take_in(pricer: Pricer, run: Run, other: Run, booked: Container[str]) -> bool:
    """A void run must not swallow a charged one: it may have been voided for being its duplicate.

    But if an operator voided the job itself, a new report of it does not bring it back.
    """
    if not run.price.void:
        return True
    entry = pricer.policy.void_of(keys_of(run))
    return bool(entry and entry.change.kind == "void") and not any(key in booked for key in keys_of(other))


def _pointer(key: str, run: Run) -> Run:
    """Returns what stays under the old key of a merged run. It names nobody, so erasures can skip it."""
    if run.joined_to:
        return deepcopy(run)
    site, cluster, local_id, submit_time = key.split("/")
    record = UsageRecord(
        site=site,
        cluster=cluster,
        local_id=local_id,
        submit_time=int(submit_time),
        job_id=run.record.job_id,
        scheduler=run.record.scheduler,
        attempts=[{"start_time": int(submit_time), "end_time": int(submit_time)}],
    )
    return Run(record=record, price={"void": True})
