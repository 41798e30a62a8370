"""The live source, against a real Slurm."""

import json
import os
import re
import time
from dataclasses import replace
from datetime import UTC

import pytest

from gridtally_probe.errors import UnavailableError
from gridtally_probe.reading import ReadOptions
from gridtally_probe.slurm import checks, polling
from gridtally_probe.slurm.polling import SlurmSource
from gridtally_probe.slurm.settings import SlurmSettings
from gridtally_probe.wire.usage_pb2 import ORIGIN_PROBE, NodeShape
from tests.probe.slurm.exports import rejects, runs
from tests.servers import wait_for

pytestmark = pytest.mark.servers
DAY = 86400


class Follower:
    """Polls a source and keeps its results, as the probe does. It restarts the source at every poll."""

    def __init__(self, lab, **settings):
        self.settings = SlurmSettings(
            bin_directory=str(lab.bin_directory()),
            hook_directory=str(lab.hook_directory),
            **{"backfill_days": 0, "settle_seconds": 1, "overlap_seconds": 2, "running_seconds": 1}
            | settings,
        )
        self.cursor, self.readings, self.problems, self.complete_until = {}, [], [], 0

    def source(self):
        return SlurmSource(self.settings, ReadOptions("site", UTC, cluster="jz"))

    def poll(self, max_results=None):
        time.sleep(1 - time.time() % 1)  # Of two reports in one second, neither is the later.
        self.problems = []
        for number, poll_result in enumerate(self.source().poll(self.cursor, int(time.time())), 1):
            self.cursor = json.loads(json.dumps(poll_result.cursor))
            self.readings += poll_result.readings
            self.problems += poll_result.problems
            self.complete_until = max(self.complete_until, poll_result.complete_until)
            if number == max_results:
                return

    def jobs(self, account=None):
        return {run.local_id: run for run in runs(self.readings) if account in (None, run.account)}


@pytest.fixture
def insert(slurm_lab):
    """Puts jobs with a past straight into the database. Values are SQL, and may use `seq`."""

    def jobs(first_id, count, start, end, state=3):
        row = {"account": "'past'", "job_name": "'old'", "work_dir": "'/'", "id_job": f"{first_id} + seq"}
        row |= {"nodelist": "'cpu1'", "`partition`": "'cpu_p1'", "tres_alloc": "'1=2,4=1'", "state": state}
        row |= {"id_user": 5001, "id_group": 5000, "het_job_offset": 0xFFFFFFFE, "timelimit": 60}
        row |= dict.fromkeys(["id_assoc", "id_resv", "id_wckey", "het_job_id", "state_reason_prev"], 0)
        row |= dict.fromkeys(["cpus_req", "nodes_alloc", "priority"], 1)
        row |= dict.fromkeys(["time_submit", "time_eligible", "time_start"], start) | {"time_end": end}
        names, values = ", ".join(row), ", ".join(map(str, row.values()))
        slurm_lab.sql(f"insert into jz_job_table ({names}) select {values} from seq_0_to_{count - 1}")

    yield jobs
    slurm_lab.sql("delete from jz_job_table where account = 'past'")


def test_shapes_shares_names_and_the_queue(slurm_lab):
    lab = slurm_lab
    name = "a|b\n     Nodes=cpu9 CPU_IDs=0 Mem=1 GRES="
    busy = "srun -N1 -n1 timeout 1 sh -c 'while :; do :; done'; sleep 3"
    uneven = lab.submit("bob", f"-w cpu[2-3] -N2 -n3 -c4 -J '{name}'", busy)
    gpu = lab.submit("alice", "-A abc@v100 -p gpu_p13 -N2 --gres=gpu:1", "sleep 600")
    held = lab.submit("carol", "--hold --array=1-3 -c2", "true")
    lab.await_running(gpu)
    lab.await_end(uneven)
    lab.run("scontrol update node=cpu4 state=drain reason=test")
    follower = Follower(lab, backfill_days=1, job_names=True)
    try:
        snapshot = follower.source().snapshot(5)
        wait_for(
            lambda: follower.poll() or {uneven, gpu} <= set(follower.jobs()), passing=(), what="both jobs"
        )
    finally:
        lab.run(f"scancel {gpu} {held}")
        lab.run("scontrol update node=cpu4 state=resume")

    done, going = follower.jobs()[uneven], follower.jobs()[gpu]
    assert (done.origin, done.name, done.finished, going.finished) == (ORIGIN_PROBE, name, True, False)
    assert done.used_cpu_millis > 50
    assert [(share.host, share.cpus) for share in done.attempts[0].node_shares] == [("cpu2", 8), ("cpu3", 4)]
    assert [(share.host, share.gpus) for share in going.attempts[0].node_shares] == [("gv1", 1), ("gv2", 1)]
    assert going.attempts[0].node_shape == NodeShape(cores=40, cpus_per_core=2, gpus=4, memory_mib=192000)
    end = done.attempts[0].end_time
    again = [run for run in runs(follower.source().period(end, end + 1)) if run.local_id == uneven]
    assert [(run.attempts, run.used_cpu_millis) for run in again] == [(done.attempts, done.used_cpu_millis)]
    assert uneven not in [run.local_id for run in runs(follower.source().period(end - 5, end))]

    loads = [
        (g.account, g.queued_jobs, g.queued_cpus, g.running_jobs, g.running_gpus) for g in snapshot.groups
    ]
    assert loads == [("abc@v100", 0, 0, 1, 2), ("xyz@cpu", 3, 6, 0, 0)]
    nodes = {
        group.hosts: (group.state, group.cpus, group.allocated_cpus, group.gpus) for group in snapshot.nodes
    }
    assert (nodes["gv[1-2]"], nodes["cpu4"]) == (("busy", 160, 4, 8), ("drained", 80, 0, 0))
    assert sum(group.nodes for group in snapshot.nodes) == 8


