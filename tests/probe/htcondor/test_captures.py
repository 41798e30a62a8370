"""Files from a real pool, and cases that broke other accounting tools."""

import dataclasses
import json
import re

import pytest

from gridtally.ledger.pricing.intervals import billable_intervals, true_account
from gridtally_probe.errors import InputError
from gridtally_probe.reading import NotARun
from tests.probe.htcondor import scenes
from tests.probe.htcondor.scenes import DATA, OPTIONS, cpu_seconds, family, merged, read, read_all, records

CASES = DATA.parent / "cases"
HISTORY, EPOCHS = family("history"), family("epoch_history")


@pytest.mark.parametrize(
    "case",
    [row for row in scenes.table(CASES / "expected.tsv") if row["file"].endswith(".history")],
    ids=lambda row: row["file"],
)
def test_cases_give_their_totals(case):
    jobs = merged(read(CASES / case["file"])).values()
    assert len(jobs) == int(case["runs"])
    assert sum(scenes.seconds(job) for job in jobs) == int(case["cpu_seconds"])
    assert sum(scenes.seconds(job, "gpus") for job in jobs) == int(case["gpu_seconds"])


@pytest.mark.parametrize("paths", [HISTORY + EPOCHS, EPOCHS + HISTORY, EPOCHS])
def test_the_pool_is_charged_what_it_used(paths):
    readings = read_all(paths)
    assert len(readings) == sum(len(scenes.split_ads(path.read_bytes())) for path in paths)
    assert not scenes.rejects(readings)
    scenes.assert_right_usage(readings)


def test_history_alone_misjudges_only_resized_and_edited_jobs():
    usage = cpu_seconds(read_all(HISTORY))
    wrong = {
        row["job_id"]: usage[row["job_id"]]
        for row in scenes.table(DATA / "expected.tsv")
        if abs(usage.get(row["job_id"], 0) - int(row["cpu_seconds"])) > int(row["tolerance"])
    }
    assert wrong == {"8.0": 148, "24.0": 26}


@pytest.mark.parametrize("name", ["history", "epoch_history"])
def test_a_vacated_job_whose_second_run_spans_a_restart_of_the_schedd(name):
    assert cpu_seconds(read_all(family(name, DATA / "restarts")))["2.0"] == 3 * (20 + 80)


def test_each_attempt_keeps_its_size_and_machine():
    job = merged(read_all(HISTORY + EPOCHS))["8.0"]
    assert [
        (part.allocated.cpus, part.wall_seconds, part.hosts, dict(part.attributes))
        for part in billable_intervals(job)
    ] == [
        (2, 17, "ap01.example.org", {"score": "10.0", "owner": "bes", "shared": "false"}),
        (4, 20, "ap01.example.org", {"score": "20.5", "owner": "juno", "shared": "true"}),
    ]
    assert (job.user, job.account, job.name, job.finished) == ("user01", "group_bes", "vacated", True)


@pytest.mark.parametrize("paths", [HISTORY, EPOCHS, HISTORY + EPOCHS, [DATA / "startd_history.excerpt"]])
def test_a_parallel_job_is_charged_for_all_its_nodes(paths):
    job = merged(read_all(paths))["14.0"]
    assert (scenes.seconds(job), job.attempts[0].allocated.nodes) == (66, 3)
    assert dict(job.attributes) == {"universe": "parallel"}


@pytest.mark.parametrize("cluster", ["ap01", None])
def test_an_edited_ad_changes_neither_the_charge_nor_the_identity(cluster):
    job = merged(read_all(HISTORY + EPOCHS, dataclasses.replace(OPTIONS, cluster=cluster)))["24.0"]
    assert (scenes.seconds(job), true_account(job)) == (52, "group_juno")
    assert (job.cluster, job.attempts[0].attributes["score"]) == (cluster or "ap01@example.org", "20.5")


def test_outcomes():
    jobs = merged(read_all(HISTORY))
    assert {
        job: (jobs[job].state, jobs[job].exit_status) for job in ("1.0", "4.0", "19.0", "22.0", "27.0")
    } == {
        "1.0": ("COMPLETED", ""),
        "4.0": ("FAILED", "3"),
        "19.0": ("FAILED", "signal 9"),
        "22.0": ("COMPLETED", ""),
        "27.0": ("CANCELLED", ""),
    }
    assert (jobs["10.0"].attempts[0].allocated.memory_mib, jobs["14.0"].used_cpu_millis) == (1536, 3000)
    # The rounded ResidentSetSize would give 44. A parallel job shows the memory of one node only.
    assert (jobs["1.0"].peak_memory_mib, jobs["14.0"].peak_memory_mib) == (43, 0)
    assert (jobs["1.0"].requested.memory_mib, jobs["10.0"].requested.memory_mib) == (1000, 0)
    assert (jobs["15.0"].user, jobs["15.0"].account, jobs["20.0"].account) == ("user01", "group_juno", "")
    assert not any(job.finished for job in merged(read_all(EPOCHS)).values())


