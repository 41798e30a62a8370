"""What all modes need: processes that always end, traps, and the reports."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import psutil

from benchmarks.chaos.forking import ForkedCommand
from benchmarks.chaos.reckoning import Figures

PATIENCE_SECONDS = 120
"""For anything whose duration does not depend on the number of jobs."""


class StuckError(Exception):
    """The run cannot go on without someone's help."""


def within(seconds, condition, pause=0.1):
    """The condition's first true value, or None once the time is up."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            return None
        time.sleep(pause)
    return value


class Rig:
    def __init__(self, folder, cleanup, jobs, sabotage=None, release=None):
        """`release` is the PYTHONPATH of the last release, if the run begins with that."""
        self.folder, self.cleanup, self.release, self._sabotage = folder, cleanup, release, sabotage
        self.home = folder / "home"
        self.patience = PATIENCE_SECONDS + jobs // 200
        self.problems = []
        self._traps = folder / "traps"
        self._traps.mkdir()
        self.home.mkdir()
        self._processes = []

    def _environment(self):
        """Nothing in it may point a process at another installation."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GRIDTALLY_")}
        return environment | {"GRIDTALLY_HOME": str(self.home)}

    def start(self, log, *arguments, launcher=(), variables=None):
        """Runs Python."""
        with (self.folder / f"{log}.log").open("a") as file:
            process = subprocess.Popen(
                [*launcher, sys.executable, *map(str, arguments)],
                env=self._environment() | (variables or {}),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self._processes.append(process)
        return process

    def _with_traps(self, host, arguments):
        if not (clock := self._traps / f"clock-{host}").exists():
            clock.write_bytes(bytes(8))
        return [*map(str, (self._traps, clock, self._sabotage or "", *arguments))]

    def start_service(self, log, *arguments, host, launcher):
        script = Path(__file__).with_name("trapped.py")
        return self.start(log, "-P", script, *self._with_traps(host, arguments), launcher=launcher)

    def start_command(self, *arguments, log="commands", output=None, variables=None):
        path, environment = self.folder / f"{log}.log", self._environment() | (variables or {})
        path.touch()
        process = ForkedCommand(self._with_traps("here", arguments), environment, output or path, path)
        self._processes.append(process)
        return process

    def start_released(self, log, *arguments, launcher=()):
        return self.start(log, *arguments, launcher=launcher, variables={"PYTHONPATH": self.release})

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

    def set_clock(self, host, seconds_off):
        """Moves the clock of the trapped processes of that host, now and after a restart."""
        with (self._traps / f"clock-{host}").open("r+b") as file:
            file.write(seconds_off.to_bytes(8, signed=True))

    def set_trap(self, place, number):
        draft = self._traps / "draft"
        draft.write_text(signal.Signals(number).name)
        draft.rename(self._traps / place)

    def caught(self, place, seconds, unless=lambda: False):
        """The process that took the trap, if any did in time. The trap is gone afterwards."""
        trap = self._traps / place
        within(seconds, lambda: not trap.exists() or unless(), pause=0.03)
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
        path.write_text("")
        self.finish(self.start_command(*arguments, "--output", "json", output=path))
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
        hours = ("granted_hours", "used_hours", "remaining_hours", "held_hours")
        balances = {
            (row["project"], row["category"]): tuple(row[name] for name in hours)
            for row in self.rows("balance", "--at", "2026-12-31")
        }
        alerts = Counter(
            (row["project"], row["category"], row["threshold"])
            for row in self.rows("alerts")
            if row["kind"] == "threshold"
        )
        requests = Counter(
            (row["project"], row["reason"], row["state"]) for row in self.rows("request", "list")
        )
        return Figures(dict(runs), totals, balances, alerts, requests)


def _is_stopped(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(process.pid).status() == psutil.STATUS_STOPPED
