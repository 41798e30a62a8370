"""Mistakes, crashes and damage, and how the books get over them."""

import itertools
import json
import sqlite3
from contextlib import closing

import pytest
from opensearchpy import OpenSearch

from gridtally.app.startup import open_service
from gridtally.ledger.intake import stages
from gridtally.ledger.intake.heartbeats import snapshots_since
from gridtally.operations.monitoring.gauges import gauges
from gridtally.operations.verification.service import sweep
from gridtally.operations.verification.tasks import tasks
from gridtally.stores.opensearch.cluster import Cluster
from gridtally_probe.wire.usage_pb2 import Gap, Heartbeat, Reject, Snapshot, UsageBatch
from tests.centre import DATA, HEADER, at, grant, job, set_clock, site
from tests.ledger.records import record

START = at("2026-03-10T08:00")
WHY = ("--reason", "a test")


def take_in(books, *records):
    stages.take_in(books, UsageBatch(format_version=1, records=records))


def test_jobs_held_under_another_name_are_refused_until_that_import_is_void(centre):
    path = DATA / "cases/requeued.sacct"
    [first] = centre.rows("import", path, "--timezone", "UTC")
    before = centre.everything()

    for options, cause in (
        (["--timezone", "Asia/Kolkata"], "5.5 h later"),
        (["--timezone", "UTC", "--site", "other"], "under site local, not other"),
        (["--timezone", "UTC", "--cluster", "beta"], "under cluster alpha, not beta"),
    ):
        refusal = centre.run("import", path, *options, status=1).stderr
        assert "3 jobs would be charged twice" in refusal
        assert cause in refusal
    assert centre.everything() == before

    [forced] = centre.rows("import", path, "--timezone", "UTC", "--cluster", "beta", "--force")
    assert centre.rows("usage")[0]["runs"] == 6
    assert centre.rows("void", "--import", forced["import_id"], "--dry-run")[0]["runs"] == 3
    centre.run("void", "--import", forced["import_id"], *WHY)
    assert centre.everything() == before

    centre.run("void", "--import", first["import_id"], *WHY)
    assert centre.rows("usage")[0]["runs"] == 0
    assert [each["void"] for each in centre.rows("imports")] == [True, True]
    assert centre.rows("import", path, "--timezone", "UTC")[0]["accepted"] == 3
    assert centre.everything() == before


def test_voiding_an_import_leaves_what_a_probe_has_reported_too(embedded):
    embedded.apply(site())
    counts = embedded.load(job(1, START, 1), job(2, START, 1))
    embedded.send(records=[record(2, START, 3600)])

    embedded.run("void", "--import", counts["import_id"], *WHY)
    assert [row["job_id"] for row in embedded.rows("jobs")] == ["2"]

    embedded.run("void", "--job", 2, *WHY)
    embedded.send(records=[record(2, START, 7200)])
    assert embedded.rows("jobs") == []
    assert "not charged, by journal entry 3" in embedded.run("explain", 2).stdout
    embedded.run("void", "--job", 2, "--undo", *WHY)
    assert embedded.balance()["used_hours"] == 2


def test_what_a_void_import_said_does_not_outrank_the_corrected_file(embedded):
    wrong = [
        job(1, START, 10, 80),
        job(2, START, 1, account="zzzzzzz"),
        job(3, START, 1).replace("cpu=1", "cpu=x"),
    ]
    mistakes = [embedded.load(*wrong, status=1)["import_id"] for _ in range(6)]
    embedded.run("void", "--import", mistakes[0], "--user", "ann", *WHY, status=2)
    assert "2 runs will stay" in embedded.run("void", "--import", mistakes[0], *WHY).stdout
    for each in mistakes[1:]:
        embedded.run("void", "--import", each, *WHY)
    assert embedded.rows("jobs") == embedded.rows("rejects", "list") == []

    embedded.load(job(1, START, 10), job(2, START, 1), wrong[2], status=1)

    assert [(row["project"], row["used_hours"]) for row in embedded.rows("balance")] == [("astro", 11)]
    assert len(embedded.rows("rejects", "list")) == 1


