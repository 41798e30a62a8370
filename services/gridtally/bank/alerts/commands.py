"""The `alerts` command lists the alerts that have been raised."""

import click

from gridtally.api.client import Client, pages
from gridtally.cli.installation import Installation
from gridtally.cli.options import selection_options
from gridtally.cli.output import Row, output_option, row_of, show
from gridtally.cli.typos import warn_of_typos
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.alerts_pb2 import Alert


@click.command()
@selection_options("project", "category")
@output_option
def alerts(installation: Installation, selection: query.Selection, output: str) -> None:
    """List the alerts that have been raised, including those of past periods.

    One that no longer holds, as after a top-up, is marked `outdated`.
    """
    show_alerts(installation.client, selection, output)
    warn_of_typos(installation.client, selection)


def show_alerts(client: Client, selection: query.Selection, output: str) -> None:
    columns = ["id", "kind", "project", "category", "threshold", "date", "site", "message"]
    columns += ["raised", "rearmed", "outdated"]
    request = query.ListAlertsRequest(selection=selection)

    def row(alert: Alert) -> Row:
        percent = int(alert.threshold) if alert.threshold.is_integer() else alert.threshold
        note = "no longer holds" if alert.outdated else None
        return row_of(alert, columns, threshold=percent or None, note=note)

    rows = (row(alert) for page in pages(client, request, query.ListAlertsResponse) for alert in page.alerts)
    table = ["date", "kind", "message", "note"]
    show(rows, columns, output, table=table, empty="No alerts.")
