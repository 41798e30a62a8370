"""A centre's head writes the yearly report, for the centre and for one funder."""

import pytest
from bs4 import BeautifulSoup
from openpyxl import load_workbook

from tests.api.rig import as_person
from tests.centre import HEADER, at, grant, job, set_clock, site
from tests.exchange.federation.conftest import grid  # noqa: F401

MARKUP, FORMULA = "<img src=x onerror=alert(1)>気候", "=1+1"
PROJECTS = {
    "astro": {
        "title": MARKUP,
        "group": "stars",
        "labels": {"funder": "ERC", "field": FORMULA},
        "members": ["ann"],
    },
    "idle": {"group": "stars", "labels": {"funder": "ERC"}},
    "mover": {
        "group": "cells",
        "labels": {"funder": "NSF", "field": "Biology"},
        "history": [{"to": "2025-06-30", "group": "stars", "labels": {"funder": "ERC"}}],
    },
}
SITE = site(
    title="North Centre",
    categories={"CPU": {"unit": "h.cpu"}, "GPU": {"unit": "h.gpu"}},
    rules=[{"name": "all", "charge": {"CPU": {"cpus": 1}, "GPU": {"gpus": 1}}}],
    groups={"stars": {"administrators": ["grace"]}, "cells": {}},
    projects=PROJECTS,
    grants=[
        grant("two-years", 1000, "2024-01-01", "2025-12-31"),
        grant("gpus", 50, "2025-01-01", "2025-12-31", category="GPU"),
        grant("unused", 300, "2025-02-01", "2025-12-31", "idle"),
        grant("spring", 200, "2025-01-01", "2025-12-31", "mover"),
        grant("autumn", 400, "2025-09-01", "2026-08-31", "mover"),
        grant("next-year", 7000),
    ],
)
YEAR = ("--from", "2025-01-01", "--to", "2025-12-31")


def populate(centre):
    set_clock(at("2026-02-01T00:00"))
    centre.apply(SITE)
    centre.load(
        job(1, "2024-12-31T20:00", 10, 10),  # 40 hours fall in 2024, and 60 in 2025.
        job(2, "2025-03-01T00:00", 10, 4, gpus=2),
        job(3, "2025-03-02T00:00", 5, 2, user="maximilian", account="mover"),
        job(4, "2025-10-02T00:00", 10, 7, user="maximilian", account="mover"),
        job(5, "2025-10-03T00:00", 1, 5, user="maximilian", account="mover"),
        job(6, "2026-01-05T00:00", 1, 900),
        job(7, "2024-05-05T00:00", 0, 1),
    )
    centre.run("refund", "--job", 5, "--reason", "a broken node")
    return centre


class Report:
    def __init__(self, centre, *options, year=2025, **how):
        path = centre.folder / "report.html"
        self.result = centre.run("report", year, "--file", path, *options, **how)
        self.page = BeautifulSoup(path.read_text(), "html.parser")
        self.book = load_workbook(path.with_suffix(".xlsx"))
        self.summary = {name: value for name, value, _ in self.rows("Summary")}

    def rows(self, sheet, *columns):
        header, *rows = self.book[sheet].values
        return [tuple(row[header.index(name)] for name in columns or header) for row in rows]

    def tile(self, label):
        return self.page.find("dt", string=label).find_next("dd").text

    @property
    def all_text(self):
        return str(self.page) + str([list(sheet.values) for sheet in self.book])


def test_the_centres_figures_are_those_of_the_commands(centre):
    report = Report(populate(centre))
    assert report.rows("Awarded and used") == [
        ("CPU", "h.cpu", 960, 900, 180, pytest.approx(100 * 180 / 1860), 5),
        ("GPU", "h.gpu", 0, 50, 20, 40, 0),
    ]
    assert sorted(report.rows("Awards by project", "Project", "Category", "Awarded", "Used")) == [
        (row["project"], row["category"], row["granted_hours"], row["charged_hours"] - row["refunded_hours"])
        for row in centre.rows("statement", *YEAR)
    ]
    assert report.rows("Awards by group", "Group", "Category", "Awarded", "Used") == [
        *(("stars", "CPU", 500, 110), ("cells", "CPU", 400, 70), ("stars", "GPU", 50, 20))
    ]
    assert report.rows("Activity by group", "Group", "Active users", "Jobs", "CPU hours") == [
        (row["group"], row["active_users"], row["runs"], row["cpu_seconds"] / 3600)
        for row in centre.rows("usage", "--by", "group", "--measure", "users", "--sort=-cpu", *YEAR)
    ]
    assert [use for (use,) in report.rows("Use by month", "CPU (h.cpu)")][:4] == [60, None, 50, None]
    assert ("Jobs", 5, 1) in report.rows("Summary")
    assert [report.tile(name) for name in ("Active projects", "Active users", "CPU hours allocated")] == [
        "2",
        "2",
        "185",
    ]
    assert "maximilian" not in report.all_text


