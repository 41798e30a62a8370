"""Reads Slurm's job completion log (JobCompType=jobcomp/filetxt), which has a line for each run that ends."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from gridtally_probe.reading import Reading, ReadOptions, add_guesses
from gridtally_probe.slurm.lines import MAX_LINE_LENGTH, UnterminatedLine
from gridtally_probe.slurm.records import (
    CONTROLLER_KEY_BY_COLUMN,
    KEY_VALUE_PAIR,
    NEVER_STARTED,
    REMEMBERED_RESIZES,
    NamedFieldReader,
    display_job_id,
)
from gridtally_probe.wire.usage_pb2 import GUESS_RUN_TIMES, GUESS_SIZE, Reject, UsageRecord

FORMAT = "jobcomp"

_KEY_BY_COLUMN = CONTROLLER_KEY_BY_COLUMN | {
    "cluster": "Cluster",
    "timelimitraw": "TimeLimit",
    "nnodes": "NodeCnt",
    "alloccpus": "ProcCnt",
    "reqtres": "Tres",
    "reqgres": "Gres",
    "reservation": "ReservationName",
    "wckey": "WcKey",
}
_COLUMNS = (*_KEY_BY_COLUMN, "jobid", "jobidraw", "jobname", "user", "group")
_NEXT_JOB = re.compile(r"(?=JobId=\d+ UserId=)")
# Users choose the job's name and directory, so these patterns find the trusted text around them.
_BEFORE_NAME = re.compile(r"JobId=(\d+) UserId=([^(\n]*)\(\d+\) GroupId=([^(\n]*)\(\d+\) Name=")
_BETWEEN_NAME_AND_DIRECTORY = re.compile(r" JobState=\w+ (?:\w+=\S* ){0,9}?ProcCnt=\d+(?= )")
_AFTER_DIRECTORY = re.compile(r" (?:ReservationName|Tres|Gres|Account)=")

log = logging.getLogger(__name__)


def find_start(first_lines: list[str]) -> int | None:
    return next((index for index, line in enumerate(first_lines) if _NEXT_JOB.match(line.lstrip())), None)


def read(lines: Iterable[str], name: str, options: ReadOptions) -> Iterator[Reading]:
    log.warning(
        "%s is a job completion log. It shows the GPUs and memory that jobs asked for, and no suspensions. "
        "A later import from sacct corrects these.",
        name,
    )
    return read_jobs(lines, name, options)


def read_jobs(lines: Iterable[str], name: str, options: ReadOptions) -> Iterator[Reading]:
    reader = NamedFieldReader(_COLUMNS, FORMAT, options)
    resizes: dict[tuple[str, ...], str] = {}
    for number, text in _split_jobs(lines):
        row: dict[str, str] = {}
        try:
            _fill_row(text, row)
        except ValueError as error:
            reading: Reading = reader.reject(row, text.removesuffix("\n"), f"{name}:{number}", str(error))
        else:
            start_is_known = _follow_resizes(row, resizes)
            has_nodes = row["nodelist"]
            reading = (
                reader.read(row, text.removesuffix("\n"), f"{name}:{number}") if has_nodes else NEVER_STARTED
            )
            if isinstance(reading, UsageRecord):
                _mark_unknown_values(reading, start_is_known)
        if isinstance(reading, Reject) and not text.endswith("\n"):
            reading.context["unended"] = "yes"
        yield reading


def _split_jobs(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yields each job's line number and text.

    A name can hold a line break, and Slurm 22.05 truncates a long line so that the next job starts within it.
    """
    first_line_number, job = 1, ""
    for number, line in enumerate(chain(lines, ["JobId=0 UserId="]), 1):
        continuation, *new_jobs = _NEXT_JOB.split(line if isinstance(line, UnterminatedLine) else line + "\n")
        if continuation.strip() and (
            not job or (_BETWEEN_NAME_AND_DIRECTORY.search(job) and " ExitCode=" in job[-80:])
        ):
            new_jobs.insert(0, continuation)  # It follows a whole job, so it is a damaged one.
        elif len(job) <= MAX_LINE_LENGTH and job:
            job += continuation
        for text in new_jobs:
            if job:
                yield first_line_number, job
            first_line_number, job = number, text


def _fill_row(text: str, row: dict[str, str]) -> None:
    """Fills the row with what `sacct -P` would print."""
    if len(text) > MAX_LINE_LENGTH:
        raise ValueError(f"the job is longer than {MAX_LINE_LENGTH} characters")
    if not (before_name := _BEFORE_NAME.match(text)):
        raise ValueError("the job does not start with JobId=, UserId=, GroupId= and Name=")
    row.update(jobidraw=before_name[1], user=before_name[2], group=before_name[3])
    middles = list(_BETWEEN_NAME_AND_DIRECTORY.finditer(text, before_name.end()))
    if len(middles) != 1:
        raise ValueError("the job is cut short or damaged, or its name or directory imitates another job")
    middle = middles[0]
    after_directory = _AFTER_DIRECTORY.search(text, middle.end())
    pair_list = KEY_VALUE_PAIR.findall(
        middle[0] + (text[after_directory.start() :] if after_directory else "")
    )
    pairs = dict(pair_list)
    if len(pairs) < len(pair_list):
        raise ValueError("the job states a value twice, so its directory or WcKey may imitate one")
    # The lines of old versions end with the directory.
    is_old_version = not after_directory and text.endswith("\n") and text.count("=", middle.end()) <= 1
    if not is_old_version and "ExitCode" not in pairs:
        raise ValueError("the job is cut short")
    for key in ("StartTime", "EndTime", "NodeList", *(() if is_old_version else ("Account",))):
        if key not in pairs:
            raise ValueError(f"the job has no {key}")
    row.update((column, pairs.get(key, "").replace("(null)", "")) for column, key in _KEY_BY_COLUMN.items())
    row.update(jobid=display_job_id(before_name[1], pairs), jobname=text[before_name.end() : middle.start()])
    if row["cluster"] == "unknown":
        row["cluster"] = ""
    if row["state"] == "PENDING":  # The job is back in the queue by the time that its run is logged.
        row["state"] = "REQUEUED"


def _follow_resizes(row: dict[str, str], resizes: dict[tuple[str, ...], str]) -> bool:
    """Gives a run that follows a resize the time of that resize as its Submit, as sacct does.

    Returns whether the run's start is known. In a RESIZING line, both start and end are the time of the
    resize.
    """
    job = row["cluster"], row["jobidraw"], row["submit"]
    earlier_resize = resizes.pop(job, None)
    if row["state"] == "RESIZING":
        if len(resizes) >= REMEMBERED_RESIZES:
            del resizes[next(iter(resizes))]
        resizes[job] = row["end"]
        if earlier_resize in (None, row["end"]):
            return row["start"] != row["end"]
    if earlier_resize:
        row["submit"] = row["start"] = earlier_resize
    return True


def _mark_unknown_values(record: UsageRecord, start_is_known: bool) -> None:
    if "," in record.partition:  # Slurm 22.05 logs every partition that the job asked for.
        record.partition = ""
        record.flags.append("partition-unknown")
    if record.requested.memory_mib:
        record.attempts[0].allocated.memory_mib = record.requested.memory_mib
        add_guesses(record, [GUESS_SIZE])
    if not start_is_known:
        add_guesses(record, [GUESS_RUN_TIMES])
        record.flags.append("start-unknown")
