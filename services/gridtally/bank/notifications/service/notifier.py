"""Sends the alerts in the outbox. Any number of processes may do so at once."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field

from gridtally.bank.notifications.channels import Channel, Mail, RefusedError, Topic, Webhook
from gridtally.bank.notifications.service import outbox
from gridtally.bank.notifications.service.outbox import Mailbox, Recipient
from gridtally.bank.notifications.settings import NotificationSettings
from gridtally.ledger.books import Books
from gridtally.ledger.journal.policy import Policy
from gridtally.settings import Settings
from gridtally_probe.errors import GridtallyError
from gridtally_probe.wire.alerts_pb2 import Alert

MAX_WAITS = 15


@dataclass
class DeliveryCounts:
    """Counts what one round did. An alert counts once for each of its recipients."""

    sent: int = 0
    skipped: int = 0
    waiting: int = 0
    failed: int = 0
    errors: set[str] = field(default_factory=set)
    unreachable: bool = False


def channels_of(settings: Settings) -> list[Channel]:
    channels: list[Channel] = [Topic(settings.kafka)] if settings.kafka else []
    if section := settings.section(NotificationSettings):
        channels += [Mail(section.email, section.timeout_seconds)] if section.email else []
        channels += [Webhook(webhook, section.timeout_seconds) for webhook in section.webhooks]
    return channels


class Notifier:
    def __init__(self, books: Books, settings: Settings) -> None:
        self._books = books
        self._settings = settings.section(NotificationSettings) or NotificationSettings()
        self.channels = channels_of(settings)

    def deliver(self, channel: Channel, *, hurry: bool = False) -> DeliveryCounts:
        """Sends what is due on one channel. With `hurry`, it waits for no higher threshold or retry time."""
        books, result = self._books, DeliveryCounts()
        alerts = outbox.pending_alerts(books)
        if not alerts:
            return result
        policy, progress, now = books.policy(), outbox.progress_of(books, alerts), books.now()
        threshold_alerts: dict[tuple[str, str], list[Alert]] = {}
        inboxes: dict[Recipient, list[Alert]] = {}
        tried: dict[Recipient, int] = {}
        for alert in alerts:
            if alert.kind == "threshold" and not alert.quiet:
                threshold_alerts.setdefault((alert.project, alert.category), []).append(alert)
            for recipient in () if progress[alert.id].done else _recipients(channel, policy, alert):
                delivery = progress[alert.id].deliveries.get(recipient.key(alert))
                if not (delivery and delivery.settled):
                    inboxes.setdefault(recipient, []).append(alert)
                    tried[recipient] = max(tried.get(recipient, 0), delivery.attempts if delivery else 0)
                    result.waiting += 1
        # The least tried go first, so that a recipient who hangs the server does not block the others.
        for recipient in sorted(inboxes, key=tried.__getitem__):
            box, unsent = Mailbox(books, recipient), inboxes[recipient]
            if not channel.takes_all:
                unsent = self._worth_sending(box, unsent, threshold_alerts, result, hurry=hurry)
            due = [
                alert
                for alert in unsent
                if outbox.is_due(progress[alert.id].deliveries.get(recipient.key(alert)), now, hurry=hurry)
            ]
            self._send(channel, box, due, result, hurry=hurry)
        result.waiting -= result.sent + result.skipped + result.failed
        outbox.finish(books, alerts, lambda alert: self._all_recipients(policy, alert))
        return result

    def _all_recipients(self, policy: Policy, alert: Alert) -> list[Recipient]:
        return [recipient for channel in self.channels for recipient in _recipients(channel, policy, alert)]

    def _worth_sending(
        self,
        box: Mailbox,
        alerts: Sequence[Alert],
        threshold_alerts: dict[tuple[str, str], list[Alert]],
        result: DeliveryCounts,
        *,
        hurry: bool,
    ) -> list[Alert]:
        """Returns the alerts to send now. It drops old and superseded ones, and lets recent ones wait."""
        now, settings = self._books.now(), self._settings
        if not box.recipient.address:
            result.skipped += box.leave_unsent(alerts, "the registry has no usable address")
            return []
        old, superseded, ready = [], [], []
        waited: list[Alert] = []
        still_coming = False
        for alert in alerts:
            others = threshold_alerts[alert.project, alert.category] if alert.kind == "threshold" else []
            if now - alert.raised_time > settings.max_age_hours * 3600:
                old.append(alert)
            elif any(_supersedes(other, alert) for other in others):
                superseded.append(alert)
            elif hurry or not others:
                ready.append(alert)
            elif now >= alert.raised_time + settings.hold_seconds:
                waited.append(alert)
            else:
                still_coming = True
        # A long import takes one project after another over a threshold: they go out together.
        if not still_coming or (waited and now >= waited[0].raised_time + MAX_WAITS * settings.hold_seconds):
            ready += waited
        result.skipped += box.leave_unsent(old, "too old", giving_up=True)
        result.skipped += box.leave_unsent(superseded, "outdone by a higher threshold")
        return ready

    def _send(
        self, channel: Channel, box: Mailbox, due: Sequence[Alert], result: DeliveryCounts, *, hurry: bool
    ) -> None:
        size = channel.batch_size(len(due))
        for start in range(0, len(due), size):
            if result.unreachable:  # A round waits for one time-out at most.
                return
            if not (claimed := box.claim(due[start : start + size], hurry=hurry)):
                continue
            try:
                channel.send(
                    box.recipient.address, claimed if channel.takes_all else self._with_reasons(claimed)
                )
            except GridtallyError as error:
                box.failed(claimed, str(error)[:300], self._settings.retry_seconds)
                result.failed += len(claimed)
                result.errors.add(str(error))
                result.unreachable = not isinstance(error, RefusedError)
            else:
                box.sent(claimed)
                result.sent += len(claimed)

    def _with_reasons(self, alerts: Sequence[Alert]) -> list[Alert]:
        """A request's reason may name people, so it is read from the journal only now, and is not stored."""
        entries, copies = self._books.policy().entries, [deepcopy(alert) for alert in alerts]
        for alert in copies:
            if alert.kind == "request" and (reason := entries[alert.basis - 1].reason):
                alert.message += f". Reason: {' '.join(reason.split())}"
        return copies


def _recipients(channel: Channel, policy: Policy, alert: Alert) -> list[Recipient]:
    return channel.recipients(policy, alert) if channel.takes_all or not alert.quiet else []


def _supersedes(higher: Alert, lower: Alert) -> bool:
    """Says whether one alert replaces another. A 100% alert from before a top-up replaces none after it."""
    return (
        higher.threshold > lower.threshold
        and higher.raised_time >= lower.raised_time
        and higher.basis >= lower.basis
    )
