"""What the administrator of a group or an experiment may see: the usage that counts as theirs, day by day."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from gridtally.ledger.site.affiliations import Affiliations
from gridtally.values.days import LAST_DAY

Span = tuple[int, int]
"""This is a first and a last day."""


@dataclass(frozen=True)
class Administration:
    affiliations: Affiliations
    groups: frozenset[str]
    experiments: frozenset[str]

    @classmethod
    def of(cls, affiliations: Affiliations, login: str) -> "Administration":
        groups, experiments = (
            frozenset(name for name, entry in entries.items() if login in entry.administrators)
            for entries in (affiliations.registry.groups, affiliations.registry.experiments)
        )
        return cls(affiliations, groups, experiments)

    def __bool__(self) -> bool:
        return bool(self.groups or self.experiments)

    def covers(self, group: str, experiment: str) -> bool:
        return group in self.groups or experiment in self.experiments

    def has(self, project: str, day: int, login: str = "") -> bool:
        return self.covers(*self.affiliations.on(project, day, login)[:2])

    def projects_on(self, day: int) -> frozenset[str]:
        projects = self.affiliations.registry.projects if self else ()
        return frozenset(name for name in projects if self.has(name, day))

    def projects_ever(self) -> frozenset[str]:
        projects = self.affiliations.names("projects") if self else ()
        return frozenset(
            name
            for name in projects
            if any(self.has(name, day) for day in self.affiliations.first_days(name))
        )

    def logins_ever(self) -> frozenset[str]:
        """Returns the users whose own group was ever one of these, or part of one of these experiments."""
        logins = self.affiliations.names("users") if self else ()
        return frozenset(
            login
            for login in logins
            if any(self.has("", day, login) for day in self.affiliations.first_days("", [login]))
        )

    def shares_of(
        self, project: str, logins: Collection[str]
    ) -> Iterator[tuple[Span, frozenset[str] | None]]:
        """Cuts all time into spans. In each, the project's usage counts for these logins, or for all if None.

        Only a project without a group is shared out, by the groups of its users.
        """

        def share_on(day: int) -> frozenset[str] | None:
            if self.has(project, day):
                return None
            return frozenset(login for login in logins if self.has(project, day, login))

        days = self.affiliations.first_days(project, logins)
        starts = [(next(same_days), share) for share, same_days in groupby(days, share_on)]
        for (first, share), (following, _) in pairwise([*starts, (LAST_DAY + 1, None)]):
            yield (first, following - 1), share
