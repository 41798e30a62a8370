"""Imports long enough to be charged by several processes."""

import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from benchmarks import workload
from gridtally.exchange.imports import commands
from gridtally_probe import batching
from tests.centre import Centre
from tests.servers import wait_for

JOBS = 3000
WITH_SMALL_BATCHES = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits that it is ignored.
from gridtally.app.main import main
from gridtally_probe import batching
batching.MAX_BATCH_ITEMS = 2
main()
"""


def write_jobs(centre, jobs):
    path = centre.write("", ".sacct")
    workload.write_sacct(path, jobs)
    return path


def test_several_processes_give_the_books_and_counts_of_one(embedded, tmp_path, monkeypatch):
    jobs = list(workload.jobs(JOBS))
    # These jobs are booked by the time their snapshots are sent, so no race decides which report is news.
    seen_running = [job._replace(state="RUNNING", end=(job.start + job.end) // 2) for job in jobs[:1000:3]]
    # Each is also in the next transaction, which the other process has in hand at the same time.
    twice = [job for start in range(0, JOBS, 200) for job in jobs[start : start + 200] * 2]
    path = write_jobs(embedded, [*twice, *seen_running])
    alone = Centre(tmp_path / "alone")
    for centre in (alone, embedded):
        centre.apply(workload.site_file(JOBS))
    [expected] = alone.rows("import", path)

    monkeypatch.setattr(batching, "MAX_BATCH_ITEMS", 100)
    monkeypatch.setattr(commands, "SORTED_RECORDS", 0)
    [counts] = embedded.rows("import", path)

    assert (counts["accepted"], counts["repeated"]) == (JOBS, JOBS + len(seen_running))
    assert counts | {"import_id": ""} == expected | {"import_id": ""}
    assert embedded.everything() == alone.everything()
    assert sorted(embedded.thresholds()) == sorted(alone.thresholds()) != []
    assert embedded.rows("imports")[0]["records"] == counts["read"]
    alone.close()


@pytest.mark.parametrize("victim", ["the import", "one of its processes", "Ctrl-C"])
def test_a_large_import_that_is_cut_short_leaves_no_process_and_can_be_typed_again(embedded, victim):
    path = write_jobs(embedded, workload.jobs(JOBS))
    command = [sys.executable, "-c", WITH_SMALL_BATCHES, "--home", embedded.home, "import", path]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: len(embedded.rows("jobs", "--limit", 60)) == 60)
        crew = [job for job in process.children() if "--multiprocessing-fork" in job.cmdline()]
        if victim == "Ctrl-C":
            process.send_signal(signal.SIGINT)
        else:
            (process if victim == "the import" else crew[0]).kill()
        said = process.communicate(timeout=60)[1]

    def is_alive(job):
        with suppress(psutil.NoSuchProcess):
            return job.status() != psutil.STATUS_ZOMBIE

    wait_for(lambda: not any(map(is_alive, crew)))
    assert len(crew) == 2
    assert "Traceback" not in said
    assert ("Run the same command again" in said) == (victim == "one of its processes")
    assert len(embedded.rows("imports")) == 1
    [counts] = embedded.rows("import", path)
    assert counts["accepted"] + counts["repeated"] == embedded.rows("usage")[0]["runs"] == JOBS
    assert counts["accepted"] > 0
    embedded.run("verify")
