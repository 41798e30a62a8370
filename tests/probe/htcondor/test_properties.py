"""Seeded: any mix of sources charges each second once, and no damage crashes a reader or hides an ad."""

import io
import random
from contextlib import suppress
from itertools import pairwise

import pytest

from gridtally.ledger.intake.validation import record_fault
from gridtally.ledger.pricing.intervals import billable_intervals
from gridtally_probe.errors import InputError
from gridtally_probe.htcondor import files
from gridtally_probe.htcondor.expressions import evaluate
from tests.probe.htcondor import scenes
from tests.probe.htcondor.scenes import DATA, OPTIONS, T, epoch_ad, history_ad, merged, queue_ad, read


def life(rng):
    """Makes up a job. Returns its runs as (start, end, cores), and every report that a schedd could give."""
    runs, reports = [], []
    start, total, last = T, 0, None
    for _ in range(rng.randint(1, 5)):
        end, cpus = start + rng.randint(20, 500), rng.choice([1, 2, 8])
        common = {"JobCurrentStartDate": start, "CpusProvisioned": cpus, "LastRemoteWallClockTime": last}
        before = common | {"RemoteWallClockTime": total, "ShadowBday": start}
        if rng.random() < 0.3:  # A failed start in the same second.
            reports.append(("failed start", start, epoch_ad(start, **before)))
        for now in rng.sample(range(start, end), 2):
            reports.append(("queue", now, queue_ad(now, **before)))
        reports.append(("epoch", end, epoch_ad(end, **before)))
        total, last = total + end - start, end - start
        after = common | {"RemoteWallClockTime": total, "LastRemoteWallClockTime": last}
        reports.append(("held", end, queue_ad(end + 1, JobStatus=5, **after)))
        runs.append((start, end, cpus))
        start = end + rng.choice([0, 1, 300])
    after |= rng.choice([{"CompletionDate": end}, {"JobStatus": 3, "CompletionDate": None}])
    reports += [("history", end, history_ad(**after)), ("per job", end, scenes.long_ad(**after))]
    return runs, [(kind, until, read(ad)[0]) for kind, until, ad in reports]


def test_any_sources_in_any_order_charge_each_second_once():
    for seed in range(80):
        rng = random.Random(seed)
        runs, reports = life(rng)
        for _ in range(6):
            chosen = rng.choices(reports, k=rng.randint(1, len(reports)))
            job = merged(record for _, _, record in chosen)["1.0"]
            assert job == merged(record for _, _, record in rng.sample(chosen * 2, 2 * len(chosen)))["1.0"]
            assert record_fault(job) is None
            stretches = billable_intervals(job)
            assert all(earlier.end_time <= later.start_time for earlier, later in pairwise(stretches)), seed
            known_until = max(until for _, until, _ in chosen)
            truth = sum(max(0, min(end, known_until) - start) for start, end, _ in runs)
            assert sum(stretch.wall_seconds for stretch in stretches) == truth, seed
            epochs = [record for kind, _, record in reports if kind == "epoch"]
            with_epochs = merged([job, *epochs])["1.0"]
            assert scenes.seconds(with_epochs) == sum((end - start) * cpus for start, end, cpus in runs), seed


def test_the_captured_sources_in_any_order():
    needed = scenes.read_all(scenes.family("epoch_history"))
    other_paths = [*scenes.family("history"), *(DATA / "per_job").iterdir(), *DATA.glob("cli/condor_[hq]*")]
    further = scenes.records(scenes.read_all([*other_paths, DATA / "startd_history.excerpt"]))
    for seed in range(30):
        rng = random.Random(seed)
        readings = needed + rng.choices(further, k=rng.randint(0, 150))
        rng.shuffle(readings)
        scenes.assert_right_usage(readings)


def test_a_start_edited_into_the_ad_takes_nothing_from_the_epoch():
    edited = history_ad(JobCurrentStartDate=T + 1, CpusProvisioned=1, RemoteWallClockTime=99)
    assert scenes.cpu_seconds(read(epoch_ad()) + read(edited)) == {"1.0": 200}


def test_a_run_without_an_epoch_keeps_the_size_that_the_queue_showed():
    seen = read(queue_ad(T + 10, CpusProvisioned=8))
    second = read(epoch_ad(T + 150, JobCurrentStartDate=T + 100, RemoteWallClockTime=60))
    stretches = billable_intervals(merged(seen + second)["1.0"])
    assert [(part.allocated.cpus, part.wall_seconds, part.running) for part in stretches] == [
        (8, 60, False),
        (2, 50, False),
    ]


JUNK = [
    b"\0",
    b"\xff",
    b'"',
    b"\\",
    b"=",
    b"-",
    b"9" * 30,
    b"1e999",
    b"nan",
    b"(",
    b"{",
    b"}",
    b"\n",
    b"\r",
    b"\n***",
]
SAMPLES = [
    "history",
    "epoch_history",
    "cli/condor_history.long",
    "cli/condor_q.json",
    "cli/condor_history.jsonl",
    "exports/history.xml",
]


def damage(rng, content, start, stop):
    for _ in range(rng.randint(1, 12)):
        at = rng.randrange(start, stop)
        if rng.random() < 0.7:  # Mostly where it matters: in a value.
            at = min(stop - 1, max(at, content.find(b" = ", at) + 3))
        junk = rng.choice(JUNK)[: stop - at]
        content = content[:at] + junk + content[at + len(junk) :]
    return content


@pytest.mark.parametrize("name", SAMPLES)
def test_damage_within_one_ad_leaves_the_others_whole(name):
    content = (DATA / name).read_bytes()
    clean = read(content)
    for seed in range(150):
        readings = read(damage(random.Random(seed), content, 600, 3500))
        assert len(readings) >= len(clean), seed
        assert readings[1 - len(clean) :] == clean[1:], seed
        for reject in scenes.rejects(readings):
            assert len(list(files.reread(reject))) == 1


def test_noise_never_crashes():
    words = [
        *JUNK,
        b"ClusterId = 1\n",
        b"QDate = ",
        b'{"ClusterId": ',
        b"[",
        b"]",
        b",",
        b" RunInstanceId\n",
        b"<c>",
        b"</c>",
        b'<a n="ClusterId"><i>1</i></a>',
        b"ID QDate Owner JobStatus JobUniverse Args JobStartDate RemoteWallClockTime RequestCpus\n",
        b" ",
    ]
    signs = [
        *'()+-*/%?:,{}!"',
        "1",
        "0",
        "2.5",
        "a",
        "max(",
        "quantize(",
        "int(",
        "ifThenElse(",
        "==",
        "&&",
        "?:",
    ]
    for seed in range(800):
        rng = random.Random(seed)
        noise = b"".join(rng.choices(words, k=rng.randint(1, 30)))
        with suppress(InputError):
            assert not scenes.records(files.read(io.BytesIO(noise), "noise", OPTIONS))
        text = " ".join(rng.choices(signs, k=rng.randint(1, 8)))
        assert isinstance(evaluate(text, {"a": text}.get), int | float | str | list | None)
