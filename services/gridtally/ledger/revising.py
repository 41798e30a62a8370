"""Joins reports with the stored runs of the same jobs, prices the results, and writes them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from gridtally.ledger.books import Books
from gridtally.ledger.joining.matching import match_reports
from gridtally.ledger.namesakes import namesakes_of
from gridtally.ledger.packed_runs import PackedRun, pack_run, unpack_run
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.store import RunWrite, Store, StoredRun
from gridtally.ledger.totals.run_totals import touched_days
from gridtally_probe.wire.charges_pb2 import Run

Reports = Mapping[str, Sequence[Run]]
"""Each key has its new reports. A key without any asks for its run to be brought in line with the journal."""


class Revision(NamedTuple):
    """This is what was stored under a key, and what is now. Either may be a pointer to another run."""

    before: Run | None
    after: Run
    packed: PackedRun
    """This is `after` once more."""


def update(books: Books, reports: Reports) -> dict[str, Revision]:
    """Brings the runs with these keys, and any other runs of the same jobs, up to date."""
    with books.store.transaction():
        revisions = revise_runs(books.store, books.pricer, reports)
        books.settle(touched_days(revision.packed for revision in revisions.values()))
    return revisions


def preview_revisions(books: Books, reports: Reports) -> dict[str, Revision]:
    """Returns what `revise_runs` would, and writes nothing."""
    stored = _read(books.store, reports, reports.keys())
    return _revisions(books.pricer(), stored, reports)


def revise_runs(
    store: Store, head_pricer: Callable[[], Pricer], reports: Reports, *, were_booked: bool = False
) -> dict[str, Revision]:
    """Writes the runs, and leaves their totals to the caller. `were_booked` is for a backup's runs."""
    done: dict[str, Revision] = {}
    keys = set(reports)
    while keys:
        stored = _read(store, reports, keys)
        # A decision may name a key whose run has since been joined to another.
        pointers = [stored[key].run for key in reports if not reports[key] and key in stored]
        targets = {unpack_run(run).joined_to for run in pointers if run.history.is_pointer}
        if targets := targets.difference(reports):
            reports = {**reports, **dict.fromkeys(targets, ())}
            keys |= targets
            continue
        # The journal is read after the runs, so that none of them was priced by an entry that it lacks.
        pricer = head_pricer()
        revisions = _revisions(pricer, stored, reports, were_booked)
        unwritten = _write(store, stored, revisions)
        for key, revision in revisions.items():
            if key not in unwritten:
                done[key] = revision._replace(before=done[key].before) if key in done else revision
        # Another writer may have stored the same job under another key meanwhile. Each looks after it
        # has written, so at least one of the two sees the other.
        news = [
            run for before, after, run in revisions.values() if not before or before.record != after.record
        ]
        keys.update(stored, revisions)
        unseen = _namesakes(store, news) - keys
        # The repricing for an entry made meanwhile may have passed these runs already.
        if not unwritten and not unseen and head_pricer() is pricer:
            break
        keys |= unseen
    return done


def follow(store: Store, keys: Collection[str]) -> dict[str, Run]:
    """Returns the run that each key stands for today, even if it has been joined to another."""
    runs = {key: unpack_run(stored.run) for key, stored in store.get_runs(keys).items()}
    if targets := {run.joined_to for run in runs.values()} - {""}:
        joined = follow(store, targets)
        runs = {key: joined.get(run.joined_to, run) for key, run in runs.items()}
    return runs


def _read(store: Store, reports: Reports, keys: Collection[str]) -> dict[str, StoredRun]:
    stored = store.get_runs(keys)
    runs = [known.run for known in stored.values()]
    runs += [pack_run(report) for of_job in reports.values() for report in of_job]
    if others := _namesakes(store, runs).difference(keys):
        stored |= store.get_runs(others)
    return stored


def _namesakes(store: Store, runs: Iterable[PackedRun]) -> set[str]:
    return namesakes_of(store, [run for run in runs if not run.history.is_pointer])


def _revisions(
    pricer: Pricer, stored: Mapping[str, StoredRun], reports: Reports, were_booked: bool = False
) -> dict[str, Revision]:
    before = {key: unpack_run(known.run) for key, known in stored.items()}
    booked = {*(key for key, run in before.items() if not run.joined_to), *(reports if were_booked else ())}
    after = match_reports(pricer, before, reports, booked)
    # A namesake counts only if it changes, or takes in a report.
    asked = {*reports, *(run.joined_to for run in after.values())}
    return {
        key: Revision(before.get(key), run, stored[key].run if run is before.get(key) else pack_run(run))
        for key, run in after.items()
        if key in asked or run is not before.get(key)
    }


def _write(store: Store, stored: Mapping[str, StoredRun], revisions: Mapping[str, Revision]) -> set[str]:
    """Returns the keys that are not written, because another writer came first."""

    def put(keys: set[str]) -> set[str]:
        return store.put_runs([RunWrite(revisions[key].packed, stored.get(key)) for key in sorted(keys)])

    changed = {
        key for key, (before, after, _) in revisions.items() if after is not before and after != before
    }
    pointers = {key for key in changed if revisions[key].after.joined_to}
    # A pointer's target is written even if it is unchanged. That stops a rival from making it a pointer too.
    if conflicts := put((changed - pointers) | {revisions[key].after.joined_to for key in pointers}):
        return conflicts | pointers
    # Only now may a run give up its reports.
    return put(pointers)
