"""Computes an invoice: the usage totals, less what closed invoices have billed, times the prices."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from more_itertools import map_reduce

from gridtally.ledger.journal.closed_month import Booking, Closed, InvoiceMonth, Item, PriceList
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.site.site_file import Category, Site
from gridtally.ledger.totals.daily import Sums
from gridtally.values.amounts import MILLIS_PER_HOUR, hours, scaled
from gridtally.values.days import day_date, days_of, month_before
from gridtally.values.parsing import number_text
from gridtally_probe.wire.invoices_pb2 import Invoice, InvoiceRow

SPLIT = ("site", "project", "category", "user", "kind")
Totals = Callable[[int, int], Mapping[tuple[str, ...], Sums]]
"""A Totals function returns the sums from a first day to a last, keyed by the SPLIT dimensions."""
_PARTIES = ("experiment", "group", "project", "user")
DIMENSIONS = (*_PARTIES, "site", "kind", "category", "origin", "currency", "price")
HOURS = ("charged_hours", "adjustment_hours", "refunded_hours")


def closed_months(policy: Policy) -> dict[str, tuple[Entry, Closed]]:
    """Returns the journal entry of each closed month, in the order in which they were closed."""
    return {
        entry.change.month: (entry, entry.change) for entry in policy.entries if entry.change.kind == "close"
    }


def booked_sheets(policy: Policy) -> dict[str, list[InvoiceMonth]]:
    """Returns what has been billed for the usage of each closed month, oldest first."""
    sheets = (sheet for _, closing in policy.entries_of(Closed) for sheet in closing.sheets)
    return map_reduce(sheets, lambda sheet: sheet.month)


def draft_invoice(
    policy: Policy, month: str, totals: Totals, projects: Collection[str], unchanged: Collection[str]
) -> tuple[Closed, list[str]]:
    """Returns what closing an open month would freeze, and the closed months found to need no correction.

    With `projects`, `totals` must cover only those. The `unchanged` months are not looked at.
    """
    booked = booked_sheets(policy)
    origins = [month]
    while (earlier := month_before(origins[-1])) in booked:
        origins.append(earlier)
    sheets, fully_billed = [], []
    for origin in origins:
        if origin not in unchanged:
            prices, bookings = _unbilled(policy, origin, booked.get(origin, []), totals, set(projects))
            if bookings or origin == month:
                sheets.append(InvoiceMonth.of(origin, prices, bookings))
            else:
                fully_billed.append(origin)
    titles = {name: site.title for name, site in policy.sites.items() if site.title}
    return Closed(month=month, sheets=tuple(sheets), titles=titles), fully_billed


def _unbilled(
    policy: Policy, month: str, booked: Sequence[InvoiceMonth], totals: Totals, projects: set[str]
) -> tuple[list[PriceList], list[Booking]]:
    days = days_of(month)
    # Prices stay as they were first booked, so that a refund gives back what was billed.
    frozen = {(listed.site, listed.category): listed for sheet in booked for listed in sheet.prices}
    prices = {
        (site.site, category): _price_list(site, category, days)
        for site in policy.sites.values()
        for category in site.all_categories
    } | frozen
    price_changes = sorted(
        {days.start, *(since for listed in prices.values() for since, _ in listed.per_hour)}
    )
    # The keys are Items as plain tuples, for speed: this visits every line of every closed month.
    owed: dict[tuple[str, str, str, int, str, str], tuple[int, int]] = {}
    for first, following in pairwise([*price_changes, days.stop]):
        since: dict[tuple[str, str], int] = {}
        for (site, project, category, user, kind), sums in totals(first, following - 1).items():
            if (site, category) not in since:
                listed = prices.setdefault((site, category), _price_list(policy.site(site), category, days))
                since[site, category] = max(day for day, _ in listed.per_hour if day <= first)
            item = (site, project, category, since[site, category], user, kind)
            charged, refunded = owed.get(item, (0, 0))
            owed[item] = (charged + sums.charged_millis, refunded + sums.refunded_millis)
    # A correction goes to whoever was billed, wherever the project belongs today.
    billed = {}
    for sheet in booked:
        for item, group, experiment, were_charged, were_refunded in sheet.rows():
            _, project, _, _, _, _ = item
            if not projects or project in projects:
                charged, refunded = owed.get(item, (0, 0))
                owed[item] = (charged - were_charged, refunded - were_refunded)
                billed[item] = (group, experiment)
    affiliation = cache(policy.registry.group_and_experiment)
    bookings = []
    for due in sorted(Item(*item) for item, millis in owed.items() if millis != (0, 0)):
        group, experiment = billed.get(due) or affiliation(due.project, due.user)
        bookings.append(Booking(due, group, experiment, *owed[due]))
    used = {(booking.item.site, booking.item.category) for booking in bookings}
    return [listed for key, listed in sorted(prices.items()) if key in used or not booked], bookings


def _price_list(site: Site, name: str, days: range) -> PriceList:
    category = site.all_categories.get(name) or Category()
    per_hour: list[tuple[int, Decimal | None]] = []
    for day in days:
        rates = [rate for rate in category.prices if rate.covers(day_date(day))]
        price = max(rates, key=lambda rate: rate.start).per_hour if rates else None
        if not per_hour or price != per_hour[-1][1]:
            per_hour.append((day, price))
    return PriceList(
        site=site.site,
        category=name,
        unit=category.unit,
        currency=site.currency or "",
        per_hour=tuple(per_hour),
    )


class InvoiceLine(NamedTuple):
    experiment: str
    group: str
    project: str
    user: str
    site: str
    kind: str
    category: str
    origin: str
    """The usage dates from this month."""
    currency: str
    price: str
    """The price and the currency are empty if the hours have no price."""
    unit: str
    charged_millis: int
    refunded_millis: int
    cents: int


def lines_of(closed: Closed) -> Iterator[InvoiceLine]:
    """Yields an invoice's lines. A project's hours at one price are rounded together and share the cents.

    An invoice therefore has the same total however it is grouped.
    """
    for sheet in closed.sheets:
        prices = {
            (price_list.site, price_list.category, since): (price_list, price)
            for price_list in sheet.prices
            for since, price in price_list.per_hour
        }
        so_far: Counter[tuple[object, ...]] = Counter()
        for item, group, experiment, charged, refunded in sheet.bookings():
            listed, price = prices[item.site, item.category, item.since]
            whole = (item.site, item.project, item.category, price)
            before = so_far[whole]
            so_far[whole] += charged - refunded
            yield InvoiceLine(
                experiment=experiment,
                group=group,
                project=item.project,
                user=item.user,
                site=item.site,
                kind=item.kind,
                category=item.category,
                origin=sheet.month,
                currency="" if price is None else listed.currency,
                price="" if price is None else number_text(price),
                unit=listed.unit,
                charged_millis=charged,
                refunded_millis=refunded,
                cents=_cents(so_far[whole], price) - _cents(before, price) if price else 0,
            )


def _cents(millis: int, per_hour: Decimal) -> int:
    """Rounds money, which happens only here. Halves go away from zero, so a credit mirrors its charge."""
    cents = scaled(abs(millis), Fraction(per_hour) * 100 / MILLIS_PER_HOUR)
    return cents if millis >= 0 else -cents


@dataclass
class InvoiceSums:
    """Adds up some invoice lines of one category."""

    unit: str
    charged_millis: int = 0
    adjustment_millis: Counter[str] = field(default_factory=Counter)
    """The keys are the months that the adjustments correct."""
    refunded_millis: int = 0
    unpriced_millis: int = 0
    cents: Counter[str] = field(default_factory=Counter)
    """The keys are currencies."""

    @property
    def amounts(self) -> dict[str, Decimal]:
        return {currency: Decimal(cents).scaleb(-2) for currency, cents in self.cents.items()}


def grouped(
    lines: Iterable[InvoiceLine], month: str, by: Sequence[str]
) -> dict[tuple[str, ...], InvoiceSums]:
    rows: dict[tuple[str, ...], InvoiceSums] = {}
    for line in lines:
        key = tuple(getattr(line, name) for name in by)
        row = rows.get(key) or rows.setdefault(key, InvoiceSums(line.unit))
        if line.origin == month:
            row.charged_millis += line.charged_millis
        elif line.charged_millis:
            row.adjustment_millis[line.origin] += line.charged_millis
        row.refunded_millis += line.refunded_millis
        if line.currency:
            row.cents[line.currency] += line.cents
        else:
            row.unpriced_millis += line.charged_millis - line.refunded_millis
    return dict(sorted(rows.items()))


def columns_of(invoice: Invoice) -> list[str]:
    figures = ["unit", *HOURS, "adjustments", "amount", "currency", "amounts", "unpriced_hours"]
    return list(dict.fromkeys(["month", "status", *invoice.by, *figures]))


def rows_of(invoice: Invoice) -> list[dict[str, object]]:
    shared = {"month": invoice.month, "status": "closed" if invoice.HasField("closing") else "open"}
    return [shared | dict(zip(invoice.by, row.keys, strict=True)) | _figures(row) for row in invoice.rows]


def _figures(row: InvoiceRow) -> dict[str, object]:
    # Floats are safe here: they are only printed, and keep every cent below ten trillion.
    amounts = {currency: float(amount) for currency, amount in sorted(row.amounts.items())}
    currency = next(iter(amounts)) if len(amounts) == 1 else None
    return {
        "unit": row.unit,
        "charged_hours": hours(row.charged_millis),
        "adjustment_hours": hours(sum(row.adjustment_millis.values())),
        "refunded_hours": hours(row.refunded_millis),
        "adjustments": {month: hours(millis) for month, millis in sorted(row.adjustment_millis.items())},
        "amount": amounts[currency] if currency else None,
        "currency": currency,
        "amounts": amounts,
        "unpriced_hours": hours(row.unpriced_millis),
    }
