"""Damages and cuts files of jobs: Slurm's, HTCondor's, and the feeds of other systems."""

import io
import json
import re
import tempfile
import zlib
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC
from functools import cache
from typing import NamedTuple

from click.testing import CliRunner

from gridtally.app.main import main
from gridtally.exchange.feeds.outgoing import formats, tables
from gridtally.exchange.feeds.rules import Style
from gridtally.exchange.feeds.service.readers import FEED_FORMATS, feed_readers, reread_feed
from gridtally.exchange.feeds.settings import FeedSettings
from gridtally.ledger.intake.validation import record_fault
from gridtally_probe import files
from gridtally_probe.batching import ReadCounts, count_items, pack_batches
from gridtally_probe.errors import InputError
from gridtally_probe.reading import NotARun, ReadOptions, run_key, unpacked
from gridtally_probe.wire.feeds_pb2 import FeedJob
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord
from labs.fuzz.trials import Target, cut
from tests.centre import DATA, Centre

WHOLE_FILE, CUT, FIRST_RECORD = range(3)
IMPORT_EVERY = 40
"""An import takes long, so only one in so many damaged files is imported."""
SETTINGS = FeedSettings()
READERS = feed_readers(SETTINGS)
_WORDS = re.compile(rb"\w+|\|")
LIMITS = re.compile("nested|DOCTYPE or entities|is not closed")
"""A reader may refuse the rest of a file for one record, but only for these causes."""


class Sample(NamedTuple):
    opening: bytes
    records: list[bytes]
    between: bytes = b"\n"
    closing: bytes = b"\n"

    def content(self):
        return self.opening + self.between.join(self.records) + self.closing


def read(content):
    """Returns the readings, and the error that ended them. Any other exception is a failure."""
    readings, error = [], None
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        try:
            readings.extend(unpacked(files.read_file(file.name, ReadOptions("north", UTC), further=READERS)))
        except InputError as refusal:
            error = refusal
            assert file.name in str(error), "the error does not name the file"
    counts = ReadCounts()
    packed = sum(map(count_items, pack_batches(readings, counts)))
    assert counts.read == len(readings) == packed + counts.not_a_run
    for reject in (reading for reading in readings if isinstance(reading, Reject)):
        assert reject.reason
        with suppress(InputError):
            is_feed = reject.content_format in FEED_FORMATS
            assert list(reread_feed(reject, SETTINGS) if is_feed else files.reread(reject))
    return readings, error


def charges(readings):
    """Returns who pays for what, of each record that the books would take."""
    return [
        (
            *(run_key(record), record.job_id, record.user, record.account, record.partition, record.finished),
            [
                (run.start_time, run.wall_seconds, run.allocated.cpus, run.allocated.gpus)
                for run in record.attempts
            ],
        )
        for record in readings
        if isinstance(record, UsageRecord) and not record_fault(record)
    ]


def job_target(sample):
    right, error = read(sample.content())
    assert len(right) == len(sample.records), error
    assert len(charges(right)) >= 3, right

    def check(data):
        mode, rest = data[0] % (FIRST_RECORD + len(right) - 1), data[1:]
        if mode == WHOLE_FILE:
            read(rest)
        elif mode == CUT:
            kept = charges(read(cut(sample.content(), data))[0])
            assert kept == charges(right)[: len(kept)], "a file that is cut short gave a wrong charge"
        else:
            # The first record stays whole, as it is what shows a file's format.
            index = mode - FIRST_RECORD + 1
            content = sample._replace(
                records=[*sample.records[:index], rest, *sample.records[index + 1 :]]
            ).content()
            readings, error = read(content)
            if zlib.crc32(data) % IMPORT_EVERY == 0:
                check_import(content, readings)
            if error:
                assert LIMITS.search(str(error)), f"one record cost the rest of the file: {error}"
                return
            kept = charges(readings)
            lost = [one for one in charges(right[:index] + right[index + 1 :]) if one not in kept]
            assert not lost, f"damage to one record changed another: {lost}"
            # What no longer resembles a record may be read as part of the text that ends the one before.
            words = Counter(_WORDS.findall(sample.records[index]))
            is_a_record = (words - Counter(_WORDS.findall(rest))).total() <= words.total() / 10
            assert len(readings) >= len(right) or not is_a_record, "a record vanished"

    seeds = [bytes([WHOLE_FILE]) + sample.content(), bytes([CUT]) * 9]
    return Target(
        seeds + [bytes([mode]) + one for mode, one in enumerate(sample.records[1:], FIRST_RECORD)], check
    )


def check_import(content, readings):
    """The books account for every reading, and a second import changes nothing."""
    with tempfile.TemporaryDirectory() as folder, closing(Centre(folder)) as centre:
        path, usage = centre.write(content), []
        for _ in range(2):
            arguments = ["import", str(path), "--site", "north", "--timezone", "UTC", "--output", "json"]
            result = CliRunner().invoke(main, arguments, env=centre.env, catch_exceptions=False)
            [counts] = json.loads(result.stdout)
            parts = [counts[name] for name in ("accepted", "repeated", "not_a_run", "set_aside")]
            assert counts["read"] == sum(parts) == len(readings), counts
            assert counts["not_a_run"] == sum(isinstance(reading, NotARun) for reading in readings)
            usage.append(centre.rows("usage"))
        assert usage[0] == usage[1]


