"""Answers with the invoice of a period, as rows or as one document for each customer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from more_itertools import map_reduce

from gridtally.bank.invoices import push_state
from gridtally.bank.invoices.drafts import Drafter
from gridtally.bank.invoices.rules.bills import Bill, bills_of, draft_bills
from gridtally.bank.invoices.rules.documents import customer_invoice
from gridtally.bank.invoices.rules.lines import InvoiceLine, dimension, grouped, lines_of
from gridtally.bank.invoices.rules.periods import closed_months, months_of, parse_period
from gridtally.ledger import visibility
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.closed_month import Closed
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.requests import limited_names, take_page
from gridtally.values.parsing import parse_or_refuse
from gridtally_probe.errors import InputError
from gridtally_probe.wire import invoices_pb2 as wire

MAX_ROWS = 200_000
"""An invoice is sent as one message, because pages of an open month might disagree with each other."""
PDFS_A_PAGE = 50
FILTERS = {
    "experiment": "experiments",
    "group": "groups",
    "project": "projects",
    "user": "users",
    "site": "sites",
    "kind": "kinds",
    "category": "categories",
    "customer": "customers",
}


class Part(NamedTuple):
    """A period is made of closings, and of one draft for all its open months."""

    entry: Entry | None
    closed: Closed


def period_from(text: str) -> str:
    return parse_or_refuse(parse_period, text)


def _parts(books: Books, policy: Policy, months: Sequence[str], projects: tuple[str, ...] = ()) -> list[Part]:
    closings = closed_months(policy)
    by_number = {closings[month][0].number: Part(*closings[month]) for month in months if month in closings}
    parts = [part for _, part in sorted(by_number.items())]
    if still_open := [month for month in months if month not in closings]:
        parts.append(Part(None, Drafter(books, policy, projects).draft(still_open)))
    return parts


def _described(policy: Policy, lines: Iterable[InvoiceLine]) -> Iterator[InvoiceLine]:
    return (
        line._replace(description=policy.entries[line.entry - 1].reason) if line.entry else line
        for line in lines
    )


def _narrow(
    context: RequestContext, request: wire.GetInvoiceRequest | wire.ListCustomerInvoicesRequest
) -> Callable[[InvoiceLine], bool]:
    """Narrows the request's projects, and returns a test of whether the caller may see a line.

    An administrator sees what was billed to their group, wherever the project has gone since.
    """
    own, administration = visibility.own_projects(context), visibility.administration_of(context)
    if own is None or not administration:
        request.projects[:] = visibility.narrow_projects(context, request.projects)
    elif request.projects and (
        others := set(request.projects) - own - set(visibility.administered_projects(context, administration))
    ):
        raise visibility.project_refusal(context, min(others))
    return lambda line: (
        own is None or line.project in own or administration.covers(line.group, line.experiment)
    )


def get_invoice(context: RequestContext, request: wire.GetInvoiceRequest) -> wire.GetInvoiceResponse:
    invoice = invoice_of(context.books, request, may_see=_narrow(context, request))
    if context.caller.role not in visibility.STAFF and invoice.HasField("closing"):
        for internal in ("who", "overridden", "push_fault"):
            invoice.closing.ClearField(internal)
    return wire.GetInvoiceResponse(invoice=invoice)


def invoice_of(
    books: Books,
    request: wire.GetInvoiceRequest,
    draft: Closed | None = None,
    may_see: Callable[[InvoiceLine], bool] = bool,
) -> wire.Invoice:
    """With a `draft`, the invoice has only that."""
    period, policy, projects = period_from(request.month), books.policy(), limited_names(request.projects)
    # Hours of two categories do not add up, and a price means nothing without its currency.
    by = list(dict.fromkeys([*map(dimension, limited_names(request.by) or ["project"]), "category"]))
    by += ["currency"] if "price" in by and "currency" not in by else []
    months = months_of(period)
    parts = [Part(None, draft)] if draft else _parts(books, policy, months, projects)
    wanted = {
        name: set(values)
        for name, field in FILTERS.items()
        if (values := limited_names(getattr(request, field)))
    }
    wanted["month"] = set(months)
    lines: list[InvoiceLine] = []
    for entry, closed in parts:
        own = [
            line
            for line in _described(policy, lines_of(closed, projects))
            if may_see(line) and all(getattr(line, name) in kept for name, kept in wanted.items())
        ]
        bills = bills_of(entry, closed) if entry and "number" in by else {}
        lines += (line._replace(number=bills[line.bill].number) for line in own) if bills else own
    rows = grouped(lines, by)
    if len(rows) > MAX_ROWS:
        raise InputError(f"the invoice would have more than {MAX_ROWS:,} rows; filter it, or group by less")
    last_entry, last = parts[-1]
    invoice = wire.Invoice(
        month=period,
        by=by,
        open_months=() if last_entry else last.months,
        issuers=[last.titles.get(site, site) for site in sorted({line.site for line in lines})],
    )
    for key, row in rows.items():
        invoice.rows.add(
            keys=key,
            unit=row.unit,
            charged_millis=row.charged_millis,
            adjustment_millis=row.adjustment_millis,
            refunded_millis=row.refunded_millis,
            unpriced_millis=row.unpriced_millis,
            amounts={currency: f"{amount:f}" for currency, amount in row.amounts.items()},
            price_corrections={currency: f"{amount:f}" for currency, amount in row.price_corrections.items()},
        )
    if last_entry:
        push = push_state.state_of(books, period)
        invoice.closing.MergeFrom(
            wire.Closing(
                journal_number=last_entry.number,
                time=last_entry.time,
                who=last_entry.who,
                overridden=last.overridden,
                pushed_time=push.pushed_time,
                push_fault=push.fault,
                months=last.months if last.packed_bills else (),
            )
        )
    return invoice


def customer_invoices(
    books: Books, request: wire.ListCustomerInvoicesRequest, may_see: Callable[[InvoiceLine], bool] = bool
) -> Iterator[wire.CustomerInvoice]:
    """An invoice is shown whole or not at all, so the caller must be allowed to see all its lines."""
    policy = books.policy()
    projects, customers, numbers = (
        set(limited_names(names)) for names in (request.projects, request.customers, request.numbers)
    )
    months = months_of(period_from(request.period))

    def is_numbered(bill: Bill) -> bool:
        corrected = bill.corrects.values() if request.with_corrections else ()
        return not numbers.isdisjoint([bill.number, *corrected])

    if numbers:  # A draft has none.
        closings = closed_months(policy)
        months = [
            month for month in closings if month in months or (request.with_corrections and month > months[0])
        ]
    # Where each project is its own customer, the others' usage need not be read.
    is_by_project = all(site.invoicing.bill_by == "project" for site in policy.sites.values()) and not any(
        sheet.bill_by for _, closed in policy.entries_of(Closed) for sheet in closed.sheets
    )
    needed = tuple((projects & customers) or projects or customers) if is_by_project else ()
    for entry, closed in _parts(books, policy, months, needed):
        if entry and numbers and not any(map(is_numbered, bills_of(entry, closed).values())):
            continue
        lines = list(_described(policy, lines_of(closed, needed)))
        bills = bills_of(entry, closed) if entry else draft_bills(policy, lines)
        lines_by_bill = map_reduce(lines, lambda line: line.bill)
        for key, bill in bills.items():
            if (
                (own := lines_by_bill.get(key))
                and (not numbers or is_numbered(bill))
                and (not customers or own[0].customer in customers)
                and (not projects or any(line.project in projects for line in own))
                and all(map(may_see, own))
            ):
                yield customer_invoice(bill, closed.months, own)


def list_customer_invoices(
    context: RequestContext, request: wire.ListCustomerInvoicesRequest
) -> wire.ListCustomerInvoicesResponse:
    matching = list(customer_invoices(context.books, request, _narrow(context, request)))
    invoices, token = take_page(matching, request, most=PDFS_A_PAGE if request.with_pdf else 5000)
    if request.with_pdf:
        from gridtally.bank.invoices.pdf import add_pdfs  # Its library is large.

        add_pdfs(invoices)
    return wire.ListCustomerInvoicesResponse(invoices=invoices, next_page_token=token)
