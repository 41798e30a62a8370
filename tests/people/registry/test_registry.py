"""The registry from CSV and from the site's database, and what it does to charges."""

import getpass
import os
import random
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pymysql
import pytest
import yaml

from gridtally.app.startup import load_settings, open_books
from gridtally.people.registry.rules.tables import COLUMNS
from gridtally.people.registry.tasks import tasks
from gridtally_probe.errors import UnavailableError
from tests.centre import job, set_clock, site
from tests.servers import wait_for

EXAMPLES = Path(__file__).parents[3] / "examples"
TABLES = [EXAMPLES / f"{kind}.csv" for kind in COLUMNS]
BY_SPEED = site(rules=[{"name": "all", "speed": {"reference": 10}, "charge": {"CPU": {"cpus": 1}}}])


def load(centre, *texts, options=(), status=0):
    paths = [centre.write(text, ".csv") for text in texts]
    return centre.run("registry", "import", *paths, *options, status=status).output


def shown(centre, kind, *columns):
    return [tuple(row[name] for name in columns) for row in centre.rows("registry", "show", kind)]


def jobs(centre):
    return {row["job_id"]: row for row in centre.rows("jobs")}


def test_the_registry_arrives_after_the_jobs_and_puts_them_right(centre):
    centre.apply(BY_SPEED)
    centre.load(
        job(1, "2026-02-01T00:00", 1, account="stars"),
        job(2, "2026-04-01T00:00", 1, account="stars"),
        job(3, "2026-02-01T00:00", 1, account="", user="eve"),
        job(4, "2026-02-01T00:00", 1, account=""),
        job(5, "2026-02-01T00:00", 1, user="eve"),
        job(6, "2026-03-15T11:00", 1, hosts="vm1"),
        job(7, "2026-03-15T12:00", 1, hosts="vm1"),
        job(8, "2026-07-01T00:00", 1, hosts="n5"),
        job(9, "2026-02-01T00:00", 1, 6, nodes=3, hosts="n[3-5]"),
        status=1,
    )
    assert len(centre.rows("rejects", "list")) == 9  # No host has a score yet.
    assert "Dry run" in centre.run("registry", "import", *TABLES, "--dry-run").output
    assert centre.rows("registry", "show", "users") == []

    assert centre.run("registry", "import", *TABLES).stderr == ""
    found = jobs(centre)
    assert [found[name]["project"] for name in "1234"] == ["astro", "stars", "bio", "astro"]
    assert {name: row["flags"] for name, row in found.items() if row["flags"]} == {
        "5": ["eve is not a member of astro"]
    }
    assert [found[name]["charges"]["CPU"] / 3600 for name in "6789"] == [1, 2, 2.25, 2 + 2 + 4]
    assert {row["kind"]: row["runs"] for row in centre.rows("usage", "--by", "kind")} == {"slurm": 7, "vm": 2}
    registry = centre.books.policy().registry
    assert registry.group_and_experiment("bio", "ann") == ("genomics", "life")
    assert registry.group_and_experiment("stars", "ann") == ("cosmology", "sky")
    assert "No change" in centre.run("registry", "import", *reversed(TABLES)).output

    centre.run("registry", "drop", "csv", "--reason", "wrong files")
    assert len(centre.rows("rejects", "list")) == 9
    assert "No change" in centre.run("registry", "drop", "csv", "--reason", "again").output


def test_idrproj_marks_the_default_and_the_active_project(embedded):
    embedded.run("registry", "import", *TABLES)

    def lines(user, active=None):
        return embedded.run("--user", user, program="idrproj", env={"IDRPROJ": active}).output.splitlines()[
            3:
        ]

    assert lines("ann") == ["  astro (101) [default][active]", "  bio (102)"]
    assert lines("ann", "bio") == ["  astro (101) [default]", "  bio (102) [active]"]
    assert lines("eve") == ["  bio (102) [default][active]"]
    assert "IDRPROJ is astro, which is not one" in lines("eve", "astro")[-1]


