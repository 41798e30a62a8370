"""The one way in which runs are written: read, merge, price, compare-and-set, settle."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gridtally.books.alerts import review_days
from gridtally.books.books import Books
from gridtally.books.store import RunWrite
from gridtally.core.pricing import Pricer
from gridtally.core.runs import new_run, revised
from gridtally.core.totals import touched_days
from gridtally_probe.wire.charges_pb2 import Run


class Revision(NamedTuple):
    before: Run | None
    after: Run


def update(books: Books, reports: Mapping[str, Sequence[Run]]) -> dict[str, Revision]:
    """Brings the runs with these keys up to date with their reports, if any, and with the journal.

    A crash at any line is mended by calling it again with the same reports.
    """
    store = books.store
    with store.transaction():
        revisions = _write(books, reports)
        # From all runs, written or not: after a crash, a replay finds the runs right and the totals wrong.
        days = touched_days(*[after for _, after in revisions.values()])
        store.settle(days)
        review_days(books, days)
    return revisions


def _write(books: Books, reports: Mapping[str, Sequence[Run]]) -> dict[str, Revision]:
    revisions: dict[str, Revision] = {}
    pending = list(reports)
    while pending:
        held = books.store.get_runs(pending)
        # After the runs, so that none of them was priced by a later entry than this knows.
        pricer = books.pricer()
        writes = []
        fresh = {}
        for key in pending:
            known = held.get(key)
            before = known.run if known else None
            after = applied(pricer, before, reports[key])
            if after is None:
                continue
            fresh[key] = Revision(revisions[key].before if key in revisions else before, after)
            if after is not before:
                writes.append(RunWrite(key, after, known))
        conflicts = books.store.put_runs(writes)
        for key in conflicts:
            del fresh[key]
        revisions |= fresh
        # The re-rating for an entry made meanwhile may have passed these runs already.
        pending = list(conflicts if books.pricer() is pricer else reports)
    return revisions


def applied(pricer: Pricer, run: Run | None, reports: Sequence[Run]) -> Run | None:
    if run is not None and not reports:
        return revised(pricer, run)
    for report in reports:
        if run is not None:
            run = revised(pricer, run, report)
        elif report.journal_number == pricer.policy.number:
            run = report
        else:
            run = new_run(pricer, report.record, report.imports)
    return run
