"""Provides fake schedulers for the probe to read, and a server that records what the probe sends."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest

from gridtally_probe.batching import records_in
from gridtally_probe.diagnosis import status
from gridtally_probe.reading import PollResult
from gridtally_probe.settings import load
from gridtally_probe.wire.ingest_pb2 import SubmitRequest, SubmitResponse
from gridtally_probe.wire.usage_pb2 import SCHEDULER_SLURM, Attempt, Resources, Snapshot, UsageRecord

DATA = Path(__file__).parents[1] / "data"
START = 1_700_000_000


def record(number, **changes):
    attempt = Attempt(
        start_time=START, end_time=START + number, wall_seconds=number, allocated=Resources(cpus=2)
    )
    fields = {"site": "idris", "cluster": "jz", "local_id": str(number), "job_id": str(number)}
    fields |= {"submit_time": START, "finished": True, "attempts": [attempt]}
    return UsageRecord(**fields | changes)


class ScriptedSource:
    """On this fake scheduler, job N ends at START + N. Each poll result has ten jobs."""

    scheduler = SCHEDULER_SLURM

    def __init__(self, jobs):
        self.jobs = jobs

    def poll(self, cursor, now):
        for first in range(cursor.get("next", 0), self.jobs, 10):
            end = min(first + 10, self.jobs)
            yield PollResult([record(n) for n in range(first, end)], {"next": end}, START + end)

    def associations(self, now):
        return None

    def snapshot(self, now):
        return Snapshot(site="idris", cluster="jz", time=now)


class Schedd:
    """Writes a growing history file, and runs the real probe on it in a separate process."""

    def __init__(self, folder, **settings):
        self.history, self.settings = folder / "history", folder / "probe.yaml"
        self.history.touch()
        self.jobs = 0
        paths = {"history": str(self.history), "epoch_history": "", "per_job_directory": ""}
        defaults = {"site": "ihep", "cluster": "ap01", "timezone": "UTC", "poll_seconds": 1}
        defaults |= {"snapshot_seconds": 0, "spool": {"directory": str(folder / "spool")}}
        defaults["htcondor"] = paths | {"queue_seconds": 0, "bin_directory": str(folder)}
        self.settings.write_text(json.dumps(defaults | settings))

    def finish(self, jobs):
        with self.history.open("a") as file:
            for job in range(self.jobs + 1, self.jobs + jobs + 1):
                file.write(
                    f'ClusterId = {job}\nProcId = 0\nOwner = "li"\nQDate = {START + job}\nJobStatus = 4\n'
                    f"JobUniverse = 5\nCpusProvisioned = 2\nJobCurrentStartDate = {START + job}\n"
                    f"CompletionDate = {START + job + 60}\nRemoteWallClockTime = 60.0\n"
                    f"*** Offset = 0 ClusterId = {job} ProcId = 0 CompletionDate = {START + job + 60}\n"
                )
        self.jobs += jobs

    def job_ids(self):
        return {f"{job}.0" for job in range(1, self.jobs + 1)}

    def command(self, *arguments):
        program = "from gridtally_probe.cli import main; main()"
        return [sys.executable, "-c", program, *arguments, "--settings", str(self.settings)]

    @contextmanager
    def probe(self):
        """Runs the probe, and ends it with SIGKILL."""
        with subprocess.Popen(self.command("run"), stderr=subprocess.PIPE, text=True) as process:
            try:
                assert "following ihep/ap01" in process.stderr.readline()
                yield process
            finally:
                process.kill()

    def status(self):
        return status(load(str(self.settings)))


class Inbox:
    """A gRPC server that lists the batches in order of arrival. `fault` may give a status to refuse one."""

    def __init__(self, credentials=None):
        self.batches, self.metadata, self.fault = [], [], lambda batch: None
        submit = grpc.unary_unary_rpc_method_handler(
            self._submit, SubmitRequest.FromString, SubmitResponse.SerializeToString
        )
        handler = grpc.method_handlers_generic_handler("gridtally.v1.IngestService", {"Submit": submit})
        self._server = grpc.server(
            ThreadPoolExecutor(2), [handler], options=[("grpc.max_receive_message_length", -1)]
        )
        if credentials:
            port = self._server.add_secure_port("127.0.0.1:0", credentials)
        else:
            port = self._server.add_insecure_port("127.0.0.1:0")
        self.address = f"127.0.0.1:{port}"

    def _submit(self, request, context):
        self.metadata.append(dict(context.invocation_metadata()))
        if status := self.fault(request.batch):
            context.abort(grpc.StatusCode[status], "not this one")
        self.batches.append(request.batch)
        return SubmitResponse()

    def records(self):
        return [record for batch in self.batches for record in records_in(batch)]

    def numbers(self):
        return [int(record.local_id) for record in self.records()]

    def heartbeats(self):
        return [batch.heartbeat for batch in self.batches if batch.HasField("heartbeat")]

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()


def make_certificates(folder):
    """Writes NAME.crt and NAME.key for the server and the probe. Both are self-signed, for 127.0.0.1."""
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl command to make certificates")
    for name in ("server", "probe"):
        command = (
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} "
            f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder
