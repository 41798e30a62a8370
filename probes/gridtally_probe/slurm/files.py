"""Every kind of file that Slurm writes or prints."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from gridtally_probe.errors import InputError
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.slurm import aligned, columns, jobcomp, json_jobs, layout, sacct, scontrol, text
from gridtally_probe.slurm.clock import GIVE_TIMEZONE
from gridtally_probe.slurm.dates import USE_UNIX_TIMES
from gridtally_probe.slurm.table import Table
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord

_CHUNK = 1 << 16
_SAMPLE_ROWS = 200
_FORMATS = (layout.FORMAT, aligned.FORMAT, json_jobs.FORMAT, scontrol.FORMAT, jobcomp.FORMAT)


def recognises(head: bytes, options: ReadOptions) -> bool:
    """True also for Slurm output that cannot be charged, for which `read` says what to do instead."""
    return bool(_first_opening(head, options)) or sacct.resembles(_top(head), options)


def read(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Reading]:
    head = b""
    while len(head) < _CHUNK and (more := stream.read(_CHUNK)):
        head += more
    ending = _ending(head)
    banner_lines, kind = _first_opening(head, options) or (0, layout.FORMAT)
    if kind in (json_jobs.FORMAT, jobcomp.FORMAT):
        # Empty lines take the banner's place, so that messages give true line numbers.
        head = ending.encode() * banner_lines + head.split(ending.encode(), banner_lines)[-1]
    chunks = chain([head], iter(partial(stream.read, _CHUNK), b""))
    if kind == json_jobs.FORMAT:
        return json_jobs.read("".join(text.decoded([head])), text.decoded(chunks), name, options)
    if kind == aligned.FORMAT:
        return _unless_unusable(aligned.read(text.lines(chunks, ending, "surrogateescape"), name, options))
    reader = {scontrol.FORMAT: scontrol.read, jobcomp.FORMAT: jobcomp.read}.get(kind, sacct.read)
    return _unless_unusable(reader(text.lines(chunks, ending), name, options))


def reread(reject: Reject) -> Iterator[Reading]:
    """Reads again what was set aside. What still cannot be read comes back under its old place."""
    if reject.content_format not in _FORMATS:
        raise InputError(f"{reject.place}: {reject.content_format!r} is not one of Slurm's formats")
    try:
        readings = [] if "shortened" in reject.context else list(_reread(reject))
    except (KeyError, ValueError, OSError) as error:
        raise InputError(f"{reject.place}: its columns or time zone are not known") from error
    for reading in readings or [reject]:
        if isinstance(reading, Reject):
            reading.place = reject.place
        yield reading


def _reread(reject: Reject) -> Iterator[Reading]:
    context, options = dict(reject.context), text.options_of(reject)
    content = [reject.content if "unended" in context else reject.content + b"\n"]
    if reject.content_format == json_jobs.FORMAT:
        return json_jobs.readings(text.decoded([reject.content]), reject.place, options, bare=True)
    if reject.content_format == scontrol.FORMAT:
        return scontrol.read(text.lines(content), reject.place, options)
    if reject.content_format == jobcomp.FORMAT:
        return jobcomp.readings(text.lines(content), reject.place, options)
    if reject.content_format == aligned.FORMAT:
        return aligned.readings(
            chain([context["header"], context["rule"]], text.lines(content)), reject.place, options
        )
    row_layout = layout.Layout(
        context["columns"].split(","), context["delimiter"], options, quoted="quoted" in context
    )
    return Table(row_layout, reject.place).read(text.lines(content))


def _first_opening(head: bytes, options: ReadOptions) -> tuple[int, str] | None:
    """The line at which the data begins, and its format. A job's name may imitate another format later on."""
    top = _top(head)
    openings = {
        json_jobs.FORMAT: json_jobs.opening(top, "".join(text.decoded([head]))),
        jobcomp.FORMAT: jobcomp.opening(top),
        aligned.FORMAT: aligned.opening(top),
        scontrol.FORMAT: scontrol.opening(top),
    }
    seen = [(at, kind) for kind, at in openings.items() if at is not None]
    first = min(seen, default=None)
    at = sacct.opening(top[: first[0]] if first else top, options)
    return first if at is None else (at, layout.FORMAT)


def _unless_unusable(readings: Iterator[Reading]) -> Iterator[Reading]:
    """Refuses a file that was exported in a way that spoils its rows, instead of setting each one aside."""
    sample = list(islice(readings, _SAMPLE_ROWS))
    if not any(isinstance(reading, UsageRecord) for reading in sample):
        for reject in (reading for reading in sample if isinstance(reading, Reject)):
            if reject.reason.endswith(GIVE_TIMEZONE):
                raise InputError(f"{reject.place}: {reject.reason}")
            if reject.reason.endswith((USE_UNIX_TIMES, aligned.USE_PARSABLE)):
                raise InputError(f"{reject.place}: {reject.reason.rpartition(';')[0]}. {columns.ADVICE}")
    yield from sample
    yield from readings


def _ending(head: bytes) -> str:
    return "\r" if b"\r" in head and b"\n" not in head else "\n"


def _top(head: bytes) -> list[str]:
    return list(islice(text.lines([head], _ending(head)), text.MAX_BANNER_LINES))
