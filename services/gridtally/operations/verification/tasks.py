"""A server sweeps the books regularly, logs what it repaired, and keeps their summaries up to date."""

import logging

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.operations.monitoring.service import after_backfills
from gridtally.operations.verification.service import sweep

SUMMARY_SECONDS = 30

log = logging.getLogger(__name__)


def tasks(service: Service) -> list[Task]:
    books, every = service.books, service.settings.sweep_seconds

    def sweep_and_log() -> None:
        for repair in sweep(books):
            log.info("mended %s on %s: %s", repair.project, repair.date, repair.detail)

    return [
        Task("sweep", every, after_backfills(books, sweep_and_log)),
        Task("summaries", SUMMARY_SECONDS, after_backfills(books, books.store.keep_summaries)),
    ]
