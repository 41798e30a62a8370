"""The four topics: creating them, and publishing to them with every delivery checked."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from gridtally.settings import KafkaSettings
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError

Topic = Literal["usage", "charges", "rejects", "alerts"]
Headers = dict[str, str | bytes | None]

TIMEOUT_SECONDS = 10
RETENTION_DAYS = 400
MAX_MESSAGE_BYTES = 32 * 2**20
"""Before compression, on `charges` and `rejects`."""
FRAMING_BYTES = 2**20
TOPIC_BYTES: dict[Topic, int] = {
    "usage": 2**20 + 12,  # Kafka's default
    "charges": MAX_MESSAGE_BYTES + FRAMING_BYTES,
    "rejects": MAX_MESSAGE_BYTES + FRAMING_BYTES,
    "alerts": 2**20 + 12,
}
# Trying again cannot help: an operator has to change something.
LASTING_FAULTS = {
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


def client_config(kafka: KafkaSettings) -> dict[str, Any]:
    # Faults reach the caller as errors, so librdkafka need not print them.
    return kafka.access().librdkafka_config() | {
        "log_level": 0,
        "reconnect.backoff.max.ms": 2000,
    }


def kafka_fault(kafka: KafkaSettings, doing: str, error: KafkaError) -> GridtallyError:
    kind = InputError if error.code() in LASTING_FAULTS else UnavailableError
    return kind(f"Kafka at {kafka.bootstrap}: cannot {doing}: {error.str()}")


@contextlib.contextmanager
def admin_client(kafka: KafkaSettings, doing: str) -> Iterator[AdminClient]:
    """Turns Kafka's errors into ours."""
    causes: list[KafkaError] = []
    config: dict[str, Any] = {**client_config(kafka), "error_cb": causes.append}
    admin = AdminClient(config)
    try:
        yield admin
    except KafkaException as error:
        # A wrong password or certificate shows only in the callback; the call itself just times out.
        admin.poll(0)
        telling = (cause for cause in causes if cause.code() in (cause._AUTHENTICATION, cause._SSL))
        raise kafka_fault(kafka, doing, next(telling, error.args[0])) from error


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
                raise kafka_fault(kafka, f"create {name}", error.args[0]) from error


def _new_topic(kafka: KafkaSettings, topic: Topic) -> NewTopic:
    config = {
        "cleanup.policy": "delete",
        "retention.ms": RETENTION_DAYS * 86_400_000,
        "retention.bytes": -1,
        # Otherwise a sender with a wrong clock could make its messages expire at once.
        "message.timestamp.type": "LogAppendTime",
        "max.message.bytes": TOPIC_BYTES[topic],
        "min.insync.replicas": max(kafka.replicas - 1, 1),
    }
    partitions = kafka.partitions if topic in ("usage", "charges") else 1
    settings = {key: str(value) for key, value in config.items()}
    return NewTopic(full_name(kafka, topic), partitions, kafka.replicas, config=settings)


def ping(kafka: KafkaSettings) -> None:
    """Raises unless a broker answers."""
    try:
        _producer(kafka).list_topics(full_name(kafka, "usage"), TIMEOUT_SECONDS)
    except KafkaException as error:
        raise kafka_fault(kafka, "reach a broker", error.args[0]) from error


def publish(
    kafka: KafkaSettings, topic_name: Topic, values: Sequence[bytes], headers: Sequence[Headers] = ()
) -> None:
    """Returns once all in-sync replicas hold every value. After an error, any of them may have arrived.

    Several threads may publish at once; each waits for its own values only.
    """
    name = full_name(kafka, topic_name)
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
        raise kafka_fault(kafka, f"publish to {name}", fault)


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
