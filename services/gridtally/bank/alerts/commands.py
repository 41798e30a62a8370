from collections.abc import Iterator

import click

from gridtally.api.client import Client, pages
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.options import selection_options
from gridtally.cli.output import Row, iso_time, output_option, show
from gridtally.cli.typos import warn_of_typos
from gridtally_probe.wire import query_pb2 as query


@click.command()
@selection_options("project", "category")
@output_option
@pass_installation
def alerts(installation: Installation, selection: query.Selection, output: str) -> None:
    """List the alerts raised, those of past periods too."""
    show_alerts(installation.client, selection, output)
    warn_of_typos(installation.client, selection)


def show_alerts(client: Client, selection: query.Selection, output: str) -> None:
    def rows() -> Iterator[Row]:
        for page in pages(client, query.ListAlertsRequest(selection=selection), query.ListAlertsResponse):
            for each in page.alerts:
                percent = int(each.threshold) if each.threshold.is_integer() else each.threshold
                names = ("id", "kind", "project", "category", "date", "site", "message", "rearmed")
                yield {name: getattr(each, name) for name in names} | {
                    "threshold": percent or None,
                    "raised": iso_time(each.raised_time),
                }

    columns = [
        "id",
        "kind",
        "project",
        "category",
        "threshold",
        "date",
        "site",
        "message",
        "raised",
        "rearmed",
    ]
    show(rows(), columns, output, table=["date", "kind", "message"], empty="No alerts.")
