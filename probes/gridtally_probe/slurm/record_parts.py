"""Parses the values that repeat from job to job: the owner, the allocation, the outcome and the guesses.

Each is parsed once into a serialised part of a record. Protobuf merges parts that are concatenated.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple, TypeVar

from gridtally_probe.packing import Memo
from gridtally_probe.reading import ReadOptions
from gridtally_probe.slurm import measurements, values
from gridtally_probe.wire import usage_pb2
from gridtally_probe.wire.usage_pb2 import (
    ORIGIN_FILE,
    SCHEDULER_SLURM,
    Attempt,
    Guess,
    Resources,
    UsageRecord,
)

# A guess is a value that the row did not state. Guesses are gathered as bits, which is quickest.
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
"""These bits mark times without seconds. Such a Submit cannot identify a run, so Start is used instead."""


@cache
def guesses_part(bits: int) -> bytes:
    """Returns the part of a record that lists these guesses, in rising order."""
    names = [Guess.Name(number) for number in sorted(Guess.values()) if bits >> number & 1]
    return UsageRecord(guesses=names).SerializeToString()


Texts = tuple[str, ...]
Part = TypeVar("Part")
_MAX_CACHED_CHARACTERS = 1 << 20
_ROUNDED_CPUS = re.compile(r"\bcpu=[\d.]+[KM]", re.IGNORECASE)
_ROUNDED_NODES = re.compile(r"\bnode=[\d.]+[KM]", re.IGNORECASE)
_ROUNDED_MEMORY = re.compile(r"\bmem=\d+\.", re.IGNORECASE)


def part_cache(parse_part: Callable[[Texts], Part]) -> Memo[Texts, Part]:
    return Memo(parse_part, lambda texts: sum(map(len, texts)), _MAX_CACHED_CHARACTERS)


def cluster_name_for(options: ReadOptions, name: str) -> str:
    return options.cluster or name.strip() or "default"


def owner_part(options: ReadOptions, texts: Texts) -> tuple[bytes, int]:
    """Returns the part of a record that says who ran the job and where, and its guess bits."""
    cluster_name, user, group, account, partition, qos = map(str.strip, texts)
    part = UsageRecord(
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
    return part.SerializeToString(), 0 if options.cluster or cluster_name else GUESSED_CLUSTER


class Allocation(NamedTuple):
    part: bytes
    guessed: int
    has_alloc_tres: bool
    """This is true if AllocTRES shows an allocation."""
    cpus: int
    is_approximate: bool
    """This is true if a count is rounded or missing, so that CPUTime or NodeList may correct it."""
    energy_joules: int


def allocation_part(has_gres_column: bool, texts: Texts) -> Allocation:
    alloc_tres, cpus, nodes, alloc_gres, req_tres, req_cpus, req_gres, exclusive = map(str.strip, texts)
    allocated = values.resources(alloc_tres)
    has_alloc_tres = allocated.cpus > 0
    exact_cpus = has_alloc_tres and not _ROUNDED_CPUS.search(alloc_tres)
    if cpus and (not allocated.cpus or (cpus.isdecimal() and not exact_cpus)):
        allocated.cpus, exact_cpus = values.count(cpus), cpus.isdecimal()
    exact_nodes = allocated.nodes > 0 and not _ROUNDED_NODES.search(alloc_tres)
    if nodes and (not allocated.nodes or (nodes.isdecimal() and not exact_nodes)):
        allocated.nodes, exact_nodes = values.count(nodes), nodes.isdecimal() and int(nodes) > 0
    rounded = not exact_cpus or (allocated.nodes and not exact_nodes) or _ROUNDED_MEMORY.search(alloc_tres)
    guessed = GUESSED_SIZE if rounded else 0

    requested, requested_gres = Resources(), Resources()
    with suppress(ValueError):  # A job is not set aside for a request that it is not charged for.
        requested = values.resources(req_tres)
        requested.cpus = requested.cpus or values.count(req_cpus)
    if not allocated.gpus:
        allocated.MergeFrom(values.gres(alloc_gres))
    if not requested.gpus and not allocated.gpus:
        requested_gres = values.gres(req_gres, allocated.nodes or requested.nodes or 1)
        requested.MergeFrom(requested_gres)
    # AllocTRES leaves GPUs out where the site does not track them, but then so does ReqTRES.
    if not allocated.gpus and (
        requested_gres.gpus or (not alloc_tres and (requested.gpus or not has_gres_column))
    ):
        allocated.MergeFrom(Resources(gpus=requested.gpus, gpus_by_type=requested.gpus_by_type))
        guessed |= GUESSED_GPUS

    attempt = Attempt(allocated=allocated, exclusive=exclusive.upper() == "NODE")
    part = UsageRecord(requested=requested, attempts=[attempt]).SerializeToString()
    is_approximate = not (exact_cpus and exact_nodes and allocated.cpus)
    energy = measurements.energy_in(alloc_tres)
    return Allocation(part, guessed, has_alloc_tres, allocated.cpus, is_approximate, energy)


def outcome_part(texts: Texts) -> tuple[str, bytes, int]:
    """Returns the state, the part of a record that says how the job ended, and the time limit."""
    state, exit_code, limit, *attribute_texts = map(str.strip, texts)
    attributes = zip(("reservation", "wckey", "constraints"), attribute_texts, strict=True)
    part = UsageRecord(
        state=values.state(state or "UNKNOWN"),
        exit_status=values.exit_status(exit_code),
        attributes={name: text for name, text in attributes if text},
    )
    return part.state, part.SerializeToString(), values.limit_seconds(limit)
