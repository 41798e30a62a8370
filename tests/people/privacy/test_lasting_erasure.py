"""An erased login goes from all that the installation controls, and stays gone."""

import json
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import yaml
from opensearchpy import OpenSearch

from gridtally.ledger.context import Caller
from gridtally.people.access.service import revoke_token
from gridtally.people.privacy.service import persons
from gridtally.stores.opensearch.cluster import Cluster
from gridtally_probe.errors import UnavailableError
from gridtally_probe.wire.access_pb2 import RevokeTokenRequest
from gridtally_probe.wire.admin_pb2 import Decision
from gridtally_probe.wire.persons_pb2 import ErasePersonRequest
from tests import servers
from tests.centre import HEADER, Centre, at, drop_indices, grant, job, site
from tests.exchange.federation.conftest import grid  # noqa: F401
from tests.ledger.records import record
from tests.operations.upgrades import released
from tests.people.privacy.test_persons import everything_stored
from tests.settings import Settings
from tests.streams.test_replay import delete_booked, empty_the_topics, topics_with

LOGIN = "zoltana"
WHY = ("--reason", "asked for")
START = at("2026-01-10T00:00")
SITE = site(
    users={LOGIN: {"name": "Zoltana Example", "email": "zoltana@example.org"}, "bo": {"name": "Bo"}},
    projects={"astro": {"members": [LOGIN, "bo"]}, "bio": {"members": ["bo"]}},
    grants=[grant("g", 100)],
)


def holds(centre, login=LOGIN):
    return login.encode() in everything_stored(centre)


def figures(centre):
    usage = centre.rows("usage", "--by", "project,category,day", "--local")
    return usage, centre.balance(), centre.rows("invoice", "2026-01")


@pytest.fixture
def new_books(centre, tmp_path):
    """Makes empty books of the same mode."""
    made = []

    def make():
        settings = Settings()
        if search := centre.settings.opensearch:
            settings = Settings(
                kafka=centre.settings.kafka, opensearch={"url": search.url, "prefix": servers.unique_prefix()}
            )
        made.append(Centre(tmp_path / f"new{len(made)}", settings))
        made[-1].serve()
        return made[-1]

    yield make
    for books in made:
        books.close()
        if search := books.settings.opensearch:
            drop_indices(search.url, search.prefix)


def test_no_sync_replay_or_restore_brings_the_login_back_and_a_hub_drops_it(centre, new_books, grid):  # noqa: F811
    vars(centre.books.store).pop("expunge", None)
    if centre.settings.kafka:
        empty_the_topics(centre)
    with closing(sqlite3.connect(centre.folder / "site.db")) as db:
        db.executescript(f"CREATE TABLE people AS SELECT '{LOGIN}' AS login, 'z@hr.example' AS email")
    database = {"url": f"sqlite:///{centre.folder}/site.db", "queries": {"users": "SELECT * FROM people"}}
    (centre.home / "settings.yaml").write_text(yaml.safe_dump({"registry": database}))
    members = centre.write(f"project,login,role\nastro,{LOGIN},leader\nbio,bo,leader\n", ".csv")
    rows = [job(1, START, 8, 2, user=LOGIN, account=""), job(2, START - 400 * 86_400, 1, user=LOGIN)]
    rows += [job(3, START, 1, user=LOGIN).replace("cpu=1", "cpu=many")]
    rows += [job(number, START, 1, user="bo") for number in range(10, 50)]
    dump = centre.folder / f"{LOGIN}.sacct"
    dump.write_text("\n".join([HEADER, *rows]) + "\n")
    from_probe = record(4, START, 600, user=LOGIN, name="thesis", attributes={"home": f"/home/{LOGIN}"})

    def give_everything():
        said = [centre.apply(SITE), centre.run("registry", "import", members), centre.run("registry", "sync")]
        centre.run("import", dump, status=1)
        centre.send(records=[from_probe])
        return said

    give_everything()
    centre.run("refund", "--job", 1, "--reason", f"as {LOGIN} asked", "--key", f"{LOGIN}/1")
    centre.run("close", "2026-01", "--force")
    centre.run("token", "create", "--role", "user", "--login", LOGIN)
    hub = grid.bare("hub")
    grid.link(hub, "north", centre, follow="jobs", query=False)
    hub.run("peers", "sync")
    centre.run("backup", older := centre.folder / "older.zip")
    before, at_hub = figures(centre), hub.rows("usage", "--by", "project,day")
    assert holds(centre)
    assert holds(hub)

    centre.run("person", "erase", LOGIN, "--reason", f"request of {LOGIN}")

    assert not holds(centre)
    if search := centre.settings.opensearch:
        with OpenSearch(search.url, timeout=120) as client:
            indices = client.indices.stats(index=f"{search.prefix}-runs-*,{search.prefix}-daily")
        assert indices["_all"]["primaries"]["docs"]["deleted"] == 0
        assert topics_with(centre, LOGIN) == []

    entries = len(centre.rows("journal"))
    for result in give_everything():
        assert "No change" in result.output
        assert "an erased login is still named here" in result.stderr
    repeat = centre.run("refund", "--job", 1, "--reason", f"as {LOGIN} asked", "--key", f"{LOGIN}/1")
    assert "already booked" in repeat.output
    assert len(centre.rows("journal")) == entries
    hub.run("peers", "sync")
    restored = new_books()
    assert "Keeping 1 erasure made after this backup" in restored.run("restore", older).stderr
    assert "No change" in restored.apply(SITE).output

    for books in (centre, restored):
        assert not holds(books)
        assert b"z@hr.example" not in everything_stored(books)
        assert figures(books) == before
        books.run("verify")
    assert restored.rows("jobs") == centre.rows("jobs")
    assert [row["revoked"] for row in restored.rows("token", "list") if row["role"] == "user"] == [True]
    assert not holds(hub)
    if centre.settings.kafka:
        delete_booked(centre)
        assert topics_with(centre, LOGIN) == []
    assert [row["cpu_seconds"] for row in hub.rows("usage", "--by", "project,day")] == [
        row["cpu_seconds"] for row in at_hub
    ]


