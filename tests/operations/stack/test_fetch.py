import io
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from rich.console import Console

from gridtally.operations.stack.fetch import cache_folder, fetch_once
from gridtally.operations.stack.maven import check_jars
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError
from tests.servers import software, wait_for

QUIET = Console(quiet=True)


class Download:
    def __init__(self):
        self.times = 0

    def __call__(self, target):
        self.times += 1
        (target / "lib").mkdir(parents=True)
        (target / "lib/server.jar").write_text("whole")


def test_a_broken_off_fetch_leaves_nothing_that_looks_whole(tmp_path):
    def broken(target):
        Download()(target)
        raise UnavailableError("connection lost")

    with pytest.raises(UnavailableError):
        fetch_once(tmp_path / "server", broken, QUIET)
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == []


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 1)])
def test_a_fetch_is_repeated_only_after_damage(tmp_path, damage):
    download = Download()
    for _ in range(2):
        fetch_once(tmp_path / "server", download, QUIET)
    assert download.times == 1
    damage(tmp_path / "server/lib/server.jar")
    fetch_once(tmp_path / "server", download, QUIET)
    assert (tmp_path / "server/lib/server.jar").read_text() == "whole"


def test_a_second_fetch_waits_for_the_first(tmp_path):
    download, started, said = Download(), threading.Event(), io.StringIO()

    def slow(target):
        started.set()
        wait_for(lambda: "Waiting for another fetch" in said.getvalue(), 20)
        download(target)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(fetch_once, tmp_path / "server", slow, QUIET)
        started.wait(20)
        fetch_once(tmp_path / "server", download, Console(file=said))
        first.result()
    assert download.times == 1


def test_the_servers_user_can_read_what_a_strict_umask_fetched(tmp_path):
    umask = os.umask(0o077)
    try:
        fetch_once(tmp_path / "cache/server", Download(), QUIET)
    finally:
        os.umask(umask)
    assert all(path.stat().st_mode & 0o004 for path in (tmp_path / "cache/server").rglob("*"))


def test_an_unusable_cache_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GRIDTALLY_CACHE", str(tmp_path / "file/cache"))
    with pytest.raises(InputError, match=r"file/cache: Not a directory; GRIDTALLY_CACHE"):
        fetch_once(cache_folder() / "server", Download(), QUIET)


@pytest.mark.servers
def test_a_jar_that_is_not_the_pinned_one_is_refused(tmp_path):
    for jar in software().kafka.glob("*.jar"):
        (tmp_path / jar.name).symlink_to(jar)
    check_jars(tmp_path)
    changed = next(tmp_path.glob("kafka-clients-*"))
    changed.unlink()
    changed.write_text("something else")
    with pytest.raises(GridtallyError, match=rf"in {changed.name}$"):
        check_jars(tmp_path)
