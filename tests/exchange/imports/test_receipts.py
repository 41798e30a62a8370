"""Receipts are kept for as long as an import could ask for them, and no longer."""

import time

from gridtally.ledger.intake.receipts import RECEIPTS
from tests.centre import job, set_clock, site


def test_old_receipts_go_at_the_next_import_or_sweep(embedded):
    def kept():
        return sum(receipt.accepted for receipt in RECEIPTS.values(embedded.books.store))

    embedded.apply(site())
    embedded.load(job(1, "2026-03-01T08:00", 1))
    set_clock(time.time() + 86_400)
    embedded.load(job(2, "2026-03-02T08:00", 1))
    assert kept() == 2

    set_clock(time.time() + 4 * 86_400)
    embedded.load(job(3, "2026-03-03T08:00", 1))
    assert kept() == 1

    set_clock(time.time() + 7 * 86_400)
    embedded.run("sweep")
    assert kept() == 0
