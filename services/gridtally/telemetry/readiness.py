"""Says whether this process is ready. Checks run in threads, so a hung server cannot hang the answer."""

import logging
import threading
import time
from collections.abc import Callable

EVERY_SECONDS = 2
STALE_SECONDS = 15

log = logging.getLogger(__name__)


class Readiness:
    def __init__(self) -> None:
        self.wanted = False
        """The monitoring endpoint sets this. Without one nobody can ask, so nothing is checked."""
        self._answered: dict[str, float | None] = {}
        self._stop = threading.Event()

    def watch(self, checks: dict[str, Callable[[], object]]) -> None:
        """Starts repeating the checks. A check passes if it returns, and fails if it raises."""
        self._answered = dict.fromkeys(checks)
        for name, check in checks.items() if self.wanted else ():
            threading.Thread(target=self._repeat, args=(name, check), name=name, daemon=True).start()

    def stopping(self) -> None:
        self._stop.set()

    def _repeat(self, name: str, check: Callable[[], object]) -> None:
        while not self._stop.is_set():
            try:
                check()
                self._answered[name] = time.monotonic()
            except Exception as error:  # Whatever it is, the check must go on.
                if self._answered[name] is not None and not self._stop.is_set():
                    log.warning("not ready: %s", error)
                self._answered[name] = None
            self._stop.wait(EVERY_SECONDS)

    def obstacles(self) -> list[str]:
        if self._stop.is_set():
            return ["stopping"]
        if not self._answered:
            return ["starting"]
        fresh = time.monotonic() - STALE_SECONDS
        silent = [name for name, last in self._answered.items() if last is None or last < fresh]
        return [f"{name} does not answer" for name in silent]


readiness = Readiness()
