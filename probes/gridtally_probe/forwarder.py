"""Sends the spool's batches to Gridtally, with heartbeats that report the probe's progress and problems."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice

from gridtally_probe.errors import GridtallyError, InputError, UnavailableError
from gridtally_probe.reading import RECORDLESS_FORMAT
from gridtally_probe.senders import Sender, send_accepted_part
from gridtally_probe.spool import Spool
from gridtally_probe.wire.usage_pb2 import Heartbeat, UsageBatch

log = logging.getLogger(__name__)

_MAX_PROBLEMS_PER_ACTIVITY = 20
_MAX_PROBLEM_LENGTH = 1_000
_NUMBERS = re.compile(r"\d+")  # a problem is not logged again when only a number in it changes


class ProblemLog:
    """Keeps the probe's current problems for heartbeats and `status`, and logs each when it begins."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._lock = threading.Lock()
        self._by_activity: dict[str, list[str]] = {}

    def report(self, activity: str, problems: Iterable[object] = ()) -> None:
        """Replaces the problems of one activity, such as polling. An empty list means that it works."""
        distinct = dict.fromkeys(_one_line(problem) for problem in problems)
        texts = list(islice(distinct, _MAX_PROBLEMS_PER_ACTIVITY))
        with self._lock:
            previous_texts = self._by_activity.get(activity, [])
            self._by_activity = self._by_activity | {activity: texts}
            logged = {_NUMBERS.sub("", text) for text in previous_texts}
            for text in texts:
                if _NUMBERS.sub("", text) not in logged:
                    log.warning("%s: %s", activity, text)
            if previous_texts and not texts:
                log.info("%s: works again", activity)
            with suppress(GridtallyError):  # the problem may be that the spool cannot be written
                self._spool.remember("problems", self.current())

    def current(self, apart_from: str = "") -> list[str]:
        lists = (texts for activity, texts in self._by_activity.items() if activity != apart_from)
        return list(dict.fromkeys(text for texts in lists for text in texts))


def _one_line(problem: object) -> str:
    return " ".join(str(problem)[:_MAX_PROBLEM_LENGTH].split()).encode(errors="backslashreplace").decode()


REFUSED_RETRY_SECONDS = 3_600
_MAX_PAUSE_SECONDS = 30
_BATCHES_AT_ONCE = 2
_GAPS_AT_ONCE = 200


class Forwarder:
    """Sends the spool's batches. Heartbeats are never spooled, so they do not pile up during an outage."""

    def __init__(
        self, spool: Spool, connect: Callable[[], Sender], heartbeat_template: Heartbeat, problems: ProblemLog
    ) -> None:
        self._spool, self._connect, self._problems = spool, connect, problems
        self._heartbeat_template = heartbeat_template
        self._sender: Sender | None = connect()
        self._last_id = 0
        self._delivered_ids: list[int] = []  # sent, but not yet deleted, as when the disk is full
        self._last_retry_time = self._last_heartbeat_time = time.monotonic()
        self._heartbeat_wanted = False
        self._wake_up, self._stopping = threading.Event(), threading.Event()
        self.stopped = threading.Event()

    def wake(self, *, heartbeat: bool = False) -> None:
        self._heartbeat_wanted |= heartbeat
        self._wake_up.set()

    def stop(self) -> None:
        self._stopping.set()
        self._wake_up.set()

    def run(self) -> None:
        """Sends batches until it is stopped, and retries after any failure."""
        pause = 1
        try:
            while not self._stopping.is_set():
                self._wake_up.clear()
                if not self.forward():
                    self._stopping.wait(pause)
                    pause = min(2 * pause, _MAX_PAUSE_SECONDS)
                elif not self._stopping.is_set():
                    pause = 1
                    self._wake_up.wait(self._seconds_to_heartbeat())
        finally:
            self.stopped.set()

    def forward(self) -> bool:
        """Sends the waiting batches, and a heartbeat if one is due. Returns False if sending failed."""
        try:
            self._sender = sender = self._sender or self._connect()
            if time.monotonic() - self._last_retry_time > REFUSED_RETRY_SECONDS:
                self._last_id, self._last_retry_time = 0, time.monotonic()
            while not self._stopping.is_set():
                requested = self._heartbeat_wanted  # read first, so that its poll's batches are seen
                waiting = self._spool.waiting(self._last_id, _BATCHES_AT_ONCE)
                self._deliver(sender, waiting)
                if (requested and not waiting) or self._seconds_to_heartbeat() <= 0:
                    self._send_heartbeat(sender, requested and not waiting)
                if not waiting:
                    break
        except GridtallyError as error:
            self._problems.report("sending", [error])
            self.disconnect()  # the next connection reads renewed tokens and certificates
            return False
        return True

    def disconnect(self) -> None:
        if self._sender:
            self._sender.close()
        self._sender = None

    def _deliver(self, sender: Sender, waiting: dict[int, UsageBatch]) -> None:
        if waiting:
            try:
                sender.send(waiting.values())
                self._delivered_ids += waiting
            except InputError:
                for batch_id, batch in waiting.items():
                    if refused := send_accepted_part(sender, batch):
                        self._spool.keep_refused(batch_id, *refused)
                    else:
                        self._delivered_ids.append(batch_id)
            self._last_id = max(waiting)
            self._problems.report("sending")
        with suppress(UnavailableError):
            self._spool.remove(self._delivered_ids)
            self._delivered_ids.clear()

    def _send_heartbeat(self, sender: Sender, on_request: bool) -> None:
        backlog = self._spool.backlog()
        refusals = [
            f"{backlog.refused_batches} refused batches are kept in the spool and tried again every hour: "
            f"{backlog.refusal}"
        ]
        self._problems.report("refused", refusals if backlog.refused_batches else [])
        while True:
            gaps = self._spool.gaps(_GAPS_AT_ONCE)  # read after the backlog, so that none is missed
            heartbeat = Heartbeat(
                sent_time=int(time.time()),
                complete_until=backlog.complete_until,
                problems=self._problems.current(apart_from="sending"),
                gaps=gaps,
                spool_bytes=backlog.size_bytes,
            )
            heartbeat.MergeFrom(self._heartbeat_template)
            sender.send([UsageBatch(format_version=RECORDLESS_FORMAT, heartbeat=heartbeat)])
            self._last_heartbeat_time = time.monotonic()
            self._heartbeat_wanted &= not on_request
            self._problems.report("sending")
            try:
                self._spool.remove_gaps(gaps)
                self._spool.remember("heartbeat_time", heartbeat.sent_time)
            except UnavailableError:
                return  # the next heartbeat repeats the gaps
            if len(gaps) < _GAPS_AT_ONCE:
                return

    def _seconds_to_heartbeat(self) -> float:
        return self._last_heartbeat_time + self._heartbeat_template.interval_seconds - time.monotonic()
