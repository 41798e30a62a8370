"""Records what became of each alert for each recipient. It never stores an address or a login."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from pydantic import Field

from gridtally.ledger.alerts import OUTBOX, PENDING
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.documents import model_kind
from gridtally.ledger.requests import take_page
from gridtally.values.models import StrictModel
from gridtally_probe.wire import notifications_pb2 as wire
from gridtally_probe.wire.alerts_pb2 import Alert

DONE = "done"
"""This tag marks a finished outbox entry. The entry stays, so that a replay cannot write it again."""
LEASE_SECONDS = 900
"""A sender has a message to itself for this long, which exceeds all its time-outs together."""
MAX_RETRY_SECONDS = 3600

State = Literal["sending", "retrying", "sent", "failed", "skipped"]


class Recipient(NamedTuple):
    channel: str
    label: str
    address: str

    def key(self, alert: Alert) -> str:
        return hashlib.sha256(f"{alert.id}\n{self.channel}\n{self.address}".encode()).hexdigest()[:16]


class Delivery(StrictModel):
    channel: str
    recipient: str
    state: State
    attempts: int = 0
    time: int
    """The lease or the pause before a retry ends at this time. A settled delivery ended at this time."""
    detail: str = ""

    @property
    def settled(self) -> bool:
        return self.state not in ("sending", "retrying")


class AlertDeliveries(StrictModel):
    format_version: Literal[1] = 1
    done: bool = False
    deliveries: dict[str, Delivery] = Field(default_factory=dict)
    """The keys are those of the recipients, and become plain numbers once the alert is done."""


DELIVERIES = model_kind("delivery", AlertDeliveries)
"""One document is stored for each alert that a sender has looked at, under the alert's id."""


def pending_alerts(books: Books) -> list[Alert]:
    return sorted(OUTBOX.values(books.store, [PENDING]), key=lambda alert: (alert.raised_time, alert.id))


def progress_of(books: Books, alerts: Iterable[Alert]) -> dict[str, AlertDeliveries]:
    """Returns the deliveries of each alert, by the alert's id."""
    untouched = {alert.id: AlertDeliveries() for alert in alerts}
    return untouched | DELIVERIES.get_many(books.store, untouched)


def _change(
    books: Books, alerts: Sequence[Alert], update: Callable[[Alert, AlertDeliveries], AlertDeliveries | None]
) -> set[str]:
    """Updates the deliveries of alerts that are not done, and returns the ids of those that changed."""
    by_id = {alert.id: alert for alert in alerts}

    def changed(alert_id: str, progress: AlertDeliveries | None) -> AlertDeliveries | None:
        return None if progress and progress.done else update(by_id[alert_id], progress or AlertDeliveries())

    return set(DELIVERIES.update_many(books.store, by_id, changed))


def is_due(delivery: Delivery | None, now: int, *, hurry: bool = False) -> bool:
    """Says whether to send now. `hurry` skips the pause before a retry, but never another sender's lease."""
    if delivery is None:
        return True
    return not delivery.settled and (delivery.time <= now or (hurry and delivery.state == "retrying"))


