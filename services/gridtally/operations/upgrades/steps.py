"""These steps take books of format 1 to the present format, in either store.

A step can be repeated, and by two processes at once. A note in the books says how far they have got.
To change the format further, add a step to STEPS.
"""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec

from gridtally.exchange.rejects.service import retry_rejects
from gridtally.ledger import revising
from gridtally.ledger.books import FENCE, JOURNAL, Books, entry_id
from gridtally.ledger.context import Caller, RequestContext
from gridtally.ledger.intake.capacity import note_sizes
from gridtally.ledger.intake.format_1 import upgraded_run
from gridtally.ledger.intake.heartbeats import SNAPSHOT
from gridtally.ledger.intake.rejects import open_rejects
from gridtally.ledger.intake.unsettled import Unsettled
from gridtally.ledger.joining.reported_values import is_from_feed
from gridtally.ledger.packed_runs import PackedRun, pack_run, unpack_run
from gridtally.ledger.progress import PROGRESS, RepricingCursor, read_cursor, read_progress, write_cursor
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import BOOKS_FORMAT, Doc, RunWrite
from gridtally.ledger.totals.queries import usage
from gridtally.ledger.totals.run_totals import touched_days
from gridtally_probe.reading import run_key
from gridtally_probe.wire.admin_pb2 import Decision, RetryRejectsRequest
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import Snapshot

PAGE = 2000
PAGES_A_SETTLING = 20
_NOTE = f"upgrade to {BOOKS_FORMAT}"


class UpgradeProgress(NamedTuple):
    """Records how far the upgrade has got."""

    backup: str
    runs_stored: int
    runs_before: int = 0
    """The totals counted this many runs before the upgrade. It is added up while they are converted."""
    step: int = 0
    after_key: str = ""
    """The current step has finished the runs up to this key."""
    runs_done: int = 0
    counted_twice: int = 0


class UpgradeStep(NamedTuple):
    title: str
    work: Callable[[Books, UpgradeProgress], UpgradeProgress]
    """This function does a bounded part of the step, and returns the new progress."""


def read_upgrade(books: Books) -> UpgradeProgress | None:
    body = read_progress(books.store, _NOTE).body
    return UpgradeProgress(**msgspec.json.decode(body)) if body else None


def begin(books: Books, backup: str, runs_stored: int) -> bool:
    """Marks the upgrade as begun, and says whether this call was first. If so, its backup is untouched."""
    _shut_out_earlier_releases(books)
    return not books.store.put(PROGRESS, [Doc(_NOTE, _encoded(UpgradeProgress(backup, runs_stored)))])


def advance(books: Books) -> UpgradeProgress:
    """Does the next part of the upgrade. If another process did it meanwhile, that one's note stays."""
    note = read_progress(books.store, _NOTE)
    upgrade = UpgradeProgress(**msgspec.json.decode(note.body))
    if upgrade.step < len(STEPS):
        with books.store.transaction():
            upgrade = STEPS[upgrade.step].work(books, upgrade)
            books.store.put(PROGRESS, [note._replace(body=_encoded(upgrade))])
    return upgrade


def upgrade_context(books: Books) -> RequestContext:
    return RequestContext(books, Caller("upgrade", "operator"), submit=lambda _: None)


def _encoded(upgrade: UpgradeProgress) -> bytes:
    return msgspec.json.encode(upgrade._asdict())


def _count_runs(books: Books) -> int:
    return sum(sums.runs for sums in usage(books, Scope(), []).values())


def _shut_out_earlier_releases(books: Books) -> None:
    """Stops running servers and workers of an earlier release, which check the format only at their start.

    They look for the next journal entry around every write of runs, and stop at one that they cannot read.
    """
    body = msgspec.json.encode({"format_version": BOOKS_FORMAT})
    while True:
        place = entry_id(books.policy().number + 1)
        books.store.put(JOURNAL, [Doc(place, body, FENCE)])
        if books.store.get(JOURNAL, [place])[place].tag == FENCE:
            return


def _next_step(upgrade: UpgradeProgress) -> UpgradeProgress:
    return upgrade._replace(step=upgrade.step + 1, after_key="", runs_done=0)


def _after_page(upgrade: UpgradeProgress, runs: Sequence[Run]) -> UpgradeProgress:
    if len(runs) < PAGE:
        return _next_step(upgrade)
    return upgrade._replace(after_key=run_key(runs[-1].record), runs_done=upgrade.runs_done + PAGE)


