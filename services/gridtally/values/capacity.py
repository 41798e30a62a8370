"""A capacity is the CPU and GPU time that machines offered."""

from collections.abc import Iterable
from typing import NamedTuple


class Capacity(NamedTuple):
    cpu_seconds: int = 0
    gpu_seconds: int = 0


def total_capacity(parts: Iterable[Capacity]) -> Capacity:
    return Capacity(*map(sum, zip(*parts, strict=True)))
