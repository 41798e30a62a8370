"""Works out from the journal which projects are suspended, and which members have a cap."""

from fractions import Fraction
from functools import lru_cache

from gridtally.ledger.journal.entries import Entry, MemberCapped, Suspended
from gridtally.ledger.journal.policy import Policy
from gridtally.values.amounts import TIB_HOURS, hours_to_millis, scaled
from gridtally.values.days import day_date


@lru_cache(maxsize=4)
def suspensions(policy: Policy, today: int) -> dict[str, Entry]:
    """Returns the entry that suspended each project. It follows the project through a rename."""
    latest = {
        _name_since(policy, change.project, entry, today): (entry, change)
        for entry, change in policy.entries_of(Suspended)
    }
    return {project: entry for project, (entry, change) in latest.items() if not change.undo}


@lru_cache(maxsize=4)
def member_caps(policy: Policy, today: int) -> dict[str, dict[tuple[str, str], MemberCapped]]:
    """Returns each project's caps by login and category. A cap for all categories replaces earlier ones."""
    caps: dict[str, dict[tuple[str, str], MemberCapped]] = {}
    for entry, cap in policy.entries_of(MemberCapped):
        of_project = caps.setdefault(_name_since(policy, cap.project, entry, today), {})
        for category in capped_categories(policy, cap.category):
            if cap.percent is None and cap.hours is None:
                of_project.pop((cap.login, category), None)
            else:
                of_project[cap.login, category] = cap
    return {project: of_project for project, of_project in caps.items() if of_project}


def capped_categories(policy: Policy, category: str) -> list[str]:
    """A cap that names no category is for all that jobs use. Stored data belongs to no member."""
    return (
        [category]
        if category
        else [name for name in policy.categories if policy.units.get(name) != TIB_HOURS]
    )


def cap_millis(cap: MemberCapped, granted_millis: int) -> int:
    if cap.hours is not None:
        return hours_to_millis(cap.hours)
    return scaled(max(granted_millis, 0), Fraction(cap.percent or 0) / 100)


def _name_since(policy: Policy, project: str, entry: Entry, today: int) -> str:
    for day in (min(entry.time // 86_400, today), today):
        project = policy.membership.renamed(project, day_date(day))
    return project
