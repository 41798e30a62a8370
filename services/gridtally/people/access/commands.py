"""Defines `gridtally token`, which decides who may call the service."""

from typing import Any

import click

from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.output import iso_time, output_option, say, show
from gridtally.cli.typos import warn_of_typos
from gridtally.ledger.visibility import ROLES
from gridtally.people.access.service import MAX_DAYS, check_token_request
from gridtally_probe.errors import InputError
from gridtally_probe.wire import access_pb2 as access
from gridtally_probe.wire.query_pb2 import Selection


@click.group()
def token() -> None:
    """Create, list and revoke tokens for the service."""


@token.command()
@click.option(
    "--role", type=click.Choice(ROLES, case_sensitive=False), required=True, help="What the token may do."
)
@click.option("--name", help="The name that the journal shows as the author of changes.")
@click.option("--site", help="The one site whose usage a probe's token may send.")
@click.option("--login", help="The login whose jobs and projects a user's or leader's token may see.")
@click.option("--project", "projects", multiple=True, help="A project that a peer's token may see.")
@click.option("--all-projects", is_flag=True, help="Let a peer's token see every project.")
@click.option(
    "--days", type=click.IntRange(1, MAX_DAYS), help="Days until the token expires.  [default: never]"
)
@pass_installation
def create(installation: Installation, **options: Any) -> None:
    """Print a new token. Only its hash is kept.

    The administrator of a group or an experiment needs a user's token, and their login in the registry.
    """
    request = access.CreateTokenRequest(**options)
    try:
        check_token_request(request)
    except InputError as error:
        raise click.UsageError(str(error)) from None
    click.echo(installation.client.call(request, access.CreateTokenResponse).secret)
    # The token may be meant for a project that only this installation's peers have.
    warn_of_typos(installation.client, Selection(projects=request.projects), federated=True)


@token.command("list")
@output_option
@pass_installation
def list_tokens(installation: Installation, output: str) -> None:
    """List tokens, without their secrets."""
    rows = (
        {name: getattr(listed, name) for name in ("id", "role", "name", "login", "site", "revoked")}
        | {"projects": _projects(listed)}
        | {"created": iso_time(listed.created_time), "expires": iso_time(listed.expires_time)}
        for listed in installation.client.call(access.ListTokensRequest(), access.ListTokensResponse).tokens
    )
    columns = ["id", "role", "name", "login", "site", "projects", "created", "expires", "revoked"]
    show(rows, columns, output, empty="No tokens.")


@token.command()
@output_option
@pass_installation
def whoami(installation: Installation, output: str) -> None:
    """Show whom the service takes you for, which projects you may see, and what you administer."""
    caller = installation.client.call(access.GetCallerRequest(), access.GetCallerResponse)
    row = {name: getattr(caller, name) for name in ("name", "role", "login", "site")}
    row["projects"] = _projects(caller)
    if caller.groups or caller.experiments:
        row |= {"groups": list(caller.groups), "experiments": list(caller.experiments)}
    show([row], list(row), output)


def _projects(holder: access.Token | access.GetCallerResponse) -> list[str]:
    return ["*"] if holder.all_projects else list(holder.projects)


@token.command()
@click.argument("token_id", metavar="ID")
@pass_installation
def revoke(installation: Installation, token_id: str) -> None:
    """Revoke a token at once. `gridtally token list` shows the IDs."""
    installation.client.call(access.RevokeTokenRequest(id=token_id), access.RevokeTokenResponse)
    say(f"Token {token_id} is revoked.")
