"""A site has many dumps of the same jobs, and probes and feeds as well. Each job counts once, and whole."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import groupby, pairwise

import pytest

from gridtally.app.startup import open_books
from gridtally.ledger.intake import stages
from gridtally_probe.wire import usage_pb2 as usage
from tests.centre import DATA, HEADER, Centre, at, job, site
from tests.ledger.records import record

TOGETHER = DATA / "cases/together"
with (TOGETHER / "expected.tsv").open() as table:
    SETS = {
        files: [(row["project"], *(int(row[name]) for name in list(row)[2:])) for row in rows]
        for files, rows in groupby(csv.DictReader(table, delimiter="\t"), lambda row: row["files"])
    }
START = at("2026-03-10T08:00")
WHY = ("--reason", "a test")


def totals(centre, *options):
    rows = centre.rows("usage", "--by", "project", *options)
    return [(row["project"], row["runs"], row["cpu_seconds"], row["gpu_seconds"]) for row in rows]


def load(centre, *rows, without=(), options=()):
    """Imports rows of `job`, less some columns. Returns the command's result."""
    kept = [index for index, name in enumerate(HEADER.split("|")) if name not in without]
    lines = ["|".join(line.split("|")[index] for index in kept) for line in (HEADER, *rows)]
    return centre.run("import", centre.write("\n".join([*lines, ""])), "--timezone", "UTC", *options)


def task(raw_id, job_id, *details, **columns):
    return job(raw_id, *details, **columns).replace(str(raw_id), job_id, 1)


def last_import(centre):
    return centre.rows("imports")[-1]["id"]


@pytest.mark.parametrize("files", SETS)
def test_each_set_of_dumps_gives_its_totals_in_any_order(embedded, files):
    one, other = (TOGETHER / name for name in files.split())
    jobs = []
    for number, imports in enumerate(([[one], [other]], [[other], [one]], [[one, other]], [[other, one]])):
        centre = Centre(embedded.folder / str(number))
        for paths in imports:
            centre.run("import", *paths, "--timezone", "Europe/Paris")
        assert totals(centre) == SETS[files]
        assert centre.rows("import", one, other, "--timezone", "Europe/Paris")[0]["accepted"] == 0
        jobs.append(centre.rows("jobs"))
        centre.run("verify")
        centre.close()

    assert all(row["user"] and row["partition"] and not row["flags"] for row in jobs[0])
    assert jobs[1:] == jobs[:1] * 3


@pytest.mark.servers
def test_each_set_of_dumps_gives_its_totals_through_kafka(streaming):
    for number, (files, expected) in enumerate(SETS.items()):
        name = f"site{number}"
        for file in files.split()[:: 1 if number % 2 else -1]:
            streaming.run("import", TOGETHER / file, "--site", name, "--timezone", "Europe/Paris", "--force")
        assert totals(streaming, "--site", name) == expected
    streaming.run("verify")


def test_a_later_import_corrects_an_account_and_says_so_and_can_be_undone(centre):
    for first, second, number in (("astro", "bio", 1), ("bio", "astro", 2)):
        load(centre, job(number, START, 1, account=first))
        rehearsal = load(centre, job(number, START, 1, 2, account=second), options=["--dry-run"])
        told = load(centre, job(number, START, 1, 2, account=second)).stderr

        assert f"job {number}: account {first} is now {second}, CPU count 1 is now 2" in told
        assert rehearsal.stderr == told
    assert totals(centre) == [("astro", 1, 7200, 0), ("bio", 1, 7200, 0)]
    assert f"import {last_import(centre)}" in centre.run("explain", 2).stdout

    effects = centre.rows("void", "--import", last_import(centre), "--dry-run")
    assert [(row["project"], row["charged_hours"]) for row in effects] == [("astro", -2), ("bio", 1)]
    centre.run("void", "--import", last_import(centre), *WHY)
    assert totals(centre) == [("bio", 2, 10_800, 0)]
    centre.run("verify")


def test_the_first_dump_wins_again_when_it_is_imported_last(embedded):
    for account in ("astro", "bio", "astro"):
        load(embedded, job(1, START, 1, account=account))
        assert totals(embedded) == [(account, 1, 3600, 0)]


