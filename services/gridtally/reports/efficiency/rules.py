"""Names the kinds of waste, and words a project's digest."""

from collections.abc import Mapping
from typing import NamedTuple


class Ranking(NamedTuple):
    """These are the figures that rank a kind of waste."""

    of_totals: str
    of_jobs: str


RANKINGS = {
    "cpu": Ranking("wasted_cpu_hours", "wasted_cpu"),
    "gpu": Ranking("wasted_gpu_hours", "wasted_gpu"),
    "memory": Ranking("unused_memory_gib_hours", "unused_memory"),
    "failed": Ranking("failed_cpu_hours", "cpu"),
    "cost": Ranking("wasted_cost", "wasted_charge"),
}
WASTED_COST = "wasted_cost_"
"""A currency follows this in the name of a figure."""


def digest_text(project: str, site: str, month: str, runs: int, figures: Mapping[str, float]) -> str:
    """It names no user, since alerts are stored and published. The command at its end does."""
    parts = [
        f"{figures[f'{name.lower()}_efficiency_percent']:.0f}% of their {name} time "
        f"({figures[f'wasted_{name.lower()}_hours']:,.0f} hours idle)"
        for name in ("CPU", "GPU")
        if f"{name.lower()}_efficiency_percent" in figures
    ]
    for figure, name in (("memory_efficiency_percent", "memory"), ("time_limit_used_percent", "time limits")):
        parts += [f"{figures[figure]:.0f}% of their {name}"] if figure in figures else []
    failed = f"{figures['failed_runs']:,.0f} of {runs:,} runs failed or timed out"
    sentences = [f"Efficiency of {project} at {site} in {month}: {failed}."]
    if parts:
        sentences.append(f"The runs used {', '.join(parts)}.")
    if (measured := figures.get("measured_runs_percent", 100)) < 100:
        sentences.append(f"CPU use is known for {int(measured)}% of them.")
    sentences += [
        f"Idle and failed work cost {amount:,.2f} {name.removeprefix(WASTED_COST)}."
        for name, amount in sorted(figures.items())
        if name.startswith(WASTED_COST)
    ]
    if "energy_kwh" in figures:
        estimated = f" ({kwh:,.0f} estimated)" if (kwh := figures["estimated_energy_kwh"]) else ""
        sentences.append(f"They took {figures['energy_kwh']:,.0f} kWh{estimated}.")
    return " ".join(sentences)
