"""A limit on the wrong tokens that one address may try."""

import threading
from collections import deque
from contextvars import ContextVar

from cachetools import FIFOCache

from gridtally_probe.errors import UnknownCallerError

MAX_FAILURES = 20
WINDOW_SECONDS = 60
MAX_REMEMBERED = 10_000


class ThrottledError(UnknownCallerError):
    """The address has tried too many wrong tokens, so this one was not checked."""


class Throttle:
    """Many people share a login node's address, so a token that has worked from there is still checked."""

    def __init__(self) -> None:
        # A full cache drops the entry that was written longest ago.
        self._failures: FIFOCache[str, deque[int]] = FIFOCache(MAX_REMEMBERED)
        self._proven: FIFOCache[tuple[str, str], None] = FIFOCache(MAX_REMEMBERED)
        self._lock = threading.Lock()

    def check(self, source: str, digest: str, now: int) -> None:
        with self._lock:
            times = self._failures.get(source, deque())
            wait = times[0] + WINDOW_SECONDS - now if len(times) == MAX_FAILURES else 0
            if wait > 0 and (source, digest) not in self._proven:
                raise ThrottledError(f"too many wrong tokens from this address; try again in {wait} s")

    def failed(self, source: str, now: int) -> None:
        with self._lock:
            self._failures[source] = deque([*self._failures.get(source, ()), now], maxlen=MAX_FAILURES)

    def passed(self, source: str, digest: str) -> None:
        with self._lock:
            self._proven[source, digest] = None


caller_address: ContextVar[str] = ContextVar("source", default="")
"""The gRPC and HTTP servers set this to the address that the current thread is answering."""
