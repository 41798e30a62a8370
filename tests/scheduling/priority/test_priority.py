"""`gridtally priority` without a cluster: its guards, and the arithmetic of recovery."""

import pytest

from gridtally.scheduling.priority.rules.factors import ClusterState, PriorityTerm, QueuedJob
from gridtally.scheduling.priority.rules.report import PartitionQueue, in_queue
from gridtally.scheduling.priority.slurm import read_config, read_tree
from tests.centre import DATA
from tests.scheduling.scenes import configure

DAY = 86_400
NOW = 100 * DAY
JOB = QueuedJob(
    34, "34", "PENDING", 0, ("cpu",), "alice", "abc@cpu", "normal", NOW - 2 * DAY, None, 1, 80, {}, "Priority"
)


def report(fair_share, hide=lambda line: False, job=JOB, **settings):
    pairs = (line.split("=") for line in (DATA / "fairshare/priority-config.txt").read_text().splitlines())
    rules = read_config({name.strip(): value.strip() for name, value in pairs} | settings)
    lines = (DATA / "fairshare/sshare.psv").read_text().splitlines()
    cluster = ClusterState(rules, NOW, 8, 624, {}, {}, read_tree(line for line in lines if not hide(line)))
    terms = [
        PriorityTerm("age", 2 / 7, 1000, 286),
        PriorityTerm("fair-share", fair_share, 100_000, round(fair_share * 100_000)),
        PriorityTerm("nice", None, None, -10_000),
    ]
    return in_queue(
        rules, cluster, job, "cpu", PartitionQueue({33: 500, 34: 500, 35: 500, 36: 501, 37: 1}, terms)
    )


def test_fair_tree_recovers_in_steps_and_age_up_to_its_cap():
    explained = report(0.2)
    assert (explained.place, explained.queued) == (3, 5)
    assert explained.terms[0].why == "has waited 2 days; full after 7 days"
    assert "rank 2 of 10, where higher is better; abc used 2.34 times its share" in explained.terms[1].why
    outlooks = {outlook.after_seconds / DAY: outlook[1:] for outlook in explained.outlooks}
    assert list(outlooks) == [1, 3, 5, 7, 14, 28, 56]
    assert outlooks[1] == (3 / 7, 0.2, 10_428, 10_428)
    # abc@cpu falls below abc@v100's 1,027 only if bob, who has 1,034 there, rests as well.
    assert outlooks[14] == (1, 0.2, 11_000, 31_000)
    assert outlooks[56] == (1, 0.2, 11_000, 51_000)
    assert "halves every 14 days, while everybody else's stays" in explained.assumption


def test_a_job_that_the_scheduler_has_not_seen_yet_will_age_from_now():
    explained = report(0.2, job=JOB._replace(accrue_time=None))
    assert [outlook.age for outlook in explained.outlooks[:3]] == [1 / 7, 3 / 7, 1]
    assert "Its age is counted from now" in explained.assumption


def test_the_classic_factor_recovers_smoothly():
    def factor(left):
        alice, whole = 561 * left, 3823 - 561 * (1 - left)
        project, account = (2987 - 561 + alice) / whole, (1595 - 561 + alice) / whole
        effective = (alice / whole + account + (project - account) / 3) / 2
        return 2 ** (-effective * 18)

    explained = report(factor(1), PriorityFlags="NO_FAIR_TREE")
    assert explained.terms[1].derived == pytest.approx(factor(1))
    assert [outlook.fair_share for outlook in explained.outlooks[-3:]] == pytest.approx(
        [*map(factor, (1 / 2, 1 / 4, 1 / 16))]
    )
    assert explained.outlooks[0].priority == 1, "the sum is below 1"


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"hide": lambda line: "|bob|" in line or "|carol|" in line}, "may hide others' usage"),
        ({"hide": lambda line: True}, "may hide others' usage"),
        ({"PriorityFlags": "DEPTH_OBLIVIOUS,NO_FAIR_TREE"}, "depth-oblivious"),
        ({"PriorityDecayHalfLife": "00:00:00", "PriorityUsageResetPeriod": "MONTHLY"}, "reset: MONTHLY"),
    ],
)
def test_fair_share_is_not_projected_on_a_guess(how, cause):
    explained = report(0.2, **how)
    assert cause in explained.assumption
    assert {outlook.fair_share for outlook in explained.outlooks} == {0.2}
    assert explained.outlooks[-1].priority == 11_000


@pytest.mark.parametrize(
    "job_id", ["1;id", "$(id)", "1,2", "-Mother", "1\n2", "1 -u root", "", "0", "٣", "9" * 11]
)
def test_only_a_job_id_reaches_a_command(embedded, tmp_path, job_id):
    (tmp_path / "scontrol").write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    (tmp_path / "scontrol").chmod(0o755)
    configure(embedded, slurm={"bin_directory": str(tmp_path)})
    assert "is not a Slurm job id" in embedded.run("priority", "--", job_id, status=2).stderr
    assert not (tmp_path / "ran").exists()


def test_a_host_without_slurm(embedded, tmp_path):
    told = embedded.run("priority", "12", env={"PATH": str(tmp_path)}, status=1).stderr
    assert "Slurm's commands are not on this host" in told
