"""Charges in units that compare categories and sites."""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction

from gridtally.values.amounts import scaled
from gridtally_probe.errors import InputError
from gridtally_probe.wire.query_pb2 import GetBalancesResponse


class Normaliser:
    """It remembers which charges it had no factor for."""

    def __init__(self, factors: Mapping[tuple[str, str], Mapping[str, Fraction]]) -> None:
        self._factors = factors
        self.units = sorted({unit for each in factors.values() for unit in each})
        self._met: set[tuple[str, str]] = set()

    def worth(self, charges: Mapping[tuple[str, str], int]) -> dict[str, int]:
        """By unit, of millis by site and category."""
        found: Counter[str] = Counter()
        for key, millis in charges.items():
            if millis:
                self._met.add(key)
            for unit, factor in self._factors.get(key, {}).items():
                found[unit] += scaled(millis, factor)
        return _bounded(found)

    def worth_anywhere(self, category: str, millis: int) -> dict[str, int]:
        """In the units whose factor is the same at every site that has the category."""
        each = [factors for (_, name), factors in self._factors.items() if name == category]
        agreed = set.intersection(*(set(factors.items()) for factors in each)) if each else set()
        return _bounded({unit: scaled(millis, factor) for unit, factor in agreed})

    def warnings(self) -> list[str]:
        if not self.units:
            return ["no category has `normalised` factors in its site file"]
        found = []
        for site, category in sorted(self._met):
            own = self._factors.get((site, category), {})
            elsewhere = {
                unit for (_, name), each in self._factors.items() if name == category for unit in each
            }
            if lacking := sorted(elsewhere - own.keys()):
                found.append(
                    f"{site} gives {category} no factor for {', '.join(lacking)}, so it is left out there"
                )
            elif not own:
                found.append(f"{site} gives {category} no factor, so it is in no normalised figure")
        return found


def _bounded(worth: Mapping[str, int]) -> dict[str, int]:
    for unit, millis in worth.items():
        if abs(millis) >= 2**63:
            raise InputError(f"a figure in {unit} is too large to report; check that unit's factors")
    return dict(worth)


def normalise_balances(response: GetBalancesResponse, normaliser: Normaliser) -> list[str]:
    """Returns warnings."""
    response.normalised_units.extend(normaliser.units)
    for balance in response.balances:
        used = {(each.site, balance.category): each.used_millis for each in balance.sites}
        balance.normalised_used_millis.update(normaliser.worth(used))
        balance.normalised_remaining_millis.update(
            normaliser.worth_anywhere(balance.category, balance.remaining_millis)
        )
    return normaliser.warnings()
