"""Empties the outbox. Any number of processes may do so at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gridtally.bank.notifications.channels import Channel, RefusedError, Topic
from gridtally.bank.notifications.mail import Mail
from gridtally.bank.notifications.service import outbox
from gridtally.bank.notifications.service.outbox import Mailbox, Recipient
from gridtally.bank.notifications.settings import NotificationSettings
from gridtally.bank.notifications.webhooks import Webhook
from gridtally.ledger.books import Books
from gridtally.ledger.journal.policy import Policy
from gridtally.settings import Settings
from gridtally_probe.errors import GridtallyError
from gridtally_probe.wire.alerts_pb2 import Alert

MAX_HOLDS = 15


@dataclass
class Round:
    """Counts of alerts times recipients."""

    sent: int = 0
    skipped: int = 0
    waiting: int = 0
    failed: int = 0
    faults: set[str] = field(default_factory=set)
    unreachable: bool = False


def channels_of(settings: Settings) -> list[Channel]:
    found: list[Channel] = [Topic(settings.kafka)] if settings.kafka else []
    if given := settings.section(NotificationSettings):
        found += [Mail(given.email, given.timeout_seconds)] if given.email else []
        found += [Webhook(each, given.timeout_seconds) for each in given.webhooks]
    return found


class Notifier:
    def __init__(self, books: Books, settings: Settings) -> None:
        self._books = books
        self._settings = settings.section(NotificationSettings) or NotificationSettings()
        self.channels = channels_of(settings)

    def deliver(self, channel: Channel, *, hurry: bool = False) -> Round:
        """One round on one channel. `hurry` waits for no higher threshold and no back-off."""
        books, result = self._books, Round()
        alerts = outbox.pending_alerts(books)
        if not alerts:
            return result
        policy, progress, now = books.policy(), outbox.progress_of(books, alerts), books.now()
        rivals: dict[tuple[str, str], list[Alert]] = {}
        inboxes: dict[Recipient, list[Alert]] = {}
        tried: dict[Recipient, int] = {}
        for alert in alerts:
            if alert.kind == "threshold" and not alert.quiet:
                rivals.setdefault((alert.project, alert.category), []).append(alert)
            for recipient in () if progress[alert.id].done else _recipients(channel, policy, alert):
                delivery = progress[alert.id].deliveries.get(recipient.key(alert))
                if not (delivery and delivery.settled):
                    inboxes.setdefault(recipient, []).append(alert)
                    tried[recipient] = max(tried.get(recipient, 0), delivery.attempts if delivery else 0)
                    result.waiting += 1
        # The least tried first: one on whom the server hangs must not end every round for the others.
        for recipient in sorted(inboxes, key=tried.__getitem__):
            box, own = Mailbox(books, recipient), inboxes[recipient]
            if not channel.takes_all:
                own = self._worth_sending(box, own, rivals, result, hurry=hurry)
            due = [
                alert
                for alert in own
                if outbox.is_due(progress[alert.id].deliveries.get(recipient.key(alert)), now, hurry=hurry)
            ]
            self._send(channel, box, due, result, hurry=hurry)
        result.waiting -= result.sent + result.skipped + result.failed
        outbox.finish(
            books,
            alerts,
            lambda alert: [r for each in self.channels for r in _recipients(each, policy, alert)],
        )
        return result

    def _worth_sending(
        self,
        box: Mailbox,
        alerts: Sequence[Alert],
        rivals: dict[tuple[str, str], list[Alert]],
        result: Round,
        *,
        hurry: bool,
    ) -> list[Alert]:
        """Settles the alerts that this recipient will never get, and leaves out those that are held."""
        now, settings = self._books.now(), self._settings
        if not box.recipient.address:
            result.skipped += box.leave_unsent(alerts, "the registry has no usable address")
            return []
        old, outdone, ready = [], [], []
        ripe: list[Alert] = []
        still_coming = False
        for alert in alerts:
            others = rivals[alert.project, alert.category] if alert.kind == "threshold" else []
            if now - alert.raised_time > settings.max_age_hours * 3600:
                old.append(alert)
            elif any(_outdoes(other, alert) for other in others):
                outdone.append(alert)
            elif hurry or not others:
                ready.append(alert)
            elif now >= alert.raised_time + settings.hold_seconds:
                ripe.append(alert)
            else:
                still_coming = True
        # A long import takes one project after another over a threshold: they go out together.
        if not still_coming or (ripe and now >= ripe[0].raised_time + MAX_HOLDS * settings.hold_seconds):
            ready += ripe
        result.skipped += box.leave_unsent(old, "too old", giving_up=True)
        result.skipped += box.leave_unsent(outdone, "outdone by a higher threshold")
        return ready

    def _send(
        self, channel: Channel, box: Mailbox, due: Sequence[Alert], result: Round, *, hurry: bool
    ) -> None:
        size = channel.batch_size(len(due))
        for start in range(0, len(due), size):
            if result.unreachable:  # One time-out a round is enough.
                return
            if not (claimed := box.claim(due[start : start + size], hurry=hurry)):
                continue
            try:
                channel.send(box.recipient.address, claimed)
            except GridtallyError as error:
                box.failed(claimed, str(error)[:300], self._settings.retry_seconds)
                result.failed += len(claimed)
                result.faults.add(str(error))
                result.unreachable = not isinstance(error, RefusedError)
            else:
                box.sent(claimed)
                result.sent += len(claimed)


def _recipients(channel: Channel, policy: Policy, alert: Alert) -> list[Recipient]:
    return channel.recipients(policy, alert) if channel.takes_all or not alert.quiet else []


def _outdoes(higher: Alert, lower: Alert) -> bool:
    """100% from before a top-up does not outdo 75% from after it."""
    return (
        higher.threshold > lower.threshold
        and higher.raised_time >= lower.raised_time
        and higher.basis >= lower.basis
    )
