"""`usage`, `jobs` and `explain`."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

import click

from gridtally.api.client import pages
from gridtally.cli.context import Installation, pass_installation
from gridtally.cli.coverage import (
    ALL_SITES,
    MARKS,
    ORIGIN,
    conclude,
    coverage_of,
    in_units,
    local_option,
    marks,
    normalised_keys,
    normalised_option,
    origin,
)
from gridtally.cli.options import comma_separated, selection_options
from gridtally.cli.output import Row, iso_time, output_option, say, show, warn
from gridtally.cli.typos import warn_of_typos
from gridtally.core.amounts import hours, hours_text, seconds
from gridtally.core.totals import DIMENSIONS
from gridtally_probe.output import printable
from gridtally_probe.wire import query_pb2 as query

TABLE_JOBS = 50
JOB_COLUMNS = (
    *("job_id", "site", "cluster", "project", "user", "account", "partition", "qos", "state", "name"),
    *(
        "submit",
        "start",
        "end",
        "wall_seconds",
        "cpu_seconds",
        "gpu_seconds",
        "charges",
        "refunds",
        "flags",
        "key",
    ),
)


@click.command()
@click.option(
    "--by", metavar="A,B", multiple=True, callback=comma_separated, help=f"Of: {', '.join(DIMENSIONS)}."
)
@selection_options()
@normalised_option
@local_option
@output_option
@pass_installation
def usage(
    installation: Installation,
    by: tuple[str, ...],
    selection: query.Selection,
    normalised: bool,
    local: bool,
    output: str,
) -> None:
    """Add up runs and hours, by project, user, month and so on.

    CPU and GPU time is what the scheduler allocated, before any rule. Group by category to see charges.
    With peers, it shows each site and the sum.
    """
    by = tuple(dict.fromkeys(name.lower() for name in by))
    if unknown := [name for name in by if name not in DIMENSIONS]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(DIMENSIONS)}", param_hint="--by")
    request = query.GetUsageRequest(
        selection=selection, by=by, page_size=100_000, federated=not local, normalised=normalised
    )
    answers = pages(installation.client, request, query.GetUsageResponse)
    first = next(answers)
    units, coverage = normalised_keys(first.normalised_units), coverage_of(first)

    def found() -> Iterator[query.UsageRow]:
        for page in chain([first], answers):
            warn(*page.warnings)
            yield from page.rows

    charges = ["charged", "refunded"] if "category" in by or len(selection.categories) == 1 else []
    figures = [
        "runs",
        *(f"{name}_{'hours' if output == 'table' else 'seconds'}" for name in ("cpu", "gpu", *charges)),
        *units.values(),
    ]

    def amounts(row: query.UsageRow) -> dict[str, object]:
        every = _usage_figures(row) | in_units(units, row.normalised_millis)
        return {name: every[name] for name in figures}

    rows: Iterator[Row] = (dict(zip(by, row.keys, strict=True)) | amounts(row) for row in found())
    columns = [*by, *figures]
    if coverage:
        rows = (each for row in found() for each in _by_site(row, by, amounts, coverage, output))
        columns = {
            "table": [*dict.fromkeys([*by, "site"]), *figures],
            "csv": [*dict.fromkeys([*by, "site"]), *figures, *ORIGIN, *MARKS],
            "json": [*columns, "sites", *MARKS],
        }[output]
    show(rows, columns, output, empty="No usage. `gridtally import FILE` brings some in.")
    warn_of_typos(installation.client, selection, federated=coverage is not None)
    conclude(coverage, first.rows, output)


def _usage_figures(row: query.UsageRow) -> dict[str, object]:
    return {
        "runs": row.runs,
        "cpu_seconds": row.cpu_seconds,
        "gpu_seconds": row.gpu_seconds,
        "charged_seconds": seconds(row.charged_millis),
        "refunded_seconds": seconds(row.refunded_millis),
        "cpu_hours": hours(row.cpu_seconds * 1000),
        "gpu_hours": hours(row.gpu_seconds * 1000),
        "charged_hours": hours(row.charged_millis),
        "refunded_hours": hours(row.refunded_millis),
    }


def _by_site(
    row: query.UsageRow,
    by: Sequence[str],
    amounts: Callable[[query.UsageRow], dict[str, object]],
    coverage: query.Coverage,
    output: str,
) -> Sequence[Row]:
    """Only a table has rows for both the sites and their sum: programs add rows up."""
    common = dict(zip(by, row.keys, strict=True)) | marks(coverage)
    sites = [origin(coverage, each.keys[0]) | amounts(each) for each in row.sites]
    if output == "json":
        return [common | amounts(row) | {"sites": sites}]
    rows = [common | site for site in sites]
    if not rows or (output == "table" and len(rows) > 1):
        rows.append(common | amounts(row) | {"site": ALL_SITES} | dict.fromkeys(ORIGIN))
    return rows


@click.command()
@selection_options()
@click.option("--job", "job_ids", metavar="JOB_ID", multiple=True, help="Only this job; may be repeated.")
@click.option("--flagged", is_flag=True, help="Only jobs with something to look at.")
@click.option("--limit", type=click.IntRange(0), help=f"[default: {TABLE_JOBS} in a table, else all]")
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
    most = TABLE_JOBS if limit is None and output == "table" else limit
    size = min(most + 1, 2000) if most is not None else 2000
    request = query.ListJobsRequest(selection=selection, job_ids=job_ids, flagged=flagged, page_size=size)
    found = (job for page in pages(installation.client, request, query.ListJobsResponse) for job in page.jobs)
    rows: Iterable[Row] = map(job_row, islice(found, most))
    several_sites = False
    if output == "table":
        rows = list(rows)
        several_sites = len({row["site"] for row in rows}) > 1
    table = [
        "job_id",
        *(["site"] if several_sites else []),
        "cluster",
        "project",
        "user",
        "state",
        "end",
        "charged_hours",
        *(["flags"] if flagged else []),
    ]
    show(rows, JOB_COLUMNS, output, table=table, empty="No such jobs.")
    if limit is None and next(found, None):
        click.echo(f"These are the latest {most}; --limit shows more.", err=True)
    warn_of_typos(installation.client, selection)


def job_row(job: query.Job) -> Row:
    record, charges = job.record, sorted(job.charged_millis.items())
    names = ("job_id", "site", "cluster", "user", "account", "partition", "qos", "state", "name")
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

    JOB_ID is as the scheduler shows it (28_3, 44+1, 8.0), or a run's key.
    """
    request = query.ExplainJobRequest(job_id=job_id, selection=selection)
    show_explanations(installation.client.call(request, query.ExplainJobResponse).explanations, output)


def show_explanations(explanations: Sequence[query.Explanation], output: str) -> None:
    if output != "table":
        rows = (
            {
                **job_row(each.job),
                "policy_version": each.journal_number,
                "steps": [f"{step.label}: {step.text}" for step in each.steps],
            }
            for each in explanations
        )
        show(rows, [*JOB_COLUMNS, "policy_version", "steps"], output)
        return
    for number, each in enumerate(explanations):
        record = each.job.record
        if number:
            click.echo()
        say(f"Job {record.job_id} of {record.user} on {record.site}/{record.cluster}: {record.state}")
        show_steps([*each.steps, query.Step(label="Key", text=each.job.key)])


def show_steps(steps: Sequence[query.Step]) -> None:
    for step in steps:
        label = f"  {step.label:<10} "
        click.echo(
            textwrap.fill(printable(step.text), 110, initial_indent=label, subsequent_indent=" " * len(label))
        )
