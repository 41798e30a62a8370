"""Loads a seeded year through the real commands, and times what people then ask.

usage: python -m benchmarks.books [--jobs N] [--streaming] [--workers N]

Queries are timed at a tenth of the jobs and again at all of them. The bare ratio of streaming mode is to
indexing the same run documents into the same OpenSearch, with nothing else to do.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC
from io import BytesIO
from itertools import islice
from pathlib import Path
from unittest import mock

import tenacity

from benchmarks import workload
from gridtally.books.store import RunWrite, all_runs
from gridtally.core.scope import Scope
from gridtally.stack.processes import free_ports
from gridtally.stores.opensearch import OpenSearchStore
from gridtally.stores.opensearch.cluster import Cluster
from gridtally_probe.errors import UnavailableError
from gridtally_probe.reading import ReadOptions, run_key
from gridtally_probe.rpc import Connection
from gridtally_probe.slurm import files
from gridtally_probe.wire import ingest_pb2 as ingest
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.usage_pb2 import UsageBatch

SCRIPTS = Path(sys.executable).parent
DATE = "2026-12-20"


def run(program, *arguments):
    """Its seconds and its peak memory in MB."""
    began = time.perf_counter()
    process = subprocess.Popen([SCRIPTS / program, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{program} {arguments} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def p95(values):
    return statistics.quantiles(values, n=20)[-1]


def report(name, figure):
    print(f"{name:<52} {figure}", flush=True)


@contextlib.contextmanager
def embedded(home, _):
    address = f"127.0.0.1:{free_ports([0])[0]}"
    with subprocess.Popen(
        [SCRIPTS / "gridtally", "serve", "--listen", address], stderr=subprocess.DEVNULL
    ) as server:
        try:
            yield {"server": {"address": address}}
        finally:
            server.terminate()


@contextlib.contextmanager
def streaming(home, workers):
    run("gridtally", "stack", "up", "--workers", workers)
    try:
        rows = json.loads(
            subprocess.check_output([SCRIPTS / "gridtally", "stack", "status", "--output", "json"])
        )
        yield {row["name"]: row for row in rows}
    finally:
        run("gridtally", "stack", "down")


def balance(client, *projects):
    return client.call(query.GetBalancesRequest(projects=projects, at=DATE), query.GetBalancesResponse)


def time_queries(client, jobs):
    largest = [timed(lambda: balance(client, "p000")) for _ in range(60)]
    report(f"Balance RPC, largest project, {jobs:,} runs", f"p95 {p95(largest) * 1000:.0f} ms")
    report(
        "  all 300 projects", f"{statistics.median(timed(lambda: balance(client)) for _ in range(3)):.2f} s"
    )
    remote = ["--server", client.address]
    idracct = statistics.median(run("idracct", *remote, "-p", "p000", "--at", DATE)[0] for _ in range(5))
    report("  the whole idracct process", f"{idracct:.2f} s")
    report(
        "  a month's invoices, whole process", f"{run('gridtally', *remote, 'invoice', '2026-01')[0]:.2f} s"
    )
    return p95(largest)


def time_live(client, first_number, seconds=20):
    """500 jobs a second, in ten batches. A batch's receipt is written after its balances."""
    jobs = workload.jobs(seconds * 500, 2, first_number, workload.NEW_YEAR + workload.YEAR, seconds)
    text = "\n".join([workload.HEADER, *(job.row() for job in jobs), ""])
    records = files.read(BytesIO(text.encode()), "live", ReadOptions("big", UTC))
    batches = [
        UsageBatch(format_version=1, import_id=1, number=n, records=islice(records, 50))
        for n in range(seconds * 10)
    ]
    began, delays = time.perf_counter(), {}

    def send():
        for batch in batches:
            time.sleep(max(began + batch.number / 10 - time.perf_counter(), 0))
            client.call(ingest.SubmitRequest(batch=batch), ingest.SubmitResponse)

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        while len(delays) < len(batches) and time.perf_counter() - began < 10 * seconds:
            asked = ingest.GetReceiptsRequest(import_id=1, numbers=set(range(len(batches))) - delays.keys())
            for receipt in client.call(asked, ingest.GetReceiptsResponse).receipts:
                delays[receipt.number] = time.perf_counter() - began - receipt.number / 10
            time.sleep(0.1)
        sending.result()
    report("Record sent to balance visible, 500 jobs/s", f"p95 {p95(list(delays.values())):.2f} s")


def bare_rate(url):
    """Only the bulk calls are timed: the documents are ready."""
    bare, bulks = OpenSearchStore(url, "bare"), []
    runs = list(islice(all_runs(OpenSearchStore(url), Scope()), 100_000))
    bare.kinds()
    with mock.patch.object(Cluster, "bulk", lambda _, writes: bulks.append(writes) or [True] * len(writes)):
        bare.put_runs([RunWrite(run_key(each.record), each, None) for each in runs])
    return len(runs) / timed(lambda: Cluster(url).bulk(bulks[0]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--streaming", action="store_true")
    parser.add_argument("--workers", type=int, default=2)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        os.environ["GRIDTALLY_HOME"] = str(home)
        home.mkdir()
        # A sweep in the middle would be timed too.
        (home / "settings.yaml").write_text("sweep_seconds: 86400\n")
        (home / "site.yaml").write_text(workload.site_file(given.jobs))
        tenth = given.jobs // 10
        workload.write_sacct(home / "first", workload.jobs(tenth))
        workload.write_sacct(home / "rest", workload.jobs(given.jobs - tenth, 3, tenth + 1))
        with (streaming if given.streaming else embedded)(home, given.workers) as services:
            run("gridtally", "apply", home / "site.yaml")
            os.environ["GRIDTALLY_TOKEN"] = token = subprocess.check_output(
                [SCRIPTS / "gridtally", "token", "create", "--role", "operator"], text=True
            ).strip()
            client = Connection(services["server"]["address"], token)
            tenacity.Retrying(
                retry=tenacity.retry_if_exception_type(UnavailableError),
                wait=tenacity.wait_fixed(0.2),
                stop=tenacity.stop_after_delay(60),
            )(balance, client)
            first, _ = run("gridtally", "import", home / "first")
            small = time_queries(client, tenth)
            rest, megabytes = run("gridtally", "import", home / "rest")
            rate = given.jobs / (first + rest)
            report(
                f"Import of {given.jobs:,} jobs",
                f"{first + rest:.0f} s, {rate:,.0f} jobs/s, {megabytes:.0f} MB",
            )
            report("Balance RPC, all over a tenth", f"{time_queries(client, given.jobs) / small:.2f}x")
            if given.streaming:
                url = f"http://{services['opensearch']['address']}"
                time_live(client, given.jobs + 1)
                status = [
                    Path(f"/proc/{row['pid']}/status").read_text()
                    for name, row in services.items()
                    if "worker" in name
                ]
                peak = max(int(text.partition("VmHWM:")[2].split()[0]) for text in status)
                report("Peak memory of a worker", f"{peak / 1024:.0f} MB")
                Cluster(url).request("POST", "/gridtally-*/_flush")
                size = Cluster(url).request("GET", "/gridtally-*/_stats/store")["_all"]["total"]["store"][
                    "size_in_bytes"
                ]
                bare = bare_rate(url)
                report("Import beside bare indexing", f"{rate / bare:.2f}x of {bare:,.0f} documents/s")
            else:
                size = sum(path.stat().st_size for path in home.glob("books.sqlite*"))
            report("Disk for each run, totals included", f"{size / given.jobs:.0f} bytes")


if __name__ == "__main__":
    main()
