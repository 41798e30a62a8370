"""Keeping the books in line with the journal, the runs and the clock."""

import logging

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.operations.monitoring.service import after_backfills
from gridtally.operations.verification.service import sweep

log = logging.getLogger(__name__)


def tasks(service: Service) -> list[Task]:
    books, every = service.books, service.settings.sweep_seconds

    def sweep_and_tell() -> None:
        for each in sweep(books):
            log.info("mended %s on %s: %s", each.project, each.date, each.detail)

    return [Task("sweep", every, after_backfills(sweep_and_tell))]
