"""CSV as spreadsheets save it, and grants imported from it."""

import csv
import io
import random
from datetime import date, timedelta
from pathlib import Path

import pytest

from gridtally.spreadsheets import tables
from gridtally.spreadsheets.columns import GRANTS, REGISTRY
from gridtally.spreadsheets.tables import Conventions, read_csv
from gridtally_probe.errors import InputError
from tests.centre import grant, site

EXAMPLES = Path(__file__).parents[2] / "examples"
HEAD = "project,category,hours,from,to\n"
RIGHT = {"project": "astro", "category": "CPU", "hours": "12500.5", "from": "2026-02-01", "to": "2026-12-31"}


def read(text, layouts=(GRANTS,), name="g.csv", **conventions):
    table = read_csv(
        text if isinstance(text, bytes) else text.encode(), name, layouts, Conventions(**conventions)
    )
    return [dict(zip(table.columns, cells, strict=True)) for _, cells in table.rows]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffproject,category,hours,from,to\r\nastro,CPU,12500.5,2026-02-01,2026-12-31\r\n",
        "Project;Category;Hours;From;To\rastro;CPU;12.500,50;01.02.2026;31.12.2026",
        "sep=;\nACCOUNT; Resource ;Amount (h);Start date;Valid-until\n"
        "astro;CPU;12\u202f500,5;1/2/2026;31/12/2026\n",
        "project\tcategory\thours\tfrom\tto\nastro\tCPU\t12'500.5\t2/1/26\t12/31/26\n",
        "Grants, 2026,,,\nProject\n,,,,\n\n,to,from,hours,category,project,\n"
        ',"Dec 31, 2026",1-Feb-26,"12,500.50",CPU,astro,\n,,,,\n',
        HEAD + "astro, CPU, 1.25005E+04, 2026/2/1 0:00, 31st December 2026\n" + HEAD + "Total,,12500.5,,\n",
        HEAD + '# checked\n="astro",CPU,12500.5 h,20260201,12/31/2026 11:59 PM\n',
    ],
)
def test_every_way_to_save_it_reads_the_same(text):
    assert read(text) == [RIGHT]


def test_an_accent_reads_the_same_however_it_is_composed():
    assert read(HEAD + "me\u0301te\u0301o,CPU,1,,")[0]["project"] == "m\xe9t\xe9o"


def test_options_settle_what_the_file_cannot():
    text = "project;category;hours;from;to\nmétéo;CPU;1.500;01/02/2026;03/04/2026\n".encode("cp1252")
    [row] = read(text, encoding="cp1252", date_order="mdy", decimal_mark=",")
    assert list(row.values()) == ["météo", "CPU", "1500", "2026-01-02", "2026-03-04"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            HEAD + "a,CPU,1,01/02/2026,03/04/2026",
            r"g.csv:2: from: .* dmy \(2026-02-01\) or mdy \(2026-01-02\)",
        ),
        (HEAD + "a,CPU,1,13/01/2026,12/31/2026", "g.csv:2: to: .* another order"),
        (HEAD + "a,CPU,1,2026-02-30,", "g.csv:2: from: .* is not a date"),
        (HEAD + "a,CPU,1,46023,", "g.csv:2: from: .* day number"),
        (HEAD + 'a,CPU,"1,500",,', r"g.csv:2: hours: .* point \(1500\) or comma \(1.5\)"),
        (HEAD.replace(",", ";") + "a;CPU;1.500;;", "g.csv:2: hours: .* ambiguous"),
        (HEAD.replace(",", ";") + "a;CPU;1,5;;\nb;CPU;2.5;;", "g.csv:3: hours: .* another decimal mark"),
        (
            HEAD + "\n\na,CPU,lots,,\nb,CPU,1e99,,",
            "g.csv:4: hours: 'lots' is not a number\ng.csv:5: .* range",
        ),
        (HEAD + "a,CPU,1,500,2026-01-01,2026-12-31", "g.csv:2: more cells"),
        (HEAD + 'a,CPU,1,,\n"b,CPU,1,,\nc,CPU,1,,', "g.csv:3: not valid CSV"),
        ("project,category,from,to\na,CPU,,", "g.csv:1: .* needs the column hours"),
        ("project,category,hours,from,to,priorty\n", "g.csv:1: .* did you mean priority"),
        ("project,category,hours,Hours,from,to\n", "g.csv:1: .* appears twice"),
        (HEAD.encode() + b"m\xe9t\xe9o,CPU,1,,", "g.csv:2: not UTF-8 text"),
        (HEAD + "," * 300 + "x", "g.csv:2: more than 200 columns"),
        (HEAD, "no rows"),
        ("", "no header"),
    ],
)
def test_what_cannot_be_read_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_too_many_rows_are_refused():
    content = (HEAD + "a,CPU,1,,\n" * 3).encode()
    with pytest.raises(InputError, match="more than 2 rows"):
        tables.read_csv(content, "grants.csv", [GRANTS._replace(max_rows=2)], tables.Conventions())


