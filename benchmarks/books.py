"""Loads a seeded year through the real commands, and times what people then ask.

usage: python -m benchmarks.books [--jobs N] [--growth N] [--streaming] [--workers N] [--seconds N]

All is timed at --jobs, and again once the books hold --growth times as many. The settings are the defaults.
"""

import argparse
import contextlib
import json
import os
import subprocess
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from statistics import median

from benchmarks import streams, workload
from benchmarks.timing import SCRIPTS, cost_of, measuring, median_of, p95, report, run, timed
from gridtally.operations.stack.processes import free_ports
from gridtally.waiting import retrying
from gridtally_probe.rpc import Connection
from gridtally_probe.wire import query_pb2 as query
from tests.settings import Settings

DATE = "2026-12-20"
BALANCE_CALLS = 2000
CUTS = (
    ("project category", {"measures": ["cost", "users", "wait"], "compare": True}),
    ("user", {"top": 10}),
    ("group quarter state", {}),
    ("account qos month", {"measures": ["users"]}),
    ("day partition", {"measures": ["wait", "utilisation"]}),
    ("project week", {"top": 10}),
    ("week", {"measures": ["users"]}),
    ("project category week", {}),
    ("user", {"measures": ["efficiency"]}),
)


@contextlib.contextmanager
def serving():
    address = f"127.0.0.1:{free_ports([0])[0]}"
    command = [SCRIPTS / "gridtally", "serve", "--listen", address]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            yield address
        finally:
            server.terminate()


@cache
def operator_token():
    return run("gridtally", "token", "create", "--role", "operator").strip()


def connect(address):
    client = Connection(address, operator_token())
    retrying(60, pause=0.2)(balance, client)
    return client


def balance(client, *projects):
    return client.call(query.GetBalancesRequest(projects=projects, at=DATE), query.GetBalancesResponse)


def time_queries(client, seconds):
    """Returns the p95 of the largest project's balance."""
    interval = seconds / BALANCE_CALLS
    one, every, began = [], [], time.monotonic()
    for number in range(BALANCE_CALLS):
        time.sleep(max(began + number * interval - time.monotonic(), 0))
        one.append(timed(balance, client, "p000"))
        if number % 50 == 0:
            every.append(timed(balance, client))
    largest = p95(one)
    report(
        "Balance RPC of the largest project",
        f"p95 {largest * 1000:.1f} ms, median {median(one) * 1000:.1f} ms",
    )
    report("Balance RPC of all 300 projects", f"median {median(every):.2f} s, worst {max(every):.2f} s")
    ask = partial(run, GRIDTALLY_SERVER=client.address, GRIDTALLY_TOKEN=operator_token())
    seconds = median_of(3, ask, "gridtally", "invoice", "2026-03")
    report("The whole process for a month's invoices", f"{seconds:.2f} s")
    time_cuts(client)
    return largest


def time_cuts(client):
    year = query.Selection(from_date="2026-01-01", to_date="2026-12-31")
    for by, options in CUTS:
        request = query.GetUsageRequest(selection=year, by=by.split(), page_size=100_000, **options)
        asked = " ".join(
            [by, *options.get("measures", ()), *(name for name in options if name != "measures")]
        )
        report(f"A year by {asked}", f"{median_of(3, client.call, request, query.GetUsageResponse):.2f} s")
    for project, categories in (("p000", []), ("p000", ["GPU"]), ("p150", [])):
        selection = query.Selection(projects=[project], categories=categories)
        request = query.ListJobsRequest(selection=selection, sort="-charge", page_size=50)
        seconds = median_of(3, client.call, request, query.ListJobsResponse)
        report(" ".join(["The 50 dearest jobs of", project, *categories]), f"{seconds:.2f} s")


def loads(home, given):
    """Each file to load with its jobs, under grants that fit them. The caller has written the first."""
    stored = 0
    for seed, total in enumerate(dict.fromkeys((given.jobs, given.jobs * given.growth)), 1):
        print(f"\nAt {total:,} runs", flush=True)
        (home / "site.yaml").write_text(workload.site_file(total))
        run("gridtally", "apply", home / "site.yaml")
        if stored:
            workload.write_sacct(home / "jobs.sacct", workload.jobs(total - stored, seed, stored + 1))
        yield home / "jobs.sacct", total - stored
        stored = total


def embedded(home, given):
    times, stored = [], 0
    for path, jobs in loads(home, given):
        cost = cost_of("gridtally", "import", path)
        report(f"Import of {jobs:,} jobs", f"{cost}, {jobs / cost.seconds:,.0f}/s")
        stored += jobs
        size = sum(file.stat().st_size for file in home.glob("books.sqlite*"))
        report("Disk for each run, with totals and indices", f"{size / stored:.0f} bytes")
        workload.write_sacct(path, workload.running(10**9))
        run("gridtally", "import", path)
        with serving() as address:
            times.append(time_queries(connect(address), given.seconds))
    report("Balance RPC, last over first", f"{times[-1] / times[0]:.2f}x")


def streaming(home, given):
    run("gridtally", "stack", "up", "--workers", given.workers)
    services = {
        row["name"]: row for row in json.loads(run("gridtally", "stack", "status", "--output", "json"))
    }
    stack, client = streams.Stack(home, services), connect(services["server"]["address"])
    times, peaks, stored = [], [], 0
    for path, jobs in loads(home, given):
        with measuring() as cost:
            stack.backfill(path)
        rate = jobs / cost.seconds
        report(f"Backfill of {jobs:,} jobs, probe to balances", f"{cost}, {rate:,.0f}/s")
        stored += jobs
        stack.await_quiet()
        bare = stack.bare_rate()
        report("Backfill beside bare indexing", f"{rate / bare:.2f}x of {bare:,.0f} documents/s")
        report("Disk for each run, with totals and indices", f"{stack.disk_bytes() / stored:.0f} bytes")
        workload.write_sacct(path, workload.running(10**9 + stored))
        report(f"A round of {workload.RUNNING:,} running jobs", f"{timed(stack.backfill, path):.1f} s")
        times.append(time_queries(client, given.seconds))
        stack.time_live(client, workload.ending(10**9 + stored, streams.LIVE_SECONDS, streams.LIVE_RATE))
        peaks.append(stack.worker_megabytes())
        report("Peak memory of a worker", f"{peaks[-1]:.0f} MB")
    report("Balance RPC, last over first", f"{times[-1] / times[0]:.2f}x")
    report("Memory of a worker, last over first", f"{peaks[-1] / peaks[0]:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--growth", type=int, default=10)
    parser.add_argument("--streaming", action="store_true")
    parser.add_argument("--workers", type=int, default=2)
    # A whole sweep's period lets the server's own tasks weigh as they do in life.
    parser.add_argument("--seconds", type=float, default=Settings().sweep_seconds, help="for the balances")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        os.environ["GRIDTALLY_HOME"] = folder
        workload.write_sacct(home / "jobs.sacct", workload.jobs(given.jobs))
        if not given.streaming:
            return embedded(home, given)
        try:
            return streaming(home, given)
        finally:
            run("gridtally", "stack", "down")


if __name__ == "__main__":
    main()
