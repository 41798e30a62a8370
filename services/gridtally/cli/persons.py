"""`gridtally person`: personal data."""

import click
import orjson

from gridtally.api.client import pages
from gridtally.cli.context import Installation, pass_installation
from gridtally.cli.decisions import conclude, decision_options
from gridtally.cli.output import progress, show
from gridtally_probe.wire import persons_pb2 as persons
from gridtally_probe.wire.admin_pb2 import Decision


@click.group()
def person() -> None:
    """Export or erase what is held on one login."""


@person.command()
@click.argument("login")
@pass_installation
def export(installation: Installation, login: str) -> None:
    """Print all that is held on a login, as JSON."""
    found = pages(installation.client, persons.ExportPersonRequest(login=login), persons.ExportPersonResponse)
    rows = (
        {"kind": each.kind, "content": orjson.loads(each.content_json)}
        for page in found
        for each in page.items
    )
    show(rows, ["kind", "content"], "json")


@person.command()
@click.argument("login")
@decision_options()
@pass_installation
def erase(installation: Installation, login: str, decision: Decision, output: str) -> None:
    """Replace a login with a random name, for good. Every total stands.

    Take the login out of your site files and registry first, or the next of them brings it back.
    """
    request = persons.ErasePersonRequest(decision=decision, login=login)
    with progress("Erasing") as advance:
        first = step = installation.client.call(request, persons.ErasePersonResponse, 3600)
        while not step.done:
            advance(step.runs)
            step = installation.client.call(request, persons.ErasePersonResponse, 3600)
    conclude(installation.client, decision, first.outcome, output)
