"""`refund`, `move` and `void`."""

import functools
import re
from datetime import UTC
from typing import Any

import click

from gridtally.bank.corrections.service import refund_percent
from gridtally.cli.decisions import TIMEOUT_SECONDS, decision_options, report_outcome
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.options import Command, Parsed, comma_separated, selection_options, with_options
from gridtally.cli.typos import warn_of_typos
from gridtally.values.parsing import parse_moment
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.query_pb2 import Selection


def _moment(text: str) -> str:
    """Left as typed: the service knows the site's zone."""
    parse_moment(text, UTC)
    return text


_TIME = Parsed("time", _moment)


def choice_options(command: Command) -> Command:
    """The command gets `jobs`: those named, or those that an incident hit."""

    @functools.wraps(command)
    def choosing(*args: Any, selection: Selection, **given: Any) -> Any:
        names = ("job_ids", "all_runs", "window_start", "window_end", "hosts", "states")
        # An unset shell variable must not turn a filter into "all".
        if given["hosts"] is not None and not given["hosts"].strip():
            raise click.UsageError("--nodes is empty")
        jobs = admin.JobChoice(selection=selection, **{name: given.pop(name) for name in names})
        ways = [jobs.job_ids, jobs.window_start and jobs.window_end, given.get("import_id")]
        if sum(map(bool, ways)) != 1:
            raise click.UsageError("give --job, or the window of an incident with --from and --to")
        if given.get("import_id") and (
            jobs.selection.ByteSize() or jobs.hosts or jobs.states or jobs.window_start or jobs.window_end
        ):
            raise click.UsageError("--import voids the whole import, and takes no filter")
        warn_of_typos(click.get_current_context().ensure_object(Installation).client, selection)
        return command(*args, jobs=jobs, **given)

    several: dict[str, Any] = {"multiple": True, "callback": comma_separated}
    options = [
        click.option(
            "--job", "job_ids", metavar="JOB_ID", **several, help="Or a run's key; may be repeated."
        ),
        click.option("--all-runs", is_flag=True, help="Take every job that has the id, instead of refusing."),
        click.option("--from", "window_start", type=_TIME, help="Jobs that held resources from this time..."),
        click.option("--to", "window_end", type=_TIME, help="...to this one: 2026-01-15T08:00, or a date."),
        click.option("--nodes", "hosts", metavar="HOSTS", help="On these nodes: 'cpu[2-3],gv1'."),
        click.option(
            "--state", "states", metavar="STATE", **several, help="That ended so: NODE_FAIL,FAILED."
        ),
        selection_options("site", "cluster", "project", "user", dates=False),
    ]
    return with_options(choosing, options)


@click.command()
@choice_options
@click.option(
    "--percent",
    default="100",
    type=Parsed("percent", lambda text: str(refund_percent(text))),
    help="The share of each charge that stands refunded afterwards.",
)
@decision_options()
@pass_installation
def refund(installation: Installation, output: str, **given: Any) -> None:
    """Refund jobs, or all that an incident hit.

    A refund is a share of the charge: it follows a later change of rate, and repeating it adds nothing.
    """
    response = installation.client.call(
        admin.RefundJobsRequest(**given), admin.RefundJobsResponse, TIMEOUT_SECONDS
    )
    report_outcome(installation.client, given["decision"], response.outcome, output)


@click.command()
@choice_options
@click.option("--to-project", "target", metavar="NAME", required=True)
@decision_options()
@pass_installation
def move(installation: Installation, target: str, output: str, **given: Any) -> None:
    """Charge jobs to another project."""
    request = admin.MoveJobsRequest(project=target, **given)
    response = installation.client.call(request, admin.MoveJobsResponse, TIMEOUT_SECONDS)
    report_outcome(installation.client, request.decision, response.outcome, output)


def _import_id(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    if text is not None and not re.fullmatch(r"[0-9a-fA-F]{1,16}", text):
        raise click.BadParameter("not an id from `gridtally imports`")
    return None if text is None else int(text, 16)


@click.command()
@click.option("--import", "import_id", metavar="ID", callback=_import_id, help="From `gridtally imports`.")
@choice_options
@click.option("--undo", is_flag=True, help="Put back jobs that were voided by --job or by a window.")
@decision_options()
@pass_installation
def void(installation: Installation, output: str, **given: Any) -> None:
    """Take a mistaken import, or jobs, out of the books.

    The jobs stay on record, charged at zero. Voiding an import leaves the jobs that a probe or another
    import has reported too; importing its files again brings the others back.
    """
    response = installation.client.call(
        admin.VoidJobsRequest(**given), admin.VoidJobsResponse, TIMEOUT_SECONDS
    )
    report_outcome(installation.client, given["decision"], response.outcome, output)