def test_a_restore_finds_erasures_in_the_home_or_where_it_is_told(embedded, tmp_path):
    embedded.apply(SITE)
    embedded.load(job(1, START, 1, user=LOGIN), job(2, START, 1, user="bo"))
    embedded.run("backup", embedded.folder / "older.zip")
    (tmp_path / "tape").mkdir()
    lone = shutil.copy(embedded.folder / "older.zip", tmp_path / "tape")
    embedded.run("person", "erase", LOGIN, *WHY)
    records = embedded.home / "gridtally-erasures"
    [file] = records.iterdir()
    assert (records.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)

    with closing(Centre(tmp_path / "unknowing")) as books:
        assert "No erasure since this backup is recorded" in books.run("restore", lone).stderr
        assert holds(books)
        assert "only to empty books" in books.run("restore", lone, "--erasures", records, status=1).stderr
    with closing(Centre(tmp_path / "told")) as books:
        books.run("restore", lone, "--erasures", records)
        assert not holds(books)
        assert "No change" in books.run("restore", lone, "--erasures", records).stdout
        assert len(list((books.home / "gridtally-erasures").iterdir())) == 1
    embedded.close()
    for path in embedded.home.glob("books.sqlite*"):
        path.unlink()
    with closing(Centre(embedded.folder)) as books:
        file.with_name("torn.json").write_bytes(file.read_bytes()[:50])
        assert "torn.json: not the record of an erasure" in books.run("restore", lone, status=1).stderr
        file.with_name("torn.json").unlink()
        books.run("restore", lone)
        assert not holds(books)


def test_an_erasure_takes_all_that_is_the_persons_and_nothing_of_a_longer_login(embedded, tmp_path):
    other = f"{LOGIN}.lee"

    def mentions_of_the_other(books):
        commands = [("journal",), ("imports",), ("rejects", "list"), ("token", "list")]
        return [books.run(*command).stdout.count(other) for command in commands]

    def import_as(author, number, *names):
        rows = [job(number, START, 1, user=author), job(number + 1, START, 1, user=author)]
        for name in names:
            (tmp_path / name).write_text(f"{HEADER}\n{rows[0]}\n{rows[1].replace('cpu=1', 'cpu=many')}\n")
        embedded.run("import", *(tmp_path / name for name in names), env={"LOGNAME": author}, status=1)

    embedded.apply(SITE)
    import_as(LOGIN, 1, f"{LOGIN}_jobs.sacct", f"jobs-{LOGIN}.sacct")
    import_as(other, 3, f"{other}.sacct")
    reason = f"Asked by Zoltana Example <{LOGIN}@example.org>, that is {LOGIN}."
    embedded.run("refund", "--job", 1, "--reason", reason)
    embedded.run("refund", "--job", 3, "--reason", f"for {other}.", env={"LOGNAME": other})
    embedded.run("token", "create", "--role", "user", "--login", LOGIN, "--name", f"{LOGIN}-laptop")
    embedded.run("token", "create", "--role", "operator", "--name", LOGIN)
    embedded.run("token", "create", "--role", "auditor", "--name", other)
    embedded.run("backup", older := tmp_path / "older.zip")
    mentions, export = mentions_of_the_other(embedded), embedded.run("person", "export", other).stdout
    assert other not in embedded.run("person", "export", LOGIN).stdout

    said = embedded.run("person", "erase", LOGIN, "--reason", "Zoltana Example asked").stdout

    assert said.count("revocation of") == 2
    assert "admin.token" in said
    assert embedded.run("person", "export", other).stdout == export
    with closing(Centre(tmp_path / "new")) as restored:
        restored.run("restore", older)
        for books in (embedded, restored):
            assert mentions_of_the_other(books) == mentions
            assert LOGIN.encode() not in everything_stored(books).replace(other.encode(), b"").lower()
            revoked = {row["role"]: row["revoked"] for row in books.rows("token", "list")}
            assert revoked == {"user": True, "operator": True, "auditor": False}


