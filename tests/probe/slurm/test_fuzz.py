"""Damage to one job of a real file crashes nothing, and costs no other job."""

import io
import json
import os
import random
from contextlib import suppress
from zoneinfo import ZoneInfo

import pytest

from gridtally_probe.errors import InputError
from gridtally_probe.reading import ReadOptions
from gridtally_probe.slurm import files
from tests.probe.slurm.exports import capture, charged, read, records, rejects

ROUNDS = int(os.environ.get("GRIDTALLY_FUZZ_ROUNDS", "300"))
JUNK = [b"|", b"\n", b"\r", b"\0", b"\xff", b'"', b"[", b"]", b"{", b"}", b",", b"=", b"-", b".", b":", b" "]
JUNK += [b"9" * 25, b"9" * 5000, b"1e999", b"null", b"Unknown", "²٣".encode(), b"\\ud800", b"[1-999999999]"]


def damaged(content, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(content))
        content = content[:at] + rng.choice([b"", *JUNK]) + content[at + rng.choice([0, 0, 1, 3, 12]) :]
    return content


def table(name):
    head, *rows = capture(name).splitlines()
    return head + b"\n", rows[:12], b"\n", b"\n"


def aligned():
    head, rule, *rows = capture("sacct-aligned.txt").splitlines()
    return head + b"\n" + rule + b"\n", rows[:4] + rows[7:13], b"\n", b"\n"


def listing():
    job = capture("scontrol-job-d-live.txt").split(b"\n\n")[0]
    return b"", [job.replace(b"JobId=2", b"JobId=%d" % number) for number in range(5)], b"\n\n", b"\n"


def document():
    jobs = [json.dumps(job | {"steps": []}).encode() for job in json.loads(capture("sacct.json"))["jobs"]]
    return b'{"jobs": [', jobs[:5], b",", b"]}"


SAMPLES = {
    "plain": table("sacct-no-free-text.psv"),
    "names": table("sacct-rich.psv"),
    "delimiter": table("sacct-rich-delimiter.txt"),
    "scontrol": listing(),
    "json": document(),
    "aligned": aligned(),
    "jobcomp": (b"", capture("jobcomp.txt").split(b"\n")[:5], b"\n", b"\n"),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_one_damaged_job(kind):
    opening, jobs, separator, closing = SAMPLES[kind]
    right = read(opening + separator.join(jobs) + closing)
    rng = random.Random(kind)
    for _ in range(ROUNDS):
        at = rng.randrange(1, len(jobs))
        broken = damaged(jobs[at], rng)
        readings = read(opening + separator.join([*jobs[:at], broken, *jobs[at + 1 :]]) + closing)
        assert len(readings) >= len(jobs), broken
        charges = list(map(charged, records(readings)))
        assert all(charged(undamaged) in charges for undamaged in records(right[:at] + right[at + 1 :])), (
            broken
        )
        for record in records(readings):
            attempt = record.attempts[0]
            assert 0 <= attempt.wall_seconds <= attempt.end_time - attempt.start_time, broken
            assert attempt.allocated.cpus > 0, broken
        for reject in rejects(readings):
            assert list(files.reread(reject)), broken


@pytest.mark.parametrize("kind", SAMPLES)
def test_damage_anywhere_is_at_worst_a_clear_error(kind):
    opening, jobs, separator, closing = SAMPLES[kind]
    rng, options = random.Random(kind), ReadOptions("site", ZoneInfo("Europe/Paris"))
    understood = 0
    for _ in range(ROUNDS):
        content = damaged(opening + separator.join(jobs[:2]) + closing, rng)[: rng.choice([None, None, 500])]
        if files.recognises(content, options):
            with suppress(InputError):
                understood += bool(list(files.read(io.BytesIO(content), "jobs", options)))
    assert understood > ROUNDS / 3
