"""On a real cluster, a job that does not fit in its project's hours waits."""

import re

import pytest
import yaml

from tests.centre import JEAN_ZAY
from tests.scheduling.scenes import configure, grant, top_up, use
from tests.servers import wait_for

pytestmark = pytest.mark.servers

ONE_HOUR = "-t 60 --mem=10"


@pytest.fixture
def lab(slurm_lab, embedded):
    configure(embedded, slurm={"bin_directory": str(slurm_lab.bin_directory("root"))})
    yield slurm_lab
    embedded.run("enforce", "--undo", "--apply")
    slurm_lab.run("sh -c 'squeue -h -o %F | sort -u | xargs -r scancel'")
    slurm_lab.await_end()


def start(books, lab, **hours):
    """Jean Zay's own rules, under which a core is two of Slurm's CPUs."""
    grants = [grant("abc", category, amount) for category, amount in hours.items()]
    books.apply(yaml.safe_load(JEAN_ZAY.read_text()) | {"grants": grants})
    return enforce(books, lab)


def enforce(books, lab):
    said = books.run("enforce", "--apply").stderr
    stored = lab.run("sacctmgr -nP show assoc WOPLimits format=GrpTRESMins").replace(",", " ").split()
    wait_for(lambda: all(f"{limit}(" in lab.run("scontrol show assoc_mgr flags=assoc") for limit in stored))
    return said


def reasons(lab, job):
    return lab.run(f"squeue -h -r -t PD -j {job} -o %r").splitlines()


def await_waiting(lab, job, number, reason):
    def settled():
        waiting = reasons(lab, job)
        return len(waiting) == number and all(reason in text for text in waiting)

    wait_for(settled, what=f"{number} jobs to wait for {reason}")


def test_of_fifty_jobs_ten_fit_and_the_rest_start_after_a_top_up(lab, embedded):
    assert "Warning" not in start(embedded, lab, CPU=10, V100=2)
    jobs = lab.submit("alice", f"-A abc@cpu {ONE_HOUR} --array=1-50", "exec sleep 600")
    await_waiting(lab, jobs, 40, "AssocGrpCPUMinutesLimit")
    wait_for(lambda: lab.states(jobs).count("RUNNING") == 10, what="the ten that fit")
    lab.await_running(lab.submit("bob", f"-A abc@v100 -p gpu_p13 --gres=gpu:1 {ONE_HOUR}", "exec sleep 600"))

    # The books learn of the running jobs, whose holds must not then count twice.
    fields = "JobID,JobIDRaw,Cluster,User,Account,Partition,State,"
    fields += "Submit,Start,End,ElapsedRaw,TimelimitRaw,AllocTRES"
    sacct = f"env SLURM_TIME_FORMAT=%s sacct -aXP -s R -o {fields}"
    wait_for(lambda: lab.run(sacct).count("RUNNING") == 11, what="slurmdbd to list the jobs")
    embedded.run("import", embedded.write(lab.run(sacct)))
    assert embedded.rows("balance", "--category", "CPU")[0]["available_hours"] == pytest.approx(0, abs=1e-3)
    top_up(embedded, "abc", "CPU", 40.5)
    enforce(embedded, lab)
    wait_for(lambda: lab.states(jobs) == ["RUNNING"] * 50, what="the other jobs")
    await_waiting(lab, lab.submit("bob", f"-A abc@cpu {ONE_HOUR}", "true"), 1, "AssocGrpCPUMinutesLimit")


def test_a_qos_s_factor_counts_once_the_advised_command_has_run(lab, embedded):
    factors = [{"name": "urgent", "match": {"qos": "urgent"}, "times": 2}]
    embedded.apply(
        yaml.safe_load(JEAN_ZAY.read_text()) | {"grants": [grant("abc", "CPU", 10)], "factors": factors}
    )
    lab.run("sacctmgr -i add qos urgent")
    lab.run("sacctmgr -i modify user alice set qos+=urgent")
    try:
        [advice] = re.findall("`sacctmgr (modify qos urgent .*)`", enforce(embedded, lab))
        lab.run(f"sacctmgr -i {advice}")
        assert "urgent" not in enforce(embedded, lab)
        jobs = lab.submit("alice", f"-A abc@cpu --qos=urgent {ONE_HOUR} --array=1-8", "exec sleep 600")
        await_waiting(lab, jobs, 3, "AssocGrpCPUMinutesLimit")
        wait_for(lambda: lab.states(jobs).count("RUNNING") == 5, what="the five that fit")
        lab.run(f"scancel {jobs}")
        lab.await_end()
        lab.await_database()
    finally:
        lab.run("sacctmgr -i remove qos urgent")


