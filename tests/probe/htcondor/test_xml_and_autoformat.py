"""What -xml and -af:h print. The files in exports/ are condor_history's view of the captured pool."""

import csv
import dataclasses
import io
import re

import pytest

from gridtally_probe.errors import InputError
from gridtally_probe.htcondor import files
from gridtally_probe.wire.usage_pb2 import GUESS_CLUSTER, GUESS_GPUS, GUESS_RUN_TIMES, GUESS_SIZE
from tests.probe.htcondor import scenes
from tests.probe.htcondor.scenes import DATA, OPTIONS, T, cpu_seconds, family, merged, read, read_all

EXPORTS, CASES = DATA / "exports", DATA.parent / "cases/exports"
HISTORY = family("history")
XML = (CASES / "condor-xml.history").read_bytes()
JOB = {"ClusterId": 1, "ProcId": 0, "Owner": "alice", "AcctGroup": "juno", "JobUniverse": 5, "JobStatus": 4}
JOB |= {"QDate": T - 60, "JobCurrentStartDate": T, "CompletionDate": T + 100, "RemoteWallClockTime": "100.0"}
JOB |= {"RequestCpus": 2}


def table(separator=" ", aligned=False, **changes):
    job = {name: str(value) for name, value in (JOB | changes).items() if value is not None}
    widths = [max(len(name), len(value)) * aligned for name, value in job.items()]
    rows = (separator.join(map(str.ljust, cells, widths)) for cells in (job, job.values()))
    return "".join(f"{row}\n" for row in rows).encode()


def figures(readings):
    return {
        name: (
            scenes.seconds(job),
            scenes.seconds(job, "gpus"),
            job.user,
            job.account,
            job.attempts[0].start_time,
        )
        for name, job in merged(readings).items()
    }


@pytest.mark.parametrize(
    ("name", "totals"),
    [("condor-xml.history", (2, 14000, 1000)), ("condor-autoformat.history", (2, 10000, 0))],
)
def test_an_operator_imports_an_export(centre, name, totals):
    centre.run("import", CASES / name)
    (row,) = centre.rows("usage")
    assert (row["runs"], row["cpu_seconds"], row["gpu_seconds"]) == totals


def test_xml_gives_the_records_of_the_long_form():
    names = ("Quote", "Backslash", "Unicode", "Latin1", "Undef", "MemoryUsage", "NewLine")
    options = dataclasses.replace(OPTIONS, job_attributes=names)
    content = (EXPORTS / "history.xml").read_bytes()
    assert read(content, options) == read(DATA / "cli/condor_history.long", options)
    assert read(re.sub(rb">\s+<", b"><", content)) == read(content)


def test_no_entity_is_expanded_or_fetched(tmp_path):
    (tmp_path / "owner").write_text("mallory")
    for entity in (b'"mallory"', f'SYSTEM "file://{tmp_path}/owner"'.encode()):
        content = XML.replace(b'SYSTEM "classads.dtd"', b"[<!ENTITY who %s>]" % entity)
        reject, job = read(content.replace(b"user1", b"&who;", 1))
        assert ("undefined entity" in reject.reason, reject.local_id, job.job_id) == (True, "81.0", "82.0")


@pytest.mark.parametrize(
    ("value", "reason"),
    [(b"<l>" * 30_000 + b"</l>" * 30_000, "over 50,000 tags"), (b"<s>%s</s>" % (b"x" * 2**22), "over 4 MiB")],
    ids=["deep", "long"],
)
def test_the_limits_of_xml(value, reason):
    first, *_, job = read(XML.replace(b'<b v="f"/>', value, 1))
    assert (reason in first.reason, job.job_id) == (True, "82.0")


@pytest.mark.parametrize("options", ["jh", "jht", "jhcomma", "jhr", "jhV"])
def test_a_wide_table_gives_the_figures_of_the_history(options):
    content = (EXPORTS / f"wide-{options}.txt").read_bytes()
    readings = read(content)
    assert (scenes.rejects(readings), figures(readings)) == ([], figures(read_all(HISTORY)))
    assert {job.job_id: job.name for job in scenes.records(readings)}["23.0"] == "shadow_killed"
    assert read(content + b"\n" + content) == readings * 2


@pytest.mark.parametrize("separator", [" ", "\t", ", ", ",\t"])
@pytest.mark.parametrize("name", ["two words", "run 4, take 2", "", "undefined"])
def test_a_name_with_spaces_moves_no_column(separator, name):
    content = table(separator, JobBatchName=name, ExitCode=3, GPUsProvisioned=1)
    (job,) = read(content)
    assert (job.name, job.exit_status) == (name.replace("undefined", ""), "3")
    assert (scenes.seconds(job), scenes.seconds(job, "gpus")) == (200, 100)


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_table_that_a_spreadsheet_saved(delimiter, line_end):
    content = (EXPORTS / "wide-jht.txt").read_text()
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=delimiter, lineterminator=line_end, quoting=csv.QUOTE_ALL)
    writer.writerows([cell.strip() for cell in row.split("\t")] for row in content.splitlines())
    assert read(saved.getvalue().encode()) == read(content.encode())


