"""Defines `gridtally import` and `gridtally imports`."""

import struct
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO
from zoneinfo import ZoneInfo

import click
import tzlocal
from more_itertools import peekable

from gridtally.api.client import Client, pages
from gridtally.cli.installation import Installation
from gridtally.cli.options import comma_separated
from gridtally.cli.output import output_option, progress, row_of, say, show, warn
from gridtally.cli.spreadsheets import show_warnings, spreadsheet_options
from gridtally.cli.typos import has_stored_runs
from gridtally.exchange.feeds.commands import feed_settings
from gridtally.exchange.feeds.service.readers import feed_readers
from gridtally.exchange.imports.duplicate_check import DuplicateCheck
from gridtally.exchange.imports.progress import ImportProgress
from gridtally.exchange.imports.sending import SORTED_RECORDS, charge, find_duplicates, send_dry_run
from gridtally.exchange.storage.service.csv_reader import ReadingsReader
from gridtally.exchange.storage.service.listing import gap_text
from gridtally.exchange.storage.service.names import refuse_other_names
from gridtally.ledger.intake.validation import source_fault
from gridtally.ledger.site.site_file import known_zone
from gridtally.spreadsheets.tables import Conventions
from gridtally.values.amounts import count
from gridtally_probe import files
from gridtally_probe.batching import ReadCounts, pack_batches
from gridtally_probe.errors import InputError
from gridtally_probe.output import printable
from gridtally_probe.reading import BulkReading, ReadOptions
from gridtally_probe.wire import admin_pb2 as admin
from gridtally_probe.wire.admin_pb2 import Import, NoteImportRequest, NoteImportResponse
from gridtally_probe.wire.ingest_pb2 import Receipt
from gridtally_probe.wire.query_pb2 import ListSitesRequest, ListSitesResponse
from gridtally_probe.wire.storage_pb2 import ListStorageRequest, ListStorageResponse
from gridtally_probe.wire.usage_pb2 import UsageBatch


@click.command("import")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--site", help="The site where the jobs ran.  [default: the only site applied, else local]")
@click.option("--cluster", help="The Slurm cluster or HTCondor schedd. It overrides the name in the data.")
@click.option(
    "--timezone",
    metavar="TZ",
    help="The time zone of times that are printed without one.  [default: the site's, else the host's]",
)
@click.option(
    "--fields",
    metavar="A,B",
    multiple=True,
    callback=comma_separated,
    help="The columns of sacct output that has no header.",
)
@click.option("--delimiter", help="The text between the columns of sacct output.")
@click.option("--force", is_flag=True, help="Import even if the jobs seem to be stored under another name.")
@click.option("--dry-run", is_flag=True, help="Read and check the files, and change nothing.")
@spreadsheet_options
@output_option
def import_files(
    installation: Installation,
    paths: tuple[str, ...],
    site: str | None,
    cluster: str | None,
    timezone: str | None,
    fields: tuple[str, ...],
    delimiter: str | None,
    force: bool,
    dry_run: bool,
    conventions: Conventions,
    output: str,
) -> None:
    """Charge the jobs in scheduler files, folders or standard input (-).

    It reads sacct's tables and JSON, scontrol show job and Slurm's completion logs; HTCondor's history,
    epoch and queue ads; APEL job messages, usage-record XML, AUDITOR JSON, and the CSV and Parquet of
    `gridtally export`; gzipped or not. All reports of a job are joined, so it is charged once. Where two
    imports disagree, the later one wins and says what it changed.

    It also reads storage readings: CSV with the columns date, project, filesystem and tib. --date-order,
    --decimal and --encoding are for those.
    """
    try:
        zone = timezone and known_zone(timezone)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--timezone") from None
    if problem := source_fault("local" if site is None else site, "-" if cluster is None else cluster):
        raise click.UsageError(problem)
    options = replace(
        read_options_for_site(installation.client, site, zone),
        cluster=cluster,
        fields=fields or None,
        delimiter=delimiter,
    )
    check_names = partial(refuse_other_names, installation.client, force=force)
    storage = ReadingsReader(conventions, show_warnings, check_names)
    counts = import_paths(
        installation,
        files.list_files(paths),
        options,
        {"CSV of storage readings (date, project, filesystem, tib)": storage},
        force=force,
        dry_run=dry_run,
    )
    if storage.has_read and not dry_run:
        _warn_of_gaps(installation.client, options.site)
    for text in counts.reasons:
        click.echo(f"Set aside: {printable(text)}", err=True)
    if output != "table":
        totals = ["read", "accepted", "repeated", "not_a_run", "set_aside", "flagged", "corrected"]
        row = vars(counts) | {"site": options.site, "import_id": f"{counts.import_id:x}"}
        show([row], [*totals, "site", "import_id"], output)
    elif counts.read or not counts.failures:
        say(f"{'Dry run. ' if dry_run else ''}{counts.summary()} Site {options.site}.")
    if counts.corrected:
        lines = [
            f"{count(counts.corrected, 'run')} changed by this import:",
            *map(printable, counts.corrections),
        ]
        if more := counts.corrected - len(counts.corrections):
            lines.append(f"and {more:,} more")
        click.echo("\n  ".join(lines), err=True)
    if counts.flagged:
        click.echo(
            f"{count(counts.flagged, 'run')} charged and flagged: see `gridtally jobs --flagged`.", err=True
        )
    if counts.set_aside and not dry_run:
        click.echo("What is set aside is kept: see `gridtally rejects list`.", err=True)
    for failure in counts.failures:
        click.echo("Error: " + "\n".join(map(printable, failure.split("\n"))), err=True)
    sys.exit(1 if counts.set_aside or counts.failures else 0)


