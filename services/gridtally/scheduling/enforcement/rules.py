"""Decides from a project's balances whether a scheduler should lower, limit or block its accounts."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from fnmatch import fnmatchcase
from typing import NamedTuple

from gridtally.ledger.balances.rules import Balance
from gridtally.ledger.journal.policy import BookedGrant
from gridtally.scheduling.control.settings import EnforcementRules
from gridtally.scheduling.enforcement.allowances import Charge, JobKind, possible_charges
from gridtally.values.amounts import hours
from gridtally_probe.wire.enforcement_pb2 import CategoryStanding, ListStandingsResponse, ProjectStanding


class Restriction(IntEnum):
    NONE = 0
    LOWER = 1
    BLOCK = 2


class Verdict(NamedTuple):
    restriction: Restriction = Restriction.NONE
    why: str = ""


_RESTRICTIONS = {"ok": Restriction.NONE, "overdrawn": Restriction.LOWER}


def standing_at(
    site: str, day: int, grants: Sequence[BookedGrant], balance: Balance | None
) -> CategoryStanding:
    """Returns how a category stands at a site, from the balance of the grants that are valid there."""
    if balance and balance.grants:
        used, granted, ceiling = map(
            hours, (balance.net_millis, balance.granted_millis, balance.ceiling_millis)
        )
        detail = f"{used:,.2f} of {granted:,.2f} h used, ceiling {ceiling:,.2f}"
        standing = CategoryStanding(status=balance.status, detail=detail, left_millis=balance.headroom_millis)
        for draw in balance.draws:
            standing.used_millis[draw.site] += draw.net_millis
        return standing
    local = [grant for grant in grants if grant.is_valid_at(site)]
    if ended := [grant.terms.end for grant in local if grant.last_day < day]:
        detail = f"its hours ended on {max(ended)}"
    elif local:
        detail = f"its hours start on {min(grant.terms.start for grant in local)}"
    else:
        detail = f"its hours are not valid at {site}"
    return CategoryStanding(
        status="no grant", detail=detail, used_anyway=bool(balance and balance.net_millis > 0)
    )


def keep_stricter(standings: ListStandingsResponse, earlier: ListStandingsResponse) -> None:
    """Puts back the earlier figures, less what was used since, so that a partial answer lifts no limit."""
    projects = {project.project: project for project in standings.projects}
    for before in earlier.projects:
        project = projects.get(before.project) or standings.projects.add(project=before.project)
        categories = {standing.category: standing for standing in project.categories}
        for old in before.categories:
            new = categories.get(old.category)
            if new is None:
                project.categories.append(old)
                continue
            used_since = sum(
                max(millis - old.used_millis[site], 0) for site, millis in new.used_millis.items()
            )
            new.left_millis = min(new.left_millis, old.left_millis - used_since)
            new.used_millis.update({**old.used_millis, **new.used_millis})
            if _restriction(old) > _restriction(new):
                new.status, new.detail = old.status, old.detail


def _restriction(standing: CategoryStanding) -> Restriction:
    return _RESTRICTIONS.get(standing.status, Restriction.BLOCK)


class AccountJudge:
    """Says what each of a scheduler's accounts may still do."""

    def __init__(self, standings: ListStandingsResponse, rules: EnforcementRules) -> None:
        self.standings, self.projects = standings, list(standings.projects)
        self._rules = rules
        self._categories = {name.lower(): name for name in standings.categories}
        named = {project.project: project for project in self.projects}
        named |= {alias: project for project in self.projects for alias in project.aliases}
        # Both schedulers ignore letter case, but an exact spelling comes first.
        self._named = {name.lower(): project for name, project in named.items()} | named

    def is_exempt(self, account: str) -> bool:
        return any(fnmatchcase(account.lower(), pattern.lower()) for pattern in self._rules.exempt)

    def project(self, account: str) -> ProjectStanding:
        name = account.partition("@")[0]
        return self._named.get(name) or self._named.get(name.lower()) or ProjectStanding()

    def category(self, account: str) -> str | None:
        """Returns the category that the account's suffix names, if it does."""
        return self._categories.get(account.partition("@")[2].lower())

    def verdict(self, account: str) -> Verdict:
        """Judges the whole account. Where only some of its categories are used up, `left` stops those."""
        project, category = self.project(account), self.category(account)
        granted = [
            standing
            for standing in project.categories
            if (standing.category == category if category else standing.charged_here)
        ]
        if self.is_exempt(account):
            return Verdict()
        if project.suspended:
            return Verdict(Restriction.BLOCK, "it is suspended")
        if not granted:
            never = Verdict(Restriction.BLOCK, "it was never granted hours")
            return never if self._rules.ungranted == "block" else Verdict()
        restrictions = {_restriction(standing) for standing in granted}
        if self._rules.mixed == "block":
            restrictions = {max(restrictions)}
        elif len(restrictions) > 1 and self._rules.hold_queued:
            restrictions.discard(Restriction.BLOCK)
        troubled = [standing for standing in granted if standing.status != "ok"]
        causes = (f"{standing.category} {standing.status}: {standing.detail}" for standing in troubled)
        return Verdict(Restriction.LOWER if len(restrictions) > 1 else max(restrictions), "; ".join(causes))

    def charges(self, account: str, kinds: Iterable[JobKind]) -> list[Charge]:
        """Returns how the account's jobs may be charged, or nothing if none of them is to wait."""
        if self.is_exempt(account) or not self._rules.hold_queued:
            return []
        category = self.category(account)
        charges = possible_charges(self.standings.rules, self.standings.factors, account, kinds)
        return [charge for charge in charges if not category or category in charge.prices]

    def capped_logins(self, account: str) -> list[str]:
        categories = self.project(account).categories
        return sorted({login for standing in categories for login in standing.member_left_millis})

    def left(self, account: str, login: str = "", *, less_own_holds: bool = False) -> dict[str, int]:
        """Returns what is left for the account, or for one login under it, in each category.

        A scheduler counts the account's own running jobs by itself, so by default only others' are taken off.
        """
        left = {}
        for standing in self.project(account).categories:
            others = [
                hold
                for hold in standing.holds
                if less_own_holds or hold.account.lower() != account.lower() or login not in ("", hold.login)
            ]
            millis = standing.left_millis - sum(hold.millis for hold in others)
            if login in standing.member_left_millis:
                elsewhere = sum(hold.millis for hold in others if hold.login == login)
                millis = min(millis, standing.member_left_millis[login] - elsewhere)
            left[standing.category] = millis
        return left
