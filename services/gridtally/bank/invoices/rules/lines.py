"""Reads the lines of a closing, and adds them up by any of their dimensions."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import msgspec

from gridtally.ledger.journal.closed_month import Booking, Closed, InvoiceMonth
from gridtally.ledger.site.registry import label_name
from gridtally.values.days import days_of
from gridtally.values.money import cost, rounded
from gridtally.values.parsing import number_text
from gridtally_probe.errors import InputError

USAGE, ADJUSTMENT, PRICE_CORRECTION, MANUAL = "usage", "adjustment", "price correction", "manual"
FORMAT_1_DIMENSIONS = (
    *("experiment", "group", "project", "user"),
    *("site", "kind", "category", "origin", "currency", "price"),
)
DIMENSIONS = (*FORMAT_1_DIMENSIONS, "month", "customer", "number", "type", "description")
LABEL = "label."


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
    month: str
    """It is billed in this month."""
    type: str
    price: str
    unit: str
    labels: Mapping[str, str]
    entry: int
    charged_millis: int
    refunded_millis: int
    amount: Decimal | None
    """This is None if the hours have no price."""
    bill: tuple[str, str, str, str]
    """One invoice has all lines with the same site, sort of customer, customer and currency."""
    number: str = ""
    description: str = ""

    @property
    def customer(self) -> str:
        return self.bill[2]

    @property
    def currency(self) -> str:
        return "" if self.amount is None else self.bill[3]


def bookings_of(sheet: InvoiceMonth) -> list[Booking]:
    """Returns the bookings, completing those of format 1 as that release did: always with two decimals."""
    bookings = sheet.bookings()
    if not bookings or bookings[0].until:
        return bookings
    lists, end = (
        {(listed.site, listed.category): listed for listed in sheet.prices},
        days_of(sheet.month).stop,
    )
    so_far: Counter[object] = Counter()
    for index, booking in enumerate(bookings):
        item, listed = booking.item, lists[booking.item.site, booking.item.category]
        until = min((day for day, _ in listed.per_hour if day > item.since), default=end)
        booking = booking._replace(until=until, currency=listed.currency)
        if (price := dict(listed.per_hour)[item.since]) is not None:
            before = so_far[whole := (item[:3], price)]
            so_far[whole] += booking.charged_millis - booking.refunded_millis
            amount = rounded(cost(so_far[whole], price), 2) - rounded(cost(before, price), 2)
            booking = booking._replace(price=number_text(price), amount=f"{amount:f}")
        bookings[index] = booking
    return bookings


def lines_of(closed: Closed, projects: Sequence[str] = ()) -> Iterator[InvoiceLine]:
    labels_in, wanted = cache(msgspec.json.decode), set(projects)
    for sheet in closed.sheets:
        units = {(listed.site, listed.category): listed.unit for listed in sheet.prices}
        month = sheet.billed_in or closed.month
        for booking in bookings_of(sheet):
            site, project, category, _, user, kind = booking.item
            if wanted and project not in wanted:
                continue
            labels, sort = labels_in(booking.labels), sheet.bill_by.get(site)
            customer = sort and (
                labels.get(sort[len(LABEL) :]) if sort.startswith(LABEL) else getattr(booking, sort)
            )
            yield InvoiceLine(
                booking.experiment,
                booking.group,
                project,
                user,
                site,
                kind,
                category,
                sheet.month,
                month,
                booking.type or (USAGE if sheet.month == month else ADJUSTMENT),
                booking.price,
                units.get((site, category), ""),
                labels,
                booking.entry,
                booking.charged_millis,
                booking.refunded_millis,
                Decimal(booking.amount) if booking.amount else None,
                (site, sort, customer, booking.currency)
                if sort and customer
                else (site, "project", project, booking.currency),
            )


def dimension(text: str) -> str:
    """Returns the one spelling of something to group by."""
    name = text.lower()
    if name.startswith(LABEL) and any(map(str.isalnum, name[len(LABEL) :])):
        return LABEL + label_name(name[len(LABEL) :])
    if name not in DIMENSIONS:
        raise InputError(f"cannot group by {text[:40]!r}; use {', '.join(DIMENSIONS)} or label.NAME")
    return name


def _reader(name: str) -> Callable[[InvoiceLine], str]:
    return (
        (lambda line: line.labels.get(name[len(LABEL) :], "")) if name.startswith(LABEL) else attrgetter(name)
    )


@dataclass
class InvoiceSums:
    """Adds up some invoice lines of one category. Money is listed by currency."""

    unit: str
    charged_millis: int = 0
    adjustment_millis: Counter[str] = field(default_factory=Counter)
    """The keys are the months that the adjustments correct."""
    refunded_millis: int = 0
    unpriced_millis: int = 0
    amounts: dict[str, Decimal] = field(default_factory=dict)
    price_corrections: dict[str, Decimal] = field(default_factory=dict)


def grouped(lines: Iterable[InvoiceLine], by: Sequence[str]) -> dict[tuple[str, ...], InvoiceSums]:
    rows: dict[tuple[str, ...], InvoiceSums] = {}
    readers = [_reader(name) for name in by]
    for line in lines:
        key = tuple([read(line) for read in readers])
        row = rows.get(key) or rows.setdefault(key, InvoiceSums(line.unit))
        if line.origin == line.month:
            row.charged_millis += line.charged_millis
        elif line.charged_millis:
            row.adjustment_millis[line.origin] += line.charged_millis
        row.refunded_millis += line.refunded_millis
        if line.amount is None:
            row.unpriced_millis += line.charged_millis - line.refunded_millis
            continue
        for money in (
            (row.amounts, row.price_corrections) if line.type == PRICE_CORRECTION else (row.amounts,)
        ):
            money[line.currency] = money.get(line.currency, 0) + line.amount
    return dict(sorted(rows.items()))
