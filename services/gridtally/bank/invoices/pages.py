"""The portal's pages on invoices: those of a period, what they bill each project, and one invoice."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

import flask

from gridtally.api.client import pages
from gridtally.api.routing import AUDITORS, MEMBERS
from gridtally.bank.invoices import page_tables as tables
from gridtally.bank.invoices.rules.periods import months_of, parse_period
from gridtally.bank.invoices.rules.rows import HOURS, rows_of
from gridtally.values.days import days_of, month_before, month_text
from gridtally.values.money import money_text
from gridtally.web.downloads import download
from gridtally.web.page import Page, Visit
from gridtally.web.parameters import FilterError
from gridtally.web.recent import last_day_used
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire import invoices_pb2 as wire
from gridtally_probe.wire.query_pb2 import Selection

PAGE = Page("Invoices", order=37, roles=MEMBERS, section="Reports")
VIEWS = {"invoice": "Invoice", "project": "Project", "project,user": "User", "group": "Group"}


def _period(visit: Visit, name: str = "period") -> str:
    try:
        return parse_period(visit.text(name))
    except ValueError as error:
        raise FilterError(name, str(error)) from None


@PAGE.route("/invoices")
def invoices(visit: Visit) -> str:
    flask.g.choices = VIEWS  # The form needs them even if a filter is refused.
    projects, by = visit.names("project"), visit.choice("by", VIEWS)
    if visit.text("period"):
        period = _period(visit)
    else:
        period = last_day_used(visit, Selection(projects=projects))[:7] or month_text(visit.today)
    unpriced = Counter[str]()
    if by == "invoice":
        documents = _documents(visit, wire.ListCustomerInvoicesRequest(period=period, projects=projects))
        is_open, closing = any(not document.number for document in documents), None
        totals = _totals({document.currency: document.total} for document in documents)
        for document in documents:
            unpriced.update(dict(document.unpriced_millis))
        table = tables.documents(visit, period, documents)
        if not documents and visit.caller.role not in AUDITORS:
            empty = (
                f"No invoice of {period} is for your projects alone. Choose Project above to see their part."
            )
            table = table._replace(empty=empty)
    else:
        request = wire.GetInvoiceRequest(month=period, projects=projects, by=by.split(","))
        invoice = visit.ask(request, wire.GetInvoiceResponse).invoice
        is_open, closing = bool(invoice.open_months), invoice.closing if invoice.HasField("closing") else None
        totals = _totals(row.amounts for row in invoice.rows)
        for row in invoice.rows:
            unpriced[row.keys[-1]] += row.unpriced_millis
        table = tables.rows(visit, invoice)
    months = months_of(period)
    return visit.render(
        "invoices.html",
        period=period,
        table=table,
        is_open=is_open,
        closing=closing,
        totals=totals,
        has_tax=by == "invoice",
        unpriced=tables.unpriced_text(visit.units, unpriced),
        earlier=month_before(months[0]) if months[0] > "1970-01" else "",
        later=_month_after(months[-1]) if months[-1] < month_text(visit.today) else "",
    )


def _month_after(month: str) -> str:
    return month_text(days_of(month).stop)


def _totals(amounts: Iterable[Mapping[str, str]]) -> dict[str, str]:
    totals: dict[str, Decimal] = {}
    for currency, amount in (pair for own in amounts for pair in own.items() if pair[0]):
        totals[currency] = totals.get(currency, 0) + Decimal(amount)
    return {currency: money_text(total) for currency, total in sorted(totals.items())}


def _documents(visit: Visit, request: wire.ListCustomerInvoicesRequest) -> Sequence[wire.CustomerInvoice]:
    request.page_size = 5000
    return [
        one
        for page in pages(visit.client, request, wire.ListCustomerInvoicesResponse)
        for one in page.invoices
    ]


@PAGE.route("/invoice")
def customer_invoice(visit: Visit) -> flask.Response | str:
    """A draft has no number, so its URL names its customer, site, currency and addressee."""
    period, number = _period(visit), visit.text("number")
    request = wire.ListCustomerInvoicesRequest(
        period=period,
        numbers=[number] if number else [],
        customers=[] if number else [flask.request.args.get("customer", "")],
        with_pdf=bool(visit.text("pdf")),
        with_corrections=bool(number),
    )
    documents = _documents(visit, request)
    wanted = (
        {"number": number}
        if number
        else {name: flask.request.args.get(name, "") for name in tables.DRAFT_NAMES}
    )
    # A draft's link still works once its month is closed.
    matching = [
        one
        for one in documents
        if wanted.items() <= {"number": one.number, **tables.draft_names(one)}.items()
    ]
    if not matching:
        raise NotFoundError(f"{period} has no such invoice that you may see")
    document = min(matching, key=lambda one: bool(one.number))
    if request.with_pdf:
        if document.pdf_fault:
            flask.current_app.logger.warning("an invoice of %s: %s", period, document.pdf_fault)
        name = re.sub(r"[^\w.-]+", "_", f"{document.number or f'draft-{period}'}-{document.customer[:40]}")
        return flask.send_file(io.BytesIO(document.pdf), "application/pdf", True, f"{name}.pdf")
    return visit.render(
        "customer_invoice.html",
        period=period,
        invoice=document,
        state=tables.state(document),
        money=money_text,
        lines=tables.lines(visit, document),
        unpriced=tables.unpriced_text(visit.units, document.unpriced_millis),
        corrects=tables.corrected_links(document),
        corrections=[
            (tables.link(later.period[:7], later), later.issued_on, section)
            for later in documents
            for section in later.sections
            if number and section.corrects == number
        ],
    )


@PAGE.route("/invoice.csv")
def invoice_csv(visit: Visit) -> flask.Response:
    request = wire.GetInvoiceRequest(
        month=_period(visit, "month"),
        projects=[visit.text("name")],
        by=["project", "user", "category", "currency"],
    )
    invoice = visit.ask(request, wire.GetInvoiceResponse).invoice
    columns = [
        "month",
        "project",
        "user",
        "category",
        *HOURS,
        "unpriced_hours",
        "amount",
        "currency",
        "status",
    ]
    return download(
        f"invoice-{invoice.month}", columns, ([row[name] for name in columns] for row in rows_of(invoice))
    )
