"""The probe as a process: killed, stopped, cut off from its broker, and out of disk."""

import random
import resource
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from gridtally_probe.spool import Spool
from tests.probe.broker import create_topic, topic_contents, topic_records
from tests.probe.rig import Schedd
from tests.servers import wait_for

pytestmark = pytest.mark.servers


def test_sigkill_at_any_moment_loses_no_job(broker, prefix, tmp_path):
    create_topic(broker.address, prefix, "ihep")
    schedd, rng = Schedd(tmp_path, kafka={"bootstrap": broker.address, "prefix": prefix}), random.Random(7)
    cursor = {}
    for _ in range(5):
        schedd.finish(3000)
        with schedd.probe() as process, Spool(str(tmp_path / "spool")) as spool:
            wait_for(lambda: spool.cursor() != cursor)  # noqa: B023 (so it dies at work on any machine)
            time.sleep(rng.uniform(0, 0.3))
            process.kill()
            cursor = spool.cursor()
    subprocess.run(schedd.command("run", "--once"), check=True)
    assert {record.job_id for record in topic_records(broker.address, prefix, "ihep")} == schedd.job_ids()
    assert schedd.status()["waiting_batches"] == 0


def test_collecting_goes_on_without_the_broker_and_sigterm_is_prompt(broker, prefix, tmp_path):
    create_topic(broker.address, prefix, "ihep")
    schedd = Schedd(tmp_path, kafka={"bootstrap": broker.address, "prefix": prefix})
    with schedd.probe() as process:
        wait_for(lambda: schedd.status()["last_heartbeat"])
        broker.kill()
        for waiting in (10, 20):
            schedd.finish(10)
            wait_for(lambda: schedd.status()["waiting_records"] == waiting)  # noqa: B023
        process.terminate()
        assert process.wait(10) == 0
    assert not schedd.status()["running"]
    with schedd.probe() as process:
        broker.start()
        wait_for(lambda: schedd.status()["waiting_batches"] == 0)
        process.terminate()
        assert process.wait(10) == 0
        assert "Traceback" not in process.stderr.read()
    assert {record.job_id for record in topic_records(broker.address, prefix, "ihep")} == schedd.job_ids()
    assert any(
        batch.heartbeat.cluster == "ap01" for _, batch in topic_contents(broker.address, prefix, "ihep")
    )


def test_the_probe_outlives_a_disk_that_takes_no_write(inbox, tmp_path):
    schedd = Schedd(tmp_path, server={"address": inbox.address})
    with schedd.probe() as process:
        wait_for(inbox.heartbeats)
        before = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        # Unlike a full disk, this limit would also stop SQLite from rolling back, so it comes between writes.
        with closing(sqlite3.connect(tmp_path / "spool/spool.sqlite", timeout=60)) as spool:
            spool.execute("BEGIN EXCLUSIVE")
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
        schedd.finish(50)
        wait_for(lambda: "spool.sqlite" in str(inbox.heartbeats()[-1].problems))
        assert not inbox.records()
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, before)
        wait_for(lambda: inbox.records() and not inbox.heartbeats()[-1].problems)
    assert sorted(record.job_id for record in inbox.records()) == sorted(schedd.job_ids())
