"""Three Kafka brokers and three OpenSearch nodes, each with an address and a disk of its own.

They have the settings that the docs advise. Whatever decides what is durable, or how soon a failure is
noticed, is otherwise left at the server's default. The nodes talk to each other on loopback, which is
OpenSearch's development mode: beyond that it wants higher limits than a test host may have.
"""

import contextlib
import signal

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from opensearchpy import OpenSearch, TransportError

from benchmarks.chaos.disk import Disk
from benchmarks.chaos.rig import StuckError, within
from gridtally.operations.stack.servers import kafka_program, new_cluster_id, opensearch_program
from tests.servers import software

BROKERS, NODES = ("kafka1", "kafka2", "kafka3"), ("search1", "search2", "search3")
RECOVERY_SECONDS = 600
ASK_SECONDS = 2
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xverify:none")


class Server:
    def __init__(self, host, network, rig):
        self.host, self._network = host, network
        self.disk, self.log = Disk(rig.folder / host, rig.cleanup), rig.folder / f"{host}.log"
        self._program = self.process = None
        rig.cleanup.callback(self.kill)

    def install(self, program):
        words = [word for word in program.command if word != "-XX:+UseG1GC"]
        words[words.index("-cp") : words.index("-cp")] = QUICK_START
        self._program = program.model_copy(update={"command": [*self._network.on(self.host), *words]})
        self.start()

    def start(self):
        self.process = self._program.start(self.log)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class _Cluster:
    def __init__(self, hosts, network, rig):
        self.servers = {host: Server(host, network, rig) for host in hosts}
        self._addresses = {host: network.address(host) for host in hosts}

    def wait_until_whole(self):
        """Every server must come back, and catch up, by itself."""

        def has_recovered():
            for server in self.servers.values():
                if server.process.poll() is not None:
                    raise StuckError(f"{server.host} ended with status {server.process.returncode}")
            return self.is_whole()

        if not within(RECOVERY_SECONDS, has_recovered, pause=0.5):
            raise StuckError(f"{', '.join(self.servers)} have not recovered in {RECOVERY_SECONDS} s")

    def has_replaced(self, host):
        """Says whether the other servers have taken over all that the host led."""
        leaders = self.leaders(next(other for other in self.servers if other != host))
        return bool(leaders) and host not in leaders and None not in leaders


class Kafka(_Cluster):
    def __init__(self, network, rig):
        super().__init__(BROKERS, network, rig)
        self.bootstrap = ",".join(f"{address}:9092" for address in self._addresses.values())
        voters = ",".join(f"{n}@{address}:9093" for n, address in enumerate(self._addresses.values()))
        cluster_id = new_cluster_id()
        for number, (host, server) in enumerate(self.servers.items()):
            address = self._addresses[host]
            properties = {
                "node.id": number,
                "controller.quorum.voters": voters,
                "listeners": f"PLAINTEXT://{address}:9092,CONTROLLER://{address}:9093",
                "advertised.listeners": f"PLAINTEXT://{address}:9092",
                "offsets.topic.num.partitions": 3,
                # These undo the stack's settings for one broker.
                "offsets.topic.replication.factor": 3,
                "log.flush.interval.messages": 2**63 - 1,
                "broker.heartbeat.interval.ms": 2000,
                "broker.session.timeout.ms": 9000,
            }
            folder = server.disk.folder / "kafka"
            server.install(kafka_program(software(), folder, 9093, server.log, properties, cluster_id))

    def _partitions(self, asked):
        admin = AdminClient({"bootstrap.servers": f"{self._addresses[asked]}:9092", "log_level": 0})
        with contextlib.suppress(KafkaException):
            cluster = admin.list_topics(timeout=ASK_SECONDS)
            parts = [part for topic in cluster.topics.values() for part in topic.partitions.values()]
            return len(cluster.brokers), parts
        return 0, []

    def leaders(self, asked=BROKERS[0]):
        """Returns the host that leads each partition, or None where there is none."""
        return [BROKERS[part.leader] if part.leader >= 0 else None for part in self._partitions(asked)[1]]

    def is_whole(self):
        count, parts = self._partitions(BROKERS[0])
        return count == len(BROKERS) and all(len(part.isrs) == len(part.replicas) for part in parts)


class Search(_Cluster):
    def __init__(self, network, rig):
        super().__init__(NODES, network, rig)
        network.set_kernel(NODES[0], "tcp_retries2=5")
        urls = {host: f"http://{address}:9200" for host, address in self._addresses.items()}
        self.url = ",".join(urls.values())
        self._clients = {
            host: OpenSearch(url, max_retries=0, timeout=ASK_SECONDS) for host, url in urls.items()
        }
        for host, server in self.servers.items():
            properties = {
                "node.name": host,
                "network.host": network.loopback_address(host),
                "http.host": self._addresses[host],
                "discovery.type": "zen",
                "discovery.seed_hosts": ",".join(f"{network.loopback_address(node)}:9300" for node in NODES),
                "cluster.initial_cluster_manager_nodes": ",".join(NODES),
                "cluster.no_cluster_manager_block": "all",
                "transport.connect_timeout": "5s",
            }
            folder = server.disk.folder / "opensearch"
            program = opensearch_program(software(), folder, 9200, 9300, 512, properties)
            network.give_account(host, folder.stat().st_gid)
            server.install(program)

    def _ask(self, host, path):
        with contextlib.suppress(TransportError):
            return self._clients[host].transport.perform_request("GET", path)
        return {}

    def leaders(self, asked=NODES[0]):
        """Returns the host of each primary shard, or None where there is none."""
        state = self._ask(asked, "/_cluster/state/nodes,routing_table")
        return [
            state["nodes"][copy["node"]]["name"] if copy["node"] else None
            for index in state.get("routing_table", {}).get("indices", {}).values()
            for copies in index["shards"].values()
            for copy in copies
            if copy["primary"]
        ]

    def is_whole(self):
        answers = (self._ask(host, "/_cluster/health") for host in NODES)
        return all(
            (health.get("status"), health.get("number_of_nodes")) == ("green", 3) for health in answers
        )
