"""Ads as `-json` and `-jsonl` print them, turned into the long form."""

import json
import re
from collections.abc import Iterable, Iterator

from gridtally_probe.htcondor.ad_splitting import MAX_AD_BYTES, TOO_LONG, ConvertedAd, split_nested_ads
from gridtally_probe.htcondor.classad import quote_string

# A string never spans lines, so a damaged one cannot swallow the next ad.
_BRACE = re.compile(rb'(?:[^"{}]++|"(?:[^"\\\n]++|\\.)*+"?)*+([{}]|\Z)')


def json_ads(chunks: Iterable[bytes]) -> Iterator[ConvertedAd]:
    """Each object in turn, however it is indented."""
    for content, line in split_nested_ads(chunks, _BRACE, b"{", b"[], \t\r\n"):
        yield _long_form(content, line)


def _long_form(content: bytes, line: int) -> ConvertedAd:
    text = content.decode(errors="replace")
    if len(content) > MAX_AD_BYTES:
        return ConvertedAd(text, line, TOO_LONG)
    try:
        ad = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        return ConvertedAd(text, line, f"the ad is cut off, or is not JSON: {error}")
    if not isinstance(ad, dict):
        return ConvertedAd(text, line, "this is not a job ad")
    lines = (f"\n{name} = {_value(value)}" for name, value in ad.items() if name.isidentifier())
    return ConvertedAd("".join(lines).encode(errors="replace").decode(), line)


def _value(value: object) -> str:
    if not isinstance(value, str):
        return "undefined" if value is None or isinstance(value, list | dict) else str(value)
    if value.startswith("/Expr(") and value.endswith(")/"):
        return value[6:-2].replace("\n", "\\n")
    return quote_string(value)
