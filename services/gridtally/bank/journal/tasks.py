"""Finishes any repricing that a journal entry calls for, also one whose command was cut short."""

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.ledger.pricing.repricing import reprice


def tasks(service: Service) -> list[Task]:
    return [Task("repricing", 5, lambda: reprice(service.books, seconds=30))]
