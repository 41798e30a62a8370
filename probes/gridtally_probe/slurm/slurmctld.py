"""Asks slurmctld for its nodes, its queue, and the number of messages that it has yet to give slurmdbd."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from gridtally_probe.errors import UnavailableError
from gridtally_probe.hostlists import expand_hosts_uncached, fold_hosts
from gridtally_probe.slurm import values
from gridtally_probe.slurm.commands import SlurmCommands
from gridtally_probe.wire.usage_pb2 import GroupLoad, NodeGroup, NodeShape

_NODE_COLUMNS = "NodeList:|,PartitionName:|,StateLong:|,CPUsState:|,Sockets:|,Cores:|,Memory:|,Gres:|"
_JOB_COLUMNS = "State:|,NumCPUs:|,tres-alloc:|,Partition:|,Account:|"
_DBD_QUEUE_SIZE = re.compile(r"DBD Agent queue size:\s*(\d+)")
_BACKLOG_TRIES = 3
_RUNNING_JOB_COUNT = re.compile(r"Job states ts:.*\((\d+)\)\s+Jobs pending:.*\s+Jobs running:\s*(\d+)")
_RUNNING_STATES = ("RUNNING", "CONFIGURING", "RESIZING", "SIGNALING", "STOPPED", "SUSPENDED")


class Shape(NamedTuple):
    cores: int
    cpus_per_core: int
    gpus: int
    memory_mib: int


@dataclass
class Node:
    partitions: set[str]
    state: str
    cpus: int
    allocated_cpus: int
    shape: Shape


class Queue(NamedTuple):
    """Holds the jobs that squeue shows, and sdiag's count, which reveals any that squeue hides."""

    starts: dict[str, int]
    """This maps each job's id to its actual or expected start, or to 0 if that is unknown."""
    counted_time: int
    counted: int
    """sdiag counted this many running jobs at `counted_time`."""
    shown: int
    """squeue shows this many of them."""


class Slurmctld:
    def __init__(self, commands: SlurmCommands) -> None:
        self._commands = commands

    def backlog(self) -> int:
        """Counts the messages waiting for slurmdbd. It retries, as a busy controller often has a few."""
        for attempt in range(_BACKLOG_TRIES):
            time.sleep(0.3 if attempt else 0)
            match = _DBD_QUEUE_SIZE.search("\n".join(self._commands.lines("sdiag")))
            if not match:
                raise UnavailableError("sdiag does not show the DBD Agent queue size")
            if not (size := int(match[1])):
                break
        return size

    def queue(self, now: int) -> Queue:
        match = _RUNNING_JOB_COUNT.search("\n".join(self._commands.lines("sdiag")))
        counted_time, counted = (int(match[1]), int(match[2])) if match else (now, 0)
        starts, shown = {}, 0
        for job, *times, state in self._commands.table(
            4, "squeue", "-a", "-h", "-t", "all", "-o", "%A|%S|%e|%T"
        ):
            start, end = (int(text) if text.isdecimal() else 0 for text in times)
            starts[job] = start
            shown += 0 < start <= counted_time and (state in _RUNNING_STATES or end >= counted_time)
        return Queue(starts, counted_time, counted, shown)

    def nodes(self) -> dict[str, Node]:
        nodes: dict[str, Node] = {}
        for row in self._commands.table(8, "sinfo", "-a", "-N", "-h", "-O", _NODE_COLUMNS):
            name, partition, state, cpus, sockets, cores_per_socket, memory, gres = row
            try:
                allocated, _, _, total = map(int, cpus.split("/"))
                cores = max(1, int(sockets) * int(cores_per_socket))
                # ThreadsPerCore would mislead: a node with two threads a core may count cores as CPUs.
                shape = Shape(cores, max(1, total // cores), values.gres(gres).gpus, int(memory))
            except ValueError:
                raise UnavailableError(f"sinfo printed a node that cannot be read: {'|'.join(row)}") from None
            node = nodes.setdefault(name, Node(set(), _node_state(state, allocated), total, allocated, shape))
            node.partitions.add(partition)
        return nodes

    def node_groups(self) -> list[NodeGroup]:
        members: dict[tuple[str, str], dict[str, Node]] = defaultdict(dict)
        for name, node in self.nodes().items():
            members[",".join(sorted(node.partitions)), node.state][name] = node
        return [
            NodeGroup(
                partition=partition,
                state=state,
                nodes=len(group),
                cpus=sum(node.cpus for node in group.values()),
                allocated_cpus=sum(node.allocated_cpus for node in group.values()),
                gpus=sum(node.shape.gpus for node in group.values()),
                memory_mib=sum(node.shape.memory_mib for node in group.values()),
                hosts=fold_hosts(group),
            )
            for (partition, state), group in sorted(members.items())
        ]

    def loads(self) -> list[GroupLoad]:
        loads: dict[tuple[str, str], GroupLoad] = {}
        rows = self._commands.table(5, "squeue", "-a", "-h", "-r", "-t", "PD,R,CF", "-O", _JOB_COLUMNS)
        for state, cpu_text, tres, partition, account in rows:
            with suppress(ValueError):  # Where accounts are not enforced, users can write anything in one.
                cpus, gpus = values.count(cpu_text), values.resources(tres).gpus
                account = "" if account == "(null)" else account
                load = loads.setdefault((account, partition), GroupLoad(account=account, partition=partition))
                if state == "PENDING":
                    load.queued_jobs += 1
                    load.queued_cpus += cpus
                else:
                    load.running_jobs += 1
                    load.running_cpus += cpus
                    load.running_gpus += gpus
        return [loads[key] for key in sorted(loads)]


def _node_state(state: str, allocated_cpus: int) -> str:
    if state.startswith(("down", "fail", "inval", "unk", "future", "error")) or state.endswith("*"):
        return "down"
    if state.startswith(("drain", "maint", "reboot")):
        return "drained"
    return "busy" if allocated_cpus else "idle"


class NodeShapes:
    """Remembers each node's cores, GPUs and memory, even after the node is removed from the cluster."""

    def __init__(self, stored: Iterable[tuple[str, list[int]]] = ()) -> None:
        self._by_host = {
            host: Shape(*shape) for names, shape in stored for host in expand_hosts_uncached(names)
        }
        self.common_shape = lru_cache(maxsize=1024)(self._common_shape)

    def update(self, nodes: dict[str, Node]) -> None:
        self._by_host.update((name, node.shape) for name, node in nodes.items())
        self.common_shape.cache_clear()

    def to_json(self) -> list[tuple[str, list[int]]]:
        names = defaultdict(list)
        for host, shape in self._by_host.items():
            names[shape].append(host)
        return [(fold_hosts(group), list(shape)) for shape, group in sorted(names.items())]

    def _common_shape(self, names: str) -> NodeShape | None:
        try:
            shapes = {self._by_host[host] for host in expand_hosts_uncached(names)}
        except (KeyError, ValueError):
            return None
        # Memory is not compared, because measured memory differs a little between identical nodes.
        if len({(shape.cores, shape.cpus_per_core, shape.gpus) for shape in shapes}) != 1:
            return None
        return NodeShape(**min(shapes)._asdict())
