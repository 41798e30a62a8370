"""The `journal` command shows the recorded decisions."""

import click
import msgspec

from gridtally.api.client import pages
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.output import iso_time, output_option, show
from gridtally_probe.wire import admin_pb2 as admin


@click.command()
@click.argument("number", type=click.IntRange(1, 2**62), required=False)
@output_option
@pass_installation
def journal(installation: Installation, number: int | None, output: str) -> None:
    """List every decision, with who made it, when and why. With NUMBER, show that entry in full."""
    answer = pages(installation.client, admin.ListJournalRequest(number=number), admin.ListJournalResponse)
    rows = [
        {name: getattr(entry, name) for name in ("number", "who", "kind", "summary", "reason")}
        | {"time": iso_time(entry.time), "content": msgspec.json.decode(entry.content_json or "null")}
        for page in answer
        for entry in page.entries
    ]
    table = ["number", "time", "who", "summary", "reason"]
    columns = [*table, "kind", *(["content"] if number else [])]
    show(rows, columns, output, table=table, empty="The journal is empty.")
    if number and output == "table":
        click.echo(msgspec.json.format(msgspec.json.encode(rows[0]["content"])))
