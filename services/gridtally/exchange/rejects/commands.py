"""Defines `gridtally rejects`, for records that were set aside."""

import sys
from collections.abc import Iterator

import click

from gridtally.api.client import pages
from gridtally.cli.decisions import decide, decision_options
from gridtally.cli.installation import Installation
from gridtally.cli.output import output_option, row_of, show, warn
from gridtally.values.amounts import count
from gridtally_probe.wire import admin_pb2 as admin

FEED_FORMATS = ("apel", "gratia", "auditor", "table")
"""Records of these formats are not retried, because a retry lacks the import's cluster, time zone and check
for duplicates.
"""


@click.group()
def rejects() -> None:
    """List, retry or dismiss records that were set aside."""


@rejects.command("list")
@output_option
def list_rejects(installation: Installation, output: str) -> None:
    """List the records that are set aside. JSON and CSV also show their content."""
    columns = ["id", "site", "cluster", "place", "reason", "content_format", "content"]
    rows = (
        row_of(
            entry.reject, columns, id=entry.id, content=entry.reject.content.decode(errors="backslashreplace")
        )
        for entry in _open_rejects(installation)
    )
    show(rows, columns, output, table=["id", "place", "reason"], empty="Nothing is set aside.")


def _open_rejects(installation: Installation) -> Iterator[admin.HeldReject]:
    for page in pages(installation.client, admin.ListRejectsRequest(), admin.ListRejectsResponse):
        yield from page.rejects


@rejects.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@decision_options(needs_reason=False)
def retry(installation: Installation, ids: tuple[str, ...], decision: admin.Decision, output: str) -> None:
    """Read records again, for example after an upgrade. Without ids, retry all.

    A job that lacks a rule needs no retry: `gridtally apply` charges it once the site file has one.
    For records of a feed (APEL, XML, AUDITOR, CSV, Parquet), import the file again instead.
    """
    response = decide(installation, admin.RetryRejectsRequest(decision=decision, ids=ids), output)
    if response.still_set_aside:
        warn(f"{count(response.still_set_aside, 'record')} still set aside")
        remaining = (entry for entry in _open_rejects(installation) if not ids or entry.id in ids)
        if from_feeds := sum(entry.reject.content_format in FEED_FORMATS for entry in remaining):
            warn(
                f"{count(from_feeds, 'record')} came from a feed, and a retry reads no feed. Import the file "
                "again, mended if need be and with the same options: what is in the books counts once. "
                "Then dismiss what `gridtally rejects list` still shows of it"
            )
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
