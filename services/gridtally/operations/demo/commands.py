"""The `demo` command loads two invented centres through the same readers as real ones."""

import shlex
import shutil
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import click

from gridtally.api.client import Client
from gridtally.bank.alerts.commands import show_alerts
from gridtally.cli.installation import Installation, data_folder, login
from gridtally.cli.output import say
from gridtally.exchange.imports.commands import import_paths, read_options_for_site
from gridtally.operations.demo import probes
from gridtally.operations.demo.jobs import history_lines, sacct_lines
from gridtally.operations.demo.sites import DAYS, site_files
from gridtally.reports.balances.commands import fetch_balances
from gridtally.reports.idracct.commands import report
from gridtally.reports.jobs.commands import show_explanations
from gridtally_probe.errors import InputError
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire import ingest_pb2 as ingest
from gridtally_probe.wire import query_pb2 as query

PROJECT = "proteins"


@click.command()
def demo(installation: Installation) -> None:
    """Load an example centre and show the results.

    It uses a home of its own unless you name one, and never adds to real books.
    """
    if installation.server:
        raise click.UsageError("the demo does not write to a remote service: give it a --home")
    installation.given_home = installation.given_home or str(data_folder() / "gridtally-demo")
    client, now = installation.client, int(time.time())
    sites = site_files(datetime.fromtimestamp(now, UTC).date())
    stored_sites = {
        info.name for info in client.call(query.ListSitesRequest(), query.ListSitesResponse).sites
    }
    if others := stored_sites - sites.keys():
        raise InputError(
            f"{installation.home} holds the books of {min(others)}: give the demo another --home"
        )

    _heading(f"Two invented centres, {DAYS} days of jobs: alpine runs Slurm, harbour runs HTCondor")
    folder = installation.home / "example"
    folder.mkdir(exist_ok=True)
    for name, text in sites.items():
        path = folder / f"{name}.yaml"
        path.write_text(text)
        file = admin.File(name=str(path), content=text.encode())
        decision = admin.Decision(reason="the demo", login=login())
        client.call(admin.ApplySiteRequest(decision=decision, file=file), admin.ApplySiteResponse)
    for site, name, lines in (("alpine", "jobs.sacct", sacct_lines), ("harbour", "history", history_lines)):
        path = folder / name
        path.write_text("".join(f"{line}\n" for line in lines(now)))
        counts = import_paths(installation, [str(path)], read_options_for_site(client, site, None))
        say(f"{name:<11} {counts.summary()}")
    _report_as_probes(client, now)
    client.call(admin.SweepRequest(), admin.SweepResponse)

    _heading(f"idracct --project {PROJECT}")
    balances = fetch_balances(client, query.GetBalancesRequest(projects=[PROJECT], with_users=True))
    click.echo("\n".join(report(balances)))
    _heading("gridtally alerts")
    show_alerts(client, query.Selection(), "table")
    job_id = _example_job(client)
    _heading(f"gridtally explain {job_id}")
    show_explanations(
        client.call(query.ExplainJobRequest(job_id=job_id), query.ExplainJobResponse).explanations, "table"
    )
    _suggest(installation.home.resolve(), job_id, served=bool(installation.address))


def _report_as_probes(client: Client, now: int) -> None:
    since = datetime.fromtimestamp(now - 2 * 86_400, UTC).date().isoformat()
    request = query.ListJobsRequest(selection=query.Selection(from_date=since))
    for batch in probes.batches(client.call(request, query.ListJobsResponse).jobs, now):
        client.call(ingest.SubmitRequest(batch=batch), ingest.SubmitResponse)


def _heading(text: str) -> None:
    click.secho(f"\n>>> {text}\n", bold=True)


def _example_job(client: Client) -> str:
    """Returns the id of a job that asked for one GPU and pays for two."""
    request = query.ListJobsRequest(selection=query.Selection(projects=[PROJECT], categories=["V100"]))
    jobs = client.call(request, query.ListJobsResponse).jobs
    surcharged = (
        job for job in jobs if job.record.finished and job.charged_millis["V100"] > job.gpu_seconds * 1000
    )
    return next(surcharged, jobs[0]).record.job_id


def _suggest(home: Path, job_id: str, served: bool) -> None:
    _heading("Try next")
    setting = f"export GRIDTALLY_HOME={shlex.quote(str(home))}"
    scripts = Path(sys.executable).parent
    if shutil.which("gridtally") != str(scripts / "gridtally"):
        setting += f" PATH={shlex.quote(str(scripts))}:$PATH"
    steps = (
        (setting, ""),
        ("gridtally balance", "hours left, and when they run out"),
        ("gridtally usage --by site,month,category", ""),
        ("gridtally efficiency --by user", "who wastes the most"),
        (f"gridtally refund --job {job_id} --reason 'node failed'", ""),
        ("idracct --summary --english", ""),
        ("less $GRIDTALLY_HOME/example/alpine.yaml", "the rules; `gridtally apply` takes yours"),
    )
    for command, remark in steps:
        click.echo(f"  {command:<52}  # {remark}" if remark else f"  {command}")
    _heading("See it all in a browser")
    click.echo(f"  {setting}")
    if not served:
        click.echo(f"  {'gridtally serve &':<52}  # the portal, on this host only")
    click.echo(f"  {'gridtally login --wait 30':<52}  # prints a link that signs you in")
