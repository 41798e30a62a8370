"""Defines `gridtally export` and `gridtally feeds`, which give finished jobs to other accounting systems."""

import shlex
import sys
from collections.abc import Callable, Iterator
from datetime import UTC
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import click
from more_itertools import chunked
from pydantic import ValidationError

from gridtally.api.client import pages
from gridtally.cli.installation import Installation
from gridtally.cli.options import Parsed, option_group, selection_options
from gridtally.cli.output import output_option, say, show, warn
from gridtally.cli.typos import warn_of_typos
from gridtally.exchange.feeds.settings import Destination, FeedSettings
from gridtally.values.amounts import count
from gridtally.values.days import parse_month
from gridtally.values.models import describe_errors
from gridtally.values.parsing import parse_moment
from gridtally_probe.private_files import PRIVATE_FILE
from gridtally_probe.wire import feeds_pb2 as wire
from gridtally_probe.wire.query_pb2 import Selection

SUMMARIES = {
    "apel-summary": "APEL's monthly summaries.",
    "apel-normalised": "APEL's monthly summaries, multiplied by the benchmark score.",
    "apel-sync": "APEL's monthly counts of jobs.",
}
JOBS = {
    "apel-jobs": "APEL's job records.",
    "gratia": "Usage-record XML, for Gratia and GRACC.",
    "auditor": "AUDITOR's records.",
    "csv": "A table of jobs, as CSV.",
    "parquet": "A table of jobs, as Parquet.",
}


@click.group()
def export() -> None:
    """Print or send a feed: APEL, Gratia, AUDITOR, CSV or Parquet.

    Feeds hold only finished jobs. A job counts in full on the UTC day on which it ended. Sending takes an
    operator, because the books note what each receiver has. What is printed or saved is not noted.
    """


def feed_settings(installation: Installation) -> FeedSettings:
    """Returns the server's feed settings, unless a home or a settings file on this host has its own."""
    if not installation.remote or installation.settings_file or installation.given_home:
        own = installation.settings.section(FeedSettings)
        if own or not installation.address:
            return own or FeedSettings()
    answer = installation.client.call(wire.GetFeedSettingsRequest(), wire.GetFeedSettingsResponse)
    return FeedSettings.model_validate_json(answer.settings)


def _collector(text: str) -> str:
    from gridtally.exchange.feeds.outgoing.destinations import collector_url

    collector_url(text)
    return text


def _options(kind: str) -> list[Callable[[Any], Any]]:
    options = [
        click.option("--month", metavar="YYYY-MM", help="Jobs that ended in this UTC month.  [default: all]"),
        click.option(
            "--file",
            type=click.Path(dir_okay=False),
            help="Write to this file instead of standard output. A new file is private.",
        ),
    ]
    if kind.startswith("apel"):
        options += [
            click.option("--ssm", "folder", metavar="DIR", help="Put the messages in SSM's outgoing folder."),
            click.option(
                "--ssm-layout",
                "layout",
                type=click.Choice(["dirq", "directory"]),
                default="dirq",
                show_default=True,
                help="The folder's layout, which is `path_type` in SSM's sender.cfg.",
            ),
        ]
    if kind in ("gratia", "auditor"):
        options += [
            click.option("--url", type=Parsed("url", _collector), help="Post to this collector."),
            click.option(
                "--url-file", metavar="FILE", help="Read the URL from a file, if it contains a secret."
            ),
            click.option("--ca-file", metavar="FILE", help="The CA that signed the collector's certificate."),
            click.option("--cert-file", metavar="FILE", help="The client certificate, for mutual TLS."),
            click.option("--key-file", metavar="FILE", help="The key of the client certificate."),
        ]
    if kind == "gratia":
        text = "The name by which the collector knows this sender."
        options.append(click.option("--probe-name", default="gridtally", show_default=True, help=text))
    if kind in JOBS:
        options.append(click.option("--withhold-users", is_flag=True, help="Leave out logins and job names."))
    else:
        text = "Do not send zeroes for earlier rows that no longer have jobs, and do not remember rows."
        options.append(click.option("--no-zeroes", is_flag=True, help=text))
    if kind != "apel-sync":
        text = "The benchmark score of one CPU, for hosts that have no score."
        options.append(click.option("--default-score", type=click.FloatRange(0.001, 10**6), help=text))
    return options


def _set_period(selection: Selection, month: str | None, kind: str) -> None:
    from gridtally.exchange.feeds.outgoing.feed import month_dates, spans_whole_months

    if month is not None:
        if selection.from_date or selection.to_date:
            raise click.UsageError("give --month, or --from and --to")
        try:
            selection.from_date, selection.to_date = month_dates(parse_month(month))
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--month") from None
    elif kind in SUMMARIES and not spans_whole_months(selection):
        raise click.UsageError(
            "a summary replaces its whole month at APEL, so --from and --to must span whole months"
        )


