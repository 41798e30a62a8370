"""Parallel jobs. In the captured pool, clusters 5, 6 and 7 each have one node that asks for 1 core and two
that ask for 4, and all got 4. Those two have a GPU each in cluster 5. Cluster 2 is a vanilla job with
WantParallelScheduling, on three nodes of 2 cores.
"""

import itertools

import pytest

from gridtally_probe.wire.usage_pb2 import GUESS_SIZE
from tests.centre import site
from tests.probe.htcondor.scenes import (
    DATA,
    T,
    cpu_seconds,
    history_ad,
    merged,
    queue_ad,
    read,
    read_all,
    records,
)

POOL = DATA / "parallel"
SLOTS = '"s1@head,s1@a,s2@a,s1@b"'
HEAD = {"JobUniverse": 11, "AllRemoteHosts": SLOTS, "MaxHosts": 1, "CpusProvisioned": None, "RequestCpus": 1}
WORKERS = HEAD | {"ProcId": 1, "MaxHosts": 3, "RequestCpus": 8, "RequestGPUs": 1}
UNDATED = {
    "JobCurrentStartDate": None,
    "JobStartDate": None,
    "CompletionDate": None,
    "RemoteWallClockTime": 0,
}


@pytest.mark.parametrize(
    "names", [["history"], ["epoch_history"], ["history", "epoch_history", "condor_q.xml"]]
)
def test_each_captured_job_is_one_run_of_three_nodes(names):
    usage = cpu_seconds(read_all(POOL / name for name in names))
    assert usage == {"2.0": 6 * 11, "5.0": 12 * 12, "6.0": 12 * 38, "7.0": 12 * 9}


def test_a_startds_ads_of_later_procs_are_no_further_jobs():
    jobs = merged(read(POOL / "startd_history.long"))
    assert {name: job.attempts[0].allocated.cpus for name, job in jobs.items()} == {
        "2.0": 6,
        "5.0": 12,
        "6.0": 12,
        "7.0": 12,
    }


def test_the_queue_shows_every_proc_so_nothing_is_assumed():
    (job,) = records(read(POOL / "condor_q.xml"))
    assert (job.requested.cpus, job.attempts[0].allocated.cpus, job.flags, job.guesses) == (9, 12, [], [])


@pytest.mark.parametrize("workers", [WORKERS, WORKERS | UNDATED], ids=["dated", "as HTCondor leaves them"])
def test_procs_of_different_sizes_add_up_in_any_order(workers):
    ads = [history_ad(**HEAD), history_ad(**workers), history_ad(ClusterId=2)]
    for order in itertools.permutations(ads):
        jobs = merged(read(b"".join(order)))
        assert set(jobs) == {"1.0", "2.0"}
        (attempt,) = jobs["1.0"].attempts
        assert (attempt.allocated.cpus, attempt.allocated.gpus, attempt.allocated.nodes) == (25, 3, 4)
        shares = [(share.host, share.cpus, share.gpus) for share in attempt.node_shares]
        assert (shares, jobs["1.0"].flags) == ([("head", 1, 0), ("a", 16, 2), ("b", 8, 1)], [])


def test_nodes_of_an_unseen_proc_are_a_guess():
    (job,) = read(history_ad(**HEAD))
    assert (job.attempts[0].allocated.cpus, job.flags) == (4, ["node-sizes-assumed"])
    assert GUESS_SIZE in job.guesses


@pytest.mark.parametrize(
    "ad",
    [
        {"JobUniverse": 11, "MinHosts": 3},
        {"JobUniverse": 11, "MaxHosts": 1, "CurrentHosts": 3},
        {"JobUniverse": 11, "MaxHosts": 8, "AllRemoteHosts": '"s@a,s@b,s@c"'},
        {"JobUniverse": 8, "MaxHosts": 3},
        {"WantParallelScheduling": "true", "MaxHosts": 3},
    ],
)
def test_ways_to_count_three_nodes(ad):
    assert cpu_seconds(read(history_ad(**ad))) == {"1.0": 600}


def test_a_parallel_job_of_unknown_size_is_set_aside():
    (reject,) = read(history_ad(JobUniverse=11))
    assert "MaxHosts" in reject.reason


def test_an_array_cannot_pass_itself_off_as_one_job():
    ads = (history_ad(ProcId=proc, AllRemoteHosts='"s@a"', MaxHosts=1) for proc in (0, 1))
    assert cpu_seconds(read(b"".join(ads))) == {"1.0": 200, "1.1": 200}


def test_each_machine_counts_by_its_own_score_and_cores(embedded):
    scores = {"head": 10, "a": 20, "b": 40}
    hosts = [{"names": name, "scores": [{"score": score}]} for name, score in scores.items()]
    rules = [{"name": "all", "charge": {"CPU": {"cpus": 1}}, "speed": {"reference": 10}}]
    embedded.apply(site(rules=rules, hosts=hosts))
    ads = history_ad(MachineAttrHS23PerCore0=10, **HEAD) + history_ad(**WORKERS | UNDATED)
    embedded.run("import", "--cluster", "ap01", embedded.write(ads))
    (job,) = embedded.rows("jobs")
    assert job["charges"] == {"CPU": 100 * (1 * 1 + 16 * 2 + 8 * 4)}


@pytest.mark.parametrize("step", [1, -1])
def test_sizes_from_the_queue_outlast_the_history(embedded, step):
    full = {"Cmd": '"mpi"', "CondorVersion": '"25"', "Iwd": '"/"', "User": '"alice@ap01"'}
    queue = queue_ad(T + 50, **HEAD | full) + queue_ad(T + 50, **WORKERS | UNDATED | full)
    for content in (queue, history_ad(**HEAD))[::step]:
        embedded.run("import", "--cluster", "ap01", embedded.write(content))
    assert [(job["cpu_seconds"], job["gpu_seconds"]) for job in embedded.rows("jobs")] == [(2500, 300)]
    (attempt,) = merged(read(queue) + read(history_ad(**HEAD)))["1.0"].attempts
    assert [share.cpus for share in attempt.node_shares] == [1, 16, 8]
