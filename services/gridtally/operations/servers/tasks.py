"""A server deletes booked messages from Kafka, and frees their disk space."""

from gridtally.api.service import Service
from gridtally.api.tasks import Task


def tasks(service: Service) -> list[Task]:
    kafka = service.settings.kafka
    if not kafka:
        return []
    from gridtally.streams import retention, topics  # Embedded mode never loads Kafka.

    def delete_booked() -> None:
        topics.ensure_topics(kafka)
        retention.delete_booked(kafka, kafka.replay_days * 86_400)

    def free_the_disk() -> None:
        topics.ensure_topics(kafka)
        retention.set_retention(kafka)
        retention.close_segments(kafka)

    return [Task("booked messages", 60, delete_booked), Task("segment files", 3600, free_the_disk)]
