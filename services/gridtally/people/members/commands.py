"""Defines `gridtally member`, which adds people to a project and removes them."""

import click

from gridtally.cli.decisions import TIMEOUT_SECONDS, decision_options, report_outcome
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.options import DATE, comma_separated
from gridtally.cli.output import warn
from gridtally_probe.wire import members_pb2 as wire
from gridtally_probe.wire.admin_pb2 import Decision

logins_argument = click.argument(
    "logins", metavar="LOGIN...", nargs=-1, required=True, callback=comma_separated
)
project_option = click.option("--project", required=True, help="Change the members of this project.")


@click.group()
def member() -> None:
    """Add people to a project, or remove them. A project's leaders may do so too.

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
@pass_installation
def add(installation: Installation, decision: Decision, output: str, **fields: str) -> None:
    """Add members to a project, or change their role."""
    request = wire.AddMembersRequest(decision=decision, **fields)
    response = installation.client.call(request, wire.AddMembersResponse, TIMEOUT_SECONDS)
    warn(*response.warnings)
    report_outcome(installation.client, decision, response.outcome, output)


@member.command()
@logins_argument
@project_option
@click.option("--from", "from_date", type=DATE, help="The first day without them.  [default: from now]")
@decision_options(needs_reason=False)
@pass_installation
def remove(installation: Installation, decision: Decision, output: str, **fields: str) -> None:
    """Remove members from a project. Their earlier jobs stay as they were charged."""
    request = wire.RemoveMembersRequest(decision=decision, **fields)
    response = installation.client.call(request, wire.RemoveMembersResponse, TIMEOUT_SECONDS)
    report_outcome(installation.client, decision, response.outcome, output)