def test_leaving_a_project_changes_no_earlier_job(embedded):
    load(embedded, "project,login\nastro,ann\nastro,bob")
    embedded.load(job(1, "2026-02-01T00:00", 1, account=""))
    load(embedded, "project,login\nbio,ann\nastro,bob")
    later = int(time.time()) + 120
    embedded.load(job(2, later, 0, account=""), job(3, later, 0))
    assert {name: (row["project"], row["flags"]) for name, row in jobs(embedded).items()} == {
        "1": ("astro", []),
        "2": ("bio", []),
        "3": ("astro", ["ann is not a member of astro"]),
    }


def test_a_table_replaces_its_kind_and_a_source_replaces_itself(embedded):
    embedded.apply(site(users={"root": {"name": "Operator"}}))
    load(embedded, "project,title,PI\nastro,Galaxies,ann\nold,Gone,")
    load(embedded, "project,user\nastro,ann\nastro,bob\nastro,eve")
    assert "memberships: 0 added, 1 removed" in load(embedded, "project,user\nastro,ann\nastro,bob")
    load(embedded, "project,title\nastro,Stars")
    assert shown(embedded, "projects", "project", "title", "leaders", "members") == [
        ("astro", "Stars", ["ann"], ["ann", "bob"])
    ]
    load(embedded, "login,email\nann,a@example.org", "group,experiment\ng,e", options=["--source", "hr"])
    load(embedded, "login,email\nbob,b@example.org", options=["--source", "hr"])
    assert shown(embedded, "users", "login") == [("bob",), ("root",)]
    assert shown(embedded, "sources", "source", "users", "groups", "memberships") == [
        ("site:north", 1, 0, 0),
        ("csv", 0, 0, 2),
        ("hr", 1, 0, 0),
    ]
    assert "site file" in embedded.run("registry", "drop", "site:north", "--reason", "x", status=1).output
    assert "no source" in embedded.run("registry", "drop", "hrr", "--reason", "x", status=1).output
    assert "name" in load(embedded, "login\nann", options=["--source", "site:north"], status=1)
    assert "project astor is named, but listed nowhere; did you mean astro?" in load(
        embedded, "project,user\nastro,ann\nastor,bob"
    )


def test_what_is_shown_reads_back_in_any_order(embedded):
    more = embedded.write("group,title,job_defaults\nx,-minus,os=el9; mem=2")
    embedded.run("registry", "import", *TABLES, more)
    rng, texts = random.Random(1), []
    for kind in COLUMNS:
        head, *rows = embedded.run("registry", "show", kind, "-o", "csv").stdout.splitlines()
        texts.append("\n".join([head, *rng.sample(rows, len(rows))]))
    assert "No change" in load(embedded, *texts, options=["--source", "csv"])


def test_a_row_for_one_host_outranks_its_range(embedded):
    embedded.apply(BY_SPEED)
    load(embedded, "host,score\nn1,30\nn[1-9],10")
    embedded.load(job(1, "2026-02-01T00:00", 1, hosts="n1.example.org"))
    assert jobs(embedded)["1"]["charges"] == {"CPU": 3 * 3600}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("login,email\nann,a@x\nann,b@x", ":3: email: ann has another value at"),
        ("login,email\n,a@x", ":2: login: a value is required"),
        ("project,login,role\na,b,guest", ":2: role: 'guest' is neither"),
        ("host,score\nn1,1\nn1,2", ":3: score: n1 has another score"),
        ("host,score\nn[1-,1", "is not a host list"),
        ("hardware,cores\nx,1.5", ":2: cores: should be a whole number"),
        ("alias,project,from,to\na,b,2026-02-01,2026-01-01", ":2: to: 2026-01-01 is before"),
        ("vm,host,from,until\na,b,2026-02-01,2026-01-01", ":2: until: "),
    ],
)
def test_one_bad_row_stops_every_file(embedded, text, message):
    assert message in load(embedded, "experiment\nsky", text, status=1)
    assert embedded.rows("journal") == []


