"""The `invoice` command shows, prints or pushes an invoice, and `close` freezes it."""

import sys
from contextlib import redirect_stdout
from datetime import UTC, datetime
from decimal import Decimal
from importlib.resources import files
from itertools import groupby

import click

from gridtally.bank.invoices.rules import DIMENSIONS, HOURS, columns_of, rows_of
from gridtally.bank.invoices.service import FILTERS
from gridtally.bank.invoices.settings import InvoiceSettings
from gridtally.cli.decisions import TIMEOUT_SECONDS, decision_options, report_outcome
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.options import Command, Parsed, comma_separated, with_options
from gridtally.cli.output import iso_time, say, show, warn
from gridtally.cli.typos import warn_of_typos
from gridtally.values.amounts import hours
from gridtally.values.days import parse_month
from gridtally_probe.errors import GridtallyError, InputError
from gridtally_probe.output import printable
from gridtally_probe.wire import invoices_pb2 as wire
from gridtally_probe.wire.admin_pb2 import Decision
from gridtally_probe.wire.query_pb2 import Selection

PUSH_ATTEMPTS = 6
_MONTH = Parsed("month", parse_month)
_KINDS = click.Choice(["slurm", "htcondor", "vm", "other"], case_sensitive=False)


def _filter_options(command: Command) -> Command:
    options = [
        click.option(
            f"--{name}",
            field,
            multiple=True,
            type=_KINDS if name == "kind" else str,
            metavar=None if name == "kind" else "NAME",
            help=f"Show only this {name}; may be repeated.",
        )
        for name, field in FILTERS.items()
    ]
    return with_options(command, options)


@click.command()
@click.argument("month", type=_MONTH)
@click.option(
    "--by",
    multiple=True,
    callback=comma_separated,
    metavar="KEY,...",
    help=f"Group by any of {', '.join(DIMENSIONS)}; origin is the month of the usage.  [default: project]",
)
@_filter_options
@click.option(
    "--output",
    "-o",
    type=click.Choice(["table", "json", "csv", "html"], case_sensitive=False),
    default="table",
)
@click.option("--push", is_flag=True, help="Send a closed month to the billing system of the settings.")
@pass_installation
def invoice(
    installation: Installation,
    month: str,
    by: tuple[str, ...],
    output: str,
    push: bool,
    **filters: tuple[str, ...],
) -> None:
    """Show the invoice of a month (YYYY-MM), open or closed.

    Later changes to closed months appear as adjustments on the first open month after them.
    """
    keys = [name.lower() for name in by] or ["project"]
    if unknown := [name for name in keys if name not in DIMENSIONS]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(DIMENSIONS)}", param_hint="--by")
    if push:
        if by or any(filters.values()):
            raise click.UsageError("--push sends the whole invoice: leave out --by and the filters")
        _push(installation, month)
    # On paper, each line is hours times one price.
    request = wire.GetInvoiceRequest(
        month=month, by=[*keys, "category", "origin", "price"] if output == "html" else keys
    )
    for field, names in filters.items():
        getattr(request, field).extend(names)
    answer = installation.client.call(request, wire.GetInvoiceResponse, TIMEOUT_SECONDS).invoice
    if not answer.rows or any(names[1:] for names in filters.values()):  # A closed month keeps old names.
        asked = Selection(projects=request.projects, categories=request.categories, sites=request.sites)
        warn_of_typos(installation.client, asked)
    if output == "html":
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
        return f"Invoice {invoice.month}: open, so it may still change"
    pushed = f"; pushed {iso_time(closing.pushed_time)}" if closing.pushed_time else ""
    closed = f"closed {iso_time(closing.time)}, journal entry {closing.journal_number}"
    return f"Invoice {invoice.month}: {closed}{pushed}"


def _show(invoice: wire.Invoice, output: str) -> None:
    rows = rows_of(invoice)
    table = [*invoice.by, *HOURS]
    if any(row.adjustment_millis for row in invoice.rows):
        table.append("adjusted_months")
    if any(row.amounts for row in invoice.rows):
        table += ["amount", "currency"]
        table += ["unpriced_hours"] if any(row.unpriced_millis for row in invoice.rows) else []
    if any(len(row.amounts) > 1 for row in invoice.rows):
        table.append("amounts")
        warn("a row with several currencies has no single amount; add `currency` to --by to split it")
    for row, figures in zip(rows, invoice.rows, strict=True):
        row["adjusted_months"] = sorted(figures.adjustment_millis)
    show(rows, columns_of(invoice), output, table=list(dict.fromkeys(table)), empty="Nothing to bill.")


