"""Closes a month, a quarter or a year, and notes that the billing system has a month."""

from gridtally.bank.invoices import push_state
from gridtally.bank.invoices.close_checks import missing_usage, records_set_aside, unpriced_hours
from gridtally.bank.invoices.drafts import Drafter
from gridtally.bank.invoices.rules.bills import issued
from gridtally.bank.invoices.rules.periods import closed_months, months_of
from gridtally.bank.invoices.service.invoices import invoice_of, period_from
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.closed_month import Closed
from gridtally.ledger.journal.decisions import append_entry
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.pricing.repricing import finish_repricing
from gridtally.ledger.requests import limited_names
from gridtally_probe.errors import InputError
from gridtally_probe.wire import invoices_pb2 as wire


def close_month(context: RequestContext, request: wire.CloseMonthRequest) -> wire.CloseMonthResponse:
    books, period = context.books, period_from(request.month)
    idle = tuple(sorted(set(limited_names(request.idle_clusters))))
    # This may wait for Kafka, so it runs once, and not again after each conflict in the journal.
    missing = {
        obstacle.cause: obstacle
        for month in _still_open(books.policy(), period)
        for obstacle in missing_usage(context, month, idle)
    }
    response = wire.CloseMonthResponse()
    asked = wire.GetInvoiceRequest(month=period)

    def plan(policy: Policy) -> Closed | str:
        response.ClearField("obstacles")
        response.ClearField("invoice")
        if not (months := _still_open(policy, period)):
            return f"{period} is closed already, by {closed_months(policy)[months_of(period)[-1]][0].cite()}"
        # The entry is booked only if no other came since, so even --force freezes no outdated price.
        finish_repricing(books)
        closed = Drafter(books, policy).draft(months, thorough=True)
        response.obstacles.extend(
            [*missing.values(), *records_set_aside(books), *unpriced_hours(policy, closed)]
        )
        if response.obstacles and not request.force:
            return f"{period} stays open"
        causes = tuple(obstacle.cause for obstacle in response.obstacles)
        response.invoice.CopyFrom(invoice_of(books, asked, closed))
        return issued(policy, closed, books.now()).model_copy(
            update={"overridden": causes, "idle": idle or None}
        )

    response.outcome.CopyFrom(append_entry(context, request.decision, plan))
    if not _still_open(books.policy(), period):
        response.invoice.CopyFrom(invoice_of(books, asked))
    return response


def _still_open(policy: Policy, period: str) -> list[str]:
    closed = closed_months(policy)
    return [month for month in months_of(period) if month not in closed]


def note_push(context: RequestContext, request: wire.NoteInvoicePushRequest) -> wire.NoteInvoicePushResponse:
    month = period_from(request.month)
    if month not in closed_months(context.books.policy()):
        raise InputError(f"{month} is not a closed month, and only those are pushed")
    push_state.record_attempt(context.books, month)
    return wire.NoteInvoicePushResponse()
