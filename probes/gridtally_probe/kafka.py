"""Sends batches to Kafka, and names and creates the topic of each site.

Each site has its own topic because Kafka does not tell a consumer who wrote a message.
"""

import hashlib
import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.private_files import read_secret
from gridtally_probe.wire.usage_pb2 import UsageBatch

if TYPE_CHECKING:  # librdkafka is loaded on first use, so a probe that sends by gRPC does not load it
    from confluent_kafka import KafkaError, Producer
    from confluent_kafka.admin import AdminClient

DEFAULT_PREFIX = "gridtally"
_QUEUE_KIB = 4 * 1024
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class KafkaAccess:
    bootstrap: str
    """The brokers' addresses are given as HOST:PORT, separated by commas."""
    tls: bool = False
    """A CA or certificate file also turns TLS on. Without a CA file, the host's authorities are trusted."""
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    sasl_user: str | None = None
    sasl_password_file: str | None = None

    def __post_init__(self) -> None:
        if not self.bootstrap.strip():
            raise InputError("Kafka's bootstrap address is empty")
        if bool(self.cert_file) != bool(self.key_file):
            raise InputError("Kafka's cert_file and key_file go together")
        sasl = (self.sasl_mechanism, self.sasl_user, self.sasl_password_file)
        if any(sasl) and not all(sasl):
            raise InputError("Kafka's sasl_mechanism, sasl_user and sasl_password_file go together")

    @property
    def security_protocol(self) -> str:
        transport = "SSL" if self.tls or self.ca_file or self.cert_file else "PLAINTEXT"
        return f"SASL_{transport}" if self.sasl_mechanism else transport

    def librdkafka_config(self) -> dict[str, Any]:
        """Returns the settings for a confluent-kafka client. They hold the password, so never log them."""
        password_file = self.sasl_password_file
        config = {
            "bootstrap.servers": self.bootstrap,
            "security.protocol": self.security_protocol,
            "ssl.ca.location": self.ca_file,
            "ssl.certificate.location": self.cert_file,
            "ssl.key.location": self.key_file,
            "sasl.mechanism": self.sasl_mechanism,
            "sasl.username": self.sasl_user,
            "sasl.password": password_file and read_secret(password_file, "Kafka password"),
        }
        return {key: value for key, value in config.items() if value}


class KafkaSender:
    """Several threads may send at once; each waits for its own batches only."""

    def __init__(
        self, access: KafkaAccess, prefix: str = DEFAULT_PREFIX, timeout: float = 30, *, site: str = ""
    ) -> None:
        """Sends to the site's topic or, if no site is given, to `PREFIX.usage`."""
        self._prefix, self._site = prefix, site
        self.topic = site_topic(prefix, site) if site else f"{prefix}.usage"
        self.destination = f"Kafka at {access.bootstrap} (topic {self.topic})"
        self._access, self._timeout = access, timeout
        self._lock = threading.Lock()
        self._last_error = ""
        self._topic_seen = False
        self._producer: Producer | None = self._new_producer()

    def send(self, batches: Iterable[UsageBatch]) -> None:
        """Returns once all in-sync replicas hold every batch.

        Raises InputError for a batch that is too large for the topic, else UnavailableError.
        After a failure any of the batches may have arrived; sending them again is harmless.
        """
        if not self._topic_seen:
            self.check()
        producer = self._current_producer()
        outcomes: list[KafkaError | None] = []
        produced = 0
        try:
            for batch in batches:
                self._produce(producer, batch.SerializeToString(), outcomes)
                produced += 1
                if any(outcomes):
                    break
        finally:
            while len(outcomes) < produced:  # message.timeout.ms bounds the wait
                self._poll(producer, _POLL_SECONDS)
        for error in filter(None, outcomes):
            raise self._failure(error)

    def check(self) -> None:
        """Raises UnavailableError unless a broker answers and has the topic."""
        from confluent_kafka import KafkaException

        producer = self._current_producer()
        try:
            error = producer.list_topics(self.topic, min(self._timeout, 10)).topics[self.topic].error
        except KafkaException as failure:
            error = failure.args[0]
        if error and error.code() == error.UNKNOWN_TOPIC_OR_PART and self._site:
            error = self._create_topic()
        if error:
            self._poll(producer, 0)
            raise self._failure(error)
        self._topic_seen, self._last_error = True, ""

    def close(self) -> None:
        with self._lock:
            self._producer = None

    def _create_topic(self) -> "KafkaError | None":
        """Creates the site's topic. This works only where Kafka has no ACLs."""
        from confluent_kafka import KafkaException
        from confluent_kafka.admin import AdminClient

        admin = AdminClient(self._access.librdkafka_config() | {"log_level": 0})
        try:
            create_site_topic(admin, self._prefix, self._site, min(self._timeout, 10))
        except KafkaException as failure:
            error: KafkaError = failure.args[0]
            return error
        self.close()  # a new producer does not remember that the topic was missing
        return None

    def _current_producer(self) -> "Producer":
        with self._lock:
            if self._producer is None:
                self._producer = self._new_producer()
            return self._producer

    def _new_producer(self) -> "Producer":
        from confluent_kafka import KafkaException, Producer

        config = self._access.librdkafka_config() | {
            "client.id": "gridtally-probe",
            "enable.idempotence": True,
            "acks": "all",
            "compression.type": "lz4",
            "allow.auto.create.topics": False,
            "linger.ms": 0,  # a message is a batch already
            "sticky.partitioning.linger.ms": 0,  # so that messages spread over the partitions
            "queue.buffering.max.kbytes": _QUEUE_KIB,
            "message.timeout.ms": int(self._timeout * 1000),
            "reconnect.backoff.max.ms": 5000,
            "log_level": 0,  # failures are raised as errors instead
            "error_cb": self._remember_error,
        }
        try:
            return Producer(config)
        except KafkaException as error:
            raise InputError(f"{self.destination}: {error.args[0].str()}") from error

    def _remember_error(self, error: "KafkaError") -> None:
        if error.code() != error._ALL_BROKERS_DOWN:  # this general error would hide the real cause
            self._last_error = error.str()

    def _produce(self, producer: "Producer", message: bytes, outcomes: "list[KafkaError | None]") -> None:
        from confluent_kafka import KafkaException

        while True:
            try:
                producer.produce(self.topic, message, on_delivery=lambda error, _: outcomes.append(error))
                return self._poll(producer, 0)
            except BufferError:
                if len(message) > _QUEUE_KIB * 1024:
                    raise InputError(f"a batch of {len(message):,} bytes is too large for Kafka") from None
                self._poll(producer, _POLL_SECONDS)
            except KafkaException as error:
                raise self._failure(error.args[0]) from error

    def _poll(self, producer: "Producer", seconds: float) -> None:
        from confluent_kafka import KafkaException

        try:
            producer.poll(seconds)
        except KafkaException as error:
            raise self._failure(error.args[0]) from error

    def _failure(self, error: "KafkaError") -> InputError | UnavailableError:
        if error.code() in (error.MSG_SIZE_TOO_LARGE, error.RECORD_LIST_TOO_LARGE):
            return InputError(f"{self.destination} refuses a batch: {error.str()}")
        self._topic_seen = False
        if error.fatal() or error.code() == error._FATAL:
            self.close()  # an idempotent producer never recovers from these
        if error.code() in (error.UNKNOWN_TOPIC_OR_PART, error._UNKNOWN_TOPIC):
            return UnavailableError(
                f"{self.destination}: the topic does not exist. Check the prefix, and that a worker has run"
            )
        # A login that may write nowhere gets a fatal error, whose code does not give the cause.
        if self._site and "authorization failed" in error.str():
            return UnavailableError(
                f"{self.destination}: {error.str()}. Gridtally's operator must admit this login as a "
                f"probe of site {self._site}"
            )
        cause = f" ({self._last_error})" if self._last_error else ""
        return UnavailableError(f"{self.destination}: {error.str()}{cause}")


