"""Ads as `-json` and `-jsonl` print them, turned into the long form."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gridtally_probe.htcondor.blocks import MAX_AD_BYTES

# A string never spans lines, so a damaged one cannot swallow the next ad.
_BRACE = re.compile(rb'(?:[^"{}]++|"(?:[^"\\\n]++|\\.)*+"?)*+([{}]|\Z)')
_FILLER = b"[], \t\r\n"


class JsonAd(NamedTuple):
    text: str
    line: int
    fault: str = ""


def json_ads(chunks: Iterable[bytes]) -> Iterator[JsonAd]:
    """Each object in turn, however it is indented. HTCondor starts each ad, and nothing else, in column 1."""
    buffer, line = b"", 1
    start = scanned = depth = 0

    def cut(stop: int) -> Iterator[JsonAd]:
        nonlocal start, line
        piece = buffer[start:stop]
        if content := piece.strip(_FILLER):
            yield _long_form(content, line + piece.count(b"\n", 0, piece.find(content[:1])))
        line += piece.count(b"\n")
        start = stop

    for chunk in _ended(chunks):
        buffer = buffer[start:] + chunk
        scanned -= start
        start = 0
        while (match := _BRACE.match(buffer, scanned)) and match[1]:
            scanned = match.end()
            if match[1] == b"{":
                if depth == 0 or buffer[scanned - 2 : scanned - 1] == b"\n":
                    yield from cut(scanned - 1)
                    depth = 0
                depth += 1
            elif depth:
                depth -= 1
                if depth == 0:
                    yield from cut(scanned)
        if not chunk or len(buffer) - start > MAX_AD_BYTES:
            yield from cut(len(buffer))
            scanned = start


def _ended(chunks: Iterable[bytes]) -> Iterator[bytes]:
    yield from chunks
    yield b""


def _long_form(content: bytes, line: int) -> JsonAd:
    text = content.decode(errors="replace")
    if len(content) > MAX_AD_BYTES:
        return JsonAd(text, line, f"the ad is over {MAX_AD_BYTES >> 20} MiB")
    try:
        ad = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        return JsonAd(text, line, f"the ad is cut off, or is not JSON: {error}")
    if not isinstance(ad, dict):
        return JsonAd(text, line, "this is not a job ad")
    lines = (f"\n{name} = {_value(value)}" for name, value in ad.items() if name.isidentifier())
    return JsonAd("".join(lines).encode(errors="replace").decode(), line)


def _value(value: object) -> str:
    if not isinstance(value, str):
        return "undefined" if value is None or isinstance(value, list | dict) else str(value)
    value = value.replace("\n", "\\n")
    if value.startswith("/Expr(") and value.endswith(")/"):
        return value[6:-2]
    return '"' + value.replace('"', '\\"') + '"'
