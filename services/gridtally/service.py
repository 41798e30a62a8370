"""Puts an installation together: its store and its transport, which are all that the two modes differ in."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gridtally.books import intake
from gridtally.books.books import Books, Call, Caller
from gridtally.books.store import Store
from gridtally.books.throttle import Throttle
from gridtally.settings import Settings
from gridtally_probe.wire.usage_pb2 import UsageBatch

if TYPE_CHECKING:
    from gridtally_probe.kafka import KafkaSender

BOOKS_FILE = "books.sqlite"


@dataclass(frozen=True)
class Service:
    books: Books
    settings: Settings
    throttle: Throttle = field(default_factory=Throttle)

    def call(self, caller: Caller) -> Call:
        return Call(self.books, caller, self.submit, self.backlog)

    def submit(self, batch: UsageBatch) -> None:
        if self._sender:
            self._sender.send([batch])
        else:
            intake.take_in(self.books, batch)

    def backlog(self) -> int:
        if not self.settings.kafka:
            return 0
        from gridtally.streams.group import lag

        return sum(lag(self.settings.kafka).values())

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


def open_service(home: Path, settings: Settings) -> Service:
    """Each mode's libraries are loaded only for that mode."""
    store: Store
    if given := settings.opensearch:
        from gridtally.stores.opensearch import OpenSearchStore

        store = OpenSearchStore(given.url, given.prefix, given.shards, given.replicas, **given.access())
    else:
        from gridtally.stores.sqlite import SqliteStore

        store = SqliteStore(home / BOOKS_FILE)
    return Service(Books(store), settings)
