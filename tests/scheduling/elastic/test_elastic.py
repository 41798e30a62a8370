"""Sizing a job: the arithmetic, and what is found inside one."""

import random
import runpy
import time
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path

import pytest

from gridtally.scheduling.elastic.rules.sizing import Sizing
from gridtally_probe.rpc import Connection
from gridtally_probe.wire.elastic_pb2 import SizeJobRequest, SizeJobResponse
from tests.centre import grant, job, site

EXAMPLE = ("elastic", "--seconds", 36_000, "--power", 12, "--work-per-event", 500)
OUTSIDE = dict.fromkeys(("SLURM_JOB_ID", "_CONDOR_JOB_AD", "_CONDOR_MACHINE_AD"))
TODAY = datetime.now(UTC).date()
YEAR = {"start": str(TODAY - timedelta(180)), "end": str(TODAY + timedelta(180))}


def in_condor(
    centre, job_id="7.0", *, age=0, submitted=None, starts=1, job="MaxRuntime = 600 * 60", machine=""
):
    """The environment of a job, with the lines of its two ads that matter, as HTCondor 25 writes them."""
    now, (cluster, proc) = int(time.time()), job_id.split(".")
    submitted = submitted or now - age - 5
    ad = f"""AcctGroup = "astro"
ClusterId = {cluster}
CpusProvisioned = 2
GlobalJobId = "ap01#{job_id}#{submitted}"
JobCurrentStartDate = {now - age}
JobStatus = 2
JobUniverse = 5
NumShadowStarts = {starts}
Owner = "ann"
ProcId = {proc}
QDate = {submitted}
RemoteHost = "slot2_1@n1.example.org"
{job}
"""
    slot = f'Machine = "n1.example.org"\nMyCurrentTime = {now - age}\nTimeToLive = 2147483647\n{machine}\n'
    return {"_CONDOR_JOB_AD": str(centre.write(ad)), "_CONDOR_MACHINE_AD": str(centre.write(slot))}


def test_the_worked_example_needs_no_books_and_the_service_agrees(embedded, tmp_path):
    [row] = embedded.rows(*EXAMPLE, env={"GRIDTALLY_HOME": str(tmp_path / "none")})
    assert (row["events"], row["bound"], row["expected_seconds"]) == (648, "time", 27_000)
    assert not (tmp_path / "none").exists()
    connection = Connection(embedded.serve(), "admin-secret")
    request = SizeJobRequest(seconds=36_000, power="12", work_per_event="500")
    assert connection.call(request, SizeJobResponse).events == 648
    connection.close()


@pytest.mark.parametrize(
    ("options", "events", "bound"),
    [
        (("--margin", 1), 864, "time"),
        (("--cap", "1e2"), 100, "cap"),
        (("--grace", 600), 10, "grace"),
        (("--grace", 10**6), 648, "time"),
        # In floating point, 100 x 0.29 is below 29.
        (("--seconds", 100, "--power", "0.29", "--work-per-event", 1, "--margin", 1), 29, "time"),
        (("--seconds", 100, "--power", 1, "--work-per-event", 1, "--margin", "0,29"), 29, "time"),
    ],
)
def test_the_tightest_bound_decides(embedded, options, events, bound):
    [row] = embedded.rows(*EXAMPLE, *options)
    assert (row["events"], row["bound"]) == (events, bound)


def test_a_script_gets_the_number_alone_also_when_nothing_fits(embedded):
    assert embedded.run(*EXAMPLE, "--bare").stdout == "648\n"
    result = embedded.run(*EXAMPLE, "--seconds", 80, "--bare")
    assert result.stdout == "0\n"
    assert "not one event fits: the time left is too short" in result.stderr


@pytest.mark.parametrize(
    "wrong",
    [
        "--power=0",
        "--power=nan",
        "--power=1e999",
        "--work-per-event=-1",
        "--margin=75",
        "--seconds=-1",
        "--cap=1.5",
    ],
)
def test_nonsense_is_wrong_usage(embedded, wrong):
    assert wrong.partition("=")[0] in embedded.run(*EXAMPLE, wrong, status=2).stderr


def test_the_events_always_fit_the_margin_and_leave_less_than_two_out():
    chance = random.Random(7)
    for _ in range(2000):
        power, work = Fraction(chance.randint(1, 9999), 10), Fraction(chance.randint(10, 10**5), 10)
        margin, seconds = Fraction(chance.randint(1, 100), 100), chance.randint(0, 10**6)
        events = Sizing(power, work, margin).events_in(seconds)
        assert 0 <= margin * (seconds * power) / work - events < 2 + 1 / work


