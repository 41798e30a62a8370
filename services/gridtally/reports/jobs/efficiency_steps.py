"""Explains what a finished job used of its allocation, and what a smaller request would have cost."""

import math
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy

from gridtally.ledger.packed_runs import pack_run
from gridtally.ledger.pricing.intervals import billable_intervals, true_account
from gridtally.ledger.pricing.power import node_of
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.ledger.site.registry import Hardware
from gridtally.ledger.totals.daily import Sums
from gridtally.ledger.totals.run_totals import sums_of
from gridtally.values.amounts import JOULES_PER_KWH, count, hours_text
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.query_pb2 import Job
from gridtally_probe.wire.usage_pb2 import SCHEDULER_HTCONDOR, Resources, UsageRecord

HEADROOM = 1.2
"""A smaller request leaves this much room above what the job used."""


def efficiency_steps(pricer: Pricer, run: Run, job: Job) -> Iterator[tuple[str, str]]:
    record, sums = run.record, sums_of(pack_run(run))
    if not record.finished:
        return
    yield "Used", "; ".join(_uses(record, job))
    if sums.failed_runs:
        yield "Lost", f"the job ended as {record.state}, so all of its charge counts as wasted"
    elif advice := _advice(pricer, run, job):
        yield "Smaller", advice
    if sums.energy_joules:
        yield "Energy", f"{sums.energy_joules / JOULES_PER_KWH:,.3f} kWh, {_source_of_energy(run, sums)}"
    elif kwh := sums.whole_node_joules / JOULES_PER_KWH:
        yield "Energy", f"an unknown share of the {kwh:,.3f} kWh measured for its whole nodes"


def _uses(record: UsageRecord, job: Job) -> Iterator[str]:
    unknown, attempt = [], record.attempts[-1]
    is_htcondor = record.scheduler == SCHEDULER_HTCONDOR
    for name, field, seconds, column in (
        ("CPU", "used_cpu_millis", job.cpu_seconds, "RemoteUserCpu" if is_htcondor else "TotalCPU"),
        ("GPU", "used_gpu_millis", job.gpu_seconds, "GPUsAverageUsage" if is_htcondor else "TRESUsageInTot"),
    ):
        if seconds and record.HasField(field):
            used, allocated = getattr(record, field), seconds * 1000
            yield f"{hours_text(used)} of {hours_text(allocated)} {name} hours ({used / allocated:.1%})"
        elif seconds:
            unknown.append((name, column))
    if record.peak_memory_mib <= 0:
        unknown.append(("memory", "ResidentSetSize" if is_htcondor else "TRESUsageInTot"))
    elif memory := attempt.allocated.memory_mib:
        yield f"at most {record.peak_memory_mib:,} of {memory:,} MiB ({record.peak_memory_mib / memory:.1%})"
    else:
        yield f"at most {record.peak_memory_mib:,} MiB"
    if (limit := record.time_limit_seconds) > 0:
        yield f"{attempt.wall_seconds / limit:.1%} of its time limit of {hours_text(limit * 1000)} h"
    if unknown:
        names, columns = (", ".join(dict.fromkeys(texts)) for texts in zip(*unknown, strict=True))
        yield f"unknown for {names} (export {columns}{'' if is_htcondor else ', without -X'})"


def _source_of_energy(run: Run, sums: Sums) -> str:
    if sums.estimated_joules:
        return "estimated from the hardware's stated power"
    metered = run.record.energy_joules / JOULES_PER_KWH
    return f"its {run.price.node_share:.1%} share of the {metered:,.3f} kWh measured for its nodes"


def _advice(pricer: Pricer, run: Run, job: Job) -> str:
    record = run.record
    last = pricer.priced_intervals(record, billable_intervals(record), true_account(record))[-1]
    node = node_of(pricer.tariff(record.site), last.terms.rule, last.attempt)
    size = smaller_request(record, job, node)
    if size == last.attempt.allocated:
        return ""
    smaller = deepcopy(run)
    for attempt in smaller.record.attempts:
        attempt.allocated.CopyFrom(size)
        attempt.exclusive = False
        attempt.ClearField("node_shares")
    parts = [count(size.cpus, "CPU")]
    parts += [count(size.gpus, "GPU")] if size.gpus else []
    parts += [f"{size.memory_mib:,} MiB"] if size.memory_mib and record.peak_memory_mib else []
    request = f"{', '.join(parts)} on {count(size.nodes or 1, 'node')}"
    price, charged = pricer.price(smaller), Counter[str]()
    if price.set_aside:
        return ""
    for part in price.slices:
        charged[part.category] += part.charged_millis
    if charged == Counter(job.charged_millis):
        return f"{request} would have held what it used, for the same charge"
    costs = ", ".join(
        f"{hours_text(charged[name])} instead of {hours_text(job.charged_millis.get(name, 0))} "
        f"{pricer.policy.units.get(name, 'h')} of {name}"
        for name in sorted({*charged, *job.charged_millis})
    )
    return f"{request} would have cost {costs}, if the job had taken no longer"


def smaller_request(record: UsageRecord, job: Job, node: Hardware | None) -> Resources:
    """Returns an allocation for the job's mean use and peak memory. What was not measured stays as it was."""
    size = deepcopy(record.attempts[-1].allocated)
    if not job.wall_seconds:
        return size
    nodes, core = size.nodes or 1, node.cpus_per_core if node else 1
    shares = []

    def needed(allocated: int, used: float | None, unit: int = 1) -> int:
        amount = (
            allocated if used is None else min(allocated, unit * max(1, math.ceil(used * HEADROOM / unit)))
        )
        shares.append(amount / allocated if allocated else 0)
        return amount

    millis = job.wall_seconds * 1000
    size.cpus = needed(
        size.cpus, record.used_cpu_millis / millis if record.HasField("used_cpu_millis") else None, core
    )
    gpus = needed(size.gpus, record.used_gpu_millis / millis if record.HasField("used_gpu_millis") else None)
    if gpus < size.gpus and len(size.gpus_by_type) < 2:
        size.gpus = gpus
        size.gpus_by_type.update(dict.fromkeys(size.gpus_by_type, gpus))
    size.memory_mib = needed(size.memory_mib, record.peak_memory_mib or None, 128)
    if size.nodes:
        size.nodes = max(1, math.ceil(nodes * max(shares)))
    return size
