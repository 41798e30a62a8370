"""What goes out. The fixtures named accepted-* were read by APEL's own parser and by python-auditor."""

import csv
import io
import json
import random
import re
import time
from urllib.parse import unquote

import pytest

from gridtally.exchange.feeds.outgoing import feed
from gridtally.exchange.feeds.rules import escaped
from tests.centre import job
from tests.exchange.feeds.scenes import FIXTURES, apel_records, condor_job, january, receiver, set_feeds

JANUARY = ("--month", "2026-01")


def exported(centre, *arguments):
    return centre.run("export", *arguments).stdout


def accepted(name):
    return (FIXTURES / f"accepted-{name}").read_text()


def test_each_message_is_one_that_its_receiver_has_accepted(embedded, monkeypatch):
    monkeypatch.setattr(feed, "PAGE_RUNS", 2)
    january(embedded)
    summaries = ("apel-summary", "apel-normalised", "apel-sync")

    for kind in ("apel-jobs", *summaries, "auditor"):
        assert exported(embedded, kind, *JANUARY) == accepted(kind)
    embedded.run("void", "--job", "8.0", "--reason", "a test job")
    for kind in summaries:
        assert exported(embedded, kind, *JANUARY) == accepted(f"{kind}-republished")


def test_a_month_holds_finished_jobs_whole_by_their_utc_end(embedded):
    january(embedded)

    result = embedded.run("export", "apel-summary", *JANUARY)
    rows = apel_records(result.stdout)
    keys = ("SubmitHost", "Processors", "ServiceLevel", "NumberOfJobs", "WallDuration", "CpuDuration")
    assert {tuple(row[key] for key in keys) for row in rows} == {
        ("alpha", "8", "12.500", "2", "10800", "0"),
        ("alpha", "4", "12.500", "2", "14400", "0"),
        ("alpha", "1", "1.000", "1", "3600", "0"),
        ("beta", "4", "15.000", "1", "3600", "0"),  # A core of 30 is two CPUs.
        ("ap01", "1", "12.500", "1", "300", "150"),
        ("ap01", "4", "12.500", "1", "1000", "2000"),
    }
    assert "1 record without a benchmark score, counted with a score of 1" in result.stderr
    assert "6 records without a CPU time" in result.stderr
    jobs = apel_records(exported(embedded, "apel-jobs", *JANUARY))
    counts = apel_records(exported(embedded, "apel-sync", *JANUARY))
    assert len({row["LocalJobId"] for row in jobs}) == sum(int(row["NumberOfJobs"]) for row in counts) == 8
    [february] = apel_records(exported(embedded, "apel-normalised", "--month", "2026-02"))
    assert february["NormalisedWallDuration"] == "{HEPscore23: 45000}"


def test_settings_give_grid_names_and_defaults(embedded):
    january(embedded)
    names = {"site_names": {"north": "FR-NORTH"}, "vos": {"astro": "virgo"}}
    set_feeds(embedded, **names, default_score=2000, benchmark="si2k", unknown_cpu_time="allocated")

    result = embedded.run("export", "apel-jobs", "--user", "cat", "--withhold-users")
    [row] = apel_records(result.stdout)
    assert [row[key] for key in ("Site", "VO", "GlobalUserName", "CpuDuration", "ServiceLevel")] == [
        *("FR-NORTH", "virgo", "withheld", "3600", "2000.000")
    ]
    assert not result.stderr
    assert "NormalisedWallDuration: {HEPSPEC: 28800}" in exported(embedded, "apel-normalised")
    for kind in ("apel-jobs", "gratia", "auditor", "csv"):
        assert re.search(r"\bann\b", exported(embedded, kind))
        assert not re.search(r"\b(ann|bob|cat)\b", exported(embedded, kind, "--withhold-users"))


