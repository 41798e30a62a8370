"""Splits Slurm's output into lines, and makes rejects from the lines that cannot be read."""

import codecs
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from gridtally_probe.reading import RECORDLESS_FORMAT, ReadOptions
from gridtally_probe.wire.usage_pb2 import Reject

MAX_LINE_LENGTH = 1 << 20
"""A line with more characters than this is truncated, and its row is rejected."""
MAX_REJECT_BYTES = 1 << 17
MAX_BANNER_LINES = 200
"""A file's data must begin within this many lines."""


class UnterminatedLine(str):
    """Marks a file's last line when it has no line end, and so may be truncated."""


def decode_chunks(chunks: Iterable[bytes], errors: str = "replace") -> Iterator[str]:
    return codecs.iterdecode(chunks, "utf-8-sig", errors)


def split_lines(chunks: Iterable[bytes], ending: str = "\n", errors: str = "replace") -> Iterator[str]:
    """Yields the lines of a stream. A lone CR does not end a line, because a job's name can hold one."""
    partial_line = ""
    for text in decode_chunks(chunks, errors):
        if len(partial_line) > MAX_LINE_LENGTH:
            if ending not in text:
                continue
            text = text[text.index(ending) :]
        text = partial_line + text
        *complete_lines, partial_line = (text.replace("\r\n", "\n") if "\r" in text else text).split(ending)
        yield from complete_lines
    if partial_line:
        yield UnterminatedLine(partial_line)


def make_reject(
    content: str, content_format: str, place: str, reason: str, options: ReadOptions, **context: str
) -> Reject:
    context["timezone"] = getattr(options.timezone, "key", None) or str(options.timezone)
    if options.cluster:
        context["cluster"] = options.cluster
    encoded = content.encode(errors="replace")
    if len(encoded) > MAX_REJECT_BYTES:
        context["shortened"] = "yes"
    return Reject(
        site=options.site,
        cluster=options.cluster or "default",
        place=place.encode(errors="replace").decode(),
        reason=reason,
        content=encoded[:MAX_REJECT_BYTES],
        content_format=content_format,
        context=context,
        format_version=RECORDLESS_FORMAT,
    )


def options_from_reject(reject: Reject) -> ReadOptions:
    """Restores the options that a reject was read with. An unknown zone raises KeyError or ValueError."""
    name = reject.context.get("timezone", "UTC")
    if name.startswith(("UTC+", "UTC-")):
        zone = datetime.strptime(name[3:], "%z").tzinfo or UTC
    else:
        zone = ZoneInfo(name)
    return ReadOptions(site=reject.site, timezone=zone, cluster=reject.context.get("cluster"))
