"""Whose slots each group's jobs ran on, and how much a group could afford to share."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from gridtally.scheduling.sharing.rules.owners import OwnedCpus, Owners
from gridtally.values.amounts import count
from gridtally.values.parsing import number_text

STEP_PERCENT = 5


@dataclass
class SlotUsage:
    """One group's CPU seconds."""

    own: int = 0
    lent: int = 0
    borrowed: int = 0
    common: int = 0
    """On slots that nobody owns."""
    daily: Counter[int] = field(default_factory=Counter)
    """Of its jobs, wherever they ran."""


class Proposal(NamedTuple):
    percent: Decimal
    cpus: int
    reason: str


def slot_usage(owners: Owners, cpu_seconds: Mapping[tuple[str, str, int], int]) -> dict[str, SlotUsage]:
    """From totals by project, slot owner and day. Each second lent is one borrowed."""
    lineage, group_of, named = cache(owners.lineage), cache(owners.group_of), cache(owners.named)
    found: dict[str, SlotUsage] = defaultdict(SlotUsage)
    for (project, slot_owner, day), seconds in cpu_seconds.items():
        owner = named(slot_owner)
        at_home = owner in lineage(project)
        use = found[owner if at_home else group_of(project)]
        use.daily[day] += seconds
        if at_home:
            use.own += seconds
        elif owner:
            use.borrowed += seconds
            found[owner].lent += seconds
        else:
            use.common += seconds
    return dict(found)


def shares_too_little(holding: OwnedCpus, minimum: Decimal) -> bool:
    return 100 * holding.shared < minimum * holding.owned


def utilisation_percent(use: SlotUsage, holding: OwnedCpus, period_seconds: int) -> float | None:
    capacity = holding.owned * period_seconds
    return 100 * (use.own + use.lent) / capacity if capacity else None


def propose(holding: OwnedCpus, daily: Sequence[int], days: int, demand: int, minimum: Decimal) -> Proposal:
    """An owner keeps what it needs on a busy day, or now, and shares the rest.

    `daily` has the CPU seconds of those of the days that had any. The busiest tenth is disregarded.
    """
    ranked = sorted(daily, reverse=True)
    busy = math.ceil(Fraction(ranked[days // 10], 86_400)) if days // 10 < len(ranked) else 0
    spare = max(holding.owned - max(busy, demand), 0)
    affordable = Decimal(100 * spare // holding.owned // STEP_PERCENT * STEP_PERCENT)
    reason = f"it used {count(busy, 'CPU')} on a busy day"
    reason += f" and wants {demand:,} now" if demand > busy else ""
    reason += f", which leaves {spare:,} of its {holding.owned:,}"
    reason += f"; the minimum is {number_text(minimum)}%" if affordable < minimum else ""
    percent = max(affordable, minimum)
    return Proposal(percent, math.ceil(percent * holding.owned / 100), reason)
