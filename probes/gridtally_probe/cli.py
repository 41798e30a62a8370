"""Defines the `gridtally-probe` command."""

import dataclasses
import logging
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from gridtally_probe import __version__, diagnosis, files
from gridtally_probe.batching import PROBE_BATCH_BYTES, ReadCounts, count_items, pack_batches
from gridtally_probe.daemon import Probe
from gridtally_probe.errors import GridtallyError, InputError
from gridtally_probe.iso_time import iso_time
from gridtally_probe.output import format_cell, output_option, printable, show
from gridtally_probe.reading import BulkReading, CheckResult, ReadOptions
from gridtally_probe.rpc import address_error
from gridtally_probe.settings import DEFAULT_PATH, Settings, load, with_destination
from gridtally_probe.wire.usage_pb2 import UsageBatch

log = logging.getLogger(__name__)

_REASONS_SHOWN = 10
_DATE = click.DateTime(["%Y-%m-%d"])


def _check_address(_: click.Context, __: click.Parameter, address: str | None) -> str | None:
    if address and (error := address_error(address)):
        raise click.BadParameter(error)
    return address


settings_option = click.option(
    "--settings",
    "settings_file",
    metavar="FILE",
    envvar="GRIDTALLY_PROBE_SETTINGS",
    help=f"The probe's settings file.  [default: $GRIDTALLY_PROBE_SETTINGS, else {DEFAULT_PATH}]",
)
server_option = click.option(
    "--server",
    metavar="HOST:PORT",
    callback=_check_address,
    help="The address of Gridtally's server. The token is read from GRIDTALLY_TOKEN.",
)


class _CommandGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GridtallyError as error:
            raise click.ClickException(_printable_message(error)) from error


@click.group(cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="gridtally-probe")
def main() -> None:
    """Reports the jobs of a Slurm cluster or an HTCondor schedd to Gridtally."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC's failures are reported as our own errors


@main.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--kafka", metavar="HOST:PORT", help="Send to this Kafka broker.")
@click.option("--prefix", help="The prefix of Gridtally's Kafka topics.  [default: gridtally]")
@server_option
@click.option("--site", help="The site where the jobs ran.  [default: from the settings, else local]")
@click.option("--cluster", help="The Slurm cluster or HTCondor schedd. Overrides the name in the files.")
@click.option(
    "--timezone", metavar="TZ", help="The time zone of times that state none.  [default: the host's]"
)
@click.option("--fields", metavar="A,B", help="The columns of sacct output that has no header.")
@click.option("--delimiter", help="The text that separates the columns of sacct output.")
@settings_option
def send(
    paths: tuple[str, ...],
    kafka: str | None,
    prefix: str | None,
    server: str | None,
    fields: str | None,
    delimiter: str | None,
    settings_file: str | None,
    **overrides: Any,
) -> None:
    """Send the jobs in files, folders or standard input (-). Sending them twice is harmless."""
    if kafka and server:
        raise click.UsageError("give --kafka or --server, not both")
    settings = (
        load(settings_file or DEFAULT_PATH)
        if settings_file or Path(DEFAULT_PATH).exists()
        else Settings("local")
    )
    if not (
        kafka or server or settings.kafka or settings.server or (server := os.getenv("GRIDTALLY_SERVER"))
    ):
        raise click.UsageError("say where to send: --kafka HOST:PORT, --server HOST:PORT or --settings FILE")
    try:
        given = {key: value for key, value in overrides.items() if value is not None}
        settings = dataclasses.replace(settings, **given)
    except InputError as error:
        raise click.UsageError(f"--{error}") from error
    settings = with_destination(settings, kafka, server)
    if settings.kafka and (server or prefix):
        kafka_settings = None if server else dataclasses.replace(settings.kafka, prefix=prefix or "")
        settings = dataclasses.replace(settings, kafka=kafka_settings)
    columns = tuple(name.strip() for name in fields.split(",")) if fields else None
    options = dataclasses.replace(settings.read_options(), fields=columns, delimiter=delimiter)

    counts, outcomes = ReadCounts(), Counter[str]()
    with closing(settings.sender()) as sender:
        sender.send(_file_batches(files.list_files(paths), options, counts, outcomes))
    click.echo(
        f"Read {counts.read:,}: {outcomes['sent']:,} sent, {counts.not_a_run:,} not a run, "
        f"{outcomes['set aside']:,} set aside. Site {settings.site}, to {sender.destination}."
    )
    sys.exit(1 if outcomes["set aside"] or outcomes["failed files"] else 0)


def _file_batches(
    paths: list[str], options: ReadOptions, counts: ReadCounts, outcomes: Counter[str]
) -> Iterator[UsageBatch]:
    def readings() -> Iterator[BulkReading]:
        for path in paths:
            try:
                yield from files.read_file(path, options)
            except InputError as error:  # one bad file does not hold up the others
                outcomes["failed files"] += 1
                click.ClickException(_printable_message(error)).show()

    for batch in pack_batches(readings(), counts, PROBE_BATCH_BYTES):
        for reject in batch.rejects[: max(0, _REASONS_SHOWN - outcomes["set aside"])]:
            click.echo(printable(f"Set aside: {reject.place}: {reject.reason}"), err=True)
        outcomes["sent"] += count_items(batch) - len(batch.rejects)
        outcomes["set aside"] += len(batch.rejects)
        yield batch


@main.command()
@click.option("--once", is_flag=True, help="Poll once, send everything in the spool, and exit.")
@settings_option
def run(once: bool, settings_file: str | None) -> None:
    """Poll the scheduler and send its jobs, until stopped."""
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    probe, succeeded = None, not once
    try:
        with suppress(KeyboardInterrupt):
            settings = load(settings_file or DEFAULT_PATH)
            probe = Probe(settings, settings.source(), settings.sender)
            if once:
                succeeded = probe.run_once()
            else:
                log.info("following %s every %d s", settings.source_name(), settings.poll_seconds)
                probe.run()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN if probe and not once else signal.SIG_DFL)
        closed = not probe or probe.close()
    if not once:
        log.info("stopped")
    if not closed:
        os._exit(0)  # Python cannot shut down safely around a thread that waits in a client library
    sys.exit(0 if succeeded else 1)


@main.command()
@click.option("--settings-only", is_flag=True, help="Only validate the settings file.")
@settings_option
@output_option
def check(settings_only: bool, settings_file: str | None, output: str) -> None:
    """Check the installation, and say how to fix each problem. Run it as the probe's user."""
    settings = load(settings_file or DEFAULT_PATH)
    results = [CheckResult("settings", True, f"{settings_file or DEFAULT_PATH} is valid")]
    if not settings_only:
        results += diagnosis.run_checks(settings)
    if output == "table":
        for subject, ok, detail, remedy in results:
            click.echo(printable(f"{'ok  ' if ok else 'FAIL'}  {subject}: {detail}"))
            if remedy:
                click.echo(printable(f"      -> {remedy}"))
    else:
        show((result._asdict() for result in results), CheckResult._fields, output)
    sys.exit(0 if all(result.ok for result in results) else 1)