def test_one_job_in_two_files_under_two_names_is_refused(embedded):
    files = [
        embedded.write(f"{HEADER}\n{job(1, START, 1, cluster=name)}\n") for name in ("alpha", "beta", "alpha")
    ]

    assert "1 job would be charged twice" in embedded.run("import", *files, status=1).stderr
    assert embedded.rows("jobs") == []
    assert embedded.rows("import", files[0], files[2])[0]["repeated"] == 1


@pytest.mark.parametrize("name", ["sacct.json", "sacct-rich.psv", "scontrol-job-d-live.txt"])
def test_no_feed_reader_claims_slurms_files(embedded, name):
    text = (DATA / "slurm" / name).read_bytes()
    if name.endswith(".json"):
        whole = json.loads(text)
        text = json.dumps({"meta": whole["meta"], **whole})

    [counts] = embedded.rows("import", embedded.write(text), "--timezone", "UTC")

    assert counts["accepted"] >= 1


def test_a_dry_run_of_an_import_counts_and_books_nothing(embedded):
    embedded.load(job(1, START, 1))

    counts = embedded.load(job(1, START, 1), job(2, START, 1), options=["--dry-run"])

    assert (counts["repeated"], counts["accepted"]) == (1, 1)
    assert embedded.rows("usage")[0]["runs"] == 1


def test_what_is_set_aside_stays_until_superseded_retried_or_dismissed(centre):
    centre.apply(site())
    bad = [job(number, START, 1).replace("cpu=1", "cpu=many") for number in (1, 2)]
    for _ in range(2):
        counts = centre.load(*bad, job(3, START, 1), status=1)
        assert (counts["read"], counts["set_aside"]) == (3, 2)
    # As an older reader would have left a record that this one can read.
    readable = Reject(
        site="north", content_format="UsageRecord", content=record(4, START, 3600).SerializeToString()
    )
    centre.send(rejects=[readable], records=[record(5, START, 3600, cpus=-1)])
    assert len(centre.rows("rejects", "list")) == 4

    centre.load(job(1, START, 1))
    assert "2 records still set aside" in centre.run("rejects", "retry", status=1).stderr
    assert {row["job_id"] for row in centre.rows("jobs")} == {"1", "3", "4"}

    waiting = centre.rows("rejects", "list")
    assert any(bad[1] in each["content"] and ".sacct:3" in each["place"] for each in waiting)
    centre.run("rejects", "dismiss", *(each["id"] for each in waiting), *WHY)
    centre.load(*bad, status=1)
    assert centre.rows("rejects", "list") == []


def test_one_bad_file_does_not_hold_up_the_others(embedded):
    good = embedded.write(f"{HEADER}\n{job(1, START, 1)}\n")

    result = embedded.run("import", embedded.write("a shopping list\n"), good, status=1)

    assert "1 accepted" in result.stdout
    assert "file2.txt" in result.stderr


@pytest.mark.servers
def test_a_crash_between_a_corrected_run_and_its_totals_is_mended_by_the_replay(streaming, monkeypatch):
    """At each write in turn, until the correction gets through."""
    streaming.apply(site(grants=[grant("g", 10, project="bio")]))
    take_in(streaming.books, record(1, START, 30 * 3600, finished=False))
    corrected = record(1, START, 8 * 3600, account="bio")
    bulk, writes_left = Cluster.bulk, 0

    def crashing(self, writes, **options):
        nonlocal writes_left
        if writes and (writes_left := writes_left - 1) < 0:
            raise SystemError
        return bulk(self, writes, **options)

    crashes = 0
    with monkeypatch.context() as patch:
        patch.setattr(Cluster, "bulk", crashing)
        while True:
            writes_left = crashes + 1
            try:
                take_in(open_service(streaming.home, streaming.settings).books, corrected)
                break
            except SystemError:
                crashes += 1
            if crashes == 1:
                assert streaming.rows("jobs")[0]["project"] == "bio"
                assert streaming.rows("usage", "--by", "project")[0]["project"] == "astro"

    assert crashes >= 3
    [total] = streaming.rows("usage", "--by", "project,day")
    assert (total["project"], total["cpu_seconds"]) == ("bio", 8 * 3600)
    assert [
        (row["project"], row["used_hours"]) for row in streaming.rows("balance", "--at", "2026-03-10")
    ] == [("bio", 8)]
    assert streaming.thresholds() == [75]
    streaming.run("verify")


