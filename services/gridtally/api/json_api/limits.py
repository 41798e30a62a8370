"""Limits each caller's share of the JSON API, so that a runaway script leaves the portal to others."""

import threading
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import LRUCache
from werkzeug.exceptions import TooManyRequests

from gridtally.ledger.context import Caller

MAX_PER_MINUTE = 600
MAX_AT_ONCE = 4
MAX_REMEMBERED = 10_000


class Limits:
    def __init__(self) -> None:
        self._starts: LRUCache[Caller, deque[int]] = LRUCache(MAX_REMEMBERED)
        self._running: Counter[Caller] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def admitting(self, caller: Caller, now: int) -> Iterator[None]:
        with self._lock:
            starts = self._starts.setdefault(caller, deque(maxlen=MAX_PER_MINUTE))
            if len(starts) == MAX_PER_MINUTE and (wait := starts[0] + 60 - now) > 0:
                raise TooManyRequests(
                    f"a caller may send {MAX_PER_MINUTE} requests a minute", retry_after=wait
                )
            if self._running[caller] >= MAX_AT_ONCE:
                raise TooManyRequests(f"a caller may have {MAX_AT_ONCE} requests at once", retry_after=1)
            starts.append(now)
            self._running[caller] += 1
        try:
            yield
        finally:
            with self._lock:
                self._running -= Counter([caller])