def test_further_attributes_are_reported_as_text():
    names = ("Quote", "Backslash", "Unicode", "Latin1", "ProjectName", "Undef", "MemoryUsage")
    options = dataclasses.replace(OPTIONS, job_attributes=names, machine_attributes=("Memory",))
    job = merged(read(DATA / "per_job/history.15.0", options))["15.0"]
    assert dict(job.attributes) == {
        "quote": 'say "hi", ok = 1',
        "backslash": r"C:\dir\new\\x",
        "unicode": "高能物理 é",
        "latin1": "caf\ufffd",
        "projectname": "lower",
        "memoryusage": "44",
    }
    assert job.attempts[0].attributes["memory"] == "1024"


@pytest.mark.parametrize("form", ["long", "json", "jsonl"])
def test_condor_history_prints_the_same_records_as_the_file(form):
    readings = read(DATA / f"cli/condor_history.{form}")
    jobs = merged(read_all(HISTORY))
    assert readings == [jobs["8.0"], jobs["10.0"], NotARun("never started"), jobs["15.0"]]


@pytest.mark.parametrize("layout", [{}, {"indent": 4}, {"separators": (",", ":")}])
def test_json_that_another_program_has_laid_out(layout):
    path = DATA / "cli/condor_history.json"
    ads = json.loads(path.read_bytes().decode(errors="replace"))
    assert read(json.dumps(ads, **layout).encode()) == read(path)


def test_per_job_files_are_the_ads_of_history():
    jobs = merged(read_all(HISTORY))
    per_job_records = records(read_all(sorted((DATA / "per_job").iterdir())))
    assert per_job_records == [jobs[job] for job in ("1.0", "14.0", "15.0", "28.1", "8.0")]


@pytest.mark.parametrize(
    ("name", "usage", "state"),
    [
        ("condor_q.long", {"25.0": 102, "26.0": 41}, "RUNNING"),
        ("condor_q.json", {"25.0": 102, "26.0": 41}, "RUNNING"),
        ("condor_q_after_restart.long", {"25.0": 164, "26.0": 72}, "RUNNING"),
        ("condor_q_suspended.long", {"9.0": 36}, "SUSPENDED"),
        ("condor_q_left_in_queue.long", {"22.0": 3}, "COMPLETED"),
    ],
)
def test_jobs_in_the_queue_are_charged_so_far(name, usage, state):
    readings = read(DATA / "cli" / name)
    assert cpu_seconds(readings) == usage
    assert {(job.state, job.finished) for job in readings} == {(state, state == "COMPLETED")}


def test_a_startds_history_is_not_taken_for_a_schedds():
    readings = read(DATA / "startd_history.excerpt")
    assert cpu_seconds(readings) == {"8.0": 114, "14.0": 66, "23.0": 43, "24.0": 52, "32.0": 58}
    assert not any(record.finished for record in readings)


def test_epochs_as_condor_history_prints_them():
    printed = re.sub(rb"(?m)^\*\*\* .*", b"", EPOCHS[0].read_bytes())
    assert read(printed) == read(EPOCHS[0])


@pytest.mark.parametrize("name", ["history", "cli/condor_q.long", "cli/condor_q.json", "per_job/history.8.0"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: b"\n\n" + text + b"\n\n",
        lambda text: text.rstrip(),
        lambda text: text.replace(b"\n", b"  \n"),
        lambda text: re.sub(rb"(?m)^\w+", lambda name: name[0].upper(), text),
    ],
    ids=["crlf", "bom", "blank lines", "no last line break", "trailing spaces", "upper-case names"],
)
def test_a_file_as_an_editor_saves_it(name, save):
    assert read(save((DATA / name).read_bytes())) == read(DATA / name)


@pytest.mark.parametrize(
    "content",
    [
        DATA / "cli/condor_status.long",
        DATA / "cli/condor_userprio.long",
        DATA / "cli/condor_userprio_quotas.txt",
        b" ID          OWNER            SUBMITTED   RUN_TIME   ST   COMPLETED CMD\n",
        b"\n\n-- Schedd: ap01\nOWNER BATCH_NAME      SUBMITTED   DONE   RUN    IDLE   HOLD  TOTAL JOB_IDS\n",
        b"Name      OpSys      Arch     State     Activity LoadAv Mem     ActvtyTime\n",
        b'<classads>\n<c>\n<a n="MyType"><s>Machine</s></a>\n</c>\n</classads>\n',
        b"000 (001.000.000) 2026-01-05 10:00:00 Job submitted from host: <127.0.0.1:9618>\n...\n",
    ],
    ids=range(8),
)
def test_output_that_cannot_be_charged_names_the_command_to_use(content):
    with pytest.raises(InputError, match=r"^input: this is .*`condor_history -long`"):
        read(content)


@pytest.mark.parametrize("content", [b"All queues are empty\n", b"[\n]\n", b"<classads>\n\n</classads>\n"])
def test_an_empty_queue_is_no_fault(content):
    assert read(content) == []
