"""The grants of several installations as one list, in which a shared grant stands once."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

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

Holding = tuple[Contribution, PeerGrant]
Allocation = tuple[str, str]
"""A project and a category."""


class GrantPool:
    """A grant's owner is the installation that recorded it first, so it is the same whoever asks."""

    def __init__(self, union: CombinedParts) -> None:
        holdings = [
            (voice, grant)
            for voice in union.voices
            for grant in voice.part.catalogue.grants
            if voice.speaks_for(grant.project)
        ]
        holdings.sort(key=lambda each: (each[1].recorded_time, each[0].installation, each[1].age))
        self._holdings: dict[Allocation, dict[str, list[Holding]]] = {}
        for voice, grant in holdings:
            by_id = self._holdings.setdefault((grant.project, grant.category), {})
            by_id.setdefault(grant.id, []).append((voice, grant))

    def grants(self, allocation: Allocation, owners: dict[str, str] | None = None) -> list[BookedGrant]:
        """In the order in which they are spent. `owners` gives each site's installation.

        A grant that names no sites is valid at those of the installations that hold it, and of those that
        hold no grant of their own for this project and category.
        """
        by_id = self._holdings.get(allocation, {})
        granting = {voice.installation for holdings in by_id.values() for voice, _ in holdings}
        grants = []
        for age, holdings in enumerate(by_id.values()):
            others = granting - {voice.installation for voice, _ in holdings}
            sites: Sequence[str] = holdings[0][1].sites
            if owners and others and not sites:
                # No site has an empty name, and no sites at all would mean every one.
                sites = ["", *(site for site, owner in owners.items() if owner not in others)]
            grants.append(_merge_grant([grant for _, grant in holdings], age, sites))
        return sorted(grants, key=lambda grant: (-grant.terms.priority, grant.last_day, grant.age))

    def disputes(self, allocation: Allocation, grant_ids: Iterable[str]) -> list[str]:
        found = []
        for name in grant_ids:
            (owner, terms), *others = self._holdings[allocation][name]
            found += [
                f"grant {name} has other terms at {voice.name} than at {owner.name}, "
                "which recorded it first and whose terms count"
                for voice, grant in others
                if _terms(grant) != _terms(terms)
            ]
        return found


def _terms(grant: PeerGrant) -> tuple[object, ...]:
    return grant.face_millis, grant.first_day, grant.last_day, grant.priority, sorted(grant.sites)


def _merge_grant(copies: Sequence[PeerGrant], age: int, sites: Iterable[str]) -> BookedGrant:
    """Hours may have been transferred out of it at any installation that holds it."""
    own = copies[0]
    transfers = {each.id: (each.day, each.millis) for grant in reversed(copies) for each in grant.transfers}
    terms = Grant.model_construct(
        id=own.id,
        project=own.project,
        category=own.category,
        hours=Decimal(own.face_millis) / MILLIS_PER_HOUR,
        start=day_date(own.first_day),
        end=day_date(own.last_day),
        priority=own.priority,
        sites=tuple(sites),
    )
    ceiling = parse_number(own.ceiling_percent)
    return BookedGrant(
        terms, age, None, ceiling, own.face_millis, own.recorded_time, tuple(sorted(transfers.values()))
    )


def spending_questions(pool: GrantPool, allocations: Sequence[Allocation], day: int) -> list[PeerQuestion]:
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


def user_questions(pool: GrantPool, allocations: Sequence[Allocation], day: int) -> list[PeerQuestion]:
    """By day only where a grant that is not in the balance may have paid for part of its period."""
    groups: dict[tuple[str, Period, bool], list[str]] = {}
    for project, category in allocations:
        grants = pool.grants((project, category))
        now = detailed_balance(grants, [], day)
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
