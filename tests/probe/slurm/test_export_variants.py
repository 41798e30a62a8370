"""The same jobs, however they were exported: other columns, delimiters, widths and spellings of time."""

import csv
import io
import json
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from gridtally_probe.errors import InputError
from gridtally_probe.reading import NotARun, run_key
from gridtally_probe.slurm import files
from gridtally_probe.wire import usage_pb2 as usage
from tests.centre import site
from tests.probe.slurm.exports import (
    DATA,
    JOB,
    capture,
    charged,
    export,
    only,
    read,
    records,
    rejects,
    totals,
)

EXPORTS = DATA / "cases/exports"
CASES = [
    case
    for case in csv.DictReader((EXPORTS / "expected.tsv").read_text().splitlines(), delimiter="\t")
    if not case["file"].startswith("condor")
]
BANNER = (
    "****\n| Welcome | to alpha |\n[notice] User support group\nCluster: Priority\n{ x }\n" + "news\n" * 60
)


def aligned(*jobs, without="", **widths):
    """Writes a table as sacct does without -P. Columns are wide enough unless `widths` says otherwise."""
    names, *rows = (line.split("|") for line in export(*jobs, without=without).splitlines())
    spans = [widths.get(name, 50) for name in names]

    def cell(text, width):
        is_number = text.strip("0123456789:-") == ""
        return (text if len(text) <= width or is_number else text[: width - 1] + "+").rjust(width) + " "

    titles = [name[:width] for name, width in zip(names, spans, strict=True)]
    lines = [titles, ["-" * width for width in spans], *rows]
    return "".join("".join(map(cell, line, spans)) + "\n" for line in lines)


def quoted(text, delimiter):
    return "".join(
        delimiter.join(f'"{cell}"' for cell in line.split("|")) + "\n" for line in text.splitlines()
    )


def spelled(time_format, *times, zone="Europe/Berlin"):
    texts = (datetime.fromtimestamp(time, ZoneInfo(zone)).strftime(time_format) for time in times)
    return dict(zip(("Submit", "Start", "End"), texts, strict=True))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_an_operator_imports_what_the_site_has(embedded, case):
    embedded.apply(site())
    embedded.run("import", EXPORTS / case["file"], "--timezone", case["timezone"])
    [row] = embedded.rows("usage")
    for figure in ("runs", "cpu_seconds", "gpu_seconds"):
        assert row[figure] == int(case[figure])
    flags = {flag for job in embedded.rows("jobs") for flag in job["flags"]}
    expected = {
        "gpu-only-in-reqgres.sacct": {"gpus-as-requested"},
        "no-submit-column.sacct": {"no-submit-time"},
    }
    assert flags == expected.get(case["file"], set())


@pytest.mark.parametrize(
    ("columns", "gpus", "is_guess"),
    [
        ({"AllocGRES": "gpu:k80:3,nvme:1"}, 3, False),
        ({"AllocGRES": "7696487:3", "ReqGRES": "gpu:1"}, 3, False),
        ({"AllocGRES": "gpu:2", "AllocTRES": "cpu=4,gres/gpu=2,node=2"}, 2, False),
        ({"AllocGRES": "gpu:0", "ReqGRES": ""}, 0, False),
        ({"ReqGRES": "gpu:k80:3"}, 6, True),
        ({"ReqGRES": "gpu", "AllocGRES": ""}, 2, True),
        ({"ReqGRES": "PER_NODE:gpu:2"}, 4, True),
        ({"ReqGRES": "PER_JOB:gpu:3"}, 3, True),
        ({"ReqGRES": "gpu:2", "ReqTRES": "cpu=4,gres/gpu=4", "AllocTRES": ""}, 4, True),
    ],
)
def test_gpus_of_a_two_node_job_outside_alloctres(columns, gpus, is_guess):
    record = only(export({"AllocTRES": "cpu=4,node=2", "NNodes": "2"} | columns))
    assert (record.attempts[0].allocated.gpus, usage.GUESS_GPUS in record.guesses) == (gpus, is_guess)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("rough", "exact"),
    [
        (capture("jobcomp.txt"), capture("sacct-no-free-text.psv")),
        (capture("sacct-windows.psv"), capture("sacct-windows-whole.psv")),
        (
            capture("sacct-no-free-text.psv").replace(b"|Submit|", b"|Other|"),
            capture("sacct-no-free-text.psv"),
        ),
        tuple(
            export(spelled(time_format, 1737371103, 1737371105, 1737371705, zone="UTC"))
            for time_format in ("%F %R", "%s")
        ),
    ],
    ids=["jobcomp", "windows of ended jobs", "no submit", "no seconds"],
)
def test_a_rough_export_beside_an_exact_one_changes_no_total(embedded, rough, exact, order):
    embedded.apply(site())
    for content in [rough, exact][::order]:
        embedded.run("import", embedded.write(content))
    [row] = embedded.rows("usage")
    assert (row["runs"], row["cpu_seconds"], row["gpu_seconds"]) == totals(read(exact))


