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
from gridtally_probe.htcondor.json_ads import json_ads
from gridtally_probe.htcondor.records import RecordBuilder, SlotAttributes
from gridtally_probe.htcondor.truncated_ads import is_truncated
from gridtally_probe.htcondor.xml_ads import xml_ads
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
    """Also true of HTCondor output that cannot be charged, so that `read` can say what to use instead."""
    head = head.removeprefix(codecs.BOM_UTF8)
    if _NO_JOBS.fullmatch(head):
        return True
    if _JSON.match(head):
        return bool(_JOB_KEY.search(head))
    # Only the top counts, and no table with delimiters: a Slurm job's name can hold lines like these.
    top = _first_lines(head)
    if _SACCT.match(top):
        return False
    return bool(_LONG_FORM.search(top) or _XML.search(top) or _is_autoformat(top) or _describe_unusable(top))


def _first_lines(head: bytes) -> bytes:
    return b"\n".join(head[:HEAD_BYTES].lstrip().split(b"\n", TOP_LINES)[:TOP_LINES])


def _is_autoformat(top: bytes) -> bool:
    return not _LONG_FORM.search(top) and any(map(is_header, top.decode(errors="replace").split("\n")))


def _describe_unusable(head: bytes) -> str:
    if _ID.search(head) and b"Job" in (types := _MY_TYPE.findall(head) or [b"Job"]):
        return ""
    for what, pattern in _UNUSABLE_FORMATS.items():
        if re.search(pattern, head, re.MULTILINE):
            return what
    types = _MY_TYPE.findall(head)
    return f"{types[0].decode()} ads, not job ads" if types and b"Job" not in types else ""


def read(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Reading]:
    recorder = RecordBuilder(options, SlotAttributes(), ORIGIN_FILE)
    rest = iter(partial(stream.read, CHUNK_BYTES), b"")
    # Enough to hold the first banner, if the file has banners.
    start = b"".join(islice(rest, MAX_AD_BYTES // CHUNK_BYTES + 1)).removeprefix(codecs.BOM_UTF8)
    if what := _describe_unusable(start[:HEAD_BYTES]):
        raise InputError(f"{name}: this is {what}. {_ADVICE}.")
    if _NO_JOBS.fullmatch(start):
        return iter(())
    chunks = chain((start[at : at + CHUNK_BYTES] for at in range(0, len(start), CHUNK_BYTES)), rest)
    return recorder.parallel_jobs.completed(_read_any_format(recorder, start, chunks, name))


def _read_any_format(
    recorder: RecordBuilder, start: bytes, chunks: Iterable[bytes], name: str
) -> Iterator[Reading]:
    if _JSON.match(start):
        return _read_converted(recorder, json_ads(chunks), name)
    if _XML.search(top := _first_lines(start)):
        return _read_converted(recorder, xml_ads(chunks), name)
    if _is_autoformat(top):
        return _read_converted(recorder, autoformat_ads(chunks, name, recorder.names), name)
    if _FULL_BANNER.search(start) or (BANNER.search(start) and not BLANK_LINE.search(start)):
        return _read_history(recorder, chunks, name)
    return _read_long_form(recorder, chunks, name)


def _read_history(recorder: RecordBuilder, chunks: Iterable[bytes], name: str) -> Iterator[Reading]:
    for block in split_ads(chunks, BANNER):
        if not block.end and not block.too_long:
            body, _, last = block.body.rpartition(b"\n")
            if last.startswith(b"***") and re.search(rb"(CompletionDate = |CurrentTime=)-?\d", last):
                # Only the last line break is missing. The time in such a banner may be cut short.
                block = RawAd(body, last.partition(b"CurrentTime")[0], block.line, 1)
            elif block.body.strip():
                yield reject_truncated_ad(recorder, block, name)
                return
            else:
                return
        yield from read_raw_ad(recorder, block, name)


def _read_long_form(recorder: RecordBuilder, chunks: Iterable[bytes], name: str) -> Iterator[Reading]:
    before = ""
    for block in split_ads(chunks, BLANK_LINE):
        content = block.body.strip()
        if not content or (content.startswith((b"-- ", b"#")) and b"\n" not in content):
            continue  # condor_q names each schedd in a line of its own.
        text = block.body.decode(errors="replace")
        if is_truncated(text, recorder.pick, bool(block.end), before):
            yield reject_truncated_ad(recorder, block, name)
        else:
            yield from read_raw_ad(recorder, block, name)
            before = text


def _read_converted(recorder: RecordBuilder, ads: Iterable[ConvertedAd], name: str) -> Iterator[Reading]:
    for text, line, fault, columns in ads:
        if fault:
            yield reject_ad(recorder, text, f"{name}:{line}", fault)
        else:
            ad = Ad(text, recorder.pick)
            ad.columns = columns
            yield read_ad(recorder, ad, "", f"{name}:{line}")
