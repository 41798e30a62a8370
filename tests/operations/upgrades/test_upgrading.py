"""An operator installs this release over the one that wrote format 1."""

import itertools
import json
import sqlite3
import stat
import subprocess
import sys
import zipfile
from contextlib import closing, contextmanager, suppress

import pytest
from click.testing import CliRunner
from opensearchpy import OpenSearch

from gridtally.app.main import main
from gridtally.app.startup import open_books, open_service
from gridtally.cli.output import Reporter
from gridtally.ledger.books import FENCE, JOURNAL, entry_docs, entry_id
from gridtally.ledger.intake.rejects import REJECTS, reject_id
from gridtally.ledger.journal.entries import Entry, SiteApplied
from gridtally.ledger.progress import PROGRESS, read_cursor
from gridtally.ledger.site.site_file import Site
from gridtally.ledger.store import Doc
from gridtally.operations.backups.service.archives import MANIFEST
from gridtally.operations.upgrades import service as upgrader
from gridtally.operations.upgrades import steps
from gridtally.operations.upgrades.service import upgrade_if_due
from gridtally.stores.opensearch.cluster import Cluster
from gridtally.stores.sqlite.store import SqliteStore
from gridtally.streams.topics import publish
from gridtally_probe.batching import reject_record
from gridtally_probe.errors import GridtallyError, UnavailableError
from gridtally_probe.rpc import Connection
from gridtally_probe.senders import ServerSender
from gridtally_probe.spool import Spool
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch
from tests import servers
from tests.centre import Centre, drop_indices, job, site
from tests.operations.upgrades.released import (
    FOLDER,
    assert_reports_as_released,
    put_books,
    put_indices,
    released,
)
from tests.settings import Settings

COUNTED_TWICE = "5 jobs had been counted twice"


class Killed(BaseException):
    pass


@pytest.fixture
def home(tmp_path):
    return put_books(tmp_path / "home")


@pytest.fixture
def upgraded(home):
    with closing(Centre(home.parent)) as centre:
        yield centre


@pytest.fixture
def indices(shared_worker, opensearch, prefix):
    """The settings of a streaming installation of format 1."""
    put_indices(opensearch, prefix)
    yield Settings(kafka=shared_worker[0], opensearch={"url": opensearch, "prefix": prefix})
    drop_indices(opensearch, prefix)