def test_a_restore_that_is_cut_short_never_held_the_login_and_resumes(embedded, tmp_path, monkeypatch):
    def failing(_):
        raise UnavailableError("the disk is full")

    embedded.apply(SITE)
    embedded.load(job(1, START, 1, user=LOGIN, account=""), job(2, START, 1, user="bo"))
    embedded.run("backup", older := tmp_path / "older.zip")
    embedded.run("person", "erase", LOGIN, *WHY)
    with closing(Centre(tmp_path / "new")) as books:
        books.serve()
        with monkeypatch.context() as patch:
            patch.setattr(books.books.store, "put_runs", failing)
            books.run("restore", older, status=1)
        assert not holds(books)
        books.run("restore", older)
        assert books.everything() == embedded.everything()
        assert "No change" in books.run("restore", older).stdout


def test_a_login_that_the_release_erased_may_have_a_new_holder_until_it_is_erased_again(embedded, tmp_path):
    def logins():
        embedded.run("registry", "import", embedded.write("login,name\neve,Eve\n"), "--source", "hr")
        return [row["login"][:7] for row in embedded.rows("registry", "show", "users", "--source", "hr")]

    embedded.run("restore", shutil.copy(released.FOLDER / "backup.zip", tmp_path))
    assert logins() == ["eve"]
    embedded.run("person", "erase", "eve", *WHY)
    assert logins() == ["erased-"]


def test_an_erasure_is_not_applied_to_the_backup_of_other_books_in_the_same_folder(embedded, tmp_path):
    embedded.apply(SITE)
    embedded.run("backup", tmp_path / "north.zip")
    with closing(Centre(tmp_path / "south")) as south:
        south.apply(SITE | {"site": "south"})
        south.run("backup", tmp_path / "south.zip")
    embedded.run("person", "erase", LOGIN, *WHY)

    for name, is_kept in (("north", False), ("south", True)):
        with closing(Centre(tmp_path / f"{name}-again")) as books:
            books.run("restore", tmp_path / f"{name}.zip")
            assert holds(books) == is_kept


def test_later_jobs_are_charged_as_before_and_an_admitted_login_has_a_new_holder(centre, new_books):
    def jobs():
        return {row["job_id"]: (row["user"][:7], row["project"], row["flags"]) for row in centre.rows("jobs")}

    def next_second():
        """Times are whole seconds, and here the order counts."""
        second = int(time.time()) + 1
        servers.wait_for(lambda: time.time() >= second)
        return second

    def send_a_job_of_now(number):
        now = next_second()
        centre.load(job(number, now, 0, user=LOGIN, account="", submit=now))

    centre.apply(SITE)
    centre.load(job(1, START, 1, user=LOGIN, account=""))
    centre.run("backup", older := centre.folder / "older.zip")
    assert "never been erased" in centre.run("person", "admit", LOGIN, *WHY, status=1).stderr
    centre.run("person", "erase", LOGIN, *WHY)
    send_a_job_of_now(2)
    assert jobs() == {"1": ("erased-", "astro", []), "2": (LOGIN, "astro", [])}
    centre.run("person", "erase", LOGIN, *WHY)
    assert not holds(centre)

    next_second()
    centre.run("person", "admit", LOGIN, *WHY)
    newcomer = SITE | {"users": {LOGIN: {"name": "Another"}}, "projects": {"bio": {"members": [LOGIN]}}}
    assert centre.apply(newcomer, "--force").stderr == ""
    send_a_job_of_now(3)
    centre.load(job(1, START, 1, user=LOGIN, account=""))
    assert jobs() == {"1": ("erased-", "astro", []), "2": ("erased-", "astro", []), "3": (LOGIN, "bio", [])}
    centre.run("verify")

    restored = new_books()
    restored.run("restore", older)
    assert not holds(restored)
    restored.apply(newcomer, "--force")
    assert [row["name"] for row in restored.rows("registry", "show", "users")] == ["Another"]


