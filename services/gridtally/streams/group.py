"""Asks the brokers about the workers' consumer group, so that a hung worker cannot distort the answer."""

import contextlib
import socket
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    ConsumerGroupState,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from gridtally.settings.servers import KafkaSettings
from gridtally.streams.topics import TIMEOUT_SECONDS, Topic, client_config, kafka_error, topics_of
from gridtally.waiting import wait_until
from gridtally_probe.errors import UnavailableError

CONSUMED: tuple[Topic, ...] = ("usage", "charges")


class PartitionPosition(NamedTuple):
    """A position says how far the workers have got in one partition."""

    topic: str
    partition: int
    first: int
    done: int
    """Every message before this offset is committed or deleted."""
    end: int

    @property
    def has_booked_messages(self) -> bool:
        return self.done > self.first

    def at(self, offset: int) -> TopicPartition:
        return TopicPartition(self.topic, self.partition, offset)


def group_id(kafka: KafkaSettings) -> str:
    return f"{kafka.prefix}.workers"


def worker_id(pid: int) -> str:
    return f"gridtally-{socket.gethostname()}-{pid}"


def lag(kafka: KafkaSettings) -> dict[Topic, int]:
    """Counts the messages that are not yet committed, with the sites' topics under `usage`.

    Two zeros mean that all sent before the call is booked.
    """
    with offset_reader(kafka, "read the lag") as consumer:
        # In the order of the flow, so that a message cannot slip from one count to the other.
        return {
            topic: sum(
                max(position.end - position.done, 0) for position in _positions(kafka, consumer, topic)
            )
            for topic in CONSUMED
        }


def drain(kafka: KafkaSettings, seconds: float) -> bool:
    """Waits until all that was sent before the call is booked, however much has been sent since."""
    deadline = time.monotonic() + seconds
    with offset_reader(kafka, "read the lag") as consumer:

        def drain_topic(topic: Topic) -> bool:
            ends: dict[tuple[str, int], int] = {}

            def is_booked() -> bool:
                now = _positions(kafka, consumer, topic)
                if not ends:
                    ends.update({(position.topic, position.partition): position.end for position in now})
                return all(
                    position.done >= ends.get((position.topic, position.partition), 0) for position in now
                )

            return wait_until(is_booked, deadline - time.monotonic(), pause=0.25)

        return all(map(drain_topic, CONSUMED))


def positions(kafka: KafkaSettings, topic: Topic) -> list[PartitionPosition]:
    with offset_reader(kafka, f"read the offsets of {topic}") as consumer:
        return _positions(kafka, consumer, topic)


def _positions(kafka: KafkaSettings, consumer: Consumer, topic: Topic) -> list[PartitionPosition]:
    present = consumer.list_topics(timeout=TIMEOUT_SECONDS).topics
    places: list[tuple[str, int]] = []
    for name in topics_of(kafka, topic, present):
        # Asked for by name, a topic that is not listed gives the reason.
        metadata = present.get(name) or consumer.list_topics(name, TIMEOUT_SECONDS).topics[name]
        if metadata.error:
            raise kafka_error(kafka, f"read the lag of {name}", metadata.error)
        places += [(name, number) for number in sorted(metadata.partitions)]
    committed = _offsets(consumer.committed([TopicPartition(*place) for place in places], TIMEOUT_SECONDS))
    firsts, ends = (
        _offsets(
            consumer.offsets_for_times([TopicPartition(*place, edge) for place in places], TIMEOUT_SECONDS)
        )
        for edge in (OFFSET_BEGINNING, OFFSET_END)
    )
    return [
        PartitionPosition(*place, firsts[place], max(committed[place], firsts[place]), ends[place])
        for place in places
    ]


def offsets_since(
    kafka: KafkaSettings, partitions: Sequence[PartitionPosition], since: float
) -> dict[PartitionPosition, int]:
    """Returns, for each partition, the offset of the first message that arrived at or after `since`."""
    if not partitions:
        return {}
    with offset_reader(kafka, "find messages by their time") as consumer:
        asked = [position.at(round(since * 1000)) for position in partitions]
        offsets = _offsets(consumer.offsets_for_times(asked, TIMEOUT_SECONDS))
    starts = {position: offsets[position.topic, position.partition] for position in partitions}
    return {position: position.end if start < 0 else start for position, start in starts.items()}


def _offsets(answers: Sequence[TopicPartition]) -> dict[tuple[str, int], int]:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return {(answer.topic, answer.partition): answer.offset for answer in answers}


def assignments(kafka: KafkaSettings) -> dict[str, list[tuple[str, int]]]:
    """Returns each worker's topics and partitions by `worker_id`, or nothing during a rebalance."""
    admin = AdminClient(client_config(kafka))
    (answer,) = admin.describe_consumer_groups([group_id(kafka)], request_timeout=TIMEOUT_SECONDS).values()
    try:
        group = answer.result()
    except KafkaException as error:
        raise kafka_error(kafka, "describe the workers", error.args[0]) from error
    if group.state != ConsumerGroupState.STABLE:
        return {}
    return {
        member.client_id: sorted((part.topic, part.partition) for part in member.assignment.topic_partitions)
        for member in group.members
    }


def is_next(kafka: KafkaSettings, topic: str, partition: int, offset: int, done_until: int) -> bool:
    """Tells whether every message before `offset` is committed, or lies before `done_until`."""
    with offset_reader(kafka, f"check the position in {topic}") as consumer:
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
def offset_reader(kafka: KafkaSettings, action: str) -> Iterator[Consumer]:
    """Reads the group's offsets, and neither joins it nor commits."""
    config = {"group.id": group_id(kafka), "enable.auto.commit": False, "auto.offset.reset": "earliest"}
    with contextlib.closing(Consumer(client_config(kafka) | config)) as consumer:
        try:
            yield consumer
        except KafkaException as error:
            raise kafka_error(kafka, action, error.args[0]) from error
