"""Follows a running Slurm cluster.

Jobs reach the database late while slurmdbd is away, and then carry their old End. So the cursor
has two marks: `read` is how far sacct has been asked, and `settled` is how far it was asked at a
moment when the controller had nothing left to tell the database. Only the second is a promise.
"""

import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import chain, islice
from typing import Any

from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.reading import CheckResult, Cursor, PollResult, Reading, ReadOptions
from gridtally_probe.slurm import runaway
from gridtally_probe.slurm.checks import SlurmChecks
from gridtally_probe.slurm.commands import SlurmCommands
from gridtally_probe.slurm.settings import SlurmSettings
from gridtally_probe.slurm.slurmctld import NodeShapes, Queue, Slurmctld
from gridtally_probe.slurm.slurmdbd import Slurmdbd, account_users
from gridtally_probe.slurm.timestamps import EARLIEST_TIME
from gridtally_probe.wire.usage_pb2 import (
    SCHEDULER_SLURM,
    Associations,
    Gap,
    Scheduler,
    Snapshot,
    UsageRecord,
)

__all__ = ["SlurmSettings", "SlurmSource"]

CURSOR_VERSION = 1
READINGS_PER_RESULT = 2000
_DAY = 86_400
_NODE_REFRESH_SECONDS = 900
_SMALLEST_MAX_DBD_MSGS = 10_000
"""The least that MaxDBDMsgs can be."""


@dataclass
class _SlurmCursor:
    """The cursor."""

    first: int
    read: int
    settled: int
    backfill_days: int
    reread_time: int
    reread_from: int = 0
    """Set while a wide re-read is under way."""
    running_time: int = 0
    running_settled: int = 0
    """When running jobs were last reported with nothing queued for the database."""
    running_ids: str = ""
    running_since: int = 0
    runaways: dict[str, int] = field(default_factory=dict)
    """When each was first noticed."""
    hidden_jobs: str = ""
    """Why squeue left jobs out, when running jobs were last reported."""
    shapes: list[Any] = field(default_factory=list)
    version: int = CURSOR_VERSION


