"""A row's guesses as the bits of one number, which is the quickest way to gather them."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple, TypeVar

from gridtally_probe.reading import ReadOptions
from gridtally_probe.slurm import values
from gridtally_probe.wire import usage_pb2
from gridtally_probe.wire.usage_pb2 import (
    ORIGIN_FILE,
    SCHEDULER_SLURM,
    Attempt,
    Guess,
    Resources,
    UsageRecord,
)

GUESSED_CLUSTER = 1 << usage_pb2.GUESS_CLUSTER
GUESSED_RAW_ID = 1 << usage_pb2.GUESS_RAW_ID
GUESSED_JOB_ID = 1 << usage_pb2.GUESS_JOB_ID
GUESSED_SUBMIT_TIME = 1 << usage_pb2.GUESS_SUBMIT_TIME
GUESSED_SUBMIT_HOUR = 1 << usage_pb2.GUESS_SUBMIT_HOUR
GUESSED_TIME_ZONE = 1 << usage_pb2.GUESS_TIME_ZONE
GUESSED_RUN_TIMES = 1 << usage_pb2.GUESS_RUN_TIMES
GUESSED_ELAPSED = 1 << usage_pb2.GUESS_ELAPSED
GUESSED_GPUS = 1 << usage_pb2.GUESS_GPUS
GUESSED_SIZE = 1 << usage_pb2.GUESS_SIZE
GUESSED_SECONDS = GUESSED_SUBMIT_TIME | GUESSED_RUN_TIMES
"""Of times without seconds. Such a Submit cannot identify a run, so the start takes its place."""


@cache
def guesses_part(bits: int) -> bytes:
    """The part of a record that lists these guesses, in rising order."""
    names = [Guess.Name(number) for number in sorted(Guess.values()) if bits >> number & 1]
    return usage_pb2.UsageRecord(guesses=names).SerializeToString()


def add_guess_bits(record: usage_pb2.UsageRecord, bits: int) -> None:
    for guess in record.guesses:
        bits |= 1 << guess
    record.ClearField("guesses")
    record.MergeFromString(guesses_part(bits))


Texts = tuple[str, ...]
Part = TypeVar("Part")
_MAX_CACHED_CHARACTERS = 1 << 20
_ROUNDED_MEMORY = re.compile(r"\bmem=\d+\.", re.IGNORECASE)


class PartCache(dict[Texts, Part]):
    """Quicker than lru_cache, and bounded by the length of the texts."""

    def __init__(self, read: Callable[[Texts], Part]) -> None:
        self._read = read
        self._characters = 0

    def __missing__(self, texts: Texts) -> Part:
        if self._characters > _MAX_CACHED_CHARACTERS:
            self.clear()
            self._characters = 0
        piece = self[texts] = self._read(texts)
        self._characters += 60 + sum(map(len, texts))
        return piece


def cluster_name_for(options: ReadOptions, name: str) -> str:
    return options.cluster or name.strip() or "default"


def owner_part(options: ReadOptions, texts: Texts) -> tuple[bytes, int]:
    """The piece, and its guesses."""
    cluster_name, user, group, account, partition, qos = map(str.strip, texts)
    piece = UsageRecord(
        site=options.site,
        cluster=cluster_name_for(options, cluster_name),
        scheduler=SCHEDULER_SLURM,
        origin=ORIGIN_FILE,
        finished=True,
        user=user,
        group=group,
        account=account,
        partition=partition,
        qos=qos,
    )
    return piece.SerializeToString(), 0 if options.cluster or cluster_name else GUESSED_CLUSTER


class Allocation(NamedTuple):
    piece: bytes
    guessed: int
    allocated: bool
    """AllocTRES shows an allocation."""
    cpus: int
    rough: bool
    """The CPU time or the list of nodes may know better."""


def allocation_part(has_gres_column: bool, texts: Texts) -> Allocation:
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
    guessed = GUESSED_SIZE if rounded else 0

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
        guessed |= GUESSED_GPUS

    attempt = Attempt(allocated=held, exclusive=exclusive.upper() == "NODE")
    piece = UsageRecord(requested=asked, attempts=[attempt]).SerializeToString()
    return Allocation(piece, guessed, allocated, held.cpus, not (exact_cpus and exact_nodes and held.cpus))


def _is_rounded(name: str, tres: str) -> bool:
    return bool(re.search(rf"\b{name}=[\d.]+[KM]", tres, re.IGNORECASE))


def outcome_part(texts: Texts) -> tuple[str, bytes]:
    state, exit_code, limit, *facts = map(str.strip, texts)
    piece = UsageRecord(
        state=values.state(state or "UNKNOWN"),
        exit_status=values.exit_status(exit_code),
        time_limit_seconds=values.limit_seconds(limit),
        attributes={k: v for k, v in zip(("reservation", "wckey", "constraints"), facts, strict=True) if v},
    )
    return piece.state, piece.SerializeToString()
