"""Balances: a pure function of grants and daily spending, for one project and category."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import accumulate, chain
from operator import sub
from typing import NamedTuple

from gridtally.ledger.journal.policy import BookedGrant
from gridtally.ledger.totals.daily import Series, Spend, Sums, added, spending_in
from gridtally.values.amounts import scaled
from gridtally.values.days import FIRST_DAY, LAST_DAY, apportion

BURN_DAYS = 30


class Draw(NamedTuple):
    day: int
    site: str
    grant: str | None
    """None where no grant was valid."""
    net_millis: int
    refunded_millis: int


class Period(NamedTuple):
    first_day: int
    last_day: int


def draws(grants: Sequence[BookedGrant], spending: Iterable[Spend]) -> list[Draw]:
    """Spends the grants, which come in their order, day by day. The last one that is valid is overdrawn."""
    room = {grant.terms.id: grant.millis for grant in grants}
    made = []
    for day, site, _, charged, refunded in spending:
        valid = [
            grant.terms.id
            for grant in grants
            if grant.first_day <= day <= grant.last_day
            and (not grant.terms.sites or site in grant.terms.sites)
        ]
        due = charged - refunded
        if not valid:
            made.append(Draw(day, site, None, due, refunded))
        for name in valid:
            taken = due if name == valid[-1] else min(due, max(room[name], 0))
            if taken or not due:
                made.append(Draw(day, site, name, taken, refunded))
                room[name] -= taken
                due, refunded = due - taken, 0
                if not due:
                    break
    return made


def granted_periods(grants: Iterable[BookedGrant]) -> list[Period]:
    """The periods that overlapping grants cover. No usage outside one affects a balance within it."""
    periods: list[Period] = []
    for grant in sorted(grants, key=lambda each: each.first_day):
        if periods and grant.first_day <= periods[-1].last_day:
            periods[-1] = Period(periods[-1].first_day, max(periods[-1].last_day, grant.last_day))
        else:
            periods.append(Period(grant.first_day, grant.last_day))
    return periods


def days_needed(grants: Iterable[BookedGrant], day: int) -> Period:
    """The chain that holds the day, or the gap between chains that does."""
    first, last = FIRST_DAY, LAST_DAY
    for period in granted_periods(grants):
        if period.last_day < day:
            first = period.last_day + 1
        elif period.first_day <= day:
            return period
        else:
            return Period(first, period.first_day - 1)
    return Period(first, last)


class BalanceFigures:
    """The grants valid on a day, and their net usage as columns, in order of day."""

    def __init__(
        self,
        grants: tuple[BookedGrant, ...],
        period: Period,
        days: Sequence[int],
        amounts: Sequence[int],
        refunded_millis: int,
    ) -> None:
        self.grants, self.period, self.days, self.refunded_millis = grants, period, days, refunded_millis
        self.granted_millis = sum(grant.millis for grant in grants)
        self._so_far = [0, *accumulate(amounts)]
        self.net_millis = self._so_far[-1]

    @property
    def ceiling_millis(self) -> int:
        return sum(scaled(grant.millis, Fraction(grant.ceiling) / 100) for grant in self.grants)

    @property
    def status(self) -> str:
        if not self.grants:
            return "no grant"
        if self.net_millis <= self.granted_millis:
            return "ok"
        return "overdrawn" if self.net_millis <= self.ceiling_millis else "over ceiling"

    def _net_until(self, day: int) -> int:
        return self._so_far[bisect_right(self.days, day)]

    def burn_millis(self, day: int) -> int:
        first = max(day - BURN_DAYS + 1, self.period.first_day)
        return (self._net_until(day) - self._net_until(first - 1)) // (day - first + 1) if first <= day else 0

    def exhaustion_day(self, day: int) -> int | None:
        """When the hours ran out, or will at the burn rate of `day`; None if not within the period."""
        # No refund exceeds its charge, so the sums only rise.
        spent = bisect_left(self._so_far, self.granted_millis, lo=1) - 1
        if spent < len(self.days) and self.days[spent] <= day:
            return self.days[spent] if self.grants else None
        left, burn = self.granted_millis - self._net_until(day), self.burn_millis(day)
        expected = day - (-left // burn) if burn > 0 else None
        return expected if expected is not None and expected <= self.period.last_day else None


class DetailedBalance(BalanceFigures):
    """Also says which grant paid for what."""

    def __init__(self, grants: tuple[BookedGrant, ...], period: Period, draws: tuple[Draw, ...]) -> None:
        days, amounts = [draw.day for draw in draws], [draw.net_millis for draw in draws]
        super().__init__(grants, period, days, amounts, sum(draw.refunded_millis for draw in draws))
        self.draws = draws


def detailed_balance(grants: Sequence[BookedGrant], spending: Iterable[Spend], day: int) -> DetailedBalance:
    needed = days_needed(grants, day)
    valid = tuple(grant for grant in grants if grant.first_day <= day <= grant.last_day)
    period = Period(min(g.first_day for g in valid), max(g.last_day for g in valid)) if valid else needed
    names = {None, *(grant.terms.id for grant in valid)}
    made = draws(grants, (spend for spend in spending if needed.first_day <= spend.day <= needed.last_day))
    own = tuple(
        draw for draw in made if draw.grant in names and period.first_day <= draw.day <= period.last_day
    )
    return DetailedBalance(valid, period, own)


def detailed_balance_from_series(
    grants: Sequence[BookedGrant], series: Iterable[Series], day: int
) -> DetailedBalance:
    """Takes a series for each site."""
    return detailed_balance(grants, chain.from_iterable(spending_in(series).values()), day)


def balance_figures(grants: Sequence[BookedGrant], series: Sequence[Series], day: int) -> BalanceFigures:
    """Those of `standing_in`, without the draws where no other grant can have paid for anything."""
    period = first, last = days_needed(grants, day)
    chained = tuple(grant for grant in grants if first <= grant.first_day <= last)
    if not all(grant.first_day <= day <= grant.last_day for grant in chained):
        return detailed_balance_from_series(grants, series, day)
    days: list[int] = []
    amounts: list[int] = []
    refunded = 0
    for each in series:
        own = slice(bisect_left(each.days, first), bisect_right(each.days, last))
        days += each.days[own]
        amounts += map(sub, each.charged_millis[own], each.refunded_millis[own])
        refunded += sum(each.refunded_millis[own])
    if len(series) > 1:
        amounts = [amounts[index] for index in sorted(range(len(days)), key=days.__getitem__)]
        days.sort()
    return BalanceFigures(chained, period, days, amounts, refunded)


class Statement(NamedTuple):
    opening_millis: int
    granted_millis: int
    """Less what was transferred away in the period."""
    transferred_millis: int
    expired_millis: int
    charged_millis: int
    refunded_millis: int
    closing_millis: int


def statement(grants: Sequence[BookedGrant], spending: Sequence[Spend], period: Period) -> Statement:
    """Takes all spending up to the period's end. Usage without a grant stays on it as a debt."""
    made = draws(grants, spending)

    def hours_after(day: int) -> dict[str | None, int]:
        # What is carried over from a grant leaves it at its end, however much later that was decided.
        return {
            g.terms.id: g.millis if day >= g.last_day else g.millis_on(day)
            for g in grants
            if g.first_day <= day
        }

    def left_after(day: int) -> Counter[str | None]:
        left = Counter(hours_after(day))
        for draw in made:
            if draw.day <= day:
                left[draw.grant] -= draw.net_millis
        return left

    first, last = period
    before, after = left_after(first - 1), left_after(last)
    granted = sum(hours_after(last).values()) - sum(hours_after(first - 1).values())
    within = [spend for spend in spending if first <= spend.day <= last]
    return Statement(
        opening_millis=before[None] + sum(before[g.terms.id] for g in grants if g.last_day >= first),
        granted_millis=granted,
        transferred_millis=sum(g.face_millis for g in grants if first <= g.first_day <= last) - granted,
        expired_millis=sum(after[g.terms.id] for g in grants if first <= g.last_day <= last),
        charged_millis=sum(spend.charged_millis for spend in within),
        refunded_millis=sum(spend.refunded_millis for spend in within),
        closing_millis=after[None] + sum(after[g.terms.id] for g in grants if g.last_day > last),
    )


