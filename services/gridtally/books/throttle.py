"""A limit on the wrong tokens that one address may try."""

import threading
from collections import OrderedDict, deque
from typing import TypeVar

from gridtally_probe.errors import UnknownCallerError

MAX_FAILURES = 20
WINDOW_SECONDS = 60
MAX_REMEMBERED = 10_000

K = TypeVar("K")
V = TypeVar("V")


class ThrottledError(UnknownCallerError):
    """The token was not even looked at."""


class Throttle:
    """Many people share a login node's address, so a token that has worked from there is still checked."""

    def __init__(self) -> None:
        self._failures: OrderedDict[str, deque[int]] = OrderedDict()
        self._proven: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._lock = threading.Lock()

    def check(self, source: str, digest: str, now: int) -> None:
        with self._lock:
            times = self._failures.get(source, deque())
            wait = times[0] + WINDOW_SECONDS - now if len(times) == MAX_FAILURES else 0
            if wait > 0 and (source, digest) not in self._proven:
                raise ThrottledError(f"too many wrong tokens from this address; try again in {wait} s")

    def failed(self, source: str, now: int) -> None:
        with self._lock:
            _touch(self._failures, source, deque(maxlen=MAX_FAILURES)).append(now)

    def passed(self, source: str, digest: str) -> None:
        with self._lock:
            _touch(self._proven, (source, digest), None)


def _touch(recent: OrderedDict[K, V], key: K, default: V) -> V:
    value = recent.setdefault(key, default)
    recent.move_to_end(key)
    if len(recent) > MAX_REMEMBERED:
        recent.popitem(last=False)
    return value
