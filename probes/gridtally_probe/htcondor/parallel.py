"""Sizes parallel jobs, which hold several slots (HTCondor calls them nodes) and are charged as one run.

A job's procs can ask for nodes of different sizes. Only the first proc has the job's times, and as a rule
only that one reaches the history. The sizes of the others come from their own ads in the queue.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gridtally_probe.htcondor.classad import Ad, BadAdError
from gridtally_probe.htcondor.slot_sizes import SlotSize, first_amount, machine_of, set_total, slot_size
from gridtally_probe.reading import Reading, add_guesses
from gridtally_probe.wire.usage_pb2 import GUESS_GPUS, GUESS_SIZE, UsageRecord

ATTRIBUTES = "RemoteHosts AllRemoteHosts MaxHosts MinHosts CurrentHosts WantParallelScheduling"
SIZES_ASSUMED = "node-sizes-assumed"
MAX_NODES = 10**5
MAX_PROCS = 20_000
"""At most this many procs are remembered, over all jobs."""
MAX_WAITING = 200


class _Proc(NamedTuple):
    nodes: int
    requested: SlotSize
    allocated: SlotSize


class JobNodes(NamedTuple):
    """Holds what one proc's ad says about the nodes of its job."""

    job: tuple[str, str, int]
    """A job is identified by its schedd, ClusterId and submit time."""
    proc_id: int
    proc: _Proc
    total: int
    machines: list[str]
    """This lists each node's machine in the order of the procs. It is empty if the ad does not name them."""


def job_nodes(ad: Ad, schedd: str, local_id: str, submit_time: int, alone: bool) -> JobNodes | None:
    """Returns None if the ad does not count its nodes. A proc that is `alone` is a job of its own."""
    proc_hosts, all_hosts = ad.string("remotehosts"), "" if alone else ad.string("allremotehosts")
    slots = (all_hosts or proc_hosts).split(",", MAX_NODES) if all_hosts or proc_hosts else []
    requested_nodes = first_amount(ad, "maxhosts") or first_amount(ad, "minhosts")
    total = min(
        len(slots) or (not alone and first_amount(ad, "currenthosts")) or requested_nodes or 0, MAX_NODES
    )
    if not total:
        return None
    # HTCondor can give one proc's RemoteHosts to another, so the request comes first.
    proc_nodes = requested_nodes or (proc_hosts.count(",") + 1 if proc_hosts else total)
    count = total if alone else min(proc_nodes, total)
    cluster, _, proc_id = local_id.partition(".")
    proc = _Proc(count, *slot_size(ad))
    return JobNodes((schedd, cluster, submit_time), int(proc_id), proc, total, list(map(machine_of, slots)))


class ParallelJobs:
    """Remembers the procs that it has seen, to size the records of their jobs."""

    def __init__(self) -> None:
        self._jobs: dict[tuple[str, str, int], dict[int, _Proc]] = {}
        self._proc_count = 0
        self._last_assumed: tuple[UsageRecord, JobNodes, list[int]] | None = None

    def remember(self, nodes: JobNodes) -> None:
        if nodes.proc.nodes < nodes.total:
            procs = self._jobs.pop(nodes.job, {})
            self._proc_count += nodes.proc_id not in procs
            procs[nodes.proc_id] = nodes.proc
            self._jobs[nodes.job] = procs
            while self._proc_count > MAX_PROCS:
                self._proc_count -= len(self._jobs.pop(next(iter(self._jobs))))

    def set_size(self, record: UsageRecord, nodes: JobNodes | None) -> None:
        """Sets the record's total size. Nodes of unseen procs are assumed to be like those of this ad."""
        if nodes is None:
            raise BadAdError("the job is parallel, and neither AllRemoteHosts nor MaxHosts counts its nodes")
        this_proc, procs = nodes.proc, self._jobs.get(nodes.job, {}) | {nodes.proc_id: nodes.proc}
        # A proc with the same request gets the same allocation, which may exceed the request.
        node_procs = [
            this_proc if proc.requested == this_proc.requested and proc.allocated == proc.requested else proc
            for _, proc in sorted(procs.items())
            for _ in range(min(proc.nodes, nodes.total))
        ]
        if len(node_procs) > nodes.total:  # The ads contradict one another.
            node_procs = []
        if unknown_nodes := nodes.total - len(node_procs):
            self._last_assumed = record, nodes, list(record.guesses)
            record.flags.append(SIZES_ASSUMED)
            add_guesses(record, (GUESS_GPUS, GUESS_SIZE))
        node_procs += [this_proc] * unknown_nodes
        attempt = record.attempts[0]
        set_total(record.requested, [node.requested for node in node_procs])
        set_total(attempt.allocated, [node.allocated for node in node_procs])
        cpus, gpus = Counter[str](), Counter[str]()
        for machine, node in zip(nodes.machines, node_procs, strict=False):
            cpus[machine] += node.allocated.cpus
            gpus[machine] += node.allocated.gpus
        attempt.hosts = ",".join(cpus) or attempt.hosts
        del attempt.node_shares[:]
        for machine in cpus if len(cpus) > 1 else ():
            attempt.node_shares.add(host=machine, cpus=cpus[machine], gpus=gpus[machine])

    def with_final_sizes(self, readings: Iterable[Reading]) -> Iterator[Reading]:
        """Passes readings through, but delays those with assumed sizes, as more procs may follow."""
        waiting: deque[tuple[UsageRecord, JobNodes, list[int]]] = deque()
        for reading in readings:
            if self._last_assumed and self._last_assumed[0] is reading:
                waiting.append(self._last_assumed)
                if len(waiting) > MAX_WAITING:
                    yield self._resized(*waiting.popleft())
            else:
                yield reading
        while waiting:
            yield self._resized(*waiting.popleft())

    def _resized(self, record: UsageRecord, nodes: JobNodes, guesses: list[int]) -> UsageRecord:
        record.flags.remove(SIZES_ASSUMED)
        record.guesses[:] = guesses  # type: ignore[assignment]
        self.set_size(record, nodes)
        return record
