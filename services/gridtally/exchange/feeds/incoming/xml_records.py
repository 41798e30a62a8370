"""Cuts XML of any length into records and parses them one by one, so a damaged one costs no other.

No DTD reaches the parser, so there is no entity to expand. Prefixes are dropped, not resolved: records
taken from a Gratia collector's archive use `urwg:` without declaring it.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from gridtally.exchange.feeds.incoming.drafts import MAX_RECORD_BYTES, TOO_LARGE
from gridtally_probe.errors import InputError

MAX_DEPTH = 20
JOBS = (b"JobUsageRecord", b"UsageRecord")
SUMMARY = b"SummaryRecord"
NOT_JOBS = (
    *(b"ProbeDetails", b"Subcluster", b"ComputeElement", b"ComputeElementRecord"),
    *(b"StorageElement", b"StorageElementRecord", b"StorageUsageRecord"),
)
ENVELOPES = (b"RecordEnvelope", b"UsageRecords")

_NAMES = b"|".join((*JOBS, *NOT_JOBS, SUMMARY, *ENVELOPES))
_TAG = rb"<(?P<end>/?)(?:[\w.-]{1,40}:)?(?P<name>%s)(?=[\s/>])[^<>]{0,8192}>" % _NAMES
_LANDMARK = re.compile(rb"<!--|<!\[CDATA\[|<\?|<!(?i:DOCTYPE|ENTITY)|" + _TAG)
_ENDINGS = {b"<!--": b"-->", b"<![CDATA[": b"]]>", b"<?": b"?>"}
_ENCODING = re.compile(rb"<\?xml[^>]{0,200}encoding\s*=\s*[\"']([\w-]{1,40})")


class XmlRecord(NamedTuple):
    line: int
    name: bytes
    content: bytes
    encoding: str | None


def has_records(head: bytes) -> bool:
    return bool(re.match(rb"(?:\xef\xbb\xbf)?\s*<", head) and re.search(_TAG + rb"|<!ENTITY", head))


def split_records(stream: BinaryIO, name: str) -> Iterator[XmlRecord]:
    text, at, line, envelopes = b"", 0, 1, 0
    encoding: str | None = None
    while True:
        if len(text) - at <= MAX_RECORD_BYTES and (more := stream.read(2 * MAX_RECORD_BYTES)):
            text, at = text[at:] + more, 0
            continue
        place = f"{name}:{line}"
        tag = _next_tag(text, at, place)
        if not tag:
            break
        if declared := _ENCODING.search(text, at, tag.start()):
            encoding = declared[1].decode()
        line += text.count(b"\n", at, tag.start())
        end = tag.end()
        if tag["name"] in ENVELOPES:
            envelopes += -1 if tag["end"] else not tag[0].endswith(b"/>")
        else:
            if not tag["end"] and not tag[0].endswith(b"/>"):
                end = _end_of(tag, text, f"{name}:{line}")
            # A closing tag alone means that the opening one is damaged: what lies before it is the record.
            yield XmlRecord(line, tag["name"], text[at if tag["end"] else tag.start() : end], encoding)
        line += text.count(b"\n", tag.start(), end)
        at = end
    if envelopes > 0:
        raise InputError(f"{name}:{line}: the XML ends before its envelope is closed: is it cut short?")


def _end_of(opening: re.Match[bytes], text: bytes, place: str) -> int:
    tag = _next_tag(text, opening.end(), place)
    # Gratia's storage records hold elements with the names of other records.
    while tag and tag["name"] not in (opening["name"], *JOBS, *ENVELOPES):
        tag = _next_tag(text, tag.end(), place, opening.end())
    if not tag:
        return len(text)
    return tag.end() if tag["end"] and tag["name"] == opening["name"] else tag.start()


def _next_tag(text: bytes, at: int, place: str, since: int | None = None) -> re.Match[bytes] | None:
    limit = (at if since is None else since) + MAX_RECORD_BYTES
    while match := _LANDMARK.search(text, at, limit):
        if match["name"]:
            return match
        if match[0] not in _ENDINGS:
            raise InputError(
                f"{place}: XML with a DOCTYPE or entities is refused; usage records need neither"
            )
        at = text.find(_ENDINGS[match[0]], match.end(), limit)
        if at < 0:
            raise InputError(
                f"{place}: {match[0].decode()} is not closed within {MAX_RECORD_BYTES >> 20} MiB"
            )
    if len(text) > limit:
        raise InputError(f"{place}: {TOO_LARGE}, or that much XML holds no usage record")
    return None


def parse_record(record: XmlRecord, place: str) -> Element:
    """Parses one record, with its names in lower case. Raises ValueError if it is damaged."""
    builder, depth = TreeBuilder(), 0

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise InputError(f"{place}: the XML is nested more than {MAX_DEPTH} deep")
        builder.start(_local(name), {_local(key): value for key, value in attributes.items()})

    def end(name: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(_local(name))

    parser = expat.ParserCreate(record.encoding)
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(record.content, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"not well-formed XML: {error} of the record") from None
    return builder.close()


def _local(name: str) -> str:
    return name.rpartition(":")[2].lower()
