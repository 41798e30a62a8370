"""Enforcement and the submit checks, on a real cluster."""

import pytest

from tests.scheduling.scenes import configure, grant, jean_zay, top_up, use
from tests.servers import wait_for

pytestmark = pytest.mark.servers

LATER = "--begin=now+1hour"


@pytest.fixture
def lab(slurm_lab, embedded):
    """The commands run as an Operator of Slurm, not as root."""
    slurm_lab.run("sacctmgr -i add user probe account=root AdminLevel=Operator")
    configure(embedded, slurm={"bin_directory": str(slurm_lab.bin_directory())})
    yield slurm_lab
    embedded.run("enforce", "--undo", "--apply")
    for job in slurm_lab.run("squeue -h -o %A").split():
        slurm_lab.run(["scancel", job])
    slurm_lab.await_end()
    slurm_lab.run("sacctmgr -i remove user probe")


def limits(lab):
    return lab.run("sacctmgr -nP show assoc WOPLimits format=Account,User,Priority,GrpSubmit,GrpJobs,Share")


def shown(lab, job, fields):
    return lab.run(["squeue", "-h", "-j", job, "-o", fields]).strip()


def refusal(lab, user, options):
    with pytest.raises(RuntimeError) as refused:
        lab.submit(user, options, "true")
    return str(refused.value)


def changed(rows):
    """Leaves out the limits on minutes, which test_holds_in_slurm.py is about."""
    return {
        (row["action"], row["subject"], row["setting"], row["then"])
        for row in rows
        if "GrpTRES" not in row["setting"]
    }


def test_a_project_is_lowered_then_blocked_then_topped_up(lab, embedded):
    embedded.apply(jean_zay(grants=[grant("abc", "CPU", 100), grant("abc", "V100", 100)]))
    embedded.serve()
    token = embedded.run("token", "create", "--role", "auditor").stdout.strip()
    untouched = limits(lab)

    def enforce(*options):
        return changed(embedded.rows("enforce", *options, env={"GRIDTALLY_TOKEN": token}))

    def priority(account):
        return int(shown(lab, lab.submit("bob", f"-A {account} -N4 --exclusive -t 1", "true"), "%Q"))

    running = lab.submit("alice", "-A abc@cpu", "sleep 600")
    queued = lab.submit("alice", "-A abc@cpu --hold", "sleep 600")
    lab.await_running(running)
    use(embedded, 1, "abc@cpu", 110)
    plan = embedded.run("enforce")
    assert "110.00 of 100.00 h used" in plan.stdout
    assert "PriorityWeightAssoc" in plan.stderr
    assert limits(lab) == untouched

    with lab.configured(PriorityWeightAssoc=1_000_000):
        lab.run("sacctmgr -i modify account root set Priority=100")
        lab.run("scontrol reconfigure")  # Until then, Slurm 24.11 hands it down only one level.
        assert "Warning" not in embedded.run("enforce").stderr
        assert enforce("--apply") == {("set", "jz/abc@cpu", "Priority", "0")}
        wait_for(lambda: priority("abc@cpu") < 1_000_000 < priority("xyz@cpu"), what="the lower priority")
        embedded.run("enforce", "--undo", "--apply")
        wait_for(lambda: priority("abc@cpu") > 1_000_000, what="the inherited priority")
        enforce("--apply")
        lab.run("sacctmgr -i modify account root set Priority=-1")

    use(embedded, 2, "abc@cpu", 20)
    assert enforce("--apply") == {
        ("set", "jz/abc@cpu", "GrpSubmitJobs", "0"),
        ("set", "jz/abc@cpu", "GrpJobs", "0"),
        ("restore", "jz/abc@cpu", "Priority", ""),
    }
    assert enforce("--apply") == set()
    wait_for(lambda: "GrpJobs=0(" in lab.run("scontrol show assoc_mgr flags=assoc"), what="the block")
    assert "AssocGrpSubmitJobsLimit" in refusal(lab, "alice", "-A abc@cpu")
    lab.submit("alice", f"-A abc@v100 -p gpu_p13 {LATER}", "true")
    lab.run(["scancel", *lab.run("squeue -h -u bob -o %A").split()])
    lab.run(["scontrol", "release", queued], "alice")
    wait_for(lambda: shown(lab, queued, "%r") == "AssocGrpJobsLimit", what="the queued job to be held back")
    assert lab.states(running) == ["RUNNING"]

    top_up(embedded, "abc", "CPU", 100)
    assert {action for action, *_ in enforce("--apply")} == {"restore"}
    lab.await_running(running, queued)
    lab.submit("alice", "-A abc@cpu", "true")
    assert limits(lab) == untouched