def member_shares(
    now: DetailedBalance, daily: Mapping[tuple[int, str, str], Sums]
) -> dict[tuple[str, str], Sums]:
    """By site and user, from totals by day, site and user.

    Where other grants paid for part of a day, each user has their share of the rest.
    """
    used: Counter[tuple[int, str]] = Counter()
    refunded: Counter[tuple[int, str]] = Counter()
    for draw in now.draws:
        used[draw.day, draw.site] += draw.net_millis + draw.refunded_millis
        refunded[draw.day, draw.site] += draw.refunded_millis
    days: dict[tuple[int, str], dict[str, Sums]] = {}
    for (day, site, user), sums in sorted(daily.items()):
        days.setdefault((day, site), {})[user] = sums
    shares: dict[tuple[str, str], Sums] = {}
    for key, users in days.items():
        charges = [sums.charged_millis for sums in users.values()]
        share = Fraction(used[key], sum(charges)) if any(charges) else Fraction(1)
        refunds = apportion(refunded[key], [sums.refunded_millis for sums in users.values()])
        for (user, sums), charge, refund in zip(
            users.items(), apportion(used[key], charges), refunds, strict=True
        ):
            part = Sums(runs=scaled(sums.runs, share), charged_millis=charge, refunded_millis=refund)
            shares[key[1], user] = added(shares.get((key[1], user), Sums()), part)
    return shares
