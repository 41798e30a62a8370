"""Builds invoices, and closes months."""

from gridtally.bank.invoices import push_state
from gridtally.bank.invoices.close_checks import missing_usage, records_set_aside, unpriced_hours
from gridtally.bank.invoices.drafts import draft
from gridtally.bank.invoices.rules import DIMENSIONS, closed_months, grouped, lines_of
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.closed_month import Closed
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.repricing import finish_repricing
from gridtally.ledger.requests import limited_names
from gridtally.ledger.visibility import STAFF, narrow_projects
from gridtally.values.days import parse_month
from gridtally_probe.errors import InputError
from gridtally_probe.wire import invoices_pb2 as wire

MAX_ROWS = 200_000
"""An invoice is sent as one message, because pages of an open month might disagree with each other."""
FILTERS = {
    "experiment": "experiments",
    "group": "groups",
    "project": "projects",
    "user": "users",
    "site": "sites",
    "kind": "kinds",
    "category": "categories",
}


def get_invoice(context: RequestContext, request: wire.GetInvoiceRequest) -> wire.GetInvoiceResponse:
    request.projects[:] = narrow_projects(context, request.projects)
    invoice = invoice_of(context.books, request)
    if context.caller.role not in STAFF and invoice.HasField("closing"):
        for internal in ("who", "overridden", "push_fault"):
            invoice.closing.ClearField(internal)
    return wire.GetInvoiceResponse(invoice=invoice)


def invoice_of(books: Books, request: wire.GetInvoiceRequest) -> wire.Invoice:
    month, policy = _month(request.month), books.policy()
    if unknown := [name for name in request.by if name not in DIMENSIONS]:
        raise InputError(f"cannot group by {unknown[0][:40]!r}; use {', '.join(DIMENSIONS)}")
    closing = closed_months(policy).get(month)
    entry, closed = closing or (None, draft(books, policy, month, limited_names(request.projects)))
    invoice = _invoice(closed, request)
    if entry:
        push = push_state.state_of(books, month)
        invoice.closing.CopyFrom(
            wire.Closing(
                journal_number=entry.number,
                time=entry.time,
                who=entry.who,
                overridden=closed.overridden,
                pushed_time=push.pushed_time,
                push_fault=push.fault,
            )
        )
    return invoice


def _month(text: str) -> str:
    try:
        return parse_month(text)
    except ValueError as error:
        raise InputError(str(error)) from None


def _invoice(closed: Closed, request: wire.GetInvoiceRequest) -> wire.Invoice:
    # Hours of two categories do not add up, and a price means nothing without its currency.
    by = list(dict.fromkeys([*(request.by or ["project"]), "category"]))
    by += ["currency"] if "price" in by and "currency" not in by else []
    wanted = {
        name: set(values)
        for name, field in FILTERS.items()
        if (values := limited_names(getattr(request, field)))
    }
    lines = [
        line for line in lines_of(closed) if all(getattr(line, name) in kept for name, kept in wanted.items())
    ]
    rows = grouped(lines, closed.month, by)
    if len(rows) > MAX_ROWS:
        raise InputError(f"the invoice would have more than {MAX_ROWS:,} rows; filter it, or group by less")
    return wire.Invoice(
        month=closed.month,
        by=by,
        issuers=[closed.titles.get(site, site) for site in sorted({line.site for line in lines})],
        rows=[
            wire.InvoiceRow(
                keys=key,
                unit=row.unit,
                charged_millis=row.charged_millis,
                adjustment_millis=row.adjustment_millis,
                refunded_millis=row.refunded_millis,
                unpriced_millis=row.unpriced_millis,
                amounts={currency: f"{amount:f}" for currency, amount in row.amounts.items()},
            )
            for key, row in rows.items()
        ],
    )


def close_month(context: RequestContext, request: wire.CloseMonthRequest) -> wire.CloseMonthResponse:
    books, month = context.books, _month(request.month)
    idle = tuple(sorted(set(limited_names(request.idle_clusters))))
    # This may wait for Kafka, so it runs once, and not again after each conflict in the journal.
    missing = [] if month in closed_months(books.policy()) else missing_usage(context, month, idle)
    response = wire.CloseMonthResponse()
    asked = wire.GetInvoiceRequest(month=month)

    def plan(policy: Policy) -> Closed | str:
        response.ClearField("obstacles")
        response.ClearField("invoice")
        if known := closed_months(policy).get(month):
            return f"{month} is closed already, by {known[0].cite()}"
        # The entry is booked only if no other came since, so even --force freezes no outdated price.
        finish_repricing(books)
        closed = draft(books, policy, month, thorough=True)
        response.obstacles.extend([*missing, *records_set_aside(books), *unpriced_hours(policy, closed)])
        if response.obstacles and not request.force:
            return f"{month} stays open"
        causes = tuple(obstacle.cause for obstacle in response.obstacles)
        closed = closed.model_copy(update={"overridden": causes, "idle": idle or None})
        response.invoice.CopyFrom(_invoice(closed, asked))
        return closed

    response.outcome.CopyFrom(append_entry(context, request.decision, plan))
    if month in closed_months(books.policy()):
        response.invoice.CopyFrom(invoice_of(books, asked))
    return response


def note_push(context: RequestContext, request: wire.NoteInvoicePushRequest) -> wire.NoteInvoicePushResponse:
    month = _month(request.month)
    if month not in closed_months(context.books.policy()):
        raise InputError(f"{month} is open, and only closed months are pushed")
    push_state.record_attempt(context.books, month)
    return wire.NoteInvoicePushResponse()
