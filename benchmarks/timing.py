"""Stopwatches, and the line that each figure gets."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SCRIPTS = Path(sys.executable).parent


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """At its peak, with its children. Pages that they share count once."""


def run(program, *arguments, **variables):
    """Its standard output."""
    return subprocess.check_output(
        [SCRIPTS / program, *map(str, arguments)], text=True, env=os.environ | variables
    )


def cost_of(program, *arguments):
    began, peak = time.perf_counter(), 0
    with psutil.Popen([SCRIPTS / program, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = (process, *process.children(recursive=True))
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
                process.wait(1)
    if process.returncode:
        sys.exit(f"{program} {arguments} failed")
    return Cost(time.perf_counter() - began, peak / 1e6)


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
