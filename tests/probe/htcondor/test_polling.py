"""The live source, on files that grow and rotate as a schedd's do. The tools replay captured output."""

import json
import os
import random
import shutil
import time
from pathlib import Path

import pytest

from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.htcondor import per_job_history, polling
from gridtally_probe.htcondor.polling import HTCondorSource
from gridtally_probe.htcondor.settings import HTCondorSettings
from gridtally_probe.wire.usage_pb2 import ORIGIN_PROBE
from tests.probe.htcondor import scenes
from tests.probe.htcondor.scenes import DATA, OPTIONS, T, cpu_seconds, epoch_ad, history_ad, long_ad, records

NOW = T + 10_000


class AccessPoint:
    """A spool folder, and a probe that starts afresh for each poll, with only its stored cursor."""

    def __init__(self, folder):
        self.folder = folder
        self.settings = {
            "history": str(folder / "history"),
            "epoch_history": str(folder / "epoch_history"),
            "per_job_directory": "",
            "queue_seconds": 0,
            "bin_directory": str(folder),
        }
        self.cursor, self.gaps, self.rotations = {}, [], 0

    def source(self):
        return HTCondorSource(HTCondorSettings(**self.settings), OPTIONS)

    def write(self, content, name="history"):
        with (self.folder / name).open("ab") as file:
            file.write(content)

    def rotate(self, name="history", at=None):
        self.rotations += 1
        stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(at or 10**9 + self.rotations))
        return (self.folder / name).rename(self.folder / f"{name}.{stamp}")

    def tool(self, name, script):
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o755)

    def per_job(self, **settings):
        self.settings |= {"per_job_directory": str(self.folder / "per_job"), **settings}
        return shutil.copytree(DATA / "per_job", self.folder / "per_job")

    def poll(self, now=NOW, max_results=None, between=lambda: None):
        readings = []
        for count, poll_result in enumerate(self.source().poll(self.cursor, now), 1):
            self.last = poll_result
            readings += self.last.readings
            self.gaps += self.last.gaps
            self.cursor = json.loads(json.dumps(self.last.cursor))
            if count == max_results:
                break
            between()
        return readings


@pytest.fixture
def ap(tmp_path):
    return AccessPoint(tmp_path)


def ids(readings):
    return [reading.local_id for reading in readings]


def soon():
    return int(time.time()) + 10


def writes(ap, rng, folder, name):
    """Each step appends some bytes of the captured files, or rotates where the schedd did."""
    for path in scenes.family(name, folder):
        content = path.read_bytes()
        while content:
            size = rng.choice([1, 40, 4096, rng.randrange(1, 30_000), content.find(b"\n***") + 30])
            ap.write(content[:size], name)
            content = content[size:]
            yield True
        if path.name != name:
            ap.rotate(name)
            yield True


@pytest.mark.parametrize("seed", range(4))
# The second pool's schedd was restarted and a shadow killed. Its ads keep only what accounting needs, and
# its expected figures are the payloads' own clocks, with 2 s of slack a run.
@pytest.mark.parametrize("folder", [DATA, DATA / "restarts"], ids=["cases", "restarts"])
def test_a_replay_cut_at_any_byte_gives_each_ad_once(ap, monkeypatch, folder, seed):
    monkeypatch.setattr(polling, "READINGS_PER_RESULT", 3)
    rng = random.Random(seed)
    writers = [writes(ap, rng, folder, name) for name in ("history", "epoch_history")]

    def write():
        for _ in range(rng.randint(0, 4)):
            if writers and not next(writer := rng.choice(writers), False):
                writers.remove(writer)

    readings = []
    while writers:
        write()
        readings += ap.poll(max_results=rng.choice([1, 2, None]), between=write)
    readings += ap.poll()
    paths = scenes.family("history", folder) + scenes.family("epoch_history", folder)
    assert len(readings) == len(scenes.read_all(paths))
    assert (scenes.rejects(readings), ap.gaps, ap.poll()) == ([], [], [])
    assert {(record.origin, record.observed_time) for record in records(readings)} == {(ORIGIN_PROBE, NOW)}
    scenes.assert_right_usage(readings, folder / "expected.tsv")


def test_a_half_written_ad_waits_and_holds_back_completeness(ap):
    ad = history_ad(ClusterId=2)
    ap.write(history_ad() + ad[:-1])
    assert (ids(ap.poll()), ap.last.complete_until) == (["1.0"], 0)
    ap.write(b"\n" + history_ad(ClusterId=3, Owner=None))
    assert ids(readings := ap.poll()) == ["2.0", "3.0"]
    assert readings[1].place == f"{ap.folder}/history:29"
    assert ap.last.complete_until == NOW - 2


def test_half_an_ad_that_is_rotated_is_set_aside_once(ap):
    ap.write(history_ad() + long_ad(ClusterId=2))
    ap.rotate()
    ap.write(history_ad(ClusterId=3))
    assert [reject.local_id for reject in scenes.rejects(ap.poll())] == ["2.0"]
    assert (ap.poll(), ap.gaps) == ([], [])


