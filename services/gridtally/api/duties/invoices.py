"""Pushing closed months to the billing system."""

from gridtally.api.duties import Duty
from gridtally.service import Service


def duties(service: Service) -> list[Duty]:
    settings = service.settings.invoices
    if not settings:
        return []
    from gridtally.connectors.billing import push_due

    return [Duty("invoices", min(settings.retry_seconds, 10), lambda: push_due(service.books, settings))]
