"""Slurm's job completion log, against what sacct shows for the same jobs."""

import pytest

from gridtally_probe.reading import run_key
from gridtally_probe.wire import usage_pb2 as usage
from tests.probe.slurm.exports import DATA, capture, only, read, records, rejects, totals

FIRST, SECOND = (DATA / "cases/exports/jobcomp.log").read_text().splitlines(keepends=True)


def facts(record):
    attempt = record.attempts[0]
    allocated = attempt.allocated
    names = (
        "job_id",
        "user",
        "group",
        "account",
        "partition",
        "qos",
        "state",
        "exit_status",
        "time_limit_seconds",
    )
    return {name: getattr(record, name) for name in names} | {
        "times": (attempt.start_time, attempt.end_time),
        "seconds": attempt.wall_seconds,
        "cpus": (allocated.cpus, allocated.nodes, attempt.hosts),
        "gpus": allocated.gpus,
    }


def test_the_log_names_the_runs_that_sacct_does_and_marks_where_it_may_differ():
    table = {run_key(r): r for r in records(read(capture("sacct-no-free-text.psv"))) if r.finished}
    readings = read(capture("jobcomp.txt"))
    logged = {run_key(record): record for record in records(readings)}
    assert not rejects(readings)
    assert logged.keys() == table.keys()
    covering = {"gpus": usage.GUESS_GPUS, "seconds": usage.GUESS_ELAPSED, "times": usage.GUESS_RUN_TIMES}
    differences = {}
    for key, record in logged.items():
        for name in (name for name, value in facts(record).items() if value != facts(table[key])[name]):
            differences.setdefault(name, set()).add(record.job_id)
            assert name not in covering or covering[name] in record.guesses
    # Exclusive jobs hold every GPU of their nodes. 51 was suspended, and 52 was resized.
    assert differences.pop("partition") == {"27"}
    assert differences == {"gpus": {"18", "19", "23", "25"}, "seconds": {"51", "52"}, "times": {"52"}}
    flagged = [(record.job_id, *record.flags) for record in logged.values() if record.flags]
    assert sorted(flagged) == [("27", "partition-unknown"), ("52", "start-unknown")]


def test_names_come_through_whole():
    names = {record.job_id: record.name for record in records(read(capture("jobcomp.txt")))}
    assert (names["38"], names["39"]) == ("line one\nline two", 'it\'s "q" back\\slash, Account=x')


def test_gpus_and_memory_are_those_of_the_request():
    record = only(FIRST.replace("node=1,", "node=1,gres/gpu=2,"))
    allocated = record.attempts[0].allocated
    assert (allocated.cpus, allocated.gpus, allocated.memory_mib) == (32, 2, 2048)
    assert record.guesses == [usage.GUESS_TIME_ZONE, usage.GUESS_ELAPSED, usage.GUESS_GPUS, usage.GUESS_SIZE]


def test_a_job_resized_twice_is_three_runs():
    def line(state, start, end):
        times = f"StartTime=2025-03-17T{start}:00 EndTime=2025-03-17T{end}:00"
        return FIRST.replace("COMPLETED", state).replace(
            "StartTime=2025-03-17T09:00:00 EndTime=2025-03-17T10:00:00", times
        )

    log = (
        line("RESIZING", "09:10", "09:10")
        + line("RESIZING", "09:30", "09:30")
        + line("COMPLETED", "09:30", "10:00")
    )
    runs = [((r.submit_time - 1742202000) // 60, r.attempts[0].wall_seconds // 60) for r in read(log + log)]
    assert runs == [(-1, 0), (10, 20), (30, 30)] * 2


def test_the_lines_of_older_versions():
    with_gres = FIRST.replace("Tres=cpu=1,mem=2G,node=1,billing=1", "Gres=gpu:2").replace(
        "NodeCnt=1", "NodeCnt=2"
    )
    assert totals(read(with_gres)) == (1, 32 * 3600, 4 * 3600)
    oldest = only(FIRST.partition("ReservationName")[0] + "\n")
    assert (oldest.account, oldest.user, totals([oldest])) == ("", "user1", (1, 32 * 3600, 0))
    assert {usage.GUESS_CLUSTER, usage.GUESS_SUBMIT_TIME} <= set(oldest.guesses)


@pytest.mark.parametrize(
    ("real", "forged"),
    [
        ("Name=sim", "Name=x JobState=FAILED StartTime=Unknown ProcCnt=1 y"),
        ("/scratch/user1", "/x Account=other"),
        ("WcKey=", "WcKey=x Account=other"),
    ],
)
def test_what_users_write_cannot_change_the_charge(real, forged):
    bad, good = read(FIRST.replace(real, forged) + SECOND)
    assert (bad.place, bad.local_id, good) == ("jobs:1", "701", only(SECOND))


def test_a_line_that_slurm_cut_short_costs_no_other_job():
    for length in range(FIRST.index("GroupId"), FIRST.index(" ExitCode=")):
        bad, good = read(FIRST[:length] + SECOND)
        assert (bad.content, good) == (FIRST[:length].encode(), only(SECOND))
