"""These tests drive the whole streaming mode through its commands."""

import contextlib
import json
import os
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
import urllib3
import yaml
from confluent_kafka import KafkaError, Producer

from gridtally.operations.stack.folder import StackFolder
from gridtally.operations.stack.kafka_logins import revoke_probe_login, set_password
from gridtally.operations.stack.supervisor import kafka_is_ready
from gridtally.settings.servers import KafkaSettings
from gridtally.streams.acls import allow_probe
from gridtally.streams.topics import client_config
from gridtally_probe.kafka import site_topic
from tests.servers import wait_for

pytestmark = pytest.mark.servers

ACCEPTANCE = Path(__file__).parents[2] / "data/acceptance"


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


def stack_processes(home):
    supervisor = StackFolder(home).recorded_processes()["supervisor"].running_process()
    return [supervisor, *supervisor.children(recursive=True)]


def listening_ports(home):
    """Returns the stack's ports in the host's network."""
    sockets = [
        connection for process in stack_processes(home) for connection in process.net_connections("inet")
    ]
    return {connection.laddr.port for connection in sockets if connection.status == psutil.CONN_LISTEN}


def add_probe(home, site, folder):
    """Returns the probe's settings file."""
    arguments = ("stack", "probe", "add", "--site", site, "--password-file", folder / f"{site}.password")
    settings = folder / f"{site}.yaml"
    settings.write_text(run(home, "gridtally", *arguments).stdout)
    return settings


