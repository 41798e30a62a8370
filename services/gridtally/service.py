"""Puts an installation together: its store and its transport, which are all that the two modes differ in."""

import gc
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gridtally.books import intake
from gridtally.books.books import Books, Call, Caller
from gridtally.books.erasure_records import ERASURES_FOLDER
from gridtally.books.store import BOOKS_FORMAT, Store
from gridtally.books.throttle import Throttle
from gridtally.settings import Settings
from gridtally.stores.reporter import Reporter
from gridtally_probe.errors import UnavailableError
from gridtally_probe.wire.usage_pb2 import UsageBatch

if TYPE_CHECKING:
    from gridtally_probe.kafka import KafkaSender

BOOKS_FILE = "books.sqlite"


@dataclass(frozen=True)
class ServiceCall(Call):
    """For the routes that reach beyond the books, which know no settings."""

    settings: Settings = field(kw_only=True)


@dataclass(frozen=True)
class Service:
    books: Books
    settings: Settings
    throttle: Throttle = field(default_factory=Throttle)
    backup_folder: Path | None = None
    """Where an upgrade leaves its backup."""
    erasure_folder: Path | None = None

    def call(self, caller: Caller) -> Call:
        return ServiceCall(
            self.books,
            caller,
            self.submit,
            self.backlog,
            self.drain,
            self.upgrade_backups,
            purge_topics=self.purge_topics,
            erasure_folder=self.erasure_folder,
            settings=self.settings,
        )

    def upgrade_backups(self) -> list[Path]:
        return sorted(self.backup_folder.glob("*.zip")) if self.backup_folder else []

    def submit(self, batch: UsageBatch) -> None:
        if self._sender:
            self._sender.send([batch])
        else:
            from gridtally.monitoring.metrics import observe_booking

            started = time.monotonic()
            receipt = intake.take_in(self.books, batch)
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
        """For each server that it depends on, a call that fails unless that server answers."""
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


def open_service(
    home: Path, settings: Settings, reporter: Reporter | None = None, *, upgrade: bool = True
) -> Service:
    """Upgrades books of an earlier format first. Without `upgrade`, they are unavailable meanwhile."""
    # A batch is many small objects in no cycle. At the default, scanning them takes an eighth of the time.
    gc.set_threshold(50_000)
    if upgrade:
        upgrade_if_due(home, settings, reporter or Reporter())
    return Service(
        Books(_open_store(home, settings)),
        settings,
        backup_folder=_backup_folder(home, settings),
        erasure_folder=home / ERASURES_FOLDER,
    )


def upgrade_is_due(home: Path, settings: Settings) -> bool:
    with closing(_open_store(home, settings)) as store:
        try:
            return store.stored_format() < BOOKS_FORMAT
        except UnavailableError:  # A server may start before OpenSearch does. Each use reports the fault.
            return False


def upgrade_if_due(home: Path, settings: Settings, reporter: Reporter) -> None:
    if upgrade_is_due(home, settings):
        from gridtally.stores.upgrader import upgrade_books

        with closing(_open_store(home, settings, upgrading=True)) as store:
            upgrade_books(Books(store), _backup_folder(home, settings), reporter)


def _backup_folder(home: Path, settings: Settings) -> Path:
    """One home may have embedded books and a stack."""
    books = f"opensearch-{settings.opensearch.prefix}" if settings.opensearch else "embedded"
    return home / "upgrade-backups" / books


def _open_store(home: Path, settings: Settings, *, upgrading: bool = False) -> Store:
    """Each mode's libraries are loaded only for that mode."""
    if given := settings.opensearch:
        from gridtally.stores.opensearch import OpenSearchStore

        layout = (given.prefix, given.shards, given.replicas)
        return OpenSearchStore(given.url, *layout, upgrading=upgrading, **given.access())
    from gridtally.stores.sqlite import SqliteStore

    return SqliteStore(home / BOOKS_FILE)
