"""`up`, `down` and `status` of the stack of one home."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
from rich.console import Console

from gridtally.cli.installation import Installation
from gridtally.cli.output import Reporter
from gridtally.cli.remote import listens
from gridtally.operations.stack import health
from gridtally.operations.stack.fetch import fetch_software
from gridtally.operations.stack.folder import (
    JAVA_SERVERS,
    SUPERVISOR,
    Plan,
    StackFolder,
    stop_services,
    write_whole,
)
from gridtally.operations.stack.kafka_logins import SERVICE_USER, kept_password, set_password
from gridtally.operations.stack.planning import settings_text, write_plan
from gridtally.operations.stack.processes import Identity, Program, stop, take_lock
from gridtally.operations.stack.unprivileged import isolation_fault
from gridtally.operations.upgrades.service import upgrade_if_due
from gridtally.stores.opening import upgrade_is_due
from gridtally.streams.group import assignments, worker_id
from gridtally.waiting import wait_until
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError

START_SECONDS = 300
SUPERVISOR_STOP_SECONDS = 75
REAP_SECONDS = 3
LOG_LINES_SHOWN = 5


@dataclass(frozen=True)
class ServiceStatus:
    name: str
    address: str | None
    state: str
    """up, starting (it runs, and is not ready for work) or down."""
    pid: int | None


def up(
    installation: Installation,
    workers: int | None,
    console: Console,
    reporter: Reporter,
    allow_open: bool = False,
) -> None:
    """Returns when every service is ready. Without `workers`, there are as many as last time."""
    folder, load_settings = StackFolder(installation.home), installation.load_settings

    def upgrade() -> None:
        upgrade_if_due(folder.home, load_settings(folder.settings), reporter)

    with _in_turn(folder, console):
        plan = folder.plan()
        workers = workers or plan.workers
        if (own_settings := folder.home / "settings.yaml").exists():
            load_settings(own_settings)  # A fault is reported against the user's file, not the stack's copy.
        isolated = _can_isolate(allow_open)
        if SUPERVISOR in folder.living():
            if (
                (workers, isolated) == (plan.workers, plan.isolated)
                and folder.settings.exists()
                and folder.settings.read_text() == settings_text(folder, plan)
                and all(path.exists() for path in folder.passwords)
                and not upgrade_is_due(folder.home, load_settings(folder.settings))
            ):
                _wait_until_ready(folder, plan, console, upgrade, first_start=False)
                return
            console.print("Restarting the stack with its new release, workers, settings or passwords")
        software = fetch_software(console)
        _stop_all(folder)
        try:
            plan = write_plan(folder, software, workers, isolated)
            _start_supervisor(folder)
            _wait_until_ready(folder, plan, console, upgrade, first_start=True)
        except BaseException:
            _stop_all(folder)
            folder.address.unlink(missing_ok=True)
            raise
        for name in JAVA_SERVERS:
            if (link := folder.path / name).is_symlink():
                console.print(f"The data of {name} are in {link.readlink()}, to which {link} links")


def down(home: Path, console: Console) -> bool:
    """Keeps the data. Returns whether anything was running."""
    folder = StackFolder(home)
    if not folder.path.exists():
        return False
    with _in_turn(folder, console):
        was_running = bool(folder.living())
        _stop_all(folder)
        folder.address.unlink(missing_ok=True)
    return was_running


def status(home: Path) -> list[ServiceStatus]:
    folder = StackFolder(home)
    with _naming_files():
        plan, living = folder.plan(), folder.living()
    ready = _ready(folder, plan, living)
    return [
        ServiceStatus(
            name, plan.address(name) or None, "up" if name in ready else "starting", living[name].pid
        )
        if name in living
        else ServiceStatus(name, None, "down", None)
        for name in plan.names
    ]


def is_supervised(home: Path) -> bool:
    return SUPERVISOR in StackFolder(home).living()


def is_isolated(home: Path) -> bool:
    return StackFolder(home).plan().isolated


def _can_isolate(allow_open: bool) -> bool:
    if (fault := isolation_fault()) and not allow_open:
        raise GridtallyError(
            f"this host gives OpenSearch no network of its own ({fault}), so every local user could read and "
            "change the books. Allow user namespaces, or run as a root that may create namespaces. If you "
            "trust every user of this host, run `gridtally stack up --allow-open-opensearch`"
        )
    return not fault


def _start_supervisor(folder: StackFolder) -> None:
    # The services must not be sent to another server, nor import from the home, their working folder.
    env = {
        key: value for key, value in os.environ.items() if key not in ("GRIDTALLY_SERVER", "GRIDTALLY_TOKEN")
    }
    command = [sys.executable, "-m", "gridtally.operations.stack.supervisor", str(folder.home)]
    program = Program(command=command, folder=folder.home, env=env | {"PYTHONSAFEPATH": "1"})
    process = program.start(folder.log(SUPERVISOR))
    try:
        folder.record(SUPERVISOR, process.pid)
    except BaseException:
        process.terminate()
        raise


def _stop_all(folder: StackFolder) -> None:
    running = [process for each in folder.recorded().values() if (process := each.find())]
    if supervisor := folder.recorded().get(SUPERVISOR):
        stop([supervisor], SUPERVISOR_STOP_SECONDS)
    stop_services(folder.recorded())  # Those that outlived a killed supervisor.
    if left := folder.living():
        names = ", ".join(f"{name} (pid {identity.pid})" for name, identity in left.items())
        raise GridtallyError(f"SIGKILL did not end {names}")
    psutil.wait_procs(running, REAP_SECONDS)  # `ps` lists them until pid 1 has reaped them.
    folder.forget_processes()


def _ready(folder: StackFolder, plan: Plan, living: dict[str, Identity]) -> set[str]:
    checks: dict[str, Callable[[], bool]] = {
        "kafka": lambda: health.kafka_is_ready(folder.kafka(plan)),
        "opensearch": lambda: health.opensearch_is_ready(folder.opensearch()),
        "server": lambda: health.server_is_ready(plan.address("server")),
    }
    ready = {name for name, check in checks.items() if name in living and check()}
    workers = {worker_id(each.pid): name for name, each in living.items() if name.startswith("worker-")}
    if workers and "kafka" in ready:
        with contextlib.suppress(UnavailableError):
            ready |= {workers[each] for each in assignments(folder.kafka(plan)) if each in workers}
    return ready


def _add_service_login(folder: StackFolder, plan: Plan) -> None:
    """Does nothing until the broker itself holds its port, and answers."""
    with contextlib.suppress(UnavailableError, psutil.NoSuchProcess):
        broker = folder.living().get("kafka")
        if broker and listens(psutil.Process(broker.pid).uids().real, plan.ports["kafka"]):
            set_password(folder.kafka_as_broker(plan), SERVICE_USER, kept_password(folder.kafka_password))


def _wait_until_ready(
    folder: StackFolder, plan: Plan, console: Console, upgrade: Callable[[], None], first_start: bool
) -> None:
    first_seen: dict[str, Identity] = {}
    waiting: list[str] = []

    def are_ready(names: Sequence[str]) -> bool:
        ready = _ready(folder, plan, folder.living())
        if "kafka" not in ready:
            _add_service_login(folder, plan)
        if all(name in ready for name in names):
            return True
        if waiting != (unready := [name for name in plan.names if name not in ready]):
            waiting[:] = unready
            console.print(f"Waiting for {', '.join(waiting)}")
        first_seen.update(folder.recorded() | first_seen)
        for name, identity in first_seen.items():
            if (first_start or name == SUPERVISOR) and not identity.find():
                raise _failure(folder, name, "ended while the stack was starting")
        return False

    def wait_for(names: Sequence[str]) -> None:
        if not wait_until(lambda: are_ready(names), START_SECONDS, pause=0.4):
            raise _failure(folder, waiting[0], f"was not ready after {START_SECONDS} s")

    wait_for(["opensearch"])
    # The server would do it too, but unseen, and large books take longer than a start may.
    upgrade()
    wait_for(plan.names)
    write_whole(folder.address, plan.address("server"))


def _failure(folder: StackFolder, name: str, what: str) -> GridtallyError:
    log = folder.log(name if folder.log(name).exists() else SUPERVISOR)
    # Java's stack frames would crowd out the cause.
    lines = [line for line in log.read_text(errors="replace").splitlines() if not line.startswith("\t")]
    last = "".join(f"\n  {line[:300]}" for line in lines[-LOG_LINES_SHOWN:])
    return GridtallyError(f"{name} {what}; see {log}{last}")


@contextlib.contextmanager
def _in_turn(folder: StackFolder, console: Console) -> Iterator[None]:
    with _naming_files():
        folder.create()
        with take_lock(folder.path / "lock", lambda: console.print("Waiting for another `stack` command")):
            yield


@contextlib.contextmanager
def _naming_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or 'the stack'}: {error.strerror}") from error
