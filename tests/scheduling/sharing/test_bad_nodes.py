"""A node that fails many users' jobs is excluded and returns; nothing else is taken for one."""

import random
import time

from gridtally.ledger.site.site_file import BadNodeRules
from gridtally.scheduling.sharing.rules.bad_nodes import NodeAttempt, attempts_of, diagnose
from gridtally.scheduling.sharing.service import bad_nodes
from gridtally.scheduling.sharing.tasks import tasks
from tests.centre import job, set_clock
from tests.ledger.records import record
from tests.scheduling.sharing import scenes

USERS = ("ann", "bob", "cat", "dan")
NODES = [f"n{number}" for number in range(10)]


def runs(nodes, users, repeats, start=0, failed=False):
    return [
        NodeAttempt(start + n, start + n + 1, node, user, failed)
        for node in nodes
        for user in users
        for n in range(repeats)
    ]


def blamed(*trials):
    return sorted(diagnose([attempt for batch in trials for attempt in batch], BadNodeRules()).bad)


def test_a_node_that_was_sound_until_just_now():
    earlier, now = runs(NODES, USERS, 20), runs(NODES[2:], USERS, 1, 100)
    assert blamed(earlier, now, runs(NODES[:2], USERS, 3, 100, failed=True)) == ["n0", "n1"]
    assert not blamed(earlier, runs(["n0"], USERS, 3, 100, failed=True), runs(["n0"], USERS, 2, 200))


def test_broken_jobs_are_not_the_fault_of_their_node():
    sound = runs(NODES[1:], USERS, 2)
    assert not blamed(sound, runs(["n0"], ["eve"], 500, 100, failed=True))
    flukes = runs(["n0"], USERS, 1, 150, failed=True), runs(["n0"], USERS, 1, 160)
    assert not blamed(sound, runs(["n0"], ["eve"], 500, 100, failed=True), *flukes)
    broken = ("eve", "fay", "gus")
    assert not blamed(
        sound, runs(["n0"], broken, 9, 100, failed=True), runs(NODES, broken, 1, 100, failed=True)
    )


def test_a_fault_of_the_whole_cluster_blames_no_node():
    earlier = runs(NODES, USERS, 20)
    assert diagnose([*earlier, *runs(NODES, USERS, 5, 100, failed=True)], BadNodeRules()) == ({}, True)
    # So far it has hit only one node often enough.
    assert not blamed(
        earlier, runs(["n0"], USERS, 5, 100, failed=True), runs(NODES, USERS, 1, 101, failed=True)
    )
    assert not blamed(runs(["n0"], USERS, 5, failed=True))


def test_everyday_failures_blame_no_node():
    rng = random.Random(1)
    trials = [
        NodeAttempt(n, n + 1, f"n{rng.randrange(100)}", rng.choice(USERS), rng.random() < 0.2)
        for n in range(9000)
    ]
    assert not blamed(trials)


def test_which_attempts_count():
    def verdicts(seconds, state, nodes=1, retried=False):
        run = record(1, 1000, seconds, state=state)
        run.attempts[0].hosts, run.attempts[0].allocated.nodes = "N1", nodes
        if retried:
            run.attempts.add(start_time=2000, end_time=2005, wall_seconds=5, hosts="n2")
        return [(attempt.node, attempt.failed) for attempt in attempts_of(run, 0, 120)]

    assert verdicts(5, "FAILED") == verdicts(0, "REQUEUE_HOLD") == [("n1", True)]
    assert verdicts(5, "COMPLETED") == verdicts(121, "FAILED") == [("n1", False)]
    assert verdicts(5, "CANCELLED") == verdicts(5, "RUNNING") == verdicts(5, "FAILED", nodes=2) == []
    assert verdicts(5, "COMPLETED", retried=True) == [("n1", True), ("n2", False)]


def test_episodes_within_the_limit_with_one_alert_each(embedded):
    clock = [start := int(time.time()) - 5 * 86_400]
    set_clock(lambda: clock[0], embedded.books)
    embedded.serve()
    embedded.apply(scenes.ihep())
    [watch] = tasks(embedded.service)

    def later(seconds, **failures):
        clock[0] += seconds
        ads = [ad for node, jobs in failures.items() for ad in scenes.black_hole(node, clock[0] - 600, jobs)]
        scenes.load(embedded, [*ads, *scenes.sound_work(clock[0] - 500)])
        watch.work()
        return [(row["node"], row["state"]) for row in embedded.rows("sharing", "nodes")]

    def alerts():
        return [row["id"].split("/")[2] for row in embedded.rows("alerts") if row["kind"] == "bad-node"]

    # A tenth of 20 nodes: the two worst.
    first = [("bes02", "excluded"), ("bes03", "excluded"), ("bes01", "failing")]
    assert later(0, bes01=12, bes02=15, bes03=18) == later(900, bes01=12) == first
    assert alerts() == ["bes01", "bes02", "bes03"]

    embedded.run("sharing", "release", "BES03", "--reason", "new disk")
    assert "not a bad node" in embedded.run("sharing", "release", "bes03", "--reason", "x", status=1).stderr
    assert later(1) == [("bes01", "excluded"), ("bes02", "excluded"), ("bes03", "returned")]
    assert embedded.rows("journal")[-1]["reason"] == "new disk"
    assert "released by journal entry 2" in embedded.rows("sharing", "nodes")[-1]["why"]

    # The quarantine runs from the last failure, and ends without a check.
    clock[0] = start + 86_400
    assert [row["node"] for row in embedded.rows("sharing", "nodes") if row["state"] == "excluded"] == [
        "bes01"
    ]
    assert later(3600, bes02=12)[0] == ("bes02", "excluded")
    assert sorted(alerts()) == ["bes01", "bes02", "bes02", "bes03"]


def test_a_slurm_node_is_only_reported_and_reading_is_bounded(embedded, monkeypatch):
    now = int(time.time())
    embedded.apply(scenes.ihep())
    failed = [job(n, now - 600 + n, 0.001, user=USERS[n % 3], state="FAILED") for n in range(1, 13)]
    embedded.load(*failed, job(20, now - 900, 0.2, hosts="n2"), job(21, now - 9000, 0.2))
    assert "Read 13 recent runs" in embedded.run("sharing", "nodes", "--check").stderr
    [row] = embedded.rows("sharing", "nodes")
    assert (row["cluster"], row["node"], row["state"], row["failures"]) == ("alpha", "n1", "failing", 12)
    monkeypatch.setattr(bad_nodes, "MAX_RUNS", 5)
    assert "only the latest 5 runs" in embedded.run("sharing", "nodes", "--check").stderr
