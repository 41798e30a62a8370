"""Builds the settings and command lines of one Kafka broker and one OpenSearch node on loopback."""

import base64
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from gridtally.operations.stack.fetch import Software
from gridtally.operations.stack.processes import Program
from gridtally.operations.stack.unprivileged import server_folder
from gridtally_probe.errors import GridtallyError

HOST = "127.0.0.1"
# A JVM that is out of memory exits, to be restarted. None leaves files in /tmp, or lets a tool attach.
COMMON_JVM_OPTIONS = (
    *("-XX:+ExitOnOutOfMemoryError", "-XX:-UsePerfData", "-XX:+DisableAttachMechanism"),
    "-Djava.net.preferIPv4Stack=true",
)
OPENSEARCH_LOGGING = """\
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{ISO8601} %p %c{1.} %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
"""


def kafka_properties(controller_port: int, properties: Mapping[str, object]) -> str:
    """Returns the settings of a broker that is its own controller. `properties` must name the listeners."""
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{HOST}:{controller_port}",
        "controller.listener.names": "CONTROLLER",
        "log.dirs": "data",  # Relative, since this list has no way to quote a comma.
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "offsets.retention.minutes": 366 * 24 * 60,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "group.initial.rebalance.delay.ms": 0,
        # With no replica to fall back on, a message is on disk before it is acknowledged.
        "log.flush.interval.messages": 1,
        "log.cleaner.dedupe.buffer.size": 8 * 2**20,
        # A killed broker can register again only when its old session has run out.
        "broker.heartbeat.interval.ms": 500,
        "broker.session.timeout.ms": 4000,
        **properties,
    }
    return "".join(f"{key}={value}\n" for key, value in settings.items())


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(secrets.token_bytes(16)).decode().rstrip("=")


def kafka_program(
    software: Software,
    path: Path,
    controller_port: int,
    log: Path,
    properties: Mapping[str, object],
    cluster_id: str = "",
) -> Program:
    """Formats the broker's storage on first use, for a new cluster unless one is named."""
    folder = server_folder(path, software.java)
    folder.create_subfolder("data")
    folder.create_subfolder("tmp")
    folder.write("server.properties", kafka_properties(controller_port, properties))
    java = [
        *(str(software.java), *COMMON_JVM_OPTIONS, "-Xms128m", "-Xmx768m"),
        # The broker mostly copies bytes: the quick compiler and the simple collector are enough.
        *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
        f"-Djava.io.tmpdir={folder.seen_as / 'tmp'}",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-Dorg.slf4j.simpleLogger.showDateTime=true",
        "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss",
        *("-cp", f"{software.kafka}/*"),
    ]
    if not (folder.path / "data/meta.properties").exists():
        cluster_id = cluster_id or new_cluster_id()
        tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", "-c", "server.properties"]
        if folder.program([*java, *tool]).start(log).wait():
            raise GridtallyError(f"Kafka could not format its storage; see {log}")
    return folder.program([*java, "kafka.Kafka", "server.properties"])


def opensearch_program(
    software: Software,
    path: Path,
    port: int,
    transport_port: int,
    heap_mib: int | None = None,
    properties: Mapping[str, object] | None = None,
    launcher_options: Sequence[str] = (),
) -> Program:
    """Runs Java directly: the launch script starts four JVMs first, and splits paths at spaces."""
    folder = server_folder(path, software.java)
    for name in ("data", "logs", "snapshots", "tmp"):
        folder.create_subfolder(name)
    folder.create_subfolder("config", {"opensearch.yml": "", "log4j2.properties": OPENSEARCH_LOGGING})
    heap_mib = heap_mib or min(max(psutil.virtual_memory().total // 8 >> 20, 512), 4096)
    settings = {
        "cluster.name": "gridtally",
        "node.name": "gridtally",
        "discovery.type": "single-node",
        "network.host": HOST,
        "http.port": port,
        "transport.port": transport_port,
        "path.data": folder.seen_as / "data",
        "path.logs": folder.seen_as / "logs",
        "path.repo": folder.seen_as / "snapshots",
        # The thresholds are shares of the disk: they would refuse writes with many gigabytes free.
        "cluster.routing.allocation.disk.threshold_enabled": "false",
        **(properties or {}),
    }
    command = [
        *(str(software.java), *COMMON_JVM_OPTIONS, f"-Xms{heap_mib}m", f"-Xmx{heap_mib}m", "-XX:+UseG1GC"),
        f"-javaagent:{software.opensearch}/agent/opensearch-agent.jar",
        *("-Djava.awt.headless=true", "-Dfile.encoding=UTF-8", "-Djna.nosys=true"),
        "-Djava.locale.providers=SPI,CLDR",
        *("-Dlog4j.shutdownHookEnabled=false", "-Dlog4j2.disable.jmx=true"),
        *("-Dio.netty.noUnsafe=true", "-Dio.netty.noKeySetOptimization=true"),
        *("-Dio.netty.recycler.maxCapacityPerThread=0", "-Dio.netty.allocator.numDirectArenas=0"),
        "-Dorg.apache.lucene.store.MMapDirectory.sharedArenaMaxPermits=1",
        f"-Djava.io.tmpdir={folder.seen_as / 'tmp'}",
        f"-Dopensearch.path.home={software.opensearch}",
        f"-Dopensearch.path.conf={folder.seen_as / 'config'}",
        "-Dopensearch.distribution.type=tar",
        *("-cp", f"{software.opensearch}/lib/*", "org.opensearch.bootstrap.OpenSearch"),
        *(f"-E{key}={value}" for key, value in settings.items()),
    ]
    return folder.program(command, launcher_options)
