"""What another user of the host can read, in open folders and under an open umask."""

import os
import stat
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from gridtally.scheduling.control.service import ChangeRecord, Files, wanted_file
from gridtally_probe.reading import PollResult
from gridtally_probe.spool import Spool
from tests.centre import Centre, job

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
NEIGHBOUR = 54321


@pytest.fixture
def folder():
    """pytest's own folders are closed to other users."""
    umask = os.umask(0)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)
    os.umask(umask)


@pytest.fixture
def shared_home(folder):
    """A centre whose home is also used for other things."""
    (folder / "home").mkdir(0o755)
    (folder / "home/notes.txt").write_text("for everyone")
    with closing(Centre(folder)) as centre:
        yield centre


def open_to_a_neighbour(folder):
    """The names of the files that they can read, with our own group as theirs."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    script = 'for file; do if head -c1 "$file" >/dev/null 2>&1; then echo "${file##*/}"; fi; done'
    command = ["sh", "-c", script, "sh", *files]
    return set(subprocess.check_output(command, user=NEIGHBOUR, extra_groups=[], cwd="/", text=True).split())


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_books_and_backups_are_private_and_what_is_meant_for_others_is_not(shared_home):
    home = shared_home.home
    assert (home / "books.sqlite-wal").exists()
    assert open_to_a_neighbour(home) == {"notes.txt"}

    shared_home.load(job(1, "2026-01-05T00:00", 1))
    shared_home.run("backup", home / "backup.zip")
    shared_home.run("export", "csv", "--file", home / "export.csv")
    shared_home.run("export", "apel-jobs", "--file", home / "export.apel")
    (home / "published.csv").touch(0o644)
    shared_home.run("export", "csv", "--file", home / "published.csv")
    changes = ChangeRecord(home, "submit-checks", Files())
    with changes.locked():
        changes.carry_out(changes.plan(wanted_file(home / "for-slurmctld.lua", "return 0")))

    assert open_to_a_neighbour(home) == {"notes.txt", "published.csv", "for-slurmctld.lua"}
    assert mode(home) == 0o755


def test_what_an_earlier_release_left_open_is_closed_by_the_next_command(shared_home):
    home = shared_home.home
    shared_home.load(job(1, "2026-01-05T00:00", 1))
    (home / "control").mkdir(0o755)
    (home / "control/enforce.json").write_text("{}")
    (home / "admin.token").write_text("secret")
    for name in (
        "control/enforce.json",
        "admin.token",
        "books.sqlite",
        "books.sqlite-wal",
        "books.sqlite-shm",
    ):
        (home / name).chmod(0o644)
    assert len(open_to_a_neighbour(home)) == 6

    assert shared_home.rows("usage")[0]["runs"] == 1
    assert open_to_a_neighbour(home) == {"notes.txt"}


def test_a_home_is_closed_only_if_it_serves_nothing_else(folder, embedded, monkeypatch):
    modes = {"own": (0o755, 0o700), "like-tmp": (0o1777, 0o1777), "current": (0o755, 0o755)}
    for name, (before, _) in modes.items():
        (folder / name).mkdir()
        (folder / name).chmod(before)
    monkeypatch.chdir(folder / "current")
    for name, (_, after) in modes.items():
        embedded.run("--home", folder / name, "usage")
        assert mode(folder / name) == after
    assert not open_to_a_neighbour(folder)


def test_a_token_that_a_neighbour_left_in_a_public_folder_is_refused(folder, embedded):
    folder.chmod(0o1777)
    subprocess.run(["sh", "-c", "echo mine > admin.token"], user=NEIGHBOUR, cwd=folder, check=True)
    assert f"belongs to uid {NEIGHBOUR}" in embedded.run("--home", folder, "usage", status=1).stderr


def test_a_spool_is_private_when_new_and_when_left_open(folder):
    with Spool(str(folder), "north/alpha") as spool:
        spool.store(PollResult([], {"read": 1}), 0)
    assert not open_to_a_neighbour(folder)
    for path in folder.iterdir():
        path.chmod(0o644)
    assert open_to_a_neighbour(folder) == {"spool.sqlite", "spool.sqlite-journal"}

    with Spool(str(folder), "north/alpha") as spool:
        assert spool.cursor() == {"read": 1}
        assert not open_to_a_neighbour(folder)
