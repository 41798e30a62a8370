"""Puts an installation together. Embedded and streaming mode differ only in their store and transport."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gridtally.api.throttle import Throttle
from gridtally.features import Feature
from gridtally.ledger.books import Books
from gridtally.ledger.context import Caller, RequestContext
from gridtally.settings import Settings
from gridtally_probe.wire.usage_pb2 import UsageBatch

if TYPE_CHECKING:
    from gridtally_probe.kafka import KafkaSender


@dataclass(frozen=True)
class Service:
    books: Books
    settings: Settings
    home: Path
    features: Sequence[Feature]
    identify_caller: Callable[["Service", str, str], Caller]
    """This takes the admin token and a request's Authorization header, and refuses an unknown caller."""
    throttle: Throttle = field(default_factory=Throttle)

    def context_for(self, caller: Caller) -> RequestContext:
        transport = self.submit, self.backlog, self.drain, self.purge_topics
        return RequestContext(self.books, caller, *transport, self.settings, self.home)

    def submit(self, batch: UsageBatch) -> None:
        if self._sender:
            self._sender.send([batch])
        else:
            from gridtally.ledger.intake import stages
            from gridtally.telemetry.metrics import observe_booking

            started = time.monotonic()
            receipt = stages.take_in(self.books, batch)
            observe_booking(receipt, time.monotonic() - started)

    def backlog(self) -> int:
        if not self.settings.kafka:
            return 0
        from gridtally.streams.group import lag

        return sum(lag(self.settings.kafka).values())

    def drain(self, seconds: float) -> bool:
        if not self.settings.kafka:
            return True
        from gridtally.streams.group import drain

        return drain(self.settings.kafka, seconds)

    def purge_topics(self) -> None:
        if self.settings.kafka:
            from gridtally.streams.replay import erase_from_topics

            erase_from_topics(self.books, self.settings.kafka)

    def checks(self) -> dict[str, Callable[[], object]]:
        """Returns, for the store and for Kafka, a function that raises unless that server answers."""
        kafka = self.settings.kafka
        if not kafka:
            return {"store": self.books.policy}
        from gridtally.streams.topics import ping

        return {"store": self.books.policy, "kafka": lambda: ping(kafka)}

    @cached_property
    def _sender(self) -> "KafkaSender | None":
        kafka = self.settings.kafka
        if not kafka:
            return None
        from gridtally.streams.topics import ensure_topics
        from gridtally_probe.kafka import KafkaSender

        ensure_topics(kafka)
        return KafkaSender(kafka.access(), kafka.prefix)

    def close(self) -> None:
        self.books.store.close()
