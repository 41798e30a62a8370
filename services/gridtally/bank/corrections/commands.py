"""These commands correct the charges of chosen jobs, and the prices of closed months."""

import re
from datetime import UTC
from typing import Any

import click

from gridtally.bank.corrections.service import refund_percent
from gridtally.bank.invoices.rules.periods import parse_period
from gridtally.cli.decisions import decide, decision_options
from gridtally.cli.installation import Installation
from gridtally.cli.options import Parsed, comma_separated, option_group, selection_options
from gridtally.cli.typos import warn_of_typos
from gridtally.values.parsing import parse_moment
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.invoices_pb2 import CorrectPricesRequest


def _moment(text: str) -> str:
    """Checks a time but leaves it as typed, because only the service knows the site's time zone."""
    parse_moment(text, UTC)
    return text


_TIME = Parsed("time", _moment)


def _chosen_jobs(fields: dict[str, Any]) -> dict[str, Any]:
    """Jobs are chosen by id or by incident."""
    names = ("job_ids", "all_runs", "window_start", "window_end", "hosts", "states")
    # An unset shell variable must not turn a filter into "all".
    if fields["hosts"] is not None and not fields["hosts"].strip():
        raise click.UsageError("--nodes is empty")
    jobs = admin.JobChoice(selection=fields.pop("selection"), **{name: fields.pop(name) for name in names})
    ways = [jobs.job_ids, jobs.window_start and jobs.window_end, fields.get("import_id")]
    if sum(map(bool, ways)) != 1:
        raise click.UsageError("give --job, or the window of an incident with --from and --to")
    if fields.get("import_id") and (
        jobs.selection.ByteSize() or jobs.hosts or jobs.states or jobs.window_start or jobs.window_end
    ):
        raise click.UsageError("--import voids the whole import, and takes no filter")
    warn_of_typos(click.get_current_context().ensure_object(Installation).client, jobs.selection)
    return {"jobs": jobs}


_REPEATABLE: dict[str, Any] = {"multiple": True, "callback": comma_separated}
job_options = option_group(
    click.option("--job", "job_ids", metavar="JOB_ID", **_REPEATABLE, help="Take this job id or run key."),
    click.option("--all-runs", is_flag=True, help="Take every job that has the id, instead of refusing."),
    click.option("--from", "window_start", type=_TIME, help="Take jobs that ran from this time on."),
    click.option("--to", "window_end", type=_TIME, help="End that window, as at 2026-01-15T08:00."),
    click.option("--nodes", "hosts", metavar="HOSTS", help="Take only jobs on these nodes: cpu[2-3],gv1."),
    click.option("--state", "states", metavar="STATE", **_REPEATABLE, help="Take only this end state."),
    selection_options("site", "cluster", "project", "user", dates=False),
    gather=_chosen_jobs,
)


@click.command()
@job_options
@click.option(
    "--percent",
    default="100",
    type=Parsed("percent", lambda text: str(refund_percent(text))),
    help="Bring the refunded share of each charge up to this percentage.",
)
@click.option("--overlap", is_flag=True, help="Refund only the time between --from and --to, not whole jobs.")
@decision_options()
def refund(installation: Installation, output: str, **fields: Any) -> None:
    """Refund named jobs, or all jobs that an incident hit.

    --job and --state may be repeated. --from and --to take a time or a date.
    A refund is a share of the charge: it follows a later change of rate, and repeating it adds nothing.
    """
    decide(installation, admin.RefundJobsRequest(**fields), output)


@click.command()
@job_options
@click.option(
    "--to-project", "target", metavar="NAME", required=True, help="Charge the jobs to this project."
)
@decision_options()
def move(installation: Installation, target: str, output: str, **fields: Any) -> None:
    """Charge jobs to another project."""
    decide(installation, admin.MoveJobsRequest(project=target, **fields), output)


def _import_id(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    if text is not None and not re.fullmatch(r"[0-9a-fA-F]{1,16}", text):
        raise click.BadParameter("not an id from `gridtally imports`")
    return None if text is None else int(text, 16)


@click.command()
@click.option(
    "--import", "import_id", metavar="ID", callback=_import_id, help="Void an import; see `imports`."
)
@job_options
@click.option("--undo", is_flag=True, help="Put back jobs that were voided by --job or by a window.")
@decision_options()
def void(installation: Installation, output: str, **fields: Any) -> None:
    """Take a mistaken import, or jobs, out of the books.

    The jobs stay on record, charged at zero. Voiding an import leaves the jobs that a probe or another
    import has reported too; importing its files again brings the others back.
    """
    decide(installation, admin.VoidJobsRequest(**fields), output)


@click.command("correct-prices")
@click.argument("period", type=Parsed("period", parse_period))
@click.option("--site", metavar="NAME", help="Correct only this site's prices.")
@click.option("--category", metavar="NAME", help="Correct only this category's prices.")
@decision_options()
def correct_prices(installation: Installation, output: str, **fields: Any) -> None:
    """Bill a closed month, quarter or year at the prices that the site file now gives it.

    First `apply` the right prices, which alone changes no closed month. The difference goes on the next
    invoice, as a credit or debit note. --dry-run shows it before tax.
    """
    decide(installation, CorrectPricesRequest(**fields), output)
