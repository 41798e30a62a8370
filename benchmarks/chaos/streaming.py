"""Streaming mode under faults. Each fault returns whether it was seen to strike."""

import contextlib
import signal
import time
from typing import ClassVar

import yaml
from confluent_kafka import Consumer, KafkaException, TopicPartition
from opensearchpy import OpenSearch

from benchmarks import workload
from benchmarks.chaos import sacct
from benchmarks.chaos.rig import PATIENCE_SECONDS, Disk, StuckError, within
from gridtally.settings.servers import KafkaSettings
from gridtally.streams.group import assignments, lag, worker_id
from gridtally.streams.topics import client_config, ensure_topics, full_name, publish, publish_to
from gridtally_probe.errors import GridtallyError, UnavailableError
from gridtally_probe.kafka import site_topic
from gridtally_probe.spool import Spool
from tests import servers

WORKERS, MOST_WORKERS, PARTITIONS = 3, 4, 4
STRIKE_SECONDS = 40
"""How long a fault waits for the work that it is to disturb."""
RATE_TRIES = 20
PROBE = ("-c", "from gridtally_probe.cli import main; main()")


def _or_none(ask):
    with contextlib.suppress(UnavailableError):
        return ask()


class Streaming:
    SHARES: ClassVar = {
        "kill_worker_at_write": 9,
        "kill_worker_in_backfill": 9,
        "pause_worker": 5,
        "kill_probe": 15,
        "fill_spool_disk": 6,
        "refuse_writes": 5,
        "send_undecodable": 22,
        "add_or_remove_worker": 8,
        "kill_worker": 5,
        "replay_messages": 21,
        "kill_broker": 2,
        "kill_opensearch": 2,
    }
    WAVES: ClassVar = {"pause_worker": 2}
    MAY_SHORTEN = True

    def __init__(self, rig, waves, chance, sabotage=None, addresses=None):
        """Starts a Kafka and an OpenSearch of its own, unless given (bootstrap, URL)."""
        self._rig, self._waves, self._chance, self._sabotage = rig, iter(waves), chance, sabotage
        bootstrap, url = addresses or self._start_servers()
        prefix = self._prefix = servers.unique_prefix()
        self._kafka = KafkaSettings(bootstrap=bootstrap, prefix=prefix, partitions=PARTITIONS)
        self._search = rig.cleanup.enter_context(OpenSearch(url, timeout=PATIENCE_SECONDS))
        if addresses:
            rig.cleanup.callback(self._search.indices.delete_index_template, name=f"{prefix}-*", ignore=404)
            rig.cleanup.callback(self._search.indices.delete, index=f"{prefix}-*")
        self._spool = rig.folder / "spool"
        self.disk = Disk(self._spool, rig.cleanup)
        self._database = sacct.Database(rig.folder / "slurm", workload.HEADER)
        kafka = {"bootstrap": bootstrap, "prefix": prefix}
        settings = {"kafka": kafka | {"partitions": PARTITIONS}, "opensearch": {"url": url, "prefix": prefix}}
        (rig.home / "settings.yaml").write_text(yaml.safe_dump(settings))
        slurm = {"bin_directory": str(rig.folder / "slurm"), "controller": False, "used_cpu_time": False}
        slurm |= {"backfill_days": 0, "reread_days": 0, "running_seconds": 1}
        slurm |= {"overlap_seconds": 1, "settle_seconds": 0}
        probe = {"site": "big", "cluster": "big", "poll_seconds": 1, "snapshot_seconds": 0}
        probe |= {"slurm": slurm, "kafka": kafka, "spool": {"directory": str(self._spool)}}
        (rig.folder / "probe.yaml").write_text(yaml.safe_dump(probe))
        self._workers, self._garbage, self._applying = [], set(), None
        self._stored = self._writes_killed = self._pauses = 0

    def _start_servers(self):
        self._broker = servers.Kafka(self._rig.folder / "kafka")
        self._node = servers.OpenSearch(self._rig.folder / "opensearch")
        for server in (self._node, self._broker):
            self._rig.cleanup.push(server)
            server.start(wait=False)
        for server in (self._node, self._broker):
            servers.wait_for(lambda server=server: server.is_ready(server.address), 240, server.log)
        return self._broker.address, self._node.url

    def begin(self, site_file):
        servers.wait_for(lambda: ensure_topics(self._kafka) or lag(self._kafka))
        self._rig.run("apply", site_file)
        self._start_probe()
        for _ in range(WORKERS):
            self._start_worker()
        servers.wait_for(lambda: len(assignments(self._kafka)) == WORKERS, what="the workers")
        servers.wait_for(self._collected_until, what="the probe's first poll")

    def _start_probe(self):
        self._probe = self._rig.start("probe", *PROBE, "run", "--settings", self._rig.folder / "probe.yaml")

    def _start_worker(self):
        self._workers.append(self._rig.start_trapped("workers", "worker", sabotage=self._sabotage))

    def _replace(self, worker):
        worker.kill()
        worker.wait()
        self._workers.remove(worker)
        self._start_worker()

    def _flow(self):
        self._stored = self._database.store(next(self._waves))

    def _collected_until(self):
        """Up to when the probe has had all that it collected acknowledged."""
        with contextlib.suppress(GridtallyError), Spool(str(self._spool)) as spool:
            return spool.backlog().complete_until
        return 0

    def _is_booked(self):
        if self._collected_until() < self._stored:
            return False
        # Heartbeats keep coming, one a second, but the lag is nil between them.
        waiting = _or_none(lambda: lag(self._kafka))
        return waiting is not None and not any(waiting.values())

    def tend(self):
        """As a supervisor would, but a process that ends unasked fails the run."""
        for worker in [worker for worker in self._workers if worker.poll() is not None]:
            self._rig.problems.append(("ended unasked", f"a worker, with status {worker.returncode}"))
            self._replace(worker)
        if self._probe.poll() is not None:
            self._rig.problems.append(("ended unasked", f"the probe, with status {self._probe.returncode}"))
            self._start_probe()
        if self._applying and self._applying.poll() is not None:
            self._applying = self._apply_again() if self._applying.returncode else None

    def kill_worker_at_write(self):
        places = ("runs", "totals", "balances", "daily", "state")
        place = places[self._writes_killed % len(places)]
        self._writes_killed += 1
        return self._kill_at(place)

    def kill_worker_in_backfill(self):
        """Its runs are written, and only its memory knows which totals they touch."""
        return self._kill_at("backfill")

    def _kill_at(self, place):
        self._rig.set_trap(place, signal.SIGKILL)
        self._flow()
        if worker := self._rig.caught(place, STRIKE_SECONDS):
            self._replace(worker)
        return bool(worker)

    def pause_worker(self):
        """It wakes to make its write once the others have booked its batch, and later news of those jobs."""
        place = ("backfill", "totals", "runs", "balances")[self._pauses % 4]
        self._pauses += 1
        self._rig.set_trap(place, signal.SIGSTOP)
        self._flow()
        worker = self._rig.caught(place, STRIKE_SECONDS)
        within(STRIKE_SECONDS, lambda: self._collected_until() >= self._stored)
        self._flow()
        if not worker:
            return False

        def is_expelled():
            members = _or_none(lambda: assignments(self._kafka))
            return members and worker_id(worker.pid) not in members

        late = within(PATIENCE_SECONDS, is_expelled) and within(self._rig.patience, self._is_booked)
        worker.send_signal(signal.SIGCONT)
        return bool(late)

    def kill_worker(self):
        self._flow()
        time.sleep(self._chance.uniform(0.5, 2))
        self._replace(self._chance.choice(self._workers))
        return True

    def add_or_remove_worker(self):
        self._flow()
        if len(self._workers) < MOST_WORKERS:
            self._start_worker()
        else:
            worker = self._workers.pop(0)
            worker.terminate()
            worker.wait(PATIENCE_SECONDS)
        return True

    def kill_probe(self):
        self._flow()
        time.sleep(self._chance.uniform(0.2, 1.8))
        self._probe.kill()
        self._probe.wait()
        self._start_probe()
        return True

    def fill_spool_disk(self):
        within(STRIKE_SECONDS, lambda: self._collected_until() >= self._stored)
        with self.disk.full(self._probe):
            self._flow()
            # A small wave may fit into pages that the spool has freed.
            return not within(4, lambda: self._collected_until() >= self._stored)

    def refuse_writes(self):
        def block(blocked):
            self._search.indices.put_settings(index=f"{self._prefix}-*", body={"index.blocks.write": blocked})

        refused = self._rig.watch_log("workers", "cluster_block_exception")
        block(True)
        try:
            self._flow()
            return bool(within(STRIKE_SECONDS, refused))
        finally:
            block(False)

    def send_undecodable(self):
        self._flow()
        text = f"garbage {self._chance.getrandbits(64):x}"
        self._garbage.add(f"\\xff{text}")
        topic = self._chance.choice(("usage", "charges"))
        servers.wait_for(lambda: not publish(self._kafka, topic, [b"\xff" + text.encode()]))
        return True

    def replay_messages(self):
        """Old reports, or old prices, come again after newer ones."""
        self._flow()
        name = self._chance.choice((site_topic(self._kafka.prefix, "big"), full_name(self._kafka, "charges")))
        number = self._chance.randrange(PARTITIONS)
        config = client_config(self._kafka) | {"group.id": "replay", "enable.auto.commit": False}
        with contextlib.closing(Consumer(config)) as consumer, contextlib.suppress(KafkaException):
            first, end = consumer.get_watermark_offsets(TopicPartition(name, number), 10)
            consumer.assign(
                [TopicPartition(name, number, self._chance.randrange(first, max(end - 5, first + 1)))]
            )
            old = [message.value() for message in consumer.consume(5, 2) if not message.error()]
            servers.wait_for(lambda: not publish_to(self._kafka, name, old[::-1]))
            return bool(old)
        return False

    def kill_broker(self):
        return self._kill_server(self._broker)

    def kill_opensearch(self):
        return self._kill_server(self._node)

    def _kill_server(self, server):
        """While a worker is halfway through a batch."""
        self._rig.set_trap("totals", signal.SIGSTOP)
        self._flow()
        worker = self._rig.caught("totals", STRIKE_SECONDS)
        server.kill()
        if worker:
            worker.send_signal(signal.SIGCONT)
        server.start()
        return True

    def change_rate(self, site_file):
        """It goes on beside the next faults, and is typed again when one of them makes it fail."""
        self._flow()
        self._site_file, self._tries = site_file, 0
        self._applying = self._apply_again()
        return True

    def _apply_again(self):
        self._tries += 1
        if self._tries > RATE_TRIES:
            raise StuckError(f"the rate could not be changed in {RATE_TRIES} tries")
        return self._rig.start_command("apply", self._site_file)

    def end(self):
        def is_done():
            self.tend()
            if len(self._rig.problems) > 20:
                raise StuckError("processes keep ending")
            return not self._applying and self._is_booked()

        self._flow()
        if not within(self._rig.patience, is_done):
            raise StuckError(f"not all was booked {self._rig.patience} s after the last fault")
        self._probe.terminate()
        for worker in self._workers:
            worker.terminate()  # One that woke late finishes its writes first.
        for worker in self._workers:
            worker.wait(PATIENCE_SECONDS)
        set_aside = sorted(row["content"] for row in self._rig.rows("rejects", "list"))
        if set_aside != sorted(self._garbage):
            self._rig.problems.append(("set aside wrongly", f"{set(set_aside) ^ self._garbage}"[:300]))

    def delete_totals(self):
        self._search.indices.delete(
            index=[f"{self._prefix}-{name}" for name in ("totals", "daily", "balances")]
        )
