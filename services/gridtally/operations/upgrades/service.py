"""Upgrades the books of a home: takes the home's lock, writes a backup, and runs the steps."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import gridtally.bank.alerts.service
from gridtally.cli.output import Reporter
from gridtally.ledger.books import JOURNAL, RESTORING, Books, drop_checkpoint
from gridtally.ledger.store import BOOKS_FORMAT
from gridtally.operations.backups.service.archives import write_archive
from gridtally.operations.backups.service.backup import (
    all_pages,
    list_fact_kinds,
    read_facts,
    read_runs,
    with_progress,
)
from gridtally.operations.upgrades.steps import (
    STEPS,
    UpgradeProgress,
    advance,
    begin,
    read_upgrade,
    upgrade_context,
)
from gridtally.settings import Settings
from gridtally.stores.opening import open_store, upgrade_backup_folder, upgrade_is_due
from gridtally.values.amounts import count
from gridtally_probe.errors import GridtallyError


def upgrade_books(books: Books, backup_folder: Path, reporter: Reporter) -> None:
    """Starts or resumes the upgrade. The store reports format 1 until the very end."""
    if next(books.store.scan(JOURNAL, [RESTORING]), None):
        raise GridtallyError(
            "an earlier release left these books half restored; restore its archive into empty ones "
            "(a new --home)"
        )
    try:
        with _locked(backup_folder, reporter):
            reporter.say(f"Upgrading the books to format {BOOKS_FORMAT}. If this is cut short, it resumes.")
            while not (upgrade := read_upgrade(books)):
                backup, size = _back_up(books, backup_folder, reporter)
                if not begin(books, f"{os.uname().nodename}:{backup}", size):
                    backup.unlink()  # Another host began first, and may have changed what we read.
            reporter.say(f"The books as they were are in the backup {upgrade.backup}")
            upgrade = _run_steps(books, upgrade, reporter)
            books.store.finish_upgrade()
    except (OSError, GridtallyError) as error:
        cause = (
            f"{error.filename or backup_folder}: {error.strerror}" if isinstance(error, OSError) else error
        )
        raise GridtallyError(
            f"cannot upgrade the books to format {BOOKS_FORMAT}: {cause}. "
            "Nothing is lost: mend that, and run the command again"
        ) from error
    if upgrade.counted_twice:
        reporter.say(f"{count(upgrade.counted_twice, 'job')} had been counted twice, and now count once.")
    reporter.say("The books are upgraded. Restart any server or worker that still runs the earlier release.")


@contextmanager
def _locked(folder: Path, reporter: Reporter) -> Iterator[None]:
    """Locks the home, so that its other processes do not repeat the work. The lock ends with the process."""
    for level in (folder.parent, folder):  # mkdir would leave a parent's mode to the umask.
        level.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / ".lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            reporter.say("Waiting for another process, which is upgrading the books.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _back_up(books: Books, folder: Path, reporter: Reporter) -> tuple[Path, int]:
    """Returns the backup and about how many runs it has. Its name is new, so a second upgrade keeps it."""
    # The checkpoint can be rebuilt. This write also fails on read-only books before a backup is made.
    drop_checkpoint(books.store)
    path = folder.resolve() / f"format-1-{time.strftime('%Y%m%dT%H%M%S')}-{os.urandom(2).hex()}.zip"
    context = upgrade_context(books)
    with reporter.progress("Backing up the books", None) as show_progress:
        pages = all_pages(
            partial(list_fact_kinds, context), partial(read_facts, context), partial(read_runs, context)
        )
        sizes: list[int] = []
        write_archive(path, with_progress(with_progress(pages, sizes.append), show_progress))
    return path, sum(sizes)


def _run_steps(books: Books, upgrade: UpgradeProgress, reporter: Reporter) -> UpgradeProgress:
    for number, step in enumerate(STEPS):
        with reporter.progress(step.title, upgrade.runs_stored or None) as show_progress:
            done = 0
            while upgrade.step == number:
                show_progress(upgrade.runs_done - done)
                done, upgrade = upgrade.runs_done, advance(books)
    return upgrade


def upgrade_if_due(home: Path, settings: Settings, reporter: Reporter) -> None:
    if upgrade_is_due(home, settings):
        with closing(open_store(home, settings, upgrading=True)) as store:
            upgrade_books(
                Books(store, gridtally.bank.alerts.service), upgrade_backup_folder(home, settings), reporter
            )
