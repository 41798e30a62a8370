"""`idrproj`: the caller's projects."""

import os

import click

from gridtally.cli.context import Installation, Program, installation_options, login, pass_installation
from gridtally.cli.output import output_option, say, show, warn
from gridtally_probe.wire.query_pb2 import ListMembershipsRequest, ListMembershipsResponse


@click.command(
    cls=Program, params=installation_options(), context_settings={"help_option_names": ["-h", "--help"]}
)
@click.option("--user", help="[default: you]")
@output_option
@pass_installation
def main(installation: Installation, user: str | None, output: str) -> None:
    """List your projects. The active one is that of $IDRPROJ, else the default."""
    # A server knows the caller by their token or by MUNGE.
    user = user or ("" if installation.remote else login())
    found = installation.client.call(ListMembershipsRequest(login=user), ListMembershipsResponse).memberships
    chosen = os.environ.get("IDRPROJ")
    rows = [
        {"project": each.project, "number": each.number, "default": each.is_default, "leader": each.is_leader}
        | {"active": chosen in (each.project, each.number) if chosen else each.is_default}
        for each in found
    ]
    if output != "table":
        show(rows, ["project", "number", "default", "active", "leader"], output)
    else:
        click.echo("\nAvailable projects:\n-------------------")
        for row in rows:
            number = f" ({row['number']})" if row["number"] else ""
            marks = "".join(f"[{mark}]" for mark in ("default", "active") if row[mark])
            say(f"  {row['project']}{number} {marks}".rstrip())
    if not rows:
        warn(f"{user or 'your login'} belongs to no project")
    elif chosen and not any(row["active"] for row in rows):
        warn(f"IDRPROJ is {chosen}, which is not one of these")