def test_undo_restores_all_but_what_an_administrator_changed(lab, embedded):
    """It needs no books. The parent account, and the account that has no grant, are never touched."""
    ended = [grant("abc", "CPU", 100, last=-2), grant("abc", "V100", 100, last=-2)]
    ended += [grant(name, "CPU", 1, last=-2) for name in ("x,xyz", "xyz' or '1", "xyz set Fairshare=9")]
    embedded.apply(jean_zay(grants=ended))
    untouched = limits(lab)
    lab.run("sacctmgr -i modify account abc@cpu set GrpJobs=40")
    configure(embedded, slurm={"bin_directory": str(lab.bin_directory("carol"))})
    assert "permission denied" in embedded.run("enforce", "--apply", status=1).stderr
    configure(embedded, slurm={"bin_directory": str(lab.bin_directory())})
    assert {subject for _, subject, *_ in changed(embedded.rows("enforce", "--apply"))} == {
        "jz/abc@cpu",
        "jz/abc@v100",
    }
    lab.run("sacctmgr -i modify account abc@v100 set GrpSubmitJobs=5")
    assert changed(embedded.rows("enforce", "--apply")) == {("leave", "jz/abc@v100", "GrpSubmitJobs", "0")}

    embedded.run("enforce", "--undo", "--apply", env={"GRIDTALLY_SERVER": f"unix:{embedded.folder}/none"})
    assert set(limits(lab).split()) - set(untouched.split()) == {"abc@cpu||||40|1", "abc@v100|||5||1"}
    lab.run("sacctmgr -i modify account abc@cpu,abc@v100 set GrpJobs=-1 GrpSubmitJobs=-1")


def test_a_parent_is_not_limited_over_the_head_of_its_sub_accounts(lab, embedded):
    embedded.apply(jean_zay(grants=[grant("xyz", "CPU", 100, last=-2), grant("xyz", "V100", 100)]))
    use(embedded, 1, "xyz@v100", 110, partition="gpu_p13", gpus=1)
    lab.run("sacctmgr -i add user carol account=xyz")
    try:
        assert ("set", "jz/xyz", "Priority", "0") in changed(embedded.rows("enforce"))
        configure(
            embedded, slurm={"bin_directory": str(lab.bin_directory()), "enforcement": {"exempt": "*@v100"}}
        )
        plan = embedded.run("enforce")
        assert "xyz is not fully limited" in plan.stderr
        assert "jz/xyz " not in plan.stdout
    finally:
        lab.run("sacctmgr -i remove user carol account=xyz")


def test_the_plugin_fills_in_and_refuses(lab, embedded):
    site = jean_zay(
        groups={"physics": {"job_defaults": {"time": "1:30:00", "mem": "2G", "comment": 'a "%s"'}}}
    )
    site["projects"]["xyz"] |= {
        "members": ["carol"],
        "group": "physics",
        "job_defaults": {"qos": "qos_gpu-t3"},
    }
    site["projects"]["new"] = {
        "members": ["alice"]
    }  # It has no account here, so alice has no choice to make.
    embedded.apply(site)
    assert "JobSubmitPlugins=lua" in embedded.run("submit-checks", "--apply").stderr
    snapshot = lab.folder / "etc/gridtally-submit-checks.tsv"

    def filled(user, options="", fields="%a"):
        return shown(lab, lab.submit(user, f"{LATER} {options}", "true"), fields)

    with lab.configured(JobSubmitPlugins="lua"):
        assert filled("alice") == "abc@cpu"
        assert filled("alice", "-p gpu_p5") == "abc@a100"
        assert (
            filled("carol", "-p gpu_p2,gpu_p13", "%a %q %l %m %k") == 'xyz@v100 qos_gpu-t3 1:30:00 2G a "%s"'
        )
        assert filled("carol", "-t 5 -q normal --mem-per-cpu=10", "%q %l %m") == "normal 5:00 10M"
        assert "bob is not a member of xyz. Your projects: abc." in refusal(lab, "bob", "-A XYZ@cpu")
        assert "xyz has no account for partition gpu_p5" in refusal(lab, "carol", "-p gpu_p5")
        wrong = refusal(lab, "alice", "-A abc@cpu -p cpu_p1,gpu_p5")
        assert "abc@cpu is not for partition gpu_p5, which is charged in A100" in wrong
        assert "Use --account=abc@cpu." in refusal(lab, "alice", "-A abc@v100")

        job = lab.submit("bob", LATER, "true")
        for change in ("Account=xyz@cpu", "Account=abc@v100", "Partition=gpu_p5", "Account="):
            with pytest.raises(RuntimeError, match="Invalid account"):
                lab.run(["scontrol", "update", f"JobId={job}", change], "bob")
        lab.run(f"scontrol update JobId={job} Account=abc@a100 Partition=gpu_p5", "bob")
        assert shown(lab, job, "%a %P") == "abc@a100 gpu_p5"

        site["projects"]["xyz"]["members"].append("bob")
        embedded.apply(site)
        assert [row["subject"] for row in embedded.rows("submit-checks", "--apply")] == [str(snapshot)]
        assert "several projects, so choose one with --account: abc@a100, " in refusal(lab, "bob", "")
        assert filled("bob", "-A xyz@cpu") == "xyz@cpu"

        snapshot.write_text("")
        assert filled("alice", "-p gpu_p5") == "abc@cpu"
        assert "gridtally: jobs are not being checked" in (lab.folder / "log/slurmctld.log").read_text()
        embedded.run("submit-checks", "--apply")
        assert filled("alice", "-p gpu_p5") == "abc@a100"

        embedded.run("submit-checks", "--undo", "--apply")
        assert not snapshot.exists()
        with lab.without("slurmctld"):
            pass
        assert filled("alice", "-p gpu_p5") == "abc@cpu"


