"""Defines `gridtally registry`, for users, projects and machines."""

import click

from gridtally.api.client import pages
from gridtally.cli.decisions import TIMEOUT_SECONDS, decision_options, force_option, report_outcome
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.output import output_option, show, warn
from gridtally.cli.spreadsheets import read_table, spreadsheet_options
from gridtally.people.registry.service import MAX_ROWS
from gridtally.people.registry.settings import RegistrySettings
from gridtally.people.registry.sync import load_request
from gridtally.spreadsheets.cells import NUMBERS, WHOLE_NUMBERS
from gridtally.spreadsheets.columns import REGISTRY
from gridtally.spreadsheets.tables import Conventions
from gridtally_probe.errors import InputError
from gridtally_probe.wire import registry_pb2 as wire
from gridtally_probe.wire.admin_pb2 import Decision


@click.group()
def registry() -> None:
    """Import, sync and show users, projects and hosts."""


@registry.command("import")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--kind",
    type=click.Choice(list(REGISTRY)),
    help="The kind of table.  [default: recognised by its columns]",
)
@click.option("--source", metavar="NAME", help="Replace everything from this source with these files.")
@force_option
@spreadsheet_options
@decision_options(needs_reason=False)
@pass_installation
def import_tables(
    installation: Installation,
    paths: tuple[str, ...],
    kind: str | None,
    source: str | None,
    force: bool,
    conventions: Conventions,
    decision: Decision,
    output: str,
) -> None:
    """Import tables from CSV files. If one file is bad, none is imported.

    Without --source, each table replaces the last one of its kind that was imported without --source.
    """
    layouts = [REGISTRY[kind]] if kind else list(REGISTRY.values())
    tables = [read_table(path, layouts, conventions) for path in paths]
    request = load_request(tables, "csv" if source is None else source, decision)
    request.keep_others, request.force = source is None, force
    _load(installation, request, output)


@registry.command()
@force_option
@decision_options(needs_reason=False)
@pass_installation
def sync(installation: Installation, force: bool, decision: Decision, output: str) -> None:
    """Read the site's database now, using this host's settings."""
    from gridtally.people.registry.database import read_tables  # SQLAlchemy is slow to load.

    settings = installation.settings.section(RegistrySettings)
    if not settings:
        raise InputError("the settings have no `registry` section, which names the database and its queries")
    tables = read_tables(settings)
    warn(*(warning for table in tables for warning in table.warnings))
    request = load_request(tables, settings.source, decision)
    request.max_loss_percent, request.force = settings.max_loss_percent, force
    _load(installation, request, output)


def _load(installation: Installation, request: wire.LoadRegistryRequest, output: str) -> None:
    response = installation.client.call(request, wire.LoadRegistryResponse, TIMEOUT_SECONDS)
    for change in response.changes:
        click.echo(
            f"{change.kind}: {change.added:,} added, {change.removed:,} removed", err=output != "table"
        )
    warn(*response.warnings)
    report_outcome(installation.client, request.decision, response.outcome, output)


@registry.command()
@click.argument("source")
@decision_options()
@pass_installation
def drop(installation: Installation, source: str, decision: Decision, output: str) -> None:
    """Remove from the registry everything that came from a source."""
    request = wire.DropRegistryRequest(decision=decision, source=source)
    response = installation.client.call(request, wire.DropRegistryResponse, TIMEOUT_SECONDS)
    report_outcome(installation.client, decision, response.outcome, output)


@registry.command("show")
@click.argument("kind", type=click.Choice([*REGISTRY, "sources"], case_sensitive=False))
@click.option("--source", metavar="NAME", help="Show only this source.  [default: all, combined]")
@output_option
@pass_installation
def show_table(installation: Installation, kind: str, source: str | None, output: str) -> None:
    """Print one kind of table, or the sources. Its CSV can be imported."""
    request = wire.ShowRegistryRequest(kind=kind, source=source, page_size=MAX_ROWS // 4)
    tables = [page.table for page in pages(installation.client, request, wire.ShowRegistryResponse)]
    columns = list(tables[0].columns)
    rows = [
        {name: _value(kind, name, cell) for name, cell in zip(columns, row.cells, strict=True)}
        for table in tables
        for row in table.rows
    ]
    filled = [name for name in columns if any(row[name] for row in rows)]
    show(rows, columns, output, table=filled, empty=f"No {kind}.")


def _value(kind: str, column: str, cell: str) -> object:
    if kind == "sources":
        return cell if column == "source" else int(cell)
    if column in ("leaders", "members"):
        return cell.split("; ") if cell else []
    if column == "shared":
        return cell == "yes"
    if column in NUMBERS and cell:
        return int(cell) if column in WHOLE_NUMBERS else float(cell)
    return cell or None
