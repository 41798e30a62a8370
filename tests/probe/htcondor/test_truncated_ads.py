"""Seeded: real captures are cut at any byte. A job is charged its true figures, or is set aside."""

import io
import os
import random
import re

import pytest

from gridtally_probe.errors import InputError
from gridtally_probe.htcondor import files
from tests.probe.htcondor.scenes import (
    DATA,
    OPTIONS,
    T,
    epoch_ad,
    history_ad,
    long_ad,
    read,
    records,
    rejects,
)

ROUNDS = int(os.environ.get("GRIDTALLY_FUZZ_ROUNDS", "24"))
CAPTURES = [
    "history",
    "epoch_history",
    "per_job/history.8.0",
    "per_job/history.14.0",
    "cli/condor_history.long",
    "cli/condor_q.long",
    "cli/condor_q.json",
    "cli/condor_history.jsonl",
    "exports/history.xml",
    "exports/narrow.txt",
    "exports/wide-jh.txt",
    "exports/wide-jht.txt",
    "exports/wide-jhcomma.txt",
    "exports/wide-jhr.txt",
]
JOB = re.compile(rb'^ClusterId = |"ClusterId"|^(?:ap01\S+|\d+\.\d+)[,\s]', re.MULTILINE)


def cuts(content):
    """Yields truncated copies. Half stop at the end of a line, where truncation is hardest to detect."""
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        at = rng.randrange(1, rng.choice([len(content), min(len(content), 4500)]))
        yield content[: content.find(b"\n", at) + 1 if seed % 2 else at]


def readings_of(content):
    try:
        return list(files.read(io.BytesIO(content), "input", OPTIONS))
    except InputError:  # A table's header was cut.
        return []


def assert_true(readings, whole):
    jobs = {(record.local_id, record.submit_time) for record in records(whole)}
    for record in records(readings):
        assert record in records(whole)
    for reject in rejects(readings):
        assert list(files.reread(reject)) == [reject]
        assert b"TRUTH=" not in reject.content
        if reject.submit_time and reject.local_id not in (
            "5.0",
            "12.0",
            "13.0",
            "29.0",
        ):  # These held no slot.
            assert (reject.local_id, reject.submit_time) in jobs


@pytest.mark.parametrize("name", CAPTURES)
def test_a_file_cut_at_any_byte(name):
    content = (DATA / name).read_bytes()
    whole = read(content)
    for part in cuts(content):
        readings = readings_of(part)
        assert_true(readings, whole)
        assert len(readings) >= len(JOB.findall(part))
        *before, last = readings or [None]
        assert before == whole[: len(before)]
        assert not last or [last] == whole[len(before) :][:1] or "cut off" in last.reason


@pytest.mark.parametrize("name", [name for name in CAPTURES if not name.startswith("per_job")])
def test_a_cut_file_that_goes_on_with_whole_ads(name):
    content = (DATA / name).read_bytes()
    whole = read(content)
    for part in cuts(content):
        if name.endswith(".txt") and b"\n" not in part:
            continue
        readings = readings_of(part + content)
        assert_true(readings, whole)
        # In -jsonl the next ad goes on in the line of the cut one, and is set aside with it.
        lost = 1 if name.endswith(".jsonl") else 0
        assert records(readings[lost - len(whole) :]) == records(whole[lost:])


def test_an_epoch_whose_banner_is_cut_is_still_an_epoch():
    whole = epoch_ad()
    job, _ = read(whole[: whole.index(b"ProcId=0")] + b"\n" + epoch_ad(ClusterId=2))
    assert [job] == read(whole)


def test_half_an_ad_lends_nothing_to_the_next():
    with_gpus = long_ad(GPUsProvisioned=4, JobBatchName='"training"')
    for half in (with_gpus, with_gpus[:-3], with_gpus[:60]):
        for whole in (history_ad(ClusterId=2), long_ad(ClusterId=2) + b"\n"):
            reject, job = read(half + whole)
            assert (reject.reason, [job]) == ("the ad is cut off", read(whole))


def test_the_last_ad_of_an_export_needs_its_empty_line_or_all_that_the_others_have():
    first, second = (long_ad(ClusterId=cluster, GPUsProvisioned=1) for cluster in (1, 2))
    assert len(records(read(first + b"\n" + second))) == 2
    _, reject = read(first + b"\n" + second.removesuffix(b"GPUsProvisioned = 1\n"))
    assert (reject.reason, reject.local_id, reject.submit_time) == ("the ad is cut off", "2.0", T - 60)


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("history", b"\nRemoteWallClockTime"),
        ("per_job/history.8.0", b"\nProcId"),
        ("cli/condor_history.long", b"\nRequestCpus"),
        ("cli/condor_history.json", b'"ProcId"'),
        ("exports/history.xml", b'<a n="ProcId"'),
        ("exports/narrow.txt", b" 8.0 "),
    ],
)
def test_the_whole_ad_supersedes_its_half(embedded, name, before):
    content = (DATA / name).read_bytes()
    embedded.run("import", embedded.write(content[: content.index(before) + 1]), status=1)
    assert embedded.rows("jobs") == []
    assert ["cut off" in reject["reason"] for reject in embedded.rows("rejects", "list")] == [True]
    embedded.run("import", DATA / name)
    assert embedded.rows("rejects", "list") == []
