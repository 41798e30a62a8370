"""Shares pushed to a real cluster, and our factors against its sshare and sprio."""

import csv
import time

import pytest

from gridtally_probe.wire.usage_pb2 import Heartbeat
from tests.probe.slurm.lab import running_lab, why_unavailable
from tests.scheduling.scenes import configure, grant, jean_zay
from tests.servers import wait_for

pytestmark = [pytest.mark.servers, pytest.mark.scheduler]

WEIGHTS = (
    "PriorityWeightPartition=5000",
    "PriorityWeightAssoc=300",
    "PriorityWeightTRES=CPU=1000,GRES/gpu=3000",
)
SPRIO = {
    "age": "A",
    "fair-share": "F",
    "size": "J",
    "partition": "P",
    "QOS": "Q",
    "association": "B",
    "site": "S",
}


@pytest.fixture(scope="module")
def own_lab():
    """Not the shared one, as its accounts, usage and configuration are changed. The stories run in order."""
    if reason := why_unavailable():
        pytest.skip(reason)
    with running_lab() as lab:
        yield lab


@pytest.fixture
def lab(own_lab, embedded):
    folder = own_lab.bin_directory("root")
    (folder / "sprio").write_text((folder / "sshare").read_text().replace("sshare", "sprio"))
    (folder / "sprio").chmod(0o755)
    configure(embedded, slurm={"bin_directory": str(folder)})
    return own_lab


def manage(lab, *commands):
    lab.run(["sh", "-ec", "\n".join(f"sacctmgr -i {command}" for command in commands)])


def raw_shares(lab):
    rows = (line.split("|") for line in lab.run("sacctmgr -nP show assoc format=Account,User,Share").split())
    return {f"{account}/{user}".rstrip("/"): shares for account, user, shares in rows}


def restart(lab, *lines):
    """Slurm calculates priorities once a minute at most, and when it starts."""
    path, draft = lab.folder / "etc/slurm.conf", lab.folder / "etc/slurm.conf.new"
    draft.write_text(path.read_text().partition("#own\n")[0] + "\n".join(["#own", *lines, ""]))
    with lab.without("slurmctld"):
        draft.replace(path)  # A node that found the file empty would exit.


def test_shares_are_planned_pushed_and_undone(lab, embedded):
    manage(lab, "add account guests Fairshare=7", "modify account abc@v100 set Fairshare=parent")
    grants = [grant("abc", "CPU", 5000), grant("abc", "A100", 300), grant("abc", "V100", 100)]
    grants += [grant("xyz", "CPU", 900), grant("xyz", "V100", 50, last=-1), grant("x,guests", "CPU", 1)]
    categories = {
        name: {"normalised": {"core": weight}} for name, weight in (("CPU", 1), ("V100", 10), ("A100", 20))
    }
    embedded.apply(jean_zay(categories=categories, grants=grants))
    before = raw_shares(lab)

    plan = embedded.run("fairshare", "push")
    assert "6,000 h granted to abc in A100" in plan.stdout
    assert "stay as they are: guests" in plan.stderr
    assert raw_shares(lab) == before
    embedded.run("fairshare", "push", "--apply")
    pushed = {
        "abc": "12000",
        "abc@cpu": "5000",
        "abc@a100": "6000",
        "xyz": "900",
        "xyz@cpu": "900",
        "xyz@v100": "0",
    }
    assert raw_shares(lab) == before | pushed
    assert embedded.rows("fairshare", "push", "--apply") == []

    embedded.run(
        "grant", "add", "--project", "xyz", "--category", "CPU", "--hours", 100, "--reason", "top-up"
    )
    long_ago = int(time.time()) - 86_400
    beat = Heartbeat(
        site="north", cluster="jz", sent_time=long_ago, complete_until=long_ago, interval_seconds=60
    )
    embedded.send(heartbeat=beat)
    assert "Error: nothing was changed: " in embedded.run("fairshare", "push", "--apply", status=1).stderr
    assert raw_shares(lab) == before | pushed

    manage(lab, "modify account abc@cpu set Fairshare=42")
    embedded.run("fairshare", "push", "--undo", "--apply")
    assert raw_shares(lab) == before | {"abc@cpu": "42"}, "what was changed by hand stays"
    manage(lab, "remove account guests")


