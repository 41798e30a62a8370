"""Detects the format of a file from Slurm, and passes the file to the reader of that format."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from gridtally_probe.errors import InputError
from gridtally_probe.packing import PackedRecord
from gridtally_probe.reading import BulkReading, Reading, ReadOptions, unpacked
from gridtally_probe.slurm import columns, jobcomp, sacct_aligned, sacct_json, sacct_parsable, scontrol
from gridtally_probe.slurm.lines import MAX_BANNER_LINES, decode_chunks, options_from_reject, split_lines
from gridtally_probe.slurm.sacct_parsable import ParsableTable
from gridtally_probe.slurm.sacct_row import PARSABLE_FORMAT, RowParser
from gridtally_probe.slurm.timestamps import GIVE_TIMEZONE, USE_UNIX_TIMES
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord

_CHUNK_BYTES = 1 << 16
_SAMPLE_ROWS = 200
_FORMATS = (PARSABLE_FORMAT, sacct_aligned.FORMAT, sacct_json.FORMAT, scontrol.FORMAT, jobcomp.FORMAT)


def recognises(head: bytes, options: ReadOptions) -> bool:
    """Tells whether a file comes from Slurm. That includes unusable output, which `read` explains."""
    return bool(_detect_format(head, options)) or sacct_parsable.resembles_sacct(_first_lines(head), options)


def read(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[BulkReading]:
    head = b""
    while len(head) < _CHUNK_BYTES and (chunk := stream.read(_CHUNK_BYTES)):
        head += chunk
    line_ending = _line_ending(head)
    banner_lines, file_format = _detect_format(head, options) or (0, PARSABLE_FORMAT)
    if file_format in (sacct_json.FORMAT, jobcomp.FORMAT):
        # Empty lines take the banner's place, so that messages give true line numbers.
        head = line_ending.encode() * banner_lines + head.split(line_ending.encode(), banner_lines)[-1]
    chunks = chain([head], iter(partial(stream.read, _CHUNK_BYTES), b""))
    if file_format == sacct_json.FORMAT:
        return sacct_json.read("".join(decode_chunks([head])), decode_chunks(chunks), name, options)
    if file_format == sacct_aligned.FORMAT:
        return _refuse_unusable_export(
            sacct_aligned.read(split_lines(chunks, line_ending, "surrogateescape"), name, options)
        )
    reader = {scontrol.FORMAT: scontrol.read, jobcomp.FORMAT: jobcomp.read}.get(
        file_format, sacct_parsable.read
    )
    return _refuse_unusable_export(reader(split_lines(chunks, line_ending), name, options))


def reread(reject: Reject) -> Iterator[Reading]:
    """Reads a stored reject again. If it is still unreadable, it is yielded with its original place."""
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
    if reject.content_format == sacct_json.FORMAT:
        return sacct_json.read_jobs(decode_chunks([reject.content]), reject.place, options, bare=True)
    if reject.content_format == scontrol.FORMAT:
        return scontrol.read(split_lines(content), reject.place, options)
    if reject.content_format == jobcomp.FORMAT:
        return jobcomp.read_jobs(split_lines(content), reject.place, options)
    if reject.content_format == sacct_aligned.FORMAT:
        return sacct_aligned.read_rows(
            chain([context["header"], context["rule"]], split_lines(content)), reject.place, options
        )
    parser = RowParser(
        context["columns"].split(","), context["delimiter"], options, quoted="quoted" in context
    )
    return unpacked(ParsableTable(parser, reject.place).read(split_lines(content)))


def _detect_format(head: bytes, options: ReadOptions) -> tuple[int, str] | None:
    """Returns the line where the data begins, and its format.

    The earliest match wins, because a job's name may imitate another format.
    """
    first_lines = _first_lines(head)
    start_by_format = {
        sacct_json.FORMAT: sacct_json.find_start(first_lines, "".join(decode_chunks([head]))),
        jobcomp.FORMAT: jobcomp.find_start(first_lines),
        sacct_aligned.FORMAT: sacct_aligned.find_start(first_lines),
        scontrol.FORMAT: scontrol.find_start(first_lines),
    }
    matches = [(index, file_format) for file_format, index in start_by_format.items() if index is not None]
    earliest = min(matches, default=None)
    index = sacct_parsable.find_start(first_lines[: earliest[0]] if earliest else first_lines, options)
    return earliest if index is None else (index, PARSABLE_FORMAT)


def _refuse_unusable_export(readings: Iterator[BulkReading]) -> Iterator[BulkReading]:
    """Refuses a whole file if the way it was exported spoils every row, instead of rejecting each row."""
    sample = list(islice(readings, _SAMPLE_ROWS))
    if not any(isinstance(reading, UsageRecord | PackedRecord) for reading in sample):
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
