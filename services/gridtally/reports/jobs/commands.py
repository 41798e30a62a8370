"""The commands `gridtally jobs` and `gridtally explain`."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import islice

import click

from gridtally.api.client import pages
from gridtally.cli.filters import filter_options
from gridtally.cli.installation import Installation
from gridtally.cli.options import Parsed, selection_options
from gridtally.cli.output import Row, iso_time, output_option, say, show
from gridtally.cli.typos import warn_of_typos
from gridtally.values.amounts import hours_text, seconds
from gridtally_probe.output import printable
from gridtally_probe.wire import query_pb2 as query

TABLE_JOBS = 50
PAGE = 5000
_RECORD_FIELDS = ("user", "account", "partition", "qos", "state", "name")
JOB_COLUMNS = (
    *("job_id", "site", "cluster", "project", *_RECORD_FIELDS, "submit", "start", "end"),
    *("wall_seconds", "cpu_seconds", "gpu_seconds", "charges", "refunds", "flags", "key"),
    *("wait_seconds", "wasted_cpu_seconds"),
)
BY_CATEGORY = ("charges", "refunds")


@click.command()
@selection_options()
@filter_options
@click.option(
    "--job",
    "job_ids",
    metavar="JOB_ID",
    multiple=True,
    help="Only this job, or all parts of it; may be repeated.",
)
@click.option(
    "--sort",
    metavar="[-]FIGURE",
    default="",
    help="Order all matching runs by charge, refund, cpu, gpu, wall, wait, submit, start, end, wasted_cpu, "
    "wasted_gpu, wasted_charge or unused_memory. "
    "--sort=-charge puts the dearest first.",
)
@click.option("--flagged", is_flag=True, help="Show only jobs whose charge has a flag.")
@click.option(
    "--limit", type=click.IntRange(0), help=f"The most to list.  [default: {TABLE_JOBS} in a table, else all]"
)
@output_option
def jobs(
    installation: Installation,
    selection: query.Selection,
    filters: list[query.Filter],
    job_ids: tuple[str, ...],
    sort: str,
    flagged: bool,
    limit: int | None,
    output: str,
) -> None:
    """List runs and their charges, latest first.

    A charge is sorted less its refunds. Categories are never added: a job of several ranks by its largest
    charge, or by that of --category. A job has the group and labels of its last day.
    CSV has a column for each category's seconds, such as charges_CPU.
    """
    if sort:
        from gridtally.ledger.totals.job_figures import JobOrder  # A plain list starts sooner without it.

        sort_by = Parsed("figure", JobOrder.parse).convert(sort, None, None).figure
    row_limit = TABLE_JOBS if limit is None and output == "table" else limit
    size = min(row_limit + 1, PAGE) if row_limit is not None else PAGE
    request = query.ListJobsRequest(
        selection=selection, filters=filters, sort=sort, job_ids=job_ids, flagged=flagged, page_size=size
    )
    matches = (
        job for page in pages(installation.client, request, query.ListJobsResponse) for job in page.jobs
    )
    rows: Iterable[Row] = map(job_row, islice(matches, row_limit))
    table = ["job_id", "cluster", "project", "user", "state", "end", "charged_hours"]
    if output == "table":
        rows = list(rows)
        if len({row["site"] for row in rows}) > 1:
            table.insert(1, "site")
        if sort and sort_by not in ("charge", "refund", "end"):
            table += [name for name in (sort_by, f"{sort_by}_seconds") if name in JOB_COLUMNS]
        table += [name for name in ("refunded_hours", "flags") if any(row[name] for row in rows)]
    show(rows, JOB_COLUMNS, output, table=table, empty="No such jobs.", spread=BY_CATEGORY)
    if limit is None and next(matches, None):
        click.echo(
            f"These are the {'first' if sort else 'latest'} {row_limit}; --limit shows more.", err=True
        )
    warn_of_typos(installation.client, selection)


def job_row(job: query.Job) -> Row:
    record, charges = job.record, sorted(job.charged_millis.items())
    names = ("job_id", "site", "cluster", *_RECORD_FIELDS)
    return {name: getattr(record, name) for name in names} | {
        "project": job.price.project,
        "submit": iso_time(record.submit_time, record.site),
        "start": iso_time(job.start_time, record.site),
        "end": iso_time(job.end_time, record.site) if record.finished else None,
        "wall_seconds": job.wall_seconds,
        "cpu_seconds": job.cpu_seconds,
        "gpu_seconds": job.gpu_seconds,
        "charges": {category: seconds(millis) for category, millis in charges},
        "charged_hours": {category: hours_text(millis) for category, millis in charges},
        "refunds": {category: seconds(millis) for category, millis in sorted(job.refunded_millis.items())},
        "refunded_hours": {
            category: hours_text(millis) for category, millis in sorted(job.refunded_millis.items())
        },
        "wait_seconds": max(record.attempts[0].start_time - record.submit_time, 0),
        "wasted_cpu_seconds": max(job.cpu_seconds - max(record.used_cpu_millis, 0) // 1000, 0)
        if record.finished and record.HasField("used_cpu_millis")
        else None,
        "flags": list(job.price.flags),
        "key": job.key,
    }


@click.command()
@click.argument("job_id")
@selection_options("site", "cluster")
@output_option
def explain(installation: Installation, job_id: str, selection: query.Selection, output: str) -> None:
    """Show how a job's charge came about.

    JOB_ID is as the scheduler shows it (28_3, 44+1, 8.0), or a run's key.
    The number of an array or a heterogeneous job finds all of its parts.
    For a month of storage, give PROJECT:YYYY-MM.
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
        show(rows, [*JOB_COLUMNS, "policy_version", "steps"], output, spread=BY_CATEGORY)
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
