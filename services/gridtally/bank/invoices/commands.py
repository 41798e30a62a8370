"""These commands show, close and print a period's invoices, and add manual charges to them."""

import hashlib
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, cast

import click

from gridtally.api.client import pages
from gridtally.atomic_files import whole_file
from gridtally.bank.invoices.rules.lines import DIMENSIONS, dimension
from gridtally.bank.invoices.rules.periods import months_of, parse_period
from gridtally.bank.invoices.rules.rows import HOURS, columns_of, customer_row, rows_of
from gridtally.bank.invoices.service.invoices import FILTERS
from gridtally.bank.invoices.settings import InvoiceSettings
from gridtally.cli.decisions import TIMEOUT_SECONDS, decide, decision_options, report_outcome
from gridtally.cli.installation import Installation
from gridtally.cli.options import Decorator, Parsed, comma_separated, option_group
from gridtally.cli.output import iso_time, output_option, say, show, warn
from gridtally.cli.typos import warn_of_typos
from gridtally.values.money import money_column
from gridtally_probe.errors import GridtallyError, InputError
from gridtally_probe.output import printable
from gridtally_probe.wire import invoices_pb2 as wire
from gridtally_probe.wire.query_pb2 import Selection

PUSH_ATTEMPTS = 6
_PERIOD = Parsed("period", parse_period)
_KINDS = click.Choice(["slurm", "htcondor", "vm", "other", "storage", "manual"], case_sensitive=False)


def _filter_option(name: str) -> Decorator:
    values: dict[str, Any] = {"type": _KINDS} if name == "kind" else {"metavar": "NAME"}
    text = f"Show only this {name}; may be repeated."
    return click.option(f"--{name}", FILTERS[name], multiple=True, help=text, **values)


@click.command()
@click.argument("period", type=_PERIOD)
@click.option(
    "--by",
    multiple=True,
    callback=comma_separated,
    metavar="KEY,...",
    help=f"Group by any of {', '.join(DIMENSIONS)} and label.NAME; origin is the month of the usage, and "
    "month that of the invoice.  [default: project]",
)
@option_group(*map(_filter_option, FILTERS))
@click.option(
    "--output",
    "-o",
    type=click.Choice(["table", "json", "csv", "html"], case_sensitive=False),
    default="table",
)
@click.option("--push", is_flag=True, help="Send a closed month to the billing system of the settings.")
def invoice(
    installation: Installation, period: str, by: tuple[str, ...], output: str, push: bool, **filters: Any
) -> None:
    """Show what is billed in a month, quarter or year (2026-01, 2026-Q1, 2026), open or closed.

    Later changes to closed months appear on the first open month after them. Amounts are before tax.
    `invoices` gives each customer's numbered invoice and its PDF.
    """
    try:
        keys = list(map(dimension, by)) or ["project"]
    except InputError as error:
        raise click.BadParameter(str(error), param_hint="--by") from None
    if push:
        if by or any(filters.values()):
            raise click.UsageError("--push sends the whole invoice: leave out --by and the filters")
        for month in months_of(period):
            _push(installation, month)
    # On paper, each line is hours times one price.
    keys += ["category", "origin", "type", "description", "price"] if output == "html" else []
    request = wire.GetInvoiceRequest(month=period, by=keys, **filters)
    answer = installation.client.call(request, wire.GetInvoiceResponse, TIMEOUT_SECONDS).invoice
    if not answer.rows or any(names[1:] for names in filters.values()):  # A closed month keeps old names.
        asked = Selection(projects=request.projects, categories=request.categories, sites=request.sites)
        warn_of_typos(installation.client, asked)
    if output == "html":
        from gridtally.bank.invoices.html_page import printable_page  # Jinja is slow to load.

        click.echo(printable_page(answer).encode())
        return
    if output == "table":
        say(_headline(answer))
    if answer.closing.push_fault:
        warn(f"not pushed yet: {answer.closing.push_fault}")
    _show(answer, output)