@pytest.mark.servers
def test_a_busy_project_s_total_stays_right_while_only_some_users_are_added_up(streaming, monkeypatch):
    def hours_by_user():
        return {row["user"]: row["cpu_seconds"] / 3600 for row in streaming.rows("usage", "--by", "user")}

    def crash(*_, **__):
        raise SystemError

    streaming.apply(site())
    expected = {f"u{n}": 1.0 for n in range(30)}
    take_in(streaming.books, *(record(n, START, 3600, user=f"u{n}") for n in range(30)))
    # Its second day is small, and so is added up whole; that must not disturb its user's first.
    take_in(streaming.books, record(30, START, 20 * 3600, user="u0"))
    take_in(streaming.books, record(31, START, 3600, user="u1"), record(32, START + 86_400, 3600, user="u2"))
    expected |= {"u0": 21, "u1": 2, "u2": 2}
    assert hours_by_user() == expected

    # The job was another user's. After the crash, only the run itself remembers that it has moved.
    corrected, later = (record(5, START, hours * 3600, user="u6") for hours in (2, 3))
    with monkeypatch.context() as patch:
        patch.setattr(streaming.books.store, "settle", crash)
        with pytest.raises(SystemError):
            take_in(streaming.books, corrected)
    take_in(streaming.books, corrected, later)

    del expected["u5"]
    assert hours_by_user() == expected | {"u6": 4}
    streaming.run("verify")


@pytest.mark.servers
@pytest.mark.parametrize("index", ["runs", "totals", "daily", "balances"])
def test_a_paused_worker_cannot_restore_an_old_total_or_an_old_rate(streaming, monkeypatch, index):
    streaming.apply(site())
    paused = open_service(streaming.home, streaming.settings).books
    bulk, pauses = Cluster.bulk, []

    def pausing(self, writes, **options):
        if writes and f"-{index}" in str(writes[0][0]) and not pauses:
            pauses.append(index)
            streaming.apply(site(rules=[{"name": "dear", "charge": {"CPU": {"cpus": 2}}}]))
            take_in(streaming.books, record(2, START, 3600))
        return bulk(self, writes, **options)

    monkeypatch.setattr(Cluster, "bulk", pausing)
    take_in(paused, record(1, START, 3600))

    assert pauses
    assert streaming.balance()["used_hours"] == 4
    streaming.run("verify")


def damage(centre, *, everything):
    if opensearch := centre.settings.opensearch:
        client, prefix = OpenSearch(opensearch.url, timeout=120), opensearch.prefix
        if everything:
            client.indices.delete(index=f"{prefix}-totals,{prefix}-daily,{prefix}-balances")
        else:
            client.update_by_query(
                index=f"{prefix}-daily", body={"script": "ctx._source.charged_millis += 1"}, refresh=True
            )
        return
    with closing(sqlite3.connect(centre.home / "books.sqlite")) as db:
        wrong = "UPDATE totals SET charged_millis = charged_millis + 1"
        db.executescript("DELETE FROM totals; DELETE FROM spending" if everything else wrong)


def test_verify_names_wrong_totals_and_rebuilds_them_from_the_runs(centre):
    centre.apply(site(grants=[grant("g", 60)]))
    centre.load(job(1, START, 50), job(2, "2024-01-05T00:00", 1, account="bio"))
    before = centre.everything(), centre.balance(), centre.rows("alerts")

    damage(centre, everything=False)
    found = centre.rows("verify", status=1)
    assert len(found) == 4
    assert found[-1] == {
        "project": "bio",
        "date": "2024-01-05",
        "detail": "total of ann in CPU at north: charged_millis is 3600001, the runs give 3600000",
    }
    for _ in range(3):
        centre.run("sweep")
    centre.run("verify")

    damage(centre, everything=True)
    centre.run("verify", status=1)
    centre.run("verify", "--repair")
    assert (centre.everything(), centre.balance(), centre.rows("alerts")) == before


