"""Parses Slurm's counts, durations, resources and states. Invalid text raises ValueError."""

import re
from functools import lru_cache

from gridtally_probe.wire.usage_pb2 import Resources

MAX_COUNT = 10**9
MAX_SECONDS = 100 * 366 * 86400

END_STATES = {
    "BF": "BOOT_FAIL",
    "CA": "CANCELLED",
    "CD": "COMPLETED",
    "DL": "DEADLINE",
    "F": "FAILED",
    "NF": "NODE_FAIL",
    "OOM": "OUT_OF_MEMORY",
    "PR": "PREEMPTED",
    "RQ": "REQUEUED",
    "RS": "RESIZING",
    "TO": "TIMEOUT",
}
RUNNING_STATES = frozenset({"RUNNING", "SUSPENDED", "CONFIGURING", "STOPPED", "SIGNALING"})
_SHORT_STATES = END_STATES | {"PD": "PENDING", "R": "RUNNING", "RV": "REVOKED", "S": "SUSPENDED"}

_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,6})?)([KMGTP]?)", re.ASCII)
_DURATION = re.compile(r"(?:(\d{1,5})-)?(?:(\d{1,6}):)?(\d{1,6}):(\d\d)(?:\.(\d{1,6}))?", re.ASCII)
_STATE = re.compile(r"([A-Z][A-Z_]*)(?: BY(?: \S+)?|\+)?")
_HOSTS = re.compile(r"(?:[^,\[\]]|\[[^\[\]]*\])++")
_GRES_PREFIX = re.compile(r"^(?:per_[a-z]+:)?(?:gres[:/])?")
_GPU_NAMES = ("gpu", "7696487")  # Some versions print the number that Slurm makes of the name.
_FACTORS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40, "P": 2**50}


def excerpt(text: str) -> str:
    """Quotes the start of a value for an error message."""
    return repr(text if len(text) <= 60 else text[:60] + "...")


def count(text: str) -> int:
    """Parses a count. Without --noconvert, sacct prints 1536 as 1.50K."""
    if len(text) < 7 and text.isascii() and text.isdigit():
        return int(text)
    match = _SIZE.fullmatch(text.strip().upper())
    if match and (value := float(match[1]) * _FACTORS[match[2]]) <= MAX_COUNT:  # noqa: SIM102
        if match[2] or value.is_integer():
            return round(value)
    raise ValueError(f"{excerpt(text)} is not a count")


def mebibytes(text: str) -> int:
    match = _SIZE.fullmatch(text.strip().upper())
    if match and (value := float(match[1]) * _FACTORS[match[2] or "M"] / 2**20) < 2**50:
        return round(value)
    raise ValueError(f"{excerpt(text)} is not an amount of memory")


def scaled(text: str) -> int:
    """Parses a measurement, such as bytes or joules, which sacct may print as 1.50G."""
    if match := _SIZE.fullmatch(text.strip().upper()):
        return round(float(match[1]) * _FACTORS[match[2]])
    raise ValueError(f"{excerpt(text)} is not an amount")


def milliseconds(text: str) -> int:
    """Parses a duration of the form [days-][hours:]minutes:seconds[.fraction]."""
    match = _DURATION.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{excerpt(text)} is not a duration")
    days, hours, minutes, seconds, fraction = match.groups("0")
    whole_seconds = ((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60 + int(seconds)
    return whole_seconds * 1000 + int(fraction[:3].ljust(3, "0"))


@lru_cache(maxsize=4096)
def duration(text: str) -> int:
    return milliseconds(text) // 1000


def seconds(text: str) -> int | None:
    """Parses a duration or a number of seconds. Returns None if there is none."""
    text = text.strip()
    if text.isdecimal():
        return int(text)
    return duration(text) if text and text != "INVALID" else None


def limit_seconds(text: str) -> int:
    """Parses Timelimit, or TimelimitRaw in minutes. Returns 0 for UNLIMITED, Partition_Limit and the like."""
    text = text.strip()
    if text.isdecimal():
        return int(text) * 60 if len(text) < 9 else 0
    return duration(text) if _DURATION.fullmatch(text) else 0


def state(text: str) -> str:
    match = _STATE.fullmatch(text.strip().upper())
    if not match:
        raise ValueError(f"{excerpt(text)} is not a job state")
    return _SHORT_STATES.get(match[1], match[1])


def state_from_prefix(prefix: str) -> str:
    """Returns the one state that begins with this text, or an empty text if there is not exactly one."""
    names = [
        name
        for name in {*_SHORT_STATES.values(), *RUNNING_STATES}
        if name.startswith(prefix.partition(" ")[0])
    ]
    return names[0] if len(names) == 1 else ""


def exit_status(text: str) -> str:
    code, _, signal = text.strip().partition(":")
    if signal.isdecimal() and signal.strip("0"):
        return f"signal {signal.lstrip('0')}"
    return code.lstrip("0") if code.isdecimal() else ""


def resources(tres: str) -> Resources:
    """Parses a TRES list such as "cpu=4,gres/gpu:v100=1,gres/gpu=1,mem=8G,node=1"."""
    total = Resources()
    for item in filter(None, tres.strip().lower().split(",")):
        name, equals, amount = item.strip().rpartition("=")
        if not equals:
            raise ValueError(f"{excerpt(tres)} is not a list of resources")
        if name == "cpu":
            total.cpus = count(amount)
        elif name == "node":
            total.nodes = count(amount)
        elif name == "mem":
            total.memory_mib = mebibytes(amount) if _SIZE.fullmatch(amount.upper()) else 0
        elif name == "gres/gpu":
            total.gpus = count(amount)
        elif name.startswith("gres/gpu:") and (gpus := count(amount)):
            total.gpus_by_type[name.removeprefix("gres/gpu:")] = gpus
    # gres/gpu already includes the typed ones, but a site may track the types alone.
    total.gpus = max(total.gpus, sum(total.gpus_by_type.values()))
    return total


def gres(text: str, nodes: int = 1) -> Resources:
    """Counts the GPUs in a list like "gpu:v100:4(S:0-1)". Counts are per node, unless marked PER_JOB."""
    total = Resources()
    for item in re.sub(r"\([^()]*\)", "", text.lower()).split(",") if text else ():
        name, *details = re.split("[:=]", _GRES_PREFIX.sub("", item.strip()))
        if name in _GPU_NAMES:
            gpus = count(details.pop()) if details and details[-1].isdecimal() else 1
            gpus *= 1 if "per_job:" in item else nodes
            total.gpus += gpus
            if details and gpus:
                total.gpus_by_type[details[0]] += gpus
    return total


def host_count(hosts: str) -> int:
    """Counts "cpu[2-3],gv1" without expanding it, so that a huge range costs nothing."""
    total = 0
    for pattern in _HOSTS.findall(hosts):
        size = 1
        for ranges in re.findall(r"\[([^\]]*)\]", pattern):
            ends = [part.split("-") for part in ranges.split(",")]
            size *= sum(count(pair[-1]) - count(pair[0]) + 1 for pair in ends)
            if not 0 < size <= MAX_COUNT:
                raise ValueError(f"{excerpt(hosts)} is not a list of hosts")
        total += size
    return total
