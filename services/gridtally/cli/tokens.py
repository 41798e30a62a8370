"""`gridtally token`: who may call the service."""

import click

from gridtally.books.tokens import MAX_DAYS, ROLES
from gridtally.cli.context import Installation, pass_installation
from gridtally.cli.output import moment, output_option, say, show
from gridtally_probe.wire import access_pb2 as access


@click.group()
def token() -> None:
    """Create, list and revoke tokens for the service."""


@token.command()
@click.option("--role", type=click.Choice(ROLES, case_sensitive=False), required=True)
@click.option("--name", help="Stands in the journal as the author of changes.")
@click.option("--site", help="For a probe: the one site that it may write.")
@click.option("--days", type=click.IntRange(1, MAX_DAYS), help="Until it expires.  [default: it does not]")
@pass_installation
def create(
    installation: Installation, role: str, name: str | None, site: str | None, days: int | None
) -> None:
    """Print a new token. Only its hash is kept."""
    request = access.CreateTokenRequest(role=role, name=name, site=site, days=days)
    click.echo(installation.client.call(request, access.CreateTokenResponse).secret)


@token.command("list")
@output_option
@pass_installation
def list_tokens(installation: Installation, output: str) -> None:
    """List tokens, without their secrets."""
    rows = (
        {name: getattr(each, name) for name in ("id", "role", "name", "site", "revoked")}
        | {"created": moment(each.created_time), "expires": moment(each.expires_time)}
        for each in installation.client.call(access.ListTokensRequest(), access.ListTokensResponse).tokens
    )
    show(rows, ["id", "role", "name", "site", "created", "expires", "revoked"], output, empty="No tokens.")


@token.command()
@click.argument("token_id", metavar="ID")
@pass_installation
def revoke(installation: Installation, token_id: str) -> None:
    """End a token at once. ID is from `token list`."""
    installation.client.call(access.RevokeTokenRequest(id=token_id), access.RevokeTokenResponse)
    say(f"Token {token_id} is revoked.")
