"""Splits a stream into single ads before any is parsed, so that a damaged ad does not spoil the others."""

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
    """Holds the unparsed bytes of one ad, and its position in the file."""

    body: bytes
    """The body starts with the line break before the ad's first line."""
    banner: bytes
    line: int
    """The ad begins on this line of the file."""
    end: int
    """This is the offset after the banner or empty line that ends the ad, or 0 if the stream ends first."""
    too_long: bool = False
    line_count: int = 0
    """The count includes the line that ends the ad."""


def _find_banners(buffer: bytes, start: int) -> Iterator[re.Match[bytes]]:
    """Does the same as `BANNER.finditer`, but faster, by jumping from star to star."""
    while (star := buffer.find(_STAR, start + 1)) >= 0:
        if not (match := BANNER.search(buffer, star - 1)):
            return
        yield match
        start = match.end()


def split_ads(
    chunks: Iterable[bytes], terminator: re.Pattern[bytes], offset: int = 0, line: int = 1
) -> Iterator[RawAd]:
    """Splits long-form ads at each `terminator`. The chunks start at `offset` and `line` of the file."""
    buffer = b"\n"
    offset -= 1
    searched = 0
    oversize_ad: RawAd | None = None
    find_terminators = _find_banners if terminator is BANNER else terminator.finditer
    for chunk in chunks:
        buffer += chunk
        start = 0
        for match in find_terminators(buffer, searched):
            stop, after = match.span()
            body = buffer[start:stop]
            line_count = stop - start - len(body.replace(b"\n", b"")) + 1  # This is quicker than bytes.count.
            if oversize_ad:
                total_lines = line + line_count - oversize_ad.line
                yield replace(oversize_ad, banner=match[1], end=offset + after + 1, line_count=total_lines)
                oversize_ad = None
            else:
                yield RawAd(body, match[1], line, offset + after + 1, stop - start > MAX_AD_BYTES, line_count)
            line += line_count
            start = after
        if len(buffer) - start > MAX_AD_BYTES + _MAX_TERMINATOR_BYTES:
            oversize_ad = oversize_ad or RawAd(buffer[start : start + CHUNK_BYTES], b"", line, 0, True)
            line += buffer.count(b"\n", start, -_MAX_TERMINATOR_BYTES)
            start = len(buffer) - _MAX_TERMINATOR_BYTES
        buffer = buffer[start:]
        offset += start
        searched = max(0, len(buffer) - _MAX_TERMINATOR_BYTES)
    yield oversize_ad or RawAd(buffer, b"", line, 0)


class ConvertedAd(NamedTuple):
    """Holds a JSON, XML or table ad converted to the long form. If `fault` is set, conversion failed."""

    text: str
    line: int
    fault: str = ""
    columns: frozenset[str] | None = None
    """If the ad is a row of a table, these are the table's columns in lower case."""


def split_nested_ads(
    chunks: Iterable[bytes], bracket_pattern: re.Pattern[bytes], opening: bytes, filler: bytes
) -> Iterator[tuple[bytes, int]]:
    """Splits JSON or XML. Yields each ad, or text between ads, with its line number and without `filler`.

    `bracket_pattern` matches up to the next opening or closing bracket, and captures it. HTCondor starts only
    ads in column 1, so an opening bracket there also ends a truncated ad.
    """
    buffer, line = b"", 1
    start = scanned = depth = 0

    def take_until(stop: int) -> Iterator[tuple[bytes, int]]:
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
        while (match := bracket_pattern.match(buffer, scanned)) and match[1]:
            bracket_start, scanned = match.span(1)
            if match[1] == opening:
                if depth == 0 or buffer[bracket_start - 1 : bracket_start] == b"\n":
                    yield from take_until(bracket_start)
                    depth = 0
                depth += 1
            elif depth:
                depth -= 1
                if depth == 0:
                    yield from take_until(scanned)
        if not chunk or len(buffer) - start > MAX_AD_BYTES:
            yield from take_until(len(buffer))
            scanned = start
