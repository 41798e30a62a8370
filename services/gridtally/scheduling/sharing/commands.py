"""The command `gridtally sharing`, for slots that groups own and lend, and for nodes that fail jobs."""

from collections.abc import Sequence

import click

from gridtally.cli.decisions import decide, decision_options
from gridtally.cli.installation import Installation
from gridtally.cli.options import DATE, option_group
from gridtally.cli.output import Row, output_option, row_of, show, warn
from gridtally.scheduling.control.htcondor import ConfigFiles
from gridtally.scheduling.control.options import ChangeFlags, Goal, change_options, plan_or_apply
from gridtally.scheduling.control.rules import Key, Wanted
from gridtally.scheduling.control.settings import HTCondorControlSettings
from gridtally.scheduling.sharing import htcondor
from gridtally.scheduling.sharing.rules.bad_nodes import EXCLUDED
from gridtally.values.amounts import count, hours
from gridtally_probe.htcondor.records import SlotAttributes
from gridtally_probe.output import printable
from gridtally_probe.wire import sharing_pb2 as wire
from gridtally_probe.wire.admin_pb2 import Decision

TIMEOUT_SECONDS = 300
_USE = ("own_hours", "lent_hours", "borrowed_hours", "common_hours", "utilisation_percent")
_GPU_USE = (
    "owned_gpus",
    "own_gpu_hours",
    "lent_gpu_hours",
    "borrowed_gpu_hours",
    "common_gpu_hours",
    "gpu_utilisation_percent",
)
_NO_OWNERS = "No group owns slots: give `hosts` an `owner` and `hardware` in the site file."

_site_option = click.option("--site", default="", metavar="NAME", help="Only this site.")


_period_options = option_group(
    click.option("--site", default="", metavar="NAME", help="[default: the only one with owners]"),
    click.option("--from", "from_date", type=DATE, help="The first day."),
    click.option("--to", "to_date", type=DATE, help="The last day."),
    output_option,
)


@click.group()
def sharing() -> None:
    """Manage the slots that groups own and lend, their quotas, and bad nodes."""


@sharing.command()
@_period_options
def report(installation: Installation, output: str, **period: str) -> None:
    """Show each group's CPU and GPU hours on its own slots, lent and borrowed."""
    answer = _ask(installation, period, recent=False)
    columns = ("group", "owned_cpus", "shared_cpus", "shared_percent", *_USE, "shares_too_little")
    rows = [_row(group, answer.demand_known) for group in answer.groups]
    show(rows, (*columns, *_GPU_USE), output, table=columns, empty=_NO_OWNERS)
    if output == "table" and (with_gpus := [row for row in rows if any(row[name] for name in _GPU_USE)]):
        click.echo()
        show(with_gpus, ("group", *_GPU_USE), output)
    for group in answer.groups:
        if group.shares_too_little:
            share = f"{group.shared_cpus:,} of its {count(group.owned_cpus, 'CPU')}"
            warn(f"{group.group} shares {share}, under {answer.minimum_percent:g}%")


@sharing.command()
@_period_options
def quotas(installation: Installation, output: str, **period: str) -> None:
    """Show quotas in CPUs, and the surplus that busy groups would get now.

    A quota is what a group owns, moved by its recent lending and borrowing.
    """
    answer = _ask(installation, period, recent=True)
    columns = ("group", "owned_cpus", "quota_cpus", "demand_cpus", "surplus_cpus", "quota_reason")
    _show(answer.groups, columns, output, answer.demand_known)
    if answer.groups and not answer.demand_known:
        warn("no probe has reported the queue in the last hour, so demand and surplus are unknown")


@sharing.command()
@_period_options
def propose(installation: Installation, output: str, **period: str) -> None:
    """Propose how much each owner could share, given its recent load."""
    answer = _ask(installation, period, recent=True)
    proposal = ("proposed_percent", "proposed_cpus", "proposal_reason")
    columns = ("group", "owned_cpus", "shared_percent", *proposal)
    owners = [group for group in answer.groups if group.owned_cpus]
    _show(owners, columns, output, answer.demand_known)
    if not all(group.HasField("proposed_percent") for group in owners):
        warn("there is no usage on these days to base a proposal on: give --from and --to")