def test_a_plain_account_keeps_the_resource_that_it_has_left(lab, embedded):
    denied = "PartitionConfig" if lab.version() >= (24, 11) else "not permitted to use this partition"
    lab.run("sacctmgr -i add account plain")
    lab.run("sacctmgr -i add user carol account=plain")
    try:
        grants = [grant("plain", category, 10) for category in ("CPU", "V100", "A100")]
        embedded.apply(yaml.safe_load(JEAN_ZAY.read_text()) | {"grants": grants})
        enforce(embedded, lab)
        many = lab.submit("carol", "-A plain -t 270 --mem=10 --array=1-9", "exec sleep 600")
        await_waiting(lab, many, 7, "AssocGrpCPUMinutesLimit")
        # The next run makes room for the CPUs of a GPU job, which are too few for another CPU job.
        first = lab.submit("carol", "-A plain -p gpu_p13 --gres=gpu:1 -c3 -t 60 --mem=10", "exec sleep 600")
        await_waiting(lab, first, 1, "AssocGrpCPUMinutesLimit")
        enforce(embedded, lab)
        lab.await_running(first)
        assert lab.states(many).count("RUNNING") == 2
        lab.run(f"scancel {many} {first}")

        use(embedded, 1, "plain", 11, partition="cpu_p1")
        enforce(embedded, lab)
        on_cpus = lab.submit("carol", f"-A plain {ONE_HOUR}", "exec sleep 600")
        lab.await_running(
            lab.submit("carol", f"-A plain -p gpu_p13 --gres=gpu:1 {ONE_HOUR}", "exec sleep 600")
        )
        await_waiting(lab, on_cpus, 1, denied)

        use(embedded, 2, "plain", 11, partition="gpu_p5", gpus=1)
        top_up(embedded, "plain", "CPU", 10)
        enforce(embedded, lab)
        on_gpus = lab.submit("carol", f"-A plain -p gpu_p5 --gres=gpu:1 {ONE_HOUR}", "true")
        lab.await_running(on_cpus)
        await_waiting(lab, on_gpus, 1, denied)
        embedded.run("enforce", "--undo", "--apply")
        assert "DenyAccounts" not in lab.run("scontrol show partition")
    finally:
        lab.run("scancel -A plain")
        lab.await_end()
        lab.await_database()
        lab.run("sacctmgr -i remove account plain")


def test_a_cap_binds_one_member_and_a_suspension_all_whatever_the_qos(lab, embedded):
    start(embedded, lab, CPU=10)
    embedded.run("cap", "abc", "alice", "--percent", 20)
    enforce(embedded, lab)
    capped = lab.submit("alice", f"-A abc@cpu {ONE_HOUR} --array=1-3", "exec sleep 600")
    await_waiting(lab, capped, 1, "AssocGrpCPUMinutesLimit")
    lab.await_running(lab.submit("bob", f"-A abc@cpu {ONE_HOUR}", "exec sleep 600"))

    queued = lab.submit("bob", f"-A abc@cpu -q qos_cpu-t3 --hold {ONE_HOUR}", "exec sleep 600")
    lab.run("sacctmgr -i modify qos qos_cpu-t3 set GrpJobs=100")
    try:
        embedded.run("suspend", "abc", "--reason", "unpaid")
        enforce(embedded, lab)
        wait_for(lambda: "GrpJobs=0(" in lab.run("scontrol show assoc_mgr flags=assoc"), what="the block")
        lab.run(f"scontrol release {queued}")
        await_waiting(lab, queued, 1, "AssocGrpNodeRunMinutes")
    finally:
        lab.run("sacctmgr -i modify qos qos_cpu-t3 set GrpJobs=-1")
    embedded.run("resume", "abc", "--reason", "paid")
    embedded.run("cap", "abc", "alice", "--remove")
    enforce(embedded, lab)
    wait_for(lambda: lab.states(queued, capped) == ["RUNNING"] * 4, what="the waiting jobs")
