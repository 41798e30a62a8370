"""Defines `gridtally login`, which prints a sign-in link for the portal."""

from datetime import datetime
from urllib.parse import urlsplit

import click

from gridtally.cli.installation import Installation
from gridtally.waiting import retrying
from gridtally_probe.errors import NotFoundError
from gridtally_probe.rpc import is_loopback
from gridtally_probe.wire.portal_pb2 import CreateSignInLinkRequest, CreateSignInLinkResponse


@click.command()
@click.option(
    "--wait",
    type=click.IntRange(0),
    default=0,
    metavar="SECONDS",
    help="How long to wait for the portal of a server that is just starting.",
)
def login(installation: Installation, wait: int) -> None:
    """Print a link that signs you in to the portal.

    It works once, for five minutes, and gives your own rights.
    """
    with_retries = retrying(wait, pause=0.2, on=NotFoundError)
    link = with_retries(installation.client.call, CreateSignInLinkRequest(), CreateSignInLinkResponse)
    click.echo(link.url)
    until = f"{datetime.fromtimestamp(link.expires_time, installation.zone()):%H:%M %Z}".strip()
    click.echo(f"Open this link in a browser. It works once, until {until}.", err=True)
    address = urlsplit(link.url)
    if address.port and is_loopback(address.netloc):
        tunnel = f"ssh -L {address.port}:{address.netloc} SERVER"
        click.echo(f"From another host than the server's, first run: {tunnel}", err=True)
