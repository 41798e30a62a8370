"""What is wrong now, for heartbeats, `gridtally-probe status` and the log."""

import logging
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from gridtally_probe.errors import GridtallyError
from gridtally_probe.spool import Spool

log = logging.getLogger(__name__)

_MAX_PER_ACTIVITY = 20
_MAX_LENGTH = 1_000
_FIGURES = re.compile(r"\d+")  # a problem that differs only in a count or a duration is not news


class Problems:
    """Logs changes only, so that an outage of days does not fill the journal."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._lock = threading.Lock()
        self._by_activity: dict[str, list[str]] = {}

    def report(self, activity: str, problems: Iterable[object] = ()) -> None:
        """Replaces the problems of one activity. None means that it works."""
        distinct = dict.fromkeys(_one_line(problem) for problem in problems)
        texts = list(islice(distinct, _MAX_PER_ACTIVITY))
        with self._lock:
            before = self._by_activity.get(activity, [])
            self._by_activity = self._by_activity | {activity: texts}
            logged = {_FIGURES.sub("", text) for text in before}
            for text in texts:
                if _FIGURES.sub("", text) not in logged:
                    log.warning("%s: %s", activity, text)
            if before and not texts:
                log.info("%s: works again", activity)
            with suppress(GridtallyError):  # the disk may be the problem
                self._spool.remember("problems", self.current())

    def current(self, apart_from: str = "") -> list[str]:
        lists = (texts for activity, texts in self._by_activity.items() if activity != apart_from)
        return list(dict.fromkeys(text for texts in lists for text in texts))


def _one_line(problem: object) -> str:
    return " ".join(str(problem)[:_MAX_LENGTH].split()).encode(errors="backslashreplace").decode()
