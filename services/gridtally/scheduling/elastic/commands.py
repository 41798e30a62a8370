"""The command `gridtally elastic`, which says how many events a job should take on."""

import time
from decimal import Decimal
from typing import Any

import click

from gridtally.cli.installation import Installation
from gridtally.cli.options import Parsed
from gridtally.cli.output import output_option, show, warn
from gridtally.scheduling.elastic.rules import sizing
from gridtally.scheduling.elastic.service.sizing import needs_books, size_as_given, slot_record
from gridtally.scheduling.elastic.time_left import seconds_left_at_start, this_job
from gridtally.values.parsing import number_text, parse_number
from gridtally_probe.errors import UnavailableError
from gridtally_probe.wire import elastic_pb2 as wire


def figure_type(most: int = sizing.MAX_FIGURE) -> Parsed:
    return Parsed("number", lambda text: number_text(sizing.parse_figure(text, "the figure", most)))


def whole_type(least: int, most: int, *, round_down: bool = False) -> Parsed:
    """Returns an option type for whole numbers, which also accepts 1e6 and 1_000_000."""

    def whole(text: str) -> int:
        number = parse_number(text)
        if not least <= number <= most or (number % 1 and not round_down):
            raise ValueError(f"{text} is not a whole number from {least} to {most:,}")
        return int(number)

    return Parsed("whole", whole)


def as_number(text: str) -> int | float:
    return float(text) if Decimal(text) % 1 else int(text)


site_option = click.option(
    "--site", envvar="GRIDTALLY_SITE", default="", help="[default: $GRIDTALLY_SITE, else the only site]"
)
cluster_option = click.option(
    "--cluster", envvar="GRIDTALLY_CLUSTER", help="Its name in Gridtally, if not the scheduler's own."
)
_SECONDS = whole_type(0, sizing.MAX_SECONDS, round_down=True)


@click.command()
@click.option("--seconds", type=_SECONDS, metavar="S", help="The time left.  [default: this job's]")
@click.option("--power", type=figure_type(), help="The job's speed.  [default: cores times their score]")
@click.option("--work-per-event", type=figure_type(), help="Power times seconds.  [default: the campaign's]")
@click.option("--margin", type=figure_type(1), help="The part of the time to fill.  [default: 0.75]")
@click.option("--cap", type=whole_type(0, sizing.MAX_EVENTS), metavar="N", help="The most events to take.")
@click.option(
    "--grace", "grace_seconds", type=_SECONDS, metavar="SECONDS", help="The host shuts down within this time."
)
@click.option("--campaign", envvar="GRIDTALLY_CAMPAIGN", help="[default: $GRIDTALLY_CAMPAIGN]")
@click.option("--project", help="Whose hours bound the job.  [default: the job's, else the campaign's]")
@click.option("--dry-run", is_flag=True, help="Do not claim the campaign's events for this job.")
@click.option("--bare", is_flag=True, help="Print the number alone, for a job script.")
@site_option
@cluster_option
@click.option("--host", default="", help="Outside a job, --host, --cpus, --partition and --qos describe it.")
@click.option(
    "--cpus", type=click.IntRange(1, 10**8), default=1, help="The CPUs, as the scheduler counts them."
)
@click.option("--partition", default="")
@click.option("--qos", default="")
@output_option
def elastic(installation: Installation, bare: bool, output: str, **options: Any) -> None:
    """Say how many events fit in a job's time: time x power / work per event, with a margin.

    Inside a Slurm or HTCondor job, it finds what is not given. When not one event fits, the number is 0.
    """
    if not options["work_per_event"] and not options["campaign"]:
        raise click.UsageError("Give --work-per-event or --campaign.")
    fields = wire.SizeJobRequest.DESCRIPTOR.fields_by_name.keys()
    request = wire.SizeJobRequest(**{name: options[name] for name in options.keys() & fields})
    if options["seconds"] is None or needs_books(request):
        _describe_job(request, options)
    if needs_books(request):
        answer = installation.client.call(request, wire.SizeJobResponse)
    else:
        answer = size_as_given(request)
    warn(*answer.warnings)
    if not answer.events:
        warn(f"not one event fits: {sizing.CAUSES.get(answer.bound, answer.bound)}")
    if bare:
        click.echo(answer.events)
    else:
        _show(answer, output)


def _describe_job(request: wire.SizeJobRequest, options: dict[str, Any]) -> None:
    with_books, timed = needs_books(request), request.HasField("seconds")
    try:
        inside = this_job(with_node=with_books)
    except UnavailableError as error:
        # The service must know which job asks, but plain arithmetic can do without.
        if with_books or (left := seconds_left_at_start()) is None:
            raise
        warn(f"{error}; going by SLURM_JOB_END_TIME")
        request.seconds = min(left, sizing.MAX_SECONDS)
        return
    if not timed and not inside and not request.HasField("grace_seconds"):
        raise click.UsageError("This is not inside a Slurm or HTCondor job: give --seconds.")
    if not timed and inside and inside.seconds_left is not None:
        request.seconds = min(inside.seconds_left, sizing.MAX_SECONDS)
    if not with_books:
        return
    request.job.CopyFrom(
        inside.job if inside else wire.ElasticJob(record=slot_record(int(time.time()), options["cpus"]))
    )
    record = request.job.record
    if not inside:
        record.partition, record.qos = options["partition"], options["qos"]
        record.attempts[0].hosts = options["host"]
    record.site, record.cluster = options["site"], options["cluster"] or record.cluster


def _show(answer: wire.SizeJobResponse, output: str) -> None:
    row = {
        "events": answer.events,
        "bound": answer.bound,
        "seconds": answer.seconds if answer.HasField("seconds") else None,
        "power": as_number(answer.power),
        "work_per_event": as_number(answer.work_per_event),
        "margin": as_number(answer.margin),
        "expected_seconds": answer.expected_seconds,
        "bounds": {name: answer.bounds[name] for name in sizing.CAUSES if name in answer.bounds},
        "project": answer.project or None,
        "power_basis": answer.power_basis,
        "work_basis": answer.work_basis,
    }
    show([row], list(row), output, table=list(row)[:8])
