from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from gridtally.ledger.books import Books
from gridtally.settings import Settings
from gridtally_probe.wire.usage_pb2 import UsageBatch


@dataclass(frozen=True)
class Caller:
    name: str
    role: str
    site: str = ""
    """For a probe."""
    login: str = ""
    """For a user or a leader."""
    projects: frozenset[str] | None = frozenset()
    """For a peer: those that it may see. None: all."""


@dataclass(frozen=True)
class RequestContext:
    books: Books
    caller: Caller
    submit: Callable[[UsageBatch], None]
    """Returns once the batch is durable: booked, or on its way through Kafka."""
    backlog: Callable[[], int] = int
    """How many batches are on their way."""
    drain: Callable[[float], bool] = lambda _: True
    """Waits, at most so many seconds, until all that was on its way is booked. Says whether it is."""
    purge_topics: Callable[[], None] = lambda: None
    """Waits until all that was on its way is booked, and deletes it from Kafka. Raises if it is not."""
    settings: Settings = field(default_factory=Settings)
    home: Path | None = None
    request_digest: str | None = None
    """Of a decision that has an idempotency key."""
