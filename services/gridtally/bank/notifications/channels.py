"""What the notifier needs from a way to send alerts, and the simplest such way: the `alerts` topic."""

from collections.abc import Sequence
from typing import Protocol

from gridtally.bank.notifications.service.outbox import Recipient
from gridtally.ledger.journal.policy import Policy
from gridtally.settings.servers import KafkaSettings
from gridtally_probe.errors import GridtallyError
from gridtally_probe.wire.alerts_pb2 import Alert

MAX_BATCH = 500


class RefusedError(GridtallyError):
    """The server answered, and refused this message. Others may pass."""


class Channel(Protocol):
    name: str
    takes_all: bool
    """Also quiet, old and outdone alerts, and at once."""

    def recipients(self, policy: Policy, alert: Alert) -> list[Recipient]:
        """One whose address is empty should be told, and cannot be."""

    def batch_size(self, due: int) -> int:
        """How many of one recipient's due alerts go in one `send`."""

    def send(self, address: str, alerts: Sequence[Alert]) -> None:
        """The message of a GridtallyError is stored, so it holds no address and no secret."""


class Topic:
    name = "topic"
    takes_all = True

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._exists = False

    def recipients(self, policy: Policy, alert: Alert) -> list[Recipient]:
        return [Recipient("topic", "alerts", "alerts")]

    def batch_size(self, due: int) -> int:
        return MAX_BATCH

    def send(self, address: str, alerts: Sequence[Alert]) -> None:
        from gridtally.streams.topics import ensure_topics, publish  # Embedded mode never loads Kafka.

        if not self._exists:
            ensure_topics(self._kafka)
            self._exists = True
        publish(self._kafka, "alerts", [alert.SerializeToString() for alert in alerts])
