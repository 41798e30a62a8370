"""Builds a usage record from one job's sacct columns. Every Slurm format is converted to these."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from operator import itemgetter

from gridtally_probe.packing import PackedRecord, Row, unpack
from gridtally_probe.reading import NotARun, Reading, ReadOptions
from gridtally_probe.slurm import measurements, runaway, values
from gridtally_probe.slurm.columns import FREE_TEXT
from gridtally_probe.slurm.lines import make_reject
from gridtally_probe.slurm.record_parts import (
    GUESSED_ELAPSED,
    GUESSED_JOB_ID,
    GUESSED_RAW_ID,
    GUESSED_RUN_TIMES,
    GUESSED_SUBMIT_HOUR,
    GUESSED_SUBMIT_TIME,
    allocation_part,
    cluster_name_for,
    guesses_part,
    outcome_part,
    owner_part,
    part_cache,
)
from gridtally_probe.slurm.timestamps import TimeParser, choose_start_and_end
from gridtally_probe.slurm.values import MAX_SECONDS, RUNNING_STATES, excerpt, seconds
from gridtally_probe.wire.usage_pb2 import Reject, UsageRecord

STEP = NotARun("a step of a job")
NEVER_STARTED = NotARun("never held resources")
REVOKED = NotARun("ran on another cluster of the federation")
OUTSIDE_WINDOW = NotARun("did not run within the window of sacct -T")

JOB_ID = re.compile(r"\d{1,10}(?:_\d{1,10}|_\[[^\s|]*|\+\d{1,10})?(\.[\w+-]+)?", re.ASCII)
KEY_VALUE_PAIR = re.compile(r"(?<!\S)(\w+)=(\S*)")
CONTROLLER_KEY_BY_COLUMN = {
    "account": "Account",
    "partition": "Partition",
    "qos": "QOS",
    "state": "JobState",
    "exitcode": "ExitCode",
    "submit": "SubmitTime",
    "start": "StartTime",
    "end": "EndTime",
    "nodelist": "NodeList",
}
"""scontrol and the job completion log both use these names for sacct's columns."""
REMEMBERED_RESIZES = 50_000
_MAX_CLOCK_CHANGE_SECONDS = 7200
_NO_HOSTS = ("None assigned", "none assigned", "NONE ASSIGNED")
_TIMES_DISAGREE = UsageRecord(flags=["times-disagree"]).SerializeToString()


