"""A parallel job holds several slots, which HTCondor calls nodes, and is one run.

Its procs can ask for nodes of different sizes. Only the first proc has the job's times, and as a rule only
that one reaches the history. The others' sizes come from their own ads, which the queue shows.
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
"""Remembered, of all jobs."""
MAX_WAITING = 200


class _Proc(NamedTuple):
    nodes: int
    requested: SlotSize
    allocated: SlotSize


class JobNodes(NamedTuple):
    """What one ad says of its job."""

    job: tuple[str, str, int]
    """The schedd, the ClusterId and the submit time."""
    number: int
    proc: _Proc
    total: int
    machines: list[str]
    """Of each node, in the order of the procs. Empty if the ad does not list them."""


def job_nodes(ad: Ad, schedd: str, local_id: str, submit_time: int, alone: bool) -> JobNodes | None:
    """None if the ad does not say how many there are. A proc that is `alone` has only its own nodes."""
    own, every = ad.string("remotehosts"), "" if alone else ad.string("allremotehosts")
    slots = (every or own).split(",", MAX_NODES) if every or own else []
    asked = first_amount(ad, "maxhosts") or first_amount(ad, "minhosts")
    total = min(len(slots) or (not alone and first_amount(ad, "currenthosts")) or asked or 0, MAX_NODES)
    if not total:
        return None
    # HTCondor can give one proc's RemoteHosts to another, so the request comes first.
    count = total if alone else min(asked or (own.count(",") + 1 if own else total), total)
    cluster, _, number = local_id.partition(".")
    proc = _Proc(count, *slot_size(ad))
    return JobNodes((schedd, cluster, submit_time), int(number), proc, total, list(map(machine_of, slots)))


class ParallelJobs:
    """Remembers the procs that it has seen, to size the records of their jobs."""

    def __init__(self) -> None:
        self._jobs: dict[tuple[str, str, int], dict[int, _Proc]] = {}
        self._procs = 0
        self._last_assumed: tuple[UsageRecord, JobNodes, list[int]] | None = None

    def note(self, nodes: JobNodes) -> None:
        if nodes.proc.nodes < nodes.total:
            procs = self._jobs.pop(nodes.job, {})
            self._procs += nodes.number not in procs
            procs[nodes.number] = nodes.proc
            self._jobs[nodes.job] = procs
            while self._procs > MAX_PROCS:
                self._procs -= len(self._jobs.pop(next(iter(self._jobs))))

    def size(self, record: UsageRecord, nodes: JobNodes | None) -> None:
        """Nodes whose proc is unknown are taken to be like this ad's."""
        if nodes is None:
            raise BadAdError("the job is parallel, and neither AllRemoteHosts nor MaxHosts counts its nodes")
        own, procs = nodes.proc, self._jobs.get(nodes.job, {}) | {nodes.number: nodes.proc}
        # A proc that asks for the same gets the same, which may be more than the request.
        each_node = [
            own if proc.requested == own.requested and proc.allocated == proc.requested else proc
            for _, proc in sorted(procs.items())
            for _ in range(min(proc.nodes, nodes.total))
        ]
        if len(each_node) > nodes.total:  # The ads contradict one another.
            each_node = []
        if unknown := nodes.total - len(each_node):
            self._last_assumed = record, nodes, list(record.guesses)
            record.flags.append(SIZES_ASSUMED)
            add_guesses(record, (GUESS_GPUS, GUESS_SIZE))
        each_node += [own] * unknown
        attempt = record.attempts[0]
        set_total(record.requested, [node.requested for node in each_node])
        set_total(attempt.allocated, [node.allocated for node in each_node])
        cpus, gpus = Counter[str](), Counter[str]()
        for machine, node in zip(nodes.machines, each_node, strict=False):
            cpus[machine] += node.allocated.cpus
            gpus[machine] += node.allocated.gpus
        attempt.hosts = ",".join(cpus) or attempt.hosts
        del attempt.node_shares[:]
        for machine in cpus if len(cpus) > 1 else ():
            attempt.node_shares.add(host=machine, cpus=cpus[machine], gpus=gpus[machine])

    def completed(self, readings: Iterable[Reading]) -> Iterator[Reading]:
        """The same readings. A record with assumed sizes waits, since its other procs may follow."""
        waiting: deque[tuple[UsageRecord, JobNodes, list[int]]] = deque()
        for reading in readings:
            if self._last_assumed and self._last_assumed[0] is reading:
                waiting.append(self._last_assumed)
                if len(waiting) > MAX_WAITING:
                    yield self._sized_again(*waiting.popleft())
            else:
                yield reading
        while waiting:
            yield self._sized_again(*waiting.popleft())

    def _sized_again(self, record: UsageRecord, nodes: JobNodes, guesses: list[int]) -> UsageRecord:
        record.flags.remove(SIZES_ASSUMED)
        record.guesses[:] = guesses  # type: ignore[assignment]
        self.size(record, nodes)
        return record
