"""Streaming mode on three brokers and three nodes, each on its own host, as are the probe and the workers."""

import contextlib
import time
from typing import ClassVar

from benchmarks.chaos.centre import STRIKE_SECONDS, WORKERS
from benchmarks.chaos.clusters import BROKERS, NODES, Kafka, Search
from benchmarks.chaos.network import HERE, Network
from benchmarks.chaos.rig import PATIENCE_SECONDS, within
from benchmarks.chaos.streaming import Streaming
from tests.servers import software

SERVER_FAULTS = {
    "partition_briefly": 24,
    "slow_links": 18,
    "freeze_server": 10,
    "kill_leader": 2.5,
    "kill_primary": 2,
    "cut_leader_power": 2,
    "cut_primary_power": 1.5,
    "isolate_leader": 2.5,
    "isolate_primary": 2,
    "isolate_worker": 2,
}
"""A second wave flows during each of these."""


class Replicated(Streaming):
    SHARES: ClassVar = {fault: share / 4 for fault, share in Streaming.SHARES.items()}
    SHARES |= SERVER_FAULTS | {"skew_clock": 9, "cut_all_power": 0.5}
    del SHARES["kill_broker"], SHARES["kill_opensearch"]
    WAVES: ClassVar = Streaming.WAVES | dict.fromkeys(SERVER_FAULTS, 2)

    def __init__(self, rig, waves, decisions, chance):
        super().__init__(rig, waves, decisions, chance, is_replicated=True)

    def _start_servers(self, rig):
        software()  # While there is still a way out.
        rig.folder.chmod(0o711)  # Each server has an account of its own.
        self._network = Network([*BROKERS, *WORKERS, "probe"], NODES, rig.cleanup)
        self._nodes, self._brokers = Search(self._network, rig), Kafka(self._network, rig)
        self._servers = self._nodes.servers | self._brokers.servers
        self._wait_until_whole()
        for server in self._servers.values():
            server.disk.sync()  # OpenSearch does not sync the key store that it makes at its first start.
        return self._brokers.bootstrap, self._nodes.url

    def _wait_until_whole(self):
        self._brokers.wait_until_whole()
        self._nodes.wait_until_whole()

    def faults_to_put_off(self):
        waits = {self._brokers: "leader", self._nodes: "primary"}
        away = [word for cluster, word in waits.items() if not cluster.is_whole()]
        needs_all = ("cut_all_power", "refuse_writes", "freeze_server") if away else ()
        return {*needs_all, *(fault for fault in SERVER_FAULTS for word in away if word in fault)}

    def _launcher(self, name):
        return self._network.on(HERE if name == "server" else name)

    def _during(self, disturbance, wait):
        """The disturbance begins just before a worker's write, or while that is on its way."""
        worker = self._stop_a_worker()
        if self._chance.random() < 0.5:
            self._resume(worker)
        with disturbance:
            self._resume(worker)
            self._flow()
            return bool(wait() and worker)

    def _for_a_while(self):
        time.sleep(self._chance.uniform(0.5, 4))
        return True

    def _disturb_links(self, some, others, **options):
        disturbance = self._network.disturbed(some, others, **options)
        return self._during(disturbance, self._for_a_while) and self._network.disturbed_packets > 0

    def partition_briefly(self):
        """Up to half of the hosts are cut off from the rest, in both directions or in one."""
        hosts = self._network.hosts
        some = self._chance.sample(hosts, self._chance.randint(1, len(hosts) // 2))
        return self._disturb_links(some, self._network.others(*some), one_way=self._chance.random() < 0.3)

    def slow_links(self):
        some = self._chance.sample([*self._servers], self._chance.randint(1, 3))
        options = {
            "delay_seconds": self._chance.uniform(0.05, 0.6),
            "lost_share": self._chance.choice((0, 0.1)),
        }
        return self._disturb_links(some, self._network.others(*some), **options)

    def _leader(self, cluster):
        """Returns a server that leads something, once the cluster can spare it."""
        cluster.wait_until_whole()
        leaders = within(PATIENCE_SECONDS, lambda: [host for host in cluster.leaders() if host], pause=0.5)
        return cluster.servers[self._chance.choice(leaders)]

    def freeze_server(self):
        """As in a long garbage collection. A server that is still starting is left alone."""
        cluster = self._chance.choice((self._brokers, self._nodes))
        return self._during(self._leader(cluster).frozen(), self._for_a_while)

    def _lose(self, cluster, loss):
        """The server stays away until the others have taken over."""
        server = self._leader(cluster)
        return self._during(
            loss(server),
            lambda: within(PATIENCE_SECONDS, lambda: cluster.has_replaced(server.host), pause=0.5),
        )

    @contextlib.contextmanager
    def _killed(self, server):
        server.kill()
        yield
        server.start()

    @contextlib.contextmanager
    def _without_power(self, server):
        """Unlike a killed process, a dead host does not close its connections."""
        with self._network.disturbed([server.host], self._network.others(server.host)):
            server.kill()
            server.disk.cut_power()
            yield
        server.start()

    def _isolated(self, server):
        """Half of the time, clients can still reach it."""
        peers = [host for host in self._servers if host != server.host]
        others = self._chance.choice((peers, self._network.others(server.host)))
        return self._network.disturbed([server.host], others)

    def kill_leader(self):
        return self._lose(self._brokers, self._killed)

    def kill_primary(self):
        return self._lose(self._nodes, self._killed)

    def cut_leader_power(self):
        return self._lose(self._brokers, self._without_power)

    def cut_primary_power(self):
        return self._lose(self._nodes, self._without_power)

    def isolate_leader(self):
        return self._lose(self._brokers, self._isolated)

    def isolate_primary(self):
        return self._lose(self._nodes, self._isolated)

    def isolate_worker(self):
        """It loses Kafka and with that its partitions, but goes on writing to the books."""
        worker = self._stop_a_worker()
        with self._network.disturbed([worker or WORKERS[0]], BROKERS):
            self._flow()
            is_expelled = worker and within(PATIENCE_SECONDS, lambda: self._is_expelled(worker), pause=0.5)
            self._resume(worker)
            return bool(self._for_a_while() and is_expelled)

    def cut_all_power(self):
        """The probe has just let go of jobs that are not booked yet, so only Kafka has them."""
        self._wait_until_whole()
        worker = self._catch("runs")
        is_sent = within(STRIKE_SECONDS, self._is_sent)
        names, hosts = list(self._processes), self._network.hosts
        with self._network.disturbed(hosts, hosts):
            for name in names:
                self._kill(name)
            for server in self._servers.values():
                server.kill()
            cuts = [machine.disk.cut_power() for machine in (self, *self._servers.values())]
        for server in self._servers.values():
            server.start()
        for name in names:
            self._start(name)
        self._wait_until_whole()
        return bool(worker and is_sent and all(cuts))

    def refuse_writes(self):
        self._nodes.wait_until_whole()
        return super().refuse_writes()

    def end(self):
        self._wait_until_whole()
        super().end()