def test_our_factors_are_those_of_sshare_and_sprio(lab, embedded):
    manage(
        lab,
        "remove account abc@v100,abc@a100,xyz@v100",
        "add account physics",
        "add account geo parent=physics",
        # Slurm 24.11 loses the users of a sub-account that moves with its parent.
        "modify account abc@cpu set parent=root",
        "modify account abc set parent=physics",
        "modify account abc@cpu set parent=abc",
        "add user alice,carol account=geo",
        "modify user alice set Priority=10",
        "modify qos normal set UsageFactor=1000",  # So that sshare's whole seconds lose nothing.
    )
    projects = {
        "abc": {"group": "physics", "members": ["alice", "bob"]},
        "geo": {"group": "physics", "members": ["alice", "carol"]},
        "xyz": {"members": ["bob", "carol"]},
    }
    grants = [grant("abc", "CPU", 53_000), grant("geo", "CPU", 17_000), grant("xyz", "CPU", 31_000)]
    embedded.apply(jean_zay(groups={"physics": {}}, projects=projects, grants=grants))
    embedded.run("fairshare", "push", "--apply")
    sizes = [("alice", "abc@cpu", 74), ("bob", "abc@cpu", 22), ("carol", "geo", 6), ("bob", "xyz@cpu", 46)]
    lab.await_end(*[lab.submit(user, f"-A {account} -c {cpus}", "sleep 2") for user, account, cpus in sizes])
    wait_for(lambda: lab.run("sacct -aXn -S now-1hour -o State").count("COMPLETED") == 4, what="the records")
    fields = "JobID,JobIDRaw,Cluster,User,Account,Partition,State,Submit,Start,End,ElapsedRaw,AllocTRES"
    embedded.run("import", embedded.write(lab.run(f"sacct -aXP -S now-1hour -o {fields}"), ".sacct"))
    # A long half-life, in case midnight falls among the jobs.
    books = embedded.rows("fairshare", "--level", "user", "--half-life", 180)
    ours = {(row["project"], row["user"]): row for row in books}

    down = (
        "PartitionName=low Nodes=gv[1-2] State=DOWN PriorityJobFactor=10",
        "PartitionName=high Nodes=gp1 State=DOWN PriorityJobFactor=20",
    )
    restart(lab, *WEIGHTS, *down)
    job = lab.submit("alice", "-A abc@cpu -p low,high --gres=gpu:2 -c 8 --nice=10 -q qos_gpu-t3", "true")
    lab.submit("carol", "-A geo -p low -c 2", "true")
    lab.run(f"scontrol update job={job} SiteFactor=33")

    def sshare():
        rows = csv.DictReader(lab.run("sshare -aP -o Account,User,FairShare").splitlines(), delimiter="|")
        users = (row for row in rows if row["User"] not in ("", "root"))
        return {
            (row["Account"].strip().partition("@")[0], row["User"]): float(row["FairShare"]) for row in users
        }

    def check_priority(algorithm, factor):
        wait_for(
            lambda: abs(float(lab.run(f"sprio -h -p low -j {job} -o %f")) - factor) < 0.005, what="sprio"
        )
        reports = embedded.rows("priority", job)
        assert [(report["partition"], report["algorithm"]) for report in reports] == [
            ("low", algorithm),
            ("high", algorithm),
        ]
        for report in reports:
            terms = {term["name"]: term for term in report["factors"]}
            letters = " ".join(f"%{letter}" for letter in ["Y", *SPRIO.values()])
            told = lab.run(["sprio", "-h", "-j", job, "-p", report["partition"], "-o", letters]).split()
            assert [report["priority"], *(terms[name]["points"] for name in SPRIO)] == [*map(int, told)]
            assert sum(term["points"] for term in terms.values()) == pytest.approx(report["priority"], abs=4)
            for name in ("age", "fair-share", "size", "partition", "QOS"):
                assert terms[name]["derived"] == pytest.approx(terms[name]["factor"], abs=5e-4), name
            assert [terms[name]["points"] for name in ("association", "site", "nice")] == [300, 33, -10]
            assert terms["TRES gres/gpu"]["why"] == "asks for 2 of the partition's 8"
            assert report["recovery"][-1]["fair_share"] > terms["fair-share"]["factor"]
        return reports

    # Slurm has one more user, root, who is first.
    assert sshare() == {key: pytest.approx(row["rank"] / 7, abs=1e-6) for key, row in ours.items()}
    assert len({row["rank"] for row in books}) == 6
    low, high = check_priority("Fair Tree", ours["abc", "alice"]["rank"] / 7)
    assert [(report["place"], report["queued"]) for report in (low, high)] == [(2, 2), (1, 1)]
    told = embedded.run("priority", job).stdout
    assert "sched/backfill" in told
    assert "the mean of 1/8 nodes and 8/624 CPUs" in told

    restart(lab, *WEIGHTS, *down, "PriorityFlags=NO_FAIR_TREE", "PriorityFavorSmall=yes")
    check_priority("classic", ours["abc", "alice"]["classic"])
    assert sshare() == {key: pytest.approx(row["classic"], abs=0.003) for key, row in ours.items()}


def test_jobs_that_have_no_factors(lab, embedded):
    def note(job):
        [row] = embedded.rows("priority", job)
        assert row["factors"] == []
        assert row["note"] in embedded.run("priority", job).stdout
        return row["note"]

    lab.run("scontrol update partition=gpu_p5 state=down")
    running = lab.submit("bob", "", "sleep 600")
    array, fixed = lab.submit("bob", "-p gpu_p5 --array=1-5", "true"), lab.submit("bob", "-p gpu_p5", "true")
    lab.run(f"scontrol update job={fixed} priority=777")
    held = lab.submit("bob", "--hold", "true")
    assert "It is held" in note(held)
    assert "Pending reason: JobHeldUser: its owner holds it" in embedded.run("priority", held).stdout
    assert "not eligible yet" in note(lab.submit("bob", "--begin=now+1hour", "true"))
    assert "An administrator set its priority" in note(fixed)
    assert [(row["job_id"], row["place"]) for row in embedded.rows("priority", f"{array}_3")] == [
        (f"{array}_3", 1)
    ]
    for unknown in ("99999", f"{array}_77"):
        assert f"Slurm has no job {unknown}" in embedded.run("priority", unknown, status=1).stderr
    lab.await_running(running)
    assert "It is running" in note(running)

    restart(lab, "PriorityType=priority/basic", "PartitionName=shut Nodes=gp1 State=DOWN")
    _, second = (lab.submit("bob", "-p shut", "true") for _ in range(2))
    assert "With priority/basic, jobs start in the order of submission" in note(second)
    assert embedded.rows("priority", second)[0]["place"] == 2
