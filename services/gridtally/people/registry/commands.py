"""Defines `gridtally registry`, for users, projects and machines."""

from functools import partial

import click

from gridtally.api.client import pages
from gridtally.cli.decisions import TIMEOUT_SECONDS, decide, decision_options, force_option, report_outcome
from gridtally.cli.installation import Installation, read_whole
from gridtally.cli.output import output_option, show, warn
from gridtally.cli.spreadsheets import label_option, show_warnings, spreadsheet_options
from gridtally.people.registry.rules.sacctmgr import Record, read_sacctmgr
from gridtally.people.registry.rules.slurm_tree import SlurmTree, slurm_trees
from gridtally.people.registry.service import MAX_ROWS, load_request
from gridtally.people.registry.settings import RegistrySettings
from gridtally.spreadsheets.cells import NUMBERS, WHOLE_NUMBERS
from gridtally.spreadsheets.columns import REGISTRY, label_column
from gridtally.spreadsheets.tables import (
    MAX_BYTES,
    WORKBOOK_SIGNATURES,
    Conventions,
    CsvTable,
    decode,
    read_csv,
)
from gridtally_probe.errors import InputError
from gridtally_probe.output import printable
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
@label_option
@force_option
@spreadsheet_options
@decision_options(needs_reason=False)
def import_tables(
    installation: Installation,
    paths: tuple[str, ...],
    kind: str | None,
    source: str | None,
    labels: tuple[str, ...],
    force: bool,
    conventions: Conventions,
    decision: Decision,
    output: str,
) -> None:
    """Import CSV or XLSX tables, `sacctmgr dump` or `sacctmgr -P show assoc`. If one file is bad, none is.

    Without --source, each table replaces the last one of its kind that was imported without --source.
    What comes from sacctmgr is a source of its own, slurm-CLUSTER.
    """
    known = REGISTRY | {
        "projects": REGISTRY["projects"]._replace(open_columns=partial(label_column, chosen=labels))
    }
    tables: dict[str, list[CsvTable]] = {}
    records: list[Record] = []
    for path in paths:
        content, name = read_whole(path, MAX_BYTES), printable(path)
        is_text = not kind and not content.startswith(WORKBOOK_SIGNATURES)
        if is_text and (listed := read_sacctmgr(decode(content, name, conventions.encoding), name)):
            records += listed
        else:
            table = read_csv(content, name, [known[kind]] if kind else list(known.values()), conventions)
            show_warnings(table.warnings)
            tables.setdefault("csv" if source is None else source, []).append(table)
    trees = slurm_trees(records)
    if records and not trees:
        raise InputError(
            f"{records[0].place}: give `sacctmgr dump` or `sacctmgr -P show assoc` with this listing"
        )
    for tree in trees:
        warn(*tree.warnings())
        tables.setdefault(_source_of(installation, tree) if source is None else source, []).extend(
            tree.tables()
        )
    requests = [load_request(listed_tables, name, decision) for name, listed_tables in tables.items()]
    for request in requests:
        request.keep_others, request.force = source is None, force
        if len(requests) > 1:
            # Each source gets an entry of its own, so all are tried before the first is booked.
            request.decision.idempotency_key += f"/{request.source}" if decision.idempotency_key else ""
            request.decision.dry_run = True
            installation.client.call(request, wire.LoadRegistryResponse, TIMEOUT_SECONDS)
            request.decision.dry_run = decision.dry_run
    for request in requests:
        _load(installation, request, output)


def _source_of(installation: Installation, tree: SlurmTree) -> str:
    """A listing that names no cluster is of the one that was imported before, if there is only one."""
    if tree.cluster:
        return tree.source
    shown = installation.client.call(wire.ShowRegistryRequest(kind="sources"), wire.ShowRegistryResponse)
    known = [row.cells[0] for row in shown.table.rows if row.cells[0].startswith("slurm-")]
    if len(known) > 1:
        raise InputError(f"the listing has no column Cluster: give --source {' or '.join(known)}")
    return known[0] if known else tree.source


@registry.command()
@force_option
@decision_options(needs_reason=False)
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
def drop(installation: Installation, source: str, decision: Decision, output: str) -> None:
    """Remove from the registry everything that came from a source."""
    decide(installation, wire.DropRegistryRequest(decision=decision, source=source), output)


@registry.command("show")
@click.argument("kind", type=click.Choice([*REGISTRY, "sources"], case_sensitive=False))
@click.option("--source", metavar="NAME", help="Show only this source.  [default: all, combined]")
@output_option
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
    if column in ("leaders", "members", "administrators"):
        return cell.split("; ") if cell else []
    if column == "shared":
        return cell == "yes"
    if column in NUMBERS and cell:
        return int(cell) if column in WHOLE_NUMBERS else float(cell)
    return cell or None
