"""Each site's own topic. Kafka does not tell a reader who wrote a message, so the topic has to."""

import hashlib
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from confluent_kafka.admin import AdminClient

RETENTION_SETTINGS = {
    "cleanup.policy": "delete",
    # No limit may take a message that nobody has read. The service deletes those that are booked.
    "retention.ms": "-1",
    "retention.bytes": "-1",
    # A deleted message stays on the broker's disk until its whole segment file goes.
    "segment.ms": str(3600 * 1000),
}
MAX_USAGE_BYTES = 2**20 + 12  # Kafka's default


def site_topic(prefix: str, site: str) -> str:
    """Kafka confuses `.` with `_`, and some disks `A` with `a`. A checksum keeps such names apart."""
    if re.fullmatch(r"[a-z0-9-]+", site):
        return f"{prefix}.usage.{site}"
    return f"{prefix}.usage.{site}.{hashlib.sha256(site.encode()).hexdigest()[:8]}"


def site_of_topic(prefix: str, topic: str) -> str | None:
    """None for a topic that is no site's."""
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
    """Gives it as many partitions and replicas as `PREFIX.usage` has. Raises KafkaException."""
    from confluent_kafka import KafkaError, KafkaException, TopicCollection
    from confluent_kafka.cimpl import NewTopic

    (answer,) = admin.describe_topics(TopicCollection([f"{prefix}.usage"]), request_timeout=timeout).values()
    partitions = answer.result().partitions
    replicas = len(partitions[0].replicas)
    settings = topic_settings(replicas, MAX_USAGE_BYTES)
    topic = NewTopic(site_topic(prefix, site), len(partitions), replicas, config=settings)
    (created,) = admin.create_topics([topic], request_timeout=timeout).values()
    try:
        created.result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise
