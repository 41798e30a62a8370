"""Queues the notice of a request or an answer whose command was cut short."""

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.bank.requests.service.notices import queue_notices


def tasks(service: Service) -> list[Task]:
    return [Task("notices of requests", 60, lambda: queue_notices(service.books))]