def test_two_files_of_one_import_that_disagree_are_flagged(embedded):
    load(embedded, job(1, START, 1, account="astro"), job(1, START, 1, account="bio"))
    assert embedded.rows("jobs")[0]["flags"] == ["its reports disagree on the account"]

    load(embedded, job(1, START, 1, account="astro"))
    assert [(row["project"], row["flags"]) for row in embedded.rows("jobs")] == [("astro", [])]


def test_a_probe_beats_a_file_which_still_fills_in_what_the_probe_lacks(embedded):
    embedded.apply(site())
    embedded.send(records=[record(1, START, 3600, origin=usage.ORIGIN_PROBE)])
    load(embedded, job(1, START, 5, 8, account="bio", partition="big"))

    assert totals(embedded) == [("astro", 1, 3600, 0)]
    assert embedded.rows("jobs")[0]["partition"] == "big"


def test_a_flag_for_what_one_report_lacks_goes_once_another_states_it(embedded):
    embedded.apply(site())
    doubts = {"flags": ["node-sizes-assumed", "partition-unknown", "odd"], "guesses": [usage.GUESS_SIZE]}
    embedded.send(records=[record(1, START, 3600, **doubts)])
    embedded.send(records=[record(1, START, 60, finished=False, partition="big")])

    assert embedded.rows("jobs")[0]["flags"] == ["odd"]


def test_a_job_stays_as_small_as_its_last_report_however_often_a_probe_sees_it_run(embedded):
    for seconds in (*range(60, 3600, 60), 3600):
        ended = {"finished": seconds == 3600, "state": "COMPLETED" if seconds == 3600 else "RUNNING"}
        embedded.send(records=[record(1, START, seconds, origin=usage.ORIGIN_PROBE, **ended)])

    [run] = embedded.books.store.runs_by_key("", 9)
    assert (run.record, run.reports) == (record(1, START, 3600, origin=usage.ORIGIN_PROBE), [])


def test_a_missing_month_of_a_long_job_is_flagged_and_not_charged_until_it_comes(centre):
    months = [at(f"2026-{month:02}-01T00:00") for month in (1, 2, 3, 4)]
    pieces = [job(1, a, (b - a) / 3600, submit=months[0]) for a, b in pairwise(months)]
    load(centre, pieces[2], pieces[0])

    hours = {row["month"]: row["cpu_seconds"] / 3600 for row in centre.rows("usage", "--by", "month")}
    assert hours == {"2026-01": 744, "2026-03": 744}
    assert centre.rows("jobs")[0]["flags"] == ["a part of its time is in no report"]
    backup = centre.folder / "gap.backup"
    centre.run("backup", backup)
    restored = Centre(centre.folder / "restored")
    restored.run("restore", backup)
    for books in (centre, restored):
        load(books, pieces[1])
        assert totals(books) == [("astro", 1, 90 * 86_400, 0)]
        assert books.rows("jobs")[0]["flags"] == []
    restored.close()


def test_a_start_that_moved_while_nodes_booted_is_no_earlier_piece(embedded):
    load(embedded, job(1, START, 1, state="RUNNING", submit=START - 60))
    load(embedded, job(1, START + 200, 2, submit=START - 60))

    assert totals(embedded) == [("astro", 1, 7200, 0)]


def test_requeued_runs_without_submit_each_join_their_own(embedded):
    rows = [
        job(1, START, 1, state="REQUEUED"),
        job(1, START + 3630, 1, state="REQUEUED", submit=START + 3600),
    ]
    rows.append(job(1, START + 7260, 1, submit=START + 7230))
    load(embedded, rows[0], rows[2])
    load(embedded, *rows, without=["Submit"])
    assert totals(embedded) == [("astro", 3, 10_800, 0)]

    load(embedded, rows[1])
    assert totals(embedded) == [("astro", 3, 10_800, 0)]
    assert [row["flags"] for row in embedded.rows("jobs")] == [[], [], []]


