"""Charges stored data for each new day, so that its alerts wait for no report."""

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.ledger.storage.calendar import charge_new_days


def tasks(service: Service) -> list[Task]:
    return [Task("storage", 60, lambda: charge_new_days(service.books))]
