"""Cuts a stream into the text of single ads, with flat memory."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

CHUNK_BYTES = 256 * 1024
MAX_AD_BYTES = 4 * 1024 * 1024
TOO_LONG = f"the ad is over {MAX_AD_BYTES >> 20} MiB"

BANNER = re.compile(rb"\n(\*\*\*.{0,4096}+)(?=\n)")
BLANK_LINE = re.compile(rb"\n()[ \t\r]{0,4096}(?=\n)")
_LONGEST_END = 4200
_STAR = ord("*")


class Block(Struct, frozen=True, gc=False):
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


def _banners(buffer: bytes, start: int) -> Iterator[re.Match[bytes]]:
    """As `BANNER.finditer`, which stops at every line break. Stars are rare, and `find` is quick."""
    while (star := buffer.find(_STAR, start + 1)) >= 0:
        if not (match := BANNER.search(buffer, star - 1)):
            return
        yield match
        start = match.end()


def blocks(
    chunks: Iterable[bytes], closer: re.Pattern[bytes], offset: int = 0, line: int = 1
) -> Iterator[Block]:
    """The chunks start at `offset` and `line` of their file, which is the start of an ad."""
    buffer = b"\n"
    offset -= 1
    searched = 0
    oversize: Block | None = None
    closers = _banners if closer is BANNER else closer.finditer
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
                yield Block(body, match[1], line, offset + after + 1, stop - start > MAX_AD_BYTES, lines)
            line += lines
            start = after
        if len(buffer) - start > MAX_AD_BYTES + _LONGEST_END:
            oversize = oversize or Block(buffer[start : start + CHUNK_BYTES], b"", line, 0, True)
            line += buffer.count(b"\n", start, -_LONGEST_END)
            start = len(buffer) - _LONGEST_END
        buffer = buffer[start:]
        offset += start
        searched = max(0, len(buffer) - _LONGEST_END)
    yield oversize or Block(buffer, b"", line, 0)
