"""Draws up the invoice of open months, without reading again the closed months that have not changed."""

from collections.abc import Iterator, Sequence
from typing import cast

import msgspec

from gridtally.bank.invoices.rules.periods import booked_sheets
from gridtally.bank.invoices.rules.unbilled import SPLIT, MonthToBill
from gridtally.ledger.books import Books
from gridtally.ledger.journal.closed_month import Closed, InvoiceMonth, PricesCorrected
from gridtally.ledger.journal.entries import ManualCharge
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.progress import PROGRESS, read_progress
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import Sums
from gridtally.values.days import month_before, month_text

FULLY_BILLED = "fully-billed"
"""This note has the state in which each closed month was last found to need no correction."""


class Drafter:
    def __init__(self, books: Books, policy: Policy, projects: tuple[str, ...] = ()) -> None:
        self._books, self._policy, self._projects = books, policy, projects
        self._booked = booked_sheets(policy)

    def draft(self, months: Sequence[str], *, thorough: bool = False) -> Closed:
        """Returns what closing these open months would freeze. A thorough draft does not trust the note."""
        store, sites = self._books.store, self._policy.sites
        # The states are read before the totals, so that a change in between shows the next time.
        states = self._states()
        doc = read_progress(store, FULLY_BILLED, b"{}")
        noted: dict[str, str] = msgspec.json.decode(doc.body)
        fresh, sheets = dict(noted), []
        for month in months:
            for origin in [month, *self._closed_just_before(month)]:
                if thorough or origin == month or noted.get(origin) != states[origin]:
                    if sheet := self.sheet(origin):
                        sheets.append(sheet.model_copy(update={"billed_in": month}))
                        fresh.pop(origin, None)
                    else:
                        fresh[origin] = states[origin]
        if fresh != noted and not self._projects:
            store.put(PROGRESS, [doc._replace(body=msgspec.json.encode(fresh))])
        return Closed(
            month=months[-1],
            earlier_months=tuple(months[:-1]),
            sheets=tuple(sheets),
            titles={name: site.title for name, site in sites.items() if site.title},
        )

    def _closed_just_before(self, month: str) -> Iterator[str]:
        while (month := month_before(month)) in self._booked:
            yield month

    def sheet(self, month: str) -> InvoiceMonth | None:
        """Returns what is still to bill for a month's usage."""
        return self.month_to_bill(month).sheet(self._totals, set(self._projects))

    def month_to_bill(self, month: str) -> MonthToBill:
        return MonthToBill(self._policy, month, self._booked.get(month, ()))

    def _totals(self, first_day: int, last_day: int) -> dict[tuple[str, ...], Sums]:
        scope = Scope(projects=self._projects, first_day=first_day, last_day=last_day)
        return cast(dict[tuple[str, ...], Sums], self._books.store.totals(scope, SPLIT))

    def _states(self) -> dict[str, str]:
        """Returns, for each closed month, a summary of everything that can call for a correction."""
        stamps = self._books.store.month_stamps() if self._booked else {}
        prices = len(list(self._policy.entries_of(PricesCorrected)))
        manual = {
            month_text(charge.day): entry.number for entry, charge in self._policy.entries_of(ManualCharge)
        }
        return {
            month: f"{stamps.get(month)} {len(sheets)} {manual.get(month)} {prices}"
            for month, sheets in self._booked.items()
        }
