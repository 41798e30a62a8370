"""`gridtally invoice` and `gridtally close`."""

import sys
from contextlib import redirect_stdout

import click

from gridtally.bank.invoices.rules import DIMENSIONS, HOURS, columns_of, rows_of
from gridtally.bank.invoices.service import FILTERS
from gridtally.bank.invoices.settings import InvoiceSettings
from gridtally.cli.decisions import TIMEOUT_SECONDS, decision_options, report_outcome
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.options import Command, Parsed, comma_separated, with_options
from gridtally.cli.output import iso_time, say, show, warn
from gridtally.cli.typos import warn_of_typos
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
            help=f"Only this {name}; may be repeated.",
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
    help=f"Of {', '.join(DIMENSIONS)}; origin is the month of the usage.  [default: project]",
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

    What has changed in closed months since they were billed is on the first open month after them.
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
    found = installation.client.call(request, wire.GetInvoiceResponse, TIMEOUT_SECONDS).invoice
    if not found.rows or any(names[1:] for names in filters.values()):  # A closed month keeps old names.
        asked = Selection(projects=request.projects, categories=request.categories, sites=request.sites)
        warn_of_typos(installation.client, asked)
    if output == "html":
        from gridtally.bank.invoices.printable import printable_page

        click.echo(printable_page(found).encode())
        return
    if output == "table":
        say(_headline(found))
    if found.closing.push_fault:
        warn(f"not pushed yet: {found.closing.push_fault}")
    _show(found, output)


def _headline(found: wire.Invoice) -> str:
    closing = found.closing
    if not found.HasField("closing"):
        return f"Invoice {found.month}: open, so it may still change"
    pushed = f"; pushed {iso_time(closing.pushed_time)}" if closing.pushed_time else ""
    closed = f"closed {iso_time(closing.time)}, journal entry {closing.journal_number}"
    return f"Invoice {found.month}: {closed}{pushed}"


def _show(found: wire.Invoice, output: str) -> None:
    rows = rows_of(found)
    table = [*found.by, *HOURS]
    if any(row.adjustment_millis for row in found.rows):
        table.append("adjusted_months")
    if any(row.amounts for row in found.rows):
        table += ["amount", "currency"]
        table += ["unpriced_hours"] if any(row.unpriced_millis for row in found.rows) else []
    if any(len(row.amounts) > 1 for row in found.rows):
        table.append("amounts")
        warn("a row with several currencies has no single amount; add `currency` to --by to split it")
    for row, held in zip(rows, found.rows, strict=True):
        row["adjusted_months"] = sorted(held.adjustment_millis)
    show(rows, columns_of(found), output, table=list(dict.fromkeys(table)), empty="Nothing to bill.")


def _push(installation: Installation, month: str) -> None:
    from gridtally.bank.invoices import billing_system
    from gridtally.waiting import retrying

    settings, client = installation.settings.section(InvoiceSettings), installation.client
    if not settings:
        raise InputError("--push needs `invoices: {url: ...}` in the settings file of this host")
    whole = client.call(billing_system.whole_invoice(month), wire.GetInvoiceResponse, TIMEOUT_SECONDS).invoice
    patiently = retrying(attempts=PUSH_ATTEMPTS, pause=settings.retry_seconds, max_pause=60, warn=warn)
    patiently(billing_system.push, settings, whole)
    client.call(wire.NoteInvoicePushRequest(month=month), wire.NoteInvoicePushResponse)
    click.echo(f"Pushed the invoice of {month}.", err=True)


@click.command()
@click.argument("month", type=_MONTH)
@click.option("--force", is_flag=True, help="Close although usage may be missing; the journal says so.")
@click.option(
    "--idle",
    multiple=True,
    metavar="SITE/CLUSTER",
    help="Its records stop early because it ran nothing more.",
)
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
        causes = [printable(f"- {each.cause}: {each.remedy}") for each in response.obstacles]
        anyway = "--force closes it anyway; what comes later is then an adjustment on the next open month."
        raise GridtallyError("\n".join([f"{month} is not ready to be closed:", *causes, anyway]))
    with redirect_stdout(sys.stdout if output == "table" else sys.stderr):
        report_outcome(client, decision, response.outcome, "table")
    _show(response.invoice, output)
