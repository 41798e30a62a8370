"""The commands `gridtally efficiency`, which ranks waste, and `gridtally digests`."""

import click

from gridtally.cli.filters import filter_options
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.options import comma_separated, selection_options
from gridtally.cli.output import Row, output_option, show, warn
from gridtally.cli.peer_coverage import fail_if_partial, local_option
from gridtally.cli.typos import warn_of_typos
from gridtally.reports.efficiency.rules import RANKINGS, WASTED_COST
from gridtally.reports.usage.rules.dimensions import dimension
from gridtally.values.amounts import count, hours
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.efficiency_pb2 import (
    GetEfficiencyRequest,
    GetEfficiencyResponse,
    RaiseDigestsRequest,
    RaiseDigestsResponse,
)

TABLE_ROWS = 20
_HEADINGS = {
    "wasted_cpu_hours": "idle cpu h",
    "cpu_efficiency_percent": "cpu %",
    "wasted_gpu_hours": "idle gpu h",
    "gpu_efficiency_percent": "gpu %",
    "unused_memory_gib_hours": "unused gib h",
    "memory_efficiency_percent": "memory %",
    "time_limit_used_percent": "limit %",
    "failed_cpu_hours": "failed cpu h",
}


@click.command()
@click.option(
    "--by",
    metavar="user|project|job",
    multiple=True,
    default=["user"],
    callback=comma_separated,
    help="Rank these, or anything else that `usage` groups by.  [default: user]",
)
@selection_options()
@filter_options
@click.option(
    "--sort",
    type=click.Choice(list(RANKINGS), case_sensitive=False),
    default="cpu",
    show_default=True,
    help="Rank by idle CPU or GPU hours, unused memory, the CPU hours of failed work, or wasted money.",
)
@click.option(
    "--limit",
    type=click.IntRange(1, 100_000),
    help=f"The most to list.  [default: {TABLE_ROWS} in a table, else all, or 1,000 jobs (5,000 at most)]",
)
@local_option
@output_option
@pass_installation
def efficiency(
    installation: Installation,
    by: tuple[str, ...],
    selection: query.Selection,
    filters: list[query.Filter],
    sort: str,
    limit: int | None,
    local: bool,
    output: str,
) -> None:
    """Rank users, projects or jobs by what they waste, the most wasteful first.

    It compares what finished jobs used with the CPUs, GPUs, memory and time limits that they had, as `seff`
    does. Wasted money is the cost of failed and timed-out jobs, and of the idle share of the others' GPUs or,
    if they had none, CPUs. An unknown figure is ? in a table, null in JSON and empty in CSV.
    """
    try:
        names = dict.fromkeys("job" if name.lower() in ("job", "jobs") else dimension(name) for name in by)
    except InputError as error:
        raise click.UsageError(f"{error}, or job") from None
    request = GetEfficiencyRequest(
        selection=selection,
        filters=filters,
        by=names,
        sort=sort,
        limit=limit or TABLE_ROWS * (output == "table"),
        federated=not local,
    )
    answer = installation.client.call(request, GetEfficiencyResponse)
    rows = [_row(answer, row) for row in answer.rows]
    if output == "table":
        rows = [_for_people(answer, row, sort) for row in rows]
    keys = [*answer.keys, *(["job_id"] if "job" in names else [])]
    columns = list(rows[0]) if rows else [*keys, "runs", "cpu_hours", "gpu_hours", *answer.figures]
    show(rows, columns, output, empty="No finished jobs match.")
    if answer.has_more and not limit:
        click.echo(f"These are the first {len(rows):,}; --limit shows more.", err=True)
    warn(*answer.warnings)
    warn_of_typos(installation.client, selection, federated=answer.HasField("coverage"))
    fail_if_partial(answer.coverage.missing, output)


@click.command()
@pass_installation
def digests(installation: Installation) -> None:
    """Queue last month's efficiency digests for the leaders, if that has not been done.

    A server does this by itself. Without one, run it from cron before `notifications send`.
    """
    ids = installation.client.call(RaiseDigestsRequest(), RaiseDigestsResponse).alert_ids
    cause = "No site with `alerts: {efficiency_digest: true}` has jobs in the last month."
    click.echo(f"Last month has {count(len(ids), 'digest')}; see `gridtally alerts`." if ids else cause)


def _row(answer: GetEfficiencyResponse, row: query.UsageRow) -> Row:
    cells: dict[str, object] = dict(zip(answer.keys, row.keys, strict=True))
    if "job" in cells:
        cells["job_id"] = cells["job"]  # `jobs` calls it this.
    cells["runs"] = row.runs
    cells |= {"cpu_hours": hours(row.cpu_seconds * 1000), "gpu_hours": hours(row.gpu_seconds * 1000)}
    cells |= {name: round(row.figures[name], 6) if name in row.figures else None for name in answer.figures}
    return cells | {"failed_runs": int(row.figures["failed_runs"])}


def _for_people(answer: GetEfficiencyResponse, row: Row, sort: str) -> Row:
    """A table has short headings, and leaves out the columns that say nothing here."""
    keys = [name for name in answer.keys if "job" not in row or name not in ("site", "cluster")]
    cells = {name: row[name] for name in (*keys, *([] if "job" in row else ["runs"]))}
    for name, heading in _HEADINGS.items():
        if "gpu" not in name:
            cells[heading] = "?" if row[name] is None else row[name]
        elif any(other.gpu_seconds for other in answer.rows):
            cells[heading] = "?" if row[name] is None and row["gpu_hours"] else row[name]
    if sort != "memory":
        del cells["unused gib h"]
    for name in answer.figures:
        if name.startswith(WASTED_COST):
            cells[f"wasted {name.removeprefix(WASTED_COST)}"] = "?" if row[name] is None else row[name]
    return cells
