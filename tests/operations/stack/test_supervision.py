"""These tests run the supervisor and `down` with small programs in place of the servers."""

import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from rich.console import Console

from gridtally.app.startup import load_settings, open_service
from gridtally.cli.installation import Installation
from gridtally.cli.output import Reporter
from gridtally.operations.stack import control, unprivileged
from gridtally.operations.stack.folder import StackFolder, StackPlan, write_private_file
from gridtally.operations.stack.planning import settings_text
from gridtally.operations.stack.processes import ProcessIdentity, Program, free_ports, stop
from gridtally.operations.stack.supervisor import Service
from gridtally_probe.errors import GridtallyError, InputError
from tests.servers import wait_for

QUIET = Console(quiet=True)
NO_MOUNTS = ("setpriv", "--bounding-set=-sys_admin")
"""This prefix gives root only the powers that it has in most containers."""
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the servers as another user")


@pytest.fixture
def folder(tmp_path):
    folder = StackFolder(tmp_path / "my home")
    folder.create()
    yield folder
    control.down(folder.home, QUIET)


def up(folder, **options):
    installation = Installation(load_settings, open_service)
    installation.given_home = str(folder.home)
    control.up(installation, None, QUIET, Reporter(), **options)


@pytest.fixture
def supervised(folder):
    sleeper = Program(command=["sleep", "600"], folder=folder.home)
    # The supervisor asks these ports whether the servers are ready, so they must stay this test's own.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = dict.fromkeys(("kafka", "opensearch"), closed.getsockname()[1])
        write_private_file(
            folder.plan_file, StackPlan(ports=ports, programs=dict.fromkeys(ports, sleeper)).model_dump_json()
        )
        control._start_supervisor(folder)
        wait_for(lambda: len(folder.running_processes()) == 3)
        yield folder.running_processes()


def test_a_killed_service_is_started_again(folder, supervised):
    os.kill(supervised["kafka"].pid, signal.SIGKILL)
    wait_for(lambda: folder.running_processes().get("kafka") not in (None, supervised["kafka"]))
    assert folder.running_processes()["opensearch"] == supervised["opensearch"]


def test_down_ends_the_orphans_of_a_killed_supervisor(folder, supervised):
    os.kill(supervised["supervisor"].pid, signal.SIGKILL)
    wait_for(lambda: not control.is_supervised(folder.home))
    assert supervised["kafka"].running_process()
    assert control.down(folder.home, QUIET)
    assert not any(identity.running_process() for identity in supervised.values())
    assert not control.down(folder.home, QUIET)


def test_deleting_the_home_ends_the_stack(folder, supervised):
    shutil.rmtree(folder.home)
    wait_for(lambda: not any(identity.running_process() for identity in supervised.values()), 30)


@pytest.mark.parametrize("other", [{"started": 0.5}, {"boot": "an earlier boot"}])
def test_down_spares_a_process_that_took_over_a_pid(folder, other):
    with subprocess.Popen(["sleep", "600"]) as stranger:
        earlier = ProcessIdentity.of(stranger.pid).model_copy(update=other)
        write_private_file(folder.path / "run/kafka.json", earlier.model_dump_json())
        was_running = control.down(folder.home, QUIET)
        spared = stranger.poll() is None
        stranger.kill()
    assert spared
    assert not was_running


def test_a_process_that_ignores_sigterm_is_killed():
    deaf = "import signal, time; signal.signal(15, signal.SIG_IGN); print(flush=True); time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", deaf], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        stop([ProcessIdentity.of(process.pid)], grace_seconds=0.5)
    assert process.returncode == -signal.SIGKILL


def test_a_service_that_keeps_failing_is_tried_less_and_less_often(folder, caplog):
    service = Service(folder, "server", Program(command=[str(folder.home / "absent")], folder=folder.home))
    tries = []
    for second in range(100):
        caplog.clear()
        service.keep_running(second)
        tries += [second] * len(caplog.records)
    assert tries == [0, 1, 3, 7, 15, 31, 61, 91]


def test_a_port_is_kept_unless_it_was_taken():
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = other.getsockname()[1]
        (free,) = free_ports([0])
        assert free < 32_768, "outgoing connections get the ports from there on"
        ports = free_ports([taken, free, 0])
    assert ports[1] == free
    assert len({taken, 0, *ports}) == 5


@pytest.mark.parametrize(
    ("own", "sweep_seconds"),
    [
        (b"", 300),
        (b"\xef\xbb\xbf# ours\r\nsweep_seconds: 010\r\n", 10),
        (b"{kafka: {bootstrap: 'k:1', prefix: x}, opensearch: {url: 'http://o'}, sweep_seconds: 7}", 7),
    ],
)
def test_the_stack_keeps_the_homes_settings_except_its_servers(folder, own, sweep_seconds):
    (folder.home / "settings.yaml").write_bytes(own)
    write_private_file(folder.settings, settings_text(folder, StackPlan(ports={"kafka": 1, "opensearch": 2})))
    settings = load_settings(folder.settings)
    assert settings.sweep_seconds == sweep_seconds
    assert (settings.kafka.bootstrap, settings.kafka.prefix) == ("127.0.0.1:1", "gridtally")
    assert settings.opensearch.url == "http://opensearch.invalid"
    assert settings.opensearch.socket_file == str(folder.opensearch_socket)


