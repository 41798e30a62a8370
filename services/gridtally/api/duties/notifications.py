"""Sending alerts. Each channel has a duty of its own, so that one that hangs holds up no other."""

from functools import partial

from gridtally.api.duties import Duty
from gridtally.connectors.channels import Channel
from gridtally.connectors.notifier import Notifier
from gridtally.service import Service
from gridtally_probe.errors import UnavailableError

EVERY_SECONDS = 5


def duties(service: Service) -> list[Duty]:
    notifier = Notifier(service.books, service.settings)

    def deliver(channel: Channel) -> None:
        if faults := notifier.deliver(channel).faults:
            raise UnavailableError(f"{'; '.join(sorted(faults))}; it will be tried again")

    return [
        Duty(f"alerts by {each.name}", EVERY_SECONDS, partial(deliver, each)) for each in notifier.channels
    ]
