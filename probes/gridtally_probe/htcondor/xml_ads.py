"""Ads as `-xml` prints them, turned into the long form.

The parser is given one <c> element at a time, and never the document's DOCTYPE. So no entity can be
declared, and nothing outside the file is read.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from xml.etree import ElementTree as ET

from gridtally_probe.htcondor.ad_splitting import MAX_AD_BYTES, TOO_LONG, ConvertedAd, split_nested_ads
from gridtally_probe.htcondor.classad import quote_string

MAX_TAGS = 50_000
"""In one ad, whatever their nesting."""

_AD_TAG = re.compile(rb"(?:[^<]++|<(?!/?c>))*+(</?c>|\Z)")
_OF_AN_AD = re.compile(rb"<[ac](?:[\s>]|\Z)")
_ESCAPE = re.compile(rb'\\([0-3][0-7]{2}|[\\"nt])')
_ESCAPED = {b"\\": b"\\", b'"': b'"', b"n": b"\n", b"t": b"\t"}


def xml_ads(chunks: Iterable[bytes]) -> Iterator[ConvertedAd]:
    is_unclosed, line = False, 1
    for content, line in split_nested_ads(chunks, _AD_TAG, b"<c>", b" \t\r\n"):
        if _OF_AN_AD.search(content):
            yield (ad := _long_form(content, line))
            is_unclosed &= not ad.fault
        else:  # The head or the foot of a document, or both where two were joined.
            is_unclosed = content.rfind(b"<classads") > content.rfind(b"</classads>") or (
                is_unclosed and b"</classads>" not in content
            )
    if is_unclosed:
        yield ConvertedAd("", line, "the file is cut off before </classads>, so jobs may be missing")


def _long_form(content: bytes, line: int) -> ConvertedAd:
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
    lines = (f"\n{name} = {_value(value)}" for name, value in named if name.isidentifier())
    return ConvertedAd("".join(lines), line)


def _value(value: ET.Element) -> str:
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
