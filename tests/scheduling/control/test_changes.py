"""The frame that all changes to a scheduler share, told with files."""

import random
import time

import pytest

from gridtally.ledger.progress import PROGRESS
from gridtally.scheduling.control.service import ChangeRecord, Files, wanted_file
from gridtally_probe.wire.usage_pb2 import Heartbeat
from tests.centre import site
from tests.scheduling.scenes import grant, pool_folder, top_up, use


@pytest.fixture
def blocked(embedded):
    """The file that blocks astro, once it is applied."""
    embedded.apply(site(grants=[grant("astro", "CPU", 10)]))
    use(embedded, 1, "astro", 11)
    return pool_folder(embedded) / "99-gridtally-enforce.conf"


def test_a_plan_changes_nothing(embedded, blocked):
    plan = embedded.run("enforce", "--diff")
    assert "+GROUP_QUOTA_astro = 0" in plan.stdout
    assert "add --apply" in plan.stderr
    assert not blocked.exists()
    assert not (embedded.home / "control").exists()
    embedded.run("enforce", "--apply")
    assert [row["applied"] for row in embedded.rows("enforce", "--undo")] == [False]
    assert blocked.stat().st_mode & 0o777 == 0o644
    embedded.run("enforce", "--undo", "--apply")
    assert not list(blocked.parent.iterdir())
    assert str(embedded.home) in embedded.run("enforce", "--undo", "--apply").stderr


def test_what_others_wrote_is_left_unless_forced_and_then_comes_back(embedded, blocked):
    own = b"# caf\xe9\r\nX = 1"
    blocked.write_bytes(own)
    [row] = embedded.rows("enforce", "--apply")
    assert (row["action"], blocked.read_bytes()) == ("leave", own)
    embedded.run("enforce", "--apply", "--force")
    assert "astro" in blocked.read_text()
    embedded.run("enforce", "--undo", "--apply")
    assert blocked.read_bytes() == own


def test_an_edit_by_hand_survives_a_top_up(embedded, blocked):
    embedded.run("enforce", "--apply")
    blocked.write_text("# mine\n")
    assert "changed by hand" in embedded.run("enforce", "--apply").stdout
    top_up(embedded, "astro", "CPU", 10)
    assert "changed by hand" in embedded.run("enforce", "--apply").stdout
    assert blocked.read_text() == "# mine\n"


@pytest.mark.parametrize("command", ["enforce", "submit-checks"])
@pytest.mark.parametrize("cause", ["silent", "behind", "unavailable", "are empty"])
def test_it_holds_still(embedded, blocked, command, cause):
    embedded.run("enforce", "--apply")
    top_up(embedded, "astro", "CPU", 10)
    now, env = int(time.time()), {}
    if cause in ("silent", "behind"):
        sent = now - 9000 if cause == "silent" else now
        beat = Heartbeat(
            site="north", cluster="a", interval_seconds=600, sent_time=sent, complete_until=now - 9000
        )
        embedded.send(heartbeat=beat)
    elif cause == "unavailable":
        env = {"GRIDTALLY_SERVER": f"unix:{embedded.folder}/none", "GRIDTALLY_TOKEN": "x"}
    else:
        env = {
            "GRIDTALLY_HOME": str(embedded.folder / "new"),
            "GRIDTALLY_SETTINGS": f"{embedded.home}/settings.yaml",
        }
    said = embedded.run(command, "--apply", env=env, status=1).stderr
    assert "Error: nothing was changed: " in said
    assert cause in said
    assert list(blocked.parent.iterdir()) == [blocked]
    embedded.run("enforce", "--apply", "--allow-stale", env=env, status=1 if env else 0)
    assert ("GROUP_QUOTA_astro = 0" in blocked.read_text()) == bool(env)


def test_a_long_repricing_holds_up_enforcement_and_not_the_submit_checks(embedded, blocked, monkeypatch):
    embedded.serve()
    embedded.books.store.delete(PROGRESS, ["rerating"])
    monkeypatch.setattr("gridtally.ledger.pricing.repricing.PATIENCE_SECONDS", -1)
    said = embedded.run("enforce", "--apply", "--allow-stale", status=1).stderr
    assert "Error: nothing was changed: " in said
    assert "still being priced again" in said
    assert not blocked.exists()
    embedded.run("submit-checks", "--apply")
    assert list(blocked.parent.iterdir())


@pytest.mark.parametrize("record", ["{", '{"format_version": 2, "managed": []}'])
def test_a_record_that_cannot_be_read_stops_it(embedded, blocked, record):
    embedded.run("enforce", "--apply")
    (embedded.home / "control/enforce-htcondor.json").write_text(record)
    assert "enforce-htcondor.json: is damaged" in embedded.run("enforce", "--apply", status=1).stderr


def test_one_command_at_a_time(embedded, blocked):
    with ChangeRecord(embedded.home, "enforce-htcondor", Files()).locked():
        assert "another command" in embedded.run("enforce", "--apply", status=1).stderr


class Crash(Exception):
    pass


class Crashing(Files):
    takes_over = True

    def __init__(self, after):
        self.after = after

    def write(self, steps):
        super().write(steps[: self.after])
        if self.after <= len(steps):
            raise Crash


@pytest.mark.parametrize("seed", range(10))
def test_undo_restores_after_crashes_at_any_point(tmp_path, seed):
    rng = random.Random(seed)
    folder = tmp_path / "etc"
    folder.mkdir()
    (folder / "a").write_text("first")
    for _ in range(6):
        wanted = {}
        for name in rng.sample("abc", rng.randint(0, 3)):
            wanted |= wanted_file(folder / name, rng.choice(["first", "second", "third"]))
        changes = ChangeRecord(tmp_path, "test", Crashing(rng.randint(0, 4)))
        with changes.locked():
            try:
                changes.carry_out(changes.plan(wanted))
            except Crash:
                continue
        assert changes.plan(wanted) == []
    changes = ChangeRecord(tmp_path, "test", Files())
    changes.carry_out(changes.plan({}))
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"a": "first"}
    assert changes.managed() == {}
