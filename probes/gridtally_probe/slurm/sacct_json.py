"""Reads `sacct --json` and slurmrestd's /slurmdb/.../jobs, from Slurm 21.08 to 25.11."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gridtally_probe.errors import InputError
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.slurm import columns, measurements, values
from gridtally_probe.slurm.records import NamedFieldReader
from gridtally_probe.wire.usage_pb2 import UsageRecord

FORMAT = "sacct-json"

_PATH_BY_COLUMN = {
    "jobidraw": "job_id",
    "cluster": "cluster",
    "user": "user",
    "group": "group",
    "account": "account",
    "partition": "partition",
    "qos": "qos",
    "jobname": "name",
    "nodelist": "nodes",
    "nnodes": "allocation_nodes",
    "reqcpus": "required/CPUs",
    "submit": "time/submission",
    "start": "time/start",
    "end": "time/end",
    "elapsedraw": "time/elapsed",
    "suspended": "time/suspended",
    "timelimitraw": "time/limit",
    "reservation": "reservation/name",
    "wckey": "wckey/wckey",
    "constraints": "constraints",
    "exclusive": "exclusive",
}
_COLUMNS = (*_PATH_BY_COLUMN, "jobid", "state", "exitcode", "alloctres", "reqtres")
_NO_VALUE = (0xFFFFFFFE, 0xFFFFFFFF, 2**64 - 2, 2**64 - 1)
_STATES = frozenset({*values.END_STATES.values(), *values.RUNNING_STATES, "PENDING"})
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_JOB_KEY = re.compile(r'"(job_id|allocation_nodes|accrue_time)"\s*:')
_QUEUE_KEY = re.compile(r'"(job_state|accrue_time)"\s*:')


def find_start(first_lines: list[str], head: str) -> int | None:
    """Returns the index of the line where Slurm's JSON begins, or None if `head` holds none."""
    if not (_JOB_LIST.search(head) or _JOB_KEY.search(head) or '"Slurm' in head):
        return None
    starts = (index for index, line in enumerate(first_lines) if line.lstrip().startswith(("[", "{")))
    return next(
        (index for index in starts if _JSON_START.match("".join(first_lines[index : index + 9]))), None
    )


def read(head: str, chunks: Iterator[str], name: str, options: ReadOptions) -> Iterator[Reading]:
    """Reads a JSON file. `chunks` is the whole file, including `head`."""
    if _QUEUE_KEY.search(head):
        raise InputError(
            f"{name}: this is the controller's queue, which forgets jobs that end. {columns.EXPORT_ADVICE}"
        )
    job_list = _JOB_LIST.search(head)
    if not job_list and not _JOB_KEY.search(head):
        raise InputError(f"{name}: this JSON from Slurm has no list of jobs. {columns.EXPORT_ADVICE}")
    return read_jobs(chunks, name, options, bare=not job_list)


def read_jobs(chunks: Iterator[str], name: str, options: ReadOptions, *, bare: bool) -> Iterator[Reading]:
    reader = NamedFieldReader(_COLUMNS, FORMAT, options)
    for item in _JobStream(chunks, name).items(bare):
        place = f"{name}:{item.line}"
        job: dict[str, str] = {}
        try:
            if item.fault or not isinstance(item.value, dict):
                raise ValueError(item.fault or "this is not a job")
            _fill_row(item.value, job)
        except ValueError as error:
            yield reader.reject(job, item.text, place, str(error))
        else:
            reading = reader.read(job, item.text, place)
            if isinstance(reading, UsageRecord) and reading.finished:
                steps = item.value.get("steps")
                uses = [_use(step) for step in steps] if isinstance(steps, list) else []
                reading = measurements.record_with_use(reading, _use(item.value), uses)
            yield reading


