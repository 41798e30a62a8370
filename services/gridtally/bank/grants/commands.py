"""The `grant` commands list, add, import, transfer, carry over and renew hours."""

from collections.abc import Mapping
from typing import Any

import click
from google.protobuf.message import Message

from gridtally.bank.grants.importing import import_grants
from gridtally.cli.decisions import TIMEOUT_SECONDS, announce_outcome, decide, decision_options
from gridtally.cli.installation import Installation
from gridtally.cli.options import DATE, selection_options
from gridtally.cli.output import output_option, row_of, show
from gridtally.cli.peer_coverage import fail_if_partial, local_option
from gridtally.cli.typos import warn_of_typos
from gridtally.cli.units import with_units
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire import query_pb2 as query

id_option = click.option("--id", help="Give the new grant this id.  [default: made from the other options]")


@click.group()
def grant() -> None:
    """List, add, import, top up, transfer, carry over and renew hours."""


@grant.command("list")
@selection_options("project", dates=False)
@local_option
@output_option
def list_grants(installation: Installation, selection: query.Selection, local: bool, output: str) -> None:
    """List grants, in the order in which they are spent.

    The remaining hours are those that can be spent: an overdraft of one grant is set against the others.
    """
    response = installation.client.call(
        query.ListGrantsRequest(projects=selection.projects, federated=not local), query.ListGrantsResponse
    )
    terms = ["id", "project", "category", "from", "to", "priority", "sites"]
    table = [*terms, "granted_hours", "remaining_hours"]
    columns = [*table, "drawn_hours", "transferred_hours", "ceiling_percent"]
    columns += ["carried_in_hours", "carried_out_hours"]
    if any(info.carried_in_millis for info in response.grants):
        table.insert(-1, "carried_in_hours")
    rows = with_units(installation.client, (row_of(info, columns) for info in response.grants), output)
    empty = "No grants. Add them in the site file, or by `grant add`."
    show(rows, columns, output, table=table, empty=empty)
    warn_of_typos(installation.client, selection)
    fail_if_partial(response.missing_peers, output)


@grant.command()
@click.option("--project", required=True, help="Grant the hours to this project.")
@click.option("--category", required=True, help="Grant hours of this category, such as CPU.")
@click.option("--hours", required=True, help="Grant this many hours.")
@click.option("--from", type=DATE, help="The grant starts on this day.  [default: today]")
@click.option("--to", type=DATE, help="It ends on this day.  [default: with the grants that it tops up]")
@click.option("--priority", help="The grant with the highest priority is spent first.  [default: 0]")
@click.option("--sites", metavar="A,B", help="The grant is valid only at these sites.  [default: all]")
@click.option("--ceiling", metavar="PERCENT", help="Usage may reach this share.  [default: the site's]")
@id_option
@decision_options()
def add(installation: Installation, decision: admin.Decision, output: str, **fields: str | None) -> None:
    """Grant hours, or top up. With the --id of an earlier grant, correct that grant."""
    decide(installation, admin.AddGrantsRequest(decision=decision, grants=[_fields(fields)]), output)


grant.add_command(import_grants)


@grant.command()
@click.argument("grant_id")
@click.option("--to-project", "project", required=True, help="Give the hours to this project.")
@click.option("--from", type=DATE, help="The hours move on this day.  [default: the grant's first]")
@click.option("--hours", help="Move this many hours.  [default: all that is left]")
@id_option
@decision_options()
def transfer(installation: Installation, output: str, **fields: Any) -> None:
    """Give unused hours of a grant to another project."""
    decide(installation, _transfer_request(**fields), output)


@grant.command("carry-over")
@click.argument("grant_id")
@click.option("--from", type=DATE, required=True, help="The new period starts on this day.")
@click.option("--to", type=DATE, required=True, help="The new period ends on this day.")
@click.option("--hours", help="Move at most this many hours.  [default: all that is left]")
@id_option
@decision_options()
def carry_over(installation: Installation, output: str, **fields: Any) -> None:
    """Move unused hours of a grant to another period.

    The grant stays usable to its end, and what is left then moves. If the periods overlap, the hours move
    on the new period's first day.
    """
    decide(installation, _transfer_request(**fields), output)


@grant.command()
@selection_options("project", "category", dates=False)
@click.option("--from", "from_date", type=DATE, required=True, help="The new period starts on this day.")
@click.option("--to", "to_date", type=DATE, help="It ends on this day.  [default: after a year]")
@click.option("--percent", "hours_percent", help="Grant this share of each old award.  [default: 100]")
@click.option(
    "--carry-over", "carry_percent", metavar="PERCENT", help="Carry over this share of what is left."
)
@click.option("--cap", metavar="HOURS", help="Carry over at most this, or a share of the award such as 10%.")
@click.option(
    "--debt",
    type=click.Choice(["write-off", "carry"]),
    default="write-off",
    show_default=True,
    help="Write an overdraft off, or take it off the new grant.",
)
@click.option("--correct", is_flag=True, help="Change the hours and the end that an earlier renewal gave.")
@decision_options()
def renew(
    installation: Installation,
    selection: query.Selection,
    debt: str,
    decision: admin.Decision,
    output: str,
    **terms: Any,
) -> None:
    """Renew every grant that ends on the day before --from. Preview it with --dry-run.

    Each award is granted again, without its top-ups, transfers and carried hours. A project that already has
    a grant from that day keeps it, and only gets the carry-over. The old grants stay usable to their end,
    and what they have left then is carried over. A repeat grants nothing twice, but corrects the carry-over.
    With another --percent or --to it is refused, unless you give --correct.
    """
    request = admin.RenewGrantsRequest(
        decision=decision,
        projects=selection.projects,
        categories=selection.categories,
        carry_debt=debt == "carry",
        **terms,
    )
    response = installation.client.call(request, admin.RenewGrantsResponse, TIMEOUT_SECONDS)
    announce_outcome(decision, response.outcome, output)
    table = ["project", "category", "ending_hours", "left_hours", "granted_hours", "carried_hours", "change"]
    columns = [*table, "id", "unit"]
    show((row_of(row, columns, id=row.grant_id) for row in response.renewals), columns, output, table=table)


def _transfer_request(decision: admin.Decision, grant_id: str, hours: str | None, **target: str) -> Message:
    return admin.TransferHoursRequest(
        decision=decision, grant_id=grant_id, hours=hours, target=_fields(target)
    )


def _fields(options: Mapping[str, str | None]) -> admin.GrantFields:
    return admin.GrantFields(fields={name: value for name, value in options.items() if value is not None})
