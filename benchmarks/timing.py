"""Stopwatches, and the line that each figure gets."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SCRIPTS = Path(sys.executable).parent


@dataclass
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0
    """The whole host's CPU time counts, so that servers are included."""
    stolen_seconds: float = 0
    """The hypervisor gave this much of the host's CPU time to others."""
    megabytes: float = 0
    """This is the peak of a command with its children. Pages that they share count once."""

    def __str__(self):
        times = f"{self.seconds:.1f} s (CPU {self.cpu_seconds:.1f} s, steal {self.stolen_seconds:.1f} s)"
        return f"{times}, {self.megabytes:.0f} MB" if self.megabytes else times


@contextmanager
def measuring():
    cost, before, began = Cost(), psutil.cpu_times(), time.perf_counter()
    yield cost
    cost.seconds, after = time.perf_counter() - began, psutil.cpu_times()
    cost.cpu_seconds = after.user + after.system - before.user - before.system
    cost.stolen_seconds = after.steal - before.steal


def run(program, *arguments, **variables):
    """Runs a program, and returns its standard output."""
    return subprocess.check_output(
        [SCRIPTS / program, *map(str, arguments)], text=True, env=os.environ | variables
    )


def cost_of(program, *arguments):
    command = [SCRIPTS / program, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as errors:
        with (
            measuring() as cost,
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors) as child,
        ):
            process = psutil.Process(child.pid)
            while child.poll() is None:
                with suppress(psutil.Error, subprocess.TimeoutExpired):
                    family = (process, *process.children(recursive=True))
                    size = sum(member.memory_full_info().pss for member in family)
                    cost.megabytes = max(cost.megabytes, size / 1e6)
                    child.wait(1)
        if child.returncode:
            errors.seek(0)
            sys.exit(f"{program} {arguments} failed:\n{errors.read()}")
    return cost


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def median_of(times, work, *arguments):
    return statistics.median(timed(work, *arguments) for _ in range(times))


def p95(values):
    return statistics.quantiles(values, n=20)[-1]


def report(name, figure):
    print(f"{name:<56} {figure}", flush=True)
