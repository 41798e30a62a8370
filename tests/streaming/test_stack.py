"""The whole streaming mode, by its commands."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from gridtally.stack.folder import StackFolder
from gridtally.stack.health import kafka_is_ready
from tests.servers import wait_for

pytestmark = pytest.mark.servers

ACCEPTANCE = Path(__file__).parents[1] / "data/acceptance"


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "my centre"
    yield home
    run(home, "gridtally", "stack", "down")


def run(home, program, *arguments, status=0):
    env = {
        key: value for key, value in os.environ.items() if key not in ("GRIDTALLY_SERVER", "GRIDTALLY_TOKEN")
    }
    command = [Path(sys.executable).with_name(program), *arguments]
    done = subprocess.run(command, env=env | {"GRIDTALLY_HOME": str(home)}, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def services(home):
    rows = json.loads(run(home, "gridtally", "stack", "status", "--output", "json").stdout)
    return {row["name"]: row for row in rows}


def figures(report):
    return [line.rstrip() for line in report.splitlines()[1:]]


def test_from_a_probe_through_the_stack_to_idracct(home):
    run(home, "gridtally", "apply", ACCEPTANCE / "jean-zay/site.yaml")
    assert "gridtally backup" in run(home, "gridtally", "stack", "up").stderr
    up = services(home)
    assert {name: row["state"] for name, row in up.items()} == dict.fromkeys(
        ["kafka", "opensearch", "worker-1", "server"], "up"
    )
    assert (home / "stack/address").read_text() == up["server"]["address"]
    run(home, "gridtally", "stack", "up")
    assert services(home) == up
    assert "are in its stack" in run(home, "gridtally", "serve", "--listen", "127.0.0.1:0", status=1).stderr
    supervisor = StackFolder(home).recorded()["supervisor"].find()
    processes = [supervisor, *supervisor.children(recursive=True)]

    run(home, "gridtally", "apply", ACCEPTANCE / "jean-zay/site.yaml")
    os.kill(up["kafka"]["pid"], signal.SIGKILL)
    wait_for(lambda: StackFolder(home).recorded()["kafka"].pid != up["kafka"]["pid"])
    wait_for(lambda: kafka_is_ready(up["kafka"]["address"]))
    jobs = ACCEPTANCE / "idracct/jobs.sacct"
    run(home, "gridtally-probe", "send", "--kafka", up["kafka"]["address"], "--site", "jean-zay", jobs)
    expected = figures((ACCEPTANCE / "idracct/full.txt").read_text())
    idracct = ("idracct", "--project", "prj1", "--at", "2019-11-15")
    wait_for(lambda: figures(run(home, *idracct).stdout) == expected, what="the acceptance report")
    assert StackFolder(home).living()["worker-1"].pid == up["worker-1"]["pid"]

    processes += supervisor.children(recursive=True)
    run(home, "gridtally", "stack", "down")
    assert not [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
    assert {row["state"] for row in services(home).values()} == {"down"}
    assert not (home / "stack/address").exists()
    assert "gridtally stack up" in run(home, *idracct, status=1).stderr


def test_a_failed_start_names_the_log_and_leaves_no_process(home):
    data = home / "stack/kafka/data"
    data.mkdir(parents=True)
    (data / "meta.properties").write_text("version=damaged")
    failed = run(home, "gridtally", "stack", "up", status=1)
    assert f"kafka ended while the stack was starting; see {home}/stack/logs/kafka.log" in failed.stderr
    started = [line.split()[-1] for line in (home / "stack/logs/supervisor.log").open() if " as pid " in line]
    assert len(started) >= 2
    assert not any(psutil.pid_exists(int(pid)) for pid in started)
    assert not (home / "stack/address").exists()
