"""Syncs the registry with the site's own database, periodically."""

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.people.registry.settings import RegistrySettings
from gridtally.people.registry.sync import sync_if_due


def tasks(service: Service) -> list[Task]:
    settings = service.settings.section(RegistrySettings)
    if not settings:
        return []
    every = min(60, settings.sync_seconds, settings.early_sync_seconds)
    return [Task("registry sync", every, lambda: sync_if_due(service, settings))]
