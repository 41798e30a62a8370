"""Each member's part in a balance."""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction

from gridtally.core.amounts import scaled
from gridtally.core.balances import Standing
from gridtally.core.days import apportion
from gridtally.core.totals import Sums, added


def member_shares(now: Standing, daily: Mapping[tuple[int, str, str], Sums]) -> dict[tuple[str, str], Sums]:
    """By site and user, from totals by day, site and user.

    Where other grants paid for part of a day, each user has their share of the rest.
    """
    used: Counter[tuple[int, str]] = Counter()
    refunded: Counter[tuple[int, str]] = Counter()
    for draw in now.draws:
        used[draw.day, draw.site] += draw.net_millis + draw.refunded_millis
        refunded[draw.day, draw.site] += draw.refunded_millis
    days: dict[tuple[int, str], dict[str, Sums]] = {}
    for (day, site, user), sums in sorted(daily.items()):
        days.setdefault((day, site), {})[user] = sums
    shares: dict[tuple[str, str], Sums] = {}
    for key, users in days.items():
        charges = [sums.charged_millis for sums in users.values()]
        share = Fraction(used[key], sum(charges)) if any(charges) else Fraction(1)
        refunds = apportion(refunded[key], [sums.refunded_millis for sums in users.values()])
        for (user, sums), charge, refund in zip(
            users.items(), apportion(used[key], charges), refunds, strict=True
        ):
            part = Sums(runs=scaled(sums.runs, share), charged_millis=charge, refunded_millis=refund)
            shares[key[1], user] = added(shares.get((key[1], user), Sums()), part)
    return shares