def _warn_of_gaps(client: Client, site: str) -> None:
    request = ListStorageRequest(selection={"sites": [site]}, gaps=True, page_size=REASONS_SHOWN)
    gaps = client.call(request, ListStorageResponse)
    warn(*map(gap_text, gaps.stretches))
    if gaps.next_page_token:
        warn("there are more gaps: see `gridtally storage --gaps`")


@click.command()
@output_option
def imports(installation: Installation, output: str) -> None:
    """List past imports, with the ids that `void --import` takes.

    An unfinished import is still running, was killed, or could not read a file to its end.
    """
    columns = ["id", "time", "who", "site", "timezone", "records", "void", "unfinished", "files"]
    rows = (
        row_of(details, columns, id=f"{details.id:x}")
        for page in pages(installation.client, admin.ListImportsRequest(), admin.ListImportsResponse)
        for details in page.imports
    )
    show(rows, columns, output, empty="No imports.")


REASONS_SHOWN = 5
_LENGTH = struct.Struct("<I")


@dataclass
class ImportCounts(ReadCounts):
    accepted: int = 0
    repeated: int = 0
    set_aside: int = 0
    flagged: int = 0
    corrected: int = 0
    import_id: int = 0
    corrections: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add(self, receipt: Receipt) -> None:
        self.accepted += receipt.accepted
        self.repeated += receipt.repeated
        self.set_aside += receipt.set_aside
        self.flagged += receipt.flagged
        self.corrected += receipt.corrected
        self.corrections += receipt.corrections[: REASONS_SHOWN - len(self.corrections)]
        self.reasons += receipt.reasons[: REASONS_SHOWN - len(self.reasons)]

    def summary(self) -> str:
        return (
            f"Read {self.read:,}: {self.accepted:,} accepted, {self.repeated:,} repeated, "
            f"{self.not_a_run:,} not a run, {self.set_aside:,} set aside."
        )


def read_options_for_site(client: Client, site: str | None, timezone: str | None) -> ReadOptions:
    """Returns the options for reading files, with defaults for a site or time zone that is not given."""
    known = {entry.name: entry for entry in client.call(ListSitesRequest(), ListSitesResponse).sites}
    applied = [name for name, entry in known.items() if entry.has_site_file]
    name = site or (applied[0] if len(applied) == 1 else "local")
    if name not in known:
        client.call(NoteImportRequest(details=Import(site=name), dry_run=True), NoteImportResponse)
    if applied and name not in applied:
        warn(
            f"site {name} has no site file, so the default rule applies. Sites applied: {', '.join(applied)}"
        )
    attributes = tuple(known[name].attributes) if name in known else ()
    zone = timezone or (known[name].timezone if name in applied else host_zone())
    return ReadOptions(name, ZoneInfo(zone), machine_attributes=attributes, job_attributes=attributes)


