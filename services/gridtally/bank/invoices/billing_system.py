"""Pushes closed invoices to a billing system, over HTTP."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime
from urllib.parse import urlsplit

import msgspec
import urllib3

from gridtally.bank.invoices import push_state
from gridtally.bank.invoices.rules.lines import DIMENSIONS, FORMAT_1_DIMENSIONS
from gridtally.bank.invoices.rules.rows import FORMAT_1_FIGURES, customer_row, rows_of
from gridtally.bank.invoices.service.invoices import customer_invoices, invoice_of
from gridtally.bank.invoices.settings import InvoiceSettings
from gridtally.ledger.books import Books
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError
from gridtally_probe.private_files import read_secret
from gridtally_probe.wire.invoices_pb2 import (
    CustomerInvoice,
    GetInvoiceRequest,
    Invoice,
    ListCustomerInvoicesRequest,
)

FORMAT_VERSION = 1
RETRY_STATUSES = frozenset({408, 409, 425, 429, *range(500, 600)})

log = logging.getLogger(__name__)


def whole_invoice(month: str) -> GetInvoiceRequest:
    """Asks for the invoice in full detail, because one idempotency key must always mean the same body."""
    return GetInvoiceRequest(month=month, by=DIMENSIONS)


def push(settings: InvoiceSettings, invoice: Invoice, documents: Iterable[CustomerInvoice]) -> None:
    """Tries once to send the invoice. It raises UnavailableError if a later attempt may succeed."""
    if not invoice.HasField("closing"):
        raise InputError(f"{invoice.month} is open, and may still change; `gridtally close` it first")
    closing = invoice.closing
    key = f"gridtally-{invoice.month}-{closing.journal_number}-{closing.time}"
    body = {
        "format_version": FORMAT_VERSION,
        "id": key,
        "month": invoice.month,
        "closed_at": datetime.fromtimestamp(closing.time, UTC).isoformat(),
        "journal_number": closing.journal_number,
        "lines": (lines := rows_of(invoice)),
    }
    if closing.months:
        # A quarter's invoices go once, with its last month.
        body["invoices"] = list(map(customer_row, documents if invoice.month == closing.months[-1] else ()))
    else:  # The release that closed this month may have sent it under the same key.
        kept = {"month", "status", *FORMAT_1_DIMENSIONS, *FORMAT_1_FIGURES}
        body["lines"] = [{name: value for name, value in line.items() if name in kept} for line in lines]
    headers = {"Content-Type": "application/json", "Idempotency-Key": key} | _authorization(settings)
    # Messages name only the host, because the rest of a URL may be a secret.
    name = f"the billing system at {urlsplit(settings.url).netloc}"
    try:
        with urllib3.PoolManager(ca_certs=settings.ca_file, timeout=settings.timeout_seconds) as pool:
            answer = pool.request(
                "POST",
                settings.url,
                body=msgspec.json.encode(body),
                headers=headers,
                retries=False,
                redirect=False,
                preload_content=False,
            )
            answer.close()
    except urllib3.exceptions.HTTPError as error:
        raise UnavailableError(f"{name} cannot be reached: {error.__cause__ or error}") from error
    if not 200 <= answer.status < 300:
        kind = UnavailableError if answer.status in RETRY_STATUSES else GridtallyError
        raise kind(f"{name} answered {answer.status} {(answer.reason or '')[:100]}")


def _authorization(settings: InvoiceSettings) -> dict[str, str]:
    if not settings.token_file:
        return {}
    token = read_secret(settings.token_file, "billing system's token").strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"{settings.token_file}: should hold the token alone, on one line")
    return {"Authorization": f"Bearer {token}"}


def push_due(books: Books, settings: InvoiceSettings) -> None:
    """Sends the closed months that are due. Even a refusal is retried, since somebody may mend its cause."""
    for month in push_state.claim_due(books, settings.first_month or "", settings.retry_seconds):
        try:
            documents = customer_invoices(books, ListCustomerInvoicesRequest(period=month))
            push(settings, invoice_of(books, whole_invoice(month)), documents)
        except GridtallyError as error:
            log.warning("the invoice of %s is not pushed yet: %s", month, error)
            push_state.record_attempt(books, month, str(error))
        else:
            log.info("pushed the invoice of %s", month)
            push_state.record_attempt(books, month)
