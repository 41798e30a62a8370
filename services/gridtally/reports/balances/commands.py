"""The commands `gridtally balance` and `gridtally statement`."""

from collections.abc import Iterator
from typing import Any

import click

from gridtally.api.client import Client, pages
from gridtally.cli import peer_coverage
from gridtally.cli.installation import Installation
from gridtally.cli.options import DATE, comma_separated, selection_options
from gridtally.cli.output import Row, output_option, row_of, say, show, warn
from gridtally.cli.typos import warn_of_typos
from gridtally.cli.units import with_units
from gridtally.reports.balances.restrictions import restriction_sentences
from gridtally.values.amounts import hours
from gridtally_probe.wire import query_pb2 as query

BALANCE_COLUMNS = (
    *("project", "category", "unit", "from", "to", "granted_hours", "used_hours", "refunded_hours"),
    *("remaining_hours", "used_percent", "overdraft_hours", "ceiling_hours", "burn_hours_per_day"),
    *("exhaustion_date", "status", "grants", "held_hours", "available_hours", "suspended", "caps"),
)
BALANCE_TABLE = (
    *("to", "granted_hours", "used_hours", "refunded_hours", "remaining_hours"),
    *("held_hours", "available_hours", "used_%", "burn/day", "runs_out", "status"),
)


def fetch_balances(client: Client, request: query.GetBalancesRequest) -> query.GetBalancesResponse:
    first, *rest = pages(client, request, query.GetBalancesResponse)
    first.balances.extend(balance for page in rest for balance in page.balances)
    return first


def balance_row(balance: query.Balance) -> Row:
    net = balance.used_millis - balance.refunded_millis
    percent = round(100 * net / balance.granted_millis, 2) if balance.granted_millis > 0 else None
    derived = {
        "overdraft_hours": hours(max(-balance.remaining_millis, 0)),
        "grants": list(balance.grant_ids),
        "caps": {cap.login: hours(cap.cap_millis) for cap in balance.caps},
        **dict.fromkeys(("used_percent", "used_%"), percent),
        **dict.fromkeys(("burn_hours_per_day", "burn/day"), hours(balance.burn_millis)),
        **dict.fromkeys(("exhaustion_date", "runs_out"), balance.exhaustion_date or None),
    }
    return row_of(balance, BALANCE_COLUMNS, **derived)


def pooled_row(balance: query.Balance, coverage: query.Coverage | None, output: str) -> Row:
    """Returns what each site used. Sites go within the row, as the grants belong to no single site."""
    if not coverage:
        return {}
    used = {share.site: hours(share.used_millis) for share in balance.sites}
    sites = used if output == "csv" else [site_row(share, coverage) for share in balance.sites]
    return {"sites": sites} | peer_coverage.partial_fields(coverage)


def site_row(share: query.SiteShare, coverage: query.Coverage) -> dict[str, object]:
    return peer_coverage.origin_fields(coverage, share.site) | row_of(share, ["used_hours", "refunded_hours"])


@click.command()
@selection_options("project", "category", dates=False)
@click.option("--at", type=DATE, help="Show the balance as it stood at the end of this date.  [default: now]")
@click.option(
    "--status",
    multiple=True,
    callback=comma_separated,
    help="Only this status: ok, overdrawn, over-ceiling, no-grant, unknown-project or suspended.",
)
@click.option("--group", multiple=True, metavar="NAME", help="Only this group's projects; may be repeated.")
@peer_coverage.normalised_option
@peer_coverage.local_option
@output_option
def balance(
    installation: Installation, selection: query.Selection, local: bool, output: str, **options: Any
) -> None:
    """Show the hours left, the burn rate and when they will run out.

    Held hours are what running jobs may still cost, and available hours are those left beside them.
    With peers, it shows what each site has used, and what is left of everyone's grants.
    """
    options["statuses"], options["groups"] = options.pop("status"), options.pop("group")
    request = query.GetBalancesRequest(
        projects=selection.projects, categories=selection.categories, federated=not local, **options
    )
    response = fetch_balances(installation.client, request)
    warn(*response.warnings)
    coverage = peer_coverage.coverage_of(response)
    used, left = (
        peer_coverage.normalised_keys(response.normalised_units, figure) for figure in ("used_", "remaining_")
    )
    pooled = ["sites", *peer_coverage.PARTIAL_KEYS] if coverage else []
    columns = [*BALANCE_COLUMNS, *used.values(), *left.values(), *pooled]
    site = ["site"] if coverage else []
    table = ["project", "category", *site, *BALANCE_TABLE, *used.values(), *left.values()]

    if not any(balance.held_millis for balance in response.balances):
        table = [name for name in table if name not in ("held_hours", "available_hours")]

    def rows() -> Iterator[Row]:
        for balance in response.balances:
            for share in balance.sites if coverage and output == "table" else ():
                names = {"project": balance.project, "category": balance.category, "unit": balance.unit}
                yield dict.fromkeys(table) | names | site_row(share, response.coverage)
            yield {
                **balance_row(balance),
                **pooled_row(balance, coverage, output),
                **peer_coverage.in_units(used, balance.normalised_used_millis),
                **peer_coverage.in_units(left, balance.normalised_remaining_millis),
                "site": peer_coverage.ALL_SITES,
            }

    when = f"on {request.at}" if request.at else "today"
    empty = f"No grant is valid {when}, and nothing was used without one. Try --at DATE."
    empty = "No balance has that status or group." if request.statuses or request.groups else empty
    show(rows(), columns, output, table=table, empty=empty, spread=["sites"])
    if output == "table":
        for sentence in restriction_sentences(response.balances):
            say(sentence)
    peer_coverage.fail_if_partial(response.coverage.missing, output)


@click.command()
@selection_options("project", "category")
@peer_coverage.local_option
@output_option
def statement(installation: Installation, selection: query.Selection, local: bool, output: str) -> None:
    """Reconcile a period, from its opening to its closing balance.

    Opening + granted - expired - charged + refunded = closing. Without --to, it ends today.
    The closing hours are those that `balance --at` shows. Hours expire on the day after their last.
    Granted hours are net of those transferred away. A grant that ends overdrawn expires negative hours,
    and so does usage without a grant once a grant begins.
    """
    response = installation.client.call(
        query.GetStatementRequest(selection=selection, federated=not local), query.GetStatementResponse
    )
    figures = ("opening", "granted", "expired", "charged", "refunded", "closing", "transferred")
    columns = ["project", "category", *(f"{name}_hours" for name in figures)]
    rows = (row_of(row, columns) for row in response.rows)
    show(with_units(installation.client, rows, output), columns, output, empty="No grants or usage.")
    warn_of_typos(installation.client, selection)
    peer_coverage.fail_if_partial(response.missing_peers, output)
