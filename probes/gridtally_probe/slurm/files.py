"""Every kind of file that Slurm's commands print."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from gridtally_probe.errors import InputError
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.slurm import columns, sacct, text
from gridtally_probe.slurm.layout import Layout
from gridtally_probe.slurm.table import Table
from gridtally_probe.wire.usage_pb2 import Reject

_CHUNK = 1 << 16


def recognises(head: bytes, options: ReadOptions) -> bool:
    """True also for Slurm output that cannot be charged, for which `read` says what to do instead."""
    top = _top(head)
    return _is_jobcomp(top) or sacct.recognises(top, options)


def read(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Reading]:
    head = b""
    while len(head) < _CHUNK and (more := stream.read(_CHUNK)):
        head += more
    chunks = chain([head], iter(partial(stream.read, _CHUNK), b""))
    if _is_jobcomp(_top(head)):
        raise InputError(
            f"{name}: a job completion log shows what jobs asked for, not what they held. {columns.ADVICE}"
        )
    return sacct.read(text.lines(chunks, _ending(head)), name, options)


def reread(reject: Reject) -> Iterator[Reading]:
    """Reads again what was set aside. What still cannot be read comes back under its old place."""
    try:
        readings = _reread(reject)
    except (KeyError, ValueError, OSError):
        readings = []
    for reading in readings or [reject]:
        if isinstance(reading, Reject):
            reading.place = reject.place
        yield reading


def _reread(reject: Reject) -> list[Reading]:
    context = dict(reject.context)
    if "shortened" in context:
        return []
    options = text.options_of(reject)
    layout = Layout(context["columns"].split(","), context["delimiter"], options)
    content = reject.content if "unended" in context else reject.content + b"\n"
    return list(Table(layout, reject.place).read(text.lines([content])))


def _ending(head: bytes) -> str:
    return "\r" if b"\r" in head and b"\n" not in head else "\n"


def _top(head: bytes) -> list[str]:
    return list(islice(text.lines([head], _ending(head)), sacct.MAX_TITLE_LINES))


def _is_jobcomp(top: list[str]) -> bool:
    first = next((line for line in top if line.strip()), "")
    return (
        first.startswith("JobId=")
        and " UserId=" in first
        and " JobName=" not in first.partition(" UserId=")[0]
    )