def _headline(invoice: wire.Invoice) -> str:
    closing = invoice.closing
    if not invoice.HasField("closing"):
        part = (
            "" if invoice.open_months == months_of(invoice.month) else f" in {', '.join(invoice.open_months)}"
        )
        return f"Invoice {invoice.month}: open{part}, so it may still change"
    pushed = f"; pushed {iso_time(closing.pushed_time)}" if closing.pushed_time else ""
    closed = f"closed {iso_time(closing.time)}, journal entry {closing.journal_number}"
    return f"Invoice {invoice.month}: {closed}{pushed}"


def _show(invoice: wire.Invoice, output: str) -> None:
    rows = rows_of(invoice)
    for row in rows:
        row["adjusted_months"] = [
            month for month, hours in cast(dict[str, float], row["adjustments"]).items() if hours
        ]
    optional = ["adjusted_months", "price_correction", "amount", "currency", "unpriced_hours"]
    needed = {name for name in optional for row in rows if row[name]}
    if any(row.amounts for row in invoice.rows):
        needed |= {"amount", "currency"}
    table = [*invoice.by, *HOURS, *(name for name in optional if name in needed)]
    if any(len(row.amounts) > 1 for row in invoice.rows):
        table.append("amounts")
        warn("a row with several currencies has no single amount; add `currency` to --by to split it")
    if output == "table":
        for name, field in (("amount", "amounts"), ("price_correction", "price_corrections")):
            amounts = [
                getattr(figures, field).get(row["currency"] or "", "")
                for row, figures in zip(rows, invoice.rows, strict=True)
            ]
            for row, text in zip(rows, money_column(amounts), strict=True):
                row[name] = text
    show(
        rows,
        columns_of(invoice),
        output,
        table=list(dict.fromkeys(table)),
        empty="Nothing to bill.",
        spread=["adjustments", "amounts"],
    )


def _push(installation: Installation, month: str) -> None:
    from gridtally.bank.invoices import billing_system
    from gridtally.waiting import retrying

    settings, client = installation.settings.section(InvoiceSettings), installation.client
    if not settings:
        raise InputError("--push needs `invoices: {url: ...}` in the settings file of this host")
    whole = client.call(billing_system.whole_invoice(month), wire.GetInvoiceResponse, TIMEOUT_SECONDS).invoice
    with_retries = retrying(attempts=PUSH_ATTEMPTS, pause=settings.retry_seconds, max_pause=60, warn=warn)
    with_retries(
        billing_system.push,
        settings,
        whole,
        list(_fetch(installation, wire.ListCustomerInvoicesRequest(period=month))),
    )
    client.call(wire.NoteInvoicePushRequest(month=month), wire.NoteInvoicePushResponse)
    click.echo(f"Pushed the invoice of {month}.", err=True)


@click.command()
@click.argument("period", type=_PERIOD)
@click.option("--force", is_flag=True, help="Close although usage may be missing; the journal says so.")
@click.option("--idle", multiple=True, metavar="SITE/CLUSTER", help="It ran nothing after its last record.")
@decision_options(needs_reason=False)
def close(installation: Installation, period: str, output: str, **fields: Any) -> None:
    """Freeze a month, quarter or year for good, and give each customer one numbered invoice for it.

    It first checks that each month has ended, that all its usage has arrived and has a price,
    and that nothing is set aside.
    """
    client = installation.client
    request = wire.CloseMonthRequest(month=period, idle_clusters=fields.pop("idle"), **fields)
    response = client.call(request, wire.CloseMonthResponse, TIMEOUT_SECONDS)
    if response.obstacles and not request.force:
        causes = [printable(f"- {item.cause}: {item.remedy}") for item in response.obstacles]
        anyway = "--force closes it anyway; what comes later is then an adjustment on the next open month."
        raise GridtallyError("\n".join([f"{period} is not ready to be closed:", *causes, anyway]))
    with redirect_stdout(sys.stdout if output == "table" else sys.stderr):
        report_outcome(client, request.decision, response.outcome, "table")
    _show(response.invoice, output)
    if response.outcome.journal_number and output == "table":
        click.echo(f"`gridtally invoices {period} --pdf FOLDER` prints the customers' invoices.", err=True)