@pytest.mark.parametrize(("layout", "name"), [("dirq", "[0-9a-f]{8}/[0-9a-f]{14}"), ("directory", r"[^/]+")])
def test_a_republished_month_zeroes_what_vanished_and_nothing_else(embedded, tmp_path, layout, name):
    embedded.load(job(1, "2026-01-05T00:00", 1), job(2, "2026-01-05T00:00", 2, account="bio"))
    outgoing = tmp_path / "outgoing"
    outgoing.mkdir()

    def publish(*options):
        embedded.run("export", "apel-summary", "--ssm", outgoing, "--ssm-layout", layout, *options)
        [message] = [path for path in outgoing.rglob("*") if path.is_file()]
        assert re.fullmatch(name, str(message.relative_to(outgoing)))
        rows = apel_records(message.read_text())
        message.unlink()
        return {row["VO"]: (row["NumberOfJobs"], row["WallDuration"]) for row in rows}

    assert publish(*JANUARY) == {"astro": ("1", "3600"), "bio": ("1", "7200")}
    assert publish("--project", "bio") == {"bio": ("1", "7200")}
    embedded.run("move", "--job", "2", "--to-project", "astro", "--reason", "wrong account")
    exported(embedded, "apel-summary")  # A look first does not use up the zero.
    assert publish(*JANUARY) == publish() == {"astro": ("2", "10800"), "bio": ("0", "0")}
    assert not any(b"ann" in doc.body for doc in embedded.books.store.scan("feed_row"))


def test_ssm_gets_a_thousand_records_a_message_and_none_from_the_future(embedded, tmp_path):
    rows = [job(number, "2026-01-05T00:00", 1) for number in range(1, 1002)]
    embedded.load(*rows, job(2000, int(time.time()) + 5 * 86_400, 1))
    outgoing = tmp_path / "outgoing"

    assert "no such folder" in embedded.run("export", "apel-jobs", "--ssm", outgoing, status=1).stderr
    outgoing.mkdir()
    assert "1 record left out" in embedded.run("export", "apel-jobs", "--ssm", outgoing).stderr
    assert sorted(len(apel_records(path.read_text())) for path in outgoing.glob("*/*")) == [1, 1000]


@pytest.mark.parametrize(
    "arguments",
    [("--month", "2026-13"), ("--from", "2026-01-02"), ("--user", "ann"), ("--file", "a", "--ssm", "b")],
)
def test_a_summary_of_part_of_a_month_and_other_slips_are_refused(embedded, arguments):
    embedded.run("export", "apel-summary", *arguments, status=2)


def test_users_text_stays_text(embedded):
    names = {"user": "None", "account": "a%%b\nVO: évil", "partition": "=1+1\u2028<&\x00 "}
    embedded.send(records=[condor_job(1, ("2026-01-02T00:00", 5, 1, 0), name="@SUM(A1)", **names)])

    assert exported(embedded, "apel-jobs") == accepted("apel-jobs-odd-names")
    [row] = csv.DictReader(io.StringIO(exported(embedded, "csv")))
    assert (row["name"], row["partition"][:5]) == ("'@SUM(A1)", "'=1+1")


def test_any_text_survives_escaping():
    dice = random.Random(1)
    parts = ["%", "%%", "%41", "\n", "\r", "\x85", "\u2028", " ", "é", "none", "NULL", ":", "a", "\x00"]
    for _ in range(2000):
        text = "".join(dice.choices(parts, k=dice.randint(1, 4)))
        written = escaped(text, ascii_only=True)
        assert unquote(written) == text
        assert written.isascii()
        assert written.splitlines() == [written.strip()]
        assert "%%" not in written
        assert written.lower() not in ("none", "null")
    assert len({escaped("x" * 300 + end) for end in "ab"}) == 2
    assert len(escaped("x" * 300)) == 255


@pytest.mark.parametrize("repeat", [(500, "RECORD_EXISTS"), (200, '{"warning": "exists"}')])
def test_an_id_that_auditor_holds_does_not_cost_the_rest_of_the_batch(embedded, repeat):
    january(embedded)
    stored = set()

    def auditor(path, body):
        ids = {
            record["record_id"] for record in (json.loads(body) if path == "/records" else [json.loads(body)])
        }
        if ids & stored:
            return repeat
        stored.update(ids)
        return 200, ""

    with receiver(auditor) as url:
        embedded.run("export", "auditor", "--url", url, "--user", "cat")
        assert "1 record left as AUDITOR" in embedded.run("export", "auditor", "--url", url).stderr
    assert len(stored) == 9


def test_a_collector_that_does_not_say_ok_fails_the_export_without_showing_the_secret(embedded):
    january(embedded)

    with receiver(lambda path, body: (200, "Error")) as url:
        secret = embedded.write(f"{url}/hush-hush/gratia-servlets/rmi\n")
        told = embedded.run("export", "gratia", "--url-file", secret, status=1).stderr
    assert "did not take the records" in told
    assert "hush" not in told
