"""The `backup`, `restore` and `replay` commands save the books and bring them back."""

import math
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click
from more_itertools import consume

from gridtally.api.client import Client
from gridtally.cli.decisions import TIMEOUT_SECONDS
from gridtally.cli.installation import Installation
from gridtally.cli.output import iso_time, output_option, progress, show
from gridtally.operations.backups.service.archives import Manifest, open_archive, write_archive
from gridtally.operations.backups.service.backup import all_pages, with_progress
from gridtally.operations.backups.service.restore import restored_backup_time
from gridtally.people.privacy.service import erasure_records
from gridtally.people.privacy.service.restoring import RestoredErasures
from gridtally.values.amounts import count
from gridtally_probe.errors import GridtallyError, InputError
from gridtally_probe.output import printable
from gridtally_probe.wire import backups_pb2 as wire

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("path", metavar="FILE", type=_FILE)
@click.option("--force", is_flag=True, help="Replace the file even if it is not a backup of these books.")
@output_option
def backup(installation: Installation, path: Path, force: bool, output: str) -> None:
    """Write the books to one archive.

    Records may keep arriving meanwhile. Settings, certificates and the admin token are not in it.
    """
    with progress("Reading the books") as advance:
        manifest = write_archive(path, with_progress(_read_books(installation.client), advance), force=force)
    erasure_records.register_backup_folder(installation.client, path, is_new=True)
    _report(f"Wrote {path}", manifest, output)


def _read_books(client: Client) -> Iterator[wire.BackupPage]:
    return all_pages(
        lambda request: client.call(request, wire.ListFactKindsResponse),
        lambda request: client.call(request, wire.ReadFactsResponse, TIMEOUT_SECONDS),
        lambda request: client.call(request, wire.ReadRunsResponse, TIMEOUT_SECONDS),
    )


@click.command()
@click.argument("path", metavar="FILE", type=_FILE)
@click.option("--dry-run", is_flag=True, help="Check the archive and the books, and change nothing.")
@click.option(
    "--erasures",
    metavar="FOLDER",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help=f"Also apply the erasures in this {erasure_records.ERASURES_FOLDER} folder, such as the old home's.",
)
@output_option
def restore(
    installation: Installation, path: Path, dry_run: bool, erasures: tuple[Path, ...], output: str
) -> None:
    """Fill empty books, in either mode, from an archive.

    The books are locked until it is done. If it is cut short, run it again.
    Logins that were erased after the backup stay erased, if that is recorded beside it or in the home.
    """
    with open_archive(path) as archive:
        manifest, digest = archive.manifest, archive.digest
        total = manifest.counts.total()
        with progress("Checking the archive", total) as advance:
            consume(with_progress(archive.pages(), advance))
        client, name = installation.client, f"{path}, the backup of {iso_time(manifest.time)}"
        records = erasure_records.known_erasures(client)[0]
        for folder in (path.resolve().parent / erasure_records.ERASURES_FOLDER, *erasures):
            records += erasure_records.read_records(folder)
        restored = RestoredErasures(archive.pages(), records)
        begun = client.call(
            wire.BeginRestoreRequest(archive=digest, dry_run=dry_run), wire.BeginRestoreResponse
        )
        if begun.finished:
            _check_erasures_are_booked(restored, begun, path)
        else:
            _report_erasures(restored, path)
        if not dry_run:
            with progress("Resuming" if begun.resumed else "Restoring", total) as advance:
                pages = restored.applied_to(with_progress(archive.pages(), advance))
                for page in () if begun.finished else pages:
                    request = wire.RestorePageRequest(archive=digest, page=page)
                    client.call(request, wire.RestorePageResponse, TIMEOUT_SECONDS)
            finish = wire.FinishRestoreRequest(archive=digest, backup_time=manifest.time)
            client.call(finish, wire.FinishRestoreResponse, TIMEOUT_SECONDS)
            erasure_records.register_backup_folder(client, path, is_new=False)
    if begun.finished:
        _report(f"No change: these books were restored from {name}", manifest, output)
    else:
        _report(f"Dry run: would restore {name}" if dry_run else f"Restored {name}", manifest, output)


def _check_erasures_are_booked(
    restored: RestoredErasures, begun: wire.BeginRestoreResponse, path: Path
) -> None:
    entries = (
        erasure_records.parse_record(content, "the service's answer").entry for content in begun.erasures
    )
    booked = {(entry.time, entry.change) for entry in entries}
    lacking = [entry for entry in restored.missing if (entry.time, entry.change) not in booked]
    if number := sum(entry.change.kind == "erase" for entry in lacking):
        raise InputError(
            f"these books were restored from {path} without {count(number, 'erasure')} now on record, "
            "and a restore applies erasures only to empty books. Restore into empty ones (a new --home), "
            "or, unless you have done so, run `gridtally person erase` here for each login"
        )


def _report_erasures(restored: RestoredErasures, path: Path) -> None:
    if number := sum(entry.change.kind == "erase" for entry in restored.missing):
        message = f"Keeping {count(number, 'erasure')} made after this backup."
    else:
        message = (
            f"No erasure since this backup is recorded beside {path} or in the home. "
            "If there was one, erase that login again, or restore into empty books with --erasures."
        )
    click.echo(printable(message), err=True)


def _report(headline: str, manifest: Manifest, output: str) -> None:
    click.echo(printable(headline), err=output != "table")
    rows = [{"kind": kind, "count": number} for kind, number in sorted(manifest.counts.items())]
    show(rows, ["kind", "count"], output, empty="The archive holds nothing: its books were empty.")


@click.command()
@output_option
def replay(installation: Installation, output: str) -> None:
    """After a restore, book the probes' reports that Kafka still has.

    It reaches back `kafka.replay_days`, and fails if the backup is older. Jobs that the books have count
    once. Imports are left out: repeat those that came after the backup.
    """
    if not installation.remote and installation.address:
        installation.settings_file = str(installation.home / "stack" / "settings.yaml")
    kafka = installation.settings.kafka
    if not kafka or installation.remote:
        raise InputError(
            "a replay needs a home whose stack is up, or whose settings have `kafka` and `opensearch`, "
            "and no --server"
        )
    from gridtally.streams.replay import replay

    with closing(installation.open_service()) as service:
        counts, since = replay(service.books, kafka)
        backup_time = restored_backup_time(service.books.store)
    columns = ["accepted", "repeated", "set_aside", "left_out"]
    show([{name: counts[name] for name in columns}], columns, output)
    if 0 < backup_time < since:
        kept = "holds nothing" if since == math.inf else f"reaches back only to {iso_time(int(since))}"
        raise GridtallyError(
            f"the backup is of {iso_time(backup_time)}, but Kafka {kept}, so jobs may be missing. "
            "Import the schedulers' files for the time between; jobs that the books have count once"
        )
