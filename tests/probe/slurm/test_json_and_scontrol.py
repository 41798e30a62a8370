"""JSON and scontrol give the records that sacct -P gives."""

import json

import pytest

from gridtally_probe.errors import InputError
from gridtally_probe.slurm import files
from tests.probe.slurm.exports import capture, charged, only, read, records, rejects, runs, totals

TABLE = {(r.local_id, r.submit_time): r for r in records(read(capture("sacct-no-free-text.psv")))}
JOBS = json.loads(capture("sacct.json"))["jobs"]


def assert_as_in_table(read_records, count):
    finished = [record for record in read_records if record.finished]
    assert len(finished) == count
    for record in finished:
        assert charged(record) == charged(TABLE[record.local_id, record.submit_time])


def as_21_08(job):
    return job | {"time": job["time"] | {"start": job["time"]["eligible"]}}


def as_23_11(job):
    def number(value):
        return {"set": value is not None, "infinite": False, "number": value or 0}

    state = job["state"]["current"]
    return job | {
        "array": job["array"] | {"task_id": number(job["array"]["task_id"])},
        "het": job["het"] | {"job_offset": number(job["het"]["job_offset"])},
        "time": job["time"] | {"limit": number(job["time"]["limit"]), "start": job["time"]["start"] or 0},
        "state": {"current": ["PENDING", state] if state in ("REQUEUED", "RESIZING") else [state]},
    }


@pytest.mark.parametrize("version", [dict, as_21_08, as_23_11])
@pytest.mark.parametrize(
    "dump",
    [
        lambda jobs: json.dumps({"meta": {}, "jobs": jobs, "errors": []}, indent=2),
        lambda jobs: json.dumps({"jobs": jobs[:5]}) + json.dumps({"jobs": jobs[5:]}),
        lambda jobs: json.dumps(jobs, sort_keys=True),
        lambda jobs: "\n".join(map(json.dumps, jobs)),
    ],
)
def test_json(version, dump):
    readings = read(dump([version(job) for job in JOBS]))
    assert len(readings) == len(JOBS)
    assert not rejects(readings)
    assert_as_in_table(records(readings), 15)
    assert {"REQUEUED", "RESIZING"} <= {record.state for record in records(readings)}


def test_json_keeps_names_and_adds_up_the_cpu_time_of_steps():
    job = next(job for job in JOBS if job["name"] == "line one\nline two")
    steps = [{"time": {"total": {"seconds": 4000, "microseconds": 250_000}}}] * 2
    record = only(json.dumps({"jobs": [job | {"steps": steps}]}))
    assert (record.name, record.used_cpu_millis) == ("line one\nline two", 8_000_500)


@pytest.mark.parametrize(
    "damage",
    [
        ('"elapsed": ', '"elapsed": ?'),
        ('"nodes": "', '"knots": "'),
        ('"elapsed": ', '"elapsed": ' + "[" * 100_000),
    ],
)
def test_a_damaged_json_job_is_set_aside(damage):
    texts = [json.dumps(job) for job in JOBS]
    texts[1] = texts[1].replace(*damage, 1)
    readings, right = read('{"jobs": [\n' + ",\n".join(texts) + "]}"), read(capture("sacct.json"))
    bad = readings.pop(1)
    assert bad.place == "jobs:3"
    assert readings == right[:1] + right[2:]
    bad.content = bad.content.replace(damage[1].encode(), damage[0].encode())
    assert list(files.reread(bad)) == [right[1]]


def test_json_that_is_cut_short_or_reports_an_error_does_not_pass_for_complete():
    text = json.dumps({"jobs": JOBS[:3]})
    for cut in (-2, -200):
        assert "cut short" in read(text[:cut])[-1].reason
    with pytest.raises(InputError, match="Connection refused"):
        read('{"jobs": [], "errors": [{"error": "Connection refused"}]}')
    assert read('{"jobs": [], "errors": []}') == []


def test_scontrol_of_a_live_queue():
    listing = capture("scontrol-job-d-live.txt")
    assert len(read(listing)) == 3
    assert totals(read(listing)) == (1, 504, 0)
    assert not records(read(listing))[0].finished
    assert read(listing.replace(b"\n   ", b" ")) == read(listing)  # scontrol -o
    assert (
        read(listing.replace(b" TRES=", b" ReqTRES=cpu=1\n AllocTRES="))[0].attempts
        == read(listing)[0].attempts
    )


@pytest.mark.parametrize(("job", "count"), [(14, 1), (17, 1), (38, 1), (44, 2), (46, 1), (50, 1), (52, 1)])
def test_scontrol_from_prologs_and_epilogs(job, count):
    readings = read(capture(f"hooks/{job}.txt"))
    assert not rejects(readings)
    assert_as_in_table(runs(readings), count)


def test_scontrol_gives_the_cores_on_each_node():
    (run,) = runs(read(capture("hooks/14.txt")))
    assert [(share.host, share.cpus) for share in run.attempts[0].node_shares] == [("cpu2", 8), ("cpu3", 4)]


@pytest.mark.parametrize(
    "lines", [b"SLUID=s8FXJSCNJ3F200", b"HetJobIdSet=44-45", b"SLUID=s8FXJSCNJ3F200\n   HetJobIdSet=44-45"]
)
def test_what_scontrol_prints_after_a_name_is_no_part_of_it(lines):
    listing = capture("scontrol-job-d-live.txt")
    longer = listing.replace(b"\n   UserId=", b"\n   %s\n   UserId=" % lines)
    assert read(longer) == read(longer.replace(b"\n   ", b" ")) == read(listing)


def test_a_name_cannot_change_what_scontrol_shows():
    listing = capture("scontrol-job-d-live.txt")
    record = read(listing.replace(b"still_running", b"x Account=other\n   RunTime=00:00:00 TRES=cpu=1"))[0]
    assert charged(record) == charged(read(listing)[0])
    forged = listing.replace(b"still_running", b"x UserId=bob(1) GroupId=hpc(1) Account=other")
    assert read(forged)[0].place == "jobs:1"
