"""The topics keep a message until it is booked, and then only while a replay may need it."""

import time
from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)

from gridtally.settings.servers import KafkaSettings
from gridtally.streams.group import drain, offsets_since, positions
from gridtally.streams.topics import (
    RETENTION,
    TIMEOUT_SECONDS,
    Topic,
    admin_client,
    ensure_topics,
    publish_to,
    topics_of,
)
from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.reading import FORMAT_VERSION
from gridtally_probe.wire.charges_pb2 import ChargeBatch
from gridtally_probe.wire.usage_pb2 import UsageBatch

DRAIN_SECONDS = 120


def set_retention(kafka: KafkaSettings) -> None:
    """Whoever created a topic, no time limit may take an unread message from it."""
    with admin_client(kafka, "set how long the topics keep messages") as admin:
        present = admin.list_topics(timeout=TIMEOUT_SECONDS).topics
        wanted = {
            name: RETENTION[topic]
            for topic in ("usage", "charges", "rejects")
            for name in topics_of(kafka, topic, present)
        }
        resources = [ConfigResource(ResourceType.TOPIC, name) for name in wanted]
        try:
            for resource, answer in admin.describe_configs(
                resources, request_timeout=TIMEOUT_SECONDS
            ).items():
                current = answer.result()
                changes = [
                    ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
                    for key, value in wanted[resource.name].items()
                    if current[key].value != value
                ]
                if changes:
                    change = ConfigResource(ResourceType.TOPIC, resource.name, incremental_configs=changes)
                    admin.incremental_alter_configs([change], request_timeout=TIMEOUT_SECONDS)[
                        change
                    ].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            raise InputError(
                f"Kafka at {kafka.bootstrap}: the service may not set up its topics. Under the ACLs of an "
                "earlier release, any probe can also write any site's usage. Replace them with "
                "`deploy/kafka/acls.py ADMIN.yaml --service User:NAME`; nothing is lost meanwhile"
            ) from error


def delete_booked(kafka: KafkaSettings, replay_seconds: float) -> None:
    """A replay needs only `charges`, which has all that `usage` had, less the logins that are erased."""
    done = _booked_usage(kafka)
    charges = [position for position in positions(kafka, "charges") if position.has_booked_messages]
    needed = offsets_since(kafka, charges, time.time() - replay_seconds) if replay_seconds else {}
    done += [position.at(min(position.done, needed.get(position, position.done))) for position in charges]
    delete_before(kafka, done)


def _booked_usage(kafka: KafkaSettings) -> list[TopicPartition]:
    return [
        position.at(position.done) for position in positions(kafka, "usage") if position.has_booked_messages
    ]


def purge(kafka: KafkaSettings) -> None:
    """Waits until all that was sent is booked, and deletes it from `usage` and `rejects`."""
    ensure_topics(kafka)
    if not drain(kafka, DRAIN_SECONDS):
        raise UnavailableError(
            f"the workers have not caught up in {DRAIN_SECONDS:g} s, so Kafka still holds records. "
            "Once they have, run the command again"
        )
    delete_before(kafka, _booked_usage(kafka))
    delete_before(kafka, [position.at(position.end) for position in positions(kafka, "rejects")])


def close_segments(kafka: KafkaSettings) -> None:
    """A broker removes a segment file only after it has begun the next, and that takes a new message."""
    empty: dict[Topic, bytes] = {
        "usage": UsageBatch(format_version=FORMAT_VERSION).SerializeToString(),
        "charges": ChargeBatch(format_version=FORMAT_VERSION).SerializeToString(),
    }
    for topic, message in empty.items():
        for position in positions(kafka, topic):
            if position.done == position.end > 0:
                publish_to(kafka, position.topic, [message], partition=position.partition)


def delete_before(kafka: KafkaSettings, offsets: Iterable[TopicPartition]) -> None:
    if offsets := list(offsets):
        with admin_client(kafka, "delete booked messages") as admin:
            for deleted in admin.delete_records(offsets, request_timeout=TIMEOUT_SECONDS).values():
                deleted.result()
