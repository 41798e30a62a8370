"""Reads HTCondor's history, epoch and per-job files, and what -long, -json, -xml and -af:h print."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from gridtally_probe.errors import InputError
from gridtally_probe.htcondor.ad_reader import read_ad, read_raw_ad, reject_ad, reject_truncated_ad, reread
from gridtally_probe.htcondor.ad_splitting import (
    BANNER,
    BLANK_LINE,
    CHUNK_BYTES,
    MAX_AD_BYTES,
    ConvertedAd,
    RawAd,
    split_ads,
)
from gridtally_probe.htcondor.autoformat_ads import autoformat_ads, is_header
from gridtally_probe.htcondor.classad import Ad
from gridtally_probe.htcondor.json_xml_ads import json_ads, xml_ads
from gridtally_probe.htcondor.records import RecordBuilder, SlotAttributes
from gridtally_probe.htcondor.truncated_ads import is_truncated
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.wire.usage_pb2 import ORIGIN_FILE

__all__ = ["read", "recognises", "reread"]

HEAD_BYTES = 64 * 1024
TOP_LINES = 6
_ADVICE = "Use `condor_history -long` for ended jobs, or `condor_q -allusers -long` for running ones"
_LONG_FORM = re.compile(rb"^\w+ = \S.*\n\w+ = \S|^\*\*\* .*ClusterId", re.MULTILINE)
_NO_JOBS = re.compile(rb"\s*+(?:All queues are empty|\[\s*+\])\s*+")
_FULL_BANNER = re.compile(rb"\n\*\*\* .{0,100}ClusterId")
_SACCT = re.compile(rb"(?:[^\n=|]*+\|){2}")
_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"')
_XML = re.compile(rb"^\s*(?:<\?xml[^>]*>\s*)?(?:<!DOCTYPE classads|<classads\b|<c>)", re.MULTILINE)
_JOB_KEY = re.compile(
    rb'"(?:ClusterId|GlobalJobId|MyType|JobStatus|AcctGroup|CondorVersion)"\s*:', re.IGNORECASE
)
_MY_TYPE = re.compile(rb'(?:^MyType = "|"MyType": ?"|"MyType"><s>)(\w+)["<]', re.MULTILINE | re.IGNORECASE)
_ID = re.compile(rb'(?:^|")(?:ClusterId|GlobalJobId|QDate|JobStatus)"? *[=:>]', re.MULTILINE | re.IGNORECASE)
_UNUSABLE_FORMATS = {
    "a table of jobs, without their sizes and times": rb"^ *(?:ID +OWNER +SUBMITTED|OWNER +BATCH_NAME)",
    "a table of slots, not of jobs": rb"^Name +OpSys +Arch",
    "the output of condor_userprio, which lists no jobs": rb"^Last Priority Update:|^Priority\d* = .*\n",
    "a job event log": rb"\A\d{3} \(\d+\.\d+\.\d+\) ",
}


def recognises(head: bytes, options: ReadOptions) -> bool:
    """Tells whether a file comes from HTCondor. That includes unusable output, which `read` explains."""
    head = head.removeprefix(codecs.BOM_UTF8)
    if _NO_JOBS.fullmatch(head):
        return True
    if _JSON.match(head):
        return bool(_JOB_KEY.search(head))
    # A Slurm job's name can imitate an ad, so only the first lines count, and never a table with | in it.
    first_lines = _first_lines(head)
    if _SACCT.match(first_lines):
        return False
    return bool(
        _LONG_FORM.search(first_lines)
        or _XML.search(first_lines)
        or _is_autoformat(first_lines)
        or _describe_unusable(first_lines)
    )


def _first_lines(head: bytes) -> bytes:
    return b"\n".join(head[:HEAD_BYTES].lstrip().split(b"\n", TOP_LINES)[:TOP_LINES])


def _is_autoformat(first_lines: bytes) -> bool:
    return not _LONG_FORM.search(first_lines) and any(
        map(is_header, first_lines.decode(errors="replace").split("\n"))
    )


def _describe_unusable(head: bytes) -> str:
    if _ID.search(head) and b"Job" in (types := _MY_TYPE.findall(head) or [b"Job"]):
        return ""
    for description, pattern in _UNUSABLE_FORMATS.items():
        if re.search(pattern, head, re.MULTILINE):
            return description
    types = _MY_TYPE.findall(head)
    return f"{types[0].decode()} ads, not job ads" if types and b"Job" not in types else ""


def read(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Reading]:
    builder = RecordBuilder(options, SlotAttributes(), ORIGIN_FILE)
    later_chunks = iter(partial(stream.read, CHUNK_BYTES), b"")
    # This is enough to hold the first banner, if the file has banners.
    head = b"".join(islice(later_chunks, MAX_AD_BYTES // CHUNK_BYTES + 1)).removeprefix(codecs.BOM_UTF8)
    if description := _describe_unusable(head[:HEAD_BYTES]):
        raise InputError(f"{name}: this is {description}. {_ADVICE}.")
    if _NO_JOBS.fullmatch(head):
        return iter(())
    chunks = chain(
        (head[offset : offset + CHUNK_BYTES] for offset in range(0, len(head), CHUNK_BYTES)), later_chunks
    )
    if _JSON.match(head):
        readings = _read_converted(builder, json_ads(chunks), name)
    elif _XML.search(first_lines := _first_lines(head)):
        readings = _read_converted(builder, xml_ads(chunks), name)
    elif _is_autoformat(first_lines):
        readings = _read_converted(builder, autoformat_ads(chunks, name, builder.attribute_names), name)
    elif _FULL_BANNER.search(head) or (BANNER.search(head) and not BLANK_LINE.search(head)):
        readings = _read_history(builder, chunks, name)
    else:
        readings = _read_long_form(builder, chunks, name)
    return builder.parallel_jobs.with_final_sizes(readings)


def _read_history(builder: RecordBuilder, chunks: Iterable[bytes], name: str) -> Iterator[Reading]:
    for raw_ad in split_ads(chunks, BANNER):
        if not raw_ad.end and not raw_ad.too_long:
            body, _, last_line = raw_ad.body.rpartition(b"\n")
            if last_line.startswith(b"***") and re.search(
                rb"(CompletionDate = |CurrentTime=)-?\d", last_line
            ):
                # Only the last line break is missing. The time in such a banner may be cut short.
                raw_ad = RawAd(body, last_line.partition(b"CurrentTime")[0], raw_ad.line, 1)
            elif raw_ad.body.strip():
                yield reject_truncated_ad(builder, raw_ad, name)
                return
            else:
                return
        yield from read_raw_ad(builder, raw_ad, name)


def _read_long_form(builder: RecordBuilder, chunks: Iterable[bytes], name: str) -> Iterator[Reading]:
    previous_ad = ""
    for raw_ad in split_ads(chunks, BLANK_LINE):
        content = raw_ad.body.strip()
        if not content or (content.startswith((b"-- ", b"#")) and b"\n" not in content):
            continue  # condor_q names each schedd in a line of its own.
        text = raw_ad.body.decode(errors="replace")
        if is_truncated(text, builder.attribute_pattern, bool(raw_ad.end), previous_ad):
            yield reject_truncated_ad(builder, raw_ad, name)
        else:
            yield from read_raw_ad(builder, raw_ad, name)
            previous_ad = text


def _read_converted(builder: RecordBuilder, ads: Iterable[ConvertedAd], name: str) -> Iterator[Reading]:
    for text, line, fault, columns in ads:
        if fault:
            yield reject_ad(builder, text, f"{name}:{line}", fault)
        else:
            ad = Ad(text, builder.attribute_pattern)
            ad.exported = columns
            yield read_ad(builder, ad, "", f"{name}:{line}")
