"""Times an open invoice after many closed months, and weighs a refund over a long window.

usage: python -m benchmarks.invoices [--months N] [--jobs-a-month N] [--refunds N ...] [--opensearch URL]

Two installations hold the same open month. One has a single closed month before it, and the other has
--months. They are asked in turn, so that both meet the same load on the machine.
"""

import argparse
import contextlib
import os
import re
import resource
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import psutil
import yaml

from benchmarks import workload
from benchmarks.timing import SCRIPTS, report, run, timed
from gridtally.stores.opensearch.store import OpenSearchStore
from gridtally.values.days import days_of, month_before
from gridtally_probe.rpc import Connection
from gridtally_probe.wire import invoices_pb2 as wire
from tests import servers
from tests.centre import Centre, drop_indices

OPEN_MONTH = "2026-06"
ROUNDS = 11


def priced_site():
    site = yaml.safe_load(workload.site_file(1)) | {"currency": "EUR", "grants": []}
    for category, price in (("CPU", "0.012"), ("GPU", "0.9")):
        site["categories"][category]["prices"] = [{"per_hour": price}]
    return site


def jobs_of(month, count):
    """No job leaves its month, so that the open month is the same whatever came before."""
    days = days_of(month)
    jobs = workload.jobs(count, days.start, days.start * count, days.start * 86_400, 25 * 86_400)
    return (job for job in jobs if job.end < (days.stop - 1) * 86_400)


@contextlib.contextmanager
def centre_after(folder, closed_months, jobs_a_month, opensearch):
    months = [OPEN_MONTH]
    for _ in range(closed_months):
        months.insert(0, month_before(months[0]))
    centre, prefix = Centre(folder), servers.unique_prefix()
    try:
        if opensearch:
            centre.books.store = OpenSearchStore(opensearch, prefix)
            centre.serve()
        centre.apply(priced_site())
        workload.write_sacct(
            folder / "jobs.sacct", (job for month in months for job in jobs_of(month, jobs_a_month))
        )
        centre.run("import", folder / "jobs.sacct")
        for month in months[-2::-1]:  # A closing checks all closed months just before it, so go backwards.
            centre.run("close", month, "--force")
        yield centre
    finally:
        centre.close()
        if opensearch:
            drop_indices(opensearch, prefix)


def cpu_seconds(work, *arguments):
    def spent():
        return sum(
            sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )

    before = spent()
    work(*arguments)
    return spent() - before


def compare(name, works, months):
    for clock, measure in (("wall", timed), ("CPU", cpu_seconds)):
        one, many = map(median, zip(*([measure(work) for work in works] for _ in range(ROUNDS)), strict=True))
        report(
            f"{name}, {clock}",
            f"{one * 1000:.0f} ms after 1 month, {many * 1000:.0f} ms after {months}: {many / one:.2f}x",
        )


def time_invoices(folder, given):
    with contextlib.ExitStack() as stack:
        centres = [
            stack.enter_context(
                centre_after(folder / f"after-{months}", months, given.jobs_a_month, given.opensearch)
            )
            for months in (1, given.months)
        ]
        one, many = (timed(centre.run, "invoice", OPEN_MONTH) for centre in centres)
        report("The first invoice, which checks every closed month", f"{one:.1f} s and {many:.1f} s")
        one, many = (centre.rows("invoice", OPEN_MONTH) for centre in centres)
        assert one == many != []
        environments = [{name: value for name, value in centre.env.items() if value} for centre in centres]
        commands = [
            partial(run, "gridtally", "invoice", OPEN_MONTH, "-o", "json", **env) for env in environments
        ]
        compare("The whole invoice command", commands, given.months)
        request = wire.GetInvoiceRequest(month=OPEN_MONTH)
        clients = [Connection(centre.serve(), "admin-secret") for centre in centres]
        calls = [partial(client.call, request, wire.GetInvoiceResponse) for client in clients]
        compare("The invoice RPC", calls, given.months)


def weigh_refunds(folder, counts):
    for count in counts:
        home = folder / f"refund-{count}"
        home.mkdir()
        os.environ["GRIDTALLY_HOME"] = str(home)
        workload.write_sacct(home / "jobs.sacct", workload.jobs(count))
        run("gridtally", "import", home / "jobs.sacct")
        window = ("--from", "2025-12-31", "--to", "2026-12-31")
        began, megabytes = time.perf_counter(), peak_megabytes("refund", *window, "--reason", "outage")
        report(
            f"A refund of {count:,} runs",
            f"{megabytes:.0f} MB at its peak, {time.perf_counter() - began:.0f} s",
        )


def peak_megabytes(*arguments):
    """Adds up the command and its children. The kernel keeps their highest marks, so no peak is missed."""
    kibibytes = {}
    with psutil.Popen([SCRIPTS / "gridtally", *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                for member in (process, *process.children(recursive=True)):
                    if mark := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{member.pid}/status").read_text()):
                        kibibytes[member.pid] = int(mark[1])
            time.sleep(0.2)
    assert not process.returncode
    return sum(kibibytes.values()) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--months", type=int, default=60)
    parser.add_argument("--jobs-a-month", type=int, default=10_000)
    parser.add_argument("--refunds", type=int, nargs="*", default=[20_000, 100_000, 200_000])
    parser.add_argument("--opensearch", metavar="URL")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.months:
            time_invoices(Path(folder), given)
        weigh_refunds(Path(folder), given.refunds)


if __name__ == "__main__":
    main()
