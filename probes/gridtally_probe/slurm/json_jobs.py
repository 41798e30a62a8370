"""`sacct --json` and slurmrestd's /slurmdb/.../jobs, from Slurm 21.08 to 25.11."""

import re
from collections.abc import Iterator
from typing import Any

from gridtally_probe.errors import InputError
from gridtally_probe.reading import Reading, ReadOptions
from gridtally_probe.slurm import columns, values
from gridtally_probe.slurm.json_stream import JOBS, JobStream
from gridtally_probe.slurm.records import NamedFieldReader

FORMAT = "sacct-json"

_TEXTS = {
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
_COLUMNS = (*_TEXTS, "jobid", "state", "exitcode", "alloctres", "reqtres", "totalcpu")
_NO_VALUE = (0xFFFFFFFE, 0xFFFFFFFF, 2**64 - 2, 2**64 - 1)
_STATES = frozenset({*values.END_STATES.values(), *values.RUNNING_STATES, "PENDING"})
_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"')
_OF_A_JOB = re.compile(r'"(job_id|allocation_nodes|accrue_time)"\s*:')
_OF_THE_QUEUE = re.compile(r'"(job_state|accrue_time)"\s*:')


def opening(top: list[str], head: str) -> int | None:
    """`top` has the first lines of `head`."""
    if not (JOBS.search(head) or _OF_A_JOB.search(head) or '"Slurm' in head):
        return None
    starts = (at for at, line in enumerate(top) if line.lstrip().startswith(("[", "{")))
    return next((at for at in starts if _OPENING.match("".join(top[at : at + 9]))), None)


def read(head: str, chunks: Iterator[str], name: str, options: ReadOptions) -> Iterator[Reading]:
    """`chunks` include the head."""
    if _OF_THE_QUEUE.search(head):
        raise InputError(
            f"{name}: this is the controller's queue, which forgets jobs that end. {columns.EXPORT_ADVICE}"
        )
    listed = JOBS.search(head)
    if not listed and not _OF_A_JOB.search(head):
        raise InputError(f"{name}: this JSON from Slurm has no list of jobs. {columns.EXPORT_ADVICE}")
    return readings(chunks, name, options, bare=not listed)


def readings(chunks: Iterator[str], name: str, options: ReadOptions, *, bare: bool) -> Iterator[Reading]:
    rows = NamedFieldReader(_COLUMNS, FORMAT, options)
    for item in JobStream(chunks, name).items(bare):
        place = f"{name}:{item.line}"
        job: dict[str, str] = {}
        try:
            if item.fault or not isinstance(item.value, dict):
                raise ValueError(item.fault or "this is not a job")
            _describe(item.value, job)
        except ValueError as error:
            yield rows.reject(job, item.text, place, str(error))
        else:
            yield rows.read(job, item.text, place)


def _describe(job: dict[str, Any], row: dict[str, str]) -> None:
    """Fills the row with what `sacct -P` would print."""
    row.update((column, _text(job, path)) for column, path in _TEXTS.items())
    for path in ("account", "user", "nodes", "time/start", "time/end", "time/elapsed", "tres/allocated"):
        parent, _, key = path.rpartition("/")
        holder = _get(job, parent) if parent else job
        if not isinstance(holder, dict) or key not in holder:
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
    steps = job.get("steps")
    millis = _used_millis(job) or sum(map(_used_millis, steps if isinstance(steps, list) else ()))
    row["totalcpu"] = f"{millis // 3_600_000}:{millis // 60_000 % 60}:{millis % 60_000 / 1000:06.3f}"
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
    """From 23.11 a list: a state and its flags. sacct -P prints these flags in place of the state."""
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


def _used_millis(job: object) -> int:
    return _number(job, "time/total/seconds") * 1000 + _number(job, "time/total/microseconds") // 1000
