"""Creates the service's topics, and publishes to them with every delivery checked."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from gridtally.settings.servers import KafkaSettings
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError
from gridtally_probe.kafka import MAX_USAGE_BYTES, RETENTION_SETTINGS, site_of_topic, topic_settings

Topic = Literal["usage", "charges", "rejects", "alerts"]
Headers = dict[str, str | bytes | None]

TIMEOUT_SECONDS = 10
ANY_PARTITION = -1
RETENTION: dict[Topic, dict[str, str]] = {
    "usage": RETENTION_SETTINGS,
    "charges": RETENTION_SETTINGS,
    # These two are for readers outside Gridtally. The books have all that they hold.
    "rejects": RETENTION_SETTINGS | {"retention.ms": str(7 * 86_400_000)},
    "alerts": {"retention.ms": str(400 * 86_400_000), "segment.ms": str(7 * 86_400_000)},
}
MAX_MESSAGE_BYTES = 32 * 2**20
"""This limits a message on `charges` and `rejects`, before compression."""
FRAMING_BYTES = 2**20
TOPIC_BYTES: dict[Topic, int] = {
    "usage": MAX_USAGE_BYTES,
    "charges": MAX_MESSAGE_BYTES + FRAMING_BYTES,
    "rejects": MAX_MESSAGE_BYTES + FRAMING_BYTES,
    "alerts": 2**20 + 12,  # Kafka's default
}
# Trying again cannot help: an operator has to change something.
PERMANENT_ERRORS = {
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.POLICY_VIOLATION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.SECURITY_DISABLED,
}


def full_name(kafka: KafkaSettings, topic: Topic) -> str:
    return f"{kafka.prefix}.{topic}"


def topics_of(kafka: KafkaSettings, topic: Topic, present: Iterable[str]) -> list[str]:
    """Returns the service's own topic and, for `usage`, the sites' topics among those present."""
    sites = [name for name in present if topic == "usage" and site_of_topic(kafka.prefix, name)]
    return [full_name(kafka, topic), *sorted(sites)]


def usage_topics(kafka: KafkaSettings) -> list[str]:
    try:
        return topics_of(kafka, "usage", _producer(kafka).list_topics(timeout=TIMEOUT_SECONDS).topics)
    except KafkaException as error:
        raise kafka_error(kafka, "list topics", error.args[0]) from error


def client_config(kafka: KafkaSettings) -> dict[str, Any]:
    # Faults reach the caller as errors, so librdkafka need not print them.
    return kafka.access().librdkafka_config() | {
        "log_level": 0,
        "reconnect.backoff.max.ms": 2000,
    }


def kafka_error(kafka: KafkaSettings, action: str, error: KafkaError) -> GridtallyError:
    kind = InputError if error.code() in PERMANENT_ERRORS else UnavailableError
    return kind(f"Kafka at {kafka.bootstrap}: cannot {action}: {error.str()}")


@contextlib.contextmanager
def admin_client(kafka: KafkaSettings, action: str) -> Iterator[AdminClient]:
    """Yields a client, and turns its errors into messages that name the action."""
    causes: list[KafkaError] = []
    config: dict[str, Any] = {**client_config(kafka), "error_cb": causes.append}
    admin = AdminClient(config)
    try:
        yield admin
    except KafkaException as error:
        # A wrong password or certificate shows only in the callback; the call itself just times out.
        admin.poll(0)
        login_errors = (cause for cause in causes if cause.code() in (cause._AUTHENTICATION, cause._SSL))
        raise kafka_error(kafka, action, next(login_errors, error.args[0])) from error


def ensure_topics(kafka: KafkaSettings) -> None:
    """Creates the service's topics that are missing."""
    with admin_client(kafka, "list topics") as admin:
        present = admin.list_topics(timeout=TIMEOUT_SECONDS).topics
    missing = [_new_topic(kafka, topic) for topic in TOPIC_BYTES if full_name(kafka, topic) not in present]
    if not missing:
        return
    for name, created in admin.create_topics(missing, request_timeout=TIMEOUT_SECONDS).items():
        try:
            created.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise kafka_error(kafka, f"create {name}", error.args[0]) from error


def _new_topic(kafka: KafkaSettings, topic: Topic) -> NewTopic:
    partitions = kafka.partitions if topic in ("usage", "charges") else 1
    settings = topic_settings(kafka.replicas, TOPIC_BYTES[topic]) | RETENTION[topic]
    return NewTopic(full_name(kafka, topic), partitions, kafka.replicas, config=settings)


def ping(kafka: KafkaSettings) -> None:
    """Raises unless a broker answers."""
    try:
        _producer(kafka).list_topics(full_name(kafka, "usage"), TIMEOUT_SECONDS)
    except KafkaException as error:
        raise kafka_error(kafka, "reach a broker", error.args[0]) from error


def publish(
    kafka: KafkaSettings,
    topic_name: Topic,
    values: Sequence[bytes],
    headers: Sequence[Headers] = (),
    keys: Sequence[str | None] = (),
) -> None:
    publish_to(kafka, full_name(kafka, topic_name), values, headers, keys=keys)


def publish_to(
    kafka: KafkaSettings,
    name: str,
    values: Sequence[bytes],
    headers: Sequence[Headers] = (),
    partition: int = ANY_PARTITION,
    keys: Sequence[str | None] = (),
) -> None:
    """Returns once all in-sync replicas hold every value. After an error, any of them may have arrived.

    Several threads may publish at once; each waits for its own values only.
    """
    producer = _producer(kafka)
    outcomes: list[KafkaError | None] = []
    sent = 0
    try:
        while len(outcomes) < len(values) and not any(outcomes):  # message.timeout.ms bounds the wait
            try:
                while sent < len(values):
                    producer.produce(
                        name,
                        values[sent],
                        key=keys[sent] if keys else None,
                        partition=partition,
                        headers=headers[sent] if headers else {},
                        on_delivery=lambda error, _: outcomes.append(error),
                    )
                    sent += 1
            except BufferError:
                pass  # Deliveries make room.
            producer.poll(0.02)
    except KafkaException as error:
        outcomes.append(error.args[0])
    for fault in filter(None, outcomes):
        _producer.cache_clear()  # An idempotent producer never recovers from some faults.
        raise kafka_error(kafka, f"publish to {name}", fault)


@functools.lru_cache(maxsize=4)
def _producer(kafka: KafkaSettings) -> Producer:
    config = {
        "client.id": "gridtally",
        "enable.idempotence": True,
        "acks": "all",
        "compression.type": "lz4",
        "allow.auto.create.topics": False,
        "linger.ms": 1,
        "sticky.partitioning.linger.ms": 0,
        "message.max.bytes": MAX_MESSAGE_BYTES + FRAMING_BYTES,
        "queue.buffering.max.kbytes": (MAX_MESSAGE_BYTES + FRAMING_BYTES) // 1024,
        "message.timeout.ms": TIMEOUT_SECONDS * 3000,
    }
    return Producer(client_config(kafka) | config)
