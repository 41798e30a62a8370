"""Turns grants into shares, by weighing the hours of all categories into one figure."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

from gridtally.ledger.journal.policy import BookedGrant, Policy
from gridtally.values.amounts import MILLIS_PER_HOUR, TIB_HOURS
from gridtally.values.days import day_date
from gridtally.values.models import suggestion
from gridtally_probe.errors import InputError


class CategoryWeights:
    """Says what an hour of each category counts for, and remembers which categories it has weighed."""

    def __init__(
        self, policy: Policy, sites: Sequence[str], categories: Sequence[str], unit: str, day: int
    ) -> None:
        for site in sites:
            _known_name("site", site, {*policy.sites, *policy.zones})
        self.sites = tuple(sites)
        self.categories = tuple(_known_name("category", name, policy.categories) for name in categories)
        self._storage = {name for name, unit in policy.units.items() if unit == TIB_HOURS}
        self._factors = {
            (site.site, name): category.normalised_on(day_date(day))
            for site in policy.sites.values()
            for name, category in site.all_categories.items()
            if (not sites or site.site in sites)
            and (not categories or name in self.categories)
            and name not in self._storage
        }
        self._only_declared = bool(sites) and all(site in policy.sites for site in sites)
        units = Counter(name for factors in self._factors.values() for name in factors)
        self._unit = _known_name("normalised unit", unit, units) if unit else ""
        # One category that is worth the same everywhere needs no weighing.
        if units and not unit and len({(name, *f.items()) for (_, name), f in self._factors.items()}) > 1:
            self._unit = units.most_common(1)[0][0]
        self._default_weight = 0.0 if unit else 1.0
        self._weighed: set[tuple[str, str]] = set()

    def counts(self, category: str) -> bool:
        if category in self._storage or (self.categories and category not in self.categories):
            return False
        return bool(self._default_weight) or any(
            name == category and self._unit in factors for (_, name), factors in self._factors.items()
        )

    def hours(self, site: str, category: str, millis: float) -> float:
        if category in self._storage:
            return 0
        self._weighed.add((category, site))
        return millis / MILLIS_PER_HOUR * self._weight(site, category)

    def granted_hours(self, grant: BookedGrant, day: int, carried_millis: int) -> float:
        """Returns a grant's hours on the day, at the mean weight of the sites where it can be spent."""
        category, valid = grant.terms.category, grant.terms.sites
        if not grant.first_day <= day <= grant.last_day:
            return 0
        if valid and self.sites and not set(valid) & set(self.sites):
            return 0
        if self._only_declared and not any(name == category for _, name in self._factors):
            return 0
        sites = [site for site, name in self._factors if name == category and (not valid or site in valid)]
        millis = max(grant.millis_on(day) + carried_millis, 0)
        return fmean([self.hours(site, category, millis) for site in sites or [""]])

    def words(self) -> str:
        if not self._unit:
            names = sorted({category for category, _ in self._weighed}) or list(self.categories)
            return f"plain hours of {', '.join(names)}" if names else "plain hours"
        weights: dict[str, dict[float, None]] = {}
        for category, site in sorted(self._weighed):
            weights.setdefault(category, {})[self._weight(site, category)] = None
        listed = ", ".join(
            f"{name} x {' or '.join(f'{weight:g}' for weight in values)}" for name, values in weights.items()
        )
        return f"normalised {self._unit} hours" + (f" ({listed})" if listed else "")

    def warnings(self) -> list[str]:
        lacking = {
            name for name, site in self._weighed if self._unit not in self._factors.get((site, name), {})
        }
        if not lacking or not self._default_weight or (not self._unit and len(lacking) == 1):
            return []
        return [
            f"an hour of {', '.join(sorted(lacking))} counts as one, for want of a common `normalised` unit; "
            "give factors in the site file, or choose a category"
        ]

    def _weight(self, site: str, category: str) -> float:
        return float(self._factors.get((site, category), {}).get(self._unit, self._default_weight))


def _known_name(kind: str, name: str, known: Collection[str]) -> str:
    alike = [other for other in known if other == name or (kind != "site" and other.lower() == name.lower())]
    if not alike:
        hint = suggestion(name, sorted(known)) or (f"; use {', '.join(sorted(known))}" if known else "")
        raise InputError(f"there is no {kind} {name[:80]!r}{hint}")
    return name if name in alike else alike[0]


def granted_hours(
    policy: Policy, weighing: CategoryWeights, day: int, carried_in: Mapping[str, int]
) -> dict[str, dict[str, float]]:
    """Returns the weighed hours by project and category, for every project that ever had a grant."""
    return {
        project: {
            category: sum(
                weighing.granted_hours(grant, day, carried_in.get(grant.terms.id, 0)) for grant in grants
            )
            for category, grants in allocations.items()
            if weighing.counts(category)
        }
        for project, allocations in policy.allocations.items()
    }