@pytest.fixture(scope="module")
def stack():
    """Yields the home of a running stack. Every user can enter the folders above it, and its path is long."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        home = Path(folder) / ("our centre " * 10).strip()
        home.mkdir(mode=0o755)
        try:
            run(home, "gridtally", "apply", ACCEPTANCE / "jean-zay/site.yaml")
            assert "gridtally backup" in run(home, "gridtally", "stack", "up").stderr
            yield home
        finally:
            run(home, "gridtally", "stack", "down")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
@pytest.mark.parametrize("uid", [65534, 54321], ids=["nobody", "a person"])
def test_another_user_gets_nothing_from_any_port_or_file(stack, uid):
    stack.chmod(0o755)
    ports = listening_ports(stack)
    assert len(ports) >= 4
    files = [str(path) for path in (stack / "stack").rglob("*")]
    for process in stack_processes(stack):
        files += [f"/proc/{process.pid}/{name}" for name in ("environ", "cwd", "root", "ns/net")]
    given = json.dumps({"uid": uid, "ports": list(ports), "files": files})
    got = subprocess.check_output(
        [sys.executable, Path(__file__).with_name("stranger.py")], input=given.encode()
    )
    assert json.loads(got) == []


def test_the_stack_listens_only_on_its_guarded_ports_and_shows_no_password(stack):
    folder = StackFolder(stack)
    guarded = {folder.plan().ports[name] for name in ("kafka", "kafka-controller", "opensearch", "server")}
    (portal,) = listening_ports(stack) - guarded
    assert f"portal: http://127.0.0.1:{portal}" in folder.log("server").read_text()

    shown = [path.read_text() for path in (folder.plan_file, folder.settings, *folder.path.glob("logs/*"))]
    shown += [str(process.as_dict(["cmdline", "environ"])) for process in stack_processes(stack)]
    passwords = {path.read_text().strip() for path in folder.passwords}
    assert len(passwords) == 3
    assert not [password for password in passwords if password in "".join(shown)]


def test_the_password_opens_opensearch_for_one_request_at_a_time(stack):
    password = (stack / "stack/secrets/opensearch.password").read_text().strip()
    login = urllib3.make_headers(basic_auth=f"gridtally:{password}", accept_encoding=True)
    with urllib3.connection_from_url(f"http://{services(stack)['opensearch']['address']}") as connection:
        repository = {"type": "fs", "settings": {"location": "nightly"}}
        assert connection.request("PUT", "/_snapshot/nightly", json=repository, headers=login).status == 200
        taken = connection.request("PUT", "/_snapshot/nightly/one?wait_for_completion=true", headers=login)
        assert "gridtally-daily" in taken.json()["snapshot"]["indices"]
        assert connection.request("GET", "/_snapshot/nightly/one").status == 401
        assert connection.request("HEAD", "/absent", headers=login).status == 404
    assert list((stack / "stack/opensearch/snapshots/nightly").iterdir())


def test_silent_strangers_do_not_hold_up_the_gate(stack):
    address = ("127.0.0.1", StackFolder(stack).plan().ports["opensearch"])
    with contextlib.ExitStack() as strangers:
        for _ in range(300):
            strangers.enter_context(socket.create_connection(address))
        assert (
            urllib3.request("GET", "http://{}:{}".format(*address), retries=False, timeout=30).status == 401
        )


def test_a_probes_login_writes_only_for_its_site_and_only_until_it_is_revoked(stack, tmp_path):
    north, south = (
        KafkaSettings(**yaml.safe_load(add_probe(stack, site, tmp_path).read_text())["kafka"])
        for site in ("north", "South.2")
    )
    assert stat.S_IMODE(Path(north.sasl_password_file).stat().st_mode) == 0o600
    for site, file, cause in (
        ("north", "north.password", "exists already"),
        ("a/b", "other", "is not 1 to 64"),
    ):
        arguments = ("stack", "probe", "add", "--site", site, "--password-file", tmp_path / file)
        assert cause in run(stack, "gridtally", *arguments, status=1).stderr
    assert not (tmp_path / "other").exists()

    def may_write(producer, topic):
        faults = []
        producer.produce(topic, b"", on_delivery=lambda fault, _: faults.append(fault))
        producer.flush(30)
        assert faults[0] is None or faults[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
        return faults[0] is None

    producers = [Producer(client_config(login)) for login in (north, south)]
    own, other = site_topic("gridtally", "north"), site_topic("gridtally", "South.2")
    topics = [own, other, "gridtally.usage", "gridtally.charges"]
    assert [topic for topic in topics if may_write(producers[0], topic)] == [own]

    run(stack, "gridtally", "stack", "probe", "revoke", north.sasl_user)
    assert not may_write(producers[0], own)
    assert not kafka_is_ready(north)
    assert may_write(producers[1], other)
    listed = run(stack, "gridtally", "stack", "probe", "list", "--output", "json").stdout
    assert json.loads(listed) == [{"user": south.sasl_user, "site": "South.2"}]
    assert "no probe" in run(stack, "gridtally", "stack", "probe", "revoke", "gridtally", status=1).stderr


def test_a_killed_broker_comes_back_and_the_worker_outlives_it(stack):
    folder, up = StackFolder(stack), services(stack)
    # This name comes first in Java's hash tables. Were it deleted, Kafka would restart without any login.
    kafka, revoked = folder.kafka(folder.plan()), "probe-west-00000040"
    allow_probe(kafka, "west", f"User:{revoked}")
    set_password(kafka, revoked, "soon revoked")
    revoke_probe_login(kafka, revoked)

    os.kill(up["kafka"]["pid"], signal.SIGKILL)
    wait_for(lambda: folder.recorded_processes()["kafka"].pid != up["kafka"]["pid"])
    wait_for(lambda: kafka_is_ready(kafka))
    wait_for(lambda: {row["state"] for row in services(stack).values()} == {"up"})
    assert folder.running_processes()["worker-1"].pid == up["worker-1"]["pid"]


def test_from_a_probe_through_the_stack_to_idracct(stack, tmp_path):
    """This test ends the stack, so it comes last of those that share it."""
    home, folder = stack, StackFolder(stack)
    up = services(home)
    assert {name: row["state"] for name, row in up.items()} == dict.fromkeys(
        ["kafka", "opensearch", "worker-1", "server"], "up"
    )
    assert (home / "stack/address").read_text() == up["server"]["address"]
    run(home, "gridtally", "stack", "up")
    assert services(home) == up
    assert "are in its stack" in run(home, "gridtally", "serve", "--listen", "127.0.0.1:0", status=1).stderr
    processes = stack_processes(home)

    run(home, "gridtally", "apply", ACCEPTANCE / "jean-zay/site.yaml")
    settings = add_probe(home, "jean-zay", tmp_path)
    run(home, "gridtally-probe", "send", "--settings", settings, ACCEPTANCE / "idracct/jobs.sacct")
    expected = figures((ACCEPTANCE / "idracct/full.txt").read_text())
    idracct = ("idracct", "--project", "prj1", "--at", "2019-11-15")
    wait_for(lambda: figures(run(home, *idracct).stdout) == expected, what="the acceptance report")
    assert folder.running_processes()["worker-1"].pid == up["worker-1"]["pid"]
    assert "REPEATED" in run(home, "gridtally", "replay").stdout

    processes += stack_processes(home)
    run(home, "gridtally", "stack", "down")
    assert not [
        process for process in processes if process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    ]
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
