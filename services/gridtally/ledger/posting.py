"""Writes runs: prices them, stores them with compare-and-set, and settles their totals and alerts.

Most reports are of a new job or repeat a stored one, and `post` writes those in bulk. It leaves the others
to `revising.py`, which works on one message at a time. After a crash at any line, calling the same
function again mends everything.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from more_itertools import map_reduce
from msgspec.structs import replace

from gridtally.ledger.books import Books
from gridtally.ledger.namesakes import has_uncertain_keys, ids_of, namesakes_of
from gridtally.ledger.packed_runs import History, PackedRun, pack_run, unpack_run, with_journal_number
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.pricing.shape_pricer import shape_pricer
from gridtally.ledger.revising import Reports, Revision, revise_runs
from gridtally.ledger.runs import revised
from gridtally.ledger.store import RunWrite, Store, StoredRun
from gridtally.ledger.totals.daily import Touched
from gridtally.ledger.totals.run_totals import touched_days
from gridtally_probe.packing import PackedRecord
from gridtally_probe.wire.charges_pb2 import Run

SAMPLE_STEP = 50
"""If none of every so many reports is stored yet, all are written as new, and only the conflicts are read."""
_price_of = attrgetter("slices", "shape", "first_day", "last_day")


class Posted(NamedTuple):
    """A key that is neither a repeat nor revised is that of a new run."""

    reports: list[PackedRun]
    """These are the records with their prices, in the order in which they were given."""
    repeats: set[str]
    revisions: dict[str, Revision]
    days: Touched


class _Sorted(NamedTuple):
    """Each report is of one of these three kinds. They are listed under their keys."""

    new: dict[str, PackedRun]
    repeats: dict[str, PackedRun]
    """These are the stored runs, each with the report's import added to its history."""
    to_join: set[str]


def post(books: Books, pricer: Pricer, records: Sequence[tuple[PackedRecord, History]]) -> Posted:
    """Prices and writes valid records. The caller must `settle` the days that it returns."""
    store = books.store
    reports, stored = _priced(store, pricer, records)
    with store.transaction():
        new, repeats, to_join = _sort_out(store, pricer, reports, stored)
        writes = [RunWrite(run) for run in new.values()]
        writes += [RunWrite(run, stored[key]) for key, run in repeats.items() if run != stored[key].run]
        conflicts = store.put_runs(writes)
        overtaken = _overtaken(books, pricer, reports, new)
        revisions = revise_runs(store, books.pricer, _by_key(reports, to_join | conflicts | overtaken))
        for key in (new.keys() & revisions.keys()) - conflicts:
            revisions[key] = revisions[key]._replace(before=None)  # What it found there was our own write.
        if revisions:
            _forget_newly_erased(books, pricer, reports)
    written = [*new.values(), *repeats.values(), *(revision.packed for revision in revisions.values())]
    return Posted(reports, set(repeats), revisions, touched_days(written))


def _sort_out(
    store: Store, pricer: Pricer, reports: Sequence[PackedRun], stored: dict[str, StoredRun]
) -> _Sorted:
    ambiguous = _repeated_keys(reports) | _keys_with_namesakes(store, reports)
    alone = {report.key: report for report in reports if report.key not in ambiguous}
    repeats = _repeats(pricer, [known for key, known in stored.items() if key in alone], alone)
    new = {key: report for key, report in alone.items() if key not in stored}
    return _Sorted(new, repeats, ambiguous | (stored.keys() - repeats.keys()))


def _overtaken(
    books: Books, pricer: Pricer, reports: Sequence[PackedRun], new: dict[str, PackedRun]
) -> set[str]:
    """Returns the keys of runs that were out of date as they were written.

    The repricing for a new entry may have passed them, or another writer may have stored the same job under
    another key. Each writer looks after it has written, so at least one of the two sees the other.
    """
    if books.pricer() is not pricer:
        return {report.key for report in reports}
    return _keys_with_namesakes(books.store, list(new.values()), reports)


def _by_key(reports: Sequence[PackedRun], keys: set[str]) -> dict[str, list[Run]]:
    chosen = [report for report in reports if report.key in keys] if keys else []
    return map_reduce(chosen, attrgetter("key"), unpack_run)


def _priced(
    store: Store, pricer: Pricer, records: Sequence[tuple[PackedRecord, History]]
) -> tuple[list[PackedRun], dict[str, StoredRun]]:
    """Also returns the runs that are stored under the records' keys, unless there seem to be none."""
    by_shape = shape_pricer(pricer)
    if not store.stored_keys([by_shape.key_of(one.shape, one.row) for one, _ in records[::SAMPLE_STEP]]):
        return [by_shape.price(one.shape, one.row, history) for one, history in records], {}
    keys = [by_shape.key_of(one.shape, one.row) for one, _ in records]
    reports, stored = [], store.get_runs(keys)
    for key, (record, history) in zip(keys, records, strict=True):
        run = known.run if (known := stored.get(key)) else None
        if (
            run
            and (run.row, run.shape.record) == (record.row, record.shape)
            and run.history.journal_number == pricer.policy.number
            and by_shape.is_plain(run.history)
            and by_shape.is_plain(history)
        ):
            reports.append(replace(run, history=history))  # The same facts and rules give the same price.
        else:
            reports.append(by_shape.price(record.shape, record.row, history))
    return reports, stored