def test_a_report_that_a_correction_has_outranked_is_found(centre):
    centre.apply(site())
    centre.load(job(1, START, 1, user=LOGIN), job(2, START, 2, user="bo"))
    centre.load(job(1, START, 1, user="bo"))
    before = centre.everything()
    [item] = [
        item for item in json.loads(centre.run("person", "export", LOGIN).stdout) if item["kind"] != "import"
    ]
    assert (item["kind"], item["content"]["job_id"]) == ("report", "1")

    centre.run("person", "erase", LOGIN, *WHY)

    assert not holds(centre)
    assert centre.everything() == before


def test_an_erasure_in_many_calls_misses_no_run(embedded, monkeypatch):
    monkeypatch.setattr(persons, "PAGE", 2)
    embedded.load(*(job(number, START, 1, user=(LOGIN, "bo")[number % 2]) for number in range(1, 12)))
    assert "from 5 runs" in embedded.run("person", "erase", LOGIN, "--dry-run").stdout
    embedded.run("person", "erase", LOGIN, *WHY)
    assert not holds(embedded)


def meet_at_first_write(monkeypatch, store, kind, *, loser_leads=False):
    """Two threads have both read a doc of this kind before either writes it.

    With `loser_leads`, the one that wrote it then waits for the other's next write.
    """
    put, barrier, arrived, went_on = store.put, threading.Barrier(2), set(), threading.Event()

    def meeting(name, docs):
        if name != kind or not docs:
            return put(name, docs)
        if threading.get_ident() in arrived:
            conflicts = put(name, docs)
            went_on.set()
            return conflicts
        arrived.add(threading.get_ident())
        barrier.wait(60)
        conflicts = put(name, docs)
        if loser_leads and not conflicts:
            assert went_on.wait(60)
        return conflicts

    monkeypatch.setattr(store, "put", meeting)


def erase(centre, login):
    request = ErasePersonRequest(login=login, decision=Decision(reason="asked for"))
    while not persons.erase_person(centre.service.context_for(Caller("olga", "operator")), request).done:
        pass


def at_once(*actions):
    with ThreadPoolExecutor(len(actions)) as pool:
        for future in [pool.submit(action) for action in actions]:
            future.result()


@pytest.mark.parametrize("other", ["yevgenia", LOGIN])
def test_two_erasures_at_once_both_hold(centre, monkeypatch, other):
    centre.apply(site(projects={"astro": {"members": sorted({LOGIN, other})}}))
    centre.load(job(1, START, 1, user=LOGIN, account=""), job(2, START, 2, user=other, account=""))
    before = centre.rows("usage", "--by", "project")
    with monkeypatch.context() as patch:
        meet_at_first_write(patch, centre.books.store, "journal", loser_leads=True)
        at_once(lambda: erase(centre, LOGIN), lambda: erase(centre, other))

    assert not holds(centre)
    assert not holds(centre, other)
    assert [row["kind"] for row in centre.rows("journal")].count("erase") == len({LOGIN, other})
    assert centre.rows("usage", "--by", "project") == before


@pytest.mark.servers
def test_a_repair_of_the_totals_cannot_bring_back_a_login_that_is_erased_meanwhile(streaming, monkeypatch):
    centre = streaming
    centre.apply(SITE)
    centre.load(job(1, START, 1, user=LOGIN), job(2, START, 2, user="bo"))
    before, hits, erased = figures(centre), Cluster.hits, []

    def erase_after_the_lines_were_read(cluster, index, *arguments, **options):
        lines = list(hits(cluster, index, *arguments, **options))
        if index.endswith("-daily") and not erased:
            erased.append(LOGIN)
            erase(centre, LOGIN)
        return iter(lines)

    monkeypatch.setattr(Cluster, "hits", erase_after_the_lines_were_read)
    centre.books.store.rebuild([("astro", START // 86_400)])

    assert erased
    assert not holds(centre)
    assert figures(centre) == before


def test_a_revocation_beside_an_erasure_holds_and_so_does_the_erasure(centre, monkeypatch):
    centre.run("token", "create", "--role", "auditor", "--name", f"laptop of {LOGIN}")
    [token] = centre.rows("token", "list")
    call = centre.service.context_for(Caller("olga", "operator"))
    with monkeypatch.context() as patch:
        meet_at_first_write(patch, centre.books.store, "token")
        at_once(lambda: erase(centre, LOGIN), lambda: revoke_token(call, RevokeTokenRequest(id=token["id"])))

    [token] = centre.rows("token", "list")
    assert (token["revoked"], token["name"][:17]) == (True, "laptop of erased-")
