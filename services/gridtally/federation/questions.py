"""What every installation must tell for a pooled balance."""

from collections.abc import Sequence

from gridtally.books.requests import MAX_NAMES
from gridtally.core.balances import Period, days_needed, standing
from gridtally.core.days import FIRST_DAY, LAST_DAY, day_text
from gridtally.federation.pooling import Allocation, Pool
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.federation_pb2 import PeerQuestion


def spending_questions(pool: Pool, allocations: Sequence[Allocation], day: int) -> list[PeerQuestion]:
    """A few questions, for more days than some projects need, cost less than one for each project."""
    groups: dict[tuple[str, bool, bool], dict[str, Period]] = {}
    for project, category in allocations:
        period = days_needed(pool.grants((project, category)), day)
        key = (category, period.first_day > FIRST_DAY, period.last_day < LAST_DAY)
        groups.setdefault(key, {})[project] = period
    return [
        PeerQuestion(selection=selection, spending=True)
        for (category, _, _), periods in groups.items()
        for selection in _selections(
            list(periods),
            category,
            Period(min(p.first_day for p in periods.values()), max(p.last_day for p in periods.values())),
        )
    ]


def user_questions(pool: Pool, allocations: Sequence[Allocation], day: int) -> list[PeerQuestion]:
    """By day only where a grant that is not in the balance may have paid for part of its period."""
    groups: dict[tuple[str, Period, bool], list[str]] = {}
    for project, category in allocations:
        grants = pool.grants((project, category))
        now = standing(grants, [], day)
        first, last = now.period
        daily = sum(g.first_day <= last and g.last_day >= first for g in grants) > len(now.grants)
        groups.setdefault((category, now.period, daily), []).append(project)
    return [
        PeerQuestion(selection=selection, by=["user", "day"] if daily else ["user"])
        for (category, period, daily), projects in groups.items()
        for selection in _selections(projects, category, period)
    ]


def _selections(projects: list[str], category: str, period: Period) -> list[query.Selection]:
    return [
        query.Selection(
            projects=projects[start : start + MAX_NAMES],
            categories=[category],
            from_date=day_text(period.first_day),
            to_date=day_text(period.last_day),
        )
        for start in range(0, len(projects), MAX_NAMES)
    ]
