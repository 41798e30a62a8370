"""A record says which of its values the row did not state."""

import pytest

from gridtally_probe.reading import NotARun
from gridtally_probe.wire.usage_pb2 import Guess
from tests.probe.slurm.exports import capture, export, only, read, records, totals

UNIX = {"Submit": "1739177940", "Start": "1739178000", "End": "1739178600"}


def guessed(record):
    return " ".join(Guess.Name(guess).removeprefix("GUESS_") for guess in record.guesses)


def autumn(submit, start, end, elapsed):
    """Times on the night when 02:00 to 03:00 comes twice in Paris."""
    times = {"Submit": submit, "Start": start, "End": end}
    return {name: f"2025-10-26T{time}:00" for name, time in times.items()} | {"ElapsedRaw": str(elapsed)}


@pytest.mark.parametrize(
    ("job", "without", "expected"),
    [
        ({}, "", ""),
        ({}, "Cluster", "CLUSTER"),
        ({}, "JobIDRaw", ""),
        ({"JobID": "5_1"}, "JobIDRaw", "RAW_ID"),
        ({}, "JobID", "JOB_ID"),
        ({}, "Submit", "SUBMIT_TIME"),
        ({"Submit": "Unknown"}, "", "SUBMIT_TIME"),
        ({"End": "2025-02-10T10:10:00"}, "", "TIME_ZONE"),
        ({"End": "2025-02-10T10:10:00+01:00"}, "", ""),
        (autumn("02:10", "03:10", "03:20", 600), "", "SUBMIT_HOUR TIME_ZONE"),
        (autumn("01:10", "02:10", "02:20", 600), "", "TIME_ZONE RUN_TIMES"),
        (autumn("01:10", "02:10", "02:20", 4200), "", "TIME_ZONE"),
        (autumn("01:10", "01:50", "02:20", 1800), "ElapsedRaw", "TIME_ZONE RUN_TIMES ELAPSED"),
        ({}, "End", "RUN_TIMES"),
        ({}, "ElapsedRaw", "ELAPSED"),
        ({"Suspended": "00:00:00"}, "ElapsedRaw", ""),
        ({"CPUTimeRAW": "2400"}, "ElapsedRaw", ""),
        ({}, "AllocTRES", "GPUS"),
        ({"ReqTRES": "cpu=4,gres/gpu=1"}, "AllocTRES", "GPUS"),
        ({"AllocGRES": ""}, "AllocTRES", ""),
        ({"AllocTRES": "cpu=4,mem=187.50G,node=1"}, "", "SIZE"),
        ({"AllocTRES": "cpu=1.50K,node=1"}, "NCPUS", "SIZE"),
        ({"AllocTRES": "cpu=1.50K,node=1", "NCPUS": "1540"}, "", ""),
        ({"AllocTRES": "cpu=4000,node=1.50K"}, "NNodes NodeList", "SIZE"),
        ({}, "Cluster JobID Submit ElapsedRaw AllocTRES", "CLUSTER JOB_ID SUBMIT_TIME ELAPSED GPUS"),
    ],
)
def test_guesses(job, without, expected):
    # The second row takes the reader's quick way, as its hours are known by then.
    readings = read(export(UNIX | job, UNIX | job, without=without), "Europe/Paris")
    assert [guessed(record) for record in readings] == [expected, expected]


def test_cpu_time_shows_a_suspension_where_nothing_else_does():
    assert only(export({"CPUTimeRAW": "2000"}, without="ElapsedRaw")).attempts[0].wall_seconds == 500


def test_real_jobs_run_at_the_same_times_without_their_submit_column():
    whole = capture("sacct-no-free-text.psv")
    without = whole.replace(b"|Submit|", b"|Other|", 1)
    readings = read(without + without)
    assert [r.attempts for r in records(readings)] == [r.attempts for r in records(read(whole))] * 2
    assert all(record.submit_time == record.attempts[0].start_time for record in records(readings))
    assert totals(readings) == totals(read(whole))


def test_a_running_job_cut_to_a_window_is_unfinished():
    record = only(export(UNIX | {"State": "RUNNING"}))
    assert (record.finished, record.observed_time, record.attempts[0].wall_seconds) == (
        False,
        1739178600,
        600,
    )


@pytest.mark.parametrize("state", ["COMPLETED", "RUNNING"])
@pytest.mark.parametrize("start", ["2025-02-10T09:10:05", "2025-02-12T00:00:00"])
def test_a_job_that_waited_through_the_window_is_not_a_run(state, start):
    (reading,) = read(export({"State": state, "Start": start, "ElapsedRaw": "0"}))
    assert isinstance(reading, NotARun)
