"""`gridtally token`: who may call the service."""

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
@click.option("--role", type=click.Choice(ROLES, case_sensitive=False), required=True)
@click.option("--name", help="Stands in the journal as the author of changes.")
@click.option("--site", help="For a probe: the one site that it may write.")
@click.option("--login", help="For a user or a leader: whose jobs and projects it shows.")
@click.option("--project", "projects", multiple=True, help="For a peer: a project that it may see.")
@click.option("--all-projects", is_flag=True, help="For a peer: it may see them all.")
@click.option("--days", type=click.IntRange(1, MAX_DAYS), help="Until it expires.  [default: it does not]")
@pass_installation
def create(installation: Installation, **options: Any) -> None:
    """Print a new token. Only its hash is kept."""
    request = access.CreateTokenRequest(**options)
    try:
        check_token_request(request)
    except InputError as error:
        raise click.UsageError(str(error)) from None
    click.echo(installation.client.call(request, access.CreateTokenResponse).secret)
    # It may be meant for a project that only this installation's own peers have.
    warn_of_typos(installation.client, Selection(projects=request.projects), federated=True)


@token.command("list")
@output_option
@pass_installation
def list_tokens(installation: Installation, output: str) -> None:
    """List tokens, without their secrets."""
    rows = (
        {name: getattr(each, name) for name in ("id", "role", "name", "login", "site", "revoked")}
        | {"projects": _projects(each)}
        | {"created": iso_time(each.created_time), "expires": iso_time(each.expires_time)}
        for each in installation.client.call(access.ListTokensRequest(), access.ListTokensResponse).tokens
    )
    columns = ["id", "role", "name", "login", "site", "projects", "created", "expires", "revoked"]
    show(rows, columns, output, empty="No tokens.")


@token.command()
@output_option
@pass_installation
def whoami(installation: Installation, output: str) -> None:
    """Show whom the service takes you for, and which projects you may see."""
    caller = installation.client.call(access.GetCallerRequest(), access.GetCallerResponse)
    row = {name: getattr(caller, name) for name in ("name", "role", "login", "site")}
    show([row | {"projects": _projects(caller)}], [*row, "projects"], output)


def _projects(holder: access.Token | access.GetCallerResponse) -> list[str]:
    return ["*"] if holder.all_projects else list(holder.projects)


@token.command()
@click.argument("token_id", metavar="ID")
@pass_installation
def revoke(installation: Installation, token_id: str) -> None:
    """End a token at once. ID is from `token list`."""
    installation.client.call(access.RevokeTokenRequest(id=token_id), access.RevokeTokenResponse)
    say(f"Token {token_id} is revoked.")
