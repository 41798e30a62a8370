"""Real jobs on a real Slurm, through `gridtally-probe run` and a real broker, while all three fail."""

import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
import yaml

from gridtally.app.startup import open_books
from gridtally.ledger.context import Caller, RequestContext
from gridtally.ledger.intake.stages import take_in
from gridtally.reports.jobs.service.listing import list_jobs
from gridtally.stores.sqlite.store import SqliteStore
from gridtally_probe.wire.query_pb2 import ListJobsRequest
from tests.probe.broker import create_topic, topic_contents
from tests.servers import Kafka, wait_for

pytestmark = pytest.mark.servers
ONCE = '[ -n "$SLURM_RESTART_COUNT" ] && sleep 2 || sleep 600'


class Probe:
    def __init__(self, folder, lab, broker):
        self.log, self.settings = folder / "probe.log", folder / "probe.yaml"
        slurm = {"bin_directory": str(lab.bin_directory()), "hook_directory": str(lab.hook_directory)}
        # A short overlap and no wide re-read, so that neither can make up for a wrong cursor.
        slurm |= {"settle_seconds": 2, "overlap_seconds": 2, "running_seconds": 3, "reread_days": 0}
        settings = {"site": "lab", "cluster": "jz", "poll_seconds": 1, "slurm": slurm | {"backfill_days": 1}}
        settings |= {"spool": {"directory": str(folder / "spool")}, "kafka": {"bootstrap": broker.address}}
        self.settings.write_text(yaml.safe_dump(settings))

    def start(self):
        command = [Path(sys.executable).with_name("gridtally-probe"), "run", "--settings", self.settings]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def kill(self):
        assert self.process.poll() is None, self.log.read_text()
        self.process.kill()
        self.process.wait()


def by_sacct(lab):
    """Adds up the runs, CPU seconds and GPU seconds of each job from sacct, without using the reader."""
    columns = "JobID,User,Submit,Start,ElapsedRaw,AllocTRES"
    printed = lab.run(f"env SLURM_TIME_FORMAT=%s sacct -aXDPn -S now-1day -o {columns}")
    totals = Counter()
    for job, user, submit, start, elapsed, tres in (line.split("|") for line in printed.splitlines()):
        if allocated := dict(item.split("=") for item in tres.split(",") if item):
            seconds = int(elapsed) - max(0, int(submit) - int(start))
            add(
                totals,
                job,
                user,
                int(allocated["cpu"]) * seconds,
                int(allocated.get("gres/gpu", 0)) * seconds,
            )
    return totals


def in_the_books(batches, path):
    books = open_books(SqliteStore(path))
    for batch in batches:
        take_in(books, batch)
    call = RequestContext(books, Caller("test", "operator"), submit=None)
    totals = Counter()
    for job in list_jobs(call, ListJobsRequest(page_size=1000)).jobs:
        add(totals, job.record.job_id, job.record.user, job.cpu_seconds, job.gpu_seconds)
    books.store.close()
    return totals


def add(totals, job, user, cpu_seconds, gpu_seconds):
    totals.update({(job, user, "runs"): 1, (job, user, "cpu"): cpu_seconds, (job, user, "gpu"): gpu_seconds})


def test_the_books_end_equal_to_sacct(slurm_lab, tmp_path):
    lab = slurm_lab
    with Kafka(tmp_path / "kafka") as broker:
        create_topic(broker.address, "gridtally", "lab")

        def sent():
            return [batch for _, batch in topic_contents(broker.address, "gridtally", "lab")]

        probe = Probe(tmp_path, lab, broker)
        probe.start()
        try:
            requeued = lab.submit("alice", "-w cpu1 --requeue", ONCE)
            suspended = lab.submit("alice", "-w cpu1 -n2", "sleep 600")
            resized = lab.submit("bob", "-w cpu[2-3] -N2 -n2 -c4", "sleep 600")
            lab.await_running(requeued, suspended, resized)
            wait_for(
                lambda: any(r.local_id == resized for b in sent() for r in b.records), what="a running job"
            )

            probe.kill()
            lab.run(f"scontrol suspend {suspended}")
            array = lab.submit("carol", "--array=0-3%2", "sleep 1")
            probe.start()

            broker.stop()
            lab.run(f"scontrol update job={resized} NumNodes=1")
            mixed = lab.submit("alice", "-n2 : -A abc@v100 -p gpu_p13 --gres=gpu:1 -c4", "sleep 2")
            with lab.without("slurmdbd"):
                lab.run(f"scontrol requeue {requeued}")
                lab.run(f"scontrol resume {suspended}")
                lab.await_end(lab.submit("bob", "-A abc@a100 -p gpu_p5 --gres=gpu:2", "sleep 1"))
                wait_for(lambda: "Connection refused" in probe.log.read_text(), what="the probe to notice")
                probe.kill()  # With records in its spool.
                probe.start()
                lab.run(f"scontrol update job={requeued} StartTime=now")
                time.sleep(3)
            lab.run(f"scancel {suspended} {resized}")
            broker.start()
            lab.await_end()
            ended = time.time()
            wait_for(
                lambda: any(b.heartbeat.complete_until > ended for b in sent()), what="the probe to catch up"
            )
        finally:
            probe.kill()
        batches = sent()

    books = in_the_books(batches, tmp_path / "books.db")
    assert books == by_sacct(lab)
    counts = {job: count for (job, _, what), count in books.items() if what == "runs"}
    expected = {requeued: 2, resized: 2, suspended: 1, f"{array}_3": 1, f"{mixed}+0": 1, f"{mixed}+1": 1}
    assert expected.items() <= counts.items()
    assert not any(batch.rejects for batch in batches)
    assert any(batch.snapshot.nodes for batch in batches)
    assert "Traceback" not in probe.log.read_text()
