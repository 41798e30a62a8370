"""Defines `gridtally sources`, which lists and retires probes."""

from functools import partial

import click

from gridtally.cli.decisions import decide, decision_options
from gridtally.cli.installation import Installation
from gridtally.cli.output import Row, iso_time, output_option, row_of, show
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.query_pb2 import ListSourcesRequest, ListSourcesResponse
from gridtally_probe.wire.usage_pb2 import Heartbeat, Scheduler


@click.group(invoke_without_command=True)
@output_option
def sources(installation: Installation, output: str) -> None:
    """List live probes, and up to when their usage is complete."""
    if click.get_current_context().invoked_subcommand:
        return
    table = ["site", "cluster", "scheduler", "state", "last_heard", "complete_until", "problems"]
    columns = [*table, "gaps", "host", "probe_version", "spool_bytes"]
    probes = installation.client.call(ListSourcesRequest(), ListSourcesResponse).sources
    rows = (
        row_of(probe.heartbeat, columns, state=probe.state, **_texts(probe.heartbeat)) for probe in probes
    )
    show(rows, columns, output, table=table, empty="No probe has reported yet: see `gridtally-probe run`.")


_SCHEDULERS = {number: name.removeprefix("SCHEDULER_").lower() for name, number in Scheduler.items()}


def _texts(beat: Heartbeat) -> Row:
    local = partial(iso_time, site=beat.site)
    return {
        "scheduler": _SCHEDULERS.get(beat.scheduler, ""),
        "last_heard": local(beat.sent_time),
        "complete_until": local(beat.complete_until),
        "gaps": [f"{local(gap.start_time)} to {local(gap.end_time)}: {gap.cause}" for gap in beat.gaps],
    }


@sources.command()
@click.argument("source", metavar="SITE/CLUSTER")
@decision_options()
def retire(installation: Installation, source: str, decision: admin.Decision, output: str) -> None:
    """Stop waiting for a probe, or for the files of a cluster, that is gone for good."""
    site, _, cluster = source.partition("/")
    decide(installation, admin.RetireSourceRequest(decision=decision, site=site, cluster=cluster), output)
