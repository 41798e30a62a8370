"""Ads as `-json` and `-jsonl` print them, turned into the long form."""

import json
import re
from collections.abc import Iterable, Iterator

from gridtally_probe.htcondor.ads import quoted
from gridtally_probe.htcondor.blocks import MAX_AD_BYTES, TOO_LONG
from gridtally_probe.htcondor.nesting import Converted, top_level

# A string never spans lines, so a damaged one cannot swallow the next ad.
_BRACE = re.compile(rb'(?:[^"{}]++|"(?:[^"\\\n]++|\\.)*+"?)*+([{}]|\Z)')


def json_ads(chunks: Iterable[bytes]) -> Iterator[Converted]:
    """Each object in turn, however it is indented."""
    for content, line in top_level(chunks, _BRACE, b"{", b"[], \t\r\n"):
        yield _long_form(content, line)


def _long_form(content: bytes, line: int) -> Converted:
    text = content.decode(errors="replace")
    if len(content) > MAX_AD_BYTES:
        return Converted(text, line, TOO_LONG)
    try:
        ad = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        return Converted(text, line, f"the ad is cut off, or is not JSON: {error}")
    if not isinstance(ad, dict):
        return Converted(text, line, "this is not a job ad")
    lines = (f"\n{name} = {_value(value)}" for name, value in ad.items() if name.isidentifier())
    return Converted("".join(lines).encode(errors="replace").decode(), line)


def _value(value: object) -> str:
    if not isinstance(value, str):
        return "undefined" if value is None or isinstance(value, list | dict) else str(value)
    if value.startswith("/Expr(") and value.endswith(")/"):
        return value[6:-2].replace("\n", "\\n")
    return quoted(value)
