"""Bytes to lines, and what is set aside from them."""

import codecs
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from gridtally_probe.reading import RECORDLESS_FORMAT, ReadOptions
from gridtally_probe.wire.usage_pb2 import Reject

MAX_LINE_LENGTH = 1 << 20
"""Characters. The rest of a longer line is skipped, and its row set aside."""
MAX_REJECT_BYTES = 1 << 17
"""Bytes of a row that a reject keeps."""
MAX_BANNER_LINES = 200
"""A file's data must begin within this many lines."""


class UnterminatedLine(str):
    """A last line with no line end, which may have been cut short."""


def decode_chunks(chunks: Iterable[bytes], errors: str = "replace") -> Iterator[str]:
    return codecs.iterdecode(chunks, "utf-8-sig", errors)


def split_lines(chunks: Iterable[bytes], ending: str = "\n", errors: str = "replace") -> Iterator[str]:
    """A lone CR does not end a line: job names can hold one."""
    rest = ""
    for text in decode_chunks(chunks, errors):
        if len(rest) > MAX_LINE_LENGTH:
            if ending not in text:
                continue
            text = text[text.index(ending) :]
        text = rest + text
        *whole, rest = (text.replace("\r\n", "\n") if "\r" in text else text).split(ending)
        yield from whole
    if rest:
        yield UnterminatedLine(rest)


def make_reject(
    content: str, content_format: str, place: str, reason: str, options: ReadOptions, **context: str
) -> Reject:
    context["timezone"] = getattr(options.timezone, "key", None) or str(options.timezone)
    if options.cluster:
        context["cluster"] = options.cluster
    kept = content.encode(errors="replace")
    if len(kept) > MAX_REJECT_BYTES:
        context["shortened"] = "yes"
    return Reject(
        site=options.site,
        cluster=options.cluster or "default",
        place=place.encode(errors="replace").decode(),
        reason=reason,
        content=kept[:MAX_REJECT_BYTES],
        content_format=content_format,
        context=context,
        format_version=RECORDLESS_FORMAT,
    )


def options_from_reject(stored: Reject) -> ReadOptions:
    """Raises KeyError or ValueError for a time zone that this host does not know."""
    name = stored.context.get("timezone", "UTC")
    if name.startswith(("UTC+", "UTC-")):
        zone = datetime.strptime(name[3:], "%z").tzinfo or UTC
    else:
        zone = ZoneInfo(name)
    return ReadOptions(site=stored.site, timezone=zone, cluster=stored.context.get("cluster"))
