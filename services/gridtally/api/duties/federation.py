"""Following peers' feeds. Each has a thread, so that a slow one holds up no other."""

from functools import partial

from gridtally.api.duties import Duty
from gridtally.service import Service


def duties(service: Service) -> list[Duty]:
    books, settings = service.books, service.settings.federation
    if not settings or not settings.peers:
        return []
    from gridtally.federation.following import sync
    from gridtally.federation.peers import meet_strangers

    return [
        Duty("peers", 60, partial(meet_strangers, books, settings)),
        *(
            Duty(f"feed of {name}", settings.sync_seconds, partial(sync, books, settings, name))
            for name, peer in settings.peers.items()
            if peer.follow
        ),
    ]