@pytest.mark.parametrize(
    ("ads", "left"),
    [
        ({}, 35_000),
        ({"job": "MaxRuntime = 9000\nAllowedExecuteDuration = 3600"}, 2600),
        ({"job": "", "machine": "TimeToLive = 5000"}, 4000),
        ({"machine": "GLIDEIN_ToDie = MyCurrentTime + 1500"}, 500),
        ({"job": "AllowedJobDuration = 10"}, 0),
    ],
)
def test_the_time_left_of_an_htcondor_job_is_that_of_its_first_limit(embedded, ads, left):
    began = time.time()
    [row] = embedded.rows("elastic", *EXAMPLE[3:], env=in_condor(embedded, age=1000, **ads))
    assert left - (time.time() - began) - 1 <= row["seconds"] <= left


def test_without_a_time_it_says_what_to_give(embedded, tmp_path):
    ask, endless = ("elastic", *EXAMPLE[3:]), in_condor(embedded, job="")
    assert "give --seconds" in embedded.run(*ask, env=OUTSIDE, status=2).stderr
    assert "no time limit" in embedded.run(*ask, env=endless, status=1).stderr
    assert embedded.run(*ask, "--cap", 5, "--bare", env=endless).stdout == "5\n"
    no_squeue = OUTSIDE | {"SLURM_JOB_ID": "5", "PATH": str(tmp_path)}
    assert "squeue cannot be run" in embedded.run(*ask, env=no_squeue, status=1).stderr
    [row] = embedded.rows(*ask, env=no_squeue | {"SLURM_JOB_END_TIME": str(int(time.time()) + 36_000)})
    assert 35_000 < row["seconds"] <= 36_000


def test_a_thread_has_half_of_its_cores_score(embedded):
    hardware = {"smt": {"cores": 8, "cpus_per_core": 2, "scores": [{"score": 12}]}}
    hosts = [{"names": "n1", "hardware": "smt"}, {"names": "n2", "scores": [{"score": 7}]}]
    embedded.apply(site(hardware=hardware, hosts=hosts))
    ask = ("elastic", "--seconds", 36_000, "--work-per-event", 500)
    [row] = embedded.rows(*ask, env=in_condor(embedded, machine="HS23PerCore = 99"))
    assert (row["events"], row["power_basis"]) == (648, "1 core at 12")
    assert embedded.rows(*ask, "--host", "n2", "--cpus", 4, env=OUTSIDE)[0]["power"] == 28
    assert "no benchmark score" in embedded.run(*ask, "--host", "n3", env=OUTSIDE, status=1).stderr


def test_the_hours_left_at_this_site_bound_a_job_at_its_own_rate(embedded):
    rules = [{"name": "all", "charge": {"CPU": {"cpus": 3}}}]
    grants = [grant("here", 12, **YEAR), grant("there", 1000, sites=["south"], **YEAR)]
    embedded.apply(site(rules=rules, grants=grants, projects={"astro": {}, "bio": {}}))
    embedded.load(job(1, int(time.time()) - 86_400, 2))
    # 6 h are left, and 2 CPUs cost 6 an hour.
    [row] = embedded.rows(*EXAMPLE, "--project", "astro", env=in_condor(embedded))
    assert (row["events"], row["bound"], row["bounds"]) == (64, "hours", {"time": 648, "hours": 64})
    embedded.load(job(2, int(time.time()) - 86_400, 3))
    assert "too few hours" in embedded.run(*EXAMPLE, "--project", "astro", env=OUTSIDE).stderr
    assert "never had a grant" in embedded.run(*EXAMPLE, "--project", "bio", env=OUTSIDE).stderr
    assert "did you mean astro" in embedded.run(*EXAMPLE, "--project", "astor", env=OUTSIDE, status=1).stderr


def test_elastic_jobs_use_uneven_slots_better_than_any_fixed_size_and_reach_the_target():
    root = Path(__file__).parents[3]
    simulation = runpy.run_path(str(root / "benchmarks/elastic_slots.py"))
    elastic, *fixed = (simulation["simulate"](1, size) for size in (0, 200, 400))
    assert {result.produced for result in (elastic, *fixed)} == {simulation["TARGET"]}
    assert elastic.share > 2 * max(result.share for result in fixed)
    assert elastic.work_per_event == pytest.approx(simulation["TRUE_WORK"], rel=0.1)
    manual = (root / "docs/design/performance.md").read_text()
    assert all(f"{result.share:.1%} | {result.slots:,} |" in manual for result in (elastic, *fixed))
