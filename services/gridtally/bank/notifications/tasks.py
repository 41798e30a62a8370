"""Sending alerts. Each channel has a duty of its own, so that one that hangs holds up no other."""

from functools import partial

from gridtally.api.service import Service
from gridtally.api.tasks import Task
from gridtally.bank.notifications.channels import Channel
from gridtally.bank.notifications.service.notifier import Notifier
from gridtally_probe.errors import UnavailableError

EVERY_SECONDS = 5


def tasks(service: Service) -> list[Task]:
    notifier = Notifier(service.books, service.settings)

    def deliver(channel: Channel) -> None:
        if faults := notifier.deliver(channel).faults:
            raise UnavailableError(f"{'; '.join(sorted(faults))}; it will be tried again")

    return [
        Task(f"alerts by {each.name}", EVERY_SECONDS, partial(deliver, each)) for each in notifier.channels
    ]