class Database:
    """A site's own tables, under its own names."""

    def __init__(self, connection, **settings):
        self.connection = connection
        self.settings = settings | {
            "queries": {
                "users": "SELECT nick AS login, mail FROM people WHERE mail LIKE '%@%' AND nick <> ':x'",
                "memberships": "SELECT team AS project, nick AS login, boss AS leader FROM people",
                "hosts": "SELECT node, bench AS score, since FROM nodes",
            }
        }
        self.do("CREATE TABLE people (nick VARCHAR(20), mail VARCHAR(40), team VARCHAR(20), boss BIT)")
        self.do("CREATE TABLE nodes (node VARCHAR(20), bench DECIMAL(8, 3), since DATE)")
        self.do("INSERT INTO nodes VALUES ('n1', 12.500, '2020-01-01')")
        self.do("INSERT INTO people VALUES ('ann', 'ann@example.org', 'astro', 1)")
        for number in range(11):
            self.do(f"INSERT INTO people VALUES ('zoë{number}', 'z{number}@example.org', 'bio', 0)")

    def do(self, statement):
        self.connection.cursor().execute(statement)

    def configure(self, centre, **more):
        path = centre.home / "settings.yaml"
        path.write_text(yaml.safe_dump({"registry": self.settings | more}))
        return path


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "site.db", isolation_level=None)) as connection:
        yield Database(connection, url=f"sqlite:///{tmp_path}/site.db")


@pytest.fixture(scope="module")
def mariadb_socket():
    search = f"{os.environ['PATH']}:/usr/sbin"
    server, install = (shutil.which(name, path=search) for name in ("mariadbd", "mariadb-install-db"))
    if not (server and install):
        pytest.skip("MariaDB is not installed (Debian: mariadb-server)")
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M"]
        common += [f"--user={getpass.getuser()}", "--innodb-buffer-pool-size=8M"]
        anyone = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run([install, *common, *anyone], check=True, capture_output=True)
        socket = Path(folder, "socket")
        with subprocess.Popen([server, *common, "--skip-networking", f"--socket={socket}"]) as process:
            try:
                wait_for(lambda: socket.exists() or process.poll() is not None)
                yield str(socket)
            finally:
                process.kill()


@pytest.fixture
def mariadb(mariadb_socket, tmp_path):
    with pymysql.connect(unix_socket=mariadb_socket, user="root", autocommit=True) as connection:
        for statement in (
            "CREATE OR REPLACE DATABASE site CHARACTER SET utf8mb4",
            "CREATE OR REPLACE USER reader@localhost IDENTIFIED BY 'p@ss:w/rd%'",
            "GRANT SELECT ON site.* TO reader@localhost",
            "USE site",
        ):
            connection.cursor().execute(statement)
        (tmp_path / "password").write_text("p@ss:w/rd%\n")
        url = f"mariadb://reader@localhost/site?unix_socket={mariadb_socket}"
        yield Database(connection, url=url, password_file=str(tmp_path / "password"))


@pytest.fixture(params=["sqlite", pytest.param("mariadb", marks=pytest.mark.servers)])
def database(request):
    return request.getfixturevalue(request.param)


def test_a_sync_books_changes_and_no_accidents(embedded, database):
    def sync(*options, status=0):
        return embedded.run("registry", "sync", *options, status=status).output

    assert "no `registry` section" in sync(status=1)
    database.configure(embedded)
    assert "users: 12 added" in sync("--dry-run")
    assert "Journal entry 1" in sync()
    assert shown(embedded, "hosts", "hosts", "score", "from") == [("n1", 12.5, "2020-01-01")]
    assert shown(embedded, "memberships", "login", "role")[:2] == [("ann", "leader"), ("zoë0", "member")]
    assert "No change" in sync()

    database.do("DELETE FROM people WHERE team = 'bio'")
    assert "users would go from 12 rows to 1, so nothing was changed" in sync(status=1)
    database.do("ALTER TABLE nodes RENAME TO gone")
    assert "the query for hosts failed, so nothing was changed" in sync("--force", status=1)
    database.do("ALTER TABLE gone RENAME TO nodes")
    assert "Journal entry 2" in sync("--force")
    database.do("DELETE FROM nodes")
    assert "hosts would go from 1 row to 0" in sync(status=1)
    assert len(embedded.rows("journal")) == 2


