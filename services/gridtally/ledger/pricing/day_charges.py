"""Turns rates and times into whole-number charges for each day. Every price is worked out here."""

from collections.abc import Sequence
from fractions import Fraction

from msgspec.structs import replace

from gridtally.ledger.packed_runs import DayCharge
from gridtally.ledger.pricing.billed_resources import UnpricedError
from gridtally.ledger.pricing.tariff import Terms
from gridtally.values.amounts import MAX_MILLIS, scaled
from gridtally.values.days import apportion

MAX_SLICES = 9000
"""OpenSearch allows 10,000 nested documents in one."""
HOLD_SECONDS = 86_400
"""A running job without a time limit holds the price of this much more time."""
MAX_HOLD_SECONDS = 4 * 366 * 86_400
"""No longer job is accepted, and the holds of absurd time limits would overflow their total."""

Interval = tuple[Terms, str, list[tuple[int, int]], int]
"""An interval has its terms, the owner of its slot, its seconds on each day, and the seconds to charge."""


def seconds_to_hold(time_limit_seconds: int, wall_seconds: int) -> int:
    """Returns how much longer a running job may run."""
    if time_limit_seconds <= 0:
        return HOLD_SECONDS
    return min(max(time_limit_seconds - wall_seconds, 0), MAX_HOLD_SECONDS)


def day_charges(intervals: Sequence[Interval], held_seconds: int) -> tuple[DayCharge, ...]:
    """Cuts each interval's charge into days, so that they add up exactly. Raises UnpricedError."""
    terms, owner, days, wall = intervals[-1]
    if len(intervals) == len(days) == len(terms.millis_a_second) == 1 and not held_seconds:
        # Nine jobs in ten have nothing to cut up or to add.
        category, rate = terms.millis_a_second[0]
        if (charge := scaled(wall, rate)) <= MAX_MILLIS:
            return (DayCharge(days[0][0], category, 1, terms.cpus * wall, charge, terms.gpus * wall, owner),)
    sums = _sums_by_day(intervals)
    if sum(charge for _, _, charge in sums.values()) > MAX_MILLIS:
        raise UnpricedError("its charge passes the limit of 2.5 billion hours")
    # The run counts once in each of its categories, and once overall: in its last interval's first.
    main, rates = terms.millis_a_second[0][0], dict(terms.millis_a_second)
    counted = {(days[-1][0], key[1], owner, key[1] != main): None for key in sums}
    for key in counted:
        sums.setdefault(key, [0, 0, 0])
    if len(sums) > MAX_SLICES:
        raise UnpricedError(f"its days times its categories pass the limit of {MAX_SLICES:,}")
    charges = []
    for key, (cpu_seconds, gpu_seconds, charge) in sums.items():
        day, category, slot_owner, secondary = key
        runs = int(key in counted)
        held = min(scaled(held_seconds, rates[category]), MAX_MILLIS) if runs and category in rates else 0
        charges.append(
            DayCharge(day, category, runs, cpu_seconds, charge, gpu_seconds, slot_owner, secondary, 0, held)
        )
    return tuple(charges)


def _sums_by_day(intervals: Sequence[Interval]) -> dict[tuple[int, str, str, bool], list[int]]:
    """Returns CPU seconds, GPU seconds and the charge, under (day, category, owner, secondary)."""
    sums: dict[tuple[int, str, str, bool], list[int]] = {}
    for terms, owner, days, wall in intervals:
        weights = [seconds for _, seconds in days]
        cpu_parts, gpu_parts = apportion(terms.cpus * wall, weights), apportion(terms.gpus * wall, weights)
        for position, (category, rate) in enumerate(terms.millis_a_second):
            parts = zip(days, cpu_parts, gpu_parts, apportion(scaled(wall, rate), weights), strict=True)
            for (day, _), cpu_seconds, gpu_seconds, charge in parts:
                total = sums.setdefault((day, category, owner, position > 0), [0, 0, 0])
                total[0] += cpu_seconds
                total[1] += gpu_seconds
                total[2] += charge
    return sums


def with_refund(charges: Sequence[DayCharge], share: Fraction) -> tuple[DayCharge, ...]:
    """Refunds a share of each category's charge, spread over its days in proportion."""
    refunds = {}
    for category in {part.category for part in charges}:
        amounts = [part.charged_millis for part in charges if part.category == category]
        refunds[category] = iter(apportion(scaled(sum(amounts), share), amounts))
    return tuple(replace(part, refunded_millis=next(refunds[part.category])) for part in charges)
