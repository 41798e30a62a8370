"""The `journal` command shows the recorded decisions."""

import click
import msgspec

from gridtally.api.client import pages
from gridtally.cli.installation import Installation
from gridtally.cli.output import output_option, row_of, say, show
from gridtally_probe.wire import admin_pb2 as admin


@click.command()
@click.argument("number", type=click.IntRange(1, 2**62), required=False)
@click.option("--project", help="Tell this project's history, with a line for each change.")
@output_option
def journal(installation: Installation, number: int | None, project: str | None, output: str) -> None:
    """List every decision, with who made it, when and why.

    With NUMBER, show that entry: what a site file or registry changed, or else its content. JSON has both.
    A project's leaders may read its history, which tells them nothing of other projects.
    """
    request = admin.ListJournalRequest(number=number, project=project)
    answers = pages(installation.client, request, admin.ListJournalResponse)
    entries = [entry for page in answers for entry in page.entries]
    table = ["number", "time", "who", "summary", "reason"]
    columns = [*table, "kind", *(["changes", "content"] if number else [])]
    rows = [
        row_of(entry, columns, content=msgspec.json.decode(entry.content_json or "null")) for entry in entries
    ]
    show(rows, columns, output, table=table, empty="The journal is empty.")
    if number and output == "table":
        for change in entries[0].changes:
            say(f"  {change}")
        if not entries[0].changes:
            click.echo(msgspec.json.format(entries[0].content_json))
