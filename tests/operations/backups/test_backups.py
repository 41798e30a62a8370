"""Backup and restore: the same books afterwards, whatever happens meanwhile."""

import contextlib
import json
import random
import stat
import zipfile

import pytest

from gridtally.app.startup import open_books
from gridtally.bank.corrections.service import refund_jobs
from gridtally.ledger.alerts import OUTBOX
from gridtally.ledger.context import Caller
from gridtally.ledger.pricing.repricing import is_repricing
from gridtally.ledger.scope import Scope
from gridtally.ledger.store import Doc
from gridtally.operations.backups import rpc as routes
from gridtally.operations.backups.service import backup
from gridtally.operations.backups.service.archives import MANIFEST, open_archive
from gridtally.operations.verification.service import sweep
from gridtally_probe.errors import GridtallyError, UnavailableError
from gridtally_probe.wire.admin_pb2 import RefundJobsRequest
from gridtally_probe.wire.usage_pb2 import Reject
from tests.centre import DATA, Centre, grant, job, site
from tests.probe.slurm.exports import export, read, records

MONTHS = ("2026-01", "2026-02")


@pytest.fixture
def fresh(tmp_path):
    centre = Centre(tmp_path / "fresh")
    yield centre
    centre.close()


def live_a_little(centre):
    centre.apply(
        site(
            currency="EUR",
            categories={"CPU": {"unit": "h.cpu", "prices": [{"per_hour": "0.25"}]}},
            projects={"astro": {"group": "sky"}, "bio": {}},
            grants=[grant("a", 100, end="2099-12-31"), grant("b", 20, project="bio", end="2099-12-31")],
            alerts={"under_use": {"after": "0.001", "below": 10}},
        )
    )
    centre.load(job(1, "2026-01-05T00:00", 60), job(2, "2026-01-31T12:00", 35, user="bob"))
    centre.load(job(3, "2026-01-07T00:00", 19, account="bio"), job(4, "2026-01-08T00:00", 2))
    centre.run("void", "--job", 4, "--reason", "a test job")
    centre.run("close", "2026-01")
    centre.run("refund", "--job", 1, "--percent", 25, "--reason", "slow disks")
    centre.load(job(5, "2026-01-20T00:00", 4, state="RUNNING"))
    centre.send(rejects=[Reject(site="north", place="line 7", reason="garbled", content=b"\xff?")])


def picture(centre):
    store = centre.books.store
    kinds = store.kinds() - backup.DERIVED - {"feed_restore"}  # Each restore adds a note of itself.
    return centre.everything() | {
        "balances": centre.rows("balance", "--at", "2026-02-15"),
        "invoices": [centre.rows("invoice", month, "--by", "group,user,origin") for month in MONTHS],
        "explained": [centre.run("explain", number).stdout for number in range(1, 6)],
        "listed": [
            centre.rows(*command.split()) for command in ("alerts", "journal", "imports", "rejects list")
        ],
        "facts": {kind: [doc[:3] for doc in store.scan(kind)] for kind in kinds},
    }


def after_each(monkeypatch, rpc, action):
    route = routes.ROUTES[rpc]

    def answer(call, request):
        response = route.answer(call, request)
        action()
        return response

    monkeypatch.setitem(routes.ROUTES, rpc, route._replace(answer=answer))


@pytest.fixture
def archive(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "PAGE", 3)
    live_a_little(embedded)
    store = embedded.books.store
    store.put(OUTBOX.name, [doc._replace(tag="sent") for doc in store.scan(OUTBOX.name)])
    store.put("of-a-later-release", [Doc("x", b"\0\xff", "t")])
    embedded.run("backup", tmp_path / "books.zip")
    return tmp_path / "books.zip"