def test_an_emptied_table_of_projects_is_noticed_though_members_name_them(embedded, sqlite):
    queries = sqlite.settings["queries"] | {"projects": "SELECT 'astro' AS project, node AS title FROM nodes"}
    del queries["hosts"]
    sqlite.configure(embedded, queries=queries)
    embedded.run("registry", "sync")
    sqlite.do("DELETE FROM nodes")
    assert "projects would go from 2 rows to 0" in embedded.run("registry", "sync", status=1).output


@pytest.mark.servers
def test_a_wrong_password_is_reported_and_not_shown(embedded, mariadb):
    mariadb.configure(embedded, password_file=str(embedded.write("hunter2")))
    said = embedded.run("registry", "sync", status=1).output
    assert "cannot connect" in said
    assert "Access denied" in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "mariadb://a:hunter2@localhost/b"}, "give `password_file`"),
        ({"url": "people"}, "registry.url"),
        ({"url": "nosuch://localhost/b"}, "registry.url"),
        (
            {"queries": {"users": "SELECT mail FROM people"}},
            "query users: a table of users needs the column login",
        ),
        ({"queries": {"users": "DELETE FROM people"}}, "query"),
    ],
)
def test_bad_settings_are_named(embedded, sqlite, settings, message):
    sqlite.configure(embedded, **settings)
    said = embedded.run("registry", "sync", status=1).output
    assert message in said
    assert "hunter2" not in said
    assert sqlite.connection.execute("SELECT count(*) FROM people").fetchone() == (12,)


def test_servers_ask_early_for_a_missing_name_and_do_not_hammer(embedded, sqlite):
    now = [time.time()]
    settings = load_settings(sqlite.configure(embedded))

    def asks_after(seconds):
        """Two servers, just started, look at the same books."""
        now[0] += seconds
        services = [
            replace(
                embedded.service,
                books=set_clock(lambda: now[0], open_books(embedded.books.store)),
                settings=settings,
            )
            for _ in range(2)
        ]
        return sum(task.work() for each in services for task in tasks(each))

    embedded.apply(BY_SPEED)
    assert asks_after(0) == 1
    embedded.load(job(1, int(now[0]) - 7200, 1))
    assert asks_after(4000) == 0

    sqlite.do("INSERT INTO nodes VALUES ('n2', 20, NULL)")
    embedded.load(job(2, "2026-02-01T00:00", 1, hosts="n2"), status=1)
    assert asks_after(1) == 1
    assert jobs(embedded)["2"]["charges"] == {"CPU": 7200}
    assert embedded.rows("journal")[-1]["reason"] == "jobs show names that the registry lacks"

    embedded.load(job(3, int(now[0]) - 9000, 1, user="ghost"))
    assert [asks_after(each) for each in (100, 200, 300, 3000, 300)] == [0, 1, 0, 0, 1]
    sqlite.do("INSERT INTO people VALUES ('ghost', 'g@example.org', 'astro', 0)")
    assert [asks_after(each) for each in (3600, 3600, 86_400)] == [1, 0, 1]
    assert len(embedded.rows("journal")) == 4

    sqlite.do("ALTER TABLE nodes RENAME TO gone")
    with pytest.raises(UnavailableError, match="nothing was changed"):
        asks_after(86_400)
    sqlite.do("ALTER TABLE gone RENAME TO nodes")
    assert [asks_after(each) for each in (100, 200, 300)] == [0, 1, 0]
