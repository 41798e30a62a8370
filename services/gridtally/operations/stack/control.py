"""Starts and stops the stack of one home, and reports its status."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psutil
from rich.console import Console

from gridtally.cli.installation import Installation
from gridtally.cli.output import Reporter
from gridtally.cli.remote import listens
from gridtally.operations.stack.fetch import fetch_software
from gridtally.operations.stack.folder import (
    JAVA_SERVERS,
    SUPERVISOR,
    StackFolder,
    StackPlan,
    stop_services,
    write_private_file,
)
from gridtally.operations.stack.kafka_logins import SERVICE_USER, read_or_create_password, set_password
from gridtally.operations.stack.planning import settings_text, write_plan
from gridtally.operations.stack.processes import ProcessIdentity, Program, stop, take_lock
from gridtally.operations.stack.supervisor import kafka_is_ready, opensearch_is_ready, server_is_ready
from gridtally.operations.stack.unprivileged import why_no_isolation
from gridtally.operations.upgrades.service import upgrade_if_due
from gridtally.stores.opening import upgrade_is_due
from gridtally.streams.group import assignments, worker_id
from gridtally.waiting import wait_until
from gridtally_probe import runner
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError

START_SECONDS = 300
SUPERVISOR_STOP_SECONDS = 75
REAP_SECONDS = 3
LOG_LINES_SHOWN = 5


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

    with _stack_lock(folder, console):
        plan = folder.plan()
        workers = workers or plan.workers
        if (own_settings := folder.home / "settings.yaml").exists():
            load_settings(own_settings)  # A fault is reported against the user's file, not the stack's copy.
        isolated = _can_isolate(allow_open)
        if SUPERVISOR in folder.running_processes():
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
    """Stops the stack and keeps its data. Returns whether anything was running."""
    folder = StackFolder(home)
    if not folder.path.exists():
        return False
    with _stack_lock(folder, console):
        was_running = bool(folder.running_processes())
        _stop_all(folder)
        folder.address.unlink(missing_ok=True)
    return was_running


def status(home: Path) -> list[dict[str, object]]:
    """Returns a row for each service. One that is `starting` runs, but is not ready for work."""
    folder = StackFolder(home)
    with _explain_file_errors():
        plan, running = folder.plan(), folder.running_processes()
    ready = _ready(folder, plan, running)
    return [
        {
            "name": name,
            "address": (plan.address(name) or None) if name in running else None,
            "state": "up" if name in ready else "starting" if name in running else "down",
            "pid": running[name].pid if name in running else None,
        }
        for name in plan.names
    ]


def is_supervised(home: Path) -> bool:
    return SUPERVISOR in StackFolder(home).running_processes()


def is_isolated(home: Path) -> bool:
    return StackFolder(home).plan().isolated


def _can_isolate(allow_open: bool) -> bool:
    if (fault := why_no_isolation()) and not allow_open:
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
    running = list(filter(None, map(ProcessIdentity.running_process, folder.recorded_processes().values())))
    if supervisor := folder.recorded_processes().get(SUPERVISOR):
        stop([supervisor], SUPERVISOR_STOP_SECONDS)
    stop_services(folder.recorded_processes())  # Those that outlived a killed supervisor.
    if left := folder.running_processes():
        names = ", ".join(f"{name} (pid {identity.pid})" for name, identity in left.items())
        raise GridtallyError(f"SIGKILL did not end {names}")
    psutil.wait_procs(running, REAP_SECONDS)  # `ps` lists them until pid 1 has reaped them.
    folder.forget_processes()


def _ready(folder: StackFolder, plan: StackPlan, running: dict[str, ProcessIdentity]) -> set[str]:
    checks: dict[str, Callable[[], bool]] = {
        "kafka": lambda: kafka_is_ready(folder.kafka(plan)),
        "opensearch": lambda: opensearch_is_ready(folder.opensearch()),
        "server": lambda: server_is_ready(plan.address("server")),
    }
    ready = {name for name, check in checks.items() if name in running and check()}
    workers = {
        worker_id(process.pid): name for name, process in running.items() if name.startswith("worker-")
    }
    if workers and "kafka" in ready:
        with contextlib.suppress(UnavailableError):
            ready |= {workers[client] for client in assignments(folder.kafka(plan)) if client in workers}
    return ready


def _add_service_login(folder: StackFolder, plan: StackPlan) -> None:
    """Gives the services their Kafka login, but only once the broker itself holds its port and answers."""
    with contextlib.suppress(UnavailableError, psutil.NoSuchProcess):
        broker = folder.running_processes().get("kafka")
        if broker and listens(psutil.Process(broker.pid).uids().real, plan.ports["kafka"]):
            set_password(
                folder.kafka_as_broker(plan), SERVICE_USER, read_or_create_password(folder.kafka_password)
            )


def _wait_until_ready(
    folder: StackFolder, plan: StackPlan, console: Console, upgrade: Callable[[], None], first_start: bool
) -> None:
    first_seen: dict[str, ProcessIdentity] = {}
    waiting: list[str] = []

    def are_ready(names: Sequence[str]) -> bool:
        ready = _ready(folder, plan, folder.running_processes())
        if "kafka" not in ready:
            _add_service_login(folder, plan)
        if all(name in ready for name in names):
            return True
        if waiting != (unready := [name for name in plan.names if name not in ready]):
            waiting[:] = unready
            console.print(f"Waiting for {', '.join(waiting)}")
        first_seen.update(folder.recorded_processes() | first_seen)
        for name, identity in first_seen.items():
            if (first_start or name == SUPERVISOR) and not identity.running_process():
                raise _failure(folder, name, "ended while the stack was starting")
        return False

    def wait_for(names: Sequence[str]) -> None:
        if not wait_until(lambda: are_ready(names), START_SECONDS, pause=0.4):
            raise _failure(folder, waiting[0], f"was not ready after {START_SECONDS} s")

    wait_for(["opensearch"])
    # OpenSearch does not sync the key store that it has just made, and cannot start with an empty one.
    runner.run(["sync", *(folder.path / "opensearch/config").iterdir()])
    # The server would do it too, but unseen, and large books take longer than a start may.
    upgrade()
    wait_for(plan.names)
    write_private_file(folder.address, plan.address("server"))


def _failure(folder: StackFolder, name: str, what: str) -> GridtallyError:
    log = folder.log(name if folder.log(name).exists() else SUPERVISOR)
    # Java's stack frames would crowd out the cause.
    lines = [line for line in log.read_text(errors="replace").splitlines() if not line.startswith("\t")]
    last = "".join(f"\n  {line[:300]}" for line in lines[-LOG_LINES_SHOWN:])
    return GridtallyError(f"{name} {what}; see {log}{last}")


@contextlib.contextmanager
def _stack_lock(folder: StackFolder, console: Console) -> Iterator[None]:
    with _explain_file_errors():
        folder.create()
        with take_lock(folder.path / "lock", lambda: console.print("Waiting for another `stack` command")):
            yield


@contextlib.contextmanager
def _explain_file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or 'the stack'}: {error.strerror}") from error