def _ask(installation: Installation, period: dict[str, str], *, recent: bool) -> wire.GetSharingResponse:
    site, first, last = period["site"], period["from_date"], period["to_date"]
    if first and last and last < first:
        raise click.UsageError("--to is before --from")
    request = wire.GetSharingRequest(site=site, from_date=first, to_date=last, recent=recent)
    answer = installation.client.call(request, wire.GetSharingResponse, TIMEOUT_SECONDS)
    warn(*answer.warnings)
    if answer.groups:
        click.echo(printable(f"{answer.site}, {answer.from_date} to {answer.to_date}"), err=True)
    return answer


def _show(
    groups: Sequence[wire.GroupSharing], columns: Sequence[str], output: str, demand_known: bool
) -> None:
    show([_row(group, demand_known) for group in groups], columns, output, empty=_NO_OWNERS)


def _row(group: wire.GroupSharing, demand_known: bool) -> Row:
    row = {name: getattr(group, name) for name in group.DESCRIPTOR.fields_by_name}
    row |= {name: None for name in row if name.endswith("utilisation_percent") and not group.HasField(name)}
    row |= {
        name.replace("seconds", "hours"): hours(1000 * getattr(group, name))
        for name in row
        if name.endswith("_seconds")
    }
    row["shared_percent"] = 100 * group.shared_cpus / group.owned_cpus if group.owned_cpus else None
    if not group.HasField("proposed_percent"):
        row["proposed_percent"] = row["proposed_cpus"] = None
    return row if demand_known else row | {"demand_cpus": None, "surplus_cpus": None}


@sharing.command()
@_site_option
@click.option("--check", is_flag=True, help="First judge the latest runs, as a server does by itself.")
@output_option
def nodes(installation: Installation, site: str, check: bool, output: str) -> None:
    """List the nodes on which many users' jobs fail quickly, now and lately."""
    client = installation.client
    if check:
        checked = client.call(wire.CheckNodesRequest(site=site), wire.CheckNodesResponse, TIMEOUT_SECONDS)
        click.echo(f"Read {count(checked.runs_read, 'recent run')}.", err=True)
        warn(*checked.warnings)
    columns = ("site", "cluster", "node", "state", "failures", "runs", "users", "why", "found", "until")
    bad_nodes = client.call(wire.ListBadNodesRequest(site=site), wire.ListBadNodesResponse).nodes
    table = ("site", "node", "state", "until", "why")
    empty = "No node is known to be bad." + ("" if check else " Without a server, add --check.")
    show([row_of(node, columns) for node in bad_nodes], columns, output, table=table, empty=empty)


@sharing.command()
@click.argument("node")
@_site_option
@decision_options()
def release(installation: Installation, node: str, site: str, decision: Decision, output: str) -> None:
    """End a bad node's quarantine. It returns to the pool with the next `sharing publish`."""
    decide(installation, wire.ReleaseNodeRequest(site=site, node=printable(node), decision=decision), output)


@sharing.command()
@click.option("--site", metavar="NAME", help="[default: htcondor.site, else the only one with owners]")
@click.option(
    "--owner-attribute",
    default=SlotAttributes.owner,
    show_default=True,
    help="The slot attribute that names the owner.",
)
@click.option(
    "--shared-attribute",
    default=SlotAttributes.shared,
    show_default=True,
    help="The slot attribute that marks a shared slot.",
)
@change_options
def publish(installation: Installation, site: str | None, flags: ChangeFlags, **attributes: str) -> None:
    """Give HTCondor the quotas, each node's sharing flags, and the exclusions.

    Running jobs are never touched. Run it on the central manager.
    """
    settings = installation.settings.section(HTCondorControlSettings) or HTCondorControlSettings()
    files = ConfigFiles(settings)
    names = SlotAttributes(owner=attributes["owner_attribute"], shared=attributes["shared_attribute"])

    def wanted() -> dict[Key, Wanted]:
        client = installation.client
        request = wire.GetSharingRequest(site=site or settings.site, recent=True, with_nodes=True)
        answer = client.call(request, wire.GetSharingResponse, TIMEOUT_SECONDS)
        bad = client.call(wire.ListBadNodesRequest(site=answer.site), wire.ListBadNodesResponse).nodes
        warn(*answer.warnings)
        return (
            htcondor.wanted_quotas(files, answer.groups, warn)
            | htcondor.wanted_flags(files, answer.groups, names, warn)
            | htcondor.wanted_exclusions(files, (node.node for node in bad if node.state == EXCLUDED), warn)
        )

    plan_or_apply(installation, flags, Goal("sharing-htcondor", files, wanted))
