"""Every kind of file that Slurm's commands print."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from gridtally_probe.errors import InputError
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.slurm import columns, json_jobs, sacct, scontrol, text
from gridtally_probe.slurm.layout import FORMAT, Layout
from gridtally_probe.slurm.table import Table
from gridtally_probe.wire.usage_pb2 import Reject

_CHUNK = 1 << 16
_JOBCOMP = re.compile(r"\s*JobId=\d+ UserId=")


def recognises(head: bytes, options: ReadOptions) -> bool:
    """True also for Slurm output that cannot be charged, for which `read` says what to do instead."""
    start = "".join(text.decoded([head]))
    known = json_jobs.recognises(start) or _JOBCOMP.match(start) or scontrol.recognises(start)
    return bool(known) or sacct.recognises(_top(head), options)


def read(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Reading]:
    head = b""
    while len(head) < _CHUNK and (more := stream.read(_CHUNK)):
        head += more
    chunks = chain([head], iter(partial(stream.read, _CHUNK), b""))
    start = "".join(text.decoded([head]))
    if json_jobs.recognises(start):
        return json_jobs.read(start, text.decoded(chunks), name, options)
    if _JOBCOMP.match(start):
        raise InputError(
            f"{name}: a job completion log shows what jobs asked for, not what they held. {columns.ADVICE}"
        )
    lines = text.lines(chunks, _ending(head))
    if scontrol.recognises(start) and not sacct.has_columns(_top(head), options):
        return scontrol.read(lines, name, options)
    return sacct.read(lines, name, options)


def reread(reject: Reject) -> Iterator[Reading]:
    """Reads again what was set aside. What still cannot be read comes back under its old place."""
    if reject.content_format not in (FORMAT, json_jobs.FORMAT, scontrol.FORMAT):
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
        return json_jobs.readings(text.decoded(content), reject.place, options, bare=True)
    if reject.content_format == scontrol.FORMAT:
        return scontrol.read(text.lines(content), reject.place, options)
    layout = Layout(context["columns"].split(","), context["delimiter"], options)
    return Table(layout, reject.place).read(text.lines(content))


def _ending(head: bytes) -> str:
    return "\r" if b"\r" in head and b"\n" not in head else "\n"


def _top(head: bytes) -> list[str]:
    return list(islice(text.lines([head], _ending(head)), sacct.MAX_TITLE_LINES))
