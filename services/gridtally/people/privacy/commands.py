"""Defines `gridtally person`, which exports and erases personal data."""

from itertools import chain

import click
import msgspec

from gridtally.api.client import pages
from gridtally.cli.decisions import TIMEOUT_SECONDS, decision_options, report_outcome
from gridtally.cli.installation import Installation
from gridtally.cli.output import progress, show, warn
from gridtally.people.privacy.service.erasure_records import record_beside_backups
from gridtally.people.privacy.service.undo_records import undo_records_naming
from gridtally.stores.opening import BOOKS_FILE
from gridtally_probe.errors import UnknownCallerError
from gridtally_probe.wire import persons_pb2 as persons
from gridtally_probe.wire.admin_pb2 import Decision


@click.group()
def person() -> None:
    """Export or erase what is stored about one login."""


@person.command()
@click.argument("login")
def export(installation: Installation, login: str) -> None:
    """Print everything that is stored about a login, as JSON.

    That includes the undo records of `accounts`, `enforce` and `submit-checks`, if they are in this home.
    """
    responses = pages(
        installation.client, persons.ExportPersonRequest(login=login), persons.ExportPersonResponse
    )
    rows = (
        {"kind": item.kind, "content": msgspec.json.decode(item.content_json)}
        for page in responses
        for item in page.items
    )
    undo = ({"kind": "undo", "content": item} for item in undo_records_naming(installation.home, login))
    show(chain(rows, undo), ["kind", "content"], "json")


@person.command()
@click.argument("login")
@decision_options()
def erase(installation: Installation, login: str, decision: Decision, output: str) -> None:
    """Replace a login with a random name, for good. Every total stands, and its tokens are revoked.

    Site files, registry syncs, replays and restores do not bring it back.
    """
    request = persons.ErasePersonRequest(decision=decision, login=login)
    with progress("Erasing") as advance:
        first = step = installation.client.call(request, persons.ErasePersonResponse, 3600)
        while not step.done:
            advance(step.runs)
            step = installation.client.call(request, persons.ErasePersonResponse, 3600)
    if not decision.dry_run:
        try:
            record_beside_backups(installation.client)
        except UnknownCallerError:
            raise UnknownCallerError(
                f"{first.outcome.summary}. That has revoked your own token: run the command again with "
                "another, or in the server's home, to record the erasure beside the backups"
            ) from None
        if not installation.remote and installation.stack_in_use.exists():
            for path in installation.home.glob(BOOKS_FILE):
                warn(f"{path} has the embedded books from before the stack, which are not erased; delete it")
    report_outcome(installation.client, decision, first.outcome, output)


@person.command()
@click.argument("login")
@decision_options()
def admit(installation: Installation, login: str, decision: Decision, output: str) -> None:
    """Let the registry name an erased login again, because it is in use.

    What was erased stays erased. Afterwards, apply, import or sync the tables that name the login.
    """
    request = persons.AdmitPersonRequest(decision=decision, login=login)
    outcome = installation.client.call(request, persons.AdmitPersonResponse, TIMEOUT_SECONDS).outcome
    if not decision.dry_run:
        record_beside_backups(installation.client)
    report_outcome(installation.client, decision, outcome, output)
