"""Watching for nodes that fail jobs."""

from gridtally.api.duties import Duty
from gridtally.books.bad_nodes import review_nodes
from gridtally.service import Service


def duties(service: Service) -> list[Duty]:
    return [Duty("bad nodes", min(service.settings.sweep_seconds, 300), lambda: review_nodes(service.books))]