def _export(
    installation: Installation,
    kind: str,
    selection: Selection,
    month: str | None,
    file: str | None,
    default_score: float | None = None,
    withhold_users: bool = False,
    no_zeroes: bool = False,
    **destination_options: Any,
) -> None:
    from gridtally.atomic_files import whole_file
    from gridtally.exchange.feeds.outgoing.feed import Feed
    from gridtally.exchange.feeds.outgoing.job_sender import send_whole
    from gridtally.exchange.feeds.rules import Style

    _set_period(selection, month, kind)
    # An unset shell variable must not choose a destination.
    if "" in (file, destination_options.get("folder"), destination_options.get("url_file")):
        raise click.UsageError("--file, --ssm and --url-file must not be empty")
    settings = feed_settings(installation)
    try:
        destination = Destination(**destination_options)
        if default_score:
            settings = FeedSettings(**dict(settings) | {"default_score": Decimal(str(default_score))})
    except ValidationError as error:
        raise click.UsageError(describe_errors(error)) from None
    places = (destination.folder, destination.url, destination.url_file)
    receivers = [place for place in places if place is not None]
    if len(receivers) + (file is not None) > 1:
        raise click.UsageError("give one destination")
    style = Style(settings, withhold_users, destination.probe_name)
    feed = Feed(installation.client, kind, selection, style, is_sent=bool(receivers), zeroes=not no_zeroes)
    if receivers:
        click.echo(f"Sent {count(send_whole(feed, destination, warn), 'record')}.", err=True)
    elif file not in (None, "-"):
        with whole_file(Path(file), mode_if_new=PRIVATE_FILE) as stream:
            feed.write(stream)
    elif kind == "parquet" and sys.stdout.isatty():
        raise click.UsageError("Parquet is not text: give --file, or redirect the output")
    else:
        feed.write(sys.stdout.buffer)
        sys.stdout.buffer.flush()
    warn(*style.warnings(), *(() if feed.jobs_read else ["no finished job matches"]))
    warn_of_typos(installation.client, selection)


def _add_command(kind: str, text: str) -> None:
    # A summary of some users or categories would replace the receiver's row for all of them.
    selecting = selection_options(*(("site", "cluster", "project") if kind in SUMMARIES else ()))
    export.command(kind, help=text)(option_group(*_options(kind), selecting)(partial(_export, kind=kind)))


for _kind, _text in (SUMMARIES | JOBS).items():
    _add_command(_kind, _text)


REMEDIES = {
    "auditor": "AUDITOR cannot replace a record. Delete each in its database, with "
    "`DELETE FROM auditor_accounting WHERE record_id = 'RECORD_ID'`",
    "gratia": "GRACC would count a changed record twice. Have its operators delete each record whose "
    "GlobalJobId is RECORD_ID",
}


@click.group()
def feeds() -> None:
    """See and mend the jobs that a receiver has with other values than the books."""


def _differing_records(installation: Installation) -> Iterator[tuple[wire.SentRun, wire.SentRecord]]:
    for page in pages(
        installation.client, wire.ListFeedDifferencesRequest(), wire.ListFeedDifferencesResponse
    ):
        yield from ((run, record) for run in page.runs for record in run.records)


@feeds.command()
@output_option
def differences(installation: Installation, output: str) -> None:
    """List the records that AUDITOR or a Gratia collector may have with other values, and say what to do."""
    from gridtally.exchange.feeds.rules import escaped

    receivers: set[str] = set()

    def rows() -> Iterator[dict[str, object]]:
        for run, record in _differing_records(installation):
            state = (
                "to resend" if record.is_deleted else "may have arrived" if record.is_unconfirmed else "sent"
            )
            receivers.update(() if record.is_deleted else [run.receiver])
            cells = run.receiver, escaped(record.job.id), state, run.difference
            yield dict(zip(columns, cells, strict=True))

    columns = ["receiver", "record_id", "state", "difference"]
    show(rows(), columns, output, empty="No job has changed since it was sent.")
    for receiver in sorted(receivers):
        resend_command = f"gridtally feeds resend --receiver {shlex.quote(receiver)} RECORD_ID..."
        warn(f"{REMEDIES[receiver.partition(':')[0]]}. Then run `{resend_command}`")


@feeds.command()
@click.argument("record_ids", metavar="[RECORD_ID]...", nargs=-1)
@click.option("--receiver", required=True, help="The receiver, as `gridtally feeds differences` names it.")
@click.option(
    "--ended-after",
    type=Parsed("time", partial(parse_moment, zone=UTC)),
    help="Of the jobs that are listed only because of a restore, send those that ended after this UTC time, "
    "when the lost books had stopped sending.",
)
def resend(
    installation: Installation, record_ids: tuple[str, ...], receiver: str, ended_after: int | None
) -> None:
    """Say that the receiver has deleted these records, so that their jobs are sent as they are now.

    GRACC counts a job twice if its old record is still there.
    """
    from gridtally.exchange.feeds.rules import escaped

    if bool(record_ids) == (ended_after is not None):
        raise click.UsageError("give record ids, or --ended-after")
    if ended_after is not None:
        record_ids = tuple(
            escaped(record.job.id)
            for run, record in _differing_records(installation)
            if run.receiver == receiver and record.is_presumed and run.end_time > ended_after
        )
    for some_ids in chunked(record_ids, 5000):
        request = wire.ResendFeedRecordsRequest(receiver=receiver, record_ids=some_ids)
        installation.client.call(request, wire.ResendFeedRecordsResponse)
    say(f"{count(len(set(record_ids)), 'record')} will go out with the feed's next round or export.")