def test_rotation_that_eats_records_is_a_gap(ap):
    ap.write(history_ad())
    ap.poll(T + 200)
    ap.write(history_ad(T + 300, ClusterId=2))
    ap.rotate().unlink()
    ap.write(history_ad(T + 900, ClusterId=3))
    assert ids(ap.poll() + ap.poll()) == ["3.0"]
    assert [(gap.start_time, gap.end_time) for gap in ap.gaps] == [(T + 200, T + 900)]


def test_removing_a_file_that_was_read_is_no_gap(ap):
    ap.write(history_ad())
    old = ap.rotate()
    ap.write(history_ad(T + 300, ClusterId=2))
    ap.poll()
    old.unlink()
    assert (ap.poll(), ap.gaps, len(ap.cursor["history"])) == ([], [], 1)


def test_two_rotations_in_one_second_are_a_gap(ap):
    ap.write(history_ad())
    ap.poll(T + 200)
    ap.rotate(at=T + 300 + 8 * 3600)
    for cluster in (2, 3):
        ap.write(history_ad(T + 300 if cluster == 2 else T + 400, ClusterId=cluster))
        ap.rotate(at=T + 400 + 8 * 3600)
    assert ids(ap.poll() + ap.poll()) == ["3.0"]
    assert [(gap.start_time, gap.end_time) for gap in ap.gaps] == [(T + 200, T + 400)]


def test_a_spool_that_is_moved_to_another_disk_is_not_read_again(ap):
    ap.write(history_ad())
    ap.poll()
    shutil.copy(ap.folder / "history", ap.folder / "copy").replace(ap.folder / "history")
    assert (ap.poll(), ap.gaps) == ([], [])


def test_a_folder_that_cannot_be_read_is_a_problem_and_stops_nothing_else(ap):
    ap.settings["epoch_history"] = str(ap.folder / "nosuch/epoch_history")
    ap.write(history_ad())
    assert (ids(ap.poll()), ap.last.complete_until) == (["1.0"], 0)
    assert ap.last.problems == [f"{ap.folder}/nosuch: No such file or directory"]


def test_a_cursor_of_a_later_version_is_refused(ap):
    ap.cursor = {"version": 2}
    with pytest.raises(InputError, match="later version"):
        ap.poll()


def test_per_job_files_are_read_once_and_left_alone(ap, monkeypatch):
    monkeypatch.setattr(polling, "READINGS_PER_RESULT", 1)
    monkeypatch.setattr(per_job_history, "FILES_PER_SCAN", 2)
    folder = ap.per_job()
    (folder / ".history.9.0.tmp").write_bytes(long_ad(ClusterId=9))
    assert ap.poll(int(time.time()) - 1) == []
    readings = ap.poll(soon(), max_results=1) + ap.poll(soon())
    assert (len(readings), cpu_seconds(readings)["14.0"]) == (6, 66)
    assert (ap.poll(soon()), len(list(folder.iterdir()))) == ([], 7)


def test_a_per_job_file_is_removed_only_once_its_poll_result_is_stored(ap, monkeypatch):
    monkeypatch.setattr(polling, "READINGS_PER_RESULT", 2)
    folder = ap.per_job(remove_per_job_files=True)
    ap.poll(soon(), max_results=2)
    assert len(list(folder.iterdir())) == 4
    assert len(ap.poll(soon())) == 4
    assert not list(folder.iterdir())


def test_a_per_job_file_that_is_replaced_meanwhile_is_kept(ap):
    folder = ap.per_job(remove_per_job_files=True)
    polling = ap.source().poll({}, soon())
    next(polling)
    time.sleep(0.02)
    (folder / "history.1.0").write_bytes(long_ad())
    list(polling)
    assert cpu_seconds(ap.poll(soon())) == {"1.0": 200}


@pytest.mark.parametrize("refused", ["the folder", "each file"])
def test_per_job_files_that_cannot_be_removed_do_not_hold_back_completeness(ap, monkeypatch, refused):
    def refuse(path):
        raise PermissionError(1, "Operation not permitted", path)

    folder, now = ap.per_job(remove_per_job_files=True), soon()
    with monkeypatch.context() as patch:  # Root, who may run the tests, is refused nothing.
        patch.setattr(os, "access", lambda *_: refused != "the folder")
        patch.setattr(Path, "unlink", refuse)
        assert (len(ap.poll(now)), ap.last.complete_until) == (6, now - 2)
        assert "mode 0770" in ap.last.problems[0]
    ap.poll(now)
    assert (list(folder.iterdir()), ap.last.problems) == ([], [])


def test_a_per_job_file_that_stops_at_the_end_of_a_line_is_set_aside(ap):
    path = ap.per_job() / "history.8.0"
    path.write_bytes(path.read_bytes().partition(b"RequestCpus =")[0])
    (reject,) = scenes.rejects(ap.poll(soon()))
    assert (reject.local_id, reject.reason) == ("8.0", "the ad is cut off")