def test_a_row_above_the_header_does_not_vanish():
    reject, job = read(table().partition(b"\n")[2] + table())
    assert (reject.reason, job.job_id) == ("the row comes before the header", "1.0")


def test_aligned_columns_may_be_empty_or_hold_spaces():
    (job,) = read(table(aligned=True, AcctGroup="", JobBatchName="a b", Args="1 2", CpusProvisioned=4))
    assert (job.account, job.name, scenes.seconds(job)) == ("", "a b", 400)


def test_a_row_that_fits_in_two_ways_is_set_aside_without_its_environment():
    (reject,) = read(table(Args="a 1 b", CpusProvisioned=4, Environment="KEY=hush"))
    assert ("-af:ht" in reject.reason, reject.local_id, reject.place) == (True, "1.0", "input:2")
    assert b"hush" not in reject.content


def test_a_raw_request_is_evaluated():
    (job,) = read(table(Owner='"alice"', RequestCpus="max({ 1,2 }) * 2", RequestGPUs="3 - 1"))
    assert (job.user, scenes.seconds(job), scenes.seconds(job, "gpus")) == ("alice", 400, 200)


@pytest.mark.parametrize("name", ["ProcId", "QDate", "Owner", "JobStatus", "JobUniverse", "RequestCpus"])
def test_a_needed_attribute_is_named(name):
    with pytest.raises(InputError, match=rf"^input:1: jobs cannot be charged without [\w ]*{name}"):
        read(table(**{name: None}))


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"JobStatus": 2, "CompletionDate": "undefined"}, "ServerTime"),
        ({"JobStatus": 3, "CompletionDate": "undefined", "RemoteWallClockTime": None}, "RemoteWallClockTime"),
        ({"JobUniverse": 11}, "MaxHosts"),
    ],
)
def test_a_job_that_needs_a_further_attribute_names_it(changes, name):
    (reject,) = read(table(**changes))
    assert name in reject.reason


def test_a_removed_job_runs_from_its_start():
    (job,) = read(table(JobStatus=3, CompletionDate="undefined"))
    assert (job.attempts[0].start_time, job.attempts[0].end_time) == (T, T + 100)


@pytest.mark.parametrize(
    ("changes", "guesses"),
    [
        ({}, [GUESS_GPUS, GUESS_SIZE]),
        ({"CpusProvisioned": 2, "GPUsProvisioned": "undefined"}, []),
        ({"CpusProvisioned": 2, "RequestGPUs": 1}, [GUESS_GPUS]),
        ({"CpusProvisioned": 2, "GPUsProvisioned": 0, "JobCurrentStartDate": None}, [GUESS_RUN_TIMES]),
        ({"CpusProvisioned": 2, "GPUsProvisioned": 0, "RemoteWallClockTime": 40}, [GUESS_RUN_TIMES]),
    ],
)
def test_what_is_not_exported_is_a_guess(changes, guesses):
    assert read(table(**changes))[0].guesses == guesses


def test_an_export_of_the_ended_job_beats_the_queue_even_with_guessed_times():
    ended = read(table(JobStatus=3, CompletionDate="undefined"))
    assert GUESS_RUN_TIMES in ended[0].guesses
    assert cpu_seconds(read(scenes.queue_ad(T + 10)) + ended) == {"1.0": 200}


def test_an_export_without_exit_codes_hides_no_failure():
    assert merged(read(table()) + read(scenes.history_ad(ExitCode=3)))["1.0"].state == "FAILED"


def test_a_whole_ad_guesses_only_the_schedds_name():
    for name in ("history", "exports/history.xml", "cli/condor_q.long"):
        assert read(DATA / name)[0].guesses == []
        assert read(DATA / name, dataclasses.replace(OPTIONS, cluster=None))[0].guesses == [GUESS_CLUSTER]
    assert read(scenes.long_ad() + b"\n")[0].guesses == [GUESS_GPUS]


@pytest.mark.parametrize(
    "content", [table(), re.sub(rb'<a n="GlobalJobId">.*', b"", XML)], ids=["table", "xml"]
)
def test_a_reject_is_read_again_as_its_export_was(content):
    reject, *_ = read(content, dataclasses.replace(OPTIONS, cluster=None))
    assert list(files.reread(reject)) == [reject]
    reject.context["cluster"] = "ap01"
    assert list(files.reread(reject)) == read(content)[:1]
    assert cpu_seconds(files.reread(reject)) in ({"1.0": 200}, {"81.0": 12000})


@pytest.mark.parametrize("step", [1, -1])
def test_a_narrow_export_beside_the_history_ends_with_the_historys_figures(embedded, step):
    for paths in (HISTORY, [EXPORTS / "narrow.txt"])[::step]:
        embedded.run("import", "--cluster", "ap01", *paths)
    charged = {job["job_id"]: (job["cpu_seconds"], job["gpu_seconds"]) for job in embedded.rows("jobs")}
    assert charged == {name: row[:2] for name, row in figures(read_all(HISTORY)).items()}