@pytest.mark.parametrize("mode", ["fresh", pytest.param("streaming", marks=pytest.mark.servers)])
def test_there_and_back_through_a_crash_with_a_sweep_at_every_step(
    embedded, archive, mode, request, tmp_path, monkeypatch
):
    target, before = request.getfixturevalue(mode), picture(embedded)
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    assert embedded.thresholds()
    assert {"kind": "runs", "count": 5} in target.rows("restore", archive, "--dry-run")
    assert not target.books.store.kinds()
    pages = []

    def sweep_and_once_crash():
        with contextlib.suppress(GridtallyError):
            sweep(target.books)
        pages.append(1)
        if len(pages) == 3:
            raise UnavailableError("the power went")

    with monkeypatch.context() as meanwhile:
        after_each(meanwhile, "RestorePage", sweep_and_once_crash)
        target.run("restore", archive, status=1)
        for command in (["balance"], ["backup", tmp_path / "half.zip"]):
            assert "a restore is unfinished" in target.run(*command, status=1).stderr
        assert "another archive" in target.run("restore", DATA / "formats/backup-1.zip", status=1).stderr
        target.run("restore", archive)
    assert not is_repricing(target.books)
    assert not sweep(target.books)
    assert "No change" in target.run("restore", archive).stdout
    assert picture(target) == before

    target.run("backup", tmp_path / "again.zip")
    with contextlib.closing(Centre(tmp_path / "back")) as back:
        back.run("restore", tmp_path / "again.zip")
        assert picture(back) == before


def test_no_run_is_lost_to_records_and_entries_that_arrive_during_a_backup(
    centre, fresh, tmp_path, monkeypatch
):
    monkeypatch.setattr(backup, "PAGE", 4)
    centre.apply(site())
    centre.load(*(job(n, f"2026-01-0{n}T00:00", 1, state="RUNNING") for n in range(1, 10)))
    books, rounds = open_books(centre.books.store), iter(range(1, 5))

    def overtake_the_reader():
        if number := next(rounds, None):
            run = books.store.find_runs(Scope(), 100)[-1]
            attempt = run.record.attempts[0]
            attempt.end_time += 30 * 86_400
            run.record.observed_time = attempt.end_time
            attempt.wall_seconds = attempt.end_time - attempt.start_time
            centre.send(records=[run.record])
            if number == 2:
                request = RefundJobsRequest(decision={"reason": "r"}, jobs={"job_ids": ["9"]})
                refund_jobs(centre.service.context_for(Caller("olga", "operator")), request)

    after_each(monkeypatch, "ReadRuns", overtake_the_reader)
    assert {"kind": "runs", "count": 9} in centre.rows("backup", tmp_path / "busy.zip")
    fresh.run("restore", tmp_path / "busy.zip")
    assert sorted(row["job_id"] for row in fresh.rows("jobs")) == list("123456789")
    # Job 9 was read before its refund.
    assert fresh.rows("invoice", "2026-01")[0]["refunded_hours"] == 1
    fresh.run("verify")


def test_a_damaged_archive_is_refused_before_anything_is_written(archive, fresh):
    with zipfile.ZipFile(archive) as zip_file:
        members = {name: zip_file.read(name) for name in zip_file.namelist()}
    manifest = json.loads(members[MANIFEST])
    last = [member["name"] for member in manifest["members"] if member["kind"] == OUTBOX.name][-1]
    no_journal = [member for member in manifest["members"] if member["kind"] != "journal"]

    def refusal(changes):
        path = fresh.folder / "changed.zip"
        with zipfile.ZipFile(path, "w") as changed:
            for name, content in (members | changes).items():
                if content:
                    changed.writestr(name, content)
        return fresh.run("restore", path, status=1).stderr

    assert f"{last}: it does not have the checksum" in refusal(
        {last: members[last].replace(b"sent", b"SENT")}
    )
    assert f"{last}: it is missing" in refusal({last: None})
    assert "has format 3" in refusal({MANIFEST: json.dumps(manifest | {"format_version": 3})})
    assert "which is missing" in refusal({MANIFEST: json.dumps(manifest | {"members": no_journal})})
    assert "not a manifest" in refusal({MANIFEST: "[]"})
    whole = archive.read_bytes()
    for content in (b"", b"JobID|User\n", whole[:-30]):
        assert "not a Gridtally backup" in fresh.run("restore", fresh.write(content), status=1).stderr
    fresh.run("restore", fresh.folder / "absent.zip", status=1)
    assert not fresh.books.store.kinds()


