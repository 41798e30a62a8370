"""Pools the grants of several installations, so that a grant that they share counts once."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from gridtally.ledger.balances.rules import Allocation, Period
from gridtally.ledger.journal.carry_over import CarryOver
from gridtally.ledger.journal.policy import BookedGrant
from gridtally.ledger.requests import MAX_NAMES
from gridtally.ledger.scope import Scope
from gridtally.ledger.site.site_file import Grant
from gridtally.ledger.totals.daily import Series
from gridtally.values.amounts import MILLIS_PER_HOUR
from gridtally.values.days import day_date, day_text
from gridtally.values.parsing import parse_number
from gridtally_probe.wire import query_pb2 as query
from gridtally_probe.wire.federation_pb2 import PeerCarryOver, PeerGrant, PeerQuestion, PeerSpending

AllocationKey = tuple[str, str]
"""An allocation is identified by a project and a category."""


class GrantCopy(NamedTuple):
    """This is a grant as one installation has recorded it."""

    installation: str
    source_name: str
    grant: PeerGrant


class GrantPool:
    """Holds the grants of all installations. A grant has the terms of the one that recorded it first."""

    def __init__(self, copies: Iterable[GrantCopy]) -> None:
        self.copies: dict[AllocationKey, dict[str, list[GrantCopy]]] = {}
        for copy in sorted(copies, key=lambda c: (c.grant.recorded_time, c.installation, c.grant.age)):
            by_id = self.copies.setdefault((copy.grant.project, copy.grant.category), {})
            by_id.setdefault(copy.grant.id, []).append(copy)

    def grants(self, allocation: AllocationKey, owners: dict[str, str] | None = None) -> list[BookedGrant]:
        """Returns the grants in the order in which they are spent. `owners` maps sites to installations.

        A grant that names no sites is valid at those of the installations that hold it, and of those that
        hold no grant of their own for this project and category.
        """
        by_id = self.copies.get(allocation, {})
        granting = {copy.installation for copies in by_id.values() for copy in copies}
        grants = []
        for age, copies in enumerate(by_id.values()):
            others = granting - {copy.installation for copy in copies}
            sites: Sequence[str] = copies[0].grant.sites
            if owners and others and not sites:
                # No site has an empty name, and no sites at all would mean every one.
                sites = ["", *(site for site, owner in owners.items() if owner not in others)]
            grants.append(_merge_grant([copy.grant for copy in copies], age, sites))
        return sorted(grants, key=lambda grant: (-grant.terms.priority, grant.last_day, grant.age))

    def disputes(self, allocation: AllocationKey, grant_ids: Iterable[str]) -> list[str]:
        warnings = []
        for name in grant_ids:
            (_, owner, terms), *others = self.copies[allocation][name]
            warnings += [
                f"grant {name} has other terms at {source} than at {owner}, "
                "which recorded it first and whose terms count"
                for _, source, grant in others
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
    carry_over = _carry_over(first.carry_over) if first.HasField("carry_over") else None
    moved = tuple(sorted(transfers.values()))
    return BookedGrant(terms, age, None, ceiling, first.face_millis, first.recorded_time, moved, carry_over)


def _carry_over(sent: PeerCarryOver) -> CarryOver:
    return CarryOver(
        sources=tuple(sent.sources),
        percent=parse_number(sent.percent or "0"),
        cap_millis=sent.cap_millis if sent.HasField("cap_millis") else None,
        with_debt=sent.with_debt,
        settled_millis=sent.settled_millis if sent.HasField("settled_millis") else None,
    )


def series_of(sent: PeerSpending) -> Series:
    columns = (sent.days, sent.charged_millis, sent.refunded_millis, sent.held_millis or [0] * len(sent.days))
    return Series(sent.project, sent.category, sent.site, *map(list, columns))


def user_questions(allocations: Sequence[Allocation], day: int | None) -> list[PeerQuestion]:
    """Returns the questions for usage by user, split by day only if other grants overlap the period."""
    groups: dict[tuple[str, Period, bool], list[str]] = {}
    for allocation in allocations:
        balance = allocation.balance(day)
        first, last = balance.counted_days
        daily = sum(g.first_day <= last and g.last_day >= first for g in allocation.grants) > len(
            balance.grants
        )
        groups.setdefault((allocation.category, balance.counted_days, daily), []).append(allocation.project)
    return [
        PeerQuestion(selection=selection, by=["user", "day"] if daily else ["user"])
        for (category, (first, last), daily), projects in groups.items()
        for selection in selections(
            Scope(projects=tuple(projects), categories=(category,), first_day=first, last_day=last)
        )
    ]


def selections(scope: Scope) -> list[query.Selection]:
    return [
        query.Selection(
            projects=scope.projects[start : start + MAX_NAMES],
            categories=scope.categories,
            from_date=day_text(scope.first_day),
            to_date=day_text(scope.last_day),
        )
        for start in range(0, len(scope.projects), MAX_NAMES)
    ]