def test_a_sweep_does_not_take_arriving_jobs_for_wrong_totals(embedded, monkeypatch):
    store, numbers = embedded.books.store, itertools.count(2)
    embedded.load(job(1, START, 1))
    totals = store.totals

    def after_one_more_job(scope, by):
        take_in(embedded.books, record(next(numbers), START, 3600))
        return totals(scope, by)

    def mended():
        """In this month's window, and then in all before it."""
        return sweep(embedded.books) + sweep(embedded.books)

    with monkeypatch.context() as patch:
        patch.setattr(store, "totals", after_one_more_job)
        assert mended() == []
        # A total that is really wrong is mended all the same.
        damage(embedded, everything=False)
        mended()
    embedded.run("verify")

    damage(embedded, everything=False)
    assert mended()


def test_a_sweep_waits_for_a_backfill_but_not_for_ever(embedded, monkeypatch):
    embedded.load(job(1, START, 1))
    damage(embedded, everything=False)
    [duty] = [each for each in tasks(embedded.service) if each.name == "sweep"]
    monkeypatch.setattr(gauges, "lag", {"usage": 500})

    duty.work()
    embedded.run("verify", status=1)

    monkeypatch.setattr("gridtally.operations.monitoring.service.LATEST_SECONDS", 0)
    duty.work()
    embedded.run("verify")


def test_a_silent_probe_is_named_in_reports_and_raises_one_alert(centre):
    set_clock(lambda: now)
    now = START
    centre.apply(site(grants=[grant("g", 60)]))

    def beat(time, **more):
        source = {"site": "north", "cluster": "alpha", "interval_seconds": 60}
        centre.send(heartbeat=Heartbeat(**source, sent_time=time, complete_until=time - 5, **more))

    beat(START)
    beat(START - 60, gaps=[Gap(start_time=START - 900, end_time=START - 600, cause="rotated away")])
    [source] = centre.rows("sources")
    assert (source["state"], len(source["gaps"])) == ("live", 1)
    assert centre.run("balance").stderr == ""

    now += 600
    centre.run("sweep")
    centre.run("sweep")
    assert sorted(each["kind"] for each in centre.rows("alerts")) == ["gap", "silent-source"]
    assert "north/alpha is stale" in centre.run("balance").stderr
    report = centre.run("-p", "astro", program="idracct")
    assert "north/alpha is stale" in report.stderr
    assert report.stdout.startswith("Derniere mise a jour le 10-03-2026 07:59:55")

    centre.run("sources", "retire", "north/alpha", *WHY)
    assert centre.run("balance").stderr == ""


def test_old_snapshots_are_thinned_to_one_an_hour(embedded):
    set_clock(START + 40 * 86_400)
    recent = START + 30 * 86_400
    for time in (START, START + 300, START + 3600, START + 3900, recent, recent + 300):
        for cluster in ("alpha", "beta"):
            embedded.send(snapshot=Snapshot(site="north", cluster=cluster, time=time))

    embedded.run("sweep")

    kept = [each.time for each in snapshots_since(embedded.books, 0)]
    assert kept == sorted([START, START + 3600, recent, recent + 300] * 2)


def test_users_text_neither_runs_in_a_spreadsheet_nor_steers_a_terminal(embedded):
    embedded.send(records=[record(1, START, 3600, user="=cmd()", account="\x1b[2J", name="@SUM(A1)")])

    assert "'=cmd(),\\x1b[2J" in embedded.run("usage", "--by", "user,project", "--output", "csv").stdout
    assert ",'@SUM(A1)," in embedded.run("jobs", "--output", "csv").stdout
    assert ",-1.0," in embedded.run("balance", "--output", "csv").stdout
    for command in (["jobs"], ["explain", 1], ["balance"]):
        assert "\\x1b[2J" in embedded.run(*command).stdout


def test_the_demo_shows_a_report_an_alert_and_a_charge_and_keeps_out_of_real_books(embedded):
    shown = embedded.run("demo").stdout
    assert all(
        text in shown for text in ("PROJET 102 SUR ALPINE", "reached 75%", "rounded up: 2, not 1", "Try next")
    )
    assert {row["kind"] for row in embedded.rows("usage", "--by", "kind")} == {"slurm", "htcondor"}

    embedded.apply(site())
    assert "holds the books of north" in embedded.run("demo", status=1).stderr