class Mailbox(NamedTuple):
    """Updates the deliveries to one recipient."""

    books: Books
    recipient: Recipient

    def claim(self, alerts: Sequence[Alert], *, hurry: bool) -> list[Alert]:
        """Takes a lease on the due alerts, and returns those that only the caller may now send."""
        now = self.books.now()

        def lease(old: Delivery | None) -> Delivery | None:
            if not is_due(old, now, hurry=hurry):
                return None
            return self._new("sending", now + LEASE_SECONDS, (old.attempts if old else 0) + 1)

        claimed = self._update(alerts, lease)
        return [alert for alert in alerts if alert.id in claimed]

    def sent(self, alerts: Sequence[Alert]) -> None:
        self._update(alerts, lambda old: old and self._new("sent", self.books.now(), old.attempts))

    def failed(self, alerts: Sequence[Alert], cause: str, retry_seconds: int) -> None:
        def back_off(old: Delivery | None) -> Delivery | None:
            if not old or old.settled:
                return None
            wait = min(retry_seconds << min(old.attempts - 1, 12), MAX_RETRY_SECONDS)
            return self._new("retrying", self.books.now() + wait, old.attempts, cause)

        self._update(alerts, back_off)

    def leave_unsent(self, alerts: Sequence[Alert], why: str, *, giving_up: bool = False) -> int:
        now = self.books.now()

        def drop(old: Delivery | None) -> Delivery | None:
            if not is_due(old, now, hurry=True):
                return None
            if old and giving_up:
                return self._new("failed", now, old.attempts, old.detail or why)
            return self._new("skipped", now, old.attempts if old else 0, why)

        return len(self._update(alerts, drop))

    def _new(self, state: State, time: int, attempts: int, detail: str = "") -> Delivery:
        channel, label, _ = self.recipient
        return Delivery(
            channel=channel, recipient=label, state=state, attempts=attempts, time=time, detail=detail
        )

    def _update(
        self, alerts: Sequence[Alert], update: Callable[[Delivery | None], Delivery | None]
    ) -> set[str]:
        def one(alert: Alert, progress: AlertDeliveries) -> AlertDeliveries | None:
            key = self.recipient.key(alert)
            new = update(progress.deliveries.get(key))
            return AlertDeliveries(deliveries=progress.deliveries | {key: new}) if new else None

        return _change(self.books, alerts, one)


def finish(
    books: Books, alerts: Sequence[Alert], recipients: Callable[[Alert], Collection[Recipient]]
) -> None:
    """Marks as done the alerts whose delivery is settled for all their present recipients."""
    now = books.now()

    def close(alert: Alert, progress: AlertDeliveries) -> AlertDeliveries | None:
        wanted = {recipient.key(alert) for recipient in recipients(alert)}
        unsettled = {key: delivery for key, delivery in progress.deliveries.items() if not delivery.settled}
        if wanted - progress.deliveries.keys() or any(
            key in wanted or not is_due(delivery, now, hurry=True) for key, delivery in unsettled.items()
        ):
            return None
        gone = {"state": "skipped", "time": now, "detail": "no longer a recipient"}
        kept = [
            delivery if delivery.settled else delivery.model_copy(update=gone)
            for delivery in progress.deliveries.values()
        ]
        # The keys are dropped, because a guessed address could be checked against them.
        return AlertDeliveries(
            done=True, deliveries={str(number): delivery for number, delivery in enumerate(kept)}
        )

    _change(books, alerts, close)
    done = [name for name, progress in progress_of(books, alerts).items() if progress.done]
    OUTBOX.update_many(books.store, done, lambda _, alert: alert, DONE)


def list_notifications(
    context: RequestContext, request: wire.ListNotificationsRequest
) -> wire.ListNotificationsResponse:
    stored = OUTBOX.values(context.books.store, [PENDING] if request.pending_only else None)
    oldest_first = sorted(stored, key=lambda alert: (alert.raised_time, alert.id))
    alerts, token = take_page(oldest_first, request)
    response = wire.ListNotificationsResponse(next_page_token=token)
    for alert, progress in zip(alerts, progress_of(context.books, alerts).values(), strict=True):
        deliveries = progress.deliveries.values()
        for delivery in sorted(deliveries, key=lambda item: (item.channel, item.recipient)):
            response.notifications.add(alert=alert, **delivery.model_dump())
        if not progress.deliveries and (progress.done or alert.quiet):
            detail = "quiet" if alert.quiet else "no recipient"
            response.notifications.add(alert=alert, state="skipped", detail=detail)
        elif not progress.done and not alert.quiet and all(delivery.settled for delivery in deliveries):
            response.notifications.add(alert=alert, state="waiting")
    return response
