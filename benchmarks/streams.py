"""What only streaming mode has: a backfill through Kafka, live records, workers and bare indexing."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC
from io import BytesIO
from itertools import islice
from pathlib import Path
from statistics import median
from unittest import mock

import msgspec
import psutil

from benchmarks import workload
from benchmarks.timing import p95, report, run, timed
from gridtally.app.startup import load_settings
from gridtally.ledger.packed_runs import pack_run
from gridtally.ledger.store import RunWrite
from gridtally.stores.opensearch.cluster import Cluster
from gridtally.stores.opensearch.store import OpenSearchStore
from gridtally.streams.group import drain
from gridtally.waiting import wait_until
from gridtally_probe.kafka import KafkaSender
from gridtally_probe.reading import ReadOptions, run_key, unpacked
from gridtally_probe.slurm import files
from gridtally_probe.wire import ingest_pb2 as ingest
from gridtally_probe.wire.usage_pb2 import Heartbeat, UsageBatch

LIVE_SECONDS, BATCHES_A_SECOND, JOBS_A_BATCH = 30, 10, 50
LIVE_RATE = BATCHES_A_SECOND * JOBS_A_BATCH
BARE_RUNS = 200_000


class Stack:
    def __init__(self, home, services):
        self._services = services
        settings = load_settings(home / "stack/settings.yaml")
        self._kafka = settings.kafka
        self._url, self._access = settings.opensearch.url, settings.opensearch.access()
        self._probe_settings = home / "probe.yaml"
        login = ("--site", "big", "--password-file", home / "probe.password")
        self._probe_settings.write_text(run("gridtally", "stack", "probe", "add", *login))
        # A running probe has a heartbeat, which every balance reads. Sending a file leaves none.
        now = int(time.time())
        beat = Heartbeat(
            site="big", cluster="big", sent_time=now, complete_until=now, interval_seconds=86_400
        )
        KafkaSender(self._kafka.access()).send([UsageBatch(format_version=2, heartbeat=beat)])

    def backfill(self, path):
        run("gridtally-probe", "send", path, "--settings", self._probe_settings)
        while not drain(self._kafka, 60):
            pass

    def await_quiet(self):
        """After a backfill the server publishes Dashboards' history anew, and summarises the months."""
        cluster = Cluster(self._url, **self._access)
        # Each cut is asked several times, and must not come from a cache.
        cluster.request("PUT", "/gridtally-daily/_settings", {"index.requests.cache.enable": False})

        def writes_to(index):
            statistics = cluster.request("GET", f"/gridtally-{index}/_stats/indexing")
            return statistics["_all"]["total"]["indexing"]["index_total"]

        before = {index: writes_to(index) for index in ("allocation-days", "summaries")}
        wait_until(lambda: all(writes_to(index) > count for index, count in before.items()), 180, pause=2)
        wait_until(lambda: psutil.cpu_percent(5) < 25, 300)

    def worker_megabytes(self):
        """The highest peak so far."""
        pids = [row["pid"] for name, row in self._services.items() if name.startswith("worker")]
        peaks = (Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0] for pid in pids)
        return max(map(int, peaks)) * 1024 / 1e6

    def disk_bytes(self):
        cluster = Cluster(self._url, **self._access)
        cluster.request("POST", "/gridtally-*/_flush")
        return cluster.request("GET", "/gridtally-*/_stats/store")["_all"]["total"]["store"]["size_in_bytes"]

    def time_live(self, client, endings):
        """A batch's receipt is written after its balances and alerts, so this errs on the slow side."""
        text = "\n".join([workload.HEADER, *(job.row() for job in endings), ""])
        records = unpacked(files.read(BytesIO(text.encode()), "live", ReadOptions("big", UTC)))
        import_id = time.time_ns()
        batches = [
            UsageBatch(format_version=2, import_id=import_id, number=n, records=islice(records, JOBS_A_BATCH))
            for n in range(len(endings) // JOBS_A_BATCH)
        ]
        sender = KafkaSender(self._kafka.access())  # Only the service's own topic gives receipts.
        sender.check()
        began, waiting, delays = time.perf_counter(), set(), []

        def age(number):
            return time.perf_counter() - began - number / BATCHES_A_SECOND

        def send():
            for batch in batches:
                time.sleep(max(-age(batch.number), 0))
                waiting.add(batch.number)
                sender.send([batch])

        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(send)
            while waiting or not sending.done():
                asked = ingest.GetReceiptsRequest(import_id=import_id, numbers=list(waiting))
                for receipt in client.call(asked, ingest.GetReceiptsResponse).receipts:
                    waiting.remove(receipt.number)
                    delays.append(age(receipt.number))
                time.sleep(0.05)
            sending.result()
        figure = f"p95 {p95(delays):.2f} s, median {median(delays):.2f} s, worst {max(delays):.2f} s"
        report(f"Record sent to balance visible, {LIVE_RATE} jobs/s", figure)

    def bare_rate(self):
        """One client sends the documents of held runs to a new, like index. Only its requests are timed."""
        books, bare, cluster = (
            OpenSearchStore(self._url, **self._access),
            OpenSearchStore(self._url, "bare", **self._access),
            Cluster(self._url, **self._access),
        )
        bare.kinds()
        bodies, after = [], ""

        def keep(_, writes, **_options):
            bodies.append(b"".join(msgspec.json.encode(line) + b"\n" for write in writes for line in write))
            return [True] * len(writes)

        count = 0
        while count < BARE_RUNS and (runs := books.runs_by_key(after, 5000)):
            with mock.patch.object(Cluster, "bulk", keep):
                bare.put_runs([RunWrite(pack_run(run)) for run in runs])
            after, count = run_key(runs[-1].record), count + len(runs)

        def index():
            for body in bodies:
                assert not cluster.request("POST", "/_bulk", body, filter_path="errors")["errors"]

        seconds = timed(index)
        cluster.request("DELETE", "/bare-*")
        return count / seconds
