"""Defines `gridtally member`, which adds people to a project and removes them."""

from typing import Any

import click

from gridtally.cli.decisions import decide, decision_options
from gridtally.cli.installation import Installation
from gridtally.cli.options import DATE, comma_separated
from gridtally.cli.output import output_option, row_of, show
from gridtally_probe.wire import members_pb2 as wire

logins_argument = click.argument(
    "logins", metavar="LOGIN...", nargs=-1, required=True, callback=comma_separated
)
project_option = click.option("--project", required=True, help="Change the members of this project.")


@click.group()
def member() -> None:
    """Add people to a project, remove them, or list them. A project's leaders may do so too.

    The change outlasts later site files, imports and syncs, until they drop that member or list them anew.
    """


@member.command()
@logins_argument
@project_option
@click.option(
    "--role",
    type=click.Choice(["member", "leader"], case_sensitive=False),
    help="Their role.  [default: member, but a leader stays one]",
)
@click.option("--from", "from_date", type=DATE, help="Their first day.  [default: today]")
@click.option("--to", "to_date", type=DATE, help="Their last day.  [default: none]")
@decision_options(needs_reason=False)
def add(installation: Installation, output: str, **fields: Any) -> None:
    """Add members to a project, or change their role."""
    decide(installation, wire.AddMembersRequest(**fields), output)


@member.command()
@logins_argument
@project_option
@click.option("--from", "from_date", type=DATE, help="The first day without them.  [default: from now]")
@decision_options(needs_reason=False)
def remove(installation: Installation, output: str, **fields: Any) -> None:
    """Remove members from a project. Their earlier jobs stay as they were charged."""
    decide(installation, wire.RemoveMembersRequest(**fields), output)


@member.command("list")
@click.option("--project", required=True, help="List the members of this project.")
@output_option
def list_members(installation: Installation, project: str, output: str) -> None:
    """List a project's present and coming members, with their caps."""
    members = installation.client.call(
        wire.ListMembersRequest(project=project), wire.ListMembersResponse
    ).members
    columns = ["login", "name", "role", "from", "to", "caps"]
    rows = (row_of(person, columns, caps=dict(sorted(person.caps.items()))) for person in members)
    show(rows, columns, output, empty="Nobody is listed in this project.")
