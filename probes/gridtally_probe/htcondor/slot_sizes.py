"""Reads the CPUs, GPUs, memory and disk of a job's slot from its ad."""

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
    """Returns the first of these attributes that is a valid number, rounded up."""
    for name in names:
        value = ad.number(name)
        if value is not None and 0 <= value < MAX_AMOUNT:
            return math.ceil(value)
    return None


def slot_size(ad: Ad) -> tuple[SlotSize, SlotSize]:
    """Returns the requested and the allocated size of one slot.

    A request that is an expression may give another value after the run, so it is used only as a last resort.
    """
    requested, allocated = [], []
    for resource, unit in _UNITS.items():
        request = f"request{resource}"
        provisioned = first_amount(
            ad, f"{resource}provisioned", *(("machineattrcpus0",) if resource == "cpus" else ())
        )
        request_text = ascii_lower(ad.raw_value(request, "undefined")).strip()
        is_usable = provisioned is None or request_text.replace(".", "").isdecimal()
        request_amount = first_amount(ad, request) if is_usable else None
        is_unknown = provisioned is None and request_amount is None
        if is_unknown and request_text != "undefined" and resource in ("cpus", "gpus"):
            raise BadAdError(f"the slot's size is not recorded, and {request} is {request_text:.80}")
        requested.append(math.ceil((request_amount or 0) / unit))
        allocated.append(math.ceil(((request_amount if provisioned is None else provisioned) or 0) / unit))
    allocated[0] = allocated[0] or 1
    return SlotSize(*requested), SlotSize(*allocated)


def set_total(total: Resources, slots: Sequence[SlotSize]) -> None:
    """Sets a job's resources to the sum of its slots."""
    total.cpus, total.gpus, total.memory_mib, total.disk_mib = map(sum, zip(*slots, strict=True))
    total.nodes = len(slots)


def machine_of(slot: str) -> str:
    """Returns the machine in a slot's name, such as `node7` in `slot1_2@node7`."""
    return slot.rpartition("@")[2].strip()
