"""From balances to what a scheduler should do with an account."""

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
    measure: Restriction = Restriction.NONE
    why: str = ""


_RESTRICTIONS = {"ok": Restriction.NONE, "overdrawn": Restriction.LOWER}


def standing_at(
    site: str, day: int, grants: Sequence[BookedGrant], now: DetailedBalance | None
) -> CategoryStanding:
    """Only grants that are valid at the site count, with all that any site drew from them."""
    local = [grant for grant in grants if not grant.terms.sites or site in grant.terms.sites]
    valid = {grant.terms.id: grant for grant in local if grant.first_day <= day <= grant.last_day}
    if now and valid:
        draws = tuple(draw for draw in now.draws if draw.grant in valid)
        here = DetailedBalance(tuple(valid.values()), now.period, draws)
        used, granted, ceiling = map(hours, (here.net_millis, here.granted_millis, here.ceiling_millis))
        detail = f"{used:,.2f} of {granted:,.2f} h used, ceiling {ceiling:,.2f}"
        return CategoryStanding(status=here.status, detail=detail)
    if ended := [grant.terms.end for grant in local if grant.last_day < day]:
        detail = f"its hours ended on {max(ended)}"
    elif local:
        detail = f"its hours start on {min(grant.terms.start for grant in local)}"
    else:
        detail = f"its hours are not valid at {site}"
    unpaid = sum(draw.net_millis for draw in now.draws if not draw.grant and draw.site == site) if now else 0
    return CategoryStanding(status="no grant", detail=detail, used_anyway=unpaid > 0)


class AccountJudge:
    def __init__(
        self, projects: Iterable[ProjectStanding], categories: Iterable[str], rules: EnforcementRules
    ) -> None:
        self.projects = list(projects)
        self._rules = rules
        self._categories = {name.lower() for name in categories}
        named = {each.project: each for each in self.projects}
        named |= {alias: each for each in self.projects for alias in each.aliases}
        # Both schedulers ignore letter case, but an exact spelling comes first.
        self._named = {name.lower(): each for name, each in named.items()} | named

    def is_exempt(self, account: str) -> bool:
        return any(fnmatchcase(account.lower(), pattern.lower()) for pattern in self._rules.exempt)

    def verdict(self, account: str) -> Verdict:
        name, _, suffix = account.partition("@")
        project = self._named.get(name) or self._named.get(name.lower())
        granted = list(project.categories) if project else []
        if suffix.lower() in self._categories:
            granted = [each for each in granted if each.category.lower() == suffix.lower()]
        else:
            granted = [each for each in granted if each.charged_here]
        if self.is_exempt(account) or (not granted and self._rules.ungranted == "leave"):
            return Verdict()
        if not granted:
            return Verdict(Restriction.BLOCK, "it was never granted hours")
        if any(each.status in _RESTRICTIONS for each in granted):
            # A grant that ended does not count against a project that has stopped using it.
            granted = [each for each in granted if each.status != "no grant" or each.used_anyway]
        measures = [_RESTRICTIONS.get(each.status, Restriction.BLOCK) for each in granted]
        measure = max(measures)
        if min(measures) < measure and self._rules.mixed == "lower":
            measure = Restriction.LOWER
        causes = (f"{each.category} {each.status}: {each.detail}" for each in granted if each.status != "ok")
        return Verdict(measure, "; ".join(causes))
