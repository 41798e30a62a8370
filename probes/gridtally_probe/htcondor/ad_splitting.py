"""Cuts a stream into the text of single ads, with flat memory."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

CHUNK_BYTES = 256 * 1024
MAX_AD_BYTES = 4 * 1024 * 1024
TOO_LONG = f"the ad is over {MAX_AD_BYTES >> 20} MiB"

BANNER = re.compile(rb"\n(\*\*\*.{0,4096}+)(?=\n)")
BLANK_LINE = re.compile(rb"\n()[ \t\r]{0,4096}(?=\n)")
_MAX_TERMINATOR_BYTES = 4200
_STAR = ord("*")


class RawAd(Struct, frozen=True, gc=False):
    body: bytes
    """Starts with the line break before its first line."""
    banner: bytes
    line: int
    """The number of its first line."""
    end: int
    """The offset after the line that closes it; 0 if the stream ends first."""
    too_long: bool = False
    lines: int = 0
    """With the one that closes it."""


def _find_banners(buffer: bytes, start: int) -> Iterator[re.Match[bytes]]:
    """As `BANNER.finditer`, which stops at every line break. Stars are rare, and `find` is quick."""
    while (star := buffer.find(_STAR, start + 1)) >= 0:
        if not (match := BANNER.search(buffer, star - 1)):
            return
        yield match
        start = match.end()


def split_ads(
    chunks: Iterable[bytes], closer: re.Pattern[bytes], offset: int = 0, line: int = 1
) -> Iterator[RawAd]:
    """The chunks start at `offset` and `line` of their file, which is the start of an ad."""
    buffer = b"\n"
    offset -= 1
    searched = 0
    oversize: RawAd | None = None
    closers = _find_banners if closer is BANNER else closer.finditer
    for chunk in chunks:
        buffer += chunk
        start = 0
        for match in closers(buffer, searched):
            stop, after = match.span()
            body = buffer[start:stop]
            lines = stop - start - len(body.replace(b"\n", b"")) + 1  # Quicker than count.
            if oversize:
                lines_in_all = line + lines - oversize.line
                yield replace(oversize, banner=match[1], end=offset + after + 1, lines=lines_in_all)
                oversize = None
            else:
                yield RawAd(body, match[1], line, offset + after + 1, stop - start > MAX_AD_BYTES, lines)
            line += lines
            start = after
        if len(buffer) - start > MAX_AD_BYTES + _MAX_TERMINATOR_BYTES:
            oversize = oversize or RawAd(buffer[start : start + CHUNK_BYTES], b"", line, 0, True)
            line += buffer.count(b"\n", start, -_MAX_TERMINATOR_BYTES)
            start = len(buffer) - _MAX_TERMINATOR_BYTES
        buffer = buffer[start:]
        offset += start
        searched = max(0, len(buffer) - _MAX_TERMINATOR_BYTES)
    yield oversize or RawAd(buffer, b"", line, 0)


class ConvertedAd(NamedTuple):
    """An ad of another layout in the long form or, with a `fault`, as it was found."""

    text: str
    line: int
    fault: str = ""
    columns: frozenset[str] | None = None
    """Of a table, in lower case."""


def split_nested_ads(
    chunks: Iterable[bytes], landmark: re.Pattern[bytes], opening: bytes, filler: bytes
) -> Iterator[tuple[bytes, int]]:
    """Each ad and whatever lies between ads, stripped of `filler`, with the number of its first line.

    `landmark` matches up to the next opening or closing mark, which is its group. HTCondor starts each ad,
    and nothing else, in column 1, so an opening there also ends an ad that was cut off.
    """
    buffer, line = b"", 1
    start = scanned = depth = 0

    def cut(stop: int) -> Iterator[tuple[bytes, int]]:
        nonlocal start, line
        piece = buffer[start:stop]
        if content := piece.strip(filler):
            yield content, line + piece.count(b"\n", 0, piece.find(content[:1]))
        line += piece.count(b"\n")
        start = stop

    for chunk in chain(chunks, [b""]):
        buffer = buffer[start:] + chunk
        scanned -= start
        start = 0
        while (match := landmark.match(buffer, scanned)) and match[1]:
            at, scanned = match.span(1)
            if match[1] == opening:
                if depth == 0 or buffer[at - 1 : at] == b"\n":
                    yield from cut(at)
                    depth = 0
                depth += 1
            elif depth:
                depth -= 1
                if depth == 0:
                    yield from cut(scanned)
        if not chunk or len(buffer) - start > MAX_AD_BYTES:
            yield from cut(len(buffer))
            scanned = start
