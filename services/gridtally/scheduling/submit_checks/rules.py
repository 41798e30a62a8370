"""Picks a scheduler's job defaults from the registry, and converts them to Slurm's job fields."""

import math
import re
from collections.abc import Callable, Mapping

SCHEDULERS = ("slurm", "htcondor")


def defaults_for(scheduler: str, job_defaults: Mapping[str, str]) -> dict[str, str]:
    """Returns one scheduler's defaults. A key such as `slurm.qos` is for that one alone, and beats `qos`."""
    plain, specific = {}, {}
    for key, value in sorted(job_defaults.items()):
        prefix, _, name = key.partition(".")
        if prefix.lower() == scheduler:
            specific[name] = value
        elif prefix.lower() not in SCHEDULERS:
            plain[key] = value
    return plain | specific


def _minutes(text: str) -> str:
    if not re.fullmatch(r"([0-9]{1,4}-)?[0-9]{1,6}(:[0-9]{1,2}){0,2}", text):
        raise ValueError("is no time such as 90, 1:30:00 or 2-0")
    days, _, clock = text.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    seconds = int(days or 0) * 86_400 + sum(part * unit for part, unit in zip(parts, units, strict=False))
    return str(math.ceil(seconds / 60))


def _mebibytes(text: str) -> str:
    if not (match := re.fullmatch(r"([0-9]{1,7}) ?([MGT]?)(?:I?B)?", text.upper())):
        raise ValueError("is no size such as 2000M or 4G")
    return str(int(match[1]) * 1024 ** "MGT".index(match[2]))


_FIELDS: dict[str, tuple[str, Callable[[str], str]]] = {
    **{name: (name, str) for name in ("partition", "qos", "comment", "licenses", "reservation", "wckey")},
    "constraint": ("features", str),
    "time": ("time_limit", _minutes),
    "time_limit": ("time_limit", _minutes),
    "mem": ("min_mem_per_node", _mebibytes),
    "mem_per_cpu": ("min_mem_per_cpu", _mebibytes),
}


def job_fields(job_defaults: Mapping[str, str], whose: str, warn: Callable[[str], None]) -> dict[str, str]:
    fields = {}
    for key, text in defaults_for("slurm", job_defaults).items():
        name = key.lower().replace("-", "_")
        try:
            if name not in _FIELDS:
                raise ValueError(f"is left out, as Slurm takes only {', '.join(_FIELDS)}")
            field, convert = _FIELDS[name]
            fields[field] = convert(text)
        except ValueError as error:
            warn(f"{whose}: job_defaults: {key}: {text!r} {error}")
    return fields
