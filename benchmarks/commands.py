"""Times whole commands on local books, where starting up is most of the work.

usage: python -m benchmarks.commands [--jobs N] [--rounds N]

The commands of a comparison take turns, so that a busy machine slows them alike. Ratios are of CPU time.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks import workload
from benchmarks.timing import SCRIPTS, report, run

ROUNDS = 15
BALANCE = ("balance", "--project", "p001", "--at", "2026-12-20")
IMPORT_GRPC = (sys.executable, "-c", "import grpc")


def gridtally(home, *arguments):
    return (SCRIPTS / "gridtally", "--home", home, *arguments)


def median_times(commands, rounds=ROUNDS):
    """Returns each command's CPU seconds and wall seconds. A first round only warms the caches."""
    # An installed program has its bytecode.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    def times(command):
        cpu, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, env=variables, check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, time.perf_counter() - began

    _, *samples = ([times(command) for command in commands] for _ in range(rounds + 1))
    return [tuple(map(median, zip(*column, strict=True))) for column in zip(*samples, strict=True)]


def compare(name, ours, other_name, other):
    report(name, f"{ours[0]:.3f} s CPU, {ours[1]:.3f} s wall; {ours[0] / other[0]:.2f}x {other_name}")


def time_start(home, rounds=ROUNDS):
    """Compares `usage` and `balance` on the books of a home with a Python that only imports grpc."""
    commands = [IMPORT_GRPC, gridtally(home, "usage"), gridtally(home, *BALANCE)]
    grpc, usage, balance = median_times(commands, rounds)
    compare("The whole `usage` command", usage, "import grpc", grpc)
    compare("The whole `balance --project` command", balance, "import grpc", grpc)


def make_books(home, jobs, projects):
    """The jobs are the same for any number of projects, so only the site file grows."""
    home.mkdir()
    with patch.object(workload, "PROJECTS", projects):
        (home / "site.yaml").write_text(workload.site_file(jobs))
    workload.write_sacct(home / "jobs.sacct", workload.jobs(jobs))
    run("gridtally", "--home", home, "apply", home / "site.yaml")
    run("gridtally", "--home", home, "import", home / "jobs.sacct")
    return home


def time_many_projects(folder, jobs=100_000, rounds=ROUNDS):
    """Makes books of 300 and of 3,000 projects in the folder, compares them, and returns the first's home."""
    homes = [make_books(Path(folder, f"{projects}-projects"), jobs, projects) for projects in (300, 3000)]
    few, many = median_times([gridtally(home, *BALANCE) for home in homes], rounds)
    compare("`balance --project` among 3,000 projects", many, "that among 300", few)
    return homes[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        time_start(time_many_projects(folder, given.jobs, given.rounds), given.rounds)


if __name__ == "__main__":
    main()
