"""The commands `gridtally jobs` and `gridtally explain`."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import islice

import click

from gridtally.api.client import pages
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.options import selection_options
from gridtally.cli.output import Row, iso_time, output_option, say, show
from gridtally.cli.typos import warn_of_typos
from gridtally.values.amounts import hours_text, seconds
from gridtally_probe.output import printable
from gridtally_probe.wire import query_pb2 as query

TABLE_JOBS = 50
_RECORD_FIELDS = ("user", "account", "partition", "qos", "state", "name")
JOB_COLUMNS = (
    *("job_id", "site", "cluster", "project", *_RECORD_FIELDS, "submit", "start", "end"),
    *("wall_seconds", "cpu_seconds", "gpu_seconds", "charges", "refunds", "flags", "key"),
)


@click.command()
@selection_options()
@click.option("--job", "job_ids", metavar="JOB_ID", multiple=True, help="Only this job; may be repeated.")
@click.option("--flagged", is_flag=True, help="Show only jobs whose charge has a flag.")
@click.option(
    "--limit", type=click.IntRange(0), help=f"The most to list.  [default: {TABLE_JOBS} in a table, else all]"
)
@output_option
@pass_installation
def jobs(
    installation: Installation,
    selection: query.Selection,
    job_ids: tuple[str, ...],
    flagged: bool,
    limit: int | None,
    output: str,
) -> None:
    """List runs and their charges, latest first. Times are in this host's zone."""
    row_limit = TABLE_JOBS if limit is None and output == "table" else limit
    size = min(row_limit + 1, 2000) if row_limit is not None else 2000
    request = query.ListJobsRequest(selection=selection, job_ids=job_ids, flagged=flagged, page_size=size)
    matches = (
        job for page in pages(installation.client, request, query.ListJobsResponse) for job in page.jobs
    )
    rows: Iterable[Row] = map(job_row, islice(matches, row_limit))
    table = ["job_id", "cluster", "project", "user", "state", "end", "charged_hours"]
    if output == "table":
        rows = list(rows)
        if len({row["site"] for row in rows}) > 1:
            table.insert(1, "site")
    if flagged:
        table.append("flags")
    show(rows, JOB_COLUMNS, output, table=table, empty="No such jobs.")
    if limit is None and next(matches, None):
        click.echo(f"These are the latest {row_limit}; --limit shows more.", err=True)
    warn_of_typos(installation.client, selection)


def job_row(job: query.Job) -> Row:
    record, charges = job.record, sorted(job.charged_millis.items())
    names = ("job_id", "site", "cluster", *_RECORD_FIELDS)
    return {name: getattr(record, name) for name in names} | {
        "project": job.price.project,
        "submit": iso_time(record.submit_time),
        "start": iso_time(job.start_time),
        "end": iso_time(job.end_time) if record.finished else None,
        "wall_seconds": job.wall_seconds,
        "cpu_seconds": job.cpu_seconds,
        "gpu_seconds": job.gpu_seconds,
        "charges": {category: seconds(millis) for category, millis in charges},
        "charged_hours": {category: hours_text(millis) for category, millis in charges},
        "refunds": {category: seconds(millis) for category, millis in sorted(job.refunded_millis.items())},
        "flags": list(job.price.flags),
        "key": job.key,
    }


@click.command()
@click.argument("job_id")
@selection_options("site", "cluster")
@output_option
@pass_installation
def explain(installation: Installation, job_id: str, selection: query.Selection, output: str) -> None:
    """Show how a job's charge came about.

    JOB_ID is as the scheduler shows it (28_3, 44+1, 8.0), or a run's key. For a month of storage, give
    PROJECT:YYYY-MM.
    """
    request = query.ExplainJobRequest(job_id=job_id, selection=selection)
    show_explanations(installation.client.call(request, query.ExplainJobResponse).explanations, output)


def show_explanations(explanations: Sequence[query.Explanation], output: str) -> None:
    if output != "table":
        rows = (
            {
                **job_row(explanation.job),
                "policy_version": explanation.journal_number,
                "steps": [f"{step.label}: {step.text}" for step in explanation.steps],
            }
            for explanation in explanations
        )
        show(rows, [*JOB_COLUMNS, "policy_version", "steps"], output)
        return
    for number, explanation in enumerate(explanations):
        record = explanation.job.record
        if number:
            click.echo()
        if record.readings:
            say(f"Storage {record.job_id} on {record.partition} at {record.site}")
        else:
            say(f"Job {record.job_id} of {record.user} on {record.site}/{record.cluster}: {record.state}")
        show_steps([*explanation.steps, query.Step(label="Key", text=explanation.job.key)])


def show_steps(steps: Sequence[query.Step]) -> None:
    for step in steps:
        label = f"  {step.label:<10} "
        click.echo(
            textwrap.fill(printable(step.text), 110, initial_indent=label, subsequent_indent=" " * len(label))
        )