def test_a_funder_gets_its_own_days_and_its_unused_awards(embedded):
    report = Report(populate(embedded), "--funder", "ERC")
    assert report.page.select_one(".subject").text == "Funder ERC"
    assert report.rows("Awards by project", "Project", "Brought forward", "Awarded", "Used")[:3] == [
        *(("astro", 960, 0, 100), ("mover", 0, 200, 10), ("idle", 0, 300, 0))
    ]
    assert "NSF" not in report.all_text
    mistyped = Report(embedded, "--funder", "ERC", "--funder", "NFS")
    assert "funder NFS has no usage" in mistyped.result.stderr
    assert Report(embedded, "--group", "cells").rows("Awarded and used")[0][2:5] == (190, 400, 70)


def test_members_and_administrators_get_only_what_they_may_see(embedded):
    populate(embedded).serve()
    ann, grace = as_person(embedded, "ann"), as_person(embedded, "grace")
    report = Report(embedded, **ann)
    assert report.page.select_one(".subject").text == "All projects, as far as ann may see"
    assert not [name for name in ("mover", "cells", "NSF") if name in report.all_text]
    embedded.run("report", 2025, "--project", "mover", status=1, **ann)
    report = Report(embedded, **grace)
    assert ("mover", None, 10) in report.rows("Awards by project", "Project", "Awarded", "Used")
    assert report.rows("Awarded and used")[0][2:6] == (None, None, 110, None)
    assert not [name for name in ("cells", "NSF") if name in report.all_text]


def test_what_is_unknown_is_not_zero_until_it_is_measured(embedded):
    report = Report(populate(embedded))
    for name in ("CPU utilisation (%)", "CPU efficiency (%)", "Energy (kWh)", "CO₂e (kg)"):
        assert (report.summary[name], report.tile(name)) == (None, "not known")
    assert "export TotalCPU" in report.result.stderr
    assert "export TotalCPU" not in report.all_text
    embedded.apply(SITE | {"energy": [{"pue": 1.5, "co2e_grams_per_kwh": 100}]})
    measured = f"{job(8, '2025-11-01T00:00', 10, 4)}|10:00:00|{20 * 3_600_000}|NODE"
    columns = f"{HEADER}|TotalCPU|ConsumedEnergyRaw|Exclusive"
    embedded.run("import", embedded.write(f"{columns}\n{measured}\n", ".sacct"))
    report = Report(embedded)
    assert [report.summary[name] for name in ("CPU efficiency (%)", "Energy (kWh)", "CO₂e (kg)")] == [
        25,
        20,
        3,
    ]
    assert "The energy covers only 1 of 6 runs." in report.page.text


def test_users_text_stays_text_and_the_document_needs_no_other_file(embedded):
    populate(embedded).load(job(9, "2025-05-05T00:00", 1, account="odd\uffffname"))
    report = Report(embedded)
    cells = [cell for sheet in report.book for row in sheet.rows for cell in row]
    assert {MARKUP, FORMULA} <= {cell.value for cell in cells} & {
        cell.text for cell in report.page.select("td")
    }
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert not report.page.select("script, img, link, iframe, [src], [href]")
    assert "url(" not in report.page.style.text
    assert len(report.page.select("figure svg")) >= 4


def test_storage_is_in_its_own_unit(embedded):
    populate(embedded).run(
        "import", embedded.write("date,project,filesystem,tib\n2025-04-01,astro,work,73\n", ".csv")
    )
    category, unit, *_, used, _, _ = Report(embedded).rows("Awarded and used")[-1]
    assert (category, unit, used) == ("STORAGE", "TiB-months", pytest.approx(73 * 7 * 24 / 730))


def test_files_are_named_after_their_subject_and_mistakes_write_none(embedded, tmp_path, monkeypatch):
    populate(embedded)
    (folder := tmp_path / "out").mkdir()
    monkeypatch.chdir(folder)
    assert "ERC" in embedded.run("report", 2025, "--funder", "ERCC", status=1).stderr.partition("ERCC")[2]
    assert "no usage and no award in 2019" in embedded.run("report", 2019, status=1).stderr
    assert "no folder" in embedded.run("report", 2025, "--file", "lost/a.html", status=1).stderr
    for wrong in (["25"], ["2025", "--file", "a.xlsx"]):
        embedded.run("report", *wrong, status=2)
    embedded.run("report", 2025, "--label", "Funder=ERC", "--project", "idle")
    assert sorted(path.name for path in folder.iterdir()) == [
        "report-2025-idle-ERC.html",
        "report-2025-idle-ERC.xlsx",
    ]


def test_peers_count_and_a_report_without_one_says_so(grid):  # noqa: F811
    north = populate(grid.bare("north"))
    south = grid.centre("south", grants=[grant("far", 30, "2025-01-01", "2025-12-31", "abroad")])
    south.load(job(1, "2025-03-01T00:00", 2, 4), job(2, "2025-03-01T00:00", 3, account="abroad"))
    grid.link(north, "south", south)
    report = Report(north)
    assert report.rows("Awarded and used")[0][3:5] == (900 + 30, 180 + 8 + 3)
    assert report.page.select_one(".centre").text == "North Centre, south"
    grid.stop(south)
    assert "no full answer from south" in Report(north, status=1).page.select_one(".caution").text
    assert Report(north, "--local").rows("Awarded and used")[0][3:5] == (900, 180)
