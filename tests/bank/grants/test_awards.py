import io
import zipfile
from datetime import date

import openpyxl
import pytest

from tests.centre import job, site

CATEGORIES = {"CPU": {}, "V100": {}}
YEAR = ("--from", "2026-01-01", "--to", "2026-12-31", "--reason", "committee")
SHEET = """Allocations for 2026;;;;;;;
Project;Title;PI;Funder;Requested CPU;CPU hours;Granted V100 (h);Decision
astro;Stars;Prof. LEE, Ann;ERC;9 000;5 000;250,5;accepted
bio;Cells;zed;;100;100;-;accepted
geo;Rocks;Some Body;ANR;100;;40;
war;Bombs;max;;100;100;100;Rejected
Total;;;;9 300;5 200;390,5;
"""
GRANTED = {("astro", "CPU"): 5000, ("astro", "V100"): 250.5, ("bio", "CPU"): 100, ("geo", "V100"): 40}


def granted(centre):
    return {(row["project"], row["category"]): row["granted_hours"] for row in centre.rows("grant", "list")}


def leaders(centre, project):
    return list(centre.books.policy().membership.roles_at(project, centre.books.now()).items())


def workbook(centre, **sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return centre.write(content.getvalue(), ".xlsx")


def test_a_committees_sheet_grants_hours_and_describes_projects(centre):
    centre.apply(site(categories=CATEGORIES, users={"alee": {"name": "Ann Lee"}}))
    result = centre.run("grant", "import", centre.write(SHEET, ".csv"), *YEAR)
    assert granted(centre) == GRANTED
    assert "'Some Body' is left out" in result.stderr
    astro = centre.books.policy().registry.projects["astro"]
    assert (astro.title, astro.labels, leaders(centre, "astro")) == (
        "Stars",
        {"funder": "ERC"},
        [("alee", "leader")],
    )
    centre.load(job(1, "2026-03-01", 1, user="bob"))
    assert not centre.rows("jobs")[0]["flags"], "naming a leader does not make everybody else an outsider"

    assert "No change" in centre.run("grant", "import", centre.write(SHEET, ".csv"), *YEAR).stdout
    centre.run("grant", "import", centre.write("project,leader,CPU,V100\nastro,bob,6000,0\n", ".csv"), *YEAR)
    assert granted(centre) == GRANTED | {("astro", "CPU"): 6000, ("astro", "V100"): 0}
    assert (leaders(centre, "astro"), leaders(centre, "bio")) == ([("bob", "leader")], [("zed", "leader")])


def test_a_workbook_gives_what_its_cells_hold(embedded):
    embedded.apply(site(categories=CATEGORIES))
    year = [date(2026, 2, 1), date(2026, 12, 3)]
    rows = [
        [],
        ["Code", "Start", "End", "CPU", "V100", "Cost centre"],
        ["astro", *year, 1.125, 0.1 + 0.2, 4711],
    ]
    embedded.run(
        "grant", "import", workbook(embedded, Notes=[["Read me"]], Awards=rows), "--reason", "committee"
    )
    assert granted(embedded) == {("astro", "CPU"): 1.125, ("astro", "V100"): 0.3}
    assert {(row["from"], row["to"]) for row in embedded.rows("grant", "list")} == {
        ("2026-02-01", "2026-12-03")
    }
    assert embedded.books.policy().registry.projects["astro"].labels == {"cost_centre": "4711"}

    def refusal(path, *options):
        return embedded.run("grant", "import", path, *YEAR, *options, status=1).stderr

    two = workbook(embedded, Old=rows, New=[["project", "CPU"], ["bio", "=2*50"]])
    assert "[New]:2: CPU: '#FORMULA WITHOUT" in refusal(two, "--sheet", "new")
    assert "choose one with --sheet" in refusal(workbook(embedded, Old=rows, New=rows))
    assert "not a whole XLSX" in refusal(embedded.write(two.read_bytes()[:900], ".xlsx"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("project,CPU,V10O hours\nastro,1,2\n", "did you mean V100"),
        ("project,CPU,V100 (kh)\nastro,1,2\n", "not plain hours"),
        ("project,CPU,CPU hours\nastro,1,2\n", "appears twice"),
        ("project,CPU\nastro,1\nastro,2\n", "as on line 2"),
        ("project,CPU\nastro,1\n,2\n", ":3: project: a value is required"),
        ("project,CPU,status\nastro,1,maybe\n", "neither accepted nor rejected"),
        (f"project,CPU,title\nastro,1,{'x' * 501}\n", ":2: title"),
        ("project,CPU,title\nastro,-1,Stars\n", ":2"),
    ],
    ids=["typo", "unit", "column-twice", "row-twice", "no-project", "status", "title", "negative"],
)
def test_a_doubtful_sheet_books_nothing(embedded, text, cause):
    embedded.apply(site(categories=CATEGORIES))
    assert cause in embedded.run("grant", "import", embedded.write(text, ".csv"), *YEAR, status=1).stderr
    assert len(embedded.rows("journal")) == 1


def test_a_small_workbook_that_spans_everything_is_refused(embedded):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in range(1, 400):
        book.active.cell(row, 16_384).number_format = "0.00"
    book.save(content)
    path = embedded.write(content.getvalue(), ".xlsx")
    assert "spans more than" in embedded.run("grant", "import", path, *YEAR, status=1).stderr


def book(centre, text, *options, status=0):
    return centre.run("grant", "import", centre.write(text, ".csv"), *YEAR, *options, status=status)


def test_storage_is_granted_only_in_a_unit_that_the_sheet_names(embedded):
    embedded.apply(site())
    for title, cell, cause in (
        ("Storage", "120", "needs a unit"),
        ("Storage (TiB)", "10", "needs a unit"),
        ("Storage", "10 TiB", "granted in TiB-months"),
        ("Disk (TB)", "10", "granted in TiB-months"),
        ("CPU", "10%", "this column's unit"),
        ("CPU", "10 TiB-months", "an amount of storage"),
    ):
        assert cause in book(embedded, f"project,GPU,{title}\nastro,1,{cell}\n", status=1).stderr
    for project, title, cell in (
        ("a", "Storage (TiB-months)", "2"),
        ("b", "Storage", "2 TiB-months"),
        ("c", "Storage (TiB-hours)", "1460"),
    ):
        book(embedded, f"project,title,{title}\n{project},Data,{cell}\n")
    assert granted(embedded) == {(project, "STORAGE"): 1460 for project in "abc"}
    book(embedded, "project,CPU,Storage\na,1,on tape\n", "--label", "Storage")


def test_a_corrected_sheet_extends_and_takes_back_its_grants(embedded):
    embedded.apply(site(categories=CATEGORIES))
    book(embedded, "project,CPU,V100\nastro,100,10\nbio,50,5\ngeo,7,\n")
    corrected = "project,CPU,V100,status,to\nastro,100,-,,2027-03-31\nbio,50,5,withdrawn,\ngeo,9,,rejected,\n"
    assert "grant geo-CPU-2026-01-01-2026-12-31 stays" in book(embedded, corrected).stderr
    assert "No change" in book(embedded, corrected).stdout
    rows = [row for row in embedded.rows("grant", "list") if row["granted_hours"]]
    assert [(row["project"], row["granted_hours"], row["to"]) for row in rows] == [
        ("astro", 100, "2027-03-31"),
        ("geo", 7, "2026-12-31"),
    ]
    assert "adds to grant astro-CPU" in book(embedded, "project,CPU,from\nastro,5,2026-07-01\n").stderr


def test_a_sheet_brings_in_the_new_projects_that_it_describes(embedded):
    embedded.apply(site(projects={"astro": {}}))
    for row in ("astor,,1", "Astro,Stars,1", "astro@cpu,Stars,1"):
        assert "is not registered" in book(embedded, f"project,title,CPU\n{row}\n", status=1).stderr
    sheet = "project,title,CPU\nastro,,1\nbio,Cells,2\n"
    assert "bio is a new project" in book(embedded, sheet, "--dry-run").stderr
    book(embedded, sheet)
    assert granted(embedded) == {("astro", "CPU"): 1, ("bio", "CPU"): 2}
    assert embedded.books.policy().registry.projects["bio"].title == "Cells"


def test_a_small_workbook_that_repeats_a_long_text_is_refused(embedded):
    path = workbook(embedded, Awards=[["x"] * 200] * 6)
    with zipfile.ZipFile(path) as plain:
        parts = {name: plain.read(name) for name in plain.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in parts.items():
            packed.writestr(name, content.replace(b">x<", b">%b<" % (b"x" * 30_000)))
    assert "more text than" in embedded.run("grant", "import", path, *YEAR, status=1).stderr
