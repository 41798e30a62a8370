"""Whether an archive is an earlier backup of the books that are being read.

It is told from the contents, so that it also works for an archive that an earlier release wrote, and for
books that were restored. Only what an erasure or an upgrade leaves alone is compared.
"""

from collections.abc import Hashable, Iterable

from gridtally.books.books import JOURNAL
from gridtally.books.intake import IMPORTS
from gridtally.books.unfinished_imports import CUT_SHORT
from gridtally.core.entries import read_entry
from gridtally_probe.reading import run_key
from gridtally_probe.wire.backups_pb2 import BackupPage

HISTORY_KINDS = (JOURNAL, IMPORTS.name)


class Lineage:
    def __init__(self, history: Iterable[BackupPage], sample: BackupPage) -> None:
        """Takes the archive's pages of `HISTORY_KINDS`, and one more: of runs, if it has any."""
        self._unseen = {event for page in history for event in _events(page)}
        # Other docs may all be gone by now, so they count only where there is nothing better.
        self._sample = _keys(sample) if sample.runs or not self._unseen else set()

    def see(self, page: BackupPage) -> None:
        """A page of the books."""
        if self._unseen:
            self._unseen -= _events(page)
        if self._sample and self._sample & _keys(page):
            self._sample = set()

    @property
    def is_continued(self) -> bool:
        """The books have the archive's whole history, and something of the sample."""
        return not self._unseen and not self._sample


def _events(page: BackupPage) -> set[Hashable]:
    if page.kind == JOURNAL:
        entries = (read_entry(fact.body) for fact in page.facts)
        return {(entry.number, entry.time, entry.source or entry.change.kind) for entry in entries}
    if page.kind == IMPORTS.name:  # One that is still reading may yet be forgotten.
        return {(fact.id, IMPORTS.decode(fact.body).time) for fact in page.facts if fact.tag != CUT_SHORT}
    return set()


def _keys(page: BackupPage) -> set[Hashable]:
    return {*(run_key(run.record) for run in page.runs), *((page.kind, fact.id) for fact in page.facts)}