def test_a_dump_with_both_ids_links_those_that_had_one_each(embedded):
    row = task(2001, "2000_0", START, 1)
    load(embedded, row, without=["JobID", "Submit"])
    load(embedded, row, without=["JobIDRaw", "Cluster"])
    load(embedded, row, without=["Submit"])

    [run] = embedded.rows("jobs")
    assert (run["job_id"], run["key"], run["flags"]) == ("2000_0", f"local/alpha/2001/{START - 60}", [])
    assert totals(embedded) == [("astro", 1, 3600, 0)]


def test_decisions_on_a_job_hold_when_a_better_report_gives_it_another_key(centre):
    centre.apply(site(projects={"astro": {}, "bio": {}}))
    rows = [task(2001 + number, f"2000_{number}", START, 2**number) for number in range(3)]
    load(centre, *rows, without=["JobIDRaw"])
    old_key = min(row["key"] for row in centre.rows("jobs"))
    centre.run("refund", "--job", "2000_0", "--percent", 50, *WHY)
    centre.run("move", "--job", "2000_1", "--to-project", "bio", *WHY)
    centre.run("void", "--job", "2000_2", *WHY)
    before = centre.rows("balance")

    load(centre, *rows)
    assert centre.rows("balance") == before
    assert "Refund     50%" in centre.run("explain", old_key).stdout
    assert "already refunded" in centre.run("refund", "--job", "2000_0", "--percent", 50, *WHY).stdout

    centre.run("void", "--import", last_import(centre), *WHY)
    assert centre.rows("balance") == before
    assert old_key in [row["key"] for row in centre.rows("jobs")]
    centre.run("void", "--job", "2000_2", "--undo", *WHY)
    assert totals(centre) == [("astro", 2, 5 * 3600, 0), ("bio", 1, 7200, 0)]
    centre.run("verify")


def test_a_duplicate_that_was_voided_by_hand_does_not_take_the_job_with_it(embedded):
    row = task(2001, "2000_0", START, 1)
    load(embedded, row, without=["JobID"])
    load(embedded, row, without=["JobIDRaw"])
    embedded.run("void", "--job", 2001, *WHY)

    load(embedded, row)
    assert totals(embedded) == [("astro", 1, 3600, 0)]


def test_a_probe_mends_an_import_that_was_read_in_the_wrong_zone(embedded):
    embedded.apply(site())
    local = (
        "7|7|alpha|ann|astro|cpu|normal|COMPLETED|2026-03-10T08:59:00|2026-03-10T09:00:00|2026-03-10T10:00:00"
    )
    load(embedded, f"{local}|3600|cpu=1,node=1|n1")
    embedded.send(records=[record(7, START, 3600, origin=usage.ORIGIN_PROBE)])

    assert [row["key"] for row in embedded.rows("jobs")] == [f"north/alpha/7/{START - 60}"]
    assert totals(embedded) == [("astro", 1, 3600, 0)]


def in_local_times(row):
    return re.sub(r"\b1\d{9}\b", lambda time: f"{datetime.fromtimestamp(int(time[0]), UTC):%FT%T}", row)


def test_the_runs_of_a_periodic_job_stay_apart_whatever_their_dump_lacks(embedded):
    embedded.apply(site())
    starts = range(START, START + 24 * 3600, 3600)
    rows = [job(7, start, 0.1, submit=start - 3240) for start in starts]
    load(embedded, *map(in_local_times, rows[:-1]), without=["State"])
    probe = {"origin": usage.ORIGIN_PROBE, "submit_time": starts[-1] - 3240}
    embedded.send(records=[record(7, starts[-1], 360, **probe)])
    assert totals(embedded) == [("astro", 24, 24 * 360, 0)]

    load(embedded, *rows, without=["Submit", "Cluster"])
    assert totals(embedded) == [("astro", 24, 24 * 360, 0)]


def test_the_next_dump_of_a_periodic_job_is_not_taken_for_another_time_zone(embedded):
    for day in (0, 1):
        starts = range(START + day * 43_200, START + (day + 1) * 43_200, 3600)
        load(embedded, *(job(7, start, 0.1, submit=start - 3240, state="REQUEUED") for start in starts))

    assert totals(embedded) == [("astro", 24, 24 * 360, 0)]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("hours", [(0, 5), (5, 10), (15, 20)])
