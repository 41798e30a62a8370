"""`init` and `accounts`, on a real cluster."""

import csv
import json
from itertools import count

import pytest

from gridtally.scheduling.accounts.rules import ASSOCIATION, EXISTS
from gridtally.scheduling.accounts.slurm import SlurmAssociations
from gridtally.scheduling.control.rules import Key, PlanStep
from gridtally.scheduling.control.settings import SlurmControlSettings
from gridtally.scheduling.control.slurm import SlurmAccounts
from gridtally_probe.errors import UnavailableError
from tests.operations.init.test_init import charged_seconds, init, slurms_billing
from tests.scheduling.scenes import configure, grant, jean_zay
from tests.servers import wait_for

pytestmark = pytest.mark.servers

FIELDS = (
    "JobID,JobIDRaw,Cluster,User,Account,Partition,QOS,State,Submit,Start,End,ElapsedRaw,AllocTRES,NodeList"
)
JOBS = (
    "-p cpu_p1 -c3",
    "-p cpu_p1 -N2 --exclusive",
    "-p gpu_p5",
    "-p gpu_p5 -c24 --gres=gpu:a100:2",
    "-p gpu_p5 -c5 --mem=150G --gres=gpu:1",
    "-p weighted -c2 --mem=33333M --gres=gpu:v100:1",
    "-p weighted -N2 --exclusive --gres=gpu:1 --mem=1G",
    "-p memory -c1 --mem=1500M",
    "-p memory -c7 --mem=70G --gres=gpu:3",
)
PARTITIONS = """weighted Nodes=gv[1-2] TRESBillingWeights="CPU=0.125,Mem=0.3G,GRES/gpu:v100=4.5,Node=2"
PartitionName=memory Nodes=gp1 TRESBillingWeights=Mem=0.0005,GRES/gpu=1"""


@pytest.mark.parametrize("flags", ["CALCULATE_RUNNING", "MAX_TRES", "MAX_TRES_GRES"])
def test_init_and_one_import_give_slurms_own_billing(slurm_lab, embedded, flags):
    lab = slurm_lab
    if flags == "MAX_TRES_GRES" and lab.version() < (25, 5):
        pytest.skip("this Slurm has no MAX_TRES_GRES: see `make lab-schedulers`")
    configure(embedded, slurm={"bin_directory": str(lab.bin_directory())})
    with lab.configured(PriorityFlags=flags, PartitionName=PARTITIONS):
        jobs = [lab.submit("alice", f"-A abc@cpu {options}", "sleep 1") for options in JOBS]
        init(embedded)
        lab.await_end(*jobs)

    def whole_rows():
        """A short job's end may reach the database before its start, which names the partition."""
        text = lab.run(f"sacct -aXP --noconvert -j {','.join(jobs)} -o {FIELDS}")
        rows = list(csv.DictReader(text.splitlines(), delimiter="|"))
        return all(row["Partition"] and row["State"] == "COMPLETED" for row in rows) and rows and text

    text = wait_for(whole_rows, 30, "slurmdbd to have the jobs")
    embedded.run("import", embedded.write(text, ".sacct"))
    expected = slurms_billing(csv.DictReader(text.splitlines(), delimiter="|"))
    assert len(expected) == len(JOBS)
    assert sum(map(bool, expected.values())) >= len(JOBS) - 1
    assert charged_seconds(embedded) == expected


