"""`gridtally backup` and `gridtally restore`."""

from collections.abc import Iterator
from pathlib import Path

import click

from gridtally.api.client import Client
from gridtally.books.backups import all_pages, counted
from gridtally.cli.context import Installation, pass_installation
from gridtally.cli.decisions import TIMEOUT_SECONDS
from gridtally.cli.output import moment, output_option, progress, show
from gridtally.stores.archives import Manifest, open_archive, write_archive
from gridtally_probe.output import printable
from gridtally_probe.wire import backups_pb2 as wire

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("path", metavar="FILE", type=_FILE)
@output_option
@pass_installation
def backup(installation: Installation, path: Path, output: str) -> None:
    """Write all facts of the books to one archive.

    Records may keep arriving meanwhile. Settings, certificates and the admin token are not in it.
    """
    with progress("Reading the books") as advance:
        manifest = write_archive(path, counted(_all_facts(installation.client), advance))
    _report(f"Wrote {path}", manifest, output)


def _all_facts(client: Client) -> Iterator[wire.BackupPage]:
    return all_pages(
        lambda request: client.call(request, wire.ListFactKindsResponse),
        lambda request: client.call(request, wire.ReadFactsResponse, TIMEOUT_SECONDS),
        lambda request: client.call(request, wire.ReadRunsResponse, TIMEOUT_SECONDS),
    )


@click.command()
@click.argument("path", metavar="FILE", type=_FILE)
@click.option("--dry-run", is_flag=True, help="Check the archive and the books, and change nothing.")
@output_option
@pass_installation
def restore(installation: Installation, path: Path, dry_run: bool, output: str) -> None:
    """Fill empty books, in either mode, from an archive.

    The books are locked until it is done. If it is cut short, run it again.
    """
    with open_archive(path) as archive:
        manifest, digest = archive.manifest, archive.digest
        total = manifest.counts.total()
        with progress("Checking the archive", total) as advance:
            for _ in counted(archive.pages(), advance):
                pass
        client, name = installation.client, f"{path}, the backup of {moment(manifest.time)}"
        begun = client.call(
            wire.BeginRestoreRequest(archive=digest, dry_run=dry_run), wire.BeginRestoreResponse
        )
        if not dry_run:
            with progress("Resuming" if begun.resumed else "Restoring", total) as advance:
                for page in () if begun.finished else counted(archive.pages(), advance):
                    request = wire.RestorePageRequest(archive=digest, page=page)
                    client.call(request, wire.RestorePageResponse, TIMEOUT_SECONDS)
            client.call(
                wire.FinishRestoreRequest(archive=digest), wire.FinishRestoreResponse, TIMEOUT_SECONDS
            )
    if begun.finished:
        _report(f"No change: these books were restored from {name}", manifest, output)
    else:
        _report(f"Dry run: would restore {name}" if dry_run else f"Restored {name}", manifest, output)


def _report(headline: str, manifest: Manifest, output: str) -> None:
    click.echo(printable(headline), err=output != "table")
    rows = [{"kind": kind, "count": number} for kind, number in sorted(manifest.counts.items())]
    show(rows, ["kind", "count"], output, empty="The archive holds nothing: its books were empty.")
