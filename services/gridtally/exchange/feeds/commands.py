"""`gridtally export`: finished jobs, for other accounting systems."""

import sys
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from gridtally.cli.installation import Installation, pass_installation
from gridtally.cli.options import Command, Parsed, selection_options, with_options
from gridtally.cli.output import warn
from gridtally.cli.typos import warn_of_typos
from gridtally.exchange.feeds.settings import Destination, FeedSettings
from gridtally.values.amounts import count
from gridtally.values.models import describe_errors
from gridtally_probe.private_files import PRIVATE_FILE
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

    Feeds hold finished jobs, each whole on the UTC day of its end.
    """


def feed_settings(installation: Installation) -> FeedSettings:
    """Those of this host. Asking a remote service creates no home here."""
    if installation.server and not (installation.settings_file or installation.given_home):
        return FeedSettings()
    return installation.settings.section(FeedSettings) or FeedSettings()


def _collector(text: str) -> str:
    from gridtally.exchange.feeds.outgoing.destinations import collector_url

    collector_url(text)
    return text


def _options(kind: str) -> list[Callable[[Any], Any]]:
    options = [
        click.option("--month", metavar="YYYY-MM", help="Jobs that ended in it, by UTC.  [default: all]"),
        click.option(
            "--file",
            type=click.Path(dir_okay=False),
            help="Instead of standard output. A new file is private.",
        ),
    ]
    if kind.startswith("apel"):
        options += [
            click.option("--ssm", "folder", metavar="DIR", help="Into SSM's outgoing folder."),
            click.option(
                "--ssm-layout",
                "layout",
                type=click.Choice(["dirq", "directory"]),
                default="dirq",
                show_default=True,
                help="As `path_type` in sender.cfg.",
            ),
        ]
    if kind in ("gratia", "auditor"):
        options += [
            click.option("--url", type=Parsed("url", _collector), help="Post to this collector."),
            click.option("--url-file", metavar="FILE", help="Holds the URL, where that has a secret in it."),
            click.option("--ca-file", metavar="FILE", help="The authority of the collector's certificate."),
            click.option("--cert-file", metavar="FILE", help="With --key-file, for mutual TLS."),
            click.option("--key-file", metavar="FILE"),
        ]
    if kind == "gratia":
        options.append(click.option("--probe-name", default="gridtally", show_default=True))
    if kind in JOBS:
        options.append(click.option("--withhold-users", is_flag=True, help="Leave out logins and job names."))
    else:
        options.append(
            click.option("--no-zeroes", is_flag=True, help="Neither remember rows nor zero old ones.")
        )
    if kind != "apel-sync":
        score = click.FloatRange(0.001, 10**6)
        options.append(
            click.option("--default-score", type=score, help="Of one CPU of a host that has no score.")
        )
    return options


def _set_period(selection: Selection, month: str | None, kind: str) -> None:
    from gridtally.exchange.feeds.outgoing.feed import month_dates
    from gridtally.values.days import parse_month

    first, last = selection.from_date, selection.to_date
    if month is not None:
        if first or last:
            raise click.UsageError("give --month, or --from and --to")
        try:
            selection.from_date, selection.to_date = month_dates(parse_month(month))
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--month") from None
    elif kind in SUMMARIES and (first[8:] not in ("", "01") or (last and last != month_dates(last[:7])[1])):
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
    **where: Any,
) -> None:
    from gridtally.atomic_files import whole_file
    from gridtally.exchange.feeds.outgoing.feed import Feed
    from gridtally.exchange.feeds.outgoing.style import Style

    _set_period(selection, month, kind)
    # An unset shell variable must not choose a destination.
    if "" in (file, where.get("folder"), where.get("url_file")):
        raise click.UsageError("the destination is empty")
    settings = feed_settings(installation)
    try:
        place = Destination(**where)
        if default_score:
            settings = FeedSettings(**dict(settings) | {"default_score": Decimal(str(default_score))})
    except ValidationError as error:
        raise click.UsageError(describe_errors(error)) from None
    receivers = [each for each in (place.folder, place.url, place.url_file) if each is not None]
    if len(receivers) + (file is not None) > 1:
        raise click.UsageError("give one destination")
    style = Style(settings, withhold_users, place.probe_name)
    feed = Feed(installation.client, kind, selection, style, is_sent=bool(receivers), zeroes=not no_zeroes)
    if receivers:
        click.echo(f"Sent {count(feed.send(place), 'record')}.", err=True)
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
    def run(installation: Installation, **given: Any) -> None:
        _export(installation, kind, **given)

    # A summary of some users or categories would replace the receiver's row for all of them.
    selecting = selection_options(*(("site", "cluster", "project") if kind in SUMMARIES else ()))
    command: Command = with_options(selecting(pass_installation(run)), _options(kind))
    export.command(kind, help=text)(command)


for _kind, _text in (SUMMARIES | JOBS).items():
    _add_command(_kind, _text)