def _change_layout(books: Books, upgrade: UpgradeProgress) -> UpgradeProgress:
    books.store.upgrade_layout()
    return _next_step(upgrade)


def _convert_runs(books: Books, upgrade: UpgradeProgress) -> UpgradeProgress:
    """Stores runs in the present layout, with their guesses marked, and adds them up by more dimensions."""
    unsettled, step = Unsettled(), upgrade.step
    for _ in range(PAGES_A_SETTLING):
        runs = books.store.runs_by_key(upgrade.after_key, PAGE)
        converted = _converted(books, runs)
        unsettled.add(touched_days(converted), ())
        counted = sum(part.runs for run in converted for part in run.slices if not part.secondary)
        upgrade = _after_page(upgrade._replace(runs_before=upgrade.runs_before + counted), runs)
        if upgrade.step != step:
            break
    books.store.settle(unsettled.days)
    return upgrade


def _converted(books: Books, runs: Sequence[Run]) -> list[PackedRun]:
    store, policy = books.store, books.policy()
    pending, converted = {run_key(run.record): run for run in runs}, {}
    while pending:
        # OpenSearch converts a run in its place, where another process may have changed it meanwhile.
        stored = store.get_runs(pending)
        for key, run in pending.items():
            converted[key] = pack_run(
                upgraded_run(unpack_run(stored[key].run) if key in stored else run, policy)
            )
        conflicts = store.put_runs([RunWrite(converted[key], stored.get(key)) for key in pending])
        pending = {key: pending[key] for key in conflicts}
    return list(converted.values())


def _drop_old_runs(books: Books, upgrade: UpgradeProgress) -> UpgradeProgress:
    books.store.drop_old_runs()
    return _next_step(upgrade)


def _rewind_repricing(books: Books, upgrade: UpgradeProgress) -> UpgradeProgress:
    """Begins a half-repriced entry again, because format 1 divided its runs into other scopes."""
    cursor, doc = read_cursor(books.store)
    return _next_step(upgrade) if write_cursor(books.store, RepricingCursor(cursor.done), doc) else upgrade


def _join_duplicates(books: Books, upgrade: UpgradeProgress) -> UpgradeProgress:
    """Joins runs that are one job, and gives running jobs their holds."""
    runs = books.store.runs_by_key(upgrade.after_key, PAGE)
    keys = [run_key(run.record) for run in runs if _may_be_duplicate(run) or not run.record.finished]
    revising.update(books, dict.fromkeys(keys, ()))
    return _after_page(upgrade, runs)


def _may_be_duplicate(run: Run) -> bool:
    """Only a record with guesses or from a feed can have a wrong key."""
    # A run that is joined already comes from an interrupted attempt, whose totals may still be wrong.
    return bool(run.record.guesses or run.joined_to) or is_from_feed(run.record)


def _count_duplicates(books: Books, upgrade: UpgradeProgress) -> UpgradeProgress:
    return _next_step(upgrade)._replace(counted_twice=max(upgrade.runs_before - _count_runs(books), 0))


def _book_early_batches(books: Books, upgrade: UpgradeProgress) -> UpgradeProgress:
    """Retries the batches that a format 1 worker set aside because their probe was upgraded first."""
    ids = [
        waiting.id
        for waiting in open_rejects(books)
        if waiting.reject.reason.startswith(f"format {BOOKS_FORMAT}; ")
    ]
    if ids:
        decision = Decision(reason=f"upgrade to format {BOOKS_FORMAT}")
        retry_rejects(upgrade_context(books), RetryRejectsRequest(ids=ids, decision=decision))
    return _next_step(upgrade)


def _note_cluster_sizes(books: Books, upgrade: UpgradeProgress) -> UpgradeProgress:
    docs = list(islice(books.store.scan(SNAPSHOT, after=upgrade.after_key), PAGE))
    note_sizes(books, (Snapshot.FromString(doc.body) for doc in docs))
    return upgrade._replace(after_key=docs[-1].id) if len(docs) == PAGE else _next_step(upgrade)


STEPS = (
    UpgradeStep("Changing the layout", _change_layout),
    UpgradeStep("Upgrading runs", _convert_runs),
    UpgradeStep("Dropping their old layout", _drop_old_runs),
    UpgradeStep("Rewinding an unfinished repricing", _rewind_repricing),
    UpgradeStep("Joining jobs that were counted twice", _join_duplicates),
    UpgradeStep("Counting them", _count_duplicates),
    UpgradeStep("Booking batches that came early", _book_early_batches),
    UpgradeStep("Noting the sizes of clusters", _note_cluster_sizes),
)