@main.command()
@click.option("--from", "first_day", type=_DATE, required=True, metavar="DATE", help="The first day.")
@click.option("--to", "last_day", type=_DATE, required=True, metavar="DATE", help="The last day, included.")
@click.option("--resend", is_flag=True, help="Send the missing and different jobs again.")
@server_option
@settings_option
@output_option
def reconcile(
    first_day: datetime,
    last_day: datetime,
    resend: bool,
    server: str | None,
    settings_file: str | None,
    output: str,
) -> None:
    """List the jobs that ended in a period and are missing or different in Gridtally."""
    if last_day < first_day:
        raise click.UsageError("--to is before --from")
    settings = load(settings_file or DEFAULT_PATH)
    settings = with_destination(
        settings, None, server or (None if settings.server else os.getenv("GRIDTALLY_SERVER"))
    )
    zone, counts = settings.zone(), diagnosis.ReconcileCounts()
    start_time = max(0, int(first_day.replace(tzinfo=zone).timestamp()))
    last_second = last_day.replace(hour=23, minute=59, second=59, fold=1, tzinfo=zone)
    end_time = int(min(last_second.timestamp(), time.time())) + 1
    with ExitStack() as stack:
        connection = stack.enter_context(settings.connection())
        sender = stack.enter_context(closing(settings.sender())) if resend else None
        readings = settings.source().period(start_time, end_time) if start_time < end_time else ()
        rows = (
            row._asdict() | {"submitted": iso_time(row.submit_time, zone)}
            for row in diagnosis.find_mismatches(readings, connection, sender, counts)
        )
        show(rows, diagnosis.Mismatch._fields, output, table=("job_id", "submitted", "kind", "detail"))
    kinds = Counter(counts.kinds.values())
    click.echo(
        f"Compared {counts.compared:,} records: {kinds['missing']:,} jobs missing, {kinds['different']:,} "
        f"different, {kinds['unreadable']:,} unreadable."
        + (f" Sent {counts.resent:,} again." if resend else ""),
        err=True,
    )
    sys.exit(1 if kinds["unreadable"] or (kinds and not resend) else 0)


@main.command()
@settings_option
@output_option
def status(settings_file: str | None, output: str) -> None:
    """Show how far the probe has read, and what its spool has yet to send."""
    report = diagnosis.status(load(settings_file or DEFAULT_PATH))
    if output == "table":
        rows = ({"item": key.replace("_", " "), "value": format_cell(value)} for key, value in report.items())
        show(rows, ("item", "value"), output)
    else:
        show([report], list(report), output)


def _printable_message(error: GridtallyError) -> str:
    return "\n".join(map(printable, str(error).split("\n")))