RETENTION_SETTINGS = {
    "cleanup.policy": "delete",
    # Kafka must never expire an unread message. The service deletes messages once it has stored them.
    "retention.ms": "-1",
    "retention.bytes": "-1",
    # A probe lets go of what Kafka acknowledges, and one power cut can reach every replica.
    "flush.messages": "1",
    # A deleted message stays on the broker's disk until its whole segment file goes.
    "segment.ms": str(3600 * 1000),
}
MAX_USAGE_BYTES = 2**20 + 12  # Kafka's default


def site_topic(prefix: str, site: str) -> str:
    """Names a site's topic. A checksum keeps apart names that differ only in case, `.` or `_`."""
    if re.fullmatch(r"[a-z0-9-]+", site):
        return f"{prefix}.usage.{site}"
    return f"{prefix}.usage.{site}.{hashlib.sha256(site.encode()).hexdigest()[:8]}"


def site_of_topic(prefix: str, topic: str) -> str | None:
    """Returns the site that a topic belongs to, or None if it belongs to no site."""
    site = topic.removeprefix(f"{prefix}.usage.").rsplit(".", 1)[0]
    return site if site and site_topic(prefix, site) == topic else None


def topic_settings(replicas: int, max_message_bytes: int) -> dict[str, str]:
    return RETENTION_SETTINGS | {
        # A message's age must not depend on the sender's clock.
        "message.timestamp.type": "LogAppendTime",
        "max.message.bytes": str(max_message_bytes),
        "min.insync.replicas": str(max(replicas - 1, 1)),
    }


def create_site_topic(admin: "AdminClient", prefix: str, site: str, timeout: float) -> None:
    """Creates a site's topic with the partitions and replicas of `PREFIX.usage`, or raises KafkaException."""
    from confluent_kafka import KafkaError, KafkaException, TopicCollection
    from confluent_kafka.cimpl import NewTopic

    (description,) = admin.describe_topics(
        TopicCollection([f"{prefix}.usage"]), request_timeout=timeout
    ).values()
    partitions = description.result().partitions
    replicas = len(partitions[0].replicas)
    settings = topic_settings(replicas, MAX_USAGE_BYTES)
    topic = NewTopic(site_topic(prefix, site), len(partitions), replicas, config=settings)
    (creation,) = admin.create_topics([topic], request_timeout=timeout).values()
    try:
        creation.result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise
