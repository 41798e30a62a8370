"""The workload in a real AUDITOR on PostgreSQL, which stores ready-made records and prices nothing.

Build AUDITOR in its source folder with `SQLX_OFFLINE=true cargo build --release -p auditor`.
"""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import urlopen

import msgspec
import urllib3
import yaml
from more_itertools import chunked

from benchmarks.timing import measuring
from gridtally.operations.stack.processes import free_ports
from tests.servers import wait_for

RECORDS_A_REQUEST = 2000
CLIENTS = 2


class Auditor:
    def __init__(self, url, sql):
        self._url, self._sql, self._http = url, sql, urllib3.PoolManager(maxsize=CLIENTS, retries=False)

    def request(self, method, path, **options):
        answer = self._http.request(method, self._url + path, **options)
        assert answer.status == 200, answer.data
        return answer.data

    def store(self, jobs):
        """Only the requests are timed, not the making of the records."""
        bodies = [
            msgspec.json.encode(list(map(_record, chunk))) for chunk in chunked(jobs, RECORDS_A_REQUEST)
        ]
        headers = {"Content-Type": "application/json"}
        with ThreadPoolExecutor(CLIENTS) as pool, measuring() as cost:
            list(pool.map(lambda body: self.request("POST", "/records", body=body, headers=headers), bodies))
        return cost

    def disk_bytes(self):
        return int(self._sql("-tAc", "SELECT pg_total_relation_size('auditor_accounting')"))

    def cpu_seconds_of(self, project):
        """AUDITOR adds nothing up, so its client does."""
        # AUDITOR refuses brackets that are percent-encoded, as urllib3 would send them.
        with urlopen(f"{self._url}/records?meta[group_id][c][0]={project}") as answer:
            records = msgspec.json.Decoder().decode_lines(answer.read())
        return sum(record["runtime"] * record["components"][0]["amount"] for record in records)


def _record(job):
    meta = {"site_id": "big", "group_id": job.project, "user_id": job.user, "partition": job.partition}
    amounts = {"Cores": job.cpus, "Memory": job.memory_mib, "GPUs": job.gpus}
    return {
        "record_id": f"big-{job.number}",
        "meta": {name: [value] for name, value in meta.items()},
        "components": [
            {"name": name, "amount": size, "scores": []} for name, size in amounts.items() if size
        ],
        "start_time": datetime.fromtimestamp(job.start, UTC),
        "stop_time": datetime.fromtimestamp(job.end, UTC),
    }


@contextmanager
def running_auditor(source):
    """PostgreSQL has its default settings, so its commits are durable, as Gridtally's are."""
    database_port, port = free_ports([0, 0])
    database = {"host": "127.0.0.1", "port": database_port, "username": "auditor", "password": ""}
    settings = {
        "application": {"addr": ["127.0.0.1"], "port": port},
        "database": database | {"database_name": "postgres", "require_ssl": False},
        "log_level": "warn",
    }
    with _postgresql(database_port) as (folder, sql):
        for migration in sorted((source / "migrations").glob("*.sql")):
            sql("--file", migration)
        (folder / "auditor.yaml").write_text(yaml.safe_dump(settings))
        with subprocess.Popen([source / "target/release/auditor", "auditor.yaml"], cwd=folder) as server:
            try:
                auditor = Auditor(f"http://127.0.0.1:{port}", sql)
                wait_for(lambda: auditor.request("GET", "/health_check") or True, 60, passing=Exception)
                yield auditor
            finally:
                server.terminate()


@contextmanager
def _postgresql(port):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.

    def as_owner(program, *arguments):
        command = [programs / program, "-D", "data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    def sql(*arguments):
        connection = f"host=127.0.0.1 port={port} user=auditor dbname=postgres"
        return subprocess.check_output([programs / "psql", "-q", connection, *arguments], text=True)

    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user or os.geteuid())
        as_owner("initdb", "--username", "auditor", "--auth", "trust")
        as_owner("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        try:
            yield Path(folder), sql
        finally:
            as_owner("pg_ctl", "stop", "--mode", "immediate")
