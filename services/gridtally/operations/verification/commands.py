"""The `verify` and `sweep` commands check the books and repair them."""

import sys
from collections.abc import Sequence

import click

from gridtally.api.client import pages
from gridtally.cli.decisions import TIMEOUT_SECONDS
from gridtally.cli.installation import Installation
from gridtally.cli.output import output_option, progress, row_of, show
from gridtally.values.amounts import count
from gridtally_probe.wire import admin_pb2 as admin


@click.command()
@click.option("--repair", is_flag=True, help="Rebuild the prices and totals that differ.")
@click.option("--dry-run", is_flag=True, help="Repair nothing, as without --repair.")
@output_option
def verify(installation: Installation, repair: bool, dry_run: bool, output: str) -> None:
    """Recompute every price and total from the runs, and name differences.

    Its count of runs includes each month of storage, and the hours that were charged or credited by hand.
    """
    repair = repair and not dry_run
    differences: list[admin.Discrepancy] = []
    runs = 0
    with progress("Verifying") as advance:
        request = admin.VerifyRequest(repair=repair)
        for page in pages(installation.client, request, admin.VerifyResponse, TIMEOUT_SECONDS):
            differences += page.discrepancies
            runs += page.runs_checked
            advance(page.runs_checked)
    _show_discrepancies(differences, output)
    result = "all repaired" if repair else "`gridtally verify --repair` mends them"
    result = f"{count(len(differences), 'difference')}; {result}" if differences else "no differences"
    click.echo(f"Checked {count(runs, 'run')}: {result}.", err=output != "table")
    sys.exit(1 if differences and not repair else 0)


@click.command()
@output_option
def sweep(installation: Installation, output: str) -> None:
    """Do one round of maintenance. Run this from cron if there is no server.

    It finishes any repricing, checks some totals, and raises the alerts that have become due.
    """
    response = installation.client.call(admin.SweepRequest(), admin.SweepResponse, 3600)
    _show_discrepancies(response.repaired, output)


def _show_discrepancies(differences: Sequence[admin.Discrepancy], output: str) -> None:
    columns = ["project", "date", "detail"]
    show((row_of(item, columns) for item in differences), columns, output)
