"""One job, as the texts of sacct's columns, to a usage record. Every Slurm format ends up here."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from operator import itemgetter

from gridtally_probe.reading import NotARun, Reading, ReadOptions
from gridtally_probe.slurm import pieces, runaway, values
from gridtally_probe.slurm.clock import Clock, settle
from gridtally_probe.slurm.pieces import Memo
from gridtally_probe.slurm.text import reject
from gridtally_probe.slurm.values import LIVE_STATES, MAX_SECONDS, shown
from gridtally_probe.wire.usage_pb2 import (
    Reject,
    UsageRecord,
)

STEP = NotARun("a step of a job")
NEVER_STARTED = NotARun("never held resources")
REVOKED = NotARun("ran on another cluster of the federation")
CUT_TO_WINDOW = "a running job has an End, so sacct -T has cut the jobs to its window"

JOB_ID = re.compile(r"\d{1,10}(?:_\d{1,10}|_\[[^\s|]*|\+\d{1,10})?(\.[\w+-]+)?", re.ASCII)
_CLOCK_CHANGE = 7200
_NO_HOSTS = ("None assigned", "none assigned", "NONE ASSIGNED")
_parse = UsageRecord.FromString


class RowReader:
    def __init__(self, columns: Sequence[str], options: ReadOptions) -> None:
        def pick(*wanted: str) -> Callable[[list[str]], tuple[str, ...]]:
            # A column that is absent reads the empty text that `read` puts after the row.
            choices = ([columns.index(c) for c in names.split("/") if c in columns] for names in wanted)
            return itemgetter(*(found[0] if found else -1 for found in choices))

        self._options = options
        self._clock = Clock(options.timezone)
        self._last_id = ""
        self._has_end = "end" in columns
        self._has_raw_id = "jobidraw" in columns
        self._shows_allocation = "alloctres" in columns or "nodelist" in columns
        self._own = pick(
            *("jobid/jobidraw", "jobidraw/jobid", "submit", "start", "end", "elapsedraw/elapsed"),
            *("suspended", "nodelist", "jobname", "totalcpu"),
        )
        self._owner = pick("cluster", "user", "group", "account", "partition", "qos")
        self._size = pick(
            "alloctres", "alloccpus/ncpus", "nnodes/allocnodes", "reqtres", "reqcpus", "exclusive"
        )
        self._outcome = pick(
            "state", "exitcode", "timelimitraw/timelimit", "reservation", "wckey", "constraints"
        )
        self._cpu_time = pick("cputimeraw", "allocgres")
        self._owners, self._sizes = Memo(partial(pieces.owner, options)), Memo(pieces.size)
        self._outcomes = Memo(pieces.outcome)

    def read(self, row: list[str]) -> UsageRecord | NotARun:
        """Raises ValueError. Appends to the row."""
        row.append("")
        job_id, raw_id, submit_at, start_at, end_at, elapsed, suspended, hosts, name, used = self._own(row)
        flags: tuple[str, ...] = ()
        if not (job_id == raw_id and raw_id.isdigit() and raw_id.isascii() and len(raw_id) < 11):
            job_id, raw_id = job_id.strip(), raw_id.strip()
            for text in (job_id, raw_id):
                if not JOB_ID.fullmatch(text):
                    raise ValueError(f"{shown(text)} is not a job id")
            if "." in job_id and "." in raw_id:
                # sacct names no user for a step, and prints it after its job.
                if self._owner(row)[1].strip() and raw_id.partition(".")[0] != self._last_id:
                    raise ValueError(
                        f"{shown(job_id)} reads as a step, but has a user and follows no such job"
                    )
                return STEP
            if not self._has_raw_id and not raw_id.isdigit():
                flags = ("no-raw-id",)
        self._last_id = raw_id
        state, outcome = self._outcomes[self._outcome(row)]
        size, allocated, rough = self._sizes[self._size(row)]
        wall = int(elapsed) if elapsed.isdecimal() else _seconds(elapsed)
        hosts = hosts.strip()

        if times := self._clock.span(submit_at, start_at, end_at):
            submit, start, end = times
        else:
            submit, start, end, unsure = self._look_closer(submit_at, start_at, end_at, wall, suspended)
            flags += ("ambiguous-submit-time",) * unsure
        if state == "REVOKED":
            return REVOKED
        if not start or not allocated:
            if not start and wall:
                raise ValueError("the job has an elapsed time but no Start")
            unseen = not hosts and (self._shows_allocation or state == "CANCELLED")
            if not start or state == "PENDING" or (unseen and not wall and end in (0, start)):
                return NEVER_STARTED
        if hosts in _NO_HOSTS:
            return NEVER_STARTED

        finished = True
        if not end:
            if wall is None:
                raise ValueError("the job has neither an End nor an elapsed time")
            end = start + wall + (_seconds(suspended) or 0)
            finished = not self._has_end and state not in LIVE_STATES
        elif state in LIVE_STATES:
            raise ValueError(CUT_TO_WINDOW)
        elif wall is None:
            wall = end - start - (_seconds(suspended) or 0)
        elif wall > end - start:
            if wall > end - start + _CLOCK_CHANGE:
                raise ValueError(f"{wall} s elapsed, but End is {end - start} s after Start")
            # Read in the wrong time zone across a clock change. Slurm's own count still holds.
            end = start + wall
            flags += ("times-disagree",)
        if not 0 <= wall <= end - start <= MAX_SECONDS:
            raise ValueError(f"the job cannot have run for {wall} s of the {end - start} s from Start to End")
        record = _parse(self._owners[self._owner(row)] + size + outcome)
        attempt = record.attempts[0]
        if rough:
            self._refine(record, row, wall, hosts)
        if submit > start:
            # The row after a resize keeps the first Start and the whole Elapsed; its Submit is the resize.
            if submit > end + _CLOCK_CHANGE:
                raise ValueError("the job ended before it was submitted")
            wall = max(0, wall - (submit - start))
            start = min(submit, end)

        record.local_id = raw_id
        record.job_id = job_id
        record.submit_time = submit
        record.observed_time = attempt.end_time = end
        attempt.start_time = start
        attempt.wall_seconds = wall
        attempt.hosts = hosts
        if not finished:
            record.finished = False
        if name:
            record.name = name
        if used:
            with suppress(ValueError):
                # sacct -X prints zero for every job, which means unknown.
                if millis := values.milliseconds(used):
                    record.used_cpu_millis = millis
        if flags:
            record.flags.extend(flags)
        return record

    def identify(self, row: list[str]) -> tuple[str, str, int]:
        """The cluster, local id and submit time of a row that cannot be read, as far as they can be."""
        row = [*row, ""]
        raw_id, submit_text = self._own(row)[1:3]
        submit = 0
        with suppress(ValueError):
            submit = min(self._clock.meanings(submit_text), default=0)
        return (
            pieces.cluster(self._options, self._owner(row)[0]),
            raw_id if JOB_ID.fullmatch(raw_id) else "",
            submit,
        )

    def _look_closer(
        self, submit_text: str, start_text: str, end_text: str, wall: int | None, suspended: str
    ) -> tuple[int, int, int, bool]:
        submits, starts, ends = map(self._clock.meanings, (submit_text, start_text, end_text))
        if not submits:
            raise ValueError("the job has no Submit time")
        # Submit is part of the identity, so every row of a job must agree on it. No other time
        # can rule out its first meaning, so that is the one taken.
        submit = submits[0]
        if not starts:
            return submit, 0, 0, False
        length = None if wall is None else wall + (_seconds(suspended) or 0)
        start, end = settle(submit, starts, ends, length)
        return submit, start, end, len(submits) > 1 and not submit <= start <= starts[-1] < submits[1]

    def _refine(self, record: UsageRecord, row: list[str], wall: int, hosts: str) -> None:
        """Fills in from other columns what AllocTRES does not give exactly."""
        held = record.attempts[0].allocated
        cpu_time, gres = self._cpu_time(row)
        if wall and cpu_time.isdecimal() and abs(int(cpu_time) - held.cpus * wall) * 100 <= held.cpus * wall:
            held.cpus = (int(cpu_time) + wall // 2) // wall
        if not held.cpus:
            raise ValueError("the job ran, but the row does not say on how many CPUs")
        if hosts and (not held.nodes or held.nodes > 1000):
            held.nodes = values.host_count(hosts)
        if not self._size(row)[0].strip():
            held.gpus = values.gres_gpus(gres)
            if record.requested.gpus and not held.gpus:
                held.gpus = record.requested.gpus
                held.gpus_by_type.update(record.requested.gpus_by_type)
                record.flags.append("gpus-as-requested")


class NamedRows:
    """For formats that give each job's values by name."""

    def __init__(self, columns: Sequence[str], content_format: str, options: ReadOptions) -> None:
        self._columns, self._format, self._options = columns, content_format, options
        self._rows = RowReader(columns, options)

    def read(self, job: Mapping[str, str], content: str, place: str) -> Reading:
        try:
            reading = self._rows.read([job.get(name, "") for name in self._columns])
        except ValueError as error:
            return self.reject(job, content, place, str(error))
        if isinstance(reading, UsageRecord) and not reading.finished:
            runaway.cap_if_overdue(reading)
        return reading

    def reject(self, job: Mapping[str, str], content: str, place: str, reason: str) -> Reject:
        found = reject(content, self._format, place, reason, self._options)
        row = [job.get(name, "") for name in self._columns]
        found.cluster, found.local_id, found.submit_time = self._rows.identify(row)
        return found


def _seconds(text: str) -> int | None:
    text = text.strip()
    if text.isdecimal():
        return int(text)
    return values.duration(text) if text and text != "INVALID" else None
