"""Converts charges to normalised units, in which categories and sites can be compared."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction

from gridtally.ledger.balances.drawdown import Draw
from gridtally.values.amounts import scaled
from gridtally_probe.errors import InputError
from gridtally_probe.wire.query_pb2 import Balance


class Normaliser:
    """Converts charges, and remembers which of them had no factor."""

    def __init__(self, factors: Mapping[tuple[str, str], Mapping[str, Fraction]]) -> None:
        self._factors = factors
        self.units = sorted({unit for by_unit in factors.values() for unit in by_unit})
        self._seen: set[tuple[str, str]] = set()

    def convert(self, charges: Mapping[tuple[str, str], int]) -> dict[str, int]:
        """Converts charges by site and category to a sum for every normalised unit."""
        sums: Counter[str] = Counter()
        for key, millis in charges.items():
            if millis:
                self._seen.add(key)
            for unit, factor in self._factors.get(key, {}).items():
                sums[unit] += scaled(millis, factor)
        return _bounded(sums)

    def convert_at_any_site(self, category: str, millis: int) -> dict[str, int]:
        """Converts an amount to the units whose factor is the same at every site that has the category."""
        site_factors = [factors for (_, name), factors in self._factors.items() if name == category]
        agreed = (
            set.intersection(*(set(factors.items()) for factors in site_factors)) if site_factors else set()
        )
        return _bounded({unit: scaled(millis, factor) for unit, factor in agreed})

    def add_to(self, balance: Balance, daily_draws: Iterable[Draw], day: int) -> None:
        used: Counter[tuple[str, str]] = Counter()
        for draw in daily_draws:
            used[draw.site, balance.category] += draw.net_millis + draw.refunded_millis
        balance.normalised_used_millis.update(self.convert(used))
        balance.normalised_remaining_millis.update(
            self.convert_at_any_site(balance.category, balance.remaining_millis)
        )

    def warnings(self) -> list[str]:
        if not self.units:
            return ["no category has `normalised` factors in its site file"]
        warnings = []
        for site, category in sorted(self._seen):
            site_factors = self._factors.get((site, category), {})
            elsewhere = {
                unit for (_, name), factors in self._factors.items() if name == category for unit in factors
            }
            if lacking := sorted(elsewhere - site_factors.keys()):
                warnings.append(
                    f"{site} gives {category} no factor for {', '.join(lacking)}, so it is left out there"
                )
            elif not site_factors:
                warnings.append(f"{site} gives {category} no factor, so it is in no normalised figure")
        return warnings


def _bounded(amounts: Mapping[str, int]) -> dict[str, int]:
    for unit, millis in amounts.items():
        if abs(millis) >= 2**63:
            raise InputError(f"a figure in {unit} is too large to report; check that unit's factors")
    return dict(amounts)
