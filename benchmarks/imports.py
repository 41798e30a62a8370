"""Times an embedded import beside sacct, other accounting tools and an earlier release, on the same jobs.

It needs root and Slurm. A peer is left out unless its option is given.
"""

import argparse
import json
import os
import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil

from benchmarks import workload
from benchmarks.auditor import running_auditor
from benchmarks.books import DATE, connect, operator_token, serving
from benchmarks.slurmdbd import slurmdbd_with
from benchmarks.timing import cost_of, median_of, report, run
from tests.probe.slurm.lab import why_unavailable
from tests.servers import wait_for

PROJECTS = {"the largest project": "p000", "a small project": "p001"}


def beside(name, cost, other_name, other):
    report(name, f"{cost}: {other.seconds / cost.seconds:.2f}x the rate of {other_name}")


def load(program, home, site_file, jobs_file):
    run(program, "--home", home, "apply", site_file)
    return cost_of(program, "--home", home, "import", jobs_file)


def time_slurm(folder, given):
    """Writes jobs.sacct. Returns what that cost, and the seconds for each project's year."""
    scratch = folder / "scratch"
    with slurmdbd_with(workload.jobs(given.jobs)) as slurmdbd:
        printing = min(
            (slurmdbd.sacct(folder / "jobs.sacct") for _ in range(2)), key=lambda cost: cost.seconds
        )
        report(f"sacct prints {given.jobs:,} jobs", printing)
        years = {project: slurmdbd.sacct(scratch, "-A", project).seconds for project in PROJECTS.values()}
        if given.slurm2sql:
            cost = slurmdbd.run(
                scratch, given.slurm2sql, folder / "slurm2sql.sqlite", "--jobs-only", "--quiet"
            )
            size = (folder / "slurm2sql.sqlite").stat().st_size / given.jobs
            report("slurm2sql stores them, with its own sacct", f"{cost}, {size:.0f} bytes a job")
            with closing(sqlite3.connect(folder / "slurm2sql.sqlite")) as db:
                for name, project in PROJECTS.items():
                    seconds = median_of(
                        3, db.execute, "SELECT sum(CPUTime) FROM slurm WHERE Account = ?", [project]
                    )
                    report(f"slurm2sql's total for {name}, the query alone", f"{seconds:.2f} s")
    return printing, years


def _cpu_percent(process):
    return process.cpu_percent(1)


def time_totals(years):
    """Returns each project's CPU seconds."""
    totals = {}
    with serving() as address:
        connect(address)
        wait_for(
            lambda: sum(map(_cpu_percent, psutil.Process().children())) < 5, what="its first sweep to end"
        )
        ask = partial(run, GRIDTALLY_SERVER=address, GRIDTALLY_TOKEN=operator_token())
        for name, project in PROJECTS.items():
            seconds = median_of(9, ask, "idracct", "-p", project, "--at", DATE)
            ratio = f"{years[project] / seconds:.1f}x as fast as sacct's {years[project]:.2f} s"
            report(f"The whole idracct process for {name}", f"{seconds:.2f} s: {ratio}")
            [row] = json.loads(ask("gridtally", "usage", "--project", project, "--output", "json"))
            totals[project] = row["cpu_seconds"]
    return totals


def time_auditor(given, first, totals):
    with running_auditor(given.auditor) as auditor:
        cost = auditor.store(workload.jobs(given.jobs))
        report("AUDITOR stores them", f"{cost}, {auditor.disk_bytes() / given.jobs:.0f} bytes a job")
        beside("Import", first, "AUDITOR", cost)
        for name, project in PROJECTS.items():
            assert auditor.cpu_seconds_of(project) == totals[project]
            report(f"AUDITOR's total for {name}", f"{median_of(1, auditor.cpu_seconds_of, project):.2f} s")


def time_earlier_release(folder, given):
    site_file, unlike, home = folder / "site.yaml", folder / "unlike.sacct", folder / "earlier"
    workload.write_sacct(unlike, workload.with_own_shapes(workload.jobs(given.jobs)))
    earlier = load(given.earlier_release, home, site_file, unlike)
    ours = load("gridtally", folder / "unlike", site_file, unlike)
    beside("Import where every job has its own shape", ours, f"the earlier release, {earlier}", earlier)
    question = ("--home", home, "usage", "--by", "project,category,month", "--output", "json")
    before = json.loads(run(given.earlier_release, *question))
    report("Upgrading those books, with the backup", cost_of("gridtally", *question))
    after = json.loads(run("gridtally", *question))
    assert [{key: row[key] for key in before[0]} for row in after] == before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--auditor", type=Path, metavar="FOLDER", help="its source, with a release build")
    parser.add_argument("--slurm2sql", type=Path, metavar="PROGRAM")
    parser.add_argument("--earlier-release", type=Path, metavar="PROGRAM", help="its `gridtally` command")
    given = parser.parse_args()
    if reason := why_unavailable():
        parser.error(reason)
    with tempfile.TemporaryDirectory() as name:
        folder, home = Path(name), Path(name) / "home"
        os.environ["GRIDTALLY_HOME"] = str(home)
        printing, years = time_slurm(folder, given)
        (folder / "site.yaml").write_text(workload.site_file(given.jobs))
        first = load("gridtally", home, folder / "site.yaml", folder / "jobs.sacct")
        beside("Import", first, "sacct", printing)
        size = sum(file.stat().st_size for file in home.glob("books.sqlite*"))
        report("Disk for each run, with totals and indices", f"{size / given.jobs:.0f} bytes")
        beside(
            "Import again", cost_of("gridtally", "import", folder / "jobs.sacct"), "the first import", first
        )
        totals = time_totals(years)
        (folder / "dearer.yaml").write_text(workload.site_file(given.jobs, cpu_weight=2))
        beside("Repricing", cost_of("gridtally", "apply", folder / "dearer.yaml"), "the first import", first)
        if given.auditor:
            time_auditor(given, first, totals)
        if given.earlier_release:
            time_earlier_release(folder, given)


if __name__ == "__main__":
    main()
