"""Works out group quotas from owned CPUs and lending, and divides the surplus among busy groups."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from gridtally.scheduling.sharing.rules.lending import SlotUsage
from gridtally.scheduling.sharing.rules.owners import OwnedCpus
from gridtally.values.amounts import scaled
from gridtally.values.days import apportion

NOBODY = ""
"""The CPUs that no group owns are listed under this name."""


class Quota(NamedTuple):
    cpus: int
    surplus: int
    """The group would get these CPUs beyond its quota, at the present demand."""
    reason: str


def quotas(
    holdings: Mapping[str, OwnedCpus],
    uses: Mapping[str, SlotUsage],
    demands: Mapping[str, int],
    period_seconds: int,
    reward_percent: Decimal,
) -> dict[str, Quota]:
    """Returns each group's quota. Quotas never exceed the pool in sum, nor fall below exclusive CPUs."""
    names = sorted({*holdings, *uses, *demands} - {NOBODY})
    holding = {name: holdings.get(name, OwnedCpus()) for name in names}
    lent = dict.fromkeys(names, Fraction()) | {
        name: Fraction(use.lent - use.borrowed, max(period_seconds, 1)) for name, use in uses.items()
    }
    common = holdings.get(NOBODY, OwnedCpus()).owned
    moved = _rewards(holding, lent, common, Fraction(reward_percent) / 100)
    cpus = {name: holding[name].owned + moved[name] for name in names}
    wanted = {name: demands.get(name, 0) for name in names}
    # Idle exclusive CPUs are of use to nobody else.
    idle = sum(max(cpus[name] - max(wanted[name], holding[name].exclusive), 0) for name in names)
    spare = idle + common - sum(moved.values())
    extra = divide_surplus(spare, {name: wanted[name] - cpus[name] for name in names}, cpus)
    group_quotas = {}
    for name in names:
        reason = f"owns {holding[name].owned:,}"
        if moved[name]:
            verb = "lending" if moved[name] > 0 else "borrowing"
            reason += f", {moved[name]:+,} for {verb} {float(abs(lent[name])):,.1f} on average"
        if wanted[name] > cpus[name]:
            reason += f"; wants {wanted[name] - cpus[name]:,} more, gets {extra[name]:,} of {spare:,} spare"
        group_quotas[name] = Quota(cpus[name], extra[name], reason)
    return group_quotas


def _rewards(
    holding: Mapping[str, OwnedCpus], lent: Mapping[str, Fraction], common: int, reward: Fraction
) -> dict[str, int]:
    """Moves quota to lenders. Borrowers pay from their shared CPUs, or from common ones if they own none."""
    moved = dict.fromkeys(holding, 0)
    lenders = [name for name in holding if lent[name] > 0 and holding[name].owned]
    if not lenders:
        return moved
    owed = {name: -reward * lent[name] for name in holding if lent[name] < 0}
    moved |= {name: -min(int(cpus), holding[name].shared) for name, cpus in owed.items()}
    guests = min(int(sum(cpus for name, cpus in owed.items() if not holding[name].owned)), common)
    weights = [int(lent[name] * 10**9) + 1 for name in lenders]
    return moved | dict(zip(lenders, apportion(guests - sum(moved.values()), weights), strict=True))


def divide_surplus(spare: int, wants: Mapping[str, int], quota: Mapping[str, int]) -> dict[str, int]:
    """Divides spare CPUs by quota, up to what each group wants. Groups without a quota share the rest."""
    surplus = dict.fromkeys(wants, 0)
    for with_quota in (True, False):
        weights = {
            name: quota[name] or 1 for name in wants if wants[name] > 0 and bool(quota[name]) == with_quota
        }
        total = sum(weights.values())
        # Those who are soonest satisfied come first, and leave the rest to the others.
        for name in sorted(weights, key=lambda name: (Fraction(wants[name], weights[name]), name)):
            surplus[name] = min(wants[name], scaled(spare, Fraction(weights[name], total)))
            spare -= surplus[name]
            total -= weights[name]
    return surplus