def _fill_row(job: dict[str, Any], row: dict[str, str]) -> None:
    """Fills the row with what `sacct -P` would print."""
    row.update((column, _text(job, path)) for column, path in _PATH_BY_COLUMN.items())
    for path in ("account", "user", "nodes", "time/start", "time/end", "time/elapsed", "tres/allocated"):
        parent, _, key = path.rpartition("/")
        parent_object = _get(job, parent) if parent else job
        if not isinstance(parent_object, dict) or key not in parent_object:
            raise ValueError(f"the job has no {path}")
    row["user"] = row["user"] or _text(job, "association/user")
    if not isinstance(_get(job, "reservation/name"), str):  # Up to 22.05 it is a meaningless number.
        row["reservation"] = ""
    row["jobid"] = row["jobidraw"]
    if _number(job, "array/job_id") and (task := _text(job, "array/task_id")):
        row["jobid"] = f"{_number(job, 'array/job_id')}_{task}"
    elif _number(job, "het/job_id"):
        row["jobid"] = f"{_number(job, 'het/job_id')}+{_number(job, 'het/job_offset')}"
    row["state"] = _state(_get(job, "state/current"))
    signal = _number(job, "exit_code/signal/id") or _number(job, "exit_code/signal/signal_id")
    row["exitcode"] = f"{_number(job, 'exit_code/return_code')}:{signal}"
    row["alloctres"], row["reqtres"] = _tres(_get(job, "tres/allocated")), _tres(_get(job, "tres/requested"))
    # 21.08 prints the eligible time in place of the start.
    start, end = _number(job, "time/start"), _number(job, "time/end")
    if end and start and start == _number(job, "time/eligible"):
        row["start"] = str(end - _number(job, "time/elapsed") - _number(job, "time/suspended"))


def _get(value: object, path: str) -> object:
    for key in path.split("/"):
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, dict) and "number" in value:  # From 23.02: {"set", "infinite", "number"}.
        value = value["number"] if value.get("set", True) and not value.get("infinite") else None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value in _NO_VALUE else value


def _text(job: object, path: str) -> str:
    value = _get(job, path)
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # lone surrogates
    if isinstance(value, list) and all(isinstance(word, str) and word.isascii() for word in value):
        return ",".join(value)
    if value is None or type(value) is int:
        return "" if value is None else str(value)
    raise ValueError(f"{path} is neither a text nor a whole number")


def _number(job: object, path: str) -> int:
    value = _get(job, path)
    return value if type(value) is int and 0 <= value < 2**48 else 0


def _state(current: object) -> str:
    """Returns the state that `sacct -P` would print. From 23.11 the JSON lists flags, which override it."""
    words = [str(word) for word in current] if isinstance(current, list) else [str(current or "")]
    flags = [word for word in words if word in ("REVOKED", "REQUEUED", "RESIZING")]
    return (flags or [word for word in words if word in _STATES] or words or [""])[0]


def _tres(items: object) -> str:
    if not isinstance(items, list | None):
        raise ValueError("tres does not hold lists")
    names = []
    for item in items or ():
        kind, name, amount = _text(item, "type"), _text(item, "name"), _text(item, "count")
        if not kind:
            raise ValueError("a resource in tres has no type")
        names.append(f"{kind}/{name}={amount}" if name else f"{kind}={amount}")
    return ",".join(names)


def _use(part: object) -> measurements.Use:
    """Reads what a job or a step used. The JSON calls a step's TRESUsageInTot "requested"."""
    items = _get(part, "tres/requested/total")
    used = {
        str(_get(item, "name") or _get(item, "type")): _number(item, "count")
        for item in (items if isinstance(items, list) else ())
        if _get(item, "count") is not None
    }
    cpu = _number(part, "time/total/seconds") * 1000 + _number(part, "time/total/microseconds") // 1000
    seconds, memory = _number(part, "time/elapsed"), used.get("mem", 0)
    return measurements.Use(
        cpu if cpu or memory else None,
        used["gpuutil"] * seconds * 10 if "gpuutil" in used else None,
        memory,
        _number(part, "statistics/energy/consumed"),
        (_number(part, "nodes/count") or 1) * seconds,
    )


