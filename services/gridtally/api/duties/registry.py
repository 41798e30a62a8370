"""Following the site's own database."""

from gridtally.api.duties import Duty
from gridtally.connectors.registry_sync import sync_if_due
from gridtally.service import Service


def duties(service: Service) -> list[Duty]:
    settings = service.settings.registry
    if not settings:
        return []
    every = min(60, settings.sync_seconds, settings.early_sync_seconds)
    return [Duty("registry sync", every, lambda: sync_if_due(service, settings))]