def host_zone() -> str:
    try:
        return known_zone(tzlocal.get_localzone_name() or "UTC")
    except (LookupError, ValueError):
        raise InputError("this host's time zone has no standard name: give --timezone") from None


def import_paths(
    installation: Installation,
    paths: Sequence[str],
    options: ReadOptions,
    more_readers: Mapping[str, files.Reader] | None = None,
    *,
    force: bool = False,
    dry_run: bool = False,
) -> ImportCounts:
    """Imports the files and returns what became of their records.

    Where duplicates are possible, it reads everything before it charges, so that a refusal changes nothing.
    """
    client, counts = installation.client, ImportCounts()
    readers = feed_readers(feed_settings(installation)) | dict(more_readers or {})
    import_progress = ImportProgress(client, paths, options, counts, dry_run=dry_run)
    sizes = [source.size_bytes for source in import_progress.details.inputs]
    import_progress.report()

    def deliver(batches: Iterator[UsageBatch]) -> Iterator[Receipt]:
        return (
            send_dry_run(client, batches)
            if dry_run
            else _record_and_charge(installation, batches, import_progress, counts)
        )

    def spooling(batches: Iterator[UsageBatch]) -> Iterator[UsageBatch]:
        for batch in batches:
            duplicates.add(batch)
            content = batch.SerializeToString()
            spool.write(_LENGTH.pack(len(content)) + content)
            yield batch

    with tempfile.TemporaryFile(dir=None if installation.remote else installation.home) as spool:
        with progress("Reading", sum(sizes) if all(sizes) else None) as advance:
            readings = _readings(paths, options, readers, advance, counts, import_progress)
            read = pack_batches(readings, counts, sort_every=SORTED_RECORDS)
            if force or (len(paths) == 1 and not has_stored_runs(client)):
                for receipt in deliver(read):
                    counts.add(receipt)
                return counts
            duplicates = DuplicateCheck(several_files=len(paths) > 1)
            for response in find_duplicates(installation, spooling(read)):
                duplicates.add_stored(response)
        try:
            duplicates.refuse_duplicates()
        except InputError:
            import_progress.withdraw()
            raise
        with progress("Charging", counts.read - counts.not_a_run) as advance:
            for receipt in deliver(_spooled(spool)):
                counts.add(receipt)
                advance(receipt.accepted + receipt.repeated + receipt.set_aside)
    return counts


def _record_and_charge(
    installation: Installation,
    batches: Iterator[UsageBatch],
    import_progress: ImportProgress,
    counts: ImportCounts,
) -> Iterator[Receipt]:
    if pending := peekable(batches):
        counts.import_id = import_progress.details.id
        import_progress.report(charging=True)
        yield from charge(installation, pending, import_progress.details.id)
    import_progress.report(charging=True, ended=True)


def _readings(
    paths: Sequence[str],
    options: ReadOptions,
    readers: Mapping[str, files.Reader],
    advance: Callable[[int], None],
    counts: ImportCounts,
    import_progress: ImportProgress,
) -> Iterator[BulkReading]:
    def count_bytes(size: int) -> None:
        advance(size)
        import_progress.count_bytes(size)

    for index, path in enumerate(paths):
        try:
            yield from import_progress.track(index, files.read_file(path, options, count_bytes, readers))
        except InputError as error:  # One bad file does not hold up the others.
            counts.failures.append(str(error) + _other_commands(path, error))


def _other_commands(path: str, error: InputError) -> str:
    """Other commands import files too, and a newcomer tries this one first."""
    if not isinstance(error, files.UnknownFormatError):
        return ""
    if path.lower().endswith((".yaml", ".yml")):
        return "\nFor a site file, run `gridtally apply`."
    if path.lower().endswith((".csv", ".xlsx")):
        return "\nFor grants, run `gridtally grant import`, and for people, `gridtally registry import`."
    return ""


def _spooled(spool: IO[bytes]) -> Iterator[UsageBatch]:
    spool.seek(0)
    while head := spool.read(_LENGTH.size):
        yield UsageBatch.FromString(spool.read(_LENGTH.unpack(head)[0]))
