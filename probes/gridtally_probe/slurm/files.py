"""Every kind of file that Slurm writes or prints."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from gridtally_probe.errors import InputError
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.slurm import columns, jobcomp, json_jobs, sacct_aligned, sacct_parsable, scontrol
from gridtally_probe.slurm.lines import MAX_BANNER_LINES, decode_chunks, options_from_reject, split_lines
from gridtally_probe.slurm.sacct_parsable import ParsableTable
from gridtally_probe.slurm.sacct_row import PARSABLE_FORMAT, RowParser
from gridtally_probe.slurm.timestamps import GIVE_TIMEZONE, USE_UNIX_TIMES
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord

_CHUNK_BYTES = 1 << 16
_SAMPLE_ROWS = 200
_FORMATS = (PARSABLE_FORMAT, sacct_aligned.FORMAT, json_jobs.FORMAT, scontrol.FORMAT, jobcomp.FORMAT)


def recognises(head: bytes, options: ReadOptions) -> bool:
    """True also for Slurm output that cannot be charged, for which `read` says what to do instead."""
    return bool(_detect_format(head, options)) or sacct_parsable.resembles_sacct(_first_lines(head), options)


def read(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Reading]:
    head = b""
    while len(head) < _CHUNK_BYTES and (more := stream.read(_CHUNK_BYTES)):
        head += more
    ending = _line_ending(head)
    banner_lines, kind = _detect_format(head, options) or (0, PARSABLE_FORMAT)
    if kind in (json_jobs.FORMAT, jobcomp.FORMAT):
        # Empty lines take the banner's place, so that messages give true line numbers.
        head = ending.encode() * banner_lines + head.split(ending.encode(), banner_lines)[-1]
    chunks = chain([head], iter(partial(stream.read, _CHUNK_BYTES), b""))
    if kind == json_jobs.FORMAT:
        return json_jobs.read("".join(decode_chunks([head])), decode_chunks(chunks), name, options)
    if kind == sacct_aligned.FORMAT:
        return _refuse_unusable_export(
            sacct_aligned.read(split_lines(chunks, ending, "surrogateescape"), name, options)
        )
    reader = {scontrol.FORMAT: scontrol.read, jobcomp.FORMAT: jobcomp.read}.get(kind, sacct_parsable.read)
    return _refuse_unusable_export(reader(split_lines(chunks, ending), name, options))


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
    context, options = dict(reject.context), options_from_reject(reject)
    content = [reject.content if "unended" in context else reject.content + b"\n"]
    if reject.content_format == json_jobs.FORMAT:
        return json_jobs.readings(decode_chunks([reject.content]), reject.place, options, bare=True)
    if reject.content_format == scontrol.FORMAT:
        return scontrol.read(split_lines(content), reject.place, options)
    if reject.content_format == jobcomp.FORMAT:
        return jobcomp.read_jobs(split_lines(content), reject.place, options)
    if reject.content_format == sacct_aligned.FORMAT:
        return sacct_aligned.read_rows(
            chain([context["header"], context["rule"]], split_lines(content)), reject.place, options
        )
    row_layout = RowParser(
        context["columns"].split(","), context["delimiter"], options, quoted="quoted" in context
    )
    return ParsableTable(row_layout, reject.place).read(split_lines(content))


def _detect_format(head: bytes, options: ReadOptions) -> tuple[int, str] | None:
    """The line at which the data begins, and its format. A job's name may imitate another format later on."""
    top = _first_lines(head)
    openings = {
        json_jobs.FORMAT: json_jobs.opening(top, "".join(decode_chunks([head]))),
        jobcomp.FORMAT: jobcomp.find_start(top),
        sacct_aligned.FORMAT: sacct_aligned.find_start(top),
        scontrol.FORMAT: scontrol.find_start(top),
    }
    seen = [(at, kind) for kind, at in openings.items() if at is not None]
    first = min(seen, default=None)
    at = sacct_parsable.find_start(top[: first[0]] if first else top, options)
    return first if at is None else (at, PARSABLE_FORMAT)


def _refuse_unusable_export(readings: Iterator[Reading]) -> Iterator[Reading]:
    """Refuses a file that was exported in a way that spoils its rows, instead of setting each one aside."""
    sample = list(islice(readings, _SAMPLE_ROWS))
    if not any(isinstance(reading, UsageRecord) for reading in sample):
        for reject in (reading for reading in sample if isinstance(reading, Reject)):
            if reject.reason.endswith(GIVE_TIMEZONE):
                raise InputError(f"{reject.place}: {reject.reason}")
            if reject.reason.endswith((USE_UNIX_TIMES, sacct_aligned.USE_PARSABLE)):
                raise InputError(
                    f"{reject.place}: {reject.reason.rpartition(';')[0]}. {columns.EXPORT_ADVICE}"
                )
    yield from sample
    yield from readings


def _line_ending(head: bytes) -> str:
    return "\r" if b"\r" in head and b"\n" not in head else "\n"


def _first_lines(head: bytes) -> list[str]:
    return list(islice(split_lines([head], _line_ending(head)), MAX_BANNER_LINES))
