"""Decides from a project's balances whether a scheduler should lower or block its accounts."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from fnmatch import fnmatchcase
from typing import NamedTuple

from gridtally.ledger.balances.rules import DetailedBalance
from gridtally.ledger.journal.policy import BookedGrant
from gridtally.scheduling.control.settings import EnforcementRules
from gridtally.values.amounts import hours
from gridtally_probe.wire.enforcement_pb2 import CategoryStanding, ProjectStanding


class Restriction(IntEnum):
    NONE = 0
    LOWER = 1
    BLOCK = 2


class Verdict(NamedTuple):
    restriction: Restriction = Restriction.NONE
    why: str = ""


_RESTRICTIONS = {"ok": Restriction.NONE, "overdrawn": Restriction.LOWER}


def standing_at(
    site: str, day: int, grants: Sequence[BookedGrant], balance: DetailedBalance | None
) -> CategoryStanding:
    """Returns how a category stands at a site. It counts the grants valid there, and all sites' draws."""
    local = [grant for grant in grants if not grant.terms.sites or site in grant.terms.sites]
    valid = {grant.terms.id: grant for grant in local if grant.first_day <= day <= grant.last_day}
    if balance and valid:
        draws = tuple(draw for draw in balance.draws if draw.grant in valid)
        here = DetailedBalance(tuple(valid.values()), balance.period, draws)
        used, granted, ceiling = map(hours, (here.net_millis, here.granted_millis, here.ceiling_millis))
        detail = f"{used:,.2f} of {granted:,.2f} h used, ceiling {ceiling:,.2f}"
        return CategoryStanding(status=here.status, detail=detail)
    if ended := [grant.terms.end for grant in local if grant.last_day < day]:
        detail = f"its hours ended on {max(ended)}"
    elif local:
        detail = f"its hours start on {min(grant.terms.start for grant in local)}"
    else:
        detail = f"its hours are not valid at {site}"
    draws = balance.draws if balance else ()
    unpaid = sum(draw.net_millis for draw in draws if not draw.grant and draw.site == site)
    return CategoryStanding(status="no grant", detail=detail, used_anyway=unpaid > 0)


class AccountJudge:
    def __init__(
        self, projects: Iterable[ProjectStanding], categories: Iterable[str], rules: EnforcementRules
    ) -> None:
        self.projects = list(projects)
        self._rules = rules
        self._categories = {name.lower() for name in categories}
        named = {project.project: project for project in self.projects}
        named |= {alias: project for project in self.projects for alias in project.aliases}
        # Both schedulers ignore letter case, but an exact spelling comes first.
        self._named = {name.lower(): project for name, project in named.items()} | named

    def is_exempt(self, account: str) -> bool:
        return any(fnmatchcase(account.lower(), pattern.lower()) for pattern in self._rules.exempt)

    def verdict(self, account: str) -> Verdict:
        name, _, suffix = account.partition("@")
        project = self._named.get(name) or self._named.get(name.lower())
        granted = list(project.categories) if project else []
        if suffix.lower() in self._categories:
            granted = [standing for standing in granted if standing.category.lower() == suffix.lower()]
        else:
            granted = [standing for standing in granted if standing.charged_here]
        if self.is_exempt(account) or (not granted and self._rules.ungranted == "leave"):
            return Verdict()
        if not granted:
            return Verdict(Restriction.BLOCK, "it was never granted hours")
        if any(standing.status in _RESTRICTIONS for standing in granted):
            # A grant that ended does not count against a project that has stopped using it.
            granted = [
                standing for standing in granted if standing.status != "no grant" or standing.used_anyway
            ]
        restrictions = [_RESTRICTIONS.get(standing.status, Restriction.BLOCK) for standing in granted]
        restriction = max(restrictions)
        if min(restrictions) < restriction and self._rules.mixed == "lower":
            restriction = Restriction.LOWER
        troubled = [standing for standing in granted if standing.status != "ok"]
        causes = (f"{standing.category} {standing.status}: {standing.detail}" for standing in troubled)
        return Verdict(restriction, "; ".join(causes))
