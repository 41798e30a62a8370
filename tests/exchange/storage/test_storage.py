"""Stored data is charged from readings, through the same books as jobs."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from decimal import Decimal

import pytest

from gridtally.ledger.intake.stages import take_in
from gridtally.ledger.scope import Scope
from gridtally_probe.storage.records import reading_record
from gridtally_probe.wire.usage_pb2 import SCHEDULER_SLURM, UsageBatch
from tests.api.rig import token
from tests.centre import Centre, at, grant, job, set_clock, site
from tests.exchange.federation.rig import Grid
from tests.web.portal import Portal

DAY = 86_400
TITLES = "date,project,filesystem,tib"


def load(centre, *rows, options=(), status=0):
    return centre.rows("import", centre.write("\n".join([TITLES, *rows]), ".csv"), *options, status=status)[0]


def tib_days(centre, by="project"):
    rows = centre.rows("usage", "--by", f"{by},category")
    return {row[by]: row["charged_seconds"] / DAY for row in rows if row["category"] == "STORAGE"}


def test_readings_hold_until_the_next_and_are_corrected_and_undone(centre):
    centre.apply(site())
    later = ["2026-02-02,astro,scratch,20", "2026-02-04,astro,scratch,0", "2026-01-10,bio,work,0.5"]
    load(centre, *later)
    first = load(centre, "2026-01-29,astro,scratch,10")
    assert (first["read"], first["accepted"]) == (1, 1)
    assert tib_days(centre, "month") == {"2026-01": 30 + 3.5, "2026-02": 10 + 40}
    assert load(centre, *later)["repeated"] == 3

    correction = load(centre, "2026-01-29,astro,/Scratch,1", "2026-02-02,astro,scratch,0")
    assert correction["corrected"] == 2
    assert tib_days(centre) == {"astro": 4, "bio": 3.5}
    centre.run("void", "--import", correction["import_id"], "--reason", "wrong column")
    assert tib_days(centre) == {"astro": 80, "bio": 3.5}
    centre.run("void", "--import", first["import_id"], "--reason", "another project's")
    assert tib_days(centre) == {"astro": 40, "bio": 3.5}
    centre.run("verify")


def test_a_reading_is_no_run(centre):
    set_clock(at("2026-01-20T12:00"))
    centre.apply(site(grants=[grant("cpu", 100), grant("disk", 9000, category="STORAGE", project="bio")]))
    centre.load(job(1, "2026-01-05T10:00", 2, 4))
    reports = [
        ["jobs"],
        ["usage", "--by", "project,user,cluster,day"],
        ["fairshare"],
        ["refund", "--from", "2026-01-05", "--to", "2026-01-06", "--reason", "outage", "--dry-run"],
    ]

    def seen():
        profiles = centre.books.store.profiles(Scope())
        texts = [centre.run(*report).stdout for report in reports]
        return texts, profiles, centre.run("export", "apel-summary", "--month", "2026-01").stdout

    before = seen()
    load(centre, "2026-01-05,astro,scratch,10", "2026-01-05,bio,scratch,10")
    assert seen() == before
    [row] = centre.rows("usage", "--by", "category", "--category", "STORAGE")
    assert (row["runs"], row["cpu_seconds"], row["charged_seconds"]) == (0, 0, 140 * DAY)


def test_each_day_is_charged_when_it_begins_in_the_sites_zone(centre):
    set_clock(at("2026-03-28T22:30"))
    grants = [grant("disk", "1 TiB-month", category="STORAGE")]
    centre.apply(site(timezone="Europe/Paris", grants=grants, alerts={"thresholds": [100]}))
    days = {date(2026, 3, 28): 10, date(2026, 4, 20): 5}
    records = [reading_record("north", "astro", "scratch", day, Decimal(tib)) for day, tib in days.items()]
    take_in(centre.books, UsageBatch(format_version=2, records=records))  # A worker would keep the real time.
    assert (centre.balance(category="STORAGE")["used_hours"], centre.thresholds()) == (240, [])
    assert (
        "2026-03-29 to 2026-03-31: each day is charged when" in centre.run("explain", "astro:2026-03").stdout
    )
    set_clock(at("2026-03-28T23:00"))
    assert centre.balance(category="STORAGE")["used_hours"] == 240 + 230  # The clocks go forward.
    set_clock(at("2026-04-19T12:00"))
    assert (centre.balance(category="STORAGE")["used_hours"], centre.thresholds()) == (7 * 240 - 10, [100])
    assert "100% of its 1.00 TiB-months of STORAGE on 2026-03-31" in centre.run("alerts").stdout
    set_clock(at("2026-11-01T12:00"))
    assert centre.balance(category="STORAGE")["used_hours"] == 7 * 240 - 10 + 7 * 120
    centre.run("verify")


def test_a_gap_is_shown_and_keeps_its_months_from_closing(embedded):
    set_clock(at("2026-05-02T12:00"))
    embedded.apply(site())
    rows = ["2026-01-20,astro,scratch,10", "2026-03-03,astro,scratch,0", "2026-01-28,bio,scratch,0"]
    gap = "astro has no reading on scratch at north from 2026-01-27 to 2026-03-02"
    assert gap in embedded.run("import", embedded.write("\n".join([TITLES, *rows]))).stderr
    assert [
        (row["from"], row["to"], row["tib"]) for row in embedded.rows("storage", "--project", "astro")
    ] == [
        ("2026-01-20", "2026-01-26", 10),
        ("2026-01-27", "2026-03-02", None),
        ("2026-03-03", "2026-03-09", 0),
    ]
    assert "2026-01-27 to 2026-01-31: not charged" in embedded.run("explain", "astro:2026-01").stdout
    assert "from 2026-01-27 to 2026-01-31" in embedded.run("close", "2026-01", status=1).stderr
    load(embedded, "2026-01-25,astro,scratch,10")
    embedded.run("close", "2026-01")
    assert "from 2026-02-01 to 2026-02-28" in embedded.run("close", "2026-02", status=1).stderr
    load(embedded, "2026-02-01,astro,scratch,0")
    assert embedded.rows("storage", "--gaps") == []
    embedded.run("close", "2026-02")


def test_a_year_is_twelve_tib_months_at_the_price_of_its_rule(embedded):
    set_clock(at("2027-01-05T12:00"))
    categories = {
        "CPU": {},
        "STORAGE": {"prices": [{"per_tib_month": 8}]},
        "TAPE": {"prices": [{"per_tib_month": 1}]},
    }
    terms = site(
        currency="EUR", categories=categories, grants=[grant("disk", "150 TiB-months", category="STORAGE")]
    )
    embedded.apply(terms | {"categories": {name: categories[name] for name in ("CPU", "STORAGE")}})
    weeks = [date(2026, 1, 1) + timedelta(days) for days in range(0, 365, 7)]
    load(embedded, *(f"{day},astro,{name},10" for day in weeks for name in ("work", "archive1")))
    rules = [
        {"name": "trial", "filesystem": "/archive*", "category": "TAPE", "weight": 0, "to": "2026-01-10"},
        {"name": "tape", "filesystem": "archive*", "category": "TAPE", "weight": 0.5},
    ]
    embedded.apply(terms | {"storage": rules})
    table = embedded.run("balance", "--at", "2026-12-31", "--category", "STORAGE").stdout
    assert "150.00 TiB-mo  120.00 TiB-mo" in table
    assert "150.00 TiB-mo" in embedded.run("grant", "list").stdout
    year = ["--from", "2026-01-01", "--to", "2026-12-31", "--category", "storage"]
    assert "120.00 TiB-mo" in embedded.run("statement", *year).stdout
    assert embedded.run("usage", *year).stdout.count("TiB-mo") == 2
    summary = embedded.run("-s", "--project", "astro", "--at", "2026-12-31", program="idracct").stdout
    assert re.search(r"STORAGE .* 150 TiB-mo +120.00 ", summary)
    amounts = {row["category"]: row["amount"] for row in embedded.rows("invoice", "2026-01")}
    assert amounts == {"STORAGE": round(10 * 31 * 24 / 730 * 8, 2), "TAPE": round(5 * 21 * 24 / 730, 2)}
    explained = embedded.run("explain", "astro:2026-01").stdout
    assert "2026-01-11 to 2026-01-31: 10 TiB x 0.5 x 504 h = 2520.00 TiB-h of TAPE, by rule tape" in explained
    assert "7440.00 TiB-h = 10.19 TiB-months of STORAGE" in explained


def test_order_repeats_and_concurrency_change_nothing(centre):
    dice = random.Random(1)
    sizes = {date(2026, 1, 20) + timedelta(days): dice.randrange(5) for days in dice.sample(range(50), 9)}
    expected = {}
    for day in sorted(sizes):
        expected |= {str(day + timedelta(later)): sizes[day] for later in range(7)}
    batches = []
    for day, size in sizes.items():
        for observed, tib in ((1, size + 1), (2, size), (2, size)):
            record = reading_record("north", "astro", "work", day, Decimal(tib))
            record.observed_time = observed
            batches.append(UsageBatch(format_version=2, records=[record]))
    dice.shuffle(batches)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda batch: take_in(centre.books, batch), batches))
    assert tib_days(centre, "day") == {day: size for day, size in expected.items() if size}


def test_restored_books_go_on_charging(embedded, tmp_path):
    set_clock(at("2026-01-30T12:00"))
    load(embedded, "2026-01-29,astro,scratch,10")
    embedded.run("backup", tmp_path / "books.tar")
    restored = Centre(tmp_path / "restored")
    restored.run("restore", tmp_path / "books.tar")
    assert tib_days(restored) == {"astro": 20}
    set_clock(at("2026-02-02T12:00"))
    assert tib_days(restored) == {"astro": 50}
    restored.close()


def test_the_same_readings_under_another_site_are_refused_and_others_are_not(embedded):
    load(embedded, "2026-01-29,astro,scratch,10", options=["--site", "north"])
    path = embedded.write(f"{TITLES}\n2026-01-29,astro,scratch,10")
    assert "under site north, not south" in embedded.run("import", path, "--site", "south", status=1).stderr
    load(embedded, "2026-01-29,astro,scratch,1", options=["--site", "south"])
    assert tib_days(embedded, "site") == {"north": 70, "south": 7}


def test_a_spreadsheets_file_is_read_and_a_dry_run_changes_nothing(embedded):
    path = embedded.write("Disk use;;;\r\nProject;File system;TiB;Date\r\nastro;scratch;1,5;13.01.2026\r\n")
    assert embedded.rows("import", path, "--dry-run")[0]["accepted"] == 1
    assert tib_days(embedded) == {}
    embedded.run("import", path)
    assert tib_days(embedded) == {"astro": 10.5}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2026-01-02,astro,scratch,-1", ":3: tib: -1 is not between"),
        ("2026-01-02,astro,scratch,", ":3: tib: a value is required"),
        ("2026-01-02,astro,scratch,2 TB", ":3: tib: '2 TB' is not a number"),
        ("2026-01-02,astro,scratch,85%", ":3: tib: '85%' is not a number in this column's unit"),
        ("2026-01-02,astro,scratch,2 TiB-months", ":3: tib: '2 TiB-months' is not a number in"),
        (
            "2026-01-02,Astro,scratch,2",
            ":3: project: 'Astro' differs only in case or punctuation from 'astro'",
        ),
        ("01/02/2026,astro,scratch,2", "give --date-order"),
        ("2026-01-01,astro,scratch,2", ":3: line 2 gives another size"),
    ],
)
def test_a_wrong_row_refuses_its_file(embedded, row, cause):
    path = embedded.write(f"{TITLES}\n2026-01-01,astro,scratch,1\n{row}\n")
    assert cause in embedded.run("import", path, status=1).stderr
    assert tib_days(embedded) == {}


def test_a_member_sees_the_storage_of_their_own_projects_only(embedded):
    embedded.apply(site(projects={"astro": {"leaders": ["ann"]}, "bio": {"members": ["bo"]}}))
    load(embedded, "2026-01-05,astro,scratch,10", "2026-01-05,bio,scratch,10")
    embedded.serve()
    leader = {"GRIDTALLY_TOKEN": token(embedded, "leader", "--login", "ann")}
    assert {row["project"] for row in embedded.rows("storage", env=leader)} == {"astro"}
    embedded.run("explain", "astro:2026-01", env=leader)
    embedded.run("explain", "bio:2026-01", env=leader, status=1)


def test_data_is_not_charged_again_under_another_name_of_its_project(embedded):
    set_clock(at("2026-03-20T12:00"))
    embedded.apply(site(projects={"astro": {"aliases": [{"name": "1001"}, {"name": "1002"}]}}))
    load(embedded, "2026-03-01,1001,work,10")
    for name in ("astro", "Astro", "astro@cpu", "1002"):
        path = embedded.write(f"{TITLES}\n2026-03-03,{name},work,9")
        assert "Write 1001 to correct those" in embedded.run("import", path, status=1).stderr
    assert tib_days(embedded) == {"astro": 70}

    embedded.run("import", path, "--force")
    assert (
        "if 1002 is the same data, give 1001 a reading of 0 on 2026-03-03"
        in embedded.run("import", path).stderr
    )
    load(embedded, "2026-03-03,1001,work,0")
    assert tib_days(embedded) == {"astro": 20 + 63}


def probe(centre, name, day, tib):
    record = reading_record("north", name, "work", date.fromisoformat(day), Decimal(tib))
    centre.send(records=[record])


ALIASES = {"astro": {"aliases": [{"name": "1001"}, {"name": "1002"}]}}


@pytest.mark.parametrize(
    ("first_day", "probe_first", "expected"),
    [("2026-04-01", False, 20 + 7), ("2026-04-01", True, 20 + 7), ("2026-03-30", False, 7)],
)
def test_a_probe_takes_over_from_readings_under_another_name(centre, first_day, probe_first, expected):
    centre.apply(site(projects=ALIASES))
    steps = [
        lambda: load(centre, "2026-03-30,astro,work,10", options=["--force"]),
        lambda: probe(centre, "1001", first_day, 1),
    ]
    for step in steps[:: -1 if probe_first else 1] * 2:
        step()
    assert tib_days(centre) == {"astro": expected}
    assert "a probe reads this data as 1001" in " ".join(
        centre.run("explain", "astro:2026-04").stdout.split()
    )
    centre.run("verify")


@pytest.mark.parametrize(("imported", "probed"), [("stars", "astro_fs"), ("2001", "1001")])
def test_a_probe_takes_over_from_any_alias_of_about_its_size(embedded, imported, probed):
    embedded.apply(site(projects={"astro": {"aliases": [{"name": imported}, {"name": probed}]}}))
    load(embedded, f"2026-03-30,{imported},work,100")
    probe(embedded, probed, "2026-04-01", 103)
    assert tib_days(embedded) == {"astro": 2 * 100 + 7 * 103}

    probe(embedded, probed, "2026-04-20", 103)
    for day, tib in (("2026-04-05", 100), ("2026-04-05", 120), ("2026-04-22", 100)):
        path = embedded.write(f"{TITLES}\n{day},{imported},work,{tib}")
        assert f"Write {probed} to correct" in embedded.run("import", path, status=1).stderr


def test_a_later_fileset_is_charged_though_it_has_the_size_of_the_probes(embedded):
    embedded.apply(site(projects=ALIASES))
    for day in ("2026-03-01", "2026-03-03"):
        probe(embedded, "1001", day, 10)
    load(embedded, "2026-03-03,1002,work,10", options=["--force"])
    assert tib_days(embedded) == {"astro": 9 * 10 + 7 * 10}


def test_a_probe_ends_no_second_fileset(embedded):
    embedded.apply(site(projects=ALIASES))
    load(embedded, "2026-03-01,1001,work,10", "2026-03-01,1002,work,100")
    probe(embedded, "1001", "2026-03-03", 1)
    assert tib_days(embedded) == {"astro": 20 + 7 + 700}
    probe(embedded, "1002", "2026-03-03", 2)
    probe(embedded, "1001", "2026-03-04", 1)
    assert tib_days(embedded) == {"astro": 20 + 8 + 200 + 14}


def test_a_fileset_with_another_id_than_the_probes_goes_on(centre):
    centre.apply(site(projects=ALIASES))
    load(centre, "2026-03-01,1002,work,100")
    for day in ("2026-03-03", "2026-03-04"):
        probe(centre, "1001", day, 1)
    assert tib_days(centre) == {"astro": 700 + 8}
    load(centre, "2026-03-08,1002,work,50")
    assert tib_days(centre) == {"astro": 700 + 350 + 8}


@pytest.mark.parametrize(("tib", "ended"), [(11, 10), (90, 100), (110, 110)])
def test_a_probe_takes_over_only_from_the_names_whose_size_it_reads(embedded, tib, ended):
    embedded.apply(site(projects={"astro": {"aliases": [{"name": "1001"}, {"name": "images"}]}}))
    load(embedded, "2026-03-27,astro,work,10", "2026-03-27,images,work,100")
    for day in ("2026-03-29", "2026-03-29", "2026-03-30", "2026-04-01", "2026-04-02"):
        probe(embedded, "1001", day, tib)
    assert tib_days(embedded) == {"astro": 7 * 110 - 5 * ended + 11 * tib}
    if ended == 10:
        load(embedded, "2026-04-03,images,work,200")
        probe(embedded, "1001", "2026-04-03", tib)
        assert tib_days(embedded) == {"astro": 20 + 700 + 1400 + 12 * tib}


@pytest.mark.parametrize("options", [[], ["--force"]])
def test_readings_that_a_probe_would_pass_for_its_own_are_refused(embedded, options):
    embedded.apply(site(projects=ALIASES))
    load(embedded, "2026-03-01,astro,work,100")
    for day in ("2026-03-07", "2026-03-08", "2026-03-09"):
        probe(embedded, "1001", day, 1)
    path = embedded.write(f"{TITLES}\n2026-03-08,astro,work,100")
    assert "such as work-astro" in embedded.run("import", path, *options, status=1).stderr

    load(embedded, "2026-03-07,astro,work-astro,100", "2026-03-08,1001,work,2")
    assert tib_days(embedded) == {"astro": 600 + 700 + 1 + 2 + 7}


def test_a_job_with_the_key_of_a_month_of_storage_is_set_aside(embedded):
    embedded.apply(site())
    probe(embedded, "astro", "2026-03-03", 1)
    crafted = reading_record("north", "astro", "work", date(2026, 3, 3), Decimal(1))
    crafted.ClearField("readings")
    crafted.scheduler, crafted.user, crafted.finished = SCHEDULER_SLURM, "ann", True
    crafted.attempts[0].wall_seconds, crafted.attempts[0].allocated.cpus = 3600, 1
    assert take_in(embedded.books, UsageBatch(format_version=2, records=[crafted])).set_aside == 1
    assert embedded.load(job(1, "2026-03-01T00:00", 1, cluster="storage"))["accepted"] == 1
    assert tib_days(embedded) == {"astro": 7}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["2026-03-02,astro.,work,1"], "'astro.' is probably astro"),
        (["2026-03-02,**Astro**,home,1"], "is probably astro"),
        (["2026-03-02,bio,work.,1"], "'work.' is probably work"),
        (
            ["2026-03-02,geo,work,1", "2026-03-03,geo.,work,1"],
            ":3: project: 'geo.' differs only in case or punct",
        ),
    ],
)
def test_stray_punctuation_makes_no_second_project_or_file_system(embedded, rows, cause):
    embedded.apply(site(projects={"astro": {}}))
    load(embedded, "2026-03-01,bio,work,1")
    assert cause in embedded.run("import", embedded.write("\n".join([TITLES, *rows])), status=1).stderr
    assert tib_days(embedded) == {"bio": 7}


def test_a_reading_from_the_future_is_pointed_out(embedded):
    path = embedded.write(f"{TITLES}\n2096-03-03,astro,work,9")
    assert "2096-03-03 is still to come" in embedded.run("import", path).stderr


def test_the_overview_charts_storage_in_tib_months(embedded):
    embedded.apply(site())
    load(embedded, "2026-01-05,astro,scratch,73", "2026-01-10,astro,scratch,0")
    page = Portal(embedded).visitor("operator").open("/?from=2026-01-01&to=2026-01-31").text
    assert "12.00 TiB-months, 2026-01-01" in page
    assert "TiB-months a day" in page


def test_two_centres_draw_on_one_grant_of_storage(tmp_path):
    set_clock(at("2026-03-02T12:00"))
    grid = Grid(tmp_path)
    with grid.ending:
        grants = [grant("disk", "100 TiB-months", category="STORAGE")]
        north = grid.centre("north", job(1, "2026-03-01T00:00", 1), grants=grants)
        south = grid.centre("south", grants=grants, timezone="Asia/Tokyo")
        grid.link(north, "south", south)
        load(north, "2026-03-01,astro,scratch,73")
        load(south, "2026-03-01,astro,scratch,146")
        set_clock(at("2026-03-05T12:00"))
        assert north.balance("2026-03-05", category="STORAGE")["used_hours"] == 36 * 730
        table = north.run("balance", "--category", "STORAGE").stdout
        assert re.search(r"north +12.00 TiB-mo.*\n.*south +24.00 TiB-mo", table)
        assert [(row["runs"], row["cpu_seconds"]) for row in north.rows("usage")] == [(1, 3600)]