def test_a_backfill_that_is_interrupted_misses_no_window_edge(slurm_lab, insert, monkeypatch):
    monkeypatch.setattr(polling, "READINGS_PER_RESULT", 1000)
    now = int(time.time())
    insert(100_000, 7500, f"{now - DAY + 100} + seq", f"{now - DAY + 160} + seq")  # One ends every second.
    insert(200_000, 1, now - 3 * DAY, now - 3 * DAY + 60)
    follower = Follower(slurm_lab, backfill_days=1, used_cpu_time=False)
    for max_results in (2, 5):
        follower.poll(max_results)
        assert len(follower.jobs("past")) < 7500
        assert follower.complete_until < now - DAY + 160 + len(follower.jobs("past"))
    follower.poll()
    assert len(follower.jobs("past")) == 7500

    follower.settings = replace(follower.settings, backfill_days=4)
    follower.poll()
    assert len(follower.jobs("past")) == 7501


def test_the_wide_reread_finds_a_job_that_arrived_unnoticed(slurm_lab, insert):
    follower = Follower(slurm_lab, backfill_days=1)
    follower.poll()
    insert(300_000, 1, int(time.time()) - 5000, int(time.time()) - 4000)
    follower.poll()
    assert not follower.jobs("past")
    follower.settings = replace(follower.settings, reread_seconds=1)
    follower.poll()
    assert list(follower.jobs("past")) == ["300000"]


def test_a_broken_row_is_the_same_reject_at_every_poll(slurm_lab, insert):
    insert(500_000, 1, int(time.time()) - 50, int(time.time()) - 40)
    slurm_lab.sql(r"update jz_job_table set `partition` = 'a|b\nc|d' where id_job = 500000")
    source = Follower(slurm_lab).source()
    first, second = (rejects(source.period(int(time.time()) - 60, int(time.time()) - 30)) for _ in range(2))
    assert first[0].local_id == "500000"
    assert [reject.content for reject in first] == [reject.content for reject in second]


def test_a_runaway_is_capped_and_then_corrected(slurm_lab, insert):
    start = int(time.time()) - 700 * DAY
    insert(400_000, 1, start, 0, state=1)
    slurm_lab.await_database()
    follower = Follower(slurm_lab)
    follower.poll()
    (job,) = follower.jobs("past").values()
    assert (job.flags, job.attempts[0].wall_seconds, job.attempts[0].end_time) == (
        ["runaway"],
        3600,
        start + 3600,
    )
    assert "sacctmgr show runawayjobs" in follower.problems[-1]

    slurm_lab.run("sacctmgr -i show runawayjobs")
    follower.poll()
    (job,) = follower.jobs("past").values()
    assert (job.finished, job.flags, job.attempts[0].wall_seconds) == (True, [], 0)


