"""`balance`, `statement` and `alerts`."""

from collections.abc import Iterator

import click

from gridtally.api.client import Client, pages
from gridtally.cli.context import Installation, pass_installation
from gridtally.cli.options import DATE, selection_options
from gridtally.cli.output import Row, moment, output_option, show, warn
from gridtally.core.amounts import hours
from gridtally_probe.wire import query_pb2 as query

BALANCE_COLUMNS = (
    *("project", "category", "unit", "from", "to", "granted_hours", "used_hours", "refunded_hours"),
    *("remaining_hours", "used_percent", "overdraft_hours", "ceiling_hours", "burn_hours_per_day"),
    *("exhaustion_date", "status", "grants"),
)
BALANCE_TABLE = (
    *("project", "category", "to", "granted_hours", "used_hours", "refunded_hours", "remaining_hours"),
    *("used_%", "burn/day", "runs_out", "status"),
)


def fetch_balances(client: Client, request: query.GetBalancesRequest) -> query.GetBalancesResponse:
    first, *rest = pages(client, request, query.GetBalancesResponse)
    first.balances.extend(each for page in rest for each in page.balances)
    return first


def balance_row(each: query.Balance) -> Row:
    net = each.used_millis - each.refunded_millis
    percent = round(100 * net / each.granted_millis, 2) if each.granted_millis else None
    return {
        "project": each.project,
        "category": each.category,
        "unit": each.unit,
        "from": each.from_date or None,
        "to": each.to_date or None,
        "granted_hours": hours(each.granted_millis),
        "used_hours": hours(each.used_millis),
        "refunded_hours": hours(each.refunded_millis),
        "remaining_hours": hours(each.remaining_millis),
        "overdraft_hours": hours(max(-each.remaining_millis, 0)),
        "ceiling_hours": hours(each.ceiling_millis),
        "status": each.status,
        "grants": list(each.grant_ids),
        **dict.fromkeys(("used_percent", "used_%"), percent),
        **dict.fromkeys(("burn_hours_per_day", "burn/day"), hours(each.burn_millis)),
        **dict.fromkeys(("exhaustion_date", "runs_out"), each.exhaustion_date or None),
    }


@click.command()
@selection_options("project", "category", dates=False)
@click.option("--at", type=DATE, help="Show the period that holds this date.  [default: today]")
@output_option
@pass_installation
def balance(installation: Installation, selection: query.Selection, at: str | None, output: str) -> None:
    """Show the hours left, the burn rate and when they will run out."""
    request = query.GetBalancesRequest(projects=selection.projects, categories=selection.categories, at=at)
    response = fetch_balances(installation.client, request)
    warn(*response.warnings)
    empty = (
        f"No grant is valid {f'on {at}' if at else 'today'}, and nothing was used without one. Try --at DATE."
    )
    show(map(balance_row, response.balances), BALANCE_COLUMNS, output, table=BALANCE_TABLE, empty=empty)


@click.command()
@selection_options("project", "category")
@output_option
@pass_installation
def statement(installation: Installation, selection: query.Selection, output: str) -> None:
    """Reconcile a period, from its opening to its closing balance.

    Opening + granted - expired - charged + refunded = closing. Without --to, it ends today.
    """
    response = installation.client.call(
        query.GetStatementRequest(selection=selection), query.GetStatementResponse
    )
    figures = ("opening", "granted", "expired", "charged", "refunded", "closing")
    rows = (
        {"project": row.project, "category": row.category}
        | {f"{name}_hours": hours(getattr(row, f"{name}_millis")) for name in figures}
        for row in response.rows
    )
    show(
        rows,
        ["project", "category", *(f"{name}_hours" for name in figures)],
        output,
        empty="No grants or usage.",
    )


@click.command()
@selection_options("project", "category")
@output_option
@pass_installation
def alerts(installation: Installation, selection: query.Selection, output: str) -> None:
    """List the alerts raised, those of past periods too."""
    show_alerts(installation.client, selection, output)


def show_alerts(client: Client, selection: query.Selection, output: str) -> None:
    def rows() -> Iterator[Row]:
        for page in pages(client, query.ListAlertsRequest(selection=selection), query.ListAlertsResponse):
            for each in page.alerts:
                percent = int(each.threshold) if each.threshold.is_integer() else each.threshold
                names = ("id", "kind", "project", "category", "date", "site", "message", "rearmed")
                yield {name: getattr(each, name) for name in names} | {
                    "threshold": percent or None,
                    "raised": moment(each.raised_time),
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
