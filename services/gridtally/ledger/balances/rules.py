"""Works out the balance of one project in one category, from its grants and its daily spending."""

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
    """A draw is the part of one day's usage at one site that one grant paid for."""

    day: int
    site: str
    grant: str | None
    """This is None for usage on a day without a valid grant."""
    net_millis: int
    refunded_millis: int


class Period(NamedTuple):
    first_day: int
    last_day: int


def draws(grants: Sequence[BookedGrant], spending: Iterable[Spend]) -> list[Draw]:
    """Spends the grants in the order given, day by day. The last valid grant takes any overdraft."""
    room = {grant.terms.id: grant.millis for grant in grants}
    made = []
    for day, site, _, charged, refunded, _ in spending:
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
    """Merges overlapping grants into periods. Usage outside a period never affects a balance in it."""
    periods: list[Period] = []
    for grant in sorted(grants, key=lambda grant: grant.first_day):
        if periods and grant.first_day <= periods[-1].last_day:
            periods[-1] = Period(periods[-1].first_day, max(periods[-1].last_day, grant.last_day))
        else:
            periods.append(Period(grant.first_day, grant.last_day))
    return periods


def days_needed(grants: Iterable[BookedGrant], day: int) -> Period:
    """Returns the granted period that contains the day, or else the gap between periods that does."""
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
    """These are the grants that are valid on a day, and the net usage of each day in their period."""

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
        """Returns the day on which the hours ran out or will, or None if they outlast the period."""
        # No refund exceeds its charge, so the sums only rise.
        spent = bisect_left(self._so_far, self.granted_millis, lo=1) - 1
        if spent < len(self.days) and self.days[spent] <= day:
            return self.days[spent] if self.grants else None
        left, burn = self.granted_millis - self._net_until(day), self.burn_millis(day)
        expected = day - (-left // burn) if burn > 0 else None
        return expected if expected is not None and expected <= self.period.last_day else None


class DetailedBalance(BalanceFigures):
    """This balance also says which grant paid for each day's usage."""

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
    in_period = tuple(
        draw for draw in made if draw.grant in names and period.first_day <= draw.day <= period.last_day
    )
    return DetailedBalance(valid, period, in_period)


def detailed_balance_from_series(
    grants: Sequence[BookedGrant], series: Iterable[Series], day: int
) -> DetailedBalance:
    """Does the same as `detailed_balance`, from one series of spending for each site."""
    return detailed_balance(grants, chain.from_iterable(spending_in(series).values()), day)


def balance_figures(grants: Sequence[BookedGrant], series: Sequence[Series], day: int) -> BalanceFigures:
    """Returns a balance quickly: it works out the draws only if an overlapping grant may have paid."""
    period = first, last = days_needed(grants, day)
    overlapping = tuple(grant for grant in grants if first <= grant.first_day <= last)
    if not all(grant.first_day <= day <= grant.last_day for grant in overlapping):
        return detailed_balance_from_series(grants, series, day)
    days: list[int] = []
    amounts: list[int] = []
    refunded = 0
    for site in series:
        in_period = slice(bisect_left(site.days, first), bisect_right(site.days, last))
        days += site.days[in_period]
        amounts += map(sub, site.charged_millis[in_period], site.refunded_millis[in_period])
        refunded += sum(site.refunded_millis[in_period])
    if len(series) > 1:
        amounts = [amounts[index] for index in sorted(range(len(days)), key=days.__getitem__)]
        days.sort()
    return BalanceFigures(overlapping, period, days, amounts, refunded)


class Statement(NamedTuple):
    opening_millis: int
    granted_millis: int
    """Hours that were transferred away in the period are already subtracted."""
    transferred_millis: int
    expired_millis: int
    charged_millis: int
    refunded_millis: int
    closing_millis: int


def statement(grants: Sequence[BookedGrant], spending: Sequence[Spend], period: Period) -> Statement:
    """Returns a period's statement from all spending up to its end. Usage without a grant stays as debt."""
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
    balance: DetailedBalance, daily: Mapping[tuple[int, str, str], Sums]
) -> dict[tuple[str, str], Sums]:
    """Splits a balance's usage by site and user, given the totals by day, site and user.

    Where other grants paid for part of a day, each user has their share of the rest.
    """
    used: Counter[tuple[int, str]] = Counter()
    refunded: Counter[tuple[int, str]] = Counter()
    for draw in balance.draws:
        used[draw.day, draw.site] += draw.net_millis + draw.refunded_millis
        refunded[draw.day, draw.site] += draw.refunded_millis
    days: dict[tuple[int, str], dict[str, Sums]] = {}
    for (day, site, user), sums in sorted(daily.items()):
        days.setdefault((day, site), {})[user] = sums
    shares: dict[tuple[str, str], Sums] = {}
    for (day, site), users in days.items():
        charges = [sums.charged_millis for sums in users.values()]
        share = Fraction(used[day, site], sum(charges)) if any(charges) else Fraction(1)
        refunds = apportion(refunded[day, site], [sums.refunded_millis for sums in users.values()])
        for (user, sums), charge, refund in zip(
            users.items(), apportion(used[day, site], charges), refunds, strict=True
        ):
            part = Sums(runs=scaled(sums.runs, share), charged_millis=charge, refunded_millis=refund)
            shares[site, user] = added(shares.get((site, user), Sums()), part)
    return shares
