"""The tables of the portal's pages on invoices. Their downloads have money and hours as numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import flask

from gridtally.bank.invoices.rules.rows import price_cell
from gridtally.values.amounts import HOURS_PER_MONTH, TIB_HOURS, unit_to_read
from gridtally.values.money import money_text
from gridtally.web.formatting import hours
from gridtally.web.listings import Field, amount, listing, text
from gridtally.web.page import Visit
from gridtally.web.parameters import NONE
from gridtally.web.tables import Badge, Link, Table
from gridtally_probe.wire import invoices_pb2 as wire

DRAFT_NAMES = ("customer", "site", "currency", "addressee")


def draft_names(document: wire.CustomerInvoice) -> dict[str, str]:
    names = (document.customer, document.site, document.currency, document.addressee.name)
    return dict(zip(DRAFT_NAMES, names, strict=True))


def link(period: str, document: wire.CustomerInvoice, **more: Any) -> Link:
    names: dict[str, Any] = {"number": document.number} if document.number else draft_names(document)
    return Link(document.number or "Draft", flask.url_for("customer_invoice", period=period, **names, **more))


def corrected_links(document: wire.CustomerInvoice) -> list[Link]:
    sections = {section.corrects: section for section in document.sections if section.corrects}
    return [
        Link(number, flask.url_for("customer_invoice", period=section.month, number=number))
        for number, section in sections.items()
    ]


def state(document: wire.CustomerInvoice) -> Badge:
    if not document.number:
        return Badge("draft")
    return Badge("credit note", "warn") if document.title == "Credit note" else Badge("issued", "good")


def unpriced_text(units: Mapping[str, str], millis: Mapping[str, int]) -> str:
    return ", ".join(
        f"{hours(millis[name], units.get(name, 'h'))}{' h' * (units.get(name) != TIB_HOURS)} of {name}"
        for name in sorted(millis)
        if millis[name]
    )


def _money(label: str, value: Callable[[Any], str | None], **how: Any) -> Field[Any]:
    return Field(
        label,
        lambda row: Decimal(digits) if (digits := value(row)) else None,
        lambda row: money_text(digits) if (digits := value(row)) else "",
        "number",
        **how,
    )


def documents(visit: Visit, period: str, invoices: Sequence[wire.CustomerInvoice]) -> Table:
    has_sites = len({one.site for one in invoices}) > 1

    def money(name: str) -> Field[wire.CustomerInvoice]:
        return _money(name.title(), lambda one: one.currency and getattr(one, name), is_optional=True)

    fields: list[Field[wire.CustomerInvoice]] = [
        Field("Number", lambda one: one.number, lambda one: link(period, one)),
        text("Customer", lambda one: one.customer),
        text("Site", lambda one: one.site, only="" if has_sites else "download"),
        text(
            "Period",
            lambda one: one.period,
            only="" if any(one.period != period for one in invoices) else "download",
        ),
        Field("State", lambda one: state(one).text, state),
        replace(money("net"), only="download"),
        replace(money("tax"), only="download"),
        money("total"),
        text("Currency", lambda one: one.currency, is_optional=True),
        text(
            "Without a price", lambda one: unpriced_text(visit.units, one.unpriced_millis), is_optional=True
        ),
        text("Issued", lambda one: one.issued_on, only="download"),
        text("Due", lambda one: one.due_on, is_optional=True),
        text(
            "Corrects",
            lambda one: ", ".join(sorted({part.corrects for part in one.sections} - {""})),
            is_optional=True,
        ),
        Field(
            "File",
            lambda one: "",
            lambda one: Link("PDF", link(period, one, pdf=1).url),
            only="page",
            is_sortable=False,
        ),
    ]
    return listing(visit, "Invoices", fields, invoices, empty=f"There is nothing to bill in {period}.")


def rows(visit: Visit, invoice: wire.Invoice) -> Table:
    """Lists what `gridtally invoice` does. A row in several currencies has a column for each."""

    def key(place: int, name: str) -> Field[wire.InvoiceRow]:
        return Field(name.title(), lambda row: row.keys[place], lambda row: row.keys[place] or NONE)

    def quantity(label: str, millis: Callable[[wire.InvoiceRow], int]) -> Field[wire.InvoiceRow]:
        return amount(label, millis, lambda row: row.unit)

    def money(label: str, field: str) -> list[Field[wire.InvoiceRow]]:
        def of(currency: str) -> Field[wire.InvoiceRow]:
            return _money(f"{label}, {currency}", lambda row: getattr(row, field).get(currency))

        return [*map(of, sorted({currency for row in invoice.rows for currency in getattr(row, field)}))]

    fields: list[Field[wire.InvoiceRow]] = [
        *(key(*pair) for pair in enumerate(invoice.by)),
        text("Unit", lambda row: unit_to_read(row.unit)[0], only="download"),
        quantity("Charged", lambda row: row.charged_millis),
        quantity("Adjusted", lambda row: sum(row.adjustment_millis.values())),
        quantity("Refunded", lambda row: row.refunded_millis),
        quantity("Without a price", lambda row: row.unpriced_millis),
        *money("Amount", "amounts"),
        *money("Of which price corrections", "price_corrections"),
    ]
    return listing(
        visit, "Invoices", fields, invoice.rows, empty=f"There is nothing to bill in {invoice.month}."
    )


_Line = tuple[wire.InvoiceSection, wire.CustomerLine]


def lines(visit: Visit, document: wire.CustomerInvoice) -> Table:
    def price(row: _Line) -> Decimal | None:
        line = row[1]
        return (
            round(Decimal(line.price) * (HOURS_PER_MONTH if line.unit == TIB_HOURS else 1), 12).normalize()
            if line.price
            else None
        )

    def price_shown(row: _Line) -> object:
        line = row[1]
        return (
            price_cell(line.price, line.unit)
            if line.price
            else ""
            if line.amount
            else Badge("no price", "warn")
        )

    fields: list[Field[_Line]] = [
        text("Project", lambda row: row[1].project),
        text("Category", lambda row: row[1].category),
        text("For", lambda row: ": ".join(filter(None, (row[0].title, row[1].description))), style="prose"),
        text("Cost centre", lambda row: row[1].cost_centre, only="download"),
        text("Unit", lambda row: unit_to_read(row[1].unit)[0], only="download"),
        amount("Charged", lambda row: row[1].charged_millis, lambda row: row[1].unit),
        amount("Refunded", lambda row: row[1].refunded_millis, lambda row: row[1].unit),
        Field("Price", price, price_shown, "number"),
        _money("Amount", lambda row: row[1].amount),
        text("Currency", lambda row: document.currency, only="download"),
    ]
    every = [(section, line) for section in document.sections for line in section.lines]
    return listing(visit, "Lines", fields, every, empty="Its charges and refunds cancel out.", key="lines")
