"""Works out whose slots each group's jobs ran on, and how much a group could afford to share."""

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
from gridtally.values.capacity import Capacity, total_capacity
from gridtally.values.parsing import number_text

STEP_PERCENT = 5


@dataclass
class SlotUsage:
    """Counts one group's CPU seconds, or its GPU seconds, by whose slots were used."""

    own: int = 0
    lent: int = 0
    borrowed: int = 0
    common: int = 0
    """These seconds were spent on slots that nobody owns."""
    daily: Counter[int] = field(default_factory=Counter)
    """This maps a day to the CPU seconds of the group's jobs, wherever they ran."""


class Proposal(NamedTuple):
    percent: Decimal
    cpus: int
    reason: str


def slot_usage(owners: Owners, totals: Mapping[tuple[str, str, int], int]) -> dict[str, SlotUsage]:
    """Returns each group's usage, from totals by project, slot owner and day."""
    lineage, group_of, named = cache(owners.lineage), cache(owners.group_of), cache(owners.named)
    usage: dict[str, SlotUsage] = defaultdict(SlotUsage)
    for (project, slot_owner, day), seconds in totals.items():
        owner = named(slot_owner)
        at_home = owner in lineage(project)
        use = usage[owner if at_home else group_of(project)]
        use.daily[day] += seconds
        if at_home:
            use.own += seconds
        elif owner:
            use.borrowed += seconds
            usage[owner].lent += seconds
        else:
            use.common += seconds
    return dict(usage)


def shares_too_little(cpus: OwnedCpus, minimum: Decimal) -> bool:
    return 100 * cpus.shared < minimum * cpus.owned


def owned_capacity(
    owners: Owners,
    reported: Mapping[int, Mapping[str, Capacity]],
    lengths: Mapping[int, int],
    today: Mapping[str, tuple[int, int]],
) -> dict[str, Capacity]:
    """Adds up what each owner's slots offered over days of these lengths.

    Today's CPUs and GPUs stand in on days when the pool named no owners, and for owners that it never named.
    """
    named = cache(owners.named)
    in_pool = {named(owner) for owned in reported.values() for owner in owned}
    parts = defaultdict[str, list[Capacity]](list)
    for owned in filter(any, reported.values()):
        for owner, offered in owned.items():
            parts[named(owner)].append(offered)
    unreported = sum(seconds for day, seconds in lengths.items() if not any(reported.get(day, ())))
    for name, (cpus, gpus) in today.items():
        seconds = unreported if name in in_pool else sum(lengths.values())
        parts[name].append(Capacity(cpus * seconds, gpus * seconds))
    return {name: total_capacity(offered) for name, offered in parts.items()}


def utilisation_percent(use: SlotUsage, offered_seconds: int) -> float | None:
    return 100 * (use.own + use.lent) / offered_seconds if offered_seconds else None


def propose(cpus: OwnedCpus, daily: Sequence[int], days: int, demand: int, minimum: Decimal) -> Proposal:
    """Proposes that an owner keeps what it needs on a busy day, or now, and shares the rest.

    `daily` has the CPU seconds of the days with any usage. The busiest tenth of all days is ignored.
    """
    ranked = sorted(daily, reverse=True)
    busy = math.ceil(Fraction(ranked[days // 10], 86_400)) if days // 10 < len(ranked) else 0
    spare = max(cpus.owned - max(busy, demand), 0)
    affordable = Decimal(100 * spare // cpus.owned // STEP_PERCENT * STEP_PERCENT)
    reason = f"it used {count(busy, 'CPU')} on a busy day"
    reason += f" and wants {demand:,} now" if demand > busy else ""
    reason += f", which leaves {spare:,} of its {cpus.owned:,}"
    reason += f"; the minimum is {number_text(minimum)}%" if affordable < minimum else ""
    percent = max(affordable, minimum)
    return Proposal(percent, math.ceil(percent * cpus.owned / 100), reason)