def test_jobs_that_squeue_hides_are_no_runaways(slurm_lab, monkeypatch):
    lab, follower = slurm_lab, Follower(slurm_lab)
    jobs = [lab.submit(user, "", "sleep 600") for user in ("alice", "carol")]

    def charged_up_to_now():
        asked = int(time.time())
        follower.poll()
        running = [follower.jobs()[job] for job in jobs]
        return all(not job.flags and job.attempts[0].end_time >= asked for job in running)

    try:
        lab.await_running(*jobs)
        lab.await_database()
        wait_for(lambda: follower.poll() or set(jobs) <= set(follower.jobs()), passing=(), what="both jobs")
        with lab.configured(PrivateData="jobs"):
            assert lab.run("squeue -h", "probe") == ""
            time.sleep(2)  # The jobs are now older than the overlap.
            with monkeypatch.context() as patch:
                patch.setattr(os, "geteuid", lambda: 5004)  # The user that the commands run as.
                assert charged_up_to_now()
                assert "sees only its own. sacctmgr add user" in follower.problems[-1]

            # As with a squeue that hides jobs for a reason that no setting shows.
            wait_for(
                lambda: "Jobs running:   2" in lab.run("sdiag"),
                passing=(),
                what="the controller to count its jobs",
            )
            assert charged_up_to_now()
            assert "shows 0 of 2 running jobs" in follower.problems[-1]

            lab.run("sacctmgr -i add user probe account=abc@cpu AdminLevel=Operator")
            wait_for(
                lambda: charged_up_to_now() and not follower.problems,
                passing=(),
                what="the right to take effect",
            )
    finally:
        lab.run(["sh", "-c", "sacctmgr -i delete user probe || true"])
        with lab.configured(PrivateData="none"):  # The controller keeps a value whose line is removed.
            pass
        lab.run(["scancel", *jobs])
        lab.await_end(*jobs)
    assert re.search(r"PrivateData += none", lab.run("scontrol show config"))


def test_the_probe_waits_while_slurmdbd_hides_jobs_and_then_loses_none(slurm_lab, insert, monkeypatch):
    lab, follower = slurm_lab, Follower(slurm_lab, backfill_days=2)
    insert(600_000, 1, int(time.time()) - DAY, int(time.time()) - DAY + 60)
    monkeypatch.setattr(os, "geteuid", lambda: 5004)  # The user that the commands run as.
    with lab.private_database():
        assert lab.run("sacct -an -S now-2days", "probe") == ""
        with pytest.raises(UnavailableError, match="AdminLevel=Operator"):
            follower.poll()
        # From here on, even an old Slurm is treated as one that does not show the setting.
        monkeypatch.setattr(checks, "_LAST_TO_SHOW_PRIVATE_DATA", "")
        with pytest.raises(UnavailableError, match="sees no job of another user"):
            follower.poll()
    assert follower.complete_until == 0
    follower.poll()
    assert list(follower.jobs("past")) == ["600000"]


def test_no_period_is_complete_while_slurm_stores_no_jobs(slurm_lab):
    follower = Follower(slurm_lab)
    with slurm_lab.configured(AccountingStorageEnforce="associations,limits,qos,safe,nojobs"):
        began = int(time.time())
        first, *_ = follower.source().poll({}, began)
        follower.poll()
        assert [f.subject for f in follower.source().check() if not f.ok] == ["job storage"]
    assert (follower.complete_until, [gap.start_time for gap in first.gaps]) == (0, [began])
    assert "Take nojobs out" in follower.problems[0]
    wait_for(lambda: follower.poll() or follower.complete_until, passing=(), what="completeness")


def test_nothing_is_called_complete_until_the_jobs_of_an_outage_have_arrived(slurm_lab):
    follower = Follower(slurm_lab)
    follower.poll()
    with slurm_lab.without("slurmdbd"):
        began = time.time()
        job = slurm_lab.submit("alice", "", "true")
        slurm_lab.await_end(job)
        with pytest.raises(UnavailableError, match="refused"):
            follower.poll()
        assert [f.subject for f in follower.source().check() if not f.ok] == ["slurmdbd", "backlog"]
        time.sleep(4)  # The job's End is now behind the overlap.

    def arrived():
        follower.poll()
        has_arrived = job in follower.jobs() and follower.jobs()[job].finished
        assert has_arrived or follower.complete_until <= began
        return has_arrived and follower.complete_until > began + 4

    wait_for(arrived, passing=(), what="the job")


def test_check_and_the_refusal_to_read_nothing(slurm_lab, tmp_path):
    slurm_lab.await_database()
    follower = Follower(slurm_lab)
    results = list(follower.source().check())
    assert [result for result in results if not result.ok] == []
    assert {"accounting rights", "GPU tracking", "history", "hook"} <= {result.subject for result in results}

    settings = follower.settings
    for wrong, cause in [
        ({"remote_cluster": "nosuch"}, "slurmdbd knows jz"),
        ({"hook_directory": str(tmp_path / "absent")}, "logs cannot be read"),
        ({"bin_directory": str(tmp_path)}, "cannot be run"),
    ]:
        follower.settings = replace(settings, **wrong)
        with pytest.raises(UnavailableError, match=cause):
            follower.poll()
        assert follower.complete_until == 0
        assert any(result.remedy for result in follower.source().check())

    follower.settings = replace(settings, remote_cluster="jz")
    follower.poll()
    assert follower.complete_until > time.time() - 30
    assert len(follower.source().snapshot(1).nodes) >= 4