def test_real_windows_cover_each_run_once_and_nothing_else():
    whole = {
        run_key(record): record.attempts[0] for record in records(read(capture("sacct-windows-whole.psv")))
    }
    readings, seconds = read(capture("sacct-windows.psv")), Counter()
    assert not rejects(readings)
    for record in records(readings):
        piece, run = record.attempts[0], whole[run_key(record)]
        assert run.start_time <= piece.start_time <= piece.end_time <= run.end_time
        seconds[run_key(record)] += piece.wall_seconds
    assert seconds == {key: run.wall_seconds for key, run in whole.items()}


@pytest.mark.parametrize("delimiter", ["\\t", "||", "|~|", "::", "SEP", "<d>", "§", ";", "\t"])
def test_any_delimiter_with_or_without_quotes(delimiter):
    jobs = {}, {"JobName": "x y"}
    assert read(export(*jobs, delimiter=delimiter)) == read(export(*jobs))
    assert read(quoted(export(*jobs), delimiter)) == read(export(*jobs))


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
def test_quoted_cells_may_hold_anything(quoting):
    name, saved = 'a|b "c"\nd', io.StringIO()
    csv.writer(saved, delimiter="|", quoting=quoting).writerows(
        [JOB, (JOB | {"JobID": 7, "JobName": name}).values()]
    )
    record = only(saved.getvalue())
    assert (record.name, totals([record])) == (name, (1, 2400, 600))


def test_each_row_quoted_as_one_cell():
    assert read("".join(f'"{line}"\n' for line in export({}, {}).splitlines())) == read(export({}, {}))


@pytest.mark.parametrize(
    "name",
    ["sacct.json", "sacct-rich.psv", "sacct-aligned.txt", "jobcomp.txt", "scontrol-job-d-live.txt"],
)
def test_a_banner_above_any_layout(name):
    assert read(BANNER.encode() + capture(name)) == read(capture(name))


def test_a_banner_above_rows_without_a_header():
    header, rows = export({}, {}).split("\n", 1)
    assert read(BANNER + rows, fields=tuple(header.split("|"))) == read(export({}, {}))


def test_lines_are_counted_from_the_top_of_the_banner():
    (bad,) = read(BANNER + json.dumps({"jobs": [{"job_id": 1}]}))
    assert bad.place == "jobs:66"


