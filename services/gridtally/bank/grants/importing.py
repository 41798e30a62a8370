"""Defines `gridtally grant import`, for a table of grants or a committee's sheet."""

import hashlib
from collections.abc import Mapping, Sequence

import click
import msgspec

from gridtally.api.client import Client
from gridtally.bank.grants.awards import awards_layout, check_ignored, split_awards
from gridtally.bank.grants.spreadsheets import new_grants
from gridtally.cli.decisions import TIMEOUT_SECONDS, decision_options, report_outcome
from gridtally.cli.installation import Installation, read_whole
from gridtally.cli.options import DATE
from gridtally.cli.spreadsheets import label_option, show_warnings, spreadsheet_options
from gridtally.people.registry.service import table_message
from gridtally.spreadsheets.columns import GRANTS, HOURS, HeaderError
from gridtally.spreadsheets.tables import MAX_BYTES, Conventions, CsvTable, read_csv
from gridtally.values.amounts import count
from gridtally_probe.errors import InputError
from gridtally_probe.output import printable
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire import portal_pb2 as portal
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire import registry_pb2 as registry

SOURCE = "awards"
"""The registry lists what committees' sheets say of projects under this source."""


@click.command("import")
@click.argument("path", metavar="FILE")
@click.option("--category", help="Use this for rows that have none.")
@click.option("--from", type=DATE, help="Use this for rows that have none.")
@click.option("--to", type=DATE, help="Use this for rows that have none.")
@label_option
@spreadsheet_options
@decision_options()
def import_grants(
    installation: Installation,
    path: str,
    labels: tuple[str, ...],
    conventions: Conventions,
    decision: admin.Decision,
    output: str,
    **options: str | None,
) -> None:
    """Grant the hours in a CSV or XLSX file: all of them, or none.

    Its columns are project, category, hours, from and to, and optionally id, priority, sites and ceiling.
    Rows that are already booked are skipped, whatever the --reason.

    A committee's sheet has a column of hours for each category instead, such as `CPU hours`, and optionally
    status, leader, title, number, group, experiment and labels. Importing it again corrects its grants.
    A row with a title or a leader may be of a new project.
    """
    client, defaults = installation.client, {name: value for name, value in options.items() if value}
    table = _read(client, path, defaults, labels, conventions)
    # The request holds only the rows that are new, so it is not the same when the command is repeated.
    asked = [table.columns, [cells for _, cells in table.rows], sorted(defaults.items())]
    decision.arguments_digest = hashlib.sha256(msgspec.json.encode(asked)).hexdigest()
    booked = client.call(query.ListGrantsRequest(), query.ListGrantsResponse, TIMEOUT_SECONDS).grants
    show_warnings(table.warnings)
    projects = None
    if table.kind == "awards":
        table, projects = split_awards(table, defaults, booked)
        show_warnings(table.warnings)
    grants, warnings = new_grants(table, defaults, booked)
    request = admin.AddGrantsRequest(decision=decision, grants=grants)
    if projects and projects.rows:
        _describe(client, projects, decision, dry_run=True)
        rows = (dict(zip(projects.columns, cells, strict=True)) for _, cells in projects.rows)
        request.described_projects.extend(
            row["project"] for row in rows if row.get("title") or row.get("leaders")
        )
    outcome = client.call(request, admin.AddGrantsResponse, TIMEOUT_SECONDS).outcome
    if skipped := len(table.rows) - len(grants):
        repeats = f"{count(skipped, 'grant')} booked already"
        outcome.summary = f"{outcome.summary}; {repeats}" if grants else repeats
    if projects and projects.rows:
        described = _describe(client, projects, decision, dry_run=decision.dry_run)
        warnings += described.warnings
        number = described.outcome.journal_number
        outcome.summary += f"; {f'entry {number}: ' if number else ''}{described.outcome.summary}"
        outcome.rerating |= described.outcome.rerating
    show_warnings(warnings)
    report_outcome(client, decision, outcome, output)


def _read(
    client: Client, path: str, defaults: Mapping[str, str], labels: Sequence[str], conventions: Conventions
) -> CsvTable:
    content, name = read_whole(path, MAX_BYTES), printable(path)
    layout = GRANTS._replace(required=[column for column in GRANTS.required if column not in defaults])
    try:
        return read_csv(content, name, [layout], conventions)
    except HeaderError as error:
        refusal = error
    listed = client.call(portal.ListCategoriesRequest(), portal.ListCategoriesResponse)
    categories = listed.categories
    layout = awards_layout({name: listed.units.get(name, "h") for name in categories}, labels, defaults)
    advice = f"it needs the column project, and one of hours for any of {', '.join(categories)}"
    try:
        # Dates are asked for only once it is clear that this is a committee's sheet.
        table = read_csv(content, name, [layout._replace(required=["project"])], conventions)
    except HeaderError as error:
        advice = f"{advice} ({error})"
    else:
        if any(column.startswith(HOURS) for column in table.columns):
            check_ignored(table, categories)
            if missing := [column for column in layout.required if column not in table.columns]:
                raise InputError(f"{name}: there is no column {missing[0]}: give --from and --to")
            return table
    raise HeaderError(f"{refusal}\nIf this is a committee's sheet: {advice}")


def _describe(
    client: Client, projects: CsvTable, decision: admin.Decision, *, dry_run: bool
) -> registry.DescribeProjectsResponse:
    request = registry.DescribeProjectsRequest(
        decision=decision, source=SOURCE, table=table_message(projects)
    )
    # The key belongs to the grants. Describing the projects twice books nothing twice anyway.
    request.decision.dry_run, request.decision.idempotency_key = dry_run, ""
    return client.call(request, registry.DescribeProjectsResponse, TIMEOUT_SECONDS)
