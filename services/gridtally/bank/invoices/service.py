"""Invoices, and the closing of a month."""

from typing import cast

from gridtally.bank.invoices import push_state
from gridtally.bank.invoices.close_checks import awaited, unpriced, unsettled
from gridtally.bank.invoices.rules import DIMENSIONS, SPLIT, closings, draw_up, grouped, lines_of
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.closed_month import Closed
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.repricing import finish_repricing
from gridtally.ledger.requests import limited_names
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import Sums
from gridtally.ledger.visibility import STAFF, narrow_projects
from gridtally.values.days import parse_month
from gridtally_probe.errors import InputError
from gridtally_probe.wire import invoices_pb2 as wire

MAX_ROWS = 200_000
"""An invoice is one message: pages of an open month would not agree with each other."""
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
    entry, closed = closings(policy).get(month) or (
        None,
        _drawn_up(books, policy, month, limited_names(request.projects)),
    )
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


def _drawn_up(books: Books, policy: Policy, month: str, projects: tuple[str, ...] = ()) -> Closed:
    def totals(first_day: int, last_day: int) -> dict[tuple[str, ...], Sums]:
        found = books.store.totals(Scope(projects=projects, first_day=first_day, last_day=last_day), SPLIT)
        return cast(dict[tuple[str, ...], Sums], found)

    return draw_up(policy, month, totals, projects)


def _invoice(closed: Closed, request: wire.GetInvoiceRequest) -> wire.Invoice:
    # Hours of two categories do not add up, and a price means nothing without its currency.
    by = list(dict.fromkeys([*(request.by or ["project"]), "category"]))
    by += ["currency"] if "price" in by and "currency" not in by else []
    wanted = {
        name: set(given)
        for name, field in FILTERS.items()
        if (given := limited_names(getattr(request, field)))
    }
    lines = [
        line for line in lines_of(closed) if all(getattr(line, name) in each for name, each in wanted.items())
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
    # Waited for once, and not again after each conflict in the journal.
    missing = [] if month in closings(books.policy()) else awaited(context, month, idle)
    response = wire.CloseMonthResponse()
    asked = wire.GetInvoiceRequest(month=month)

    def plan(policy: Policy) -> Closed | str:
        response.ClearField("obstacles")
        response.ClearField("invoice")
        if known := closings(policy).get(month):
            return f"{month} is closed already, by {known[0].cite()}"
        # Here, since the entry is booked only if no other has come since. Not even force freezes a mix.
        finish_repricing(books)
        closed = _drawn_up(books, policy, month)
        response.obstacles.extend([*missing, *unsettled(books), *unpriced(policy, closed)])
        if response.obstacles and not request.force:
            return f"{month} stays open"
        causes = tuple(each.cause for each in response.obstacles)
        closed = closed.model_copy(update={"overridden": causes, "idle": idle or None})
        response.invoice.CopyFrom(_invoice(closed, asked))
        return closed

    response.outcome.CopyFrom(append_entry(context, request.decision, plan))
    if month in closings(books.policy()):
        response.invoice.CopyFrom(invoice_of(books, asked))
    return response


def note_push(context: RequestContext, request: wire.NoteInvoicePushRequest) -> wire.NoteInvoicePushResponse:
    month = _month(request.month)
    if month not in closings(context.books.policy()):
        raise InputError(f"{month} is open, and only closed months are pushed")
    push_state.note(context.books, month)
    return wire.NoteInvoicePushResponse()
