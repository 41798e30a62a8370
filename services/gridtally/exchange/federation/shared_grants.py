"""Pools the grants of several installations, so that a grant that they share counts once."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from gridtally.exchange.federation.combining import CombinedParts, Contribution
from gridtally.ledger.balances.rules import Period, days_needed, detailed_balance
from gridtally.ledger.journal.policy import BookedGrant
from gridtally.ledger.requests import MAX_NAMES
from gridtally.ledger.site.site_file import Grant
from gridtally.values.amounts import MILLIS_PER_HOUR
from gridtally.values.days import FIRST_DAY, LAST_DAY, day_date, day_text
from gridtally.values.parsing import parse_number
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.federation_pb2 import PeerGrant, PeerQuestion

Allocation = tuple[str, str]
"""An allocation is identified by a project and a category."""


class Holding(NamedTuple):
    source: Contribution
    grant: PeerGrant


class GrantPool:
    """Holds the grants of all installations. A grant has the terms of the one that recorded it first."""

    def __init__(self, combined: CombinedParts) -> None:
        holdings = [
            Holding(source, grant)
            for source in combined.contributions
            for grant in source.part.catalogue.grants
            if source.counts_for(grant.project)
        ]
        holdings.sort(key=lambda item: (item.grant.recorded_time, item.source.installation, item.grant.age))
        self._holdings: dict[Allocation, dict[str, list[Holding]]] = {}
        for source, grant in holdings:
            by_id = self._holdings.setdefault((grant.project, grant.category), {})
            by_id.setdefault(grant.id, []).append(Holding(source, grant))

    def grants(self, allocation: Allocation, owners: dict[str, str] | None = None) -> list[BookedGrant]:
        """Returns the grants in the order in which they are spent. `owners` maps sites to installations.

        A grant that names no sites is valid at those of the installations that hold it, and of those that
        hold no grant of their own for this project and category.
        """
        by_id = self._holdings.get(allocation, {})
        granting = {source.installation for holdings in by_id.values() for source, _ in holdings}
        grants = []
        for age, holdings in enumerate(by_id.values()):
            others = granting - {source.installation for source, _ in holdings}
            sites: Sequence[str] = holdings[0].grant.sites
            if owners and others and not sites:
                # No site has an empty name, and no sites at all would mean every one.
                sites = ["", *(site for site, owner in owners.items() if owner not in others)]
            grants.append(_merge_grant([grant for _, grant in holdings], age, sites))
        return sorted(grants, key=lambda grant: (-grant.terms.priority, grant.last_day, grant.age))

    def disputes(self, allocation: Allocation, grant_ids: Iterable[str]) -> list[str]:
        warnings = []
        for name in grant_ids:
            (owner, terms), *others = self._holdings[allocation][name]
            warnings += [
                f"grant {name} has other terms at {source.name} than at {owner.name}, "
                "which recorded it first and whose terms count"
                for source, grant in others
                if _terms(grant) != _terms(terms)
            ]
        return warnings


def _terms(grant: PeerGrant) -> tuple[object, ...]:
    return grant.face_millis, grant.first_day, grant.last_day, grant.priority, sorted(grant.sites)


def _merge_grant(copies: Sequence[PeerGrant], age: int, sites: Iterable[str]) -> BookedGrant:
    """Merges the installations' copies of one grant, with the transfers that any of them has recorded."""
    first = copies[0]
    transfers = {
        transfer.id: (transfer.day, transfer.millis)
        for grant in reversed(copies)
        for transfer in grant.transfers
    }
    terms = Grant.model_construct(
        id=first.id,
        project=first.project,
        category=first.category,
        hours=Decimal(first.face_millis) / MILLIS_PER_HOUR,
        start=day_date(first.first_day),
        end=day_date(first.last_day),
        priority=first.priority,
        sites=tuple(sites),
    )
    ceiling = parse_number(first.ceiling_percent)
    return BookedGrant(
        terms, age, None, ceiling, first.face_millis, first.recorded_time, tuple(sorted(transfers.values()))
    )


def spending_questions(pool: GrantPool, allocations: Sequence[Allocation], day: int) -> list[PeerQuestion]:
    """Returns the questions for daily spending.

    A few broad questions cost less than one for every project.
    """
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


def user_questions(pool: GrantPool, allocations: Sequence[Allocation], day: int) -> list[PeerQuestion]:
    """Returns the questions for usage by user, split by day only if other grants overlap the period."""
    groups: dict[tuple[str, Period, bool], list[str]] = {}
    for project, category in allocations:
        grants = pool.grants((project, category))
        detail = detailed_balance(grants, [], day)
        first, last = detail.period
        daily = sum(g.first_day <= last and g.last_day >= first for g in grants) > len(detail.grants)
        groups.setdefault((category, detail.period, daily), []).append(project)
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
