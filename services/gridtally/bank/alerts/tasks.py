"""A server with peers asks them for their use of shared grants, so that both sides raise the alerts."""

from functools import partial

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.bank.alerts.service import review_shared_grants
from gridtally.exchange.federation.settings import FederationSettings


def tasks(service: Service) -> list[Task]:
    federation = service.settings.section(FederationSettings)
    # Without peers, it only forgets those that have left the settings.
    every = federation.alert_seconds if federation and federation.peers else 86_400
    return [Task("shared grants", every, partial(review_shared_grants, service.books, service.settings))]
