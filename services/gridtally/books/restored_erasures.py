"""Taking erased logins out of a backup's pages on their way into the books, which thus never hold them.

The erasures that the backup lacks are added to its journal. That outdates every run, so the ledger renames
the runs as it writes them.
"""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from gridtally.books.books import JOURNAL, entry_id
from gridtally.books.erasure_records import ErasureRecord, origin_of
from gridtally.books.personal_docs import PERSONAL_KINDS
from gridtally.core.entries import Admitted, Entry, Erased, read_entry
from gridtally.core.erased_logins import ErasedLogins
from gridtally.core.erased_messages import admitted_message
from gridtally.core.erasure import entry_without, personal_texts
from gridtally_probe.wire.backups_pb2 import BackupPage, Fact


class RestoredErasures:
    def __init__(self, pages: Iterable[BackupPage], records: Iterable[ErasureRecord]) -> None:
        """The pages begin with the journal, here and in `applied_to`."""
        origin, length, own = None, 0, []
        for page in takewhile(lambda page: page.kind == JOURNAL, pages):
            for entry in (read_entry(fact.body) for fact in page.facts):
                origin, length = origin or origin_of(entry), entry.number
                if isinstance(entry.change, Erased | Admitted):
                    own.append(entry)
        # Books with no journal yet cannot be told from others.
        known = (record.entry for record in records if origin in (None, record.books))
        later = {
            (entry.time, entry.change): entry for entry in sorted(known, key=lambda e: (e.time, e.number))
        }
        for entry in own:
            later.pop((entry.time, entry.change), None)
        note = {"who": "restore", "reason": "booked after the backup was made"}
        self.missing = [
            entry.model_copy(update=note | {"number": number})
            for number, entry in enumerate(later.values(), length + 1)
        ]
        # Its own too: a backup that was read during an erasure has pages from before it.
        self._erased = ErasedLogins([*own, *self.missing])

    def applied_to(self, pages: Iterable[BackupPage]) -> Iterator[BackupPage]:
        if self.missing:
            facts = [Fact(id=entry_id(entry.number), body=entry.stored()) for entry in self.missing]
            yield BackupPage(kind=JOURNAL, facts=facts)
        kinds = {kind.name: kind for kind in PERSONAL_KINDS}
        for page in pages:
            for fact in page.facts if self._erased else ():
                if page.kind == JOURNAL:
                    entry = read_entry(fact.body)
                    if (clean := self._admitted_entry(entry)) is not entry:
                        fact.body = clean.stored()
                elif kind := kinds.get(page.kind):
                    fact.body = kind.encode(admitted_message(self._erased, kind.decode(fact.body)))
            yield page

    def _admitted_entry(self, entry: Entry) -> Entry:
        for login in self._erased.named_in(personal_texts(entry)):
            for pseudonym, erasure in self._erased.erasures_of(login):
                if erasure.number > entry.number:
                    entry = entry_without(entry, login, pseudonym)
        return entry
