"""Counts the jobs in the queue and the slots in the pool."""

from collections import defaultdict
from collections.abc import Iterator

from gridtally_probe.htcondor import run_times
from gridtally_probe.htcondor.classad import Ad
from gridtally_probe.htcondor.commands import CondorCommands
from gridtally_probe.htcondor.records import SlotAttributes, account_of, is_parallel_job, is_true
from gridtally_probe.htcondor.slot_sizes import first_amount
from gridtally_probe.wire.usage_pb2 import GroupLoad, NodeGroup

_WANT_A_SLOT = (
    "(JobStatus == 1 || JobStatus == 2 || JobStatus == 6 || JobStatus == 7)"
    " && JobUniverse != 7 && JobUniverse != 9 && JobUniverse != 12 && RoutedToJobId =?= undefined"
)
_JOB_ATTRIBUTES = """AcctGroup AccountingGroup JobStatus JobUniverse MaxHosts RequestCpus RequestGPUs
    CpusProvisioned GPUsProvisioned WantParallelScheduling"""
# Dynamic and backfill slots are made of cores that another slot already counts.
_OWN_THEIR_CORES = "DynamicSlot =!= true && BackfillSlot =!= true"
_SLOT_ATTRIBUTES = """Machine State Offline Draining PartitionableSlot Cpus GPUs Memory
    TotalSlotCpus TotalSlotGPUs TotalSlotMemory"""


def group_loads(commands: CondorCommands) -> Iterator[GroupLoad]:
    loads: dict[str, GroupLoad] = defaultdict(GroupLoad)
    for raw_ad in commands.jobs(_WANT_A_SLOT, _JOB_ATTRIBUTES.split()):
        ad = Ad(raw_ad.body.decode(errors="replace"))
        load = loads[account_of(ad)]
        is_parallel = is_parallel_job(ad, ad.number("jobuniverse"))
        nodes = min(first_amount(ad, "maxhosts") or 1, 10**5) if is_parallel else 1
        if ad.number("jobstatus") == run_times.IDLE:
            load.queued_jobs += 1
            load.queued_cpus += nodes * min(first_amount(ad, "requestcpus") or 1, 10**5)
        else:
            load.running_jobs += 1
            load.running_cpus += nodes * (first_amount(ad, "cpusprovisioned", "requestcpus") or 1)
            load.running_gpus += nodes * (first_amount(ad, "gpusprovisioned", "requestgpus") or 0)
    for account, load in sorted(loads.items()):
        load.account = account
        yield load


def node_groups(commands: CondorCommands, names: SlotAttributes) -> Iterator[NodeGroup]:
    """Groups slots by state and owner. A machine in several groups counts as a node of the first."""
    groups: dict[tuple[str, str, bool], NodeGroup] = defaultdict(NodeGroup)
    machines: dict[str, tuple[str, str, bool]] = {}
    for raw_ad in commands.slots(_OWN_THEIR_CORES, (*_SLOT_ATTRIBUTES.split(), names.owner, names.shared)):
        ad = Ad(raw_ad.body.decode(errors="replace"))
        cpus = first_amount(ad, "totalslotcpus", "cpus") or 0
        state = ad.string("state")
        if state in ("Claimed", "Preempting") and not is_true(ad.string("partitionableslot")):
            allocated = cpus
        else:
            allocated = max(0, cpus - (first_amount(ad, "cpus") or 0))
        if is_true(ad.string("offline")):
            state, allocated = "down", 0
        elif state in ("Drained", "Owner") or is_true(ad.string("draining")):
            state = "drained"
        else:
            state = "busy" if allocated else "idle"
        key = (state, ad.string(names.owner.lower()), is_true(ad.string(names.shared.lower())))
        group = groups[key]
        group.cpus += cpus
        group.allocated_cpus += allocated
        group.gpus += first_amount(ad, "totalslotgpus", "gpus") or 0
        group.memory_mib += first_amount(ad, "totalslotmemory", "memory") or 0
        machine = ad.string("machine")
        machines[machine] = min(key, machines.get(machine, key))
    for key, group in sorted(groups.items()):
        hosts = sorted(machine for machine, machine_key in machines.items() if machine_key == key)
        group.state, group.owner, group.shared = key
        group.nodes, group.hosts = len(hosts), ",".join(hosts)
        yield group