def test_the_plugin_takes_the_qos_that_slurm_will(lab, embedded):
    site = jean_zay()
    site["rules"].insert(0, {"name": "dev", "match": {"qos": "*-dev"}, "charge": {"V100": {"cpus": 1}}})
    embedded.apply(site)
    lab.run("sacctmgr -i add user carol account=abc@v100 DefaultQOS=qos_gpu-dev qos=qos_gpu-dev")
    lab.run("sacctmgr -i modify account abc set DefaultQOS=-1")
    lab.run("sacctmgr -i modify user carol where account=abc@v100 set DefaultQOS=-1")
    site["projects"]["abc"]["members"].append("carol")
    embedded.apply(site)
    embedded.run("suspend", "xyz", "--reason", "unpaid")
    try:
        embedded.run("submit-checks", "--apply")
        assert "carol%20abc@v100" in (lab.folder / "etc/gridtally-submit-checks.tsv").read_text()
        with lab.configured(JobSubmitPlugins="lua"):
            assert shown(lab, lab.submit("carol", f"{LATER} -A abc@v100", "true"), "%q") == "qos_gpu-dev"
            assert "xyz is suspended" in refusal(lab, "carol", "-A xyz@cpu")
    finally:
        lab.run("scancel -u carol")
        embedded.run("submit-checks", "--undo", "--apply")
        lab.await_end()
        lab.await_database()
        lab.run("sacctmgr -i remove user carol account=abc@v100")
        lab.run("sacctmgr -i modify account abc set DefaultQOS=normal")


def test_each_qos_of_a_list_is_checked_and_the_one_that_ran_is_charged(lab, embedded):
    if lab.version() < (24, 11):
        pytest.skip("a job can ask for several QOS only from Slurm 24.11: see `make lab-schedulers`")
    site = jean_zay()
    site["rules"].insert(0, {"name": "dev", "match": {"qos": "*-dev"}, "charge": {"V100": {"cpus": 1}}})
    embedded.apply(site)
    try:
        embedded.run("submit-checks", "--apply")
        with lab.configured(JobSubmitPlugins="lua"):
            for mixed in ("normal,qos_gpu-dev", "qos_gpu-dev,normal"):
                wrong = refusal(lab, "alice", f"-A abc@cpu -q {mixed}")
                assert "with QOS qos_gpu-dev, which is charged in V100" in wrong
            job = lab.submit("alice", "--hold -q normal,qos_cpu-t3", "sleep 1")
            assert shown(lab, job, "%a") == "abc@cpu"
            with pytest.raises(RuntimeError, match="Invalid account"):
                lab.run(f"scontrol update JobId={job} QOS=normal,qos_gpu-dev", "alice")
            lab.run(f"scontrol release {job}", "alice")
            lab.await_end(job)
    finally:
        embedded.run("submit-checks", "--undo", "--apply")
    lab.await_database()
    embedded.run("import", embedded.write(lab.run(f"sacct -j {job} -XP -o ALL")))
    [charged] = embedded.rows("usage", "--by", "qos,category")
    assert (charged["qos"], charged["category"], charged["runs"]) == ("qos_cpu-t3", "CPU", 1)
