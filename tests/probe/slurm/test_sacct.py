import csv
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from gridtally_probe.errors import InputError
from gridtally_probe.reading import NotARun
from gridtally_probe.slurm import columns, files
from gridtally_probe.wire.usage_pb2 import GUESS_GPUS, GUESS_SUBMIT_HOUR, ORIGIN_FILE, Reject
from tests.probe.slurm.exports import DATA, capture, charged, export, only, read, records, rejects, totals

CASES = [
    case
    for case in csv.DictReader((DATA / "cases/expected.tsv").read_text().splitlines(), delimiter="\t")
    if case["file"].endswith(".sacct")
]
RUNNING = {"State": "RUNNING", "End": "Unknown"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_cases_that_broke_other_tools(case):
    readings = read((DATA / "cases" / case["file"]).read_bytes(), case["timezone"])
    assert totals(readings) == (int(case["runs"]), int(case["cpu_seconds"]), int(case["gpu_seconds"]))


@pytest.mark.parametrize(
    "name",
    ["sacct-rich.psv", "sacct-rich-epoch-noconvert.psv", "sacct-rich-delimiter.txt", "sacct-by-jobid.psv"],
)
def test_real_exports_agree_whatever_the_names_delimiter_and_units(name):
    def finished(readings):
        assert not rejects(readings)
        return [(charged(r), r.attempts[0].allocated.memory_mib) for r in records(readings) if r.finished]

    plain = finished(read(capture("sacct-no-free-text.psv")))
    assert len(plain) == 51
    assert finished(read(capture(name))) == plain


def test_a_record_carries_the_whole_row():
    by_id = {record.job_id: record for record in records(read(capture("sacct-rich.psv")))}
    job = by_id["24"]
    assert (job.cluster, job.user, job.group, job.account) == ("jz", "bob", "hpc", "abc@a100")
    assert (job.partition, job.qos, job.name) == ("gpu_p5", "qos_gpu-dev", "p5_typed_billing")
    assert (job.origin, job.observed_time, job.time_limit_seconds) == (ORIGIN_FILE, 1798186929, 600)
    assert (job.requested.cpus, job.attempts[0].allocated.gpus_by_type) == (12, {"a100": 2})
    assert [by_id[n].exit_status for n in "456"] == ["", "3", "signal 9"]
    assert (by_id["35"].state, by_id["28_0"].local_id, by_id["44+1"].local_id) == ("CANCELLED", "46", "45")
    assert (by_id["2"].finished, by_id["2"].observed_time) == (False, 1798186926 + 123)


def test_a_resized_job_is_not_charged_twice_for_its_first_part():
    first, second = (r.attempts[0] for r in records(read(capture("sacct-rich.psv"))) if r.job_id == "52")
    assert (first.wall_seconds, second.wall_seconds, second.start_time) == (7, 18, first.end_time)


@pytest.mark.parametrize(
    "without",
    [
        "Cluster",
        "JobIDRaw",
        "JobID",
        "NNodes NodeList",
        "NCPUS",
        "End",
        "ElapsedRaw",
        "State",
        "User Partition",
    ],
)
def test_optional_columns(without):
    record = only(export({}, without=without))
    assert totals([record]) == (1, 2400, 600)
    assert record.finished
    assert record.attempts[0].end_time == 1739178600


def test_without_alloctres_other_columns_give_the_size(caplog):
    job = {
        "NCPUS": "1.50K",
        "CPUTimeRAW": str(1540 * 600),
        "NodeList": "a[01-12],b[1,3]",
        "ReqTRES": "gres/gpu=2",
    }
    record = only(export(job, without="AllocTRES NNodes"))
    allocated = record.attempts[0].allocated
    assert (allocated.cpus, allocated.nodes, allocated.gpus) == (1540, 14, 2)
    assert GUESS_GPUS in record.guesses
    assert "no AllocTRES" in caplog.text


@pytest.mark.parametrize(
    ("tres", "gpus"),
    [
        ("gres/gpu:a100=2,gres/gpu:v100=1", 3),
        ("gres/gpu:a100=1,gres/gpu=3", 3),
        ("gres/gpu=1,gres/gpumem=8G,gres/gpuutil=90,gres/shard=4", 1),
        ("gres/gpu:1g.5gb=2,gres/gpu=2,energy=18446744073709551614", 2),
        ("gres/gpu=2K", 2048),
    ],
)
def test_gpus(tres, gpus):
    assert only(export({"AllocTRES": f"cpu=4,node=1,{tres}"})).attempts[0].allocated.gpus == gpus


@pytest.mark.parametrize("state", ["PREEMPTED", "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE", "CANCELLED+", "CD"])
def test_every_end_state_is_charged(state):
    assert totals(read(export({"State": state}))) == (1, 2400, 600)


def test_a_federated_job_is_charged_only_where_it_ran():
    assert isinstance(read(export({"State": "REVOKED"}))[0], NotARun)


def test_ids_that_a_spreadsheet_made_decimal_do_not_pass_for_steps():
    assert rejects(read(export({"JobID": "1.0", "JobIDRaw": "1.0"})))
    assert totals(read(export({}, {"JobID": "1.0", "JobIDRaw": "1.0"}))) == (1, 2400, 600)


def test_cluster_and_fields_options():
    head, body = export({}, without="Cluster").split("\n", 1)
    fields = tuple(head.lower().replace("jobname", "JobName%40").replace("partition", "part").split("|"))
    assert only(body, fields=fields) == only(export({"Cluster": ""}))
    assert only(export({}), cluster="beta").cluster == "beta"


def test_a_runaway_in_a_file_is_charged_its_limit():
    job = RUNNING | {"ElapsedRaw": str(3 * 365 * 86400), "Timelimit": "2-00:00:00"}
    record = only(export(job))
    assert (record.flags, record.attempts[0].wall_seconds) == (["runaway"], 2 * 86400)
    assert not only(export(job | {"ElapsedRaw": str(42 * 86400), "Timelimit": "UNLIMITED"})).flags


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/Chicago", "Australia/Lord_Howe"])
def test_local_times_around_a_clock_change(zone):
    change = {"Europe/Paris": 1761440400, "America/Chicago": 1762066800, "Australia/Lord_Howe": 1743865200}[
        zone
    ]

    def local(time):
        return datetime.fromtimestamp(time, ZoneInfo(zone)).strftime("%Y-%m-%dT%H:%M:%S")

    spans = [(change + at, length) for at in range(-7000, 7000, 700) for length in (900, 3700, 9000)]
    jobs = [
        {"Submit": local(start - 60), "Start": local(start), "End": local(start + n), "ElapsedRaw": str(n)}
        for start, n in spans
    ]
    finished, running = read(export(*jobs), zone), read(export(*(job | RUNNING for job in jobs)), zone)
    for (start, length), done, going in zip(spans, finished, running, strict=True):
        attempt = done.attempts[0]
        assert attempt.wall_seconds == attempt.end_time - attempt.start_time == length
        assert done.submit_time == going.submit_time
        if (attempt.start_time, done.submit_time) != (start, start - 60):
            assert GUESS_SUBMIT_HOUR in done.guesses
        if length >= 3600:
            assert attempt.start_time == start


def test_the_wrong_time_zone_is_flagged_where_it_shows():
    readings = read((DATA / "cases/dst-autumn.sacct").read_bytes(), "UTC")
    assert totals(readings) == (2, 36000, 0)
    assert readings[0].flags == ["times-disagree"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "|\n"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "$ sacct -aP\n\n" + text.replace("\n", "\n\n"),
        lambda text: text + "\ufeff" + text,
        lambda text: text + export({}, {}, last="User"),
        lambda text: text.rstrip(),
        lambda text: "Jobs of February" + "|" * 15 + "\n" + text.replace("JobID", "Job ID"),
        lambda text: text.replace("|", " | "),
        lambda text: text.replace("|", "\t"),
        lambda text: text.replace("|", ";"),
        lambda text: text.replace("|", ","),
        lambda text: "".join('"' + line.replace("|", '","') + '"\n' for line in text.splitlines()),
        lambda text: text.replace("0T0", "0 0").replace("2025-02-", "2025/02/"),
    ],
)
def test_files_as_people_save_them(save):
    assert totals(read(save(export({}, {})))) == (2, 4800, 1200)