def test_a_feed_gives_the_time_that_a_piece_lacks(embedded, hours, order):
    feed = embedded.write(
        "APEL-individual-job-message: v0.3\nSite: HILL\nLocalJobId: 9\nLocalUserId: ann@hill.org\nVO: grid\n"
        f"WallDuration: 72000\nProcessors: 2\nStartTime: {START}\nEndTime: {START + 72_000}\n%%\n"
    )
    piece = job(9, START + hours[0] * 3600, hours[1] - hours[0], 2, submit=START - 60)
    for path in [feed, embedded.write(f"{HEADER}\n{piece}\n")][::order]:
        embedded.run("import", path)

    assert totals(embedded) == [("astro", 1, 144_000, 0)]


@pytest.mark.parametrize(("end", "start"), [(3015, 3013), (3599, 3600), (3540, 3600)])
@pytest.mark.parametrize("state", ["RUNNING", "COMPLETED"])
def test_windows_that_overlap_or_stop_just_before_the_hour_lose_no_time(embedded, state, end, start):
    first = job(1, START, end / 3600, state=state).replace("Unknown", str(START + end))
    load(embedded, first)
    load(embedded, job(1, START + start, 10 - start / 3600, submit=START - 60))

    assert totals(embedded) == [("astro", 1, 36_000, 0)]


def test_a_piece_without_state_does_not_end_a_job_that_a_probe_sees_running(embedded):
    embedded.apply(site())
    load(embedded, job(1, START, 1), without=["State"])
    running = {"origin": usage.ORIGIN_PROBE, "finished": False, "state": "RUNNING"}
    embedded.send(records=[record(1, START, 7200, **running)])

    assert totals(embedded) == [("astro", 1, 7200, 0)]


def test_a_piece_in_another_zone_or_cluster_is_refused_like_a_whole_dump(embedded):
    load(embedded, job(1, START, 20), job(2, START, 1))
    piece = job(1, START + 18_000, 5, submit=START - 60)
    no_submit = "JobID|Cluster|User|Start|End|AllocCPUS\n" + f"2|alpha|ann|{START}|{START + 3600}|1"

    for text, options, cause in (
        (in_local_times(f"{HEADER}\n{piece}"), ["--timezone", "Europe/Paris"], "1 h later"),
        (f"{HEADER}\n{piece}", ["--cluster", "Alpha"], "under cluster alpha, not Alpha"),
        (in_local_times(no_submit), ["--timezone", "Europe/Paris"], "1 h later"),
    ):
        assert cause in embedded.run("import", embedded.write(f"{text}\n"), *options, status=1).stderr


def test_a_later_import_that_loses_by_its_earlier_end_is_flagged(embedded):
    load(embedded, job(1, START, 20))
    assert "1 run charged and flagged" in load(embedded, job(1, START, 5, account="bio")).stderr
    assert embedded.rows("jobs")[0]["flags"] == ["its reports disagree on the account"]
    assert totals(embedded) == [("astro", 1, 72_000, 0)]

    load(embedded, job(1, START, 20, account="bio"))
    assert [(row["project"], row["flags"]) for row in embedded.rows("jobs")] == [("bio", [])]


def test_a_uid_replaces_no_login(embedded):
    load(embedded, job(1, START, 1))
    load(embedded, job(1, START, 1, user="5001"), without=["Cluster"])

    assert [row["user"] for row in embedded.rows("jobs")] == ["ann"]


def test_a_dump_without_raw_ids_corrects_the_user_of_a_task(embedded):
    load(embedded, task(2001, "2000_0", START, 1))
    load(embedded, task(2001, "2000_0", START, 1, user="bo"), without=["JobIDRaw"])

    assert [row["user"] for row in embedded.rows("jobs")] == ["bo"]


