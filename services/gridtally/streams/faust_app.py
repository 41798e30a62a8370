"""Cuts Faust down to a stateless consumer with bounded memory.

Only this file uses private names of Faust and aiokafka. They are one reason why both are pinned.
"""

import asyncio
import contextlib
import logging
import os
import time
import weakref
from collections import Counter
from typing import Any

import faust
from faust.app.base import BootStrategy
from faust.auth import Credentials, SASLCredentials, SSLCredentials
from faust.transport.consumer import RecordMap
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from faust.types.tuples import ConsumerMessage

from gridtally.settings.servers import KafkaSettings
from gridtally.streams.group import group_id, worker_id
from gridtally_probe.private_files import read_secret

MAX_BUFFERED_MESSAGES = 2000
"""An agent's limit is below Faust's own, which counts only messages and sleeps a second at a time."""
MAX_BUFFERED_BYTES = {"usage": 4 * 2**20, "charges": 4 * 2**20}


def quieten_libraries() -> None:
    """Logs only warnings, and each kind once a minute: aiokafka reports a lost broker 100 times a second."""
    for name in ("faust", "mode", "aiokafka", __name__):
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.getLogger("mode.timers").setLevel(logging.ERROR)
    minutes: dict[tuple[str, int], float] = {}

    def is_first_this_minute(record: logging.LogRecord) -> bool:
        kind, minute = (record.pathname, record.lineno), time.monotonic() // 60
        last, minutes[kind] = minutes.get(kind), minute
        return last != minute

    for name in ("aiokafka", "aiokafka.consumer.fetcher", "aiokafka.consumer.group_coordinator"):
        logging.getLogger(name).addFilter(is_first_this_minute)


def _topic_kind(topic: str) -> str:
    """The sites' topics count as `usage`, so that memory does not grow with the number of sites."""
    return topic.split(".")[1]


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # A broker serves one fetch at a time, so Faust's 1.5 s on idle partitions would stall busy ones.
        consumer._fetch_max_wait_ms = 200
        consumer._fetch_max_bytes = 4 * 2**20
        return consumer

    async def on_thread_stop(self) -> None:
        # aiokafka lets this out if it was waiting for a lost broker, and the app would never finish stopping.
        with contextlib.suppress(asyncio.CancelledError):
            await super().on_thread_stop()


class _Consumer(driver.Consumer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Weak, because Faust drops queued messages in a rebalance without a word.
        self._buffered: weakref.WeakSet[ConsumerMessage] = weakref.WeakSet()

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def _to_message(self, tp: TP, record: Any) -> ConsumerMessage:
        message = super()._to_message(tp, record)
        self._buffered.add(message)
        return message

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> RecordMap:
        full = self._full_topic_kinds()
        wanted = {tp for tp in active_partitions or () if _topic_kind(tp.topic) not in full}
        if not wanted:
            await asyncio.sleep(0.02)
            return {}
        return await super()._getmany(wanted, 0.02 if full else timeout)

    def _full_topic_kinds(self) -> set[str]:
        counts: Counter[str] = Counter()
        sizes: Counter[str] = Counter()
        for message in self._buffered:
            if not message.acked and message.value is not None:  # An agent empties those that it has read.
                name = _topic_kind(message.topic)
                counts[name] += 1
                sizes[name] += len(message.value)
        return {
            name
            for name in counts
            if counts[name] >= MAX_BUFFERED_MESSAGES or sizes[name] >= MAX_BUFFERED_BYTES[name]
        }

    def _new_offset(self, tp: TP) -> int | None:
        """The agents acknowledge a message only after all before it, so the highest one counts.

        Faust's own search for gaps can step over a message, or stall for good at one.
        """
        self._gap.pop(tp, None)
        self._acked_index.pop(tp, None)
        acked = self._acked.pop(tp, None)
        return max(acked) + 1 if acked else None


class _Transport(driver.Transport):
    Consumer = _Consumer


class _WithoutProducer(BootStrategy):
    enable_kafka_producer = False  # It hides failed deliveries; `topics.publish` does not.


def _credentials(kafka: KafkaSettings) -> Credentials | None:
    context = kafka.tls_context() if kafka.uses_tls else None
    if not kafka.sasl_password_file:
        return SSLCredentials(context) if context else None
    return SASLCredentials(
        username=kafka.sasl_user,
        password=read_secret(kafka.sasl_password_file, "Kafka password"),
        mechanism=kafka.sasl_mechanism,
        ssl_context=context,
    )


class ConsumerApp(faust.App):
    BootStrategy = _WithoutProducer

    def __init__(self, kafka: KafkaSettings) -> None:
        super().__init__(
            group_id(kafka),
            loop=asyncio.get_running_loop(),
            broker=[f"kafka://{address.strip()}" for address in kafka.bootstrap.split(",")],
            broker_credentials=_credentials(kafka),
            broker_client_id=worker_id(os.getpid()),
            key_serializer="raw",
            value_serializer="raw",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,  # Selects round-robin assignment.
            consumer_auto_offset_reset="earliest",
            broker_max_poll_records=4,  # Each may unpack to megabytes.
            broker_commit_interval=0.25,
            # Faust counts idle time too, and would log errors when a backfill's first commit waits.
            broker_commit_livelock_soft_timeout=10 * 366 * 86_400,
            # It would also log several errors a second while an agent waits for OpenSearch.
            stream_processing_timeout=10 * 366 * 86_400,
            broker_heartbeat_interval=0.5,
            broker_session_timeout=6,  # The least that brokers allow by default.
            # A rebalance never waits for an agent. The work in hand is then done twice, which is harmless.
            stream_wait_empty=False,
        )

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self, loop=self.loop)

    def _create_directories(self) -> None:
        """There are no tables to keep."""
