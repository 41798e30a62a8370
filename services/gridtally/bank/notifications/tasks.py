"""A server sends alerts with one task for each channel, so that a channel that hangs delays no other."""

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
        if errors := notifier.deliver(channel).errors:
            raise UnavailableError(f"{'; '.join(sorted(errors))}; it will be tried again")

    return [
        Task(f"alerts by {channel.name}", EVERY_SECONDS, partial(deliver, channel))
        for channel in notifier.channels
    ]
