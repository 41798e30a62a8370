"""Polls a running Slurm cluster for its jobs.

While slurmdbd is down, jobs reach the database late but keep their old End. So the cursor has two times:
`read` is how far sacct has been queried, and `settled` is how far it was queried while slurmctld had nothing
queued for the database. Usage is known to be complete only up to `settled`.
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
from gridtally_probe.wire.usage_pb2 import SCHEDULER_SLURM, Associations, Gap, Snapshot, UsageRecord

CURSOR_VERSION = 1
READINGS_PER_RESULT = 2000
_DAY = 86_400
_NODE_REFRESH_SECONDS = 900
_SMALLEST_MAX_DBD_MSGS = 10_000


@dataclass
class _SlurmCursor:
    """Records how far polling has got. The field names are stored in the spool, so they must not change."""

    first: int
    read: int
    settled: int
    backfill_days: int
    reread_time: int
    reread_from: int = 0
    """A re-read of the last `reread_days` has got this far. It is 0 when none is under way."""
    running_time: int = 0
    """Running jobs were last reported at this time."""
    running_settled: int = 0
    """Running jobs were last reported at this time with nothing queued for the database."""
    running_ids: str = ""
    running_since: int = 0
    runaways: dict[str, int] = field(default_factory=dict)
    """This gives the time at which each runaway job was first noticed."""
    hidden_jobs: str = ""
    """This says why squeue left jobs out when running jobs were last reported."""
    shapes: list[Any] = field(default_factory=list)
    version: int = CURSOR_VERSION


class SlurmSource:
    scheduler = SCHEDULER_SLURM

    def __init__(self, settings: SlurmSettings, options: ReadOptions) -> None:
        self._settings, self._options = settings, options
        self._commands = SlurmCommands(settings)
        self._slurmdbd = Slurmdbd(self._commands, settings, options)
        self._slurmctld = Slurmctld(self._commands)
        self._checks = SlurmChecks(self._commands, settings)
        self._nodes_refreshed_time: int | None = None

    def poll(self, cursor: Cursor, now: int) -> Iterator[PollResult]:
        settings, progress = self._settings, self._load_cursor(cursor, now)
        if (
            self._nodes_refreshed_time is None
            or not 0 <= now - self._nodes_refreshed_time < _NODE_REFRESH_SECONDS
        ):
            self._refresh_nodes(progress, now)
        settled, problems, gaps = self._database_lag(progress, now)
        if problems:  # These are reported first, since sacct may fail next.
            yield PollResult((), asdict(progress), problems=problems, gaps=gaps)

        start = min(progress.settled if settled else progress.read, now) - settings.overlap_seconds
        for window_end, readings in self._slurmdbd.windows(max(start, progress.first), now, now):
            remainder = yield from _full_results(readings, progress)
            progress.read = window_end
            if settled:
                progress.settled = max(
                    min(progress.settled, now), min(window_end, now - self._settle_seconds())
                )
            yield self._result(remainder, progress)
        if not 0 <= now - progress.running_time < settings.running_seconds or (
            settled and progress.running_settled < progress.running_time
        ):
            yield from self._poll_running(progress, now, settled)
        yield from self._reread(progress, now)

    def period(self, start_time: int, end_time: int) -> Iterator[Reading]:
        """Yields the jobs that ended from `start_time` up to, but not including, `end_time`."""
        self._require_visibility()
        if self._settings.controller:
            self._slurmdbd.shapes.update(self._slurmctld.nodes())
        now = int(time.time())
        for window_end, readings in self._slurmdbd.windows(
            max(start_time, EARLIEST_TIME), min(end_time - 1, now), now
        ):
            yield from (
                reading
                for reading in readings
                if not isinstance(reading, UsageRecord)
                or start_time <= reading.attempts[0].end_time <= window_end
            )

    def snapshot(self, now: int) -> Snapshot:
        snapshot = Snapshot(site=self._options.site, cluster=self._options.cluster or "default", time=now)
        if self._settings.controller:
            snapshot.groups.extend(self._slurmctld.loads())
            snapshot.nodes.extend(self._slurmctld.node_groups())
        return snapshot

    def associations(self, now: int) -> Associations:
        cluster = self._options.cluster or "default"
        name_in_slurm = self._settings.remote_cluster
        if not name_in_slurm and self._settings.controller:
            name_in_slurm = self._commands.configuration("scontrol").get("ClusterName")
        accounts = account_users(self._commands, name_in_slurm or cluster)
        return Associations(site=self._options.site, cluster=cluster, time=now, accounts=accounts)

    def check(self) -> Iterator[CheckResult]:
        return self._checks.all()

    def _load_cursor(self, cursor: Cursor, now: int) -> _SlurmCursor:
        days = self._settings.backfill_days
        first = max(EARLIEST_TIME, now - days * _DAY)
        if not cursor:
            return _SlurmCursor(first, first, first, days, reread_time=now)
        if cursor.get("version") != CURSOR_VERSION:
            raise InputError("the spool was written by another version of the probe: upgrade this one")
        progress = _SlurmCursor(**cursor)
        if days > progress.backfill_days and first < progress.first:
            progress.first = progress.read = progress.settled = first
        progress.backfill_days = days
        return progress

    def _settle_seconds(self) -> int:
        settings = self._settings
        return settings.settle_seconds if settings.controller else settings.overlap_seconds

    def _require_visibility(self) -> None:
        for result in self._checks.visibility():
            if not result.ok:
                raise UnavailableError(f"sacct would leave jobs out: {result.detail}. {result.remedy}")

    def _refresh_nodes(self, progress: _SlurmCursor, now: int) -> None:
        self._require_visibility()
        shapes = self._slurmdbd.shapes = NodeShapes(progress.shapes)
        if self._settings.controller:
            try:
                shapes.update(self._slurmctld.nodes())
            except UnavailableError:
                if progress.shapes:
                    return  # The shapes last seen will do until the next poll.
                raise
        progress.shapes = shapes.to_json()
        self._nodes_refreshed_time = now

    def _database_lag(self, progress: _SlurmCursor, now: int) -> tuple[bool, list[str], list[Gap]]:
        """Returns whether slurmdbd is up to date, any problems, and any periods of lost jobs."""
        if not self._settings.controller:
            return True, [], []
        try:
            backlog, storage = self._slurmctld.backlog(), self._checks.job_storage()
        except UnavailableError as error:
            return False, [f"slurmctld cannot say whether the database is complete: {error}"], []
        if not storage.ok:
            return False, [f"{storage.detail}. {storage.remedy}"], [_gap(progress, now, storage.detail)]
        if not backlog:
            return True, [], []
        if now - progress.settled <= self._settings.overlap_seconds:
            return False, [], []
        gaps = []
        if backlog >= _SMALLEST_MAX_DBD_MSGS * 0.9:
            with suppress(UnavailableError, KeyError, ValueError):
                if backlog >= 0.9 * int(self._commands.configuration("scontrol")["MaxDBDMsgs"]):
                    cause = "slurmctld's queue for slurmdbd was full, so it may have discarded jobs"
                    gaps.append(_gap(progress, now, cause))
        return False, ["slurmctld holds records that have not reached slurmdbd"], gaps

    def _poll_running(self, progress: _SlurmCursor, now: int, settled: bool) -> Iterator[PollResult]:
        starts, judge_before = None, now - self._settings.overlap_seconds
        if settled and self._settings.controller:
            # In this order, a job that is over for squeue and running for sacct is not merely late.
            with suppress(UnavailableError):
                queue = self._slurmctld.queue(now)
                progress.hidden_jobs = self._why_hidden(queue)
                if progress.hidden_jobs:
                    progress.runaways = {}  # They may have been hidden too.
                elif queue.shown >= queue.counted and not self._slurmctld.backlog():
                    starts, judge_before = queue.starts, min(judge_before, queue.counted_time)
        detector = runaway.RunawayDetector(progress.runaways, starts, now, judge_before)
        remainder = yield from _full_results(map(detector.check, self._slurmdbd.running(now)), progress)
        # A job can stop running and get an End that is long past, as when a runaway is fixed.
        stopped_ids = [job for job in progress.running_ids.split() if job not in detector.running_job_ids]
        ended = map(detector.check, self._slurmdbd.by_id(stopped_ids, progress.running_since, now))
        remainder = yield from _full_results(chain(remainder, ended), progress)
        progress.running_ids = " ".join(sorted(detector.running_job_ids))
        progress.running_since = detector.earliest_submit
        progress.runaways, progress.running_time = detector.noticed_times, now
        if settled:
            progress.running_settled = now
        yield self._result(remainder, progress)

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

    def _reread(self, progress: _SlurmCursor, now: int) -> Iterator[PollResult]:
        """Reads recent days again, to find finished jobs that were edited or arrived late."""
        settings = self._settings
        if not progress.reread_from:
            if not settings.reread_days or 0 <= now - progress.reread_time < settings.reread_seconds:
                return
            progress.reread_from = max(progress.first, now - settings.reread_days * _DAY)
        for window_end, readings in self._slurmdbd.windows(min(progress.reread_from, now), now, now):
            remainder = yield from _full_results(readings, progress)
            progress.reread_from, progress.reread_time = (window_end if window_end < now else 0), now
            yield self._result(remainder, progress)

    def _result(self, readings: list[Reading], progress: _SlurmCursor) -> PollResult:
        problems = []
        if progress.runaways:
            problems.append(f"{len(progress.runaways)} runaway jobs: see `sacctmgr show runawayjobs`")
        if progress.hidden_jobs:
            problems.append(f"squeue hides jobs, so runaway jobs are not recognised: {progress.hidden_jobs}")
        complete = min(progress.settled, max(0, progress.running_settled - self._settle_seconds()))
        return PollResult(readings, asdict(progress), complete, problems)


def _gap(progress: _SlurmCursor, now: int, cause: str) -> Gap:
    """Describes a period of lost jobs. It ends on a full hour, so that polls repeat the same gap."""
    return Gap(start_time=progress.settled, end_time=now - now % -3600, cause=cause)


def _full_results(
    readings: Iterator[Reading], progress: _SlurmCursor
) -> Generator[PollResult, None, list[Reading]]:
    """Yields full results with the cursor unchanged. Returns the remaining readings, for the next cursor."""
    while len(chunk := list(islice(readings, READINGS_PER_RESULT))) == READINGS_PER_RESULT:
        yield PollResult(chunk, asdict(progress))
        del chunk
    return chunk
