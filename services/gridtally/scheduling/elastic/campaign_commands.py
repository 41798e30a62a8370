"""The command `gridtally campaign`, which counts the events of elastic jobs against a target."""

from functools import partial
from typing import Any

import click

from gridtally.api.client import pages
from gridtally.cli.decisions import decide, decision_options
from gridtally.cli.installation import Installation
from gridtally.cli.options import Parsed
from gridtally.cli.output import output_option, row_of, show, warn
from gridtally.cli.typos import warn_of_typos
from gridtally.scheduling.elastic import commands
from gridtally.scheduling.elastic.rules.sizing import MAX_EVENTS
from gridtally.scheduling.elastic.service.campaigns import campaign_name
from gridtally.scheduling.elastic.time_left import this_job
from gridtally_probe.wire import elastic_pb2 as wire
from gridtally_probe.wire.query_pb2 import Selection

_COUNT = commands.whole_type(0, MAX_EVENTS)
_TARGET = commands.whole_type(1, MAX_EVENTS)
_STATUS = [
    *("name", "project", "state", "target_events", "produced_events", "jobs_under_way", "jobs_to_submit"),
    *("work_per_event", "work_basis", "remaining_events", "events_under_way", "jobs_reported"),
    *("events_per_job", "cap"),
]
_events_option = partial(
    click.option, "--events", "target_events", type=_TARGET, metavar="N", help="The events to produce."
)
_cap_option = click.option(
    "--cap", type=_COUNT, metavar="N", help="The most events for one job; 0 for no cap."
)


@click.group()
def campaign() -> None:
    """Count the events of elastic jobs against a target."""


@campaign.command()
@click.argument("name", type=Parsed("name", campaign_name))
@click.option("--project", required=True)
@_events_option(required=True)
@click.option(
    "--work-per-event", type=commands.figure_type(), required=True, help="A first guess: power times seconds."
)
@_cap_option
@decision_options(needs_reason=False)
def create(installation: Installation, output: str, **fields: Any) -> None:
    """Set up a campaign, as an operator or the project's leader."""
    decide(installation, wire.SetCampaignRequest(**fields), output)


@campaign.command()
@click.argument("name")
@_events_option()
@click.option(
    "--work-per-event", type=commands.figure_type(), help="The guess, until jobs have been accounted."
)
@_cap_option
@click.option("--close/--reopen", "closed", default=None, help="A closed campaign gives jobs no events.")
@decision_options(needs_reason=False)
def change(installation: Installation, output: str, **fields: Any) -> None:
    """Change a campaign's target, guess or cap, or close it."""
    if all(fields[name] is None for name in ("target_events", "work_per_event", "cap", "closed")):
        raise click.UsageError("Give --events, --work-per-event, --cap, --close or --reopen.")
    decide(installation, wire.SetCampaignRequest(**fields), output)


@campaign.command()
@click.argument("campaign", metavar="NAME", envvar="GRIDTALLY_CAMPAIGN")
@click.option("--events", type=_COUNT, required=True, metavar="N", help="The job's events so far.")
@click.option("--job", "job_id", metavar="JOB_ID", help="An accounted job.  [default: the one this runs in]")
@click.option("--correct", is_flag=True, help="Replace the job's earlier report even if that was higher.")
@commands.site_option
@commands.cluster_option
@output_option
def report(
    installation: Installation, job_id: str | None, site: str, cluster: str | None, output: str, **fields: Any
) -> None:
    """Report a job's events. It is safe to repeat: a job counts once."""
    request = wire.ReportEventsRequest(**fields)
    if job_id:
        request.job.record.job_id = job_id
    elif inside := this_job():
        request.job.CopyFrom(inside.job)
    else:
        raise click.UsageError("This is not inside a Slurm or HTCondor job: give --job.")
    record = request.job.record
    record.site, record.cluster = site, cluster or record.cluster
    answer = installation.client.call(request, wire.ReportEventsResponse)
    if request.events and answer.events != request.events:
        warn(f"job {answer.job_id}'s other report, of {answer.events:,}, stands; --correct replaces it")
    columns = ["job_id", "events", "added_events", "produced_events", "target_events"]
    show([row_of(answer, columns)], columns, output)


@campaign.command()
@click.argument("name", default="")
@click.option("--project", multiple=True, metavar="NAME", help="Only this project; may be repeated.")
@click.option("--queued", type=_COUNT, default=0, metavar="N", help="How many of its jobs are queued.")
@click.option("--bare", is_flag=True, help="Print only the number of jobs to submit.")
@output_option
def status(
    installation: Installation, name: str, project: tuple[str, ...], queued: int, bare: bool, output: str
) -> None:
    """Show how one campaign stands, or all, and how many more jobs to submit."""
    if (bare or queued) and not name:
        raise click.UsageError("--bare and --queued need the name of a campaign.")
    request = wire.ListCampaignsRequest(name=name, projects=project, queued_jobs=queued)
    answers = pages(installation.client, request, wire.ListCampaignsResponse)
    campaigns = [entry for answer in answers for entry in answer.campaigns]
    if bare:
        click.echo(campaigns[0].jobs_to_submit)
        return
    rows = [
        row_of(entry, _STATUS, work_per_event=commands.as_number(entry.work_per_event), cap=entry.cap or None)
        for entry in campaigns
    ]
    show(rows, _STATUS, output, table=_STATUS[:9], empty="No campaign yet: see `gridtally campaign create`.")
    warn_of_typos(installation.client, Selection(projects=project))