def test_a_comma_as_delimiter_also_occurs_in_lists():
    job = {"ReqTRES": "billing=1,cpu=1", "NodeList": "a[1,3],b2", "JobName": "x,y"}
    assert only(export(job, delimiter=",")) == only(export(job))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (capture("sacct-default.txt"), "without the columns Start"),
        (capture("sacct-default.txt").split(b"\n", 2)[2], "no header"),
        (export({}, without="Account User"), "without the columns Account"),
        (export({}).split("\n", 1)[1], "--fields"),
        (export({}, without="AllocTRES NCPUS"), "without the columns AllocTRES"),
        ('{"jobs": [{"job_id": 1, "job_state": ["RUNNING"]}]}', "controller's queue"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_what_cannot_be_charged_says_what_to_run(content, cause):
    with pytest.raises(InputError, match=f"^jobs: .*{cause}") as refusal:
        read(content)
    assert columns.EXPORT_COMMAND in str(refusal.value)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"Start": "10/02/2025 09:00"}, "which is the day"),
        ({"End": "2025-02-30T00:00:00"}, "not a date"),
        ({"ElapsedRaw": "-5"}, "not a duration"),
        ({"ElapsedRaw": "9" * 30}, "elapsed, but End"),
        ({"Start": "None"}, "no Start"),
        ({"AllocTRES": "cpu=many"}, "not a count"),
        ({"AllocTRES": "", "NCPUS": "0"}, "how many CPUs"),
        ({"NodeList": "n1|n2"}, "17 columns, not 16"),
    ],
)
def test_a_bad_row_is_set_aside_and_the_rest_are_read(fault, cause):
    before, bad, after = read(export({}, fault, {}))
    assert (before.local_id, bad.local_id, after.local_id) == ("1", "2", "3")
    assert (bad.place, bad.cluster, bad.content_format) == ("jobs:3", "alpha", "sacct")
    assert cause in bad.reason
    assert list(files.reread(bad)) == [bad]


def test_a_mended_reject_is_read_again_in_its_own_time_zone():
    (bad,) = read(export({"ElapsedRaw": "6oo"}), "Asia/Tokyo", cluster="beta")
    good = only(export({}), timezone="Asia/Tokyo", cluster="beta")
    assert (bad.local_id, bad.submit_time) == (good.local_id, good.submit_time)
    bad.content = bad.content.replace(b"6oo", b"600")
    assert list(files.reread(bad)) == [good]
    with pytest.raises(InputError):
        list(files.reread(Reject(content_format="classad")))