def test_a_flipped_byte_is_found_or_harmless(archive):
    whole, chance, refused = archive.read_bytes(), random.Random(1), 0
    with open_archive(archive) as intact:
        pages = list(intact.pages())
    for _ in range(200):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= chance.randrange(1, 256)
        archive.write_bytes(damaged)
        try:
            with open_archive(archive) as opened:
                assert list(opened.pages()) == pages
        except GridtallyError:
            refused += 1
    assert refused > 100


def test_other_books_and_other_files_are_left_alone(embedded, archive, fresh, monkeypatch):
    assert "these books are empty" in fresh.run("backup", archive, status=1).stderr
    fresh.load(job(77, "2026-03-01T00:00", 1))
    for options in ([], ["--dry-run"]):
        assert "already hold a journal and runs" in fresh.run("restore", archive, *options, status=1).stderr
    assert [row["job_id"] for row in fresh.rows("jobs")] == ["77"]
    assert "is not a backup" in fresh.run("backup", fresh.home / "books.sqlite", status=1).stderr

    def fail():
        raise UnavailableError("the server went away")

    kept = archive.read_bytes()
    after_each(monkeypatch, "ReadRuns", fail)
    embedded.run("backup", archive, status=1)
    assert archive.read_bytes() == kept
    assert not list(archive.parent.glob(".*"))


@pytest.mark.parametrize("arrival", ["import", "probe"])
def test_a_backup_replaces_only_an_earlier_one_of_the_same_books(embedded, fresh, tmp_path, arrival):
    def book(centre, number):
        if arrival == "import":
            centre.load(job(number, "2026-03-01T00:00", 1))
        else:  # This leaves the journal empty.
            centre.send(records=records(read(export({"JobID": str(number), "JobIDRaw": str(number)}))))

    path = tmp_path / "nightly.zip"
    book(embedded, 1)
    book(fresh, 1 if arrival == "import" else 7)
    embedded.run("backup", path)
    book(embedded, 2)
    assert {"kind": "runs", "count": 2} in embedded.rows("backup", path)

    for file in (path, fresh.write("notes"), fresh.write(path.read_bytes()[:-30])):
        kept = file.read_bytes()
        assert "or --force" in fresh.run("backup", file, status=1).stderr
        assert file.read_bytes() == kept
        assert {"kind": "runs", "count": 1} in fresh.rows("backup", file, "--force")


def test_empty_books_and_large_facts_make_the_trip(embedded, fresh, tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "PAGE_BYTES", 100)
    docs = [Doc(str(size), bytes(size)) for size in (10, 20, 500, 60, 70)]
    embedded.books.store.put("notes", docs)
    embedded.run("backup", tmp_path / "books.zip")
    fresh.run("restore", tmp_path / "books.zip")
    assert [doc[:2] for doc in fresh.books.store.scan("notes")] == [doc[:2] for doc in docs]
    assert fresh.rows("journal") == []


def test_an_archive_of_format_1_can_still_be_restored(fresh):
    """Made by `live_a_little` and `gridtally backup`. Never make it again: add one for each new format."""
    fresh.run("restore", DATA / "formats/backup-1.zip")
    names = ("project", "status", "charged_hours", "adjustment_hours", "refunded_hours", "amount")
    assert [tuple(map(row.get, names)) for month in MONTHS for row in fresh.rows("invoice", month)] == [
        ("astro", "closed", 72, 0, 0, 18),
        ("bio", "closed", 19, 0, 0, 4.75),
        ("astro", "open", 23, 4, 15, 3),
    ]
    assert fresh.balance()["remaining_hours"] == 16
    assert [row["kind"] for row in fresh.rows("journal")] == ["site", "void", "close", "refund"]
    assert set(fresh.thresholds()) == {75, 90}
    assert [row["place"] for row in fresh.rows("rejects", "list")] == ["line 7"]
    fresh.run("verify")
