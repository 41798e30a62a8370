"""Cuts JSON or XML into its top-level ads before any is parsed, so that a damaged one spoils no other."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from gridtally_probe.htcondor.blocks import MAX_AD_BYTES


class Converted(NamedTuple):
    """An ad of another layout in the long form or, with a `fault`, as it was found."""

    text: str
    line: int
    fault: str = ""
    columns: frozenset[str] | None = None
    """Of a table, in lower case."""


def top_level(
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
