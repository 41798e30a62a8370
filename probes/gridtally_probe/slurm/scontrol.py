"""Reads the output of `scontrol show job`, with or without -d and -o."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from gridtally_probe.hostlists import expand_hosts_uncached, fold_hosts
from gridtally_probe.reading import NotARun, Reading, ReadOptions
from gridtally_probe.slurm import values
from gridtally_probe.slurm.lines import MAX_LINE_LENGTH
from gridtally_probe.slurm.node_shares import NODE_DETAIL, add_node_shares
from gridtally_probe.slurm.records import (
    CONTROLLER_KEY_BY_COLUMN,
    KEY_VALUE_PAIR,
    NEVER_STARTED,
    NamedFieldReader,
    display_job_id,
)
from gridtally_probe.wire.usage_pb2 import UsageRecord

FORMAT = "scontrol"
TIMES_RESET = NotARun("requeued, and the controller has reset its times")

_KEY_BY_COLUMN = CONTROLLER_KEY_BY_COLUMN | {
    "elapsed": "RunTime",
    "timelimit": "TimeLimit",
    "alloctres": "AllocTRES",
    "reqtres": "ReqTRES",
    "reservation": "Reservation",
    "constraints": "Features",
}
_COLUMNS = (*_KEY_BY_COLUMN, "jobid", "jobidraw", "jobname", "user", "group")
_REQUIRED_KEYS = (
    "Account",
    "Partition",
    "JobState",
    "SubmitTime",
    "StartTime",
    "EndTime",
    "RunTime",
    "NodeList",
)
_BEFORE_NAME = re.compile(r"^ *JobId=(\d+) ((?:\w+=\S* ){0,9}?)(?:Job)?Name=", re.MULTILINE)
_OWNER = re.compile(r"\sUserId=([^\s(]*)\(\d+\) GroupId=([^\s(]*)\(\d+\)")
_AFTER_NAME = re.compile(r"(?:\sSLUID=\w+(?:\s+HetJobIdSet=[\d,-]+)?|\sHetJobIdSet=[\d,-]+)\s*\Z")
_JOB_KEY = re.compile(r"\b(JobId|JobState|SubmitTime|RunTime)=")
_FREE_TEXT = re.compile(r"\s(?:Command|WorkDir|Comment|AdminComment)=")


def find_start(first_lines: list[str]) -> int | None:
    starts = ((index, _BEFORE_NAME.match(line)) for index, line in enumerate(first_lines))
    return next((index for index, start in starts if start and "UserId=" not in start[2]), None)


def read(lines: Iterable[str], name: str, options: ReadOptions) -> Iterator[Reading]:
    reader = NamedFieldReader(_COLUMNS, FORMAT, options)
    for number, text in _split_jobs(lines):
        job: dict[str, str] = {}
        try:
            not_a_run = _fill_row(text, job)
        except ValueError as error:
            yield reader.reject(job, text, f"{name}:{number}", str(error))
        else:
            reading = not_a_run or reader.read(job, text, f"{name}:{number}")
            if isinstance(reading, UsageRecord) and reading.attempts[0].allocated.nodes > 1:
                add_node_shares(reading.attempts[0], text)
            yield reading


def _split_jobs(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yields each job's line number and text. A job starts at JobId= or after an empty line."""
    first_line_number, size = 1, 0
    block: list[str] = []
    after_empty_line = False
    for number, line in enumerate(chain(lines, ["JobId="]), 1):
        if line.lstrip().startswith("JobId=") or (after_empty_line and line[:1].strip()):
            if _JOB_KEY.search(text := "\n".join(block)):
                yield first_line_number, text
            first_line_number, size, block = number, 0, []
        after_empty_line = not line
        if size <= MAX_LINE_LENGTH:
            block.append(line)
            size += len(line) + 1


def _fill_row(text: str, row: dict[str, str]) -> NotARun | None:
    """Fills the row with what `sacct -P` would print."""
    before_name, owners = _BEFORE_NAME.match(text), list(_OWNER.finditer(text))
    if len(text) > MAX_LINE_LENGTH:
        raise ValueError(f"the job is longer than {MAX_LINE_LENGTH} characters")
    if not before_name:
        raise ValueError("the job does not start with JobId= and JobName=")
    row["jobid"] = row["jobidraw"] = before_name[1]
    if len(owners) != 1 or text.count(" JobState=") > 1:
        raise ValueError("the job is cut short, or its name or comment imitates another job")
    owner = owners[0]
    # Users write the name before this part, and the command and comments after it.
    body, *free_text = _FREE_TEXT.split(text[owner.end() :], maxsplit=1)
    pairs = dict(reversed(KEY_VALUE_PAIR.findall(before_name[2] + body)))
    pairs.setdefault("AllocTRES", pairs.get("TRES", ""))
    row.update(
        (column, pairs[key]) for column, key in _KEY_BY_COLUMN.items() if pairs.get(key, "(null)") != "(null)"
    )
    name = _AFTER_NAME.sub("", text[before_name.end() : owner.start()])
    row.update(user=owner[1], group=owner[2], jobname=name.rstrip())
    # The database starts a new row at a resize, with that time as its Submit.
    row["submit"] = pairs.get("ResizeTime", row.get("submit", ""))
    if missing_keys := [key for key in _REQUIRED_KEYS if key not in pairs]:
        raise ValueError(f"the job has no {missing_keys[0]}")
    if not free_text and body.rstrip().endswith(pairs["AllocTRES"]):
        raise ValueError("the job is cut short")
    row["jobid"] = display_job_id(before_name[1], pairs)
    state = values.state(pairs["JobState"])
    if state == "COMPLETING":  # NodeList has only the nodes that are still cleaning up.
        host_list = ",".join(detail[0] for detail in NODE_DETAIL.findall(body))
        row["nodelist"] = fold_hosts(expand_hosts_uncached(host_list))
    elif state == "PENDING" or not row.get("nodelist"):
        return NEVER_STARTED
    if state in values.RUNNING_STATES:
        row["end"] = ""  # It is when the time limit will be reached.
    elif not values.duration(pairs["RunTime"]) and pairs["StartTime"] != pairs["EndTime"]:
        return TIMES_RESET
    return None
