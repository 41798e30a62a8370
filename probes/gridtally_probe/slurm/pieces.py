"""What repeats from job to job: who ran it, its size, and how it ended.

Each is parsed once, into a serialised part of a record. Protobuf merges parts that follow one another.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from gridtally_probe.reading import ReadOptions
from gridtally_probe.slurm import guesses, values
from gridtally_probe.wire.usage_pb2 import ORIGIN_FILE, SCHEDULER_SLURM, Attempt, Resources, UsageRecord

Texts = tuple[str, ...]
Piece = TypeVar("Piece")
_MEMO_CHARACTERS = 1 << 20
_ROUNDED_MEMORY = re.compile(r"\bmem=\d+\.", re.IGNORECASE)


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


def owner(options: ReadOptions, texts: Texts) -> tuple[bytes, int]:
    """The piece, and its guesses."""
    cluster_name, user, group, account, partition, qos = map(str.strip, texts)
    piece = UsageRecord(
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
    )
    return piece.SerializeToString(), 0 if options.cluster or cluster_name else guesses.CLUSTER


class Size(NamedTuple):
    piece: bytes
    guessed: int
    allocated: bool
    """AllocTRES shows an allocation."""
    cpus: int
    rough: bool
    """The CPU time or the list of nodes may know better."""


def size(has_gres_column: bool, texts: Texts) -> Size:
    alloc_tres, cpus, nodes, alloc_gres, req_tres, req_cpus, req_gres, exclusive = map(str.strip, texts)
    held = values.resources(alloc_tres)
    allocated = held.cpus > 0
    exact_cpus = allocated and not _is_rounded("cpu", alloc_tres)
    if cpus and (not held.cpus or (cpus.isdecimal() and not exact_cpus)):
        held.cpus, exact_cpus = values.count(cpus), cpus.isdecimal()
    exact_nodes = held.nodes > 0 and not _is_rounded("node", alloc_tres)
    if nodes and (not held.nodes or (nodes.isdecimal() and not exact_nodes)):
        held.nodes, exact_nodes = values.count(nodes), nodes.isdecimal() and int(nodes) > 0
    rounded = not exact_cpus or (held.nodes and not exact_nodes) or _ROUNDED_MEMORY.search(alloc_tres)
    guessed = guesses.SIZE if rounded else 0

    asked, asked_gres = Resources(), Resources()
    with suppress(ValueError):  # A job is not set aside for a request that it is not charged for.
        asked = values.resources(req_tres)
        asked.cpus = asked.cpus or values.count(req_cpus)
    if not held.gpus:
        held.MergeFrom(values.gres(alloc_gres))
    if not asked.gpus and not held.gpus:
        asked_gres = values.gres(req_gres, held.nodes or asked.nodes or 1)
        asked.MergeFrom(asked_gres)
    # AllocTRES leaves GPUs out where the site does not track them, but then so does ReqTRES.
    if not held.gpus and (asked_gres.gpus or (not alloc_tres and (asked.gpus or not has_gres_column))):
        held.MergeFrom(Resources(gpus=asked.gpus, gpus_by_type=asked.gpus_by_type))
        guessed |= guesses.GPUS

    attempt = Attempt(allocated=held, exclusive=exclusive.upper() == "NODE")
    piece = UsageRecord(requested=asked, attempts=[attempt]).SerializeToString()
    return Size(piece, guessed, allocated, held.cpus, not (exact_cpus and exact_nodes and held.cpus))


def _is_rounded(name: str, tres: str) -> bool:
    return bool(re.search(rf"\b{name}=[\d.]+[KM]", tres, re.IGNORECASE))


def outcome(texts: Texts) -> tuple[str, bytes]:
    state, exit_code, limit, *facts = map(str.strip, texts)
    piece = UsageRecord(
        state=values.state(state or "UNKNOWN"),
        exit_status=values.exit_status(exit_code),
        time_limit_seconds=values.limit_seconds(limit),
        attributes={k: v for k, v in zip(("reservation", "wckey", "constraints"), facts, strict=True) if v},
    )
    return piece.state, piece.SerializeToString()