def _push(installation: Installation, month: str) -> None:
    from gridtally.bank.invoices import billing_system
    from gridtally.waiting import retrying

    settings, client = installation.settings.section(InvoiceSettings), installation.client
    if not settings:
        raise InputError("--push needs `invoices: {url: ...}` in the settings file of this host")
    whole = client.call(billing_system.whole_invoice(month), wire.GetInvoiceResponse, TIMEOUT_SECONDS).invoice
    with_retries = retrying(attempts=PUSH_ATTEMPTS, pause=settings.retry_seconds, max_pause=60, warn=warn)
    with_retries(billing_system.push, settings, whole)
    client.call(wire.NoteInvoicePushRequest(month=month), wire.NoteInvoicePushResponse)
    click.echo(f"Pushed the invoice of {month}.", err=True)


@click.command()
@click.argument("month", type=_MONTH)
@click.option("--force", is_flag=True, help="Close although usage may be missing; the journal says so.")
@click.option("--idle", multiple=True, metavar="SITE/CLUSTER", help="It ran nothing after its last record.")
@decision_options(needs_reason=False)
@pass_installation
def close(
    installation: Installation,
    month: str,
    force: bool,
    idle: tuple[str, ...],
    decision: Decision,
    output: str,
) -> None:
    """Freeze the invoice of a month (YYYY-MM), for good.

    It first checks that the month has ended, that all its usage has arrived and has a price,
    and that nothing is set aside.
    """
    client = installation.client
    request = wire.CloseMonthRequest(decision=decision, month=month, force=force, idle_clusters=idle)
    response = client.call(request, wire.CloseMonthResponse, TIMEOUT_SECONDS)
    if response.obstacles and not force:
        causes = [printable(f"- {item.cause}: {item.remedy}") for item in response.obstacles]
        anyway = "--force closes it anyway; what comes later is then an adjustment on the next open month."
        raise GridtallyError("\n".join([f"{month} is not ready to be closed:", *causes, anyway]))
    with redirect_stdout(sys.stdout if output == "table" else sys.stderr):
        report_outcome(client, decision, response.outcome, "table")
    _show(response.invoice, output)


def printable_page(invoice: wire.Invoice) -> str:
    """Renders an invoice that is grouped by origin and price as HTML, with a page for each first key."""
    import jinja2  # Only this output needs it, and it is slow to load.

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["hours"] = lambda millis: f"{hours(millis):z,.2f}" if millis else ""
    environment.filters["money"] = _money
    template = environment.from_string(
        files(__package__).joinpath("templates/invoice.html").read_text("utf-8")
    )
    parties = [
        _party(invoice, name, list(rows)) for name, rows in groupby(invoice.rows, lambda row: row.keys[0])
    ]
    return template.render(
        invoice=invoice,
        closed=invoice.HasField("closing"),
        closed_on=datetime.fromtimestamp(invoice.closing.time, UTC),
        details=[name for name in invoice.by[1:] if name not in ("origin", "price", "currency")],
        parties=parties or [_party(invoice, "", [])],
    )


def _money(value: str | Decimal) -> str:
    """Formats money with two decimals, or with more if a price has them."""
    amount = Decimal(value)
    return f"{amount:,.2f}" if amount == round(amount, 2) else f"{amount:,f}"


def _party(invoice: wire.Invoice, name: str, rows: list[wire.InvoiceRow]) -> dict[str, object]:
    totals: dict[str, Decimal] = {}
    for row in rows:
        for currency, amount in row.amounts.items():
            totals[currency] = totals.get(currency, Decimal(0)) + Decimal(amount)
    lines = [(dict(zip(invoice.by, row.keys, strict=True)), row) for row in rows]
    return {"name": name, "lines": lines, "totals": sorted(totals.items())}
