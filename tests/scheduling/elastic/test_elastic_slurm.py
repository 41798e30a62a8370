"""Elastic jobs on a real Slurm."""

import json
import shlex
import sys
import time

import pytest

from tests.centre import site
from tests.servers import wait_for

pytestmark = pytest.mark.servers


def test_an_array_sizes_itself_and_its_tasks_count_once(slurm_lab, embedded):
    lab, folder = slurm_lab, embedded.folder
    hosts = [{"names": "cpu[1-4]", "scores": [{"score": 6}]}]
    embedded.apply(site(projects={"root": {}}, hosts=hosts))
    embedded.run("campaign", "create", "mc", "--project", "root", "--events", 10**6, "--work-per-event", 500)
    gridtally = shlex.join([sys.executable, "-m", "gridtally", "--home", str(embedded.home)])
    script = f"""set -e; cd {shlex.quote(str(folder))}; exec 2>>errors
        {gridtally} elastic --campaign mc -o json > size.$SLURM_ARRAY_TASK_ID
        {gridtally} campaign report mc --events $((100 + ${{SLURM_RESTART_COUNT:-0}}))"""
    array = lab.submit("root", "--array 1-2 --time 10:00:00 --cpus-per-task 4 --requeue", script)
    lab.await_end(array)
    assert not (folder / "errors").read_text()
    for task in (1, 2):
        [row] = json.loads((folder / f"size.{task}").read_text())
        assert 35_800 < row["seconds"] <= 36_000
        assert (row["power_basis"], row["bound"]) == ("2 cores at 6", "time"), "4 CPUs are threads here"
        assert row["events"] == row["seconds"] * 12 // 500 * 3 // 4

    lab.run(f"scontrol requeue {array}_1")
    time.sleep(1.1)  # Slurm kills a job that starts again in the second of its end: "credential revoked".
    lab.run(f"scontrol update JobId={array}_1 StartTime=now")
    # Just after a requeue, squeue may not list the task yet.
    wait_for(
        lambda: embedded.rows("campaign", "status")[0]["produced_events"] != 200,
        what="the task's second report",
    )
    lab.await_end(array)
    [now] = embedded.rows("campaign", "status")
    assert (now["produced_events"], now["jobs_reported"], now["jobs_under_way"]) == (201, 2, 0)

    # The books know the tasks by the identity that they gave themselves.
    lab.await_database()
    fields = (
        "JobID,JobIDRaw,Cluster,User,Account,Partition,State,Submit,Start,End,ElapsedRaw,AllocTRES,NodeList"
    )
    embedded.run("import", embedded.write(lab.run(f"sacct -PXD -j {array} -o {fields}")), "--timezone", "UTC")
    for task, events in ((1, 101), (2, 100)):
        [told] = embedded.rows("campaign", "report", "mc", "--job", f"{array}_{task}", "--events", events)
        assert (told["added_events"], told["produced_events"]) == (0, 201)