def _capture(name):
    return (DATA / name).read_bytes()


def _table(name, heading_lines=1, rows=slice(8)):
    lines = _capture(name).splitlines()
    return Sample(b"\n".join([*lines[:heading_lines], b""]), lines[heading_lines:][rows])


def _scontrol():
    job = _capture("slurm/scontrol-job-d-live.txt").split(b"\n\n")[0]
    return Sample(b"", [job.replace(b"JobId=2", b"JobId=%d" % number) for number in range(1, 5)], b"\n\n")


def _sacct_json():
    jobs = [
        json.dumps(job | {"steps": []}).encode() for job in json.loads(_capture("slurm/sacct.json"))["jobs"]
    ]
    return Sample(b'{"jobs": [', jobs[:5], b",", b"]}")


def _ads(name, pattern, opening=b"", between=b"\n", closing=b"\n"):
    return Sample(
        opening, re.findall(pattern, _capture(f"htcondor/{name}"), re.S | re.M)[:4], between, closing
    )


def _history(name):
    """A banner ends an ad, so it counts as what lies between two of them."""
    content = _capture(f"htcondor/{name}")
    banner = re.search(rb"\n\*\*\* .*\n", content)[0]
    return Sample(b"", re.split(rb"\n\*\*\* .*\n", content)[:4], banner, banner)


@cache
def feed_jobs():
    size = {"cpus": 8, "gpus": 2, "nodes": 1, "memory_mib": 2000, "gpus_by_type": {"v100": 2}}
    return [
        FeedJob(
            id=f"north:alpha:{number}:1767225000",
            job_id=str(number),
            site="north",
            cluster="alpha",
            user="ann",
            project="astro",
            partition="gpu",
            state="COMPLETED",
            allocated=size,
            submit_time=1767225000,
            start_time=1767225600,
            end_time=1767225600 + 3600 * number,
            wall_seconds=3600 * number,
            used_cpu_seconds=1234,
            score_millis=12_500,
            is_last=True,
        )
        for number in range(1, 5)
    ]


def _feed(kind):
    form, records = (
        formats.FORMATS[kind],
        [formats.JOB_RECORDS[kind](job, Style(SETTINGS)) for job in feed_jobs()],
    )
    if kind == "apel-jobs":
        return Sample(form.opening, [record.removesuffix(b"\n%%\n") for record in records], *[b"\n%%\n"] * 2)
    return Sample(form.opening, records, form.between, form.closing)


def _csv():
    tables.write_csv(feed_jobs(), Style(SETTINGS), stream := io.BytesIO())
    heading, *rows = stream.getvalue().splitlines()
    return Sample(heading + b"\n", rows)


def parquet_target():
    tables.write_parquet(feed_jobs(), Style(SETTINGS), stream := io.BytesIO())
    right = charges(read(stream.getvalue())[0])

    def check(data):
        readings, error = read(cut(stream.getvalue(), data) if data[0] % 2 == CUT else data[1:])
        assert all(one in right for one in charges(readings)), "damage gave a wrong charge"
        assert error or len(readings) == len(right) or len(data) < 100, "a row vanished"

    return Target([bytes([WHOLE_FILE]) + stream.getvalue(), bytes([CUT]) * 9], check)


SAMPLES = {
    "sacct": lambda: _table("slurm/sacct-no-free-text.psv"),
    "sacct-names": lambda: _table("slurm/sacct-rich.psv"),
    "sacct-steps": lambda: _table("slurm/sacct-steps.psv", rows=slice(10)),
    "sacct-delimiter": lambda: _table("slurm/sacct-rich-delimiter.txt"),
    "sacct-aligned": lambda: _table("slurm/sacct-aligned.txt", 2, slice(7, None)),
    "sacct-json": _sacct_json,
    "scontrol": _scontrol,
    "jobcomp": lambda: _table("slurm/jobcomp.txt", 0, slice(5)),
    "condor-history": lambda: _history("history"),
    "condor-epochs": lambda: _history("epoch_history"),
    "condor-long": lambda: _ads(
        "cli/condor_history.long", rb"^\w.*?(?=\n\n)", between=b"\n\n", closing=b"\n\n"
    ),
    "condor-json": lambda: _ads("cli/condor_history.json", rb"^\{.*?^\}", b"[\n", b"\n,\n", b"\n]\n"),
    "condor-jsonl": lambda: _ads("cli/condor_history.jsonl", rb"^\{[^\n]*"),
    "condor-xml": lambda: _ads(
        "exports/history.xml", rb"^<c>.*?^</c>", b"<classads>\n", closing=b"\n</classads>\n"
    ),
    "condor-autoformat": lambda: _table("htcondor/exports/narrow.txt", rows=slice(6)),
    "apel": lambda: _feed("apel-jobs"),
    "gratia": lambda: _feed("gratia"),
    "auditor": lambda: _feed("auditor"),
    "csv": _csv,
}
