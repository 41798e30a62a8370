"""Reads HTCondor's history, epoch and per-job files, and what -long, -json, -xml and -af:h print."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from gridtally_probe.errors import InputError
from gridtally_probe.htcondor import cuts
from gridtally_probe.htcondor.ads import Ad
from gridtally_probe.htcondor.blocks import BANNER, BLANK_LINE, CHUNK_BYTES, MAX_AD_BYTES, Block, blocks
from gridtally_probe.htcondor.json_ads import json_ads
from gridtally_probe.htcondor.nesting import Converted
from gridtally_probe.htcondor.reader import cut_off, reading, readings, reread, set_aside
from gridtally_probe.htcondor.records import Recorder, SlotNames
from gridtally_probe.htcondor.table_ads import is_header, table_ads
from gridtally_probe.htcondor.xml_ads import xml_ads
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.wire.usage_pb2 import ORIGIN_FILE

__all__ = ["read", "recognises", "reread"]

HEAD_BYTES = 64 * 1024
TOP_LINES = 6
_ADVICE = "Use `condor_history -long` for ended jobs, or `condor_q -allusers -long` for running ones"
_LONG = re.compile(rb"^\w+ = \S.*\n\w+ = \S|^\*\*\* .*ClusterId", re.MULTILINE)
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
_UNUSABLE = {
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
    top = _top(head)
    if _SACCT.match(top):
        return False
    return bool(_LONG.search(top) or _XML.search(top) or _is_table(top) or _unusable(top))


def _top(head: bytes) -> bytes:
    return b"\n".join(head[:HEAD_BYTES].lstrip().split(b"\n", TOP_LINES)[:TOP_LINES])


def _is_table(top: bytes) -> bool:
    return not _LONG.search(top) and any(map(is_header, top.decode(errors="replace").split("\n")))


def _unusable(head: bytes) -> str:
    if _ID.search(head) and b"Job" in (types := _MY_TYPE.findall(head) or [b"Job"]):
        return ""
    for what, pattern in _UNUSABLE.items():
        if re.search(pattern, head, re.MULTILINE):
            return what
    types = _MY_TYPE.findall(head)
    return f"{types[0].decode()} ads, not job ads" if types and b"Job" not in types else ""


def read(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Reading]:
    recorder = Recorder(options, SlotNames(), ORIGIN_FILE)
    rest = iter(partial(stream.read, CHUNK_BYTES), b"")
    # Enough to hold the first banner, if the file has banners.
    start = b"".join(islice(rest, MAX_AD_BYTES // CHUNK_BYTES + 1)).removeprefix(codecs.BOM_UTF8)
    if what := _unusable(start[:HEAD_BYTES]):
        raise InputError(f"{name}: this is {what}. {_ADVICE}.")
    if _NO_JOBS.fullmatch(start):
        return iter(())
    chunks = chain((start[at : at + CHUNK_BYTES] for at in range(0, len(start), CHUNK_BYTES)), rest)
    return recorder.parallel_jobs.completed(_read(recorder, start, chunks, name))


def _read(recorder: Recorder, start: bytes, chunks: Iterable[bytes], name: str) -> Iterator[Reading]:
    if _JSON.match(start):
        return _converted(recorder, json_ads(chunks), name)
    if _XML.search(top := _top(start)):
        return _converted(recorder, xml_ads(chunks), name)
    if _is_table(top):
        return _converted(recorder, table_ads(chunks, name, recorder.names), name)
    if _FULL_BANNER.search(start) or (BANNER.search(start) and not BLANK_LINE.search(start)):
        return _bannered(recorder, chunks, name)
    return _long(recorder, chunks, name)


def _bannered(recorder: Recorder, chunks: Iterable[bytes], name: str) -> Iterator[Reading]:
    for block in blocks(chunks, BANNER):
        if not block.end and not block.too_long:
            body, _, last = block.body.rpartition(b"\n")
            if last.startswith(b"***") and re.search(rb"(CompletionDate = |CurrentTime=)-?\d", last):
                # Only the last line break is missing. The time in such a banner may be cut short.
                block = Block(body, last.partition(b"CurrentTime")[0], block.line, 1)
            elif block.body.strip():
                yield cut_off(recorder, block, name)
                return
            else:
                return
        yield from readings(recorder, block, name)


def _long(recorder: Recorder, chunks: Iterable[bytes], name: str) -> Iterator[Reading]:
    before = ""
    for block in blocks(chunks, BLANK_LINE):
        content = block.body.strip()
        if not content or (content.startswith((b"-- ", b"#")) and b"\n" not in content):
            continue  # condor_q names each schedd in a line of its own.
        text = block.body.decode(errors="replace")
        if cuts.stops_short(text, recorder.pick, bool(block.end), before):
            yield cut_off(recorder, block, name)
        else:
            yield from readings(recorder, block, name)
            before = text


def _converted(recorder: Recorder, ads: Iterable[Converted], name: str) -> Iterator[Reading]:
    for text, line, fault, columns in ads:
        if fault:
            yield set_aside(recorder, text, f"{name}:{line}", fault)
        else:
            ad = Ad(text, recorder.pick)
            ad.columns = columns
            yield reading(recorder, ad, "", f"{name}:{line}")