@click.command()
@click.argument("period", type=_PERIOD)
@click.option(
    "--project", "projects", multiple=True, metavar="NAME", help="Take the invoices that bill this project."
)
@click.option("--customer", "customers", multiple=True, metavar="NAME", help="Take this customer's invoices.")
@click.option(
    "--number", "numbers", multiple=True, metavar="NUMBER", help="Take the invoice with this number."
)
@click.option(
    "--pdf",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write a PDF of each into this folder.",
)
@output_option
def invoices(
    installation: Installation, period: str, folder: Path | None, output: str, **filters: Any
) -> None:
    """List the customers' invoices and credit notes for a month, quarter or year, with their tax.

    Those of open months are drafts, without a number.
    """
    request = wire.ListCustomerInvoicesRequest(period=period, with_pdf=bool(folder), **filters)
    documents, files = [], []
    for document in _fetch(installation, request):
        files.append(str(_write_pdf(folder, document)) if folder and document.pdf else None)
        document.ClearField("pdf")
        documents.append(document)
    rows = [customer_row(document) | {"file": file} for document, file in zip(documents, files, strict=True)]
    if output == "table":
        for name in ("net", "tax", "total"):
            amounts = [document.currency and getattr(document, name) for document in documents]
            for row, text in zip(rows, money_column(amounts), strict=True):
                row |= {name: text, "number": row["number"] or "draft"}
    table = ["number", "period", "customer", "net", "tax", "total", "currency"]
    table += [
        name for name in ("due_on", "corrects", "unpriced_hours", "file") if any(row[name] for row in rows)
    ]
    show(
        rows,
        [*customer_row(wire.CustomerInvoice()), "file"],
        output,
        table=table,
        empty="Nothing to bill.",
        spread=["taxes", "unpriced_hours"],
    )
    if faults := [
        printable(f"the invoice for {failed.customer}: {failed.pdf_fault}")
        for failed in documents
        if failed.pdf_fault
    ]:
        raise GridtallyError("\n".join(faults))


def _fetch(
    installation: Installation, request: wire.ListCustomerInvoicesRequest
) -> Iterator[wire.CustomerInvoice]:
    for page in pages(installation.client, request, wire.ListCustomerInvoicesResponse, TIMEOUT_SECONDS):
        yield from page.invoices


def _write_pdf(folder: Path, document: wire.CustomerInvoice) -> Path:
    # Drafts have no number, and two customers' names may differ only in what a file's name cannot have.
    digest = hashlib.sha256(
        f"{document.site}/{document.customer}/{document.currency}/{document.addressee.name}".encode()
    ).hexdigest()
    start = document.number or f"draft-{document.period}-{digest[:8]}"
    path = folder / (re.sub(r"[^\w.-]+", "_", f"{start}-{document.customer[:40]}").lstrip(".") + ".pdf")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    with whole_file(path) as file:
        file.write(document.pdf)
    return path


def _manual_command(name: str, summary: str) -> click.Command:
    details = (
        "Hours reach the balance and the statement, and are invoiced at the project's price. Money is only "
        "invoiced. The reason is printed on the invoice. A date in a closed month is billed in the next."
    )

    @click.command(name, help=f"{summary}\n\n{details}")
    @click.option("--project", required=True, metavar="NAME", help="The project concerned.")
    @click.option(
        "--hours", metavar="NUMBER", help="So many hours of --category, or for storage '10 TiB-months'."
    )
    @click.option("--amount", metavar="NUMBER", help="So much of the site's currency, before tax.")
    @click.option("--category", metavar="NAME", help="The category, such as CPU.")
    @click.option("--on", metavar="DATE", help="The day to book it on.  [default: today]")
    @click.option("--site", metavar="NAME", help="The site that bills it.  [default: the only one]")
    @decision_options()
    def command(installation: Installation, output: str, **fields: Any) -> None:
        if bool(fields["hours"]) == bool(fields["amount"]):
            raise click.UsageError("give either --hours or --amount")
        decide(installation, wire.AddManualChargeRequest(is_credit=name == "credit", **fields), output)

    return command


charge = _manual_command("charge", "Charge a project hours or money by hand. A `credit` undoes it.")
credit = _manual_command("credit", "Credit a project hours or money by hand. A `charge` undoes it.")
