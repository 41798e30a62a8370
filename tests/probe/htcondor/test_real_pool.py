"""Real jobs on a real pool, through `gridtally-probe` and the server."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.scheduling.condor_pool import running_pool
from tests.servers import wait_for

pytestmark = [pytest.mark.servers, pytest.mark.scheduler]
DEPLOYED = Path(__file__).parents[3] / "deploy/htcondor/50-gridtally.conf"
SLOTS = ("STARTD_ATTRS = HS23PerCore", "HS23PerCore = 12.5")


def by_the_startd(pool):
    """Adds up the CPU seconds, GPU seconds and CPUs of each job's attempts. No probe reads this file."""
    columns = ("ClusterId", "ProcId", "JobDuration", "CpusProvisioned", "GPUsProvisioned ?: 0")
    jobs = {}
    for line in pool.run("condor_history", "-file", "log/startd_history", "-af", *columns).splitlines():
        cluster, proc, seconds, cpus, gpus = line.split()
        attempt = (float(seconds) * int(cpus), float(seconds) * int(gpus), int(cpus))
        jobs.setdefault(f"{cluster}.{proc}", []).append(attempt)
    return {job: tuple(map(sum, zip(*attempts, strict=True))) for job, attempts in jobs.items()}


def test_the_books_end_equal_to_the_startds_own_records(embedded):
    lines = (DEPLOYED.read_text(), "STARTD_HISTORY = $(LOG)/startd_history", *SLOTS)
    with running_pool(*lines) as pool:
        htcondor = {name: pool.settings[name] for name in ("bin_directory", "condor_config")}
        settings = {
            "site": "north",
            "cluster": "ap01",
            "timezone": "UTC",
            "server": {"address": embedded.serve()},
        }
        settings |= {"spool": {"directory": str(embedded.folder / "spool")}}
        settings_file = embedded.write(json.dumps(settings | {"htcondor": htcondor | {"queue_seconds": 1}}))

        def probe(*arguments):
            command = [
                Path(sys.executable).with_name("gridtally-probe"),
                *arguments,
                "--settings",
                settings_file,
            ]
            environment = os.environ | {"GRIDTALLY_TOKEN": embedded.env["GRIDTALLY_TOKEN"]}
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr

        probe("check")
        vacated = pool.submit("bes", seconds=600, request_cpus=3)
        removed = pool.submit("juno", seconds=600, request_gpus=1)
        pool.submit("juno", 2, seconds=8, request_cpus=2)
        never_ran = pool.submit("bes", hold=True)
        pool.submit("bes", seconds=1, universe="local")
        wait_for(lambda: pool.running(vacated) and pool.running(removed), what="the long jobs")
        wait_for(
            lambda: pool.run("condor_history", "-af", "AcctGroup").count("juno") == 2, what="the short jobs"
        )
        probe("run", "--once")
        running = [job["job_id"] for job in embedded.rows("jobs") if job["state"] == "RUNNING"]
        assert sorted(running) == [f"{vacated}.0", f"{removed}.0"]
        with pytest.raises(RuntimeError, match="AcctGroup"):
            pool.run("condor_qedit", vacated, "AcctGroup", '"juno"')

        pool.run("condor_qedit", vacated, "Args", '"8"')
        pool.run("condor_vacate_job", "-fast", vacated)
        pool.run("condor_rm", removed, never_ran)
        wait_for(lambda: not pool.run("condor_q", "-af", "ClusterId"), 240, "the queue to empty")
        probe("run", "--once")
        today = datetime.now(UTC).date().isoformat()
        probe("reconcile", "--from", "2020-01-01", "--to", today)
        recorded = by_the_startd(pool)

    jobs = {job["job_id"]: job for job in embedded.rows("jobs")}
    assert jobs.keys() == recorded.keys()
    assert recorded[f"{vacated}.0"][2] == 2 * 3
    for job, (cpu_seconds, gpu_seconds, cpus) in recorded.items():
        # A slot is held for a moment before its job starts, and after it ends.
        assert jobs[job]["cpu_seconds"] == pytest.approx(cpu_seconds, abs=3 * cpus)
        assert jobs[job]["gpu_seconds"] == pytest.approx(gpu_seconds, abs=3)
    assert {row["project"]: row["runs"] for row in embedded.rows("usage", "--by", "project")} == {
        "bes": 1,
        "juno": 3,
    }
    assert embedded.rows("rejects", "list") == []
