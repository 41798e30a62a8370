"""What both modes need: processes that always end, traps, a disk that can fill up, and the reports."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.chaos.reckoning import Figures

PATIENCE_SECONDS = 120
"""For anything whose duration does not depend on the number of jobs."""


class StuckError(Exception):
    """The run cannot go on without someone's help."""


def within(seconds, condition):
    """The condition's first true value, or None once the time is up."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            return None
        time.sleep(0.1)
    return value


class Rig:
    def __init__(self, folder, cleanup, jobs):
        self.folder, self.cleanup = folder, cleanup
        self.home = folder / "home"
        self.patience = PATIENCE_SECONDS + jobs // 200
        self.problems = []
        self._traps = folder / "traps"
        self._traps.mkdir()
        self.home.mkdir()
        self._processes = []

    def start(self, log, *arguments, stdout=None):
        """Runs Python. Nothing in the environment may point it at another installation."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GRIDTALLY_")}
        with (self.folder / f"{log}.log").open("a") as file:
            process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                env=environment | {"GRIDTALLY_HOME": str(self.home)},
                stdin=subprocess.DEVNULL,
                stdout=stdout or file,
                stderr=file,
            )
        self._processes.append(process)
        return process

    def start_trapped(self, log, *arguments, sabotage=None):
        script = Path(__file__).with_name("trapped.py")
        return self.start(log, "-P", script, self._traps, sabotage or "", *arguments)

    def start_command(self, *arguments, stdout=None):
        return self.start("commands", "-m", "gridtally", *arguments, stdout=stdout)

    def stop_all(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def finish(self, process):
        if status := process.wait(self.patience):
            words = " ".join(process.args[3:])
            raise StuckError(f"`{words}` ended with status {status}: {self.log('commands')[-500:]}")

    def run(self, *arguments):
        self.finish(self.start_command(*arguments))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def watch_log(self, name, *texts):
        """A condition: one of the texts has been logged since now."""
        known = len(self.log(name))
        return lambda: any(text in self.log(name)[known:] for text in texts)

    def set_trap(self, place, number):
        draft = self._traps / "draft"
        draft.write_text(signal.Signals(number).name)
        draft.rename(self._traps / place)

    def caught(self, place, seconds, unless=lambda: False):
        """The process that took the trap, if any did in time. The trap is gone afterwards."""
        trap = self._traps / place
        within(seconds, lambda: not trap.exists() or unless())
        with contextlib.suppress(FileNotFoundError):
            trap.unlink()
            return None
        [taken] = self._traps.glob("taken-*")
        [*_, process] = (started for started in self._processes if taken.name == f"taken-{started.pid}")
        within(PATIENCE_SECONDS, lambda: process.poll() is not None or _is_stopped(process))
        taken.unlink()
        return process

    def rows(self, *arguments):
        """A report's rows, which are printed one a line, so that a million need not be parsed at once."""
        path = self.folder / "report.json"
        with path.open("w") as file:
            self.finish(self.start_command(*arguments, "--output", "json", stdout=file))
        with path.open() as file:
            yield from (json.loads(line.rstrip(",\n")) for line in file if line.lstrip().startswith("{"))

    def figures(self):
        """The books, as a user sees them."""
        runs = defaultdict(list)
        names = ("project", "user", "state", "wall_seconds", "cpu_seconds", "gpu_seconds", "charges")
        for row in self.rows("jobs"):
            runs[row["job_id"]].append(tuple(row[name] for name in names))
        by, sums = (
            ("project", "user", "category", "day"),
            ("runs", "cpu_seconds", "gpu_seconds", "charged_seconds"),
        )
        totals = {
            tuple(row[name] for name in by): [row[name] for name in sums]
            for row in self.rows("usage", "--by", ",".join(by))
        }
        balances = {
            (row["project"], row["category"]): (
                row["granted_hours"],
                row["used_hours"],
                row["remaining_hours"],
            )
            for row in self.rows("balance", "--at", "2026-12-31")
        }
        alerts = Counter(
            (row["project"], row["category"], row["threshold"])
            for row in self.rows("alerts")
            if row["kind"] == "threshold"
        )
        return Figures(dict(runs), totals, balances, alerts)


def _is_stopped(process):
    with contextlib.suppress(ChildProcessError):
        return os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT)


class Disk:
    """A folder on a tmpfs of its own. Without the right to mount, a limit on file size stands in."""

    def __init__(self, folder, cleanup):
        folder.mkdir(exist_ok=True)
        self._folder = folder
        mount = ["mount", "-t", "tmpfs", "-o", "size=50%", "chaos", folder]
        self.is_real = not subprocess.run(mount, capture_output=True, check=False).returncode
        if self.is_real:
            cleanup.callback(subprocess.run, ["umount", "--lazy", folder], check=False)

    @contextlib.contextmanager
    def full(self, process):
        """The process's files cannot grow."""
        if self.is_real:
            self._fill()
        else:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
        try:
            yield
        finally:
            if self.is_real:
                self._resize("50%")
                (self._folder / "ballast").unlink()
            elif process.poll() is None:
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

    def _fill(self):
        usage = os.statvfs(self._folder)
        self._resize((usage.f_blocks - usage.f_bfree) * usage.f_frsize + 2**25)
        with (self._folder / "ballast").open("wb", buffering=0) as file, contextlib.suppress(OSError):
            for _ in range(1024):
                file.write(bytes(2**20))

    def _resize(self, size):
        subprocess.run(["mount", "-o", f"remount,size={size}", self._folder], check=True)