class SlurmSource:
    def __init__(self, settings: SlurmSettings, options: ReadOptions) -> None:
        self._settings, self._options = settings, options
        self._commands = SlurmCommands(settings)
        self._accounting = Slurmdbd(self._commands, settings, options)
        self._controller = Slurmctld(self._commands)
        self._checks = SlurmChecks(self._commands, settings)
        self._surveyed: int | None = None

    @property
    def scheduler(self) -> Scheduler:
        return SCHEDULER_SLURM

    def poll(self, cursor: Cursor, now: int) -> Iterator[PollResult]:
        settings, marks = self._settings, self._marks(cursor, now)
        if self._surveyed is None or not 0 <= now - self._surveyed < _NODE_REFRESH_SECONDS:
            self._survey(marks, now)
        settled, problems, gaps = self._database_lag(marks, now)
        if problems:  # First, since sacct may well fail.
            yield PollResult((), asdict(marks), problems=problems, gaps=gaps)

        start = min(marks.settled if settled else marks.read, now) - settings.overlap_seconds
        for last, readings in self._accounting.windows(max(start, marks.first), now, now):
            rest = yield from _full_results(readings, marks)
            marks.read = last
            if settled:
                marks.settled = max(min(marks.settled, now), min(last, now - self._settling()))
            yield self._harvest(rest, marks)
        if not 0 <= now - marks.running_time < settings.running_seconds or (
            settled and marks.running_settled < marks.running_time
        ):
            yield from self._poll_running(marks, now, settled)
        yield from self._reread(marks, now)

    def period(self, start_time: int, end_time: int) -> Iterator[Reading]:
        """From `start_time` up to, but not including, `end_time`."""
        self._require_visibility()
        if self._settings.controller:
            self._accounting.shapes.learn(self._controller.nodes())
        now = int(time.time())
        for last, readings in self._accounting.windows(
            max(start_time, EARLIEST_TIME), min(end_time - 1, now), now
        ):
            yield from (
                reading
                for reading in readings
                if not isinstance(reading, UsageRecord) or start_time <= reading.attempts[0].end_time <= last
            )

    def snapshot(self, now: int) -> Snapshot:
        found = Snapshot(site=self._options.site, cluster=self._options.cluster or "default", time=now)
        if self._settings.controller:
            found.groups.extend(self._controller.loads())
            found.nodes.extend(self._controller.node_groups())
        return found

    def associations(self, now: int) -> Associations:
        cluster = self._options.cluster or "default"
        name_in_slurm = self._settings.remote_cluster
        if not name_in_slurm and self._settings.controller:
            name_in_slurm = self._commands.configuration("scontrol").get("ClusterName")
        accounts = account_users(self._commands, name_in_slurm or cluster)
        return Associations(site=self._options.site, cluster=cluster, time=now, accounts=accounts)

    def check(self) -> Iterator[CheckResult]:
        return self._checks.all()

    def _marks(self, cursor: Cursor, now: int) -> _SlurmCursor:
        days = self._settings.backfill_days
        first = max(EARLIEST_TIME, now - days * _DAY)
        if not cursor:
            return _SlurmCursor(first, first, first, days, reread_time=now)
        if cursor.get("version") != CURSOR_VERSION:
            raise InputError("the spool's cursor was written by another version of the probe")
        marks = _SlurmCursor(**cursor)
        if days > marks.backfill_days and first < marks.first:
            marks.first = marks.read = marks.settled = first
        marks.backfill_days = days
        return marks

    def _settling(self) -> int:
        settings = self._settings
        return settings.settle_seconds if settings.controller else settings.overlap_seconds

    def _require_visibility(self) -> None:
        for finding in self._checks.visibility():
            if not finding.ok:
                raise UnavailableError(f"sacct would leave jobs out: {finding.detail}. {finding.remedy}")

    def _survey(self, marks: _SlurmCursor, now: int) -> None:
        self._require_visibility()
        shapes = self._accounting.shapes = NodeShapes(marks.shapes)
        if self._settings.controller:
            try:
                shapes.learn(self._controller.nodes())
            except UnavailableError:
                if marks.shapes:
                    return  # The shapes last seen will do until the next poll.
                raise
        marks.shapes = shapes.stored()
        self._surveyed = now

    def _database_lag(self, marks: _SlurmCursor, now: int) -> tuple[bool, list[str], list[Gap]]:
        """Whether the database has all that the controller knows; if not, why, and what may be lost."""
        if not self._settings.controller:
            return True, [], []
        try:
            backlog, storage = self._controller.backlog(), self._checks.job_storage()
        except UnavailableError as error:
            return False, [f"slurmctld cannot say whether the database is complete: {error}"], []
        if not storage.ok:
            return False, [f"{storage.detail}. {storage.remedy}"], [_gap(marks, now, storage.detail)]
        if not backlog:
            return True, [], []
        if now - marks.settled <= self._settings.overlap_seconds:
            return False, [], []
        gaps = []
        if backlog >= _SMALLEST_MAX_DBD_MSGS * 0.9:
            with suppress(UnavailableError, KeyError, ValueError):
                if backlog >= 0.9 * int(self._commands.configuration("scontrol")["MaxDBDMsgs"]):
                    cause = "slurmctld's queue for slurmdbd was full, so it may have discarded jobs"
                    gaps.append(_gap(marks, now, cause))
        return False, ["slurmctld holds records that have not reached slurmdbd"], gaps

    def _poll_running(self, marks: _SlurmCursor, now: int, settled: bool) -> Iterator[PollResult]:
        starts, old = None, now - self._settings.overlap_seconds
        if settled and self._settings.controller:
            # In this order, a job that is over for squeue and running for sacct is not merely late.
            with suppress(UnavailableError):
                queue = self._controller.queue(now)
                marks.hidden_jobs = self._why_hidden(queue)
                if marks.hidden_jobs:
                    marks.runaways = {}  # They may have been hidden too.
                elif queue.shown >= queue.counted and not self._controller.backlog():
                    starts, old = queue.starts, min(old, queue.counted_time)
        watch = runaway.RunawayDetector(marks.runaways, starts, now, old)
        rest = yield from _full_results(map(watch.see, self._accounting.running(now)), marks)
        # A job can stop running and get an End that is long past, as when a runaway is fixed.
        gone = [job for job in marks.running_ids.split() if job not in watch.ids]
        ended = map(watch.see, self._accounting.by_id(gone, marks.running_since, now))
        rest = yield from _full_results(chain(rest, ended), marks)
        marks.running_ids, marks.running_since = " ".join(sorted(watch.ids)), watch.since
        marks.runaways, marks.running_time = watch.noticed, now
        if settled:
            marks.running_settled = now
        yield self._harvest(rest, marks)

    def _why_hidden(self, queue: Queue) -> str:
        if not (rights := self._checks.queue_rights()).ok:
            return f"{rights.detail}. {rights.remedy}"
        # A job or two may be missing because they were requeued after the count.
        if queue.shown * 2 < queue.counted:
            return (
                f"it shows {queue.shown} of {queue.counted} running jobs. "
                "If slurm.conf has PrivateData=jobs, give the probe's user AdminLevel=Operator"
            )
        return ""

    def _reread(self, marks: _SlurmCursor, now: int) -> Iterator[PollResult]:
        """Finds finished jobs that were edited, or arrived late unnoticed."""
        settings = self._settings
        if not marks.reread_from:
            if not settings.reread_days or 0 <= now - marks.reread_time < settings.reread_seconds:
                return
            marks.reread_from = max(marks.first, now - settings.reread_days * _DAY)
        for last, readings in self._accounting.windows(min(marks.reread_from, now), now, now):
            rest = yield from _full_results(readings, marks)
            marks.reread_from, marks.reread_time = (last if last < now else 0), now
            yield self._harvest(rest, marks)

    def _harvest(self, readings: list[Reading], marks: _SlurmCursor) -> PollResult:
        problems = []
        if marks.runaways:
            problems.append(f"{len(marks.runaways)} runaway jobs: see `sacctmgr show runawayjobs`")
        if marks.hidden_jobs:
            problems.append(f"squeue hides jobs, so runaway jobs are not recognised: {marks.hidden_jobs}")
        complete = min(marks.settled, max(0, marks.running_settled - self._settling()))
        return PollResult(readings, asdict(marks), complete, problems)


def _gap(marks: _SlurmCursor, now: int, cause: str) -> Gap:
    """To the full hour, so that each poll does not report a new gap."""
    return Gap(start_time=marks.settled, end_time=now - now % -3600, cause=cause)


def _full_results(
    readings: Iterator[Reading], marks: _SlurmCursor
) -> Generator[PollResult, None, list[Reading]]:
    """Full harvests under the cursor as it stands. Returns the rest, to go with the next cursor."""
    while len(part := list(islice(readings, READINGS_PER_RESULT))) == READINGS_PER_RESULT:
        yield PollResult(part, asdict(marks))
        del part
    return part
