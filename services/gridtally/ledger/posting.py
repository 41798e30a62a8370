"""The one way in which runs are written: read, recognise and join, price, compare-and-set, settle."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from gridtally.ledger.books import Books
from gridtally.ledger.joining.identity import MAX_ZONE_SHIFT, searched_ids
from gridtally.ledger.joining.matching import match_reports, span_of
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.store import RunWrite, Store, StoredRun
from gridtally.ledger.totals.daily import touched_days
from gridtally_probe.wire.charges_pb2 import Run

Reports = Mapping[str, Sequence[Run]]
"""By key. A key without reports asks for its run to be brought in line with the journal."""


class Revision(NamedTuple):
    """What a key held, and holds now. Either may be a pointer to another run."""

    before: Run | None
    after: Run


def update(books: Books, reports: Reports) -> dict[str, Revision]:
    """Brings the runs with these keys, and any other runs of the same jobs, up to date.

    A crash at any line is mended by calling it again with the same reports.
    """
    store = books.store
    with store.transaction():
        revisions = write(store, books.pricer, reports)
        # From all runs, written or not: after a crash, a replay finds the runs right and the totals wrong.
        days = touched_days(*[after for _, after in revisions.values()])
        store.settle(days)
        books.alerts.review_days(books, days)
    return revisions


def dry_run(books: Books, reports: Reports) -> dict[str, Revision]:
    """What `update` would return."""
    held = _read(books.store, reports, reports.keys())
    return _revisions(books.pricer(), held, reports)


def write(
    store: Store, head_pricer: Callable[[], Pricer], reports: Reports, *, were_booked: bool = False
) -> dict[str, Revision]:
    """Writes the runs, and leaves their totals to the caller. `were_booked` is for a backup's runs."""
    done: dict[str, Revision] = {}
    keys = set(reports)
    while True:
        held = _read(store, reports, keys)
        # A decision may name a key whose run has since been joined to another.
        moved = {held[key].run.joined_to for key, own in reports.items() if not own and key in held}
        if moved := moved.difference(reports, [""]):
            reports = {**reports, **dict.fromkeys(moved, ())}
            keys |= moved
            continue
        # After the runs, so that none of them was priced by a later entry than this knows.
        pricer = head_pricer()
        revisions = _revisions(pricer, held, reports, were_booked)
        unwritten = _put(store, held, revisions)
        for key, revision in revisions.items():
            if key not in unwritten:
                done[key] = Revision(done[key].before, revision.after) if key in done else revision
        # Another writer may have stored the same job under another key meanwhile. Each looks after it
        # has written, so at least one of the two sees the other.
        news = [after for before, after in revisions.values() if not before or before.record != after.record]
        keys.update(held, revisions)
        unseen = _namesakes(store, news) - keys
        # The re-rating for an entry made meanwhile may have passed these runs already.
        if not unwritten and not unseen and head_pricer() is pricer:
            return done
        keys |= unseen


def follow(store: Store, keys: Collection[str]) -> dict[str, Run]:
    """The run that each key stands for today, also if it has been joined to another."""
    runs = {key: held.run for key, held in store.get_runs(keys).items()}
    if targets := {run.joined_to for run in runs.values()} - {""}:
        joined = follow(store, targets)
        runs = {key: joined.get(run.joined_to, run) for key, run in runs.items()}
    return runs


def _read(store: Store, reports: Reports, keys: Collection[str]) -> dict[str, StoredRun]:
    held = store.get_runs(keys)
    runs = [*(run for run, _ in held.values()), *(run for own in reports.values() for run in own)]
    if others := _namesakes(store, runs).difference(keys):
        held |= store.get_runs(others)
    return held


def _namesakes(store: Store, runs: Iterable[Run]) -> set[str]:
    """The keys of the held runs that share a job id with one of these, at about their time."""
    records = [run.record for run in runs if not run.joined_to]
    if not records:
        return set()
    starts, ends = zip(*map(span_of, records), strict=True)
    keys = store.keys_of_jobs(
        {record.site for record in records},
        searched_ids(records),
        (min(starts) - MAX_ZONE_SHIFT) // 86_400 - 1,
    )
    latest = max(ends) + MAX_ZONE_SHIFT
    return {key for key in keys if int(key.rpartition("/")[2]) <= latest}


def _revisions(
    pricer: Pricer, held: Mapping[str, StoredRun], reports: Reports, were_booked: bool = False
) -> dict[str, Revision]:
    before = {key: run for key, (run, _) in held.items()}
    booked = {*(key for key, run in before.items() if not run.joined_to), *(reports if were_booked else ())}
    after = match_reports(pricer, before, reports, booked)
    # A namesake counts only if it changes, or takes in a report.
    asked = {*reports, *(run.joined_to for run in after.values())}
    return {
        key: Revision(before.get(key), run)
        for key, run in after.items()
        if key in asked or run is not before.get(key)
    }


def _put(store: Store, held: Mapping[str, StoredRun], revisions: Mapping[str, Revision]) -> set[str]:
    """Returns the keys that are not written, because another writer came first."""
    runs: dict[str, Run] = {}
    pointers: dict[str, Run] = {}
    for key, (before, after) in revisions.items():
        if after is not before and after != before:
            (pointers if after.joined_to else runs)[key] = after
    # A run is written even if it is unchanged, which stops a rival from turning it into a pointer too.
    runs |= {pointer.joined_to: revisions[pointer.joined_to].after for pointer in pointers.values()}
    if conflicts := store.put_runs([RunWrite(key, run, held.get(key)) for key, run in runs.items()]):
        return conflicts | pointers.keys()
    # Only now may a run give up its reports.
    return store.put_runs([RunWrite(key, run, held.get(key)) for key, run in pointers.items()])