MAX_JOB_LENGTH = 1 << 26
"""A job with its steps may have at most this many characters."""

_JOB_LIST = re.compile(r'"jobs"\s{0,99}:\s{0,99}\[')
# Slurm starts every job with its account. No name can imitate that, as quotes in it are escaped.
_NEXT_JOB = re.compile(r'[^:\s](?=\s{0,99}\{\s{0,99}"account"\s{0,99}:)')
_ERRORS = re.compile(r'"errors"\s{0,99}:\s{0,99}\[\s{0,99}\{')
_JOBS_OR_ERRORS = re.compile(f"{_JOB_LIST.pattern}|{_NEXT_JOB.pattern}|(?P<errors>{_ERRORS.pattern})")
_SEPARATOR = re.compile(r"[\s,]*")
_MARGIN = 400
_DECODER = json.JSONDecoder(strict=False)


class _JsonJob(NamedTuple):
    line: int
    text: str
    value: object = None
    fault: str = ""


class _JobStream:
    """Takes jobs one by one from a JSON document of any size, and continues after a damaged one."""

    def __init__(self, chunks: Iterator[str], name: str) -> None:
        self._chunks, self._name = chunks, name
        self._text = ""
        self._position = 0
        self._line = 1

    def items(self, bare: bool) -> Iterator[_JsonJob]:
        """Yields each job. `bare` means that there is no "jobs" list around them, as after `jq .jobs[]`."""
        in_list = False
        while bare or in_list or self._find_list():
            in_list = not bare
            next_character = self._peek()
            if not next_character:
                if in_list:
                    yield _JsonJob(
                        self._line, "", fault="the file ends within its list of jobs: it is cut short"
                    )
                return
            if next_character == "]" or (bare and next_character == "["):
                self._take(self._position + 1)
                in_list = False
                continue
            item = self._item()
            yield item
            if item.fault and not self._peek():
                return

    def _item(self) -> _JsonJob:
        line = self._line
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
                return _JsonJob(line, self._take(end), value)
            except json.JSONDecodeError as error:
                fault = f"not valid JSON: {error.msg}"
            except (ValueError, RecursionError):
                fault = "the JSON is nested too deeply, or has too long a number"
            if next_job := _NEXT_JOB.search(self._text, self._position):
                return _JsonJob(line, self._take(next_job.end()), fault=fault)
            if len(self._text) - self._position > MAX_JOB_LENGTH:
                return _JsonJob(
                    line, self._take(len(self._text)), fault=f"longer than {MAX_JOB_LENGTH} characters"
                )
            if not self._fill():
                return _JsonJob(line, self._take(len(self._text)), fault=f"{fault}. Is the file cut short?")

    def _find_list(self) -> bool:
        while not (match := _JOBS_OR_ERRORS.search(self._text, self._position)):
            self._take(max(self._position, len(self._text) - _MARGIN))
            if not self._fill():
                return False
        self._take(match.end())
        if match["errors"]:
            self._fill()
            error_text = " ".join(
                self._text[self._position : self._position + _MARGIN].partition("}")[0].split()
            )
            raise InputError(
                f"{self._name}:{self._line}: Slurm reports an error, so jobs may be missing: {error_text}"
            )
        return True

    def _peek(self) -> str:
        while True:
            if separator := _SEPARATOR.match(self._text, self._position):
                self._take(separator.end())
            if self._position < len(self._text) or not self._fill():
                return self._text[self._position : self._position + 1]

    def _take(self, end: int) -> str:
        taken, self._position = self._text[self._position : end], end
        self._line += taken.count("\n")
        return taken

    def _fill(self) -> bool:
        """Doubles the buffered text, so that parsing a large job is retried only a few times."""
        parts = [self._text[self._position :]]
        wanted = len(parts[0])
        for chunk in self._chunks:
            parts.append(chunk)
            if (wanted := wanted - len(chunk)) < 0:
                break
        self._text, self._position = "".join(parts), 0
        return len(parts) > 1