@pytest.mark.parametrize(
    "time_format",
    [
        *(
            "%F %T %Z",
            "%FT%T%z",
            "%F %T %z %Z",
            "%c",
            "%a %b %e %T %Z %Y",
            "%a, %d %b %Y %T %z",
            "%d.%m.%Y %T",
        ),
        *("%d-%b-%Y %T", "%B %-d, %Y %r", "%d/%m/%Y %T", "%m/%d/%Y %-I:%M:%S %p", "%Y%m%dT%H%M%S"),
        *(
            "%Y%m%d%H%M%S",
            "%Y%m%d %T",
            "%F_%T",
            "%F-%T",
            "%Y.%m.%d %T",
            "%d/%b/%Y:%T %z",
            "%T %F",
            "%T %d-%m-%Y",
        ),
    ],
)
def test_other_time_formats(time_format):
    # In winter and in summer, past noon and past midnight, and twice in one hour.
    spans = [(start - 61, start, start + 600) for start in (1737371103, 1737371703, 1750457103, 1750415703)]
    readings = read(export(*(spelled(time_format, *span) for span in spans)), "Europe/Berlin")
    assert [(r.submit_time, r.attempts[0].start_time, r.attempts[0].end_time) for r in readings] == spans
    assert [list(r.guesses) for r in readings] == [
        [usage.GUESS_TIME_ZONE] * ("%z" not in time_format.lower())
    ] * 4


@pytest.mark.parametrize("start", [1761438000, 1761441600])
def test_a_zone_name_settles_the_repeated_hour(start):
    record = only(export(spelled("%F %T %Z", start - 60, start, start + 600)), timezone="Europe/Berlin")
    assert (record.submit_time, record.attempts[0].start_time, record.guesses) == (start - 60, start, [])


def test_utc_needs_no_agreement_with_the_zone_in_use():
    job = spelled("%F %T %Z", 1737371000, 1737371100, 1737371700, zone="UTC")
    assert only(export(job), timezone="Asia/Tokyo").submit_time == 1737371000


def test_without_seconds_the_elapsed_time_is_charged_and_submit_is_no_identity():
    record = only(export(spelled("%F %R", 1737370000, 1737371105, 1737371735) | {"ElapsedRaw": "630"}))
    assert (totals([record]), record.flags) == ((1, 2520, 630), [])
    assert record.submit_time == record.attempts[0].start_time
    assert {usage.GUESS_SUBMIT_TIME, usage.GUESS_RUN_TIMES} <= set(record.guesses)


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("03/02/2025 09:00:00", "which is the day and which the month"),
        ("12/29/26 23:53:15", "no year of four digits"),
        ("Tue Dec 29 23:53:15", "no year"),
        ("Ystday 09:00", "no year"),
        ("09:00:00", "no year"),
        ("2025-02-03", "time of day"),
        ("3 févr. 2025 09:00:00", "in English"),
        ("2025-02-03 09:00:00 CST", "not a time in the zone Europe/Berlin.*--timezone"),
        ("2025-07-03 09:00:00 CET", "not a time in the zone Europe/Berlin"),
    ],
)
def test_times_that_leave_something_open_are_refused(time, cause):
    job = dict.fromkeys(("Submit", "Start", "End"), time)
    with pytest.raises(InputError, match=f"^jobs:2: .*{time}.*{cause}"):
        read(export(job, job), "Europe/Berlin")


def test_real_aligned_output_gives_what_parsable_output_gives():
    def finished(name):
        assert not rejects(read(capture(name)))
        return [charged(record) for record in records(read(capture(name))) if record.finished]

    assert len(finished("sacct-aligned.txt")) == 6
    assert finished("sacct-aligned.txt") == finished("sacct-windows-whole.psv")
    names = [record.name for record in records(read(capture("sacct-aligned.txt")))]
    assert names[:3] == ["two words", "", "line\ntwo"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text + text,
        lambda text: text.replace(b" \n", b"\n"),
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace(b"two words", b"two wor\xe8\xae"),
    ],
)
def test_aligned_output_as_people_save_it(save):
    assert totals(read(save(capture("sacct-aligned.txt")))) == totals(read(capture("sacct-aligned.txt")))


