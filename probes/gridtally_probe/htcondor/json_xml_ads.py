"""Converts the ads that `-json`, `-jsonl` and `-xml` print into the long form.

The XML parser is given one <c> element at a time, and never the document's DOCTYPE. So no entity can be
declared, and nothing outside the file is read.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from xml.etree import ElementTree as ET

from gridtally_probe.htcondor.ad_splitting import MAX_AD_BYTES, TOO_LONG, ConvertedAd, split_nested_ads
from gridtally_probe.htcondor.classad import quote_string

# A string never spans lines, so a damaged one cannot swallow the next ad.
_BRACE = re.compile(rb'(?:[^"{}]++|"(?:[^"\\\n]++|\\.)*+"?)*+([{}]|\Z)')


def json_ads(chunks: Iterable[bytes]) -> Iterator[ConvertedAd]:
    for content, line in split_nested_ads(chunks, _BRACE, b"{", b"[], \t\r\n"):
        yield _json_to_long_form(content, line)


def _json_to_long_form(content: bytes, line: int) -> ConvertedAd:
    text = content.decode(errors="replace")
    if len(content) > MAX_AD_BYTES:
        return ConvertedAd(text, line, TOO_LONG)
    try:
        ad = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        return ConvertedAd(text, line, f"the ad is cut off, or is not JSON: {error}")
    if not isinstance(ad, dict):
        return ConvertedAd(text, line, "this is not a job ad")
    lines = (f"\n{name} = {_json_value(value)}" for name, value in ad.items() if name.isidentifier())
    return ConvertedAd("".join(lines).encode(errors="replace").decode(), line)


def _json_value(value: object) -> str:
    if not isinstance(value, str):
        return "undefined" if value is None or isinstance(value, list | dict) else str(value)
    if value.startswith("/Expr(") and value.endswith(")/"):
        return value[6:-2].replace("\n", "\\n")
    return quote_string(value)


MAX_TAGS = 50_000
"""One ad may have at most this many XML tags, however they are nested."""

_AD_TAG = re.compile(rb"(?:[^<]++|<(?!/?c>))*+(</?c>|\Z)")
_AD_OR_ATTRIBUTE_TAG = re.compile(rb"<[ac](?:[\s>]|\Z)")
_ESCAPE = re.compile(rb'\\([0-3][0-7]{2}|[\\"nt])')
_ESCAPED = {b"\\": b"\\", b'"': b'"', b"n": b"\n", b"t": b"\t"}


def xml_ads(chunks: Iterable[bytes]) -> Iterator[ConvertedAd]:
    is_unclosed, line = False, 1
    for content, line in split_nested_ads(chunks, _AD_TAG, b"<c>", b" \t\r\n"):
        if _AD_OR_ATTRIBUTE_TAG.search(content):
            yield (ad := _xml_to_long_form(content, line))
            is_unclosed &= not ad.fault
        else:  # This is a document's start or end, or both if two documents were concatenated.
            is_unclosed = content.rfind(b"<classads") > content.rfind(b"</classads>") or (
                is_unclosed and b"</classads>" not in content
            )
    if is_unclosed:
        yield ConvertedAd("", line, "the file is cut off before </classads>, so jobs may be missing")


def _xml_to_long_form(content: bytes, line: int) -> ConvertedAd:
    text = content.decode(errors="replace")
    if len(content) > MAX_AD_BYTES:
        return ConvertedAd(text, line, TOO_LONG)
    if text.count("<") > MAX_TAGS:
        return ConvertedAd(text, line, f"the ad has over {MAX_TAGS:,} tags")
    if not text.startswith("<c>"):
        return ConvertedAd(text, line, "the start of the ad is cut off")
    try:
        ad = ET.fromstring(text)
    except ET.ParseError as error:
        return ConvertedAd(text, line, f"the ad is cut off, or is not XML: {error}")
    named = ((attribute.get("n", ""), attribute[0]) for attribute in ad if len(attribute))
    lines = (f"\n{name} = {_xml_value(value)}" for name, value in named if name.isidentifier())
    return ConvertedAd("".join(lines), line)


def _xml_value(value: ET.Element) -> str:
    text = value.text or ""
    if value.tag == "s":
        # Bytes outside ASCII come as octal escapes.
        return quote_string(_ESCAPE.sub(_unescaped, text.encode()).decode(errors="replace"))
    if value.tag == "b":
        return "true" if value.get("v", "").lower().startswith("t") else "false"
    if value.tag == "r":
        with suppress(ValueError):
            return repr(float(text))
    return text.strip().replace("\n", " ") if value.tag in ("i", "r", "e") else "undefined"


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return _ESCAPED.get(escape[1]) or bytes([int(escape[1], 8)])
