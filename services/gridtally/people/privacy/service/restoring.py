"""Removes erased logins from a backup while it is restored, so that they are never stored again.

Erasures that the backup lacks are added to its journal. That makes every run out of date, so the ledger
replaces the login in the runs as it writes them.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from gridtally.ledger.books import JOURNAL, entry_id
from gridtally.ledger.erasure.logins import ErasedLogins
from gridtally.ledger.erasure.messages import apply_erasures_to_message
from gridtally.ledger.erasure.records import entry_without, personal_texts
from gridtally.ledger.intake.stages import IMPORTS
from gridtally.ledger.journal.entries import Admitted, Entry, Erased, read_entry
from gridtally.people.access.service import TOKENS
from gridtally.people.privacy.service.documents import PERSONAL_KINDS, KnownNames
from gridtally.people.privacy.service.erasure_records import ErasureRecord, origin_of
from gridtally_probe.wire.backups_pb2 import BackupPage, Fact


class RestoredErasures:
    def __init__(self, pages: Iterable[BackupPage], records: Sequence[ErasureRecord]) -> None:
        """Reads the backup's pages, which must begin with the journal, as they must for `applied_to`."""
        origin, length, in_backup, names = None, 0, [], KnownNames()
        for page in pages:
            if page.kind == JOURNAL:
                for entry in (read_entry(fact.body) for fact in page.facts):
                    origin, length = origin or origin_of(entry), entry.number
                    names.note_entry(entry)
                    if isinstance(entry.change, Erased | Admitted):
                        in_backup.append(entry)
            elif not (in_backup or records):
                break
            elif page.kind == TOKENS.name:
                names.tokens += (TOKENS.decode(fact.body) for fact in page.facts)
            elif page.kind == IMPORTS.name:
                names.logins.update(IMPORTS.decode(fact.body).who for fact in page.facts)
            names.logins.update(run.record.user for run in page.runs)
        # A backup without a journal could be of any installation, so every record applies to it.
        known = (record.entry for record in records if origin in (None, record.books))
        later = {
            (entry.time, entry.change): entry
            for entry in sorted(known, key=lambda erasure: (erasure.time, erasure.number))
        }
        for entry in in_backup:
            later.pop((entry.time, entry.change), None)
        note = {"who": "restore", "reason": "booked after the backup was made"}
        self.missing = [
            entry.model_copy(update=note | {"number": number})
            for number, entry in enumerate(later.values(), length + 1)
        ]
        # The backup's own erasures apply too: if it was made during one, some pages still name the login.
        self._erased = ErasedLogins([*in_backup, *self.missing], cache(names.person))
        self._known_logins = self._erased.named_in(names.logins)
        """A journal entry may name one of these erased logins by a full name or e-mail address alone."""

    def applied_to(self, pages: Iterable[BackupPage]) -> Iterator[BackupPage]:
        if self.missing:
            facts = [Fact(id=entry_id(entry.number), body=entry.stored()) for entry in self.missing]
            yield BackupPage(kind=JOURNAL, facts=facts)
        kinds = {kind.name: kind for kind in PERSONAL_KINDS}
        for page in pages:
            for fact in page.facts if self._erased else ():
                if page.kind == JOURNAL:
                    entry = read_entry(fact.body)
                    if (clean := self._apply_erasures(entry)) != entry:
                        fact.body = clean.stored()
                elif kind := kinds.get(page.kind):
                    fact.body = kind.encode(apply_erasures_to_message(self._erased, kind.decode(fact.body)))
            yield page

    def _apply_erasures(self, entry: Entry) -> Entry:
        for login in sorted({*self._erased.named_in(personal_texts(entry)), *self._known_logins}):
            for pseudonym, erasure in self._erased.erasures_of(login):
                if erasure.number > entry.number:
                    entry = entry_without(entry, self._erased.person(login, pseudonym))
        return entry