def gridtally(home, *arguments, status=0):
    result = CliRunner().invoke(main, ["--home", str(home), *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def backups_in(home):
    return list(home.glob("upgrade-backups/*/*.zip"))


def layout_of(home):
    with closing(sqlite3.connect(home / "books.sqlite")) as db:
        names = db.execute("SELECT type, name FROM sqlite_schema ORDER BY name").fetchall()
        return names, *(
            db.execute(f"PRAGMA {name}").fetchall() for name in ("table_info(runs)", "user_version")
        )


def assert_late_tasks_count_once(centre, *arrays):
    """The release reported task 1 of each array without its raw id, which now follows."""
    rows = [
        job(f"{n}_1", "2025-04-01T00:00", 1, account="late").replace(f"|{n}_1|", f"|{n + 1}|") for n in arrays
    ]
    assert centre.rows("usage", "--project", "late")[0]["runs"] == len(arrays)
    centre.load(*rows, options=("--site", "north"))
    [late] = centre.rows("usage", "--project", "late")
    assert (late["runs"], late["cpu_seconds"]) == (len(arrays), len(arrays) * 3600)


def test_the_first_command_upgrades_the_books_and_says_so(home, embedded):
    first = gridtally(home, "usage", "--output", "json")
    [backup] = backups_in(home)
    assert json.loads(first.stdout)
    assert str(backup) in first.stderr
    assert COUNTED_TWICE in first.stderr
    assert [stat.S_IMODE(path.stat().st_mode) for path in (backup, backup.parent)] == [0o600, 0o700]
    assert not gridtally(home, "usage").stderr
    assert layout_of(home) == layout_of(embedded.home)
    with closing(Centre(home.parent)) as centre:
        assert_reports_as_released(centre, "embedded")


def test_the_backup_of_an_upgrade_holds_what_the_releases_own_does(upgraded):
    def content(path):
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            # Each page now ends with the two bytes of its format, which the release passes over.
            pages = [archive.read(member["name"]).removesuffix(b"\x20\x01") for member in manifest["members"]]
        return manifest["format_version"], sorted(manifest), pages

    assert content(*backups_in(upgraded.home)) == content(FOLDER / "backup.zip")


def test_a_released_backup_is_upgraded_as_it_is_restored_and_a_new_one_keeps_that(centre, tmp_path):
    centre.run("restore", FOLDER / "backup.zip")
    assert_reports_as_released(centre, "embedded")
    centre.run("backup", tmp_path / "new.zip")
    assert json.loads(zipfile.Path(tmp_path / "new.zip", MANIFEST).read_text())["format_version"] == 2
    with closing(Centre(tmp_path / "again")) as again:
        again.run("restore", tmp_path / "new.zip")
        assert_reports_as_released(again, "embedded")


def test_embedded_books_survive_a_kill_at_each_write(tmp_path, monkeypatch):
    @contextmanager
    def killed_after(writes):
        def dying(write):
            def wrapped(*arguments):
                result = write(*arguments)
                if next(made) == writes:
                    raise Killed
                return result

            return wrapped

        made = itertools.count(1)
        with monkeypatch.context() as patch:
            for name in ("put", "put_runs", "delete", "upgrade_layout", "finish_upgrade"):
                patch.setattr(SqliteStore, name, dying(getattr(SqliteStore, name)))
            patch.setattr(upgrader, "write_archive", dying(upgrader.write_archive))
            yield

    monkeypatch.setattr(steps, "PAGE", 12)
    for writes in itertools.count(1):
        home, said = put_books(tmp_path / str(writes) / "home"), []
        with suppress(Killed), killed_after(writes):
            upgrade_if_due(home, Settings(), Reporter(said.append))
            break
        with closing(Centre(home.parent)) as centre:
            assert_reports_as_released(centre, "embedded")
            assert steps.read_upgrade(centre.books).counted_twice == 5
    assert writes > 15


@pytest.mark.servers
def test_indices_survive_a_kill_at_each_write_while_workers_wait(
    indices, shared_worker, tmp_path, monkeypatch
):
    request, said, survived = Cluster.request, [], set()
    writes = []

    def dying(cluster, method, path, body=None, *more, **options):
        """Dies after each write of each part in turn, and so lets every try get one write further."""
        answer = request(cluster, method, path, body, *more, **options)
        if path == "/_bulk" or (path.endswith("/_mapping") and method == "PUT"):
            writes.append(path)
            if (point := (note[0], len(writes))) not in survived:
                survived.add(point)
                raise Killed
        return answer

    def advance(books):
        note[0] = steps.read_upgrade(books)
        writes.clear()
        return steps.advance(books)

    note = [None]
    home = tmp_path / "home"
    with closing(open_service(home, indices, upgrade=False)) as worker:
        with pytest.raises(UnavailableError, match="not upgraded to format 2 yet"):
            worker.books.policy()
        with monkeypatch.context() as patch:
            patch.setattr(Cluster, "request", dying)
            patch.setattr(upgrader, "advance", advance)
            while True:
                writes.clear()
                with suppress(Killed):
                    upgrade_if_due(home, indices, Reporter(said.append))
                    break
        assert len(survived) > 15
        assert steps.read_upgrade(worker.books).counted_twice == 5

    shared_worker[1].write_text(indices.opensearch.prefix)
    with closing(Centre(tmp_path, indices)) as centre:
        assert_reports_as_released(centre, "streaming")
        for topic in ("usage", "charges"):
            publish(indices.kafka, topic, [released(f"{topic}.pb")])
        servers.wait_for(lambda: not centre.service.backlog())
        assert_late_tasks_count_once(centre, 30, 40)
        servers.wait_for(lambda: not centre.service.backlog())
    with OpenSearch(indices.opensearch.url) as client:
        mappings = client.indices.get_mapping(index=f"{indices.opensearch.prefix}-*").values()
    assert {index["mappings"]["_meta"]["format_version"] for index in mappings} == {2}


def test_two_commands_at_once_make_one_upgrade(home):
    command = [sys.executable, "-m", "gridtally", "--home", home, "usage", "--output", "json"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    assert outputs == [gridtally(home, "usage", "--output", "json").stdout_bytes] * 2
    assert len(backups_in(home)) == 1


def test_of_two_hosts_only_the_first_to_begin_keeps_its_backup(home, tmp_path, monkeypatch):
    def overtaken(books, backup, size):
        monkeypatch.undo()
        upgrader.upgrade_books(open_books(books.store), tmp_path / "other host", Reporter())
        return steps.begin(books, backup, size)

    monkeypatch.setattr(upgrader, "begin", overtaken)
    assert f"{tmp_path}/other host/format-1-" in gridtally(home, "usage").stderr
    assert not backups_in(home)
    with closing(Centre(home.parent)) as centre:
        assert_reports_as_released(centre, "embedded")


def test_the_next_place_of_the_journal_always_stops_a_released_process(upgraded):
    """The release reads that place around each write of runs, and refuses any format but 1."""
    store, head = upgraded.books.store, upgraded.books.policy().number

    def formats():
        return [json.loads(doc.body)["format_version"] for doc in store.scan(JOURNAL)]

    assert formats() == [1] * head + [2]
    assert [doc.id for doc in store.scan(JOURNAL, [FENCE])] == [entry_id(head + 1)]
    upgraded.run("person", "erase", "bob", "--reason", "his request")
    assert formats() == [1] * head + [2]
    assert upgraded.rows("journal")[head]["kind"] == "erase"


def test_empty_books_can_be_restored_into_after_their_upgrade(home):
    with closing(sqlite3.connect(home / "books.sqlite")) as db:
        db.executescript(
            "".join(f"DELETE FROM {name};" for name in ("docs", "runs", "totals", "spending", "profiles"))
        )
    with closing(Centre(home.parent)) as centre:
        assert not list(entry_docs(centre.books.store))
        centre.run("restore", FOLDER / "backup.zip")
        assert_reports_as_released(centre, "embedded")


def test_erasing_a_person_deletes_the_backup_of_the_upgrade(upgraded):
    [backup] = backups_in(upgraded.home)
    assert str(backup) in upgraded.run("person", "erase", "bob", "--dry-run").stdout
    assert backup.exists()
    assert (
        f"deleted the backup {backup}" in upgraded.run("person", "erase", "bob", "--reason", "asked").stdout
    )
    assert not backup.exists()


def test_without_room_for_the_backup_the_books_stay_as_they_are(home, monkeypatch):
    def facts():
        with closing(SqliteStore(home / "books.sqlite")) as store:
            docs = [list(store.scan(kind)) for kind in sorted(store.kinds() - {PROGRESS})]
            return layout_of(home), docs, store.runs_by_key("", 100)

    def full(*_):
        raise OSError(28, "No space left on device")

    before = facts()
    with monkeypatch.context() as patch:
        patch.setattr(zipfile.ZipFile, "writestr", full)
        refusal = gridtally(home, "usage", status=1).stderr
    assert f"{home}/upgrade-backups/embedded: No space left on device" in refusal
    assert facts() == before
    assert COUNTED_TWICE in gridtally(home, "usage").stderr


@pytest.mark.servers
def test_read_only_or_later_indices_are_refused(indices, tmp_path):
    names = f"{indices.opensearch.prefix}-*"
    with OpenSearch(indices.opensearch.url) as client:
        client.indices.put_settings(index=names, body={"index.blocks.write": True})
        with pytest.raises(GridtallyError, match=r"cannot upgrade the books.*blocked"):
            open_service(tmp_path, indices)
        client.indices.put_mapping(index=names, body={"_meta": {"format_version": 3}})
        with pytest.raises(GridtallyError, match="has format 3; this Gridtally reads up to 2"):
            open_service(tmp_path, indices)
    assert not backups_in(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 3", "has format 3; this Gridtally reads up to 2"),
        (f"UPDATE docs SET tag = 'restoring' WHERE id = '{entry_id(1)}'", "half restored"),
    ],
)
def test_later_or_half_restored_books_are_refused(home, change, message):
    with closing(sqlite3.connect(home / "books.sqlite")) as db:
        db.executescript(change)
    assert message in gridtally(home, "usage", status=1).stderr
    assert not backups_in(home)


def test_a_released_spool_is_delivered(upgraded, tmp_path):
    (tmp_path / "spool.sqlite").write_bytes(released("spool.sqlite"))
    with Spool(str(tmp_path), "north/alpha") as spool, Connection(upgraded.serve(), "admin-secret") as server:
        assert spool.cursor() == {"until": 70}
        ServerSender(server).send(spool.waiting(0, 10).values())
    assert_late_tasks_count_once(upgraded, 60, 70)


def test_a_batch_that_a_released_worker_set_aside_as_too_new_is_booked_by_the_upgrade(home):
    content = released("early-batch-set-aside.pb")
    with closing(SqliteStore(home / "books.sqlite")) as store:
        store.put(REJECTS.name, [Doc(reject_id(Reject.FromString(content)), content, "0")])
    with closing(Centre(home.parent)) as centre:
        assert [row["job_id"] for row in centre.rows("jobs", "--project", "late")] == ["50_1"]
        assert len(centre.rows("rejects", "list")) == 1


def test_a_repricing_that_the_release_left_unfinished_is_finished(home):
    """Its cursor counts the scopes of an entry, of which the release could find more than there are now."""
    with closing(SqliteStore(home / "books.sqlite")) as store:
        number = len(list(entry_docs(store))) + 1
        dearer = Site.model_validate(
            site(site="south", rules=[{"name": "all", "charge": {"CPU": {"cpus": 7}}}])
        )
        entry = Entry(number=number, time=1_800_000_000, who="op", change=SiteApplied(site=dearer))
        store.put(JOURNAL, [Doc(entry_id(number), entry.model_dump_json(by_alias=True).encode())])
        cursor = json.dumps({"done": number - 1, "scope": 1, "position": "", "keys": 0})
        store.put(PROGRESS, [read_cursor(store)[1]._replace(body=cursor.encode())])
    with closing(Centre(home.parent)) as centre:
        [south] = centre.rows("usage", "--site", "south", "--by", "category")
        assert south["charged_seconds"] == 7 * south["cpu_seconds"] > 0
        centre.run("verify")


def test_retried_records_keep_their_format_and_a_bad_one_holds_up_no_other(upgraded):
    batch = UsageBatch.FromString(released("usage.pb"))
    alone = reject_record(batch.records[0], "refused", format_version=1)
    batch.records[0].job_id = batch.records[0].local_id = "80_1"
    batch.records.add(site="north")
    whole = Reject(
        place="usage", reason="too new", content=batch.SerializeToString(), content_format="UsageBatch"
    )
    upgraded.send(rejects=[alone, whole])
    upgraded.run("rejects", "retry", status=1)
    assert_late_tasks_count_once(upgraded, 30, 80)
    assert len(upgraded.rows("rejects", "list")) == 2
