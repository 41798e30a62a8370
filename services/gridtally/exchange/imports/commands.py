"""Defines `gridtally import` and `gridtally imports`."""

import sys
from dataclasses import replace

import click

from gridtally.api.client import pages
from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.options import comma_separated
from gridtally.cli.output import iso_time, output_option, say, show
from gridtally.exchange.imports.importing import import_paths, read_options_for_site
from gridtally.ledger.intake.validation import source_fault
from gridtally.ledger.site.site_file import known_zone
from gridtally.values.amounts import count
from gridtally_probe import files
from gridtally_probe.output import printable
from gridtally_probe.wire import admin_pb2 as admin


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
@output_option
@pass_installation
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
    output: str,
) -> None:
    """Charge the jobs in scheduler files, folders or standard input (-).

    It reads sacct's tables and JSON, scontrol show job and Slurm's completion logs; HTCondor's history,
    epoch and queue ads; APEL job messages, usage-record XML, AUDITOR JSON, and the CSV and Parquet of
    `gridtally export`; gzipped or not. All reports of a job are joined, so it is charged once. Where two
    imports disagree, the later one wins and says what it changed.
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
    counts = import_paths(installation, files.list_files(paths), options, force=force, dry_run=dry_run)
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


@click.command()
@output_option
@pass_installation
def imports(installation: Installation, output: str) -> None:
    """List past imports, with the ids that `void --import` takes.

    An unfinished import is still running, was killed, or could not read a file to its end.
    """
    rows = (
        {
            name: getattr(details, name)
            for name in ("who", "site", "timezone", "records", "void", "unfinished")
        }
        | {"id": f"{details.id:x}", "time": iso_time(details.time), "files": list(details.files)}
        for page in pages(installation.client, admin.ListImportsRequest(), admin.ListImportsResponse)
        for details in page.imports
    )
    columns = ["id", "time", "who", "site", "timezone", "records", "void", "unfinished", "files"]
    show(rows, columns, output, empty="No imports.")