class RecordBuilder:
    def __init__(self, columns: Sequence[str], options: ReadOptions) -> None:
        def column_getter(*wanted: str) -> Callable[[list[str]], tuple[str, ...]]:
            # "a/b" means column a, or else b. An absent column gets the empty text that `read` appends.
            present = ([name for name in choices.split("/") if name in columns] for choices in wanted)
            return itemgetter(*(columns.index(names[0]) if names else -1 for names in present))

        self._options = options
        self._time_parser = TimeParser(options.timezone)
        self._last_id = ""
        self._has_end = "end" in columns
        self._has_raw_id = "jobidraw" in columns
        self._ends_with_submit = columns[-1] == "submit" and not FREE_TEXT.isdisjoint(columns)
        self._always_guessed = 0 if "jobid" in columns else GUESSED_JOB_ID
        self._resizes: dict[tuple[str, str, int], frozenset[int]] = {}
        """For rows without Submit, this maps a job's cluster, id and start to the times of its resizes."""
        self._shows_allocation = "alloctres" in columns or "nodelist" in columns
        self._job_texts = column_getter(
            *("jobid/jobidraw", "jobidraw/jobid", "submit", "start", "end", "elapsedraw/elapsed"),
            *("suspended", "nodelist", "jobname"),
        )
        self.has_measurements = any(
            name in columns for choices in measurements.COLUMNS for name in choices.split("/")
        )
        self._use_texts = column_getter(*measurements.STEP_COLUMNS)
        self._owner_texts = column_getter("cluster", "user", "group", "account", "partition", "qos")
        self._allocation_texts = column_getter(
            *("alloctres", "alloccpus/ncpus", "nnodes/allocnodes", "allocgres"),
            *("reqtres", "reqcpus", "reqgres", "exclusive"),
        )
        self._outcome_texts = column_getter(
            "state", "exitcode", "timelimitraw/timelimit", "reservation", "wckey", "constraints"
        )
        self._cpu_time_text = column_getter("cputimeraw/cputime")
        self._owners = part_cache(partial(owner_part, options))
        self._allocations = part_cache(partial(allocation_part, "allocgres" in columns))
        self._outcomes = part_cache(outcome_part)

    def read(self, row: list[str]) -> UsageRecord | NotARun:
        """Builds the record of one row, or raises ValueError. It appends an empty text to the row."""
        reading = self.read_packed(row)
        return unpack(reading.shape, reading.row) if isinstance(reading, PackedRecord) else reading

    def read_packed(self, row: list[str]) -> PackedRecord | UsageRecord | NotARun:
        """Does what `read` does, but builds no message for a job that has finished."""
        row.append("")
        job_id, raw_id, submit_text, start_text, end_text, elapsed, suspended, hosts, name = self._job_texts(
            row
        )
        guessed = self._always_guessed
        if not (job_id == raw_id and raw_id.isdigit() and raw_id.isascii() and len(raw_id) < 11):
            job_id, raw_id = job_id.strip(), raw_id.strip()
            has_raw_id = self._has_raw_id and raw_id
            guessed |= 0 if job_id else GUESSED_JOB_ID
            job_id, raw_id = job_id or raw_id, raw_id or job_id
            for text in (job_id, raw_id):
                if not JOB_ID.fullmatch(text):
                    raise ValueError(f"{excerpt(text)} is not a job id")
            if "." in job_id and "." in raw_id:
                # sacct names no user for a step, and prints it after its job.
                if self._owner_texts(row)[1].strip() and raw_id.partition(".")[0] != self._last_id:
                    raise ValueError(
                        f"{excerpt(job_id)} reads as a step, but has a user and follows no such job"
                    )
                if self.has_measurements:
                    return measurements.measured_step(raw_id.partition(".")[0], self._use_texts(row))
                return STEP
            if not has_raw_id and not raw_id.isdigit():
                guessed |= GUESSED_RAW_ID
        self._last_id = raw_id
        state, outcome, time_limit = self._outcomes[self._outcome_texts(row)]
        allocation, allocation_guessed, has_alloc_tres, cpus, is_approximate, energy = self._allocations[
            self._allocation_texts(row)
        ]
        wall = int(elapsed) if elapsed.isdecimal() else seconds(elapsed)
        if wall is None and cpus and (cpu_time := self._cpu_seconds(row)) is not None:
            wall = None if cpu_time % cpus else cpu_time // cpus
        hosts = hosts.strip()

        submit, start, end, times_guessed = self._time_parser.parse_quickly(
            submit_text or start_text, start_text, end_text
        ) or self._parse_times(submit_text, start_text, end_text, wall, suspended)
        if state == "REVOKED":
            return REVOKED
        if not start or not has_alloc_tres:
            if not start and wall:
                raise ValueError("the job has an elapsed time but no Start")
            lacks_hosts = not hosts and (self._shows_allocation or state == "CANCELLED")
            if not start or state == "PENDING" or (lacks_hosts and not wall and end in (0, start)):
                return NEVER_STARTED
        if hosts in _NO_HOSTS:
            return NEVER_STARTED

        finished = state not in RUNNING_STATES  # sacct -T gives a running job the window's end as its End.
        times_disagree, has_end = False, bool(end)
        if not end:
            if wall is None:
                raise ValueError("the job has neither an End nor an elapsed time")
            end = start + wall + (seconds(suspended) or 0)
            finished = finished and not self._has_end
            guessed |= GUESSED_RUN_TIMES * finished
        elif wall is None:
            paused = seconds(suspended)
            wall = end - start - (paused or 0)
            guessed |= GUESSED_ELAPSED * (paused is None)
        elif wall > end - start:
            if not wall:
                # sacct -T moves Start up to the window and End down to it, even past one another.
                return OUTSIDE_WINDOW
            if wall > end - start + _MAX_CLOCK_CHANGE_SECONDS:
                raise ValueError(f"{wall} s elapsed, but End is {end - start} s after Start")
            # The times were read in the wrong zone across a clock change. Slurm's Elapsed is still right.
            times_disagree = wall >= end - start + 60 or not times_guessed & GUESSED_SUBMIT_TIME
            end = start + wall
            guessed |= GUESSED_RUN_TIMES
        if not 0 <= wall <= end - start <= MAX_SECONDS:
            raise ValueError(f"the job cannot have run for {wall} s of the {end - start} s from Start to End")
        if is_approximate:
            allocation, allocation_guessed = self._refined_allocation(row, wall, hosts)
        if not submit or not submit_text:
            if self._ends_with_submit and not submit_text.strip():
                raise ValueError("the row stops before its Submit, so a name or comment may have broken it")
            submit = self._submit_from_start((self._owner_texts(row)[0], raw_id, start), end, state)
            guessed |= GUESSED_SUBMIT_TIME
        if submit > start:
            # The row after a resize keeps the first Start and the whole Elapsed; its Submit is the resize.
            if submit > end + _MAX_CLOCK_CHANGE_SECONDS:
                raise ValueError("the job ended before it was submitted")
            wall = max(0, wall - (submit - start))
            start = min(submit, end)
            guessed |= GUESSED_RUN_TIMES if times_guessed & GUESSED_SUBMIT_HOUR else 0
        if times_guessed & GUESSED_SUBMIT_TIME:
            submit, times_guessed = start, times_guessed & ~GUESSED_SUBMIT_HOUR

        owner, owner_guessed = self._owners[self._owner_texts(row)]
        guessed |= owner_guessed | allocation_guessed | times_guessed
        shape = owner + allocation + outcome + guesses_part(guessed)
        if times_disagree:
            shape += _TIMES_DISAGREE
        own_values = Row(raw_id, job_id, submit, end, start, end, wall, hosts, name, time_limit)
        if finished:  # Until then, Slurm has measured only the steps that have ended.
            if energy or self.has_measurements:
                use = measurements.read_job_use(self._use_texts(row), energy)
                return measurements.with_use(PackedRecord(shape, own_values), use)
            return PackedRecord(shape, own_values)
        record = unpack(shape, own_values)
        record.finished, record.cut_to_window = False, has_end
        return record

    def identify(self, row: list[str]) -> tuple[str, str, int]:
        """Returns what can be read of the cluster, local id and submit time of a rejected row."""
        row = [*row, ""]
        raw_id, submit_text, start_text = self._job_texts(row)[1:4]
        submit = 0
        with suppress(ValueError):
            parse = self._time_parser.parse
            submit = min(parse(submit_text).candidates or parse(start_text).candidates or [0])
        cluster = cluster_name_for(self._options, self._owner_texts(row)[0])
        return cluster, raw_id if JOB_ID.fullmatch(raw_id) else "", submit

    def _parse_times(
        self, submit_text: str, start_text: str, end_text: str, wall: int | None, suspended: str
    ) -> tuple[int, int, int, int]:
        """Returns the submit, start and end times (0 if none) and their guess bits, for any time format."""
        submits, starts, ends = map(self._time_parser.parse, (submit_text, start_text, end_text))
        guessed = submits.guessed | starts.guessed | ends.guessed
        # Submit is part of the identity, so every row of a job must agree on it. No other time
        # can rule out its first meaning, so that is the one taken.
        submit = min(submits.candidates, default=0)
        if not starts.candidates:
            return submit, 0, 0, guessed
        length = None if wall is None else wall + (seconds(suspended) or 0)
        start, end, unsure = choose_start_and_end(submit, starts.candidates, ends.candidates, length)
        guessed |= GUESSED_RUN_TIMES * unsure | GUESSED_SUBMIT_HOUR * (len(submits.candidates) > 1)
        return submit, start, end, guessed

    def _submit_from_start(self, job: tuple[str, str, int], end: int, state: str) -> int:
        """Returns a stand-in for a missing Submit: the job's Start, or the time of its latest resize."""
        resizes = self._resizes.get(job, frozenset())
        if state == "RESIZING":
            if len(self._resizes) >= REMEMBERED_RESIZES:
                del self._resizes[next(iter(self._resizes))]
            self._resizes[job] = resizes | {end}
            end -= 1  # Exports may be concatenated, and this row must not follow itself.
        return max((time for time in resizes if time <= end), default=job[2]) if resizes else job[2]

    def _cpu_seconds(self, row: list[str]) -> int | None:
        with suppress(ValueError):
            return seconds(str(self._cpu_time_text(row)))
        return None

    def _refined_allocation(self, row: list[str], wall: int, hosts: str) -> tuple[bytes, int]:
        """Corrects rounded or missing CPU and node counts from CPUTime and NodeList."""
        tres, cpus, nodes, *other_texts = texts = self._allocation_texts(row)
        approximate = self._allocations[texts]
        if not approximate.cpus:
            raise ValueError("the job ran, but the row does not say on how many CPUs")
        cpu_time, expected = self._cpu_seconds(row), approximate.cpus * wall
        if wall and cpu_time and abs(cpu_time - expected) * 100 <= expected:
            cpus = str((cpu_time + wall // 2) // wall)
        if hosts and not (nodes.isdecimal() and int(nodes)):
            nodes = str(values.host_count(hosts))
        return self._allocations[(tres, cpus, nodes, *other_texts)][:2]


class NamedFieldReader:
    """Builds records for the formats that give each job's values by name, such as JSON and scontrol."""

    def __init__(self, columns: Sequence[str], content_format: str, options: ReadOptions) -> None:
        self._columns, self._format, self._options = columns, content_format, options
        self._builder = RecordBuilder(columns, options)

    def read(self, job: Mapping[str, str], content: str, place: str) -> Reading:
        try:
            reading = self._builder.read([job.get(name, "") for name in self._columns])
        except ValueError as error:
            return self.reject(job, content, place, str(error))
        if isinstance(reading, UsageRecord) and not reading.finished:
            runaway.cap_if_overdue(reading)
        return reading

    def reject(self, job: Mapping[str, str], content: str, place: str, reason: str) -> Reject:
        reject = make_reject(content, self._format, place, reason, self._options)
        row = [job.get(name, "") for name in self._columns]
        reject.cluster, reject.local_id, reject.submit_time = self._builder.identify(row)
        return reject


def display_job_id(raw_id: str, pairs: Mapping[str, str]) -> str:
    """Returns the JobID that sacct would print, given the fields of scontrol or the completion log."""
    if "ArrayJobId" in pairs and pairs.get("ArrayTaskId", "").isdecimal():
        return f"{pairs['ArrayJobId']}_{pairs['ArrayTaskId']}"
    for prefix in ("Het", "Pack"):  # Before 20.02, heterogeneous jobs were called packs.
        if f"{prefix}JobId" in pairs and f"{prefix}JobOffset" in pairs:
            return f"{pairs[f'{prefix}JobId']}+{pairs[f'{prefix}JobOffset']}"
    return raw_id
