"""The periodic task that looks for nodes on which jobs fail."""

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.scheduling.sharing.service.bad_nodes import review_nodes


def tasks(service: Service) -> list[Task]:
    return [Task("bad nodes", min(service.settings.sweep_seconds, 300), lambda: review_nodes(service.books))]