def test_a_table_in_any_locale_is_read_rightly_or_refused():
    rng, refused = random.Random(4), 0
    for _ in range(200):
        marks = rng.choice([",.", ".,", " ,", "'."])
        spelling = rng.choice(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%Y-%m-%d", "%d %b %Y"])
        facts = [
            (rng.randrange(10 ** rng.randint(1, 8)) / 4, date(2026, 1, 1) + timedelta(rng.randrange(700)))
            for _ in range(rng.randint(1, 4))
        ]
        text = io.StringIO()
        writer = csv.writer(text, delimiter=rng.choice(";\t" if marks[0] == "." else ",;\t"))
        writer.writerow(RIGHT)
        for hours, day in facts:
            number = f"{hours:,}".removesuffix(".0").translate(str.maketrans(",.", marks))
            writer.writerow(["a;b,c", "CPU", number, day.strftime(spelling), ""])
        try:
            rows = read(text.getvalue())
        except InputError as error:
            refused += "ambiguous" in str(error) or pytest.fail(str(error))
        else:
            assert [(float(row["hours"]), date.fromisoformat(row["from"])) for row in rows] == facts
    assert 0 < refused < 70


def test_the_kind_of_a_table_shows_in_its_columns():
    layouts = list(REGISTRY.values())
    for kind in REGISTRY:
        assert read_csv((EXAMPLES / f"{kind}.csv").read_bytes(), "-", layouts, Conventions()).kind == kind
    assert read("User,Account\nann,astro", layouts) == [{"project": "astro", "login": "ann"}]
    assert read("name,title\nx,y", layouts, "Groups 2026.csv") == [{"group": "x", "title": "y"}]
    assert read("project,title,start,end\nx,y,,", layouts) == [{"project": "x", "title": "y"}]
    assert read("```\nhardware,cores\nx,8\nTotal,8\n```", layouts) == [{"hardware": "x", "cores": "8"}]
    for text in ("name,title\nx,y", (EXAMPLES / "grants.csv").read_text()):
        with pytest.raises(InputError, match="--kind"):
            read(text, layouts)
    [row] = read("vm,host,start,end\nv,h,3/13/2026 1:05 PM,3/14/2026", layouts)
    assert (row["from"], row["until"]) == ("2026-03-13T13:05:00", "2026-03-15T00:00:00")


def granted(centre):
    return sorted((each["project"], each["granted_hours"]) for each in centre.rows("grant", "list"))


def test_a_year_of_grants_is_imported_once(centre):
    path = EXAMPLES / "grants.csv"
    assert "Dry run: 3 grants" in centre.run("grant", "import", path, "--dry-run").output
    bad = centre.write(path.read_text() + "geo,TPU,1,2026-01-01,2026-12-31,0\n", ".csv")
    assert f"{bad}:5: category: TPU" in centre.run("grant", "import", bad, "--reason", "x", status=1).output
    assert granted(centre) == []

    centre.run("grant", "import", path, "--reason", "call 2026")
    assert granted(centre) == [("astro", 12500.5), ("astro", 1500000), ("bio", 80000)]
    resaved = centre.write("Project;Category;Hours;From;To\nastro;gpu;12.500,50;1.2.2026;31.10.2026\n")
    for again in (path, resaved):
        assert "No change" in centre.run("grant", "import", again, "--reason", "another").output

    longer = centre.write(path.read_text() + "bio,CPU,5,2026-03-01,2027-02-28,1\n")
    said = centre.run("grant", "import", longer, "--reason", "one more").output
    assert "3 grants booked already" in said
    assert ":5: this adds to grant bio-cpu-" in said
    assert centre.balance(project="bio")["granted_hours"] == 80005


def test_two_like_rows_need_ids_and_options_fill_in_columns(embedded):
    options = ["--category", "CPU", "--from", "2026-01-01", "--to", "2026-12-31", "--reason", "x"]
    twice = embedded.write("project,hours\nastro,10\nastro,10.0\n")
    assert (
        ":3: the same grant as on line 2" in embedded.run("grant", "import", twice, *options, status=1).output
    )
    embedded.run("grant", "import", embedded.write("id,project,hours\na,astro,10\nb,astro,10\n"), *options)
    for name, cause in (
        ("ASTRO", "ASTRO differs only in case from the project astro"),
        ("a\tb", "does not print"),
    ):
        path = embedded.write(f"project,hours\n{name},10\n")
        assert cause in embedded.run("grant", "import", path, *options, status=1).output
    assert embedded.balance()["granted_hours"] == 20


def test_the_list_of_grants_reads_back(embedded, tmp_path):
    embedded.apply(site(ceiling=125, grants=[grant("g", 100, sites=["north"])]))
    embedded.run("grant", "transfer", "g", "--to-project", "=1+1", "--hours", "33.3333333", "--reason", "x")
    listed = embedded.run("grant", "list", "--output", "csv").stdout
    assert ",'=1+1," in listed
    path = embedded.write(listed)
    result = embedded.run("grant", "import", path, "--reason", "x")
    assert (result.stdout, result.stderr) == ("No change: 2 grants booked already\n", "")

    other = ["--home", tmp_path / "other"]
    embedded.run("apply", embedded.write("site: north"), *other)
    for _ in range(2):
        embedded.run("grant", "import", path, "--reason", "x", *other)
    copied = [each | {"transferred_hours": 0} for each in embedded.rows("grant", "list")]
    assert embedded.rows("grant", "list", *other) == copied

    edited = embedded.write(listed.replace("33.333333,33.333333", "40,0"))
    assert "this corrects grant =1+1-cpu" in embedded.run("grant", "import", edited, "--reason", "x").output
    assert granted(embedded) == [("=1+1", 40), ("astro", 66.666667)]
