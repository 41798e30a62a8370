"""Polls a running schedd: its queue, its epoch and history files, and its per-job history files."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from gridtally_probe.errors import InputError, UnavailableError
from gridtally_probe.htcondor import checks
from gridtally_probe.htcondor.ad_reader import read_raw_ad, reject_truncated_ad
from gridtally_probe.htcondor.ad_splitting import RawAd
from gridtally_probe.htcondor.commands import CondorCommands
from gridtally_probe.htcondor.history_files import HistoryFollower, read_ads, with_rotated_files
from gridtally_probe.htcondor.per_job_history import (
    SETTLE_SECONDS,
    PerJobFolder,
    list_job_files,
    read_job_file,
)
from gridtally_probe.htcondor.records import RecordBuilder
from gridtally_probe.htcondor.run_times import AdKind
from gridtally_probe.htcondor.settings import HTCondorSettings
from gridtally_probe.htcondor.snapshot import group_loads, node_groups
from gridtally_probe.htcondor.truncated_ads import is_truncated
from gridtally_probe.reading import CheckResult, Cursor, PollResult, Reading, ReadOptions
from gridtally_probe.wire import usage_pb2 as wire

CURSOR_VERSION = 1
READINGS_PER_RESULT = 500
CONFIG_REFRESH_SECONDS = 600
MAX_WHOLE_ADS = 200
_KNOBS = {
    "epoch_history": "JOB_EPOCH_HISTORY",
    "history": "HISTORY",
    "per_job_directory": "PER_JOB_HISTORY_DIR",
}
_HAS_STARTED = (
    "JobCurrentStartDate =!= undefined || JobStartDate =!= undefined || AllRemoteHosts =!= undefined"
)


class HTCondorSource:
    scheduler = wire.SCHEDULER_HTCONDOR

    def __init__(self, settings: HTCondorSettings, options: ReadOptions) -> None:
        self._settings, self._options = settings, options
        self._commands = CondorCommands(settings)
        self._builder = RecordBuilder(options, settings.slot_names, wire.ORIGIN_PROBE)
        self._configured_paths: dict[str, tuple[float, str]] = {}

    def poll(self, cursor: Cursor, now: int) -> Iterator[PollResult]:
        if cursor.get("version", CURSOR_VERSION) != CURSOR_VERSION:
            raise InputError("the spool was written by a later version of the probe: upgrade it")
        cursor = {**cursor, "version": CURSOR_VERSION}
        paths = {setting: self._path(setting) for setting in _KNOBS}
        problems = []
        if not paths["history"] and not paths["per_job_directory"]:
            problems.append("neither HISTORY nor PER_JOB_HISTORY_DIR is set, so ended jobs are not seen")

        # The queue comes first: a job that has left it by now is in the files.
        interval = self._settings.queue_seconds
        if interval and not 0 <= now - cursor.get("queue_time", 0) < interval:
            try:
                queue = self._builder.parallel_jobs.with_final_sizes(self._read_queue(now))
                for group in _group_readings([reading] for reading in queue):
                    yield PollResult(group, cursor)
                cursor = {**cursor, "queue_time": now}
            except UnavailableError as error:
                problems.append(str(error))

        caught_up, removal_problems = True, []
        for setting, path in paths.items():
            if path is None:
                continue
            follower = self._follower(setting, path, cursor.get(setting, {}), now)
            try:
                for group in _group_readings(self._read(setting, follower.ads(), now)):
                    cursor = {**cursor, setting: follower.cursor()}
                    yield PollResult(group, cursor, gaps=follower.take_gaps())
                    follower.stored()
            except OSError as error:
                problems.append(f"{error.filename or path}: {error.strerror}")
                continue
            cursor = {**cursor, setting: follower.cursor()}
            if gaps := follower.take_gaps():
                yield PollResult((), cursor, gaps=gaps)
            caught_up &= follower.caught_up
            if isinstance(follower, PerJobFolder) and follower.removal_problem:
                removal_problems.append(f"{follower.removal_problem}. {checks.WRITE_RIGHTS_REMEDY}")

        complete_until = min(now - SETTLE_SECONDS, cursor.get("queue_time", 0) if interval else now)
        yield PollResult(
            (), cursor, complete_until if caught_up and not problems else 0, problems + removal_problems
        )

    def period(self, start_time: int, end_time: int) -> Iterator[Reading]:
        """Yields the final ads of the jobs that ended in the period, and then the epochs of those jobs."""
        now = int(time.time())
        ended: set[tuple[str, int]] = set()
        for setting in ("history", "per_job_directory", "epoch_history"):
            for reading in chain.from_iterable(self._read(setting, self._every_ad(setting), now)):
                if isinstance(reading, wire.UsageRecord):
                    job = reading.local_id, reading.submit_time
                    if setting == "epoch_history":
                        if job in ended:
                            yield reading
                    elif job not in ended and start_time <= reading.attempts[0].end_time < end_time:
                        ended.add(job)
                        yield reading
                elif isinstance(reading, wire.Reject) and reading.submit_time < end_time:
                    yield reading  # It may belong to the period.

    def associations(self, now: int) -> None:
        """Returns None, because HTCondor lets a job name any accounting group."""

    def snapshot(self, now: int) -> wire.Snapshot:
        slots = node_groups(self._commands, self._settings.slot_names) if self._settings.report_slots else ()
        return wire.Snapshot(
            site=self._options.site,
            cluster=self._builder.schedd,
            time=now,
            groups=group_loads(self._commands),
            nodes=slots,
        )

    def check(self) -> Iterator[CheckResult]:
        settings, commands, now = self._settings, self._commands, int(time.time())
        remedy = "Set htcondor.bin_directory and htcondor.condor_config to this host's HTCondor"
        yield (config := checks.check_command("condor_config_val", lambda: commands.config("SPOOL"), remedy))
        if not config.ok:
            return
        remedy = "Start the {}, and give the probe's user READ access to it"
        yield checks.check_command("schedd", lambda: list(commands.jobs("false")), remedy.format("schedd"))
        if settings.report_slots:
            yield checks.check_command(
                "collector", lambda: list(commands.slots("false", ())), remedy.format("collector")
            )
        for subject, setting in (("history", "history"), ("epoch history", "epoch_history")):
            if getattr(settings, setting) != "":
                yield checks.check_history_files(subject, _KNOBS[setting], self._path(setting), commands, now)
        yield checks.check_per_job_folder(self._path("per_job_directory"), settings.remove_per_job_files)
        yield from checks.check_job_attributes(commands, settings, self._options.machine_attributes)

    def _path(self, setting: str) -> Path | None:
        path: str | None = getattr(self._settings, setting)
        if path is None:
            if time.monotonic() >= self._configured_paths.get(setting, (0.0, ""))[0]:
                path = self._commands.config(_KNOBS[setting])
                self._configured_paths[setting] = time.monotonic() + CONFIG_REFRESH_SECONDS, path
            path = self._configured_paths[setting][1]
        return Path(path) if path else None

    def _follower(self, setting: str, path: Path, cursor: Cursor, now: int) -> HistoryFollower | PerJobFolder:
        if setting != "per_job_directory":
            return HistoryFollower(path, cursor, now)
        return PerJobFolder(path, cursor, now, self._settings.remove_per_job_files)

    def _every_ad(self, setting: str) -> Iterator[tuple[Path, RawAd]]:
        path = self._path(setting)
        try:
            if path and setting == "per_job_directory":
                for _, name in list_job_files(path):
                    yield from ((path / name, raw_ad) for raw_ad in read_job_file(path / name))
            elif path:
                for file_path in with_rotated_files(path):
                    with suppress(FileNotFoundError), file_path.open("rb") as file:
                        yield from ((file_path, raw_ad) for raw_ad in read_ads(file) if raw_ad.end)
        except OSError as error:
            raise UnavailableError(f"{error.filename or path}: {error.strerror}") from error

    def _read(self, setting: str, ads: Iterable[tuple[Path, RawAd]], now: int) -> Iterator[list[Reading]]:
        # An epoch's banner says what it is. Elsewhere every ad is final, whatever its attributes say.
        kind = None if setting == "epoch_history" else AdKind.HISTORY
        for path, raw_ad in ads:
            text = raw_ad.body.decode(errors="replace") if setting == "per_job_directory" else ""
            if text and is_truncated(text, self._builder.attribute_pattern, closed=False):
                raw_ad = replace(raw_ad, end=0)
            yield self._read_raw_ad(raw_ad, str(path).encode(errors="replace").decode(), kind, now)

    def _read_queue(self, now: int) -> Iterator[Reading]:
        retry_constraints: list[str] = []
        for raw_ad in self._commands.jobs(_HAS_STARTED, self._builder.attribute_names):
            ad_readings = self._read_raw_ad(replace(raw_ad, end=1), "condor_q", AdKind.QUEUE, now)
            local_id = ad_readings[0].local_id if isinstance(ad_readings[0], wire.Reject) else ""
            if local_id and len(retry_constraints) < MAX_WHOLE_ADS:
                retry_constraints.append("(ClusterId == {} && ProcId == {})".format(*local_id.split(".")))
            else:
                yield from ad_readings
        # A request may refer to attributes that were not asked for.
        for raw_ad in self._commands.jobs(" || ".join(retry_constraints)) if retry_constraints else ():
            yield from self._read_raw_ad(replace(raw_ad, end=1), "condor_q", AdKind.QUEUE, now)

    def _read_raw_ad(self, raw_ad: RawAd, name: str, kind: AdKind | None, now: int) -> list[Reading]:
        if not raw_ad.end:
            return [reject_truncated_ad(self._builder, raw_ad, name)]
        ad_readings = read_raw_ad(self._builder, raw_ad, name, kind, now if kind is AdKind.QUEUE else 0)
        if isinstance(ad_readings[-1], wire.UsageRecord):
            ad_readings[-1].observed_time = now
        return ad_readings


def _group_readings(ads: Iterable[list[Reading]]) -> Iterator[list[Reading]]:
    """Groups whole ads without reading ahead, so that the cursor matches each group."""
    group: list[Reading] = []
    for ad_readings in ads:
        group += ad_readings
        if len(group) >= READINGS_PER_RESULT:
            yield group
            group = []
    if group:
        yield group
