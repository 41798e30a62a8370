"""Prices a batch of reports, and writes its runs with compare-and-set.

A report is of a new job, repeats a stored run, or tells something new about one. The first two kinds are
written in bulk. The third goes to `revising.py`, which joins one message at a time. After a crash at any
line, posting the same batch again mends everything.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from more_itertools import map_reduce
from msgspec.structs import replace

from gridtally.ledger.books import Books
from gridtally.ledger.namesakes import keys_with_namesakes, repeated_keys
from gridtally.ledger.packed_runs import History, PackedRun, pack_run, unpack_run
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.pricing.shape_pricer import shape_pricer
from gridtally.ledger.revising import Revision, revise_runs
from gridtally.ledger.runs import revised
from gridtally.ledger.store import RunWrite, Store, StoredRun
from gridtally.ledger.totals.daily import Touched
from gridtally.ledger.totals.run_totals import touched_days
from gridtally_probe.packing import PackedRecord
from gridtally_probe.wire.charges_pb2 import Run

SAMPLE_STEP = 50

Records = Sequence[tuple[PackedRecord, History]]
"""Each record comes with the history that says which import reported it."""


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


def post(books: Books, pricer: Pricer, records: Records) -> Posted:
    """Prices and writes valid records. The caller must settle the days that it returns."""
    store = books.store
    stored = _stored_runs(store, pricer, records)
    reports = _priced(pricer, records, stored)
    with store.transaction():
        new, repeats, to_join = _sort_out(store, pricer, reports, stored)
        writes = [RunWrite(run) for run in new.values()]
        writes += [RunWrite(run, stored[key]) for key, run in repeats.items() if run != stored[key].run]
        conflicts = store.put_runs(writes)
        to_join |= conflicts | _overtaken(books, pricer, reports, new)
        revisions = revise_runs(store, books.pricer, _by_key(reports, to_join))
        for key in (new.keys() & revisions.keys()) - conflicts:
            revisions[key] = revisions[key]._replace(before=None)  # What it found there was our own write.
        if revisions:
            _forget_newly_erased(books, pricer, reports)
    written = [*new.values(), *repeats.values(), *(revision.packed for revision in revisions.values())]
    return Posted(reports, set(repeats), revisions, touched_days(written))


def _stored_runs(store: Store, pricer: Pricer, records: Records) -> dict[str, StoredRun]:
    """Reads the runs of these records, unless a sample finds none.

    That spares a backfill its reads. A run that the sample has missed shows as a conflict, and is joined.
    """
    key_of = shape_pricer(pricer).key_of
    if not store.stored_keys([key_of(record.shape, record.row) for record, _ in records[::SAMPLE_STEP]]):
        return {}
    return store.get_runs([key_of(record.shape, record.row) for record, _ in records])


def _priced(pricer: Pricer, records: Records, stored: dict[str, StoredRun]) -> list[PackedRun]:
    by_shape, reports = shape_pricer(pricer), []
    for record, history in records:
        known = stored.get(by_shape.key_of(record.shape, record.row)) if stored else None
        if (
            known
            and (known.run.row, known.run.shape.record) == (record.row, record.shape)
            and known.run.history.journal_number == pricer.policy.number
            and by_shape.is_plain(known.run.history)
            and by_shape.is_plain(history)
        ):
            reports.append(replace(known.run, history=history))  # Same facts and rules, so the same price.
        else:
            reports.append(by_shape.price(record.shape, record.row, history))
    return reports


def _sort_out(
    store: Store, pricer: Pricer, reports: Sequence[PackedRun], stored: dict[str, StoredRun]
) -> _Sorted:
    ambiguous = repeated_keys(reports) | keys_with_namesakes(store, reports)
    alone = {report.key: report for report in reports if report.key not in ambiguous}
    repeats = _repeats(pricer, [known for key, known in stored.items() if key in alone], alone)
    new = {key: report for key, report in alone.items() if key not in stored}
    return _Sorted(new, repeats, ambiguous | (stored.keys() - repeats.keys()))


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


def _overtaken(
    books: Books, pricer: Pricer, reports: Sequence[PackedRun], new: dict[str, PackedRun]
) -> set[str]:
    """Returns the keys of runs that were out of date as they were written.

    The repricing for a new entry may have passed them, or another writer may have stored the same job under
    another key. Each writer looks after it has written, so at least one of the two sees the other.
    """
    if books.pricer() is not pricer:
        return {report.key for report in reports}
    return keys_with_namesakes(books.store, list(new.values()), reports)


def _by_key(reports: Sequence[PackedRun], keys: set[str]) -> dict[str, list[Run]]:
    chosen = [report for report in reports if report.key in keys] if keys else []
    return map_reduce(chosen, attrgetter("key"), unpack_run)


def _forget_newly_erased(books: Books, pricer: Pricer, reports: Sequence[PackedRun]) -> None:
    """An erasure that ended while the reports were priced has missed what writing them left behind."""
    policy = books.policy()
    if len(policy.erasures) > len(pricer.policy.erasures):
        for login in filter(policy.erased.erasures_of, {report.shape.user for report in reports}):
            books.store.forget(login)
