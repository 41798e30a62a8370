"""Streaming mode under faults. Each fault returns whether it was seen to strike work in flight."""

import contextlib
import signal
import time
from itertools import cycle
from typing import ClassVar

from confluent_kafka import Consumer, KafkaException, TopicPartition

from benchmarks.chaos.centre import PARTITIONS, STRIKE_SECONDS, WORKERS, Centre, or_none
from benchmarks.chaos.rig import PATIENCE_SECONDS, within
from gridtally.streams.group import assignments, worker_id
from gridtally.streams.topics import client_config, full_name, publish, publish_to
from gridtally_probe.kafka import site_topic
from tests import servers

WRITES = ("runs", "totals", "balances", "daily")
"""A worker writes to these indices for every batch of jobs."""
MOST_SKEW_SECONDS = 3 * 3600


class Streaming(Centre):
    SHARES: ClassVar = {
        "kill_worker_at_write": 15,
        "kill_worker_in_backfill": 9,
        "pause_worker": 5,
        "kill_probe": 9,
        "cut_probe_power": 12,
        "fill_spool_disk": 5,
        "refuse_writes": 5,
        "send_undecodable": 9,
        "add_or_remove_worker": 6,
        "replay_messages": 12,
        "kill_server_in_decision": 6,
        "skew_clock": 8,
        "kill_broker": 2,
        "kill_opensearch": 2,
    }
    WAVES: ClassVar = {"pause_worker": 2, "upgrade": 7, "kill_server_in_decision": 0}
    MAY_SHORTEN = True

    def __init__(self, rig, waves, decisions, chance, addresses=None, **options):
        """Starts a Kafka and an OpenSearch of its own, unless given (bootstrap, URL)."""
        super().__init__(rig, waves, decisions, *(addresses or self._start_servers(rig)), **options)
        if addresses:
            indices = self._search.indices
            rig.cleanup.callback(indices.delete_index_template, name=f"{self._prefix}-*", ignore=404)
            rig.cleanup.callback(indices.delete, index=f"{self._prefix}-*")
        self._chance, self._garbage = chance, set()
        self._kill_places, self._pause_places = cycle(WRITES), cycle(("backfill", *WRITES))
        self._probe_places = cycle(("sending", "spooling", "sent"))
        self._skewed = cycle((WORKERS[0], "server", WORKERS[1], "probe"))

    def _start_servers(self, rig):
        self._broker = servers.Kafka(rig.folder / "kafka")
        self._node = servers.OpenSearch(rig.folder / "opensearch")
        for server in (self._node, self._broker):
            rig.cleanup.push(server)
            server.start(wait=False)
        for server in (self._node, self._broker):
            servers.wait_for(lambda server=server: server.is_ready(server.address), 240, server.log)
        return self._broker.address, self._node.url

    def faults_to_put_off(self):
        return ()

    def _stop_a_worker(self):
        """Returns the name of a worker that stands still halfway through a batch of jobs."""
        return self._catch(self._chance.choice(WRITES))

    def _in_mid_batch(self, act):
        worker = self._stop_a_worker()
        self._resume(worker)
        act()
        return bool(worker)

    def _kill_at(self, place, work=None):
        if name := self._catch(place, signal.SIGKILL, work):
            self._start(name)
        return bool(name)

    def kill_worker_at_write(self):
        return self._kill_at(next(self._kill_places))

    def kill_worker_in_backfill(self):
        """Its runs are written, and only its memory knows which totals they touch."""
        return self._kill_at("backfill")

    def kill_probe(self):
        return self._kill_at(next(self._probe_places))

    def cut_probe_power(self):
        struck = self._catch(next(self._probe_places), signal.SIGKILL) and self.disk.cut_power()
        self._start("probe")
        return bool(struck)

    def kill_server_in_decision(self):
        self._decider.finish()
        return self._kill_at("decision", self._decide)

    def _is_expelled(self, worker):
        members = or_none(lambda: assignments(self._kafka))
        return members and worker_id(self._processes[worker].pid) not in members

    def pause_worker(self):
        """It wakes to make its write once the others have booked its batch, and later news of those jobs."""
        worker = self._catch(next(self._pause_places))
        within(STRIKE_SECONDS, self._is_sent)
        self._flow()
        is_expelled = worker and within(PATIENCE_SECONDS, lambda: self._is_expelled(worker), pause=0.5)
        is_late = is_expelled and within(self._rig.patience, self._is_booked)
        self._resume(worker)
        return bool(is_late)

    def add_or_remove_worker(self):
        def change():
            if worker := self._processes.pop(WORKERS[-1], None):
                worker.terminate()
                worker.wait(PATIENCE_SECONDS)
            else:
                self._start(WORKERS[-1])

        return self._in_mid_batch(change)

    def fill_spool_disk(self):
        within(STRIKE_SECONDS, self._is_sent)
        is_refused = self._rig.watch_log("probe", "disk is full", "disk I/O error")
        with self.disk.full(self._processes["probe"]):
            self._flow()
            # A small wave may fit into pages that the spool has freed.
            return bool(within(4, is_refused))

    def refuse_writes(self):
        def block(blocked):
            self._search.indices.put_settings(index=f"{self._prefix}-*", body={"index.blocks.write": blocked})

        is_refused = self._rig.watch_log("worker", "cluster_block_exception")
        worker = self._stop_a_worker()
        block(True)
        try:
            self._resume(worker)
            return bool(worker and within(STRIKE_SECONDS, is_refused))
        finally:
            block(False)

    def send_undecodable(self):
        text = f"garbage {self._chance.getrandbits(64):x}"
        topic = self._chance.choice(("usage", "charges"))

        def send():
            servers.wait_for(lambda: not publish(self._kafka, topic, [b"\xff" + text.encode()]))
            self._garbage.add(f"\\xff{text}")

        return self._in_mid_batch(send)

    def replay_messages(self):
        """Old reports come again after newer ones."""
        name = self._chance.choice((site_topic(self._kafka.prefix, "big"), full_name(self._kafka, "charges")))
        number, old = self._chance.randrange(PARTITIONS), []
        config = client_config(self._kafka) | {"group.id": "replay", "enable.auto.commit": False}
        with contextlib.closing(Consumer(config)) as consumer, contextlib.suppress(KafkaException):
            first, end = consumer.get_watermark_offsets(TopicPartition(name, number), 10)
            consumer.assign(
                [TopicPartition(name, number, self._chance.randrange(first, max(end - 5, first + 1)))]
            )
            old = [message.value() for message in consumer.consume(5, 2) if not message.error()]
        old = [value for value in old if not value.startswith(b"\xffgarbage")]
        struck = self._in_mid_batch(
            lambda: servers.wait_for(lambda: not publish_to(self._kafka, name, old[::-1]))
        )
        return struck and bool(old)

    def skew_clock(self):
        """A host's clock jumps to up to three hours off, and stays so until its next turn.

        The probe's clock is also the scheduler's, since MUNGE allows no other. That one only jumps ahead.
        """
        name, seconds = next(self._skewed), self._chance.randint(-MOST_SKEW_SECONDS, MOST_SKEW_SECONDS)
        worker = self._stop_a_worker()
        if name == "probe":
            seconds = self._database.skew_seconds = self._database.skew_seconds + abs(seconds) // 4
        self._rig.set_clock(name, seconds)
        self._resume(worker)
        return bool(worker)

    def kill_broker(self):
        struck = self._in_mid_batch(self._broker.kill)
        self._broker.start()
        return struck

    def kill_opensearch(self):
        struck = self._in_mid_batch(self._node.kill)
        self._node.start()
        return struck

    def change_rate(self, site_file):
        """It goes on beside the next faults, and is typed again when one of them makes it fail."""
        return self._in_mid_batch(lambda: self._importer.add("apply", site_file))

    def upgrade(self):
        """The last release's processes are replaced one by one while jobs flow, and the upgrade is killed."""
        self._flow()
        self._flow()
        within(self._rig.patience, self._is_booked)
        self._flow()
        self._start(WORKERS[0])
        self._flow()
        struck = self._kill_at("upgrade", lambda: self._start("server"))
        self._flow()
        within(self._rig.patience, self.answers.ask, pause=0.5)
        for name in (WORKERS[1], "probe"):
            self._flow()
            time.sleep(self._chance.uniform(1, 3))
            self._start(name)
        return struck

    def end(self):
        super().end()
        set_aside = sorted(row["content"] for row in self._rig.rows("rejects", "list"))
        if set_aside != sorted(self._garbage):
            self._rig.problems.append(("set aside wrongly", f"{set(set_aside) ^ self._garbage}"[:300]))
