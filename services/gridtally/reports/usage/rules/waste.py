"""Turns sums into figures of efficiency and energy, and says what those figures leave out."""

from collections.abc import Iterator

from gridtally.ledger.totals.daily import Sums
from gridtally.values.amounts import JOULES_PER_KWH

EFFICIENCY_SUMS = (
    *("time_limit_seconds", "limited_wall_seconds", "finished_runs", "measured_runs", "idle_cpu_seconds"),
    *("failed_runs", "failed_cpu_seconds", "failed_gpu_seconds", "measured_cpu_seconds", "used_cpu_seconds"),
    *("measured_gpu_seconds", "used_gpu_seconds", "measured_memory_gib_seconds", "used_memory_gib_seconds"),
)
ENERGY_SUMS = ("finished_runs", "energy_runs", "energy_joules", "estimated_joules", "whole_node_joules")


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def efficiency(sums: Sums) -> dict[str, float | None]:
    """Each figure covers the finished runs that report it, and is None if none does."""
    gpu, memory = sums.measured_gpu_seconds, sums.measured_memory_gib_seconds
    return {
        "wasted_cpu_hours": sums.idle_cpu_seconds / 3600 if sums.measured_runs else None,
        "cpu_efficiency_percent": ratio(100 * sums.used_cpu_seconds, sums.measured_cpu_seconds),
        "wasted_gpu_hours": (gpu - sums.used_gpu_seconds) / 3600 if gpu else None,
        "gpu_efficiency_percent": ratio(100 * sums.used_gpu_seconds, gpu),
        "unused_memory_gib_hours": max(memory - sums.used_memory_gib_seconds, 0) / 3600 if memory else None,
        "memory_efficiency_percent": ratio(100 * sums.used_memory_gib_seconds, memory),
        "time_limit_used_percent": ratio(100 * sums.limited_wall_seconds, sums.time_limit_seconds),
        "failed_runs": sums.failed_runs,
        "failed_cpu_hours": sums.failed_cpu_seconds / 3600,
        "failed_gpu_hours": sums.failed_gpu_seconds / 3600,
        "measured_runs_percent": ratio(100 * sums.measured_runs, sums.finished_runs),
    }


def knows_waste(sums: Sums) -> bool:
    """Says whether a wasted charge of zero means that nothing was wasted, and not that nothing is known."""
    return bool(sums.measured_gpu_seconds if sums.gpu_seconds else sums.measured_runs)


def energy(sums: Sums) -> dict[str, float | None]:
    return {
        "energy_kwh": sums.energy_joules / JOULES_PER_KWH if sums.energy_joules else None,
        "estimated_energy_kwh": sums.estimated_joules / JOULES_PER_KWH if sums.energy_joules else None,
        "whole_node_energy_kwh": sums.whole_node_joules / JOULES_PER_KWH or None,
    }


def efficiency_gaps(sums: Sums) -> Iterator[str]:
    """Names the figures that are unknown, and the columns that would give them."""
    if not sums.finished_runs:
        return
    if unmeasured := sums.finished_runs - sums.measured_runs:
        yield (
            f"the CPU use of {unmeasured:,} of {sums.finished_runs:,} finished runs is unknown and left out: "
            "export TotalCPU, without sacct's -X (HTCondor: RemoteUserCpu)"
        )
    if not sums.measured_memory_gib_seconds:
        yield (
            "memory use is unknown: export AllocTRES with TRESUsageInTot, or with MaxRSS and NTasks, "
            "without sacct's -X (HTCondor: ResidentSetSize)"
        )
    if sums.gpu_seconds and not sums.measured_gpu_seconds:
        yield (
            "GPU use is unknown: export TRESUsageInTot, without sacct's -X. It has gres/gpuutil from Slurm "
            "23.02, with AutoDetect=nvml or rsmi (HTCondor: GPUsAverageUsage)"
        )
    if not sums.time_limit_seconds:
        yield "time limits are unknown: export TimelimitRaw (HTCondor: AllowedExecuteDuration)"


def energy_gaps(sums: Sums) -> Iterator[str]:
    if 0 < sums.energy_runs < sums.finished_runs:
        yield (
            f"the energy covers only {sums.energy_runs:,} of {sums.runs:,} runs: "
            "export ConsumedEnergyRaw, or give the site's hardware its `watts`"
        )
    if sums.whole_node_joules:
        yield (
            f"the energy leaves out {sums.whole_node_joules / JOULES_PER_KWH:,.2f} kWh of readings from "
            "nodes of unknown size, which jobs may have shared: give the site's rules their `hardware`"
        )
