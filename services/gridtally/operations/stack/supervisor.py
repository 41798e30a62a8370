"""The detached process that starts a stack's services, and starts again whichever ends."""

import logging
import signal
import subprocess
import sys
import time
from pathlib import Path

from gridtally.operations.stack.folder import JAVA_SERVERS, Plan, StackFolder, stop_services
from gridtally.operations.stack.health import kafka_is_ready, opensearch_is_ready
from gridtally.operations.stack.processes import Identity, Program, trim_log

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 30
STEADY_SECONDS = 60
"""After running this long, a service has recovered, and its back-off starts afresh."""


class Service:
    def __init__(self, folder: StackFolder, name: str, program: Program) -> None:
        self._folder, self.name, self._program = folder, name, program
        self._process: subprocess.Popen[bytes] | None = None
        self._started = self._due = self._backoff = 0.0
        self.identity: Identity | None = None

    def keep_running(self, now: float) -> None:
        trim_log(self._folder.log(self.name))
        if self._process and self._process.poll() is not None:
            self._back_off(now, f"ended with status {self._process.returncode}")
            self._process = None
        if not self._process and now >= self._due:
            self._started = now
            try:
                self._start()
            except OSError as error:
                self._back_off(now, f"cannot start: {error}")

    def reap(self) -> None:
        """In a container, pid 1 may never do it."""
        if self._process:
            self._process.poll()

    def _start(self) -> None:
        process = self._program.start(self._folder.log(self.name))
        try:
            self.identity = self._folder.record(self.name, process.pid)
        except OSError:  # `down` could not find a process that has no record.
            process.kill()
            process.wait()
            raise
        self._process = process
        log.info("%s started as pid %d", self.name, process.pid)

    def _back_off(self, now: float, cause: str) -> None:
        steady = now - self._started > STEADY_SECONDS
        self._backoff = 1 if steady else min(self._backoff * 2 or 1, MAX_BACKOFF_SECONDS)
        self._due = now + self._backoff
        log.warning("%s %s; starting it again in %d s", self.name, cause, self._backoff)


def supervise(folder: StackFolder) -> None:
    """Until SIGTERM, or until the home is deleted, after which nobody could stop the services."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    plan = folder.plan()
    services = [Service(folder, name, program) for name, program in plan.programs.items()]
    servers_came_up = False
    try:
        while not signals and folder.plan_file.exists():
            for service in services:
                if servers_came_up or service.name in JAVA_SERVERS:
                    service.keep_running(time.monotonic())
            servers_came_up = servers_came_up or _servers_are_ready(folder, plan)
            time.sleep(TICK_SECONDS)
    finally:
        stop_services({service.name: service.identity for service in services if service.identity})
        for service in services:
            service.reap()
        log.info("stopped")


def _servers_are_ready(folder: StackFolder, plan: Plan) -> bool:
    return opensearch_is_ready(folder.opensearch()) and kafka_is_ready(folder.kafka(plan))


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("opensearch").setLevel(logging.ERROR)  # It warns of each health check that fails.
    supervise(StackFolder(Path(sys.argv[1])))
