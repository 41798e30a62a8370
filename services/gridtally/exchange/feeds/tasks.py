"""Sends feeds on a schedule, and starts the Gratia collector's listener."""

from typing import TYPE_CHECKING

from gridtally.api.local import LocalClient
from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.exchange.feeds.settings import FeedSettings
from gridtally.ledger.context import Caller
from gridtally_probe.errors import InputError

if TYPE_CHECKING:
    from gridtally.api.http import Listener

LISTENER = "collector"
CHECK_SECONDS = 30


def tasks(service: Service) -> list[Task]:
    settings = service.settings.section(FeedSettings)
    if not settings or not settings.send:
        return []
    from gridtally.exchange.feeds.outgoing.schedule import Schedule

    client = LocalClient(service, Caller("feeds", "operator"))
    return [
        Task(
            f"feed {name}",
            min(CHECK_SECONDS, target.every_seconds),
            Schedule(service.books, client, settings, name).send_if_due,
        )
        for name, target in settings.send.items()
    ]


def listeners(service: Service, admin_token: str) -> list["Listener"]:
    collector = (service.settings.section(FeedSettings) or FeedSettings()).collector
    if not collector:
        return []
    from gridtally.api.http import Listener
    from gridtally.exchange.feeds.incoming.collector import collector_app

    tls = service.settings.server.tls
    asks_for_certificates = tls and tls.client_ca_file and LISTENER not in tls.without_client_certificate
    for name, probe in collector.probes.items():
        if probe.certificate_name and not asks_for_certificates:
            raise InputError(
                f"probe {name} has a `certificate_name`, which needs `server.tls.client_ca_file`"
            )
    return [Listener(LISTENER, collector.listen, collector_app(service, collector))]