def test_the_procs_that_the_queue_showed_size_a_parallel_jobs_history(ap):
    ap.settings["queue_seconds"] = 300
    head = {"JobUniverse": 11, "AllRemoteHosts": '"s@a,s@b,s@c"', "MaxHosts": 1}
    workers = head | {"ProcId": 1, "MaxHosts": 2, "CpusProvisioned": None, "RequestCpus": 8}
    workers |= {"JobCurrentStartDate": None, "JobStartDate": None}
    ap.write(scenes.queue_ad(T + 10, **head) + scenes.queue_ad(T + 10, **workers), "queue")
    ap.tool("condor_q", f"cat '{ap.folder}/queue'")
    ap.write(history_ad(**head))
    assert [(job.attempts[0].allocated.cpus, job.flags) for job in records(ap.poll())] == [(18, [])] * 2


def test_running_jobs_are_charged_and_set_the_pace_of_completeness(ap):
    ap.settings["queue_seconds"] = 300
    ap.tool("condor_q", f"cat '{DATA}/cli/condor_q.long'")
    assert cpu_seconds(ap.poll()) == {"25.0": 102, "26.0": 41}
    assert (ap.poll(NOW + 60), ap.last.complete_until) == ([], NOW)

    ap.tool("condor_q", f"head -c 5000 '{DATA}/cli/condor_q.long'; echo Failed to fetch ads >&2; exit 1")
    ap.write(history_ad())
    assert (ids(ap.poll(NOW + 300)), ap.last.complete_until) == (["1.0"], 0)
    assert ap.last.problems == ["condor_q failed with status 1: Failed to fetch ads"]


def test_a_request_that_needs_other_attributes_fetches_the_whole_ad(ap):
    ap.settings["queue_seconds"] = 300
    ap.write(scenes.queue_ad(T + 10, RequestGPUs="Cards", Cards=2), "queue")
    ap.tool("condor_q", f'case "$*" in *-attributes*) grep -v ^Cards;; *) cat;; esac < "{ap.folder}/queue"')
    (job,) = ap.poll()
    assert job.attempts[0].allocated.gpus == 2


def test_a_period_holds_the_jobs_that_ended_in_it_with_all_their_epochs(ap):
    ap.write(epoch_ad(T - 500, JobCurrentStartDate=T - 600) + epoch_ad(ClusterId=2), "epoch_history")
    ap.write(history_ad())
    ap.rotate()
    ap.write(history_ad(ClusterId=2, CompletionDate=T + 50, RemoteWallClockTime=50))
    assert cpu_seconds(ap.source().period(T + 60, T + 200)) == {"1.0": 400}


def test_a_snapshot_counts_jobs_by_group_and_each_core_once(ap):
    ap.write((DATA / "cli/condor_q.long").read_bytes() + long_ad(JobStatus=1, RequestCpus=8), "queue")
    slots = (DATA / "cli/condor_status.long").read_bytes().split(b"\n\n")[0]
    ap.write(slots + b'\n\nMachine = "n2"\nState = "Drained"\nCpus = 4\n\n', "slots")
    ap.tool("condor_q", f"cat '{ap.folder}/queue'")
    ap.tool("condor_status", f"cat '{ap.folder}/slots'")
    snapshot = ap.source().snapshot(NOW)
    assert [(g.account, g.running_cpus, g.queued_jobs, g.queued_cpus) for g in snapshot.groups] == [
        ("group_bes", 2, 0, 0),
        ("group_juno", 1, 1, 8),
    ]
    assert [
        (n.state, n.owner, n.shared, n.nodes, n.cpus, n.allocated_cpus, n.gpus) for n in snapshot.nodes
    ] == [
        ("busy", "juno", True, 1, 32, 6, 2),
        ("drained", "", False, 1, 4, 0, 0),
    ]


def test_without_the_tools_the_source_is_unavailable(ap):
    with pytest.raises(UnavailableError, match=r"condor_q cannot be run"):
        ap.source().snapshot(NOW)
    assert [(result.subject, result.ok) for result in ap.source().check()] == [("condor_config_val", False)]


def test_check_names_what_to_mend(ap):
    ap.settings |= {"history": None, "epoch_history": None, "per_job_directory": None}
    ap.tool(
        "condor_config_val",
        f"""case $3 in HISTORY) echo '{ap.folder}/history';; MAX_HISTORY_ROTATIONS) echo 1;;
        SYSTEM_JOB_MACHINE_ATTRS) echo Cpus,SlotWeight ownergroup;;
        *) echo "Not defined: $3" >&2; exit 1;; esac""",
    )
    ap.tool("condor_q", "")
    ap.tool("condor_status", "exit 1")
    ap.write(history_ad(int(time.time()) - 3600))
    ap.rotate()
    faults = {result.subject: result.remedy for result in ap.source().check() if not result.ok}
    assert list(faults) == ["collector", "history", "epoch history", "machine attributes", "edits by users"]
    assert "MAX_HISTORY_LOG" in faults["history"]
    assert "$(SYSTEM_JOB_MACHINE_ATTRS) HS23PerCore SharedSlot`" in faults["machine attributes"]