def test_a_job_of_an_unnamed_cluster_is_not_swallowed_by_a_longer_namesake(embedded):
    load(embedded, job(8, START, 20), job(9, START, 20))
    others = job(8, START + 3607, 1, 2), job(9, START + 3607, 1, account="bio")
    load(embedded, *others, without=["Cluster", "Submit"])

    assert totals(embedded) == [("astro", 3, 42 * 3600, 0), ("bio", 1, 3600, 0)]


def test_a_month_is_not_complete_because_one_long_job_reaches_past_it(embedded):
    days = [job(day, f"2026-03-{day:02}T08:00", 1) for day in range(1, 19)]
    load(embedded, *days, job(99, "2026-03-18T08:00", 15 * 24))
    assert "local/alpha stop on 2026-03-18" in embedded.run("close", "2026-03", status=1).output

    load(embedded, job(100, "2026-03-30T08:00", 1))
    embedded.run("close", "2026-03")


def test_two_clusters_and_two_sites_may_run_jobs_that_look_alike(embedded):
    places = [("north", "alpha"), ("north", "beta"), ("south", "alpha")]
    embedded.send(records=[record(1, START, 3600, site=name, cluster=cluster) for name, cluster in places])

    assert totals(embedded) == [("astro", 3, 10_800, 0)]


def test_an_erased_login_does_not_come_back_through_a_dump_without_users(embedded):
    embedded.apply(site())
    nameless = record(1, START, 3600, user="", name="annika's run", group="annika", qos="high")
    embedded.send(records=[record(1, START, 3600, user="annika"), nameless])
    embedded.run("person", "erase", "annika", *WHY)
    embedded.send(records=[nameless])

    [run] = embedded.books.store.runs_by_key("", 9)
    assert b"annika" not in run.SerializeToString()
    assert run.record.qos == "high"


def test_a_job_dated_in_the_future_is_flagged(centre):
    told = load(centre, job(1, "2099-01-01T00:00", 1), job(2, START, 1)).stderr

    assert "1 run charged and flagged" in told
    assert [row["job_id"] for row in centre.rows("jobs", "--flagged")] == ["1"]


def three_namings(number):
    """One array task, as a dump without JobIDRaw, one without Submit, and a probe report it."""
    ids = {"job_id": f"9_{number}"}
    return [
        record(number, START, 3600, **ids, local_id=f"9_{number}", guesses=[usage.GUESS_RAW_ID]),
        record(number, START, 3600, **ids, submit_time=START, guesses=[usage.GUESS_SUBMIT_TIME]),
        record(number, START, 3600, **ids, origin=usage.ORIGIN_PROBE),
    ]


def take_in(books, *records):
    stages.take_in(books, usage.UsageBatch(format_version=1, records=records))


def test_writers_that_store_one_job_under_three_keys_at_once_leave_one_run(centre):
    jobs = [three_namings(number) for number in range(100, 160)]

    def write(naming):
        for first in range(0, len(jobs), 20):
            take_in(centre.books, *(reports[naming] for reports in jobs[first : first + 20]))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))

    assert totals(centre) == [("astro", 60, 60 * 3600, 0)]
    centre.run("verify")


class Meddling:
    """A store before whose `nth` write of runs or totals something happens."""

    def __init__(self, store, nth, event):
        self._store, self._left, self._event = store, nth, event

    def __getattr__(self, name):
        if name in ("put_runs", "settle"):
            self._left -= 1
            if self._left == -1:
                self._event()
        return getattr(self._store, name)


@pytest.mark.servers
@pytest.mark.parametrize("event", ["crash", "rival"])
def test_a_join_survives_a_crash_or_a_rival_before_each_of_its_writes(streaming, event):
    """SQLite joins in one transaction, so only OpenSearch can be caught in between."""
    for nth in range(3):
        first, second, third = three_namings(100 + nth)
        take_in(streaming.books, first)

        def meddle(third=third):
            if event == "crash":
                raise SystemError
            take_in(streaming.books, third)

        books = open_books(Meddling(streaming.books.store, nth, meddle))
        if event == "crash":
            with pytest.raises(SystemError):
                take_in(books, second)
        take_in(books, second)

        assert totals(streaming) == [("astro", nth + 1, (nth + 1) * 3600, 0)]
    streaming.run("verify")