def test_cut_values_that_are_not_needed_are_unknown(caplog):
    job = {"JobID": "1234_5678", "User": "adalovelace", "JobName": "simulation", "NodeList": "node[10-11]"}
    record = only(aligned(job | {"State": "OUT_OF_MEMORY"}, JobID=8, User=9, JobName=7, NodeList=8, State=10))
    assert (record.user, record.name, record.attempts[0].hosts, record.state) == ("", "", "", "OUT_OF_MEMORY")
    assert (record.job_id, totals([record])) == ("1", (1, 2400, 600))
    assert usage.GUESS_JOB_ID in record.guesses
    assert "jobs:3: sacct has cut User" in caplog.text


def test_numbers_push_the_columns_after_them_aside():
    job = {"Elapsed": "12-00:00:00", "End": "2025-02-22T09:00:00", "QOS": "long"}
    record = only(aligned(job, without="ElapsedRaw", Elapsed=10, QOS=4))
    assert (record.attempts[0].wall_seconds, record.qos) == (12 * 86400, "long")


def test_cuts_do_not_matter_in_steps_and_in_jobs_that_never_ran():
    steps = [{"JobID": f"{job}.batch", "User": ""} for job in ("123456", "123456_7")]
    waiting = {
        "JobID": "5_[1-1000]",
        "State": "PENDING",
        "Start": "Unknown",
        "End": "Unknown",
        "ElapsedRaw": "0",
    }
    readings = read(aligned(*steps, waiting, without="JobIDRaw", JobID=8, AllocTRES=10))
    assert [type(reading) for reading in readings] == [NotARun] * 3


@pytest.mark.parametrize(
    ("column", "value", "without"),
    [
        ("Account", "astrophysics", ""),
        ("Partition", "gpu_priority", ""),
        ("JobID", "12345678_123", "JobIDRaw"),
        ("User", "adalovelace", "Account"),
        ("AllocTRES", "cpu=4,gres/gpu=1", ""),
        ("ReqGRES", "nvme:1,gpu:2", "AllocTRES"),
    ],
)
def test_a_cut_value_that_is_needed_is_named(column, value, without):
    whole, cut = {"AllocTRES": "cpu=4"}, {"AllocTRES": "cpu=4", column: value}
    with pytest.raises(InputError, match=f"^jobs:3: sacct has cut {column} to '{value[:9]}"):
        read(aligned(cut, without=without, **{column: 10}))
    before, bad, after = read(aligned(whole, cut, whole, without=without, **{column: 10}))
    assert (before.local_id, bad.place, after.local_id) == ("1", "jobs:4", "3")
    assert list(files.reread(bad)) == [bad]


def test_an_aligned_file_cut_at_any_byte_charges_the_last_job_rightly_or_sets_it_aside():
    text = aligned({}, {})
    for length in range(text.index("2 ", len(text) * 3 // 4) + 1, len(text) - 2):
        assert isinstance(read(text[:length])[-1], usage.Reject)


@pytest.mark.parametrize(
    ("content", "good", "bad"),
    [
        (aligned({}), " 600 ", " 6oo "),
        (quoted(export({}), "||"), '"600"', '"6oo"'),
        (export({}, delimiter="\\t"), "t600", "t6oo"),
        (export(spelled("%c", 1737371000, 1737371100, 1737371700), without="Submit"), "|600|", "|6oo|"),
        ((EXPORTS / "jobcomp.log").read_text(), "ProcCnt=32", "ProcCnt=3z"),
        ((EXPORTS / "json-after-banner.json").read_text(), '"nodes": ', '"knots": '),
    ],
    ids=["aligned", "quoted", "delimiter", "times", "jobcomp", "json"],
)
def test_a_reject_of_any_layout_can_be_read_again(content, good, bad):
    (reject,) = rejects(read(content.replace(good, bad), "Europe/Berlin"))
    assert list(files.reread(reject)) == [reject]
    reject.content = reject.content.replace(bad.encode(), good.encode())
    assert list(files.reread(reject)) == read(content, "Europe/Berlin")[:1]
