"""Keeps what is left to do for batches whose runs are written: totals, alerts, heartbeats and receipts.

A backfill gathers this over many batches, so that a day is added up once. None of it needs to be stored:
the batches are acknowledged only afterwards, so after a crash they come again.
"""

from collections.abc import Iterable

from gridtally.ledger.books import Books
from gridtally.ledger.intake.heartbeats import store_heartbeat
from gridtally.ledger.intake.receipts import receipt_id, store_receipts
from gridtally.ledger.intake.validation import source_fault
from gridtally.ledger.totals.daily import Touched
from gridtally_probe.wire.ingest_pb2 import Receipt
from gridtally_probe.wire.usage_pb2 import Heartbeat, UsageBatch


class Unsettled:
    def __init__(self) -> None:
        self.days: Touched = {}
        self._heartbeats: list[Heartbeat] = []
        self._receipts: dict[str, Receipt] = {}

    def add(self, days: Touched, receipts: Iterable[tuple[UsageBatch, Receipt]]) -> None:
        for day, users in days.items():
            known = self.days.setdefault(day, users)
            if known is None or users is None:
                self.days[day] = None
            else:
                known |= users
        for batch, receipt in receipts:
            if not source_fault(batch.heartbeat.site, batch.heartbeat.cluster):
                self._heartbeats.append(batch.heartbeat)
            if batch.import_id:  # The first one stays, because a replay calls every record a repeat.
                self._receipts.setdefault(receipt_id(batch.import_id, batch.number), receipt)

    def settle(self, books: Books) -> None:
        """Heartbeats and receipts come last, because they tell people that reports show the usage."""
        books.settle(self.days)
        self.days = {}
        for heartbeat in self._heartbeats:
            store_heartbeat(books, heartbeat)
        if self._receipts:
            store_receipts(books, self._receipts)
        self._heartbeats, self._receipts = [], {}