def test_slurms_accounts_follow_the_registry_and_come_back_on_undo(slurm_lab, embedded):
    lab = slurm_lab
    configure(embedded, slurm={"bin_directory": str(lab.bin_directory("root"))})

    def everything():
        fields = "Account,ParentName,User,Partition,Share,MaxWall,QOS,GrpTRESMins"
        tree = lab.run(f"sacctmgr -nP show assoc woplimits withrawqoslevel format={fields}")
        return sorted(tree.splitlines()), defaults()

    def defaults():
        return dict(
            line.split("|") for line in lab.run("sacctmgr -nP show user format=User,DefaultAccount").split()
        )

    def accounts_of(login):
        return sorted(lab.run(f"sacctmgr -nP show assoc user={login} format=Account").split())

    lab.run("sacctmgr -i add account old")
    lab.run("sacctmgr -i add user carol account=old Share=5 MaxWall=60 qos+=qos_gpu-dev GrpTRESMins=cpu=9")
    lab.run("sacctmgr -i add user carol account=old partition=gpu_p2")
    lab.run("sacctmgr -i add user alice account=old")
    lab.run("sacctmgr -i add account below parent=old")
    lab.run("sacctmgr -i add user carol account=below")
    lab.run("sacctmgr -i add coordinator account=old name=alice")
    untouched = everything()
    try:
        init(embedded)
        assert embedded.rows("accounts") == []

        projects = "project,group,members\nNew,physics,carol Dan\nbad name,,carol\n"
        embedded.run("registry", "import", embedded.write(projects, ".csv"))
        embedded.run("member", "add", "carol", "--project", "abc")
        embedded.run("member", "remove", "bob", "--project", "abc")
        embedded.run("member", "remove", "carol", "--project", "old")
        assert "'bad name' cannot be given to Slurm" in embedded.run("accounts").stderr
        assert everything() == untouched

        embedded.run("accounts", "--apply")
        assert accounts_of("carol") == [
            "abc@a100",
            "abc@cpu",
            "abc@v100",
            "below",
            "new",
            "xyz@cpu",
            "xyz@v100",
        ]
        assert (accounts_of("bob"), defaults()["bob"], defaults()["dan"]) == (["xyz@cpu"], "xyz@cpu", "new")
        assert "new|physics||" in str(everything())
        assert embedded.rows("accounts") == []
        with pytest.raises(RuntimeError, match="Invalid account"):
            lab.submit("bob", "-A abc@cpu", "true")
        lab.await_end(lab.submit("carol", "-A new", "true"))
        lab.await_database()

        embedded.run("member", "remove", "Dan", "--project", "New")
        embedded.run("accounts", "--apply")
        assert accounts_of("dan") == []

        embedded.run("member", "add", "gone", "--project", "New")
        embedded.run("accounts", "--apply")
        record = embedded.home / "control" / "accounts-slurm.json"
        assert "gone" in record.read_text()
        embedded.run("person", "erase", "gone", "--reason", "asked")
        embedded.run("accounts", "--apply")
        assert (accounts_of("gone"), "gone" in record.read_text()) == ([], False)

        lab.run("sacctmgr -i add user left account=old")
        embedded.run("member", "add", "late", "--project", "New")
        embedded.run("accounts", "--apply")
        assert (accounts_of("left"), accounts_of("late")) == ([], ["new"])
        embedded.run("member", "add", "left", "--project", "New")
        for login in ("left", "late"):
            exported = json.loads(embedded.run("person", "export", login).stdout)
            assert {item["content"]["file"] for item in exported if item["kind"] == "undo"} == {str(record)}
            embedded.run("person", "erase", login, "--reason", "asked")
        embedded.run("accounts", "--undo", "--apply")
        assert everything() == untouched
    finally:
        lab.run("sacctmgr -i remove account below")
        lab.run("sacctmgr -i remove account old")


def test_a_project_changes_its_group_and_its_users_stay_in_slurms_tree(slurm_lab, embedded, monkeypatch):
    lab = slurm_lab
    configure(embedded, slurm={"bin_directory": str(lab.bin_directory("root"))})

    def put_in(group, status=0):
        projects = {"stars": {"group": group, "members": ["alice", "carol"]}}
        embedded.apply(jean_zay(groups={group: {}}, projects=projects, grants=[grant("stars", "CPU", 10)]))
        embedded.run("accounts", "--apply", status=status)

    def change_until_an_outage(*words):
        if next(calls) >= 2:
            raise UnavailableError("slurmdbd is down")
        change(*words)

    change, calls = SlurmAssociations._change, count()

    try:
        put_in("earth")
        lab.run("sacctmgr -i modify account stars set qos=normal,qos_cpu-t3")
        lab.run("scontrol reconfigure")  # Only then does Slurm 24.11 give the QOS to users further down.
        lab.run("sacctmgr -i add account night parent=stars@cpu")
        lab.run("sacctmgr -i add user bob account=night")
        with monkeypatch.context() as patch:
            patch.setattr(SlurmAssociations, "_change", change_until_an_outage)
            put_in("sky", status=1)
        put_in("sky")
        assert embedded.rows("accounts") == []
        below = lab.run("sacctmgr -nP show assoc account=sky withsubaccounts format=ParentName,Account,User")
        accounts = {"root|sky|", "sky|stars|", "stars|stars@cpu|", "stars@cpu|night|"}
        assert set(below.split()) == accounts | {"|stars@cpu|alice", "|stars@cpu|carol", "|night|bob"}
        for login, account in (("alice", "stars@cpu"), ("bob", "night")):
            lab.run(f"sbatch --test-only -A {account} -q qos_cpu-t3 --wrap true", login)
    finally:
        lab.run("sacctmgr -i remove account night")
        embedded.run("accounts", "--undo", "--apply")


def test_many_projects_are_added_by_a_few_calls(tmp_path):
    sacctmgr = tmp_path / "sacctmgr"
    sacctmgr.write_text(f"#!/bin/sh\necho call >> {tmp_path}/calls\ncat >> {tmp_path}/script\n")
    sacctmgr.chmod(0o755)
    steps = [PlanStep(Key(f"alpha/p{n}/u{n}", ASSOCIATION), "set", "", EXISTS, "") for n in range(300)]
    SlurmAssociations(SlurmAccounts(SlurmControlSettings(bin_directory=str(tmp_path))), tmp_path).write(steps)
    assert (tmp_path / "calls").read_text().count("call") == 2
    assert (tmp_path / "script").read_text().count("add user") == 300
