"""Defines `gridtally peers`, for the other installations that this one asks or follows."""

import click
from more_itertools import peekable

from gridtally.api.client import pages
from gridtally.cli.installation import Installation
from gridtally.cli.options import selection_options
from gridtally.cli.output import Row, iso_time, output_option, row_of, say, show, warn
from gridtally.cli.typos import warn_of_typos
from gridtally.values.amounts import hours_text, seconds
from gridtally_probe.errors import AccessError, GridtallyError
from gridtally_probe.wire import federation_pb2 as wire
from gridtally_probe.wire.query_pb2 import Selection

SYNC_SECONDS = 86_400
PEER_COLUMNS = (
    *("name", "address", "state", "installation", "sites", "projects", "pseudonyms", "queried", "follow"),
    *("copied", "fault"),
)
JOB_NAMES = ("job_id", "site", "cluster", "project", "user", "partition", "state")
JOB_SECONDS = ("wall_seconds", "cpu_seconds", "gpu_seconds")


@click.group()
def peers() -> None:
    """See and follow other installations.

    Peers are listed under `federation` in the settings.
    """


def _list(installation: Installation, *, id_only: bool = False) -> wire.ListPeersResponse:
    return installation.client.call(wire.ListPeersRequest(id_only=id_only), wire.ListPeersResponse, 300)


@peers.command("list")
@output_option
def list_peers(installation: Installation, output: str) -> None:
    """Ask each peer who it is, and show how old its copy is."""
    table = ["name", "address", "state", "sites", "projects", "follow", "copied", "fault"]
    rows = map(_peer_row, _list(installation).peers)
    empty = "No peers. List them under `federation` in the settings."
    show(rows, PEER_COLUMNS, output, table=table, empty=empty)


def _peer_row(peer: wire.PeerInfo) -> Row:
    catalogue = peer.catalogue
    texts = {
        name: getattr(peer, name) or None for name in ("name", "address", "state", "installation", "follow")
    }
    return row_of(peer, ["queried", "copied"], **texts) | {
        "sites": [site.name for site in catalogue.sites],
        "projects": ["*"] if catalogue.all_projects else list(catalogue.covered),
        "pseudonyms": catalogue.pseudonyms,
        "fault": peer.fault or peer.sync_fault or None,
    }


@peers.command("id")
def installation_id(installation: Installation) -> None:
    """Print this installation's id."""
    say(_list(installation, id_only=True).installation)


@peers.command()
@click.argument("names", metavar="[PEER]...", nargs=-1)
@click.option("--full", is_flag=True, help="Fetch every day again, changed or not.")
@output_option
def sync(installation: Installation, names: tuple[str, ...], full: bool, output: str) -> None:
    """Bring the copies of followed peers up to date, as a server does by itself."""
    figures = ("days_compared", "days_received", "lines", "jobs")
    rows, failed = [], False
    for name in names or [peer.name for peer in _list(installation).peers if peer.follow]:
        request = wire.SyncPeerRequest(name=name, full=full)
        try:
            counts = installation.client.call(request, wire.SyncPeerResponse, SYNC_SECONDS)
        except AccessError:
            raise
        except GridtallyError as error:
            warn(str(error))
            failed = True
        else:
            rows.append(row_of(counts, figures, peer=name))
    empty = "" if failed else "No peer is followed. Give one `follow: summaries` in the settings."
    show(rows, ["peer", *figures], output, empty=empty)
    if failed:
        raise click.exceptions.Exit(1)


@peers.command()
@click.argument("name", metavar="PEER")
@selection_options("site", "cluster", "project", "user")
@output_option
def jobs(installation: Installation, name: str, selection: Selection, output: str) -> None:
    """List the jobs copied from a peer, earliest first."""
    request = wire.ListPeerJobsRequest(name=name, selection=selection)
    copied_jobs = peekable(
        job for page in pages(installation.client, request, wire.ListPeerJobsResponse) for job in page.jobs
    )
    if not copied_jobs:
        warn_of_typos(installation.client, Selection(projects=selection.projects), federated=True)
    show(
        map(_job_row, copied_jobs),
        [*JOB_NAMES, "submit", "start", "end", *JOB_SECONDS, "charges", "refunds", "key"],
        output,
        table=["job_id", "site", "cluster", "project", "user", "state", "end", "charged_hours"],
        empty="No such jobs. They are copied only with `follow: jobs`.",
        spread=("charges", "refunds"),
    )


def _job_row(job: wire.PeerJob) -> Row:
    charges = sorted(job.charged_millis.items())
    return row_of(job, (*JOB_NAMES, *JOB_SECONDS, "key", "submit", "start")) | {
        "end": iso_time(job.end_time) if job.finished else None,
        "charges": {category: seconds(millis) for category, millis in charges},
        "charged_hours": {category: hours_text(millis) for category, millis in charges},
        "refunds": {category: seconds(millis) for category, millis in sorted(job.refunded_millis.items())},
    }


@peers.command()
@click.argument("name", metavar="PEER")
def forget(installation: Installation, name: str) -> None:
    """Delete the copy of a peer. If it is still followed, the next round copies it anew."""
    installation.client.call(wire.ForgetPeerRequest(name=name), wire.ForgetPeerResponse, SYNC_SECONDS)
    say(f"Nothing is stored of {name} any more.")
