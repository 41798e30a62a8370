"""Starts and stops programs, and recognises them later, when another process may have their pid."""

import contextlib
import os
import secrets
import socket
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import filelock
import psutil
from pydantic import BaseModel

from gridtally.waiting import wait_until

MAX_LOG_BYTES = 20 * 2**20
PORTS = range(20_000, 32_000)
"""These lie below the ports of outgoing connections, which could take a port before its server binds it."""
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Program(BaseModel, frozen=True):
    command: list[str]
    folder: Path
    env: dict[str, str] | None = None
    """With None, the program inherits the environment."""

    def start(self, log: Path) -> "subprocess.Popen[bytes]":
        with log.open("ab") as output:
            return subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )


class ProcessIdentity(BaseModel, frozen=True):
    pid: int
    boot: str
    started: float
    """The start is in seconds after boot, so setting the clock does not change it."""

    @classmethod
    def of(cls, pid: int) -> "ProcessIdentity":
        boot = BOOT_ID.read_text().strip() if psutil.LINUX else ""
        return cls(
            pid=pid, boot=boot, started=round(psutil.Process(pid).create_time() - psutil.boot_time(), 2)
        )

    def running_process(self) -> psutil.Process | None:
        """Returns None if the process has ended. psutil checks again for a reused pid before each signal."""
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.pid)
            # A zombie leader may still have threads that hold ports and locks.
            ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
            if not ended and ProcessIdentity.of(self.pid) == self:
                return process
        return None


def stop(identities: Sequence[ProcessIdentity], grace_seconds: float = 30) -> None:
    """Sends SIGTERM, then SIGKILL after the grace period, and waits for the processes to end."""
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in filter(None, map(ProcessIdentity.running_process, identities)):
            with contextlib.suppress(psutil.NoSuchProcess):
                end(process)
                process.resume()
        wait_until(
            lambda: not any(map(ProcessIdentity.running_process, identities)), grace_seconds, pause=0.05
        )


@contextlib.contextmanager
def take_lock(path: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """Takes a lock, which the system releases however its holder ends."""
    lock = filelock.FileLock(path, mode=0o600)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        on_wait()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def trim_log(log: Path) -> None:
    """Moves a large log's content to `.log.1`. Writers append, so they carry on at the new end."""
    with contextlib.suppress(OSError):
        if log.stat().st_size > MAX_LOG_BYTES:
            log.with_suffix(".log.1").write_bytes(log.read_bytes())
            os.truncate(log, 0)


def free_ports(preferred: Sequence[int]) -> list[int]:
    """Returns distinct loopback ports. A preferred port is kept if it is free, and 0 asks for any."""
    with contextlib.ExitStack() as sockets:

        def take(port: int) -> int:
            with contextlib.suppress(OSError):
                return int(sockets.enter_context(socket.create_server(("127.0.0.1", port))).getsockname()[1])
            return 0

        kept = [port and take(port) for port in preferred]
        fresh = filter(None, map(take, (secrets.choice(PORTS) for _ in range(1000))))
        return [port or next(fresh) for port in kept]
