"""The supervisor starts a stack's services, checks that they are ready, and restarts any that ends."""

import contextlib
import logging
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import grpc
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from grpc_health.v1 import health_pb2, health_pb2_grpc

from gridtally.operations.stack.folder import JAVA_SERVERS, StackFolder, StackPlan, stop_services
from gridtally.operations.stack.processes import ProcessIdentity, Program, trim_log
from gridtally.settings.servers import KafkaSettings, OpenSearchSettings
from gridtally.stores.opensearch.cluster import Cluster
from gridtally.streams.topics import client_config
from gridtally_probe.errors import GridtallyError

log = logging.getLogger(__name__)

READY_CHECK_SECONDS = 3
TICK_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 30
STEADY_SECONDS = 60
"""After running this long, a service has recovered, and its back-off starts afresh."""


class Service:
    def __init__(self, folder: StackFolder, name: str, program: Program) -> None:
        self._folder, self.name, self._program = folder, name, program
        self._process: subprocess.Popen[bytes] | None = None
        self._started = self._due = self._backoff = 0.0
        self.identity: ProcessIdentity | None = None

    def keep_running(self, now: float) -> None:
        trim_log(self._folder.log(self.name))
        if self._process and self._process.poll() is not None:
            self._back_off(now, f"ended with status {self._process.returncode}")
            self._process = None
        if not self._process and now >= self._due:
            self._started = now
            try:
                self._start()
            except OSError as error:
                self._back_off(now, f"cannot start: {error}")

    def reap(self) -> None:
        """Collects the exit status, which pid 1 of a container may never do."""
        if self._process:
            self._process.poll()

    def _start(self) -> None:
        process = self._program.start(self._folder.log(self.name))
        try:
            self.identity = self._folder.record(self.name, process.pid)
        except OSError:  # `down` could not find a process that has no record.
            process.kill()
            process.wait()
            raise
        self._process = process
        log.info("%s started as pid %d", self.name, process.pid)

    def _back_off(self, now: float, cause: str) -> None:
        steady = now - self._started > STEADY_SECONDS
        self._backoff = 1 if steady else min(self._backoff * 2 or 1, MAX_BACKOFF_SECONDS)
        self._due = now + self._backoff
        log.warning("%s %s; starting it again in %d s", self.name, cause, self._backoff)


def supervise(folder: StackFolder) -> None:
    """Runs until SIGTERM, or until the home is deleted, after which nobody could stop the services."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    plan = folder.plan()
    services = [Service(folder, name, program) for name, program in plan.programs.items()]
    servers_came_up = False
    try:
        while not signals and folder.plan_file.exists():
            for service in services:
                if servers_came_up or service.name in JAVA_SERVERS:
                    service.keep_running(time.monotonic())
            servers_came_up = servers_came_up or _servers_are_ready(folder, plan)
            time.sleep(TICK_SECONDS)
    finally:
        stop_services({service.name: service.identity for service in services if service.identity})
        for service in services:
            service.reap()
        log.info("stopped")


def kafka_is_ready(kafka: KafkaSettings) -> bool:
    host, _, port = kafka.bootstrap.rpartition(":")
    try:
        # The client would spend its whole timeout on a closed port.
        socket.create_connection((host, int(port)), READY_CHECK_SECONDS).close()
        admin = AdminClient(client_config(kafka))
        return bool(admin.list_topics(timeout=READY_CHECK_SECONDS).brokers)
    except (OSError, KafkaException, GridtallyError):
        return False


def opensearch_is_ready(opensearch: OpenSearchSettings) -> bool:
    access = opensearch.access() | {"timeout": READY_CHECK_SECONDS}
    with contextlib.closing(Cluster(opensearch.url, **access)) as cluster:
        try:
            return cluster.request("GET", "/_cluster/health")["status"] in ("yellow", "green")
        except GridtallyError:
            return False


def server_is_ready(address: str) -> bool:
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(address, options) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check  # type: ignore[attr-defined]
        try:
            answer = check(health_pb2.HealthCheckRequest(), timeout=READY_CHECK_SECONDS)
        except grpc.RpcError:
            return False
    return bool(answer.status == health_pb2.HealthCheckResponse.SERVING)


def _servers_are_ready(folder: StackFolder, plan: StackPlan) -> bool:
    return opensearch_is_ready(folder.opensearch()) and kafka_is_ready(folder.kafka(plan))


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("opensearch").setLevel(logging.ERROR)  # It warns of each health check that fails.
    supervise(StackFolder(Path(sys.argv[1])))
