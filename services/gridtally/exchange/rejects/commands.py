"""Defines `gridtally rejects`, for records that were set aside."""

import sys

import click

from gridtally.api.client import pages
from gridtally.cli.decisions import decide, decision_options
from gridtally.cli.installation import Installation
from gridtally.cli.output import output_option, row_of, show, warn
from gridtally.values.amounts import count
from gridtally_probe.wire import admin_pb2 as admin


@click.group()
def rejects() -> None:
    """List, retry or dismiss records that were set aside."""


@rejects.command("list")
@click.option("--search", default="", metavar="WORDS", help="Only the records that have all these words.")
@output_option
def list_rejects(installation: Installation, search: str, output: str) -> None:
    """List the records that are set aside. JSON and CSV also show their content."""
    columns = ["id", "site", "cluster", "place", "reason", "content_format", "content"]
    rows = (
        row_of(
            entry.reject, columns, id=entry.id, content=entry.reject.content.decode(errors="backslashreplace")
        )
        for page in pages(
            installation.client, admin.ListRejectsRequest(search=search), admin.ListRejectsResponse
        )
        for entry in page.rejects
    )
    show(rows, columns, output, table=["id", "place", "reason"], empty="Nothing is set aside.")


@rejects.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@decision_options(needs_reason=False)
def retry(installation: Installation, ids: tuple[str, ...], decision: admin.Decision, output: str) -> None:
    """Read records again, for example after an upgrade. Without ids, retry all.

    A job that lacks a rule needs no retry: `gridtally apply` charges it once the site file has one.
    AUDITOR's records are read with the names that the service's `feeds.auditor` settings give now.
    """
    response = decide(installation, admin.RetryRejectsRequest(decision=decision, ids=ids), output)
    if response.still_set_aside:
        warn(f"{count(response.still_set_aside, 'record')} still set aside")
        sys.exit(1)


@rejects.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Dismiss every record that is set aside.")
@decision_options()
def dismiss(
    installation: Installation, ids: tuple[str, ...], everything: bool, decision: admin.Decision, output: str
) -> None:
    """Decide that records will not be charged. Their content is kept."""
    if bool(ids) == everything:
        raise click.UsageError("give ids from `gridtally rejects list`, or --all")
    decide(installation, admin.DismissRejectsRequest(decision=decision, ids=ids, all=everything), output)
