"""`gridtally grant`: giving and moving hours."""

from collections.abc import Mapping

import click

from gridtally.cli.context import Installation, pass_installation
from gridtally.cli.decisions import TIMEOUT_SECONDS, conclude, decision_options
from gridtally.cli.options import DATE, selection_options
from gridtally.cli.output import output_option, show
from gridtally.core.amounts import hours
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire import query_pb2 as query

id_option = click.option("--id", help="Of the new grant.  [default: made from the other options]")


@click.group()
def grant() -> None:
    """List, add, top up, transfer and carry over hours."""


@grant.command("list")
@selection_options("project", dates=False)
@output_option
@pass_installation
def list_grants(installation: Installation, selection: query.Selection, output: str) -> None:
    """List grants, in the order in which they are spent."""
    response = installation.client.call(
        query.ListGrantsRequest(projects=selection.projects), query.ListGrantsResponse
    )
    rows = [
        {
            "id": each.id,
            "project": each.project,
            "category": each.category,
            "from": each.from_date,
            "to": each.to_date,
            "priority": each.priority,
            "sites": list(each.sites),
            "ceiling_percent": each.ceiling_percent,
            "granted_hours": hours(each.granted_millis),
            "transferred_hours": hours(each.transferred_millis),
            "drawn_hours": hours(each.drawn_millis),
            "remaining_hours": hours(each.granted_millis - each.drawn_millis),
        }
        for each in response.grants
    ]
    table = [
        "id",
        "project",
        "category",
        "from",
        "to",
        "priority",
        "sites",
        "granted_hours",
        "remaining_hours",
    ]
    columns = [*table, "drawn_hours", "transferred_hours", "ceiling_percent"]
    show(rows, columns, output, table=table, empty="No grants. Add them in the site file, or by `grant add`.")


@grant.command()
@click.option("--project", required=True)
@click.option("--category", required=True)
@click.option("--hours", required=True)
@click.option("--from", type=DATE, help="[default: today]")
@click.option("--to", type=DATE, help="[default: with the grants valid on --from, as a top-up]")
@click.option("--priority", help="The highest is spent first.  [default: 0]")
@click.option("--sites", metavar="A,B", help="[default: valid at all]")
@click.option("--ceiling", metavar="PERCENT", help="How far it may be overdrawn.  [default: the site's]")
@id_option
@decision_options()
@pass_installation
def add(installation: Installation, decision: admin.Decision, output: str, **fields: str | None) -> None:
    """Grant hours, or top up. With the --id of an earlier one, correct that."""
    add_grants(installation, decision, [_fields(fields)], output)


def add_grants(
    installation: Installation, decision: admin.Decision, grants: list[admin.GrantFields], output: str
) -> None:
    request = admin.AddGrantsRequest(decision=decision, grants=grants)
    response = installation.client.call(request, admin.AddGrantsResponse, TIMEOUT_SECONDS)
    conclude(installation.client, decision, response.outcome, output)


@grant.command()
@click.argument("grant_id")
@click.option("--to-project", "project", required=True)
@click.option("--hours", help="[default: all that is left]")
@id_option
@decision_options()
@pass_installation
def transfer(installation: Installation, decision: admin.Decision, output: str, **fields: str | None) -> None:
    """Give unused hours of a grant to another project."""
    _transfer(installation, decision, fields, output)


@grant.command("carry-over")
@click.argument("grant_id")
@click.option("--from", type=DATE, required=True, help="The first day of the new period.")
@click.option("--to", type=DATE, required=True, help="Its last day.")
@click.option("--hours", help="[default: all that is left]")
@id_option
@decision_options()
@pass_installation
def carry_over(
    installation: Installation, decision: admin.Decision, output: str, **fields: str | None
) -> None:
    """Move unused hours of a grant to another period."""
    _transfer(installation, decision, fields, output)


def _transfer(
    installation: Installation, decision: admin.Decision, fields: dict[str, str | None], output: str
) -> None:
    request = admin.TransferHoursRequest(
        decision=decision, grant_id=fields.pop("grant_id"), hours=fields.pop("hours")
    )
    request.target.CopyFrom(_fields(fields))
    response = installation.client.call(request, admin.TransferHoursResponse, TIMEOUT_SECONDS)
    conclude(installation.client, decision, response.outcome, output)


def _fields(given: Mapping[str, str | None]) -> admin.GrantFields:
    return admin.GrantFields(fields={name: value for name, value in given.items() if value is not None})
