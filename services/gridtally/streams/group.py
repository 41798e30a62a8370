"""The workers' consumer group, as the brokers see it. A hung worker cannot colour these answers."""

import contextlib
import socket
import time
from collections.abc import Iterator

from confluent_kafka import Consumer, ConsumerGroupState, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from gridtally.settings import KafkaSettings
from gridtally.streams.topics import TIMEOUT_SECONDS, Topic, client_config, full_name, kafka_fault
from gridtally_probe.errors import UnavailableError

CONSUMED: tuple[Topic, ...] = ("usage", "charges")


def group_id(kafka: KafkaSettings) -> str:
    return f"{kafka.prefix}.workers"


def worker_id(pid: int) -> str:
    return f"gridtally-{socket.gethostname()}-{pid}"


def lag(kafka: KafkaSettings) -> dict[Topic, int]:
    """Messages not yet committed, by topic. Two zeros mean that all sent before the call is booked."""
    with _onlooker(kafka, "read the lag") as consumer:
        # In the order of the flow, so that a message cannot slip from one count to the other.
        return {
            topic: sum(max(end - done, 0) for done, end in _positions(kafka, consumer, topic))
            for topic in CONSUMED
        }


def drain(kafka: KafkaSettings, seconds: float) -> bool:
    """Waits until all that was sent before the call is booked, however much has been sent since."""
    deadline = time.monotonic() + seconds
    with _onlooker(kafka, "read the lag") as consumer:
        for topic in CONSUMED:
            positions = _positions(kafka, consumer, topic)
            ends = [end for _, end in positions]
            while any(done < end for (done, _), end in zip(positions, ends, strict=False)):
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.1)
                positions = _positions(kafka, consumer, topic)
    return True


def _positions(kafka: KafkaSettings, consumer: Consumer, topic: Topic) -> list[tuple[int, int]]:
    """For each partition: how far it is committed, and where it ends."""
    name = full_name(kafka, topic)
    found = consumer.list_topics(name, TIMEOUT_SECONDS).topics[name]
    if found.error:
        raise kafka_fault(kafka, f"read the lag of {name}", found.error)
    partitions = [TopicPartition(name, number) for number in sorted(found.partitions)]
    positions = []
    for partition in consumer.committed(partitions, TIMEOUT_SECONDS):
        first, end = consumer.get_watermark_offsets(partition, TIMEOUT_SECONDS)
        positions.append((max(partition.offset, first), end))
    return positions


def assignments(kafka: KafkaSettings) -> dict[str, list[tuple[str, int]]]:
    """Each worker's topics and partitions, by `worker_id`. Empty while they are being shared out."""
    admin = AdminClient(client_config(kafka))
    (answer,) = admin.describe_consumer_groups([group_id(kafka)], request_timeout=TIMEOUT_SECONDS).values()
    try:
        group = answer.result()
    except KafkaException as error:
        raise kafka_fault(kafka, "describe the workers", error.args[0]) from error
    if group.state != ConsumerGroupState.STABLE:
        return {}
    return {
        member.client_id: sorted((each.topic, each.partition) for each in member.assignment.topic_partitions)
        for member in group.members
    }


def is_next(kafka: KafkaSettings, topic: str, partition: int, offset: int, done_until: int) -> bool:
    """Whether every message before `offset` is committed, or lies before `done_until`."""
    with _onlooker(kafka, f"check the position in {topic}") as consumer:
        (committed,) = consumer.committed([TopicPartition(topic, partition)], TIMEOUT_SECONDS)
        start = max(committed.offset, done_until)
        if offset <= start:
            return True
        # Retention and transaction markers leave offsets that hold no message.
        consumer.assign([TopicPartition(topic, partition, start)])
        message = consumer.poll(TIMEOUT_SECONDS)
        if message is None or message.error():
            raise UnavailableError(f"Kafka at {kafka.bootstrap}: cannot read {topic} at offset {start}")
        return (message.offset() or 0) >= offset


@contextlib.contextmanager
def _onlooker(kafka: KafkaSettings, doing: str) -> Iterator[Consumer]:
    """Reads the group's offsets, and neither joins it nor commits."""
    config = {"group.id": group_id(kafka), "enable.auto.commit": False, "auto.offset.reset": "earliest"}
    with contextlib.closing(Consumer(client_config(kafka) | config)) as consumer:
        try:
            yield consumer
        except KafkaException as error:
            raise kafka_fault(kafka, doing, error.args[0]) from error
