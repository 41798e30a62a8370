"""Says what is left of single grants, and how grants are renewed."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from more_itertools import map_reduce

from gridtally.ledger.balances.drawdown import Drawdown, Spending, carry_day
from gridtally.ledger.balances.rules import Allocation
from gridtally.ledger.journal.carry_over import CarryOver
from gridtally.ledger.journal.policy import BookedGrant
from gridtally.ledger.site.site_file import Grant
from gridtally.values.amounts import scaled
from gridtally.values.days import FIRST_DAY, day_number

SETTLING_DAYS = 90
"""No late record or refund is expected this long after a grant's end."""


class GrantBalance(NamedTuple):
    drawn_millis: int
    remaining_millis: int
    carried_in_millis: int
    carried_out_millis: int


def nearest_day(allocation: Allocation, grant: BookedGrant) -> int:
    """Returns today, or else the grant's first or last day."""
    return min(max(allocation.today, grant.first_day), grant.last_day)


def grant_balances(allocation: Allocation) -> dict[str, GrantBalance]:
    """Returns each grant as it stands now, as it ended, or as it would begin."""
    state, balances = Drawdown(allocation.grants, Spending(allocation.series), FIRST_DAY), {}
    for day, grants in sorted(map_reduce(allocation.grants, lambda g: nearest_day(allocation, g)).items()):
        then = state.play(day).continued(state.spending)
        if day == allocation.today:
            then.play(then.last_day_of_now(day))
        spendable = then.spendable()
        for grant in grants:
            name = grant.terms.id
            gone = (then.carried_out if day < allocation.today else then.departed)[name]
            remaining = spendable[name] + then.departed[name] - gone
            balances[name] = GrantBalance(then.drawn[name], remaining, then.carried_in[name], gone)
    return balances


def transferable_millis(allocation: Allocation, grant: BookedGrant) -> int:
    """Returns the grant's hours that are not used, held, promised elsewhere or still to be carried in."""
    day = nearest_day(allocation, grant)
    state = allocation.drawdown(day)
    left = state.spendable(promised=True)
    for other in state.valid_on(day):
        if other.carry_over and carry_day(other, allocation.grants) >= allocation.today:
            left[other.terms.id] -= max(state.carried_in[other.terms.id], 0)
    held = allocation.balance(day).held_millis
    return min(left[grant.terms.id], sum(left.values()) - held)


def left_at_end(allocation: Allocation, grants: Sequence[BookedGrant]) -> int:
    """Returns what grants with the same end would leave if nothing more were used."""
    left = allocation.drawdown(grants[0].last_day).spendable(promised=True)
    return sum(left[grant.terms.id] for grant in grants)


def settled_carry_overs(allocation: Allocation) -> dict[str, CarryOver]:
    """Returns the carry-overs that are old enough to be fixed, with their amounts."""
    return {
        grant.terms.id: terms.model_copy(
            update={"settled_millis": allocation.drawdown(grant.first_day).carried_in[grant.terms.id]}
        )
        for grant in allocation.grants
        if (terms := grant.carry_over)
        and terms.settled_millis is None
        and carry_day(grant, allocation.grants) < allocation.today - SETTLING_DAYS
    }


class RenewalTerms(NamedTuple):
    start: date
    end: date
    hours_percent: Decimal
    stated: tuple[str, ...]
    """The operator gave these fields of the new grants. The defaults of the others correct nothing."""
    carry_percent: Decimal | None
    cap_millis: int | None
    cap_percent: Decimal | None
    with_debt: bool


class Renewal(NamedTuple):
    """A renewal follows the grants of one project and category that end together and have the same sites."""

    ending: Sequence[BookedGrant]
    grant: Grant
    carry_over: CarryOver | None

    def forecast(self, allocation: Allocation) -> tuple[int, int]:
        """Returns what the ending grants have left so far, and how much of that would be carried over."""
        others = [grant for grant in allocation.grants if grant.terms.id != self.grant.id]
        target = BookedGrant(self.grant, 2**31, None, Decimal(100), 0, 0, carry_over=self.carry_over)
        state = replace(allocation, grants=[*others, target]).drawdown(target.first_day - 1)
        return left_at_end(replace(allocation, grants=others), self.ending), state.carried_in[self.grant.id]


def renewals(
    project: str, grants: Sequence[BookedGrant], terms: RenewalTerms, transferred_in: set[str]
) -> Iterator[Renewal]:
    """Renews each award. Top-ups, transfers and carried hours are not granted again, but may be carried over.

    Where the new period already has its grant, that grant stands and takes the carry-over. If a
    renewal made it, it gets the hours and the end that are stated.
    """
    first, by_age = day_number(terms.start), sorted(grants, key=lambda grant: grant.age)
    ending = [grant for grant in by_age if grant.last_day == first - 1]
    for sites, old in map_reduce(ending, lambda grant: tuple(sorted(grant.terms.sites))).items():
        own = [grant for grant in old if grant.face_millis and grant.terms.id not in transferred_in]
        since = min((grant.first_day for grant in own), default=0)
        award = [grant for grant in own if grant.first_day == since]
        new = _renewed(project, award, (award or old)[0], terms)
        coming = [
            grant
            for grant in by_age
            if (grant.first_day, tuple(sorted(grant.terms.sites))) == (first, sites)
            and (grant.terms.id == new.id or (grant.face_millis and grant.terms.id not in transferred_in))
        ]
        if coming:
            stated = {name: getattr(new, name) for name in terms.stated if coming[0].terms.id == new.id}
            new = coming[0].terms.model_copy(update=stated)
        carried = {
            name for g in grants if g.carry_over and g.terms.id != new.id for name in g.carry_over.sources
        }
        sources = tuple(grant.terms.id for grant in old if grant.terms.id not in carried)
        carry_over = _carry_over(sources, award, terms) or (coming[0].carry_over if coming else None)
        if new.hours or carry_over or coming:
            yield Renewal(old, new, carry_over)


def _renewed(project: str, award: Sequence[BookedGrant], model: BookedGrant, terms: RenewalTerms) -> Grant:
    """The id follows from the period, so that centres which share a grant also share its renewal."""
    category = model.terms.category
    key = "\n".join([project, category, str(terms.start), *sorted(model.terms.sites)])
    digest = hashlib.sha256(key.encode()).hexdigest()[:6]
    return model.terms.model_copy(
        update={
            "id": f"{project[:50]}-{category.lower()[:30]}-{terms.start.year}-{digest}",
            "project": project,
            "hours": sum((grant.terms.hours for grant in award), Decimal(0)) * terms.hours_percent / 100,
            "start": terms.start,
            "end": terms.end,
            "ceiling": model.ceiling,
        }
    )


def _carry_over(
    sources: tuple[str, ...], award: Sequence[BookedGrant], terms: RenewalTerms
) -> CarryOver | None:
    if not sources or (terms.carry_percent is None and not terms.with_debt):
        return None
    cap = terms.cap_millis
    if terms.cap_percent is not None:
        cap = scaled(sum(grant.face_millis for grant in award), Fraction(terms.cap_percent) / 100)
    percent = terms.carry_percent or Decimal(0)
    return CarryOver(sources=sources, percent=percent, cap_millis=cap, with_debt=terms.with_debt)
