"""Raises an alert when a probe falls silent or loses records."""

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.exchange.sources.service import review_sources


def tasks(service: Service) -> list[Task]:
    return [Task("sources", min(15, service.settings.sweep_seconds), lambda: review_sources(service.books))]
