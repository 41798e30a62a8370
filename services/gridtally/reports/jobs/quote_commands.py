"""The command `gridtally quote`, which prices a job before it is submitted."""

import os
import time

import click

from gridtally.cli.installation import Installation, login
from gridtally.cli.options import Parsed
from gridtally.cli.output import output_option, say, show, warn
from gridtally.cli.peer_coverage import fail_if_partial
from gridtally.reports.balances.commands import balance_row
from gridtally.reports.jobs.commands import show_steps
from gridtally.reports.jobs.time_limits import parse_time_limit
from gridtally.values.amounts import hours, hours_text
from gridtally_probe.errors import InputError
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire import usage_pb2 as usage

_AMOUNT = click.IntRange(0, 10**8)


@click.command()
@click.option(
    "--time",
    "-t",
    "seconds",
    required=True,
    type=Parsed("text", parse_time_limit),
    help="The time limit, as for sbatch or as 90m, 12h, 2d.",
)
@click.option(
    "--cpus", type=_AMOUNT, default=1, help="The job's CPUs, as the scheduler counts them (often threads)."
)
@click.option("--gpus", type=_AMOUNT, default=0, help="The GPUs of the whole job.")
@click.option("--gpu-type")
@click.option("--nodes", "-N", type=click.IntRange(1, 10**8), default=1)
@click.option("--memory-gib", type=_AMOUNT, default=0, help="The memory of the whole job.")
@click.option("--exclusive", is_flag=True)
@click.option("--partition", "-p", default="")
@click.option("--qos", default="")
@click.option("--account", "--project", "-A", help="[default: $IDRPROJ, else your default project]")
@click.option("--hosts", default="", help="The job's hosts, for rules that weigh by speed.")
@click.option("--site", help="[default: the only site]")
@click.option("--cluster", default="any")
@click.option("--htcondor", is_flag=True, help="Price it as an HTCondor job.")
@output_option
def quote(
    installation: Installation,
    seconds: int,
    cpus: int,
    gpus: int,
    gpu_type: str | None,
    nodes: int,
    memory_gib: int,
    exclusive: bool,
    account: str | None,
    hosts: str,
    site: str | None,
    htcondor: bool,
    output: str,
    **names: str,
) -> None:
    """Price a job before it is submitted, and check it against the balance."""
    client, now = installation.client, int(time.time())
    if not site:
        sites = [
            registered.name
            for registered in client.call(query.ListSitesRequest(), query.ListSitesResponse).sites
        ]
        if len(sites) > 1:
            raise InputError(f"give --site: one of {', '.join(sites)}")
        site = sites[0] if sites else "local"
    size = usage.Resources(cpus=cpus, gpus=gpus, nodes=nodes, memory_mib=memory_gib * 1024)
    size.gpus_by_type.update({gpu_type.lower(): gpus} if gpu_type and gpus else {})
    record = usage.UsageRecord(
        site=site, local_id="quote", job_id="quote", submit_time=now, user=login(), finished=True
    )
    record.cluster, record.partition, record.qos = names["cluster"], names["partition"], names["qos"]
    record.scheduler = usage.SCHEDULER_HTCONDOR if htcondor else usage.SCHEDULER_SLURM
    record.account = account or os.environ.get("IDRPROJ", "")
    attempt = usage.Attempt(start_time=now, end_time=now + seconds, wall_seconds=seconds, allocated=size)
    attempt.hosts, attempt.exclusive = hosts, exclusive
    record.attempts.append(attempt)
    response = client.call(query.QuoteJobRequest(record=record), query.QuoteJobResponse)
    job, balances = response.explanation.job, {balance.category: balance for balance in response.balances}
    if output == "table":
        show_steps(response.explanation.steps)
    rows = []
    for category, millis in sorted(job.charged_millis.items()):
        current = balances.get(category, query.Balance())
        left, available = current.remaining_millis - millis, current.available_millis - millis
        row = {**balance_row(current), "project": job.price.project, "category": category}
        after = {"remaining_hours_after": hours(left), "available_hours_after": hours(available)}
        rows.append(row | {"charged_hours": hours(millis)} | after)
        if output == "table":
            holds = f", once running jobs have had the {hours_text(current.held_millis)} h that they hold"
            line = f"{job.price.project} would have {hours_text(available)} h of {category} left"
            say(f"{line}{holds if current.held_millis else ''}.")
        if available < 0:
            warn(f"the job would overdraw {job.price.project}'s {category} hours")
        for cap in current.caps:
            left = max(cap.cap_millis - cap.used_millis, 0)
            if cap.login == job.record.user and millis > left:
                warn(f"the job would wait: {hours_text(left)} h of your cap of {category} are left")
    if any(balance.suspended for balance in response.balances):
        warn(f"the job would not start: {job.price.project} is suspended")
    if output != "table":
        figures = [
            "charged_hours",
            "remaining_hours",
            "remaining_hours_after",
            "held_hours",
            "available_hours",
        ]
        show(rows, ["project", "category", *figures, "available_hours_after"], output)
    fail_if_partial(response.missing_peers, output)
