"""Defines `gridtally sources`, which lists and retires probes."""

import click

from gridtally.cli.decisions import decision_options, report_outcome
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.output import iso_time, output_option, show
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.query_pb2 import ListSourcesRequest, ListSourcesResponse
from gridtally_probe.wire.usage_pb2 import Scheduler


@click.group(invoke_without_command=True)
@output_option
@pass_installation
def sources(installation: Installation, output: str) -> None:
    """List live probes, and up to when their usage is complete."""
    if click.get_current_context().invoked_subcommand:
        return
    rows = []
    for probe in installation.client.call(ListSourcesRequest(), ListSourcesResponse).sources:
        heartbeat = probe.heartbeat
        rows.append(
            {
                name: getattr(heartbeat, name)
                for name in ("site", "cluster", "host", "probe_version", "spool_bytes")
            }
            | {
                "scheduler": _SCHEDULERS.get(heartbeat.scheduler, ""),
                "state": probe.state,
                "last_heard": iso_time(heartbeat.sent_time, heartbeat.site),
                "complete_until": iso_time(heartbeat.complete_until, heartbeat.site),
                "problems": list(heartbeat.problems),
                "gaps": [
                    f"{iso_time(gap.start_time, heartbeat.site)} to "
                    f"{iso_time(gap.end_time, heartbeat.site)}: {gap.cause}"
                    for gap in heartbeat.gaps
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
    response = installation.client.call(request, admin.RetireSourceResponse)
    report_outcome(installation.client, decision, response.outcome, output)
