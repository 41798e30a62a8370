"""A server pushes closed months to the billing system, if the settings name one."""

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.bank.invoices.settings import InvoiceSettings


def tasks(service: Service) -> list[Task]:
    settings = service.settings.section(InvoiceSettings)
    if not settings:
        return []
    from gridtally.bank.invoices.billing_system import push_due

    return [Task("invoices", min(settings.retry_seconds, 10), lambda: push_due(service.books, settings))]
