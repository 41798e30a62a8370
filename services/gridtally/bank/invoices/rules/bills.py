"""Gives each customer's invoice its number, parties, tax and terms, which a closing then freezes."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import cast

from more_itertools import map_reduce
from msgspec import Struct

from gridtally.bank.invoices.rules.lines import InvoiceLine, lines_of
from gridtally.bank.invoices.rules.periods import booked_sheets
from gridtally.ledger.journal.closed_month import Closed, pack, unpack
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.site.invoicing import Customer
from gridtally.values.days import day_date, day_of
from gridtally.values.money import USUAL_DECIMALS, decimals_of
from gridtally.values.parsing import number_text

BillKey = tuple[str, str, str, str]


class Bill(Struct, omit_defaults=True):
    """This is the heading of one customer's invoice. Closings store it, so only add fields with defaults."""

    key: BillKey
    issuer: tuple[str, str, str]
    """A party is a name, an address and a tax id."""
    addressee: tuple[str, str, str]
    number: str = ""
    issued_day: int = 0
    due_days: int | None = None
    decimals: int = USUAL_DECIMALS
    cost_centre: str = ""
    reference: str = ""
    terms: str = ""
    tax_name: str = ""
    tax_percents: dict[str, str] = {}
    """The lines for each month of usage are taxed at their own rate."""
    corrects: dict[str, str] = {}
    """Each earlier month of usage has the number of the invoice that first billed it."""


def bills_of(entry: Entry, closed: Closed) -> dict[BillKey, Bill]:
    if closed.packed_bills:
        return {bill.key: bill for bill in unpack(closed.packed_bills, list[Bill])}
    # A closing of format 1 has no headings. These follow from it alone, so they never change either.
    return {
        key: Bill(
            key,
            (closed.titles.get(key[0], key[0]), "", ""),
            (key[2], "", ""),
            f"{key[0].upper()}-{closed.month}-{serial:04}",
            entry.time // 86_400,
        )
        for serial, key in enumerate(sorted({line.bill for line in lines_of(closed)}), 1)
    }


def draft_bills(policy: Policy, lines: Iterable[InvoiceLine]) -> dict[BillKey, Bill]:
    booked = booked_sheets(policy)
    earlier_bills = cache(
        lambda month: [bills_of(entry, cast(Closed, entry.change)) for entry, _ in booked.get(month, ())]
    )
    bills = {}
    for key, own_lines in sorted(map_reduce(lines, lambda line: line.bill).items()):
        bill = bills[key] = _heading(policy, key, own_lines)
        for origin, percent in bill.tax_percents.items():
            # After a move, a later invoice than the month's own was the first to bill this customer for it.
            for earlier in (closing[key] for closing in earlier_bills(origin) if key in closing):
                if origin in earlier.tax_percents or not earlier.tax_percents:  # Format 1 had no tax.
                    bill.corrects[origin] = earlier.number
                    bill.tax_percents[origin] = earlier.tax_percents.get(origin, percent)
                    break
    return bills


def _heading(policy: Policy, key: BillKey, lines: Sequence[InvoiceLine]) -> Bill:
    site_name, sort, name, currency = key
    site = policy.site(site_name)
    invoicing, issuer = site.invoicing, site.invoicing.issuer
    customer = invoicing.customers.get(name) or Customer()
    registered = getattr(policy.registry, f"{sort}s", {}).get(name)
    cost_centres = sorted({line.labels.get("cost_centre", "") for line in lines})
    return Bill(
        key,
        issuer=(issuer.name or site.title or site_name, issuer.address, issuer.tax_id),
        addressee=(
            customer.name or (registered and registered.title) or name,
            customer.address,
            customer.tax_id,
        ),
        due_days=invoicing.due_days if customer.due_days is None else customer.due_days,
        decimals=decimals_of(currency),
        cost_centre=customer.cost_centre or (", ".join(cost_centres) if all(cost_centres) else ""),
        reference=customer.reference,
        terms=invoicing.terms if customer.terms is None else customer.terms,
        tax_name=invoicing.tax_name,
        tax_percents={
            month: number_text(invoicing.tax_in(month, customer))
            for month in sorted({line.origin for line in lines})
        },
    )


def issued(policy: Policy, closed: Closed, now: int) -> Closed:
    """Numbers the closing's invoices. The journal admits one entry at a time, so no number repeats."""
    taken = {
        series: last
        for _, earlier in policy.entries_of(Closed)
        for series, last in earlier.last_serials.items()
    }
    serials: dict[str, int] = {}
    bills = draft_bills(policy, lines_of(closed))
    for (site, *_), bill in bills.items():
        bill.issued_day = day_of(now, policy.zone(site))
        series = f"{(policy.site(site).invoicing.prefix or site).upper()}-{day_date(bill.issued_day).year}"
        serials[series] = serials.get(series, taken.get(series, 0)) + 1
        bill.number = f"{series}-{serials[series]:04}"
    return closed.model_copy(update={"packed_bills": pack(list(bills.values())), "last_serials": serials})