def test_up_reports_a_fault_in_the_homes_settings_before_it_starts_anything(folder):
    (folder.home / "settings.yaml").write_text("sweep_seconds: often\n")
    with pytest.raises(InputError, match=r"my home/settings.yaml:1: sweep_seconds"):
        up(folder)
    assert folder.recorded_processes() == {}


@as_root
@pytest.mark.parametrize("may_mount", [True, False])
def test_a_server_gets_its_data_below_a_private_folder(tmp_path, monkeypatch, may_mount):
    private = tmp_path / "private"
    private.mkdir(mode=0o700)
    if not may_mount:
        monkeypatch.setattr(unprivileged, "LAUNCHER", (*NO_MOUNTS, *unprivileged.LAUNCHER))
    for _ in range(2):
        server = unprivileged.server_folder(private / "a home/kafka", Path(shutil.which("sh")))
        server.create_subfolder("data")
        write = ["sh", "-c", 'id -u >> "$1"', "sh", str(server.seen_as / "data/who")]
        assert server.program(write).start(tmp_path / "log").wait() == 0
    assert (private / "a home/kafka/data/who").read_text() == f"{server.account}\n" * 2
    assert not (private / "a home/kafka").is_symlink()
    assert stat.S_IMODE(private.stat().st_mode) == 0o700


@as_root
def test_a_private_home_is_refused_where_the_server_gets_no_mount(tmp_path, monkeypatch):
    without_mounts = 'case "$*" in *--mount*) echo unshare: not permitted >&2; exit 1;; esac; exec "$@"'
    monkeypatch.setattr(unprivileged, "LAUNCHER", ("sh", "-c", without_mounts, "sh", *unprivileged.LAUNCHER))
    tmp_path.chmod(0o700)
    with pytest.raises(InputError, match=r"\(unshare: not permitted\); choose a home"):
        unprivileged.server_folder(tmp_path / "kafka", Path(shutil.which("sh")))


@as_root
def test_a_servers_data_pass_to_an_account_that_nothing_else_has(tmp_path):
    """The first release ran both servers as `nobody`."""
    data, victim = tmp_path / "kafka/data", tmp_path / "victim"
    (data / "topic").mkdir(parents=True)
    (data / "topic/segment").touch()
    victim.touch()
    (data / "link").symlink_to(victim)
    subprocess.run(["chown", "-R", "65534:65534", data], check=True)

    def owner():
        server = unprivileged.server_folder(tmp_path / "kafka", Path(shutil.which("sh")))
        server.create_subfolder("data")
        assert {path.lstat().st_uid for path in (data, *data.rglob("*"))} == {server.account}
        return server.account

    first = owner()
    assert first in unprivileged.ACCOUNTS
    assert owner() == first
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=first):
        assert owner() != first
    assert victim.stat().st_uid == 0


@pytest.mark.parametrize(
    "wrapper", [(), pytest.param(NO_MOUNTS, marks=as_root)], ids=["as it is", "container"]
)
def test_a_server_behind_the_gate_has_its_own_network_and_ends_with_the_gate(tmp_path, wrapper):
    (tmp_path / "password").write_text("secret")
    gate = ["--gate", "9200", tmp_path / "socket", "0", tmp_path / "password"]
    account = ["--account", "60578"] if os.geteuid() == 0 else []
    server = ["sh", "-c", "echo; exec sleep 600"]
    command = [*wrapper, *unprivileged.LAUNCHER, *account, *gate, "--own-network", "--", *server]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as launcher:
        try:
            launcher.stdout.readline()
            (child,) = psutil.Process(launcher.pid).children()
            identity, network = ProcessIdentity.of(child.pid), Path(f"/proc/{child.pid}/ns/net").readlink()
        finally:
            launcher.kill()
    assert network != Path("/proc/self/ns/net").readlink()
    wait_for(lambda: not identity.running_process(), 30)


def test_up_refuses_a_host_without_isolation_unless_told(folder, monkeypatch):
    def fetch(_):
        raise GridtallyError("got as far as fetching")

    monkeypatch.setattr(unprivileged, "LAUNCHER", ("sh", "-c", "echo unshare: not permitted >&2; exit 1"))
    monkeypatch.setattr(control, "fetch_software", fetch)
    with pytest.raises(GridtallyError, match=r"\(unshare: not permitted\).* --allow-open-opensearch"):
        up(folder)
    with pytest.raises(GridtallyError, match="as far as fetching"):
        up(folder, allow_open=True)
