"""Keeping the books in line with the journal, the runs and the clock."""

import logging

from gridtally.api.duties import Duty, after_backfills
from gridtally.books.rerating import rerate
from gridtally.books.sources import review_sources
from gridtally.books.upkeep import sweep
from gridtally.service import Service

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
    ]
