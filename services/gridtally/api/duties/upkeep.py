"""Keeping the books in line with the journal, the runs and the clock."""

import logging

from gridtally.api.duties import Duty, after_backfills
from gridtally.books.rerating import rerate
from gridtally.books.sources import review_sources
from gridtally.books.upkeep import sweep
from gridtally.service import Service
from gridtally.settings import KafkaSettings

log = logging.getLogger(__name__)


def duties(service: Service) -> list[Duty]:
    books, every = service.books, service.settings.sweep_seconds

    def sweep_and_tell() -> None:
        for each in sweep(books):
            log.info("mended %s on %s: %s", each.project, each.date, each.detail)

    return [
        Duty("re-rating", 5, lambda: rerate(books, seconds=30)),
        Duty("sources", min(15, every), lambda: review_sources(books)),
        Duty("sweep", every, after_backfills(sweep_and_tell)),
        *(_topic_duties(service.settings.kafka) if service.settings.kafka else ()),
    ]


def _topic_duties(kafka: KafkaSettings) -> list[Duty]:
    from gridtally.streams import retention, topics  # Embedded mode never loads Kafka.

    def delete_booked() -> None:
        topics.ensure_topics(kafka)
        retention.delete_booked(kafka, kafka.replay_days * 86_400)

    def free_the_disk() -> None:
        topics.ensure_topics(kafka)
        retention.set_retention(kafka)
        retention.close_segments(kafka)

    return [Duty("booked messages", 60, delete_booked), Duty("segment files", 3600, free_the_disk)]
