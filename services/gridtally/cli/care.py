"""`journal`, `imports`, `sources`, `verify` and `sweep`."""

import sys
from collections.abc import Sequence

import click
import msgspec

from gridtally.api.client import pages
from gridtally.cli.context import Installation, pass_installation
from gridtally.cli.decisions import TIMEOUT_SECONDS, conclude, decision_options
from gridtally.cli.output import iso_time, output_option, progress, show
from gridtally.core.amounts import count
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.query_pb2 import ListSourcesRequest, ListSourcesResponse
from gridtally_probe.wire.usage_pb2 import Scheduler


@click.command()
@click.argument("number", type=click.IntRange(1, 2**62), required=False)
@output_option
@pass_installation
def journal(installation: Installation, number: int | None, output: str) -> None:
    """List every decision: who, when and why. With NUMBER, show one whole."""
    found = pages(installation.client, admin.ListJournalRequest(number=number), admin.ListJournalResponse)
    rows = [
        {name: getattr(each, name) for name in ("number", "who", "kind", "summary", "reason")}
        | {"time": iso_time(each.time), "content": msgspec.json.decode(each.content_json or "null")}
        for page in found
        for each in page.entries
    ]
    table = ["number", "time", "who", "summary", "reason"]
    show(
        rows,
        [*table, "kind", *(["content"] if number else [])],
        output,
        table=table,
        empty="The journal is empty.",
    )
    if number and output == "table":
        click.echo(msgspec.json.format(msgspec.json.encode(rows[0]["content"])))


@click.command()
@output_option
@pass_installation
def imports(installation: Installation, output: str) -> None:
    """List past imports, with the ids that `void --import` takes.

    An unfinished one still runs, was killed, or could not read a file to its end.
    """
    rows = (
        {name: getattr(each, name) for name in ("who", "site", "timezone", "records", "void", "unfinished")}
        | {"id": f"{each.id:x}", "time": iso_time(each.time), "files": list(each.files)}
        for page in pages(installation.client, admin.ListImportsRequest(), admin.ListImportsResponse)
        for each in page.imports
    )
    show(
        rows,
        ["id", "time", "who", "site", "timezone", "records", "void", "unfinished", "files"],
        output,
        empty="No imports.",
    )


@click.group(invoke_without_command=True)
@output_option
@pass_installation
def sources(installation: Installation, output: str) -> None:
    """List live probes, and up to when their usage is complete."""
    if click.get_current_context().invoked_subcommand:
        return
    rows = []
    for each in installation.client.call(ListSourcesRequest(), ListSourcesResponse).sources:
        beat = each.heartbeat
        rows.append(
            {
                name: getattr(beat, name)
                for name in ("site", "cluster", "host", "probe_version", "spool_bytes")
            }
            | {
                "scheduler": _SCHEDULERS.get(beat.scheduler, ""),
                "state": each.state,
                "last_heard": iso_time(beat.sent_time),
                "complete_until": iso_time(beat.complete_until),
                "problems": list(beat.problems),
                "gaps": [
                    f"{iso_time(gap.start_time)} to {iso_time(gap.end_time)}: {gap.cause}"
                    for gap in beat.gaps
                ],
            }
        )
    table = ["site", "cluster", "scheduler", "state", "last_heard", "complete_until", "problems"]
    columns = [*table, "gaps", "host", "probe_version", "spool_bytes"]
    show(rows, columns, output, table=table, empty="No probe has reported yet: see `gridtally-probe run`.")


_SCHEDULERS = {number: name.removeprefix("SCHEDULER_").lower() for name, number in Scheduler.items()}


@sources.command()
@click.argument("source", metavar="SITE/CLUSTER")
@decision_options()
@pass_installation
def retire(installation: Installation, source: str, decision: admin.Decision, output: str) -> None:
    """Stop waiting for a probe, or for the files of a cluster, that is gone for good."""
    site, _, cluster = source.partition("/")
    request = admin.RetireSourceRequest(decision=decision, site=site, cluster=cluster)
    conclude(
        installation.client,
        decision,
        installation.client.call(request, admin.RetireSourceResponse).outcome,
        output,
    )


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
