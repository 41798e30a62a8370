"""What repeats from job to job: who ran it, its size, and how it ended.

Each is parsed once, into a serialised part of a record. Protobuf merges parts that follow one another.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from gridtally_probe.reading import ReadOptions
from gridtally_probe.slurm import values
from gridtally_probe.wire.usage_pb2 import ORIGIN_FILE, SCHEDULER_SLURM, Attempt, Resources, UsageRecord

Texts = tuple[str, ...]
Piece = TypeVar("Piece")
_MEMO_CHARACTERS = 1 << 20


class Memo(dict[Texts, Piece]):
    """Quicker than lru_cache, and bounded by the length of the texts."""

    def __init__(self, read: Callable[[Texts], Piece]) -> None:
        self._read = read
        self._characters = 0

    def __missing__(self, texts: Texts) -> Piece:
        if self._characters > _MEMO_CHARACTERS:
            self.clear()
            self._characters = 0
        piece = self[texts] = self._read(texts)
        self._characters += 60 + sum(map(len, texts))
        return piece


def cluster(options: ReadOptions, name: str) -> str:
    return options.cluster or name.strip() or "default"


def owner(options: ReadOptions, texts: Texts) -> bytes:
    cluster_name, user, group, account, partition, qos = map(str.strip, texts)
    return UsageRecord(
        site=options.site,
        cluster=cluster(options, cluster_name),
        scheduler=SCHEDULER_SLURM,
        origin=ORIGIN_FILE,
        finished=True,
        user=user,
        group=group,
        account=account,
        partition=partition,
        qos=qos,
    ).SerializeToString()


def size(texts: Texts) -> tuple[bytes, bool, bool]:
    """The piece, whether AllocTRES shows an allocation, and whether other columns may know better."""
    alloc_tres, cpus, nodes, req_tres, req_cpus, exclusive = map(str.strip, texts)
    held = values.resources(alloc_tres)
    allocated = held.cpus > 0
    if cpus and (not held.cpus or (cpus.isdecimal() and re.search(r"\bcpu=[\d.]+[KM]", alloc_tres))):
        held.cpus = values.count(cpus)
    if nodes and not held.nodes:
        held.nodes = values.count(nodes)
    asked = Resources()
    with suppress(ValueError):  # The request is not charged, so a job is not set aside for it.
        asked = values.resources(req_tres)
        asked.cpus = asked.cpus or values.count(req_cpus)
    attempt = Attempt(allocated=held, exclusive=exclusive.upper() == "NODE")
    rough = not allocated or not held.nodes or bool(re.search(r"\b(cpu|node)=[\d.]+[KM]", alloc_tres))
    return UsageRecord(requested=asked, attempts=[attempt]).SerializeToString(), allocated, rough


def outcome(texts: Texts) -> tuple[str, bytes]:
    state, exit_code, limit, *facts = map(str.strip, texts)
    piece = UsageRecord(
        state=values.state(state or "UNKNOWN"),
        exit_status=values.exit_status(exit_code),
        time_limit_seconds=values.limit_seconds(limit),
        attributes={k: v for k, v in zip(("reservation", "wckey", "constraints"), facts, strict=True) if v},
    )
    return piece.state, piece.SerializeToString()
