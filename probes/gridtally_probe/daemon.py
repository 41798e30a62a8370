"""Runs the probe: one thread polls the scheduler into the spool, and another sends the spool's batches."""

import socket
import threading
import time
from collections.abc import Callable

from gridtally_probe import __version__
from gridtally_probe.batching import MAX_ASSOCIATIONS_BYTES
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError
from gridtally_probe.forwarder import Forwarder, ProblemLog
from gridtally_probe.reading import Source
from gridtally_probe.senders import Sender
from gridtally_probe.settings import Settings
from gridtally_probe.spool import Spool
from gridtally_probe.wire.usage_pb2 import Heartbeat

_TIDY_SECONDS = 6 * 3_600
_STOP_SECONDS = 2


class Probe:
    def __init__(self, settings: Settings, source: Source, connect: Callable[[], Sender]) -> None:
        self._settings, self._source = settings, source
        self.spool = Spool(settings.spool.directory, settings.source_name())
        self.problems = ProblemLog(self.spool)
        identity = Heartbeat(
            site=settings.site,
            cluster=settings.cluster,
            scheduler=source.scheduler,
            host=socket.gethostname(),
            probe_version=__version__,
            interval_seconds=settings.poll_seconds,
        )
        self._forwarder = Forwarder(self.spool, connect, identity, self.problems)
        self._thread = threading.Thread(target=self._forwarder.run, name="forwarder", daemon=True)
        self._due_times: dict[str, float] = {}

    def run_once(self) -> bool:
        """Polls once and sends the spool. Returns False if a step failed or a batch was refused."""
        collected = self._collect(self._forward_now)
        self._forwarder.wake(heartbeat=True)
        return self._forwarder.forward() and collected and not self.spool.backlog().refused_batches

    def run(self) -> None:
        """Polls until a KeyboardInterrupt, which is safe at any point because the spool uses transactions."""
        self._thread.start()
        while True:
            next_poll = time.monotonic() + self._settings.poll_seconds
            self._collect(lambda: self._sleep(0.5))
            self._forwarder.wake(heartbeat=True)
            self._sleep(max(next_poll - time.monotonic(), self._settings.poll_seconds / 10))

    def close(self) -> bool:
        """Stops the probe. Returns False if a delivery is still under way; its batches stay in the spool."""
        self._forwarder.stop()
        if self._thread.ident and not self._forwarder.stopped.wait(_STOP_SECONDS):
            return False
        self._forwarder.disconnect()
        self.spool.close()
        return True

    def _collect(self, pause: Callable[[], None]) -> bool:
        polled = self._poll(pause)
        if self._settings.snapshot_seconds:
            self._periodically("snapshot", self._settings.snapshot_seconds, self._take_snapshot)
        if self._settings.association_seconds:
            self._periodically("associations", self._settings.association_seconds, self._list_associations)
        self._periodically("tidying", _TIDY_SECONDS, self.spool.tidy)
        return polled

    def _poll(self, pause: Callable[[], None]) -> bool:
        problems: list[object] = []
        try:
            self._wait_for_room(pause)
            for poll_result in self._source.poll(self.spool.cursor(), int(time.time())):
                self.spool.store(poll_result, int(time.time()))
                self._forwarder.wake()
                if poll_result.problems:
                    problems += poll_result.problems
                    self.problems.report("polling", problems)
                del poll_result  # so that it is freed while the next one is read
                self._wait_for_room(pause)
        except GridtallyError as error:
            self.problems.report("polling", [error, *problems])
            return False
        self.problems.report("polling", problems)
        return True

    def _wait_for_room(self, pause: Callable[[], None]) -> None:
        spool = self._settings.spool
        pauses = 0
        while not self.spool.has_room(spool.limit_bytes):
            if pauses == 1:  # a short wait for the forwarder is not reported
                cause = (
                    f"{spool.directory} has reached its {spool.limit_mib:g} MiB, or its disk is almost full"
                )
                self.problems.report("spool", [f"{cause}: collecting waits until batches are delivered"])
            pause()
            pauses += 1
        self.problems.report("spool")

    def _forward_now(self) -> None:
        limit_bytes = self._settings.spool.limit_bytes
        if not (self._forwarder.forward() and self.spool.has_room(limit_bytes)):
            raise UnavailableError(
                f"{self.spool.directory} is full: collecting stops, and nothing is dropped"
            )

    def _take_snapshot(self, now: int) -> None:
        if self.spool.backlog().size_bytes < self._settings.spool.limit_bytes:
            self.spool.store_snapshot(self._source.snapshot(now))

    def _list_associations(self, now: int) -> None:
        if self.spool.backlog().size_bytes >= self._settings.spool.limit_bytes:
            return
        if (associations := self._source.associations(now)) is None:
            return
        if too_large := associations.ByteSize() > MAX_ASSOCIATIONS_BYTES:
            del associations.accounts[:]  # an empty list revokes the outdated one
        self.spool.store_associations(associations)
        if too_large:
            raise InputError(
                f"the scheduler's associations pass the limit of {MAX_ASSOCIATIONS_BYTES // 1000} kB. "
                "List the projects' members in the registry, and set association_seconds to 0"
            )

    def _periodically(self, activity: str, seconds: int, action: Callable[[int], None]) -> None:
        # A task may run half a poll early. Otherwise jitter could delay it by a whole poll.
        if time.monotonic() < self._due_times.get(activity, 0) - self._settings.poll_seconds / 2:
            return
        self._due_times[activity] = time.monotonic() + seconds
        try:
            action(int(time.time()))
            self.problems.report(activity)
        except GridtallyError as error:
            self.problems.report(activity, [error])

    def _sleep(self, seconds: float) -> None:
        if self._forwarder.stopped.wait(seconds):
            raise RuntimeError("the forwarding thread has died")
