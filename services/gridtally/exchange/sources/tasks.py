"""Raises an alert when a probe falls silent or loses records."""

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.exchange.sources.service import raise_source_alerts


def tasks(service: Service) -> list[Task]:
    return [
        Task("sources", min(15, service.settings.sweep_seconds), lambda: raise_source_alerts(service.books))
    ]
