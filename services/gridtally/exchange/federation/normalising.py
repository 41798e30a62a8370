"""Converts charges to normalised units, in which categories and sites can be compared."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache

from gridtally.ledger.balances.drawdown import Draw
from gridtally.values.amounts import scaled
from gridtally.values.parsing import parse_number
from gridtally_probe.errors import InputError
from gridtally_probe.wire.federation_pb2 import PeerSite
from gridtally_probe.wire.query_pb2 import Balance

Charges = Mapping[tuple[str, str, int], int]
"""These are charges by site, category and day."""


class Normaliser:
    """Converts charges, and remembers which of them had no factor."""

    def __init__(self, sites: Iterable[PeerSite]) -> None:
        self._categories = {(site.name, listed.name): listed for site in sites for listed in site.categories}
        self._units_of: dict[str, set[str]] = {}
        for listed in self._categories.values():
            units = self._units_of.setdefault(listed.name, set())
            units.update(listed.normalised, (dated.unit for dated in listed.dated_factors))
        self.units = sorted({unit for units in self._units_of.values() for unit in units})
        self.has_dates = any(listed.dated_factors for listed in self._categories.values())
        self._lacking: dict[tuple[str, str], set[str]] = {}
        self._factors = cache(self._factors_on)

    def _factors_on(self, site: str, category: str, day: int) -> dict[str, Fraction]:
        if not (listed := self._categories.get((site, category))):
            return {}
        valid = [dated for dated in listed.dated_factors if dated.first_day <= day <= dated.last_day]
        texts = dict(listed.normalised) | {d.unit: d.factor for d in sorted(valid, key=lambda d: d.first_day)}
        return {unit: Fraction(parse_number(text)) for unit, text in texts.items()}

    def convert(self, charges: Charges) -> dict[str, int]:
        """Returns a sum for every normalised unit. It rounds once for each site, category and factor."""
        parts: Counter[tuple[str, Fraction, str, str]] = Counter()
        for (site, category, day), millis in charges.items():
            factors = self._factors(site, category, day)
            lacking = self._units_of.get(category, set()) - factors.keys()
            if millis and (lacking or not factors):
                self._lacking.setdefault((site, category), set()).update(lacking)
            for unit, factor in factors.items():
                parts[unit, factor, site, category] += millis
        sums: Counter[str] = Counter()
        for (unit, factor, _, _), millis in parts.items():
            sums[unit] += scaled(millis, factor)
        return _bounded(sums)

    def add_to(self, balance: Balance, draws: Iterable[Draw], day: int) -> None:
        """The hours left are converted only where all sites that have the category agree on the day."""
        used: Counter[tuple[str, str, int]] = Counter()
        for draw in draws:
            used[draw.site, balance.category, draw.day] += draw.net_millis + draw.refunded_millis
        balance.normalised_used_millis.update(self.convert(used))
        by_site = [
            set(self._factors(*key, day).items()) for key in self._categories if key[1] == balance.category
        ]
        agreed = set.intersection(*by_site) if by_site else set()
        left = {unit: scaled(balance.remaining_millis, factor) for unit, factor in agreed}
        balance.normalised_remaining_millis.update(_bounded(left))

    def warnings(self) -> list[str]:
        if not self.units:
            return ["no category has `normalised` factors in its site file"]
        when = " on some days" if self.has_dates else ""
        return [
            f"{site} gives {category} no factor for {', '.join(sorted(units))}{when}, so it is left out there"
            if units
            else f"{site} gives {category} no factor, so it is in no normalised figure"
            for (site, category), units in sorted(self._lacking.items())
        ]


def _bounded(amounts: Mapping[str, int]) -> dict[str, int]:
    for unit, millis in amounts.items():
        if abs(millis) >= 2**63:
            raise InputError(f"a figure in {unit} is too large to report; check that unit's factors")
    return dict(amounts)
