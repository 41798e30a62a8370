"""Says who makes a request, and gives the code that answers it the books and the settings."""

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
    """A probe may report for this site."""
    login: str = ""
    """A user or a leader acts as this login."""
    projects: frozenset[str] | None = frozenset()
    """A peer may see these projects, or all of them if this is None."""


@dataclass(frozen=True)
class RequestContext:
    books: Books
    caller: Caller
    submit: Callable[[UsageBatch], None]
    """This returns once the batch cannot be lost: it is booked, or it is in Kafka."""
    backlog: Callable[[], int] = int
    """This counts the batches in Kafka that are not yet booked."""
    drain: Callable[[float], bool] = lambda _: True
    """This waits at most so many seconds for the backlog to be booked, and says whether it was."""
    purge_topics: Callable[[], None] = lambda: None
    """This waits for the backlog to be booked, and then deletes it from Kafka. It raises on a timeout."""
    settings: Settings = field(default_factory=Settings)
    home: Path | None = None
    request_digest: str | None = None
    """If the request has an idempotency key, this identifies its command and arguments."""
