"""`journal`, `imports`, `sources`, `verify` and `sweep`."""

import sys
from collections.abc import Sequence

import click

from gridtally.api.client import pages
from gridtally.cli.decisions import TIMEOUT_SECONDS
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.output import output_option, progress, show
from gridtally.values.amounts import count
from gridtally_probe.wire import admin_pb2 as admin


@click.command()
@click.option("--repair", is_flag=True, help="Rebuild what differs.")
@click.option("--dry-run", is_flag=True, help="Repair nothing, as without --repair.")
@output_option
@pass_installation
def verify(installation: Installation, repair: bool, dry_run: bool, output: str) -> None:
    """Recompute every price and total from the runs, and name differences."""
    repair = repair and not dry_run
    found: list[admin.Discrepancy] = []
    runs = 0
    with progress("Verifying") as advance:
        for page in pages(
            installation.client, admin.VerifyRequest(repair=repair), admin.VerifyResponse, TIMEOUT_SECONDS
        ):
            found += page.discrepancies
            runs += page.runs_checked
            advance(page.runs_checked)
    _show_discrepancies(found, output)
    result = "all repaired" if repair else "`gridtally verify --repair` mends them"
    result = f"{count(len(found), 'difference')}; {result}" if found else "no differences"
    click.echo(f"Checked {count(runs, 'run')}: {result}.", err=output != "table")
    sys.exit(1 if found and not repair else 0)


@click.command()
@output_option
@pass_installation
def sweep(installation: Installation, output: str) -> None:
    """Do one round of a server's upkeep; for cron, where no server runs.

    It finishes any re-rating, checks some totals, and raises the alerts that time brings.
    """
    _show_discrepancies(
        installation.client.call(admin.SweepRequest(), admin.SweepResponse, 3600).repaired, output
    )


def _show_discrepancies(found: Sequence[admin.Discrepancy], output: str) -> None:
    columns = ["project", "date", "detail"]
    show(({name: getattr(each, name) for name in columns} for each in found), columns, output)
