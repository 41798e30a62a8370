"""Defines `gridtally init`, which moves a Slurm centre in."""

from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from gridtally.atomic_files import whole_file
from gridtally.cli.decisions import TIMEOUT_SECONDS, decision_options, report_outcome
from gridtally.cli.installation import Installation, read_whole
from gridtally.cli.options import DATE, Parsed
from gridtally.cli.output import warn
from gridtally.exchange.imports.commands import host_zone
from gridtally.ledger.site.site_file import Site, known_zone
from gridtally.operations.init.rules.charging import Translation
from gridtally.operations.init.rules.controller import Controller
from gridtally.operations.init.rules.site_text import site_text
from gridtally.operations.init.slurm import ask_slurm
from gridtally.people.registry.rules.sacctmgr import Record, read_sacctmgr
from gridtally.people.registry.rules.slurm_tree import SlurmTree, slurm_trees
from gridtally.people.registry.service import load_request
from gridtally.scheduling.control.settings import SlurmControlSettings
from gridtally.spreadsheets.tables import MAX_BYTES, decode
from gridtally.values.models import parse_yaml
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.output import printable
from gridtally_probe.slurm.settings import SlurmSettings
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire import registry_pb2 as registry


@click.command()
@click.argument("paths", metavar="[FILE]...", nargs=-1)
@click.option(
    "--site-file",
    type=click.Path(dir_okay=False, path_type=Path),
    default="site.yaml",
    show_default=True,
    help="Write the site file here.",
)
@click.option("--site", help="The site's name.  [default: the cluster's]")
@click.option("--cluster", help="Take this cluster's associations.  [default: the controller's]")
@click.option("--timezone", type=Parsed("zone", known_zone), help="The site's zone.  [default: this host's]")
@click.option("--from", "start", type=DATE, help="Grants start on this day.  [default: 1 January]")
@click.option("--to", "end", type=DATE, help="Grants end on this day.  [default: after a year]")
@click.option("--encoding", default="utf-8", show_default=True, help="The encoding of the files.")
@click.option("--force", is_flag=True, help="Replace a site file that differs, on disk and in the books.")
@decision_options(needs_reason=False)
def init(
    installation: Installation,
    paths: tuple[str, ...],
    site_file: Path,
    site: str | None,
    cluster: str | None,
    timezone: str | None,
    start: str | None,
    end: str | None,
    encoding: str,
    force: bool,
    decision: admin.Decision,
    output: str,
) -> None:
    """Write a site file from what Slurm knows, and book it with Slurm's projects and members.

    Without files, it asks the running Slurm, and changes nothing there. Otherwise give the saved output of
    `sacctmgr dump` or `sacctmgr -P show assoc`, of `sacctmgr -P show qos`, and of `scontrol show partition`,
    `node` and `config` or else slurm.conf. With --dry-run, it prints the site file.
    """
    settings = installation.settings.section(SlurmControlSettings) or SlurmControlSettings()
    texts = [
        (printable(path), decode(read_whole(path, MAX_BYTES), printable(path), encoding)) for path in paths
    ]
    controller, records = _read(texts or _live(settings))
    cluster = (cluster or settings.cluster or controller.settings.get("clustername", "")).lower()
    tree = _tree_of(cluster, records)
    slurm = Translation(controller, tree, [record for record in records if record.kind == "qos"])
    client = installation.client
    sites = client.call(query.ListSitesRequest(), query.ListSitesResponse).sites
    # Jobs that were imported before `init` must come under its rules.
    unruled = [info.name for info in sites if not info.has_site_file] if len(sites) == 1 else []
    site = site or settings.site or next(iter(unruled), tree.cluster or cluster or "local")
    timezone = timezone or next((info.timezone for info in sites if info.name == site), None) or host_zone()
    first = (
        date.fromisoformat(start)
        if start
        else datetime.now(ZoneInfo(timezone)).date().replace(month=1, day=1)
    )
    last = date.fromisoformat(end) if end else _year_from(first)
    if last < first:
        raise click.UsageError("--to is before --from")
    content = site_text(slurm, site, timezone, first, last).encode()
    parse_yaml(Site, content, "the new site file")

    applying = admin.ApplySiteRequest(decision=decision, force=force)
    applying.file.name, applying.file.content = printable(str(site_file)), content
    loading = load_request(tree.tables() if tree.projects else (), tree.source, decision)
    loading.keep_others, loading.force = True, force
    loading.decision.idempotency_key += "/registry" if decision.idempotency_key else ""
    if decision.dry_run:
        click.echo(content.decode(), nl=False)
        return
    if not force and site_file.exists() and site_file.read_bytes() != content:
        raise InputError(f"{site_file} exists, and would change: give another --site-file, or --force")
    if not force and any(info.name == site and info.has_site_file for info in sites):
        trial = admin.ApplySiteRequest(decision=admin.Decision(dry_run=True), file=applying.file, force=True)
        if client.call(trial, admin.ApplySiteResponse, TIMEOUT_SECONDS).outcome.draft:
            raise InputError(
                f"the books have another site file for {site}: compare with --dry-run, or give --force"
            )
    with whole_file(site_file, mode_if_new=0o644) as stream:
        stream.write(content)
    click.echo(f"Wrote {printable(str(site_file))}.", err=True)
    applied = client.call(applying, admin.ApplySiteResponse, TIMEOUT_SECONDS).outcome
    if output == "table":
        del applied.effects[:]  # A line for each grant would bury the notes.
    report_outcome(client, decision, applied, output)
    if loading.tables:
        loaded = client.call(loading, registry.LoadRegistryResponse, TIMEOUT_SECONDS)
        warn(*loaded.warnings)
        if output == "table":  # Other formats have room for one list only.
            report_outcome(client, decision, loaded.outcome, output)
    warn(*(f"not carried over: {note}" for note in slurm.notes(first, last)))


def _live(settings: SlurmControlSettings) -> list[tuple[str, str]]:
    options = settings.model_dump(include={"bin_directory", "slurm_conf", "timeout_seconds"})
    try:
        return list(ask_slurm(SlurmSettings(**options)))
    except UnavailableError as error:
        raise UnavailableError(f"{error}. Run this on a host of the cluster, or give saved files") from None


def _read(texts: Iterable[tuple[str, str]]) -> tuple[Controller, list[Record]]:
    controller, records = Controller(), []
    for name, text in texts:
        if listed := read_sacctmgr(text, name):
            records += listed
        elif not controller.read(text, name):
            raise InputError(
                f"{name}: this is neither output of scontrol or `sacctmgr -P`, nor a dump or slurm.conf"
            )
    return controller, records


def _tree_of(cluster: str, records: list[Record]) -> SlurmTree:
    trees = slurm_trees(records) or [SlurmTree(cluster, [])]
    fitting = [tree for tree in trees if not cluster or tree.cluster in (cluster, "")]
    if len(fitting) != 1:
        raise InputError(
            f"the associations are of {', '.join(tree.cluster for tree in trees)}: choose with --cluster"
        )
    return fitting[0]


def _year_from(first: date) -> date:
    """Returns the last day of the year that starts on the first."""
    return date(min(first.year + 1, 9998), first.month, 1) + (first.day - 2) * date.resolution
