"""What one slot of a job holds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gridtally_probe.htcondor.classad import Ad, BadAdError, ascii_lower
from gridtally_probe.wire.usage_pb2 import Resources

MAX_AMOUNT = 10**12
_UNITS = {"cpus": 1, "gpus": 1, "memory": 1, "disk": 1024}
SIZE_ATTRIBUTES = (
    "machineattrcpus0",
    *(f"{resource}provisioned" for resource in _UNITS),
    *(f"request{resource}" for resource in _UNITS),
)


class SlotSize(NamedTuple):
    cpus: int
    gpus: int
    memory_mib: int
    disk_mib: int


def first_amount(ad: Ad, *names: str) -> int | None:
    """The first of these attributes that is a number."""
    for name in names:
        value = ad.number(name)
        if value is not None and 0 <= value < MAX_AMOUNT:
            return math.ceil(value)
    return None


def slot_size(ad: Ad) -> tuple[SlotSize, SlotSize]:
    """Requested and allocated. An expression gives another value after the run, so it is the last resort."""
    requested, allocated = [], []
    for resource, unit in _UNITS.items():
        request = f"request{resource}"
        given = first_amount(
            ad, f"{resource}provisioned", *(("machineattrcpus0",) if resource == "cpus" else ())
        )
        written = ascii_lower(ad.written(request, "undefined")).strip()
        asked = first_amount(ad, request) if given is None or written.replace(".", "").isdecimal() else None
        if given is None and asked is None and written != "undefined" and resource in ("cpus", "gpus"):
            raise BadAdError(f"the slot's size is not recorded, and {request} is {written:.80}")
        requested.append(math.ceil((asked or 0) / unit))
        allocated.append(math.ceil(((asked if given is None else given) or 0) / unit))
    allocated[0] = allocated[0] or 1
    return SlotSize(*requested), SlotSize(*allocated)


def set_total(total: Resources, nodes: Sequence[SlotSize]) -> None:
    total.cpus, total.gpus, total.memory_mib, total.disk_mib = map(sum, zip(*nodes, strict=True))
    total.nodes = len(nodes)


def machine_of(slot: str) -> str:
    return slot.rpartition("@")[2].strip()
