"""The command `gridtally storage`, which lists storage readings and their gaps."""

import click

from gridtally.api.client import pages
from gridtally.cli.installation import Installation
from gridtally.cli.options import selection_options
from gridtally.cli.output import Row, output_option, row_of, show
from gridtally.cli.typos import warn_of_typos
from gridtally_probe.storage.records import TIB
from gridtally_probe.wire.query_pb2 import Selection
from gridtally_probe.wire.storage_pb2 import ListStorageRequest, ListStorageResponse, StorageStretch


@click.command()
@selection_options("site", "project")
@click.option("--gaps", is_flag=True, help="Show only the days that lack a reading.")
@output_option
def storage(installation: Installation, selection: Selection, gaps: bool, output: str) -> None:
    """List what each project stores, with the days for which each reading holds.

    Days without a reading are not charged. `gridtally explain PROJECT:YYYY-MM` shows a month's charge.
    """
    request = ListStorageRequest(selection=selection, gaps=gaps, page_size=30_000)
    answers = pages(installation.client, request, ListStorageResponse)
    rows = (_row(stretch) for page in answers for stretch in page.stretches)
    empty = "No gaps." if gaps else "No readings. `gridtally import READINGS.csv` brings some in."
    table = ["site", "project", "filesystem", "from", "to", "tib", "status"]
    show(rows, [*table, "account"], output, table=table, empty=empty)
    warn_of_typos(installation.client, selection)


def _row(stretch: StorageStretch) -> Row:
    is_read = stretch.HasField("size_bytes")
    return row_of(stretch, ("site", "project", "account", "filesystem", "from", "to")) | {
        "tib": round(stretch.size_bytes / TIB, 9) if is_read else None,
        "status": "read" if is_read else "gap",
    }