def _forget_newly_erased(books: Books, pricer: Pricer, reports: Sequence[PackedRun]) -> None:
    """An erasure that ended while the reports were priced has missed what writing them left behind."""
    policy = books.policy()
    if len(policy.erasures) > len(pricer.policy.erasures):
        for login in filter(policy.erased.erasures_of, {report.shape.user for report in reports}):
            books.store.forget(login)


def update(books: Books, reports: Reports) -> dict[str, Revision]:
    """Brings the runs with these keys, and any other runs of the same jobs, up to date."""
    with books.store.transaction():
        revisions = revise_runs(books.store, books.pricer, reports)
        settle(books, touched_days(revision.packed for revision in revisions.values()))
    return revisions


def reprice_runs(
    books: Books, runs: Sequence[StoredRun], keys: Iterable[str] = ()
) -> list[tuple[PackedRun, PackedRun]]:
    """Prices runs at the journal's head, and also those with these keys. Returns each before and after.

    It raises no alert, because old and new prices may still be mixed.
    """
    store, pricer = books.store, books.pricer()
    by_shape, to_revise = shape_pricer(pricer), set(keys)
    restamped = cache(lambda history: with_journal_number(history, pricer.policy.number))
    changes, writes = {}, []
    for stored in runs:
        old = stored.run
        new = by_shape.price(old.shape.record, old.row, restamped(old.history))
        if not by_shape.is_plain(old.history) or _days_of(new) != _days_of(old):
            to_revise.add(old.key)
        elif _price_of(new) == _price_of(old):
            changes[old.key] = old, old
        else:
            changes[old.key] = old, new
            writes.append(RunWrite(new, stored))
    with store.transaction():
        conflicts = store.put_runs(writes)
        to_revise |= conflicts if books.pricer() is pricer else changes.keys()
        for key, (before, _, after) in revise_runs(store, books.pricer, dict.fromkeys(to_revise, ())).items():
            was_written = key in changes and key not in conflicts
            old = changes[key][0] if was_written else pack_run(before) if before else after
            changes[key] = old, after
        store.settle(touched_days(after for _, after in changes.values()))
    return list(changes.values())


def settle(books: Books, days: Touched) -> None:
    """Give it the days of unchanged runs too: after a crash, runs may be right and their totals wrong."""
    books.store.settle(days)
    books.alerts.review_days(books, days)


def _days_of(run: PackedRun) -> object:
    return run.shape.project, [part.day for part in run.slices]


def _repeated_keys(reports: Sequence[PackedRun]) -> set[str]:
    counts = Counter(map(attrgetter("key"), reports))
    return {key for key, count in counts.items() if count > 1} if len(counts) < len(reports) else set()


def _keys_with_namesakes(
    store: Store, reports: Sequence[PackedRun], companions: Collection[PackedRun] = ()
) -> set[str]:
    """Returns the keys of the reports that may be the same job as a run or a report with another key."""
    namesakes = namesakes_of(store, reports)
    strangers = namesakes and namesakes.difference([report.key for report in companions or reports])
    shared = {name for stored in store.get_runs(strangers).values() for name in ids_of(stored.run)}
    if has_uncertain_keys(reports):
        counts = Counter([name for report in reports for name in set(ids_of(report))])
        shared.update(name for name, count in counts.items() if count > 1)
    return {report.key for report in reports if not shared.isdisjoint(ids_of(report))} if shared else set()


def _repeats(
    pricer: Pricer, runs: Iterable[StoredRun], reports: dict[str, PackedRun]
) -> dict[str, PackedRun]:
    """Returns the runs whose reports tell nothing new, each with the report's import added to its history."""
    repeats, is_plain = {}, shape_pricer(pricer).is_plain
    histories: dict[tuple[bytes, bytes], History] = {}
    for stored in runs:
        run = stored.run
        report = reports[run.key]
        is_same = (run.row, run.shape, run.slices) == (report.row, report.shape, report.slices)
        if is_same and is_plain(run.history) and is_plain(report.history):
            pair = run.history.content, report.history.content
            if pair not in histories:
                histories[pair] = pack_run(revised(pricer, unpack_run(run), [unpack_run(report)])).history
            repeats[run.key] = replace(run, history=histories[pair])
    return repeats
