"""Reads APEL job messages. A file may hold one or many."""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from gridtally.exchange.feeds.incoming import drafts
from gridtally_probe.errors import InputError
from gridtally_probe.reading import NotARun, Reading, ReadOptions

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(APEL-[a-z-]{1,40}-message)[ \t]*:", re.IGNORECASE)
UNENDED = "it does not end with %%: is the message cut short?"
_JOBS = b"apel-individual-job-message"


def recognises(head: bytes, options: ReadOptions) -> bool:
    return bool(_HEADER.match(head))


def read(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Reading]:
    content, first = bytearray(), 0

    def record(*, closed: bool) -> Iterator[Reading]:
        if content:
            raw = bytes(content)
            content.clear()
            fill, ending = partial(_fill, raw, closed), "%%" if closed else ""
            yield drafts.reading("apel", options, f"{name}:{first}", raw, fill, ending=ending)

    source = io.TextIOWrapper(stream, "latin-1")  # Latin-1 splits lines without changing any byte.
    for line_number, text in enumerate(iter(partial(source.readline, drafts.MAX_RECORD_BYTES + 1), ""), 1):
        line = text.encode("latin-1")
        if len(content) + len(line) > drafts.MAX_RECORD_BYTES:
            raise InputError(f"{name}:{line_number}: {drafts.TOO_LARGE}")
        if header := _HEADER.match(line):
            yield from record(closed=False)
            if header[1].lower() != _JOBS:
                raise InputError(
                    f"{name}:{line_number}: an {header[1].decode()} has no jobs to charge; "
                    "only an APEL-individual-job-message does"
                )
        elif line.strip() == b"%%":
            yield from record(closed=True)
        elif content or line.strip():
            first = first if content else line_number
            content += line
    yield from record(closed=False)


def _fields(content: bytes) -> dict[str, str]:
    fields: dict[str, str] = {}
    # An invalid byte in a certificate's name must not cost a job. In a name that is stored, it is refused.
    for line in filter(str.strip, content.decode(errors="surrogateescape").split("\n")):
        key, colon, value = (part.strip() for part in line.partition(":"))
        if not colon:
            raise ValueError(f"{line[:60]!r} is not of the form `Key: value`")
        if key.lower() in fields:
            raise ValueError(f"{key[:60]} appears twice: is a %% missing?")
        fields[key.lower()] = "" if value.lower() in ("none", "null") else value
    return fields


def _fill(content: bytes, closed: bool, draft: drafts.Draft) -> NotARun | None:
    fields = _fields(content)

    def get(key: str) -> str:
        return fields.get(key.lower(), "")

    end = drafts.required("EndTime", drafts.moment("EndTime", get("EndTime")))
    # APEL knows a job by its end, and has no submit time.
    draft.identify(get("LocalJobId"), get("Site"), get("MachineName") or get("SubmitHost"), end)
    if not closed:
        raise ValueError(UNENDED)
    start = drafts.required("StartTime", drafts.moment("StartTime", get("StartTime")))
    wall = drafts.required("WallDuration", drafts.whole("WallDuration", get("WallDuration")))
    if not start and not wall:
        return NotARun("never started")
    vo = get("FQAN").split("/")[1] if get("FQAN").startswith("/") else get("VO") or get("FQAN")
    draft.name(user=get("LocalUserId"), project=vo.partition(";")[0], partition=get("Queue"))
    draft.run(start, end, wall)
    draft.hold(
        drafts.whole("Processors", get("Processors")), None, drafts.whole("NodeCount", get("NodeCount"))
    )
    draft.used(drafts.whole("CpuDuration", get("CpuDuration")))
    benchmark, level = get("ServiceLevelType"), get("ServiceLevel")
    if level.startswith("{"):
        pairs = (pair.partition(":") for pair in level.strip("{}").split(","))
        levels = {key.strip().lower(): value for key, _, value in pairs}
        benchmark = next((name for name in ("hepscore23", "hepspec", "si2k") if name in levels), "")
        level = levels.get(benchmark, "")
    draft.scored(benchmark, drafts.number("ServiceLevel", level))
    return None
