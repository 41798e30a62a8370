"""Real Kafka and OpenSearch for tests.

with Kafka(tmp_path / "kafka", {"message.max.bytes": 1000}) as broker:
    broker.address      # HOST:PORT; OpenSearch also has .url
    broker.kill()       # SIGKILL; stop() is SIGTERM
    broker.start()      # on the same port and data
"""

import contextlib
import functools
import time
import uuid

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition
from rich.console import Console

from gridtally.operations.stack.fetch import OPENSEARCH_VERSION, fetch_software
from gridtally.operations.stack.maven import KAFKA_VERSION
from gridtally.operations.stack.processes import ProcessIdentity, free_ports, stop
from gridtally.operations.stack.servers import HOST, kafka_program, opensearch_program
from gridtally.operations.stack.supervisor import kafka_is_ready, opensearch_is_ready
from gridtally.settings.servers import KafkaSettings, OpenSearchSettings
from gridtally.streams.group import group_id
from gridtally.streams.topics import client_config, full_name
from gridtally_probe.errors import UnavailableError

MANY_SHARDS = {"cluster.max_shards_per_node": 20000}


def unique_prefix():
    """For topics and indices, so that tests can share a server."""
    return f"t{uuid.uuid4().hex[:12]}"


def wait_for(condition, seconds=120, what=None, passing=UnavailableError):
    """Returns the condition's first true value. The errors in `passing` count as false."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while True:
        try:
            if value := condition():
                return value
        except passing as error:
            value = error
        assert time.monotonic() < deadline, f"waited {seconds} s for {what or condition}: {value}"
        time.sleep(pause)
        pause = min(2 * pause, 0.2)


def read_topic(kafka, topic):
    """Every value now on a topic, such as `usage` or `usage.north`. `kafka` is a KafkaSettings."""
    name = full_name(kafka, topic)
    config = {"group.id": group_id(kafka), "enable.auto.commit": False, "enable.partition.eof": True}
    values = []
    with contextlib.closing(Consumer(client_config(kafka) | config | {"fetch.wait.max.ms": 10})) as consumer:
        for number in consumer.list_topics(name, 30).topics[name].partitions:
            consumer.assign([TopicPartition(name, number, OFFSET_BEGINNING)])
            while not (message := consumer.poll(30)).error():
                values.append(message.value())
            assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
    return values


@functools.cache
def software():
    return fetch_software(Console(stderr=True))


class Server:
    def __init__(self, folder, properties=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.properties = dict(properties or {})
        self.log = folder / "server.log"
        self.port, self.inner_port = free_ports([0, 0])
        self.address = f"{HOST}:{self.port}"
        self.process = None

    def start(self, wait=True):
        """Also takes up any change to `properties`."""
        self.process = self.program().start(self.log)
        self.identity = ProcessIdentity.of(self.process.pid)
        if wait:
            wait_for(self._is_up, 240, f"the server of {self.log}")
        return self

    def _is_up(self):
        assert self.process.poll() is None, f"the server ended:\n{self.log.read_text()[-4000:]}"
        return self.is_ready(self.address)

    def stop(self):
        stop([self.identity])
        self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        if self.process:
            self.kill()


class Kafka(Server):
    """It asks for no password, unless its properties say so."""

    @staticmethod
    def is_ready(address):
        return kafka_is_ready(KafkaSettings(bootstrap=address))

    def program(self):
        listeners = {
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{HOST}:{self.inner_port}",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
        }
        data = self.folder / "kafka"
        return kafka_program(software(), data, self.inner_port, self.log, listeners | self.properties)


class OpenSearch(Server):
    @staticmethod
    def is_ready(address):
        return opensearch_is_ready(OpenSearchSettings(url=f"http://{address}"))

    def __init__(self, folder, properties=None, heap_mib=1024):
        super().__init__(folder, MANY_SHARDS | (properties or {}))
        self.heap_mib = heap_mib
        self.url = f"http://{self.address}"

    def program(self):
        data = self.folder / "opensearch"
        program = opensearch_program(
            software(), data, self.port, self.inner_port, self.heap_mib, self.properties
        )
        # Tests end before the optimising compiler would have paid for its minutes of CPU time.
        program.command.insert(program.command.index("-XX:+UseG1GC"), "-XX:TieredStopAtLevel=1")
        return program


@functools.cache
def docker_answers():
    import docker

    try:
        with contextlib.closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextlib.contextmanager
def any_kafka(folder):
    """Yields a bootstrap address."""
    if not docker_answers():
        with Kafka(folder) as broker:
            yield broker.address
        return
    (port,) = free_ports([0])  # The broker must know its outside port before it starts.
    settings = {
        "KAFKA_NODE_ID": "1",
        "KAFKA_PROCESS_ROLES": "broker,controller",
        "KAFKA_CONTROLLER_QUORUM_VOTERS": "1@localhost:9093",
        "KAFKA_CONTROLLER_LISTENER_NAMES": "CONTROLLER",
        "KAFKA_LISTENERS": "INSIDE://:9094,OUTSIDE://:9092,CONTROLLER://:9093",
        "KAFKA_ADVERTISED_LISTENERS": f"INSIDE://localhost:9094,OUTSIDE://{HOST}:{port}",
        "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "KAFKA_INTER_BROKER_LISTENER_NAME": "INSIDE",
        "KAFKA_AUTO_CREATE_TOPICS_ENABLE": "false",
        "KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR": "1",
        "KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS": "0",
    }
    with _container(f"apache/kafka:{KAFKA_VERSION}", settings, 9092, port):
        wait_for(lambda: Kafka.is_ready(f"{HOST}:{port}"), 240, "the Kafka container")
        yield f"{HOST}:{port}"


@contextlib.contextmanager
def any_opensearch(folder):
    """Yields a URL."""
    if not docker_answers():
        with OpenSearch(folder) as node:
            yield node.url
        return
    (port,) = free_ports([0])
    settings = {
        "discovery.type": "single-node",
        "cluster.routing.allocation.disk.threshold_enabled": "false",
        "DISABLE_SECURITY_PLUGIN": "true",
        "DISABLE_INSTALL_DEMO_CONFIG": "true",
        **MANY_SHARDS,
    }
    with _container(f"opensearchproject/opensearch:{OPENSEARCH_VERSION}", settings, 9200, port):
        wait_for(lambda: OpenSearch.is_ready(f"{HOST}:{port}"), 240, "the OpenSearch container")
        yield f"http://{HOST}:{port}"


def _container(image, settings, inner_port, port):
    from testcontainers.core.container import DockerContainer

    container = DockerContainer(image, env={key: str(value) for key, value in settings.items()})
    # `with_bind_ports` takes no address, and would open a server without a password to the whole network.
    container.ports[str(inner_port)] = (HOST, port)
    return container
