"""Follows the feeds of peers. Every feed has its own thread, so that a slow one holds up no other."""

from functools import partial

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.exchange.federation.settings import FederationSettings


def tasks(service: Service) -> list[Task]:
    books, settings = service.books, service.settings.section(FederationSettings)
    if not settings or not settings.peers:
        return []
    from gridtally.exchange.federation.following import sync
    from gridtally.exchange.federation.peers import identify_new_peers

    return [
        Task("peers", 60, partial(identify_new_peers, books, settings)),
        *(
            Task(f"feed of {name}", settings.sync_seconds, partial(sync, books, settings, name))
            for name, peer in settings.peers.items()
            if peer.follow
        ),
    ]
