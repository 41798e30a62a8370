"""Works out the balance and the forecast of one project in one category. Nothing else computes either."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from gridtally.ledger.balances.drawdown import Draw, Drawdown, Spending, SteadySpending, carry_day
from gridtally.ledger.journal.policy import BookedGrant
from gridtally.ledger.totals.daily import Series, Sums, added
from gridtally.values.amounts import scaled
from gridtally.values.days import FIRST_DAY, LAST_DAY, apportion

BURN_DAYS = 30
HOLD_DAYS = 7
"""A job that was last seen running in an earlier period still holds hours for this many days."""


class Period(NamedTuple):
    first_day: int
    last_day: int


def granted_periods(grants: Iterable[BookedGrant]) -> list[Period]:
    """Merges overlapping grants into periods. Usage outside a period never affects a balance in it."""
    periods: list[Period] = []
    for grant in sorted(grants, key=lambda grant: grant.first_day):
        if periods and grant.first_day <= periods[-1].last_day:
            periods[-1] = Period(periods[-1].first_day, max(periods[-1].last_day, grant.last_day))
        else:
            periods.append(Period(grant.first_day, grant.last_day))
    return periods


def period_around(grants: Iterable[BookedGrant], day: int) -> Period:
    """Returns the granted period that contains the day, or else the gap between periods that does."""
    first = FIRST_DAY
    for period in granted_periods(grants):
        if period.last_day < day:
            first = period.last_day + 1
        elif period.first_day <= day:
            return period
        else:
            return Period(first, period.first_day - 1)
    return Period(first, LAST_DAY)


@dataclass(frozen=True)
class Balance:
    """A balance covers the grants that are valid on a day, and what was drawn from them up to its end."""

    grants: Sequence[BookedGrant]
    period: Period
    """The grants span these days. Without any, this is the gap between grants."""
    counted_days: Period
    draws: Sequence[Draw]
    granted_millis: int
    ceiling_millis: int
    promised_millis: int
    """The ceiling will fall by this much, through transfers that are booked for a later day."""
    net_millis: int
    refunded_millis: int
    held_millis: int
    burn_millis: int
    exhaustion_day: int | None
    """The hours ran out on this day, or will at the burn rate. It is None if every grant ends first."""

    @property
    def used_millis(self) -> int:
        return self.net_millis + self.refunded_millis

    @property
    def remaining_millis(self) -> int:
        return self.granted_millis - self.net_millis

    @property
    def available_millis(self) -> int:
        return self.remaining_millis - self.held_millis

    @property
    def headroom_millis(self) -> int:
        """Returns what new jobs may cost without passing the ceiling."""
        return self.ceiling_millis - self.promised_millis - self.net_millis - self.held_millis

    @property
    def status(self) -> str:
        if not self.grants:
            return "no grant"
        if self.net_millis <= self.granted_millis:
            return "ok"
        return "overdrawn" if self.net_millis <= self.ceiling_millis else "over ceiling"

    @property
    def is_empty(self) -> bool:
        return not (self.grants or self.draws or self.held_millis)


@dataclass(frozen=True)
class Allocation:
    """An allocation is one project's grants of one category, together with its spending at all sites."""

    project: str
    category: str
    grants: Sequence[BookedGrant]
    """They come in the order in which they are spent."""
    today: int
    series: Sequence[Series] = ()

    def first_day_needed(self, day: int) -> int:
        """Returns the first day whose spending affects the grants that are valid on this day or later."""
        first = period_around(self.grants, day).first_day
        for grant in sorted(self.grants, key=lambda grant: -grant.last_day):
            if grant.carry_over and grant.carry_over.settled_millis is None and grant.last_day >= first:
                first = min(first, period_around(self.grants, carry_day(grant, self.grants)).first_day)
        return first

    def days_needed(self, day: int | None = None) -> Period:
        """Returns the days of spending that `balance` needs. Older history costs nothing."""
        last = min(self.today + 1, LAST_DAY) if day is None else day
        known = self.today if day is None else min(day, self.today)
        return Period(max(min(self.first_day_needed(known), known - HOLD_DAYS), FIRST_DAY), last)

    def drawdown(self, day: int) -> Drawdown:
        """Returns the grants as they stand at the end of a day."""
        return Drawdown(self.grants, Spending(self.series), self.first_day_needed(day)).play(day)

    def balance(self, day: int | None = None, site: str | None = None) -> Balance:
        """Returns the balance at the end of a day, or now. A site narrows it to its own grants."""
        is_now, day = day is None, self.today if day is None else day
        period = period_of(self.grants, day)
        state = self.drawdown(min(day, self.today))
        burn = self.burn(state)
        forecast = state.continued(SteadySpending(burn))
        state.play(state.last_day_of_now(day) if is_now else day)
        valid = state.valid_on(day)
        exhausted = state.exhaustion_day
        if valid and exhausted is None:
            exhausted = _run_out(forecast.play(period.first_day - 1))
        grants = [grant for grant in valid if site is None or grant.is_valid_at(site)]
        names = {grant.terms.id for grant in grants}
        draws = [draw for draw in state.draws if draw.grant in names]
        draws += [draw for draw in state.unpaid(valid) if site in (None, draw.site)]
        hours = [state.hours_of(grant, day) for grant in grants]
        return Balance(
            grants=grants,
            period=period,
            counted_days=Period(period.first_day, state.day),
            draws=draws,
            granted_millis=sum(hours),
            ceiling_millis=sum(map(_ceiling, grants, hours)),
            promised_millis=sum(_ceiling(grant, grant.millis_on(day) - grant.millis) for grant in grants),
            net_millis=sum(draw.net_millis for draw in draws),
            refunded_millis=sum(draw.refunded_millis for draw in draws),
            held_millis=self._held(Period(min(period.first_day, day - HOLD_DAYS), state.day), grants, site),
            burn_millis=sum(burn.values()),
            exhaustion_day=None if exhausted is None else max(exhausted, period.first_day),
        )

    def burn(self, state: Drawdown) -> dict[str, int]:
        """Returns each site's mean daily spending over the last days of the period up to the state's day."""
        first = max(state.day - BURN_DAYS + 1, period_around(self.grants, state.day).first_day)
        recent = state.spending.between(first, state.day)
        return {site: net // (state.day - first + 1) for site, net, _ in recent if net > 0}

    def _held(self, days: Period, grants: Sequence[BookedGrant], site: str | None) -> int:
        """A hold stands on the day of its job's last report, so it lasts while a probe is silent."""
        return sum(
            sum(series.held_millis[bisect_left(series.days, days[0]) : bisect_right(series.days, days[1])])
            for series in self.series
            if site in (None, series.site) or any(grant.is_valid_at(series.site) for grant in grants)
        )

    def daily_draws(self, balance: Balance) -> list[Draw]:
        """Returns a balance's draws, with one day in each."""
        first, last = balance.counted_days
        state = Drawdown(self.grants, Spending(self.series), self.first_day_needed(first))
        for day in sorted({day for series in self.series for day in series.days if first <= day <= last}):
            state.play(day - 1).play(day)
        names = {None, *(grant.terms.id for grant in balance.grants)}
        return [draw for draw in state.draws if draw.grant in names and draw.day >= first]

    def history(self, days: Period, forecast_after: int = LAST_DAY) -> Iterator[tuple[int, int, int, int]]:
        """Yields each day that has grants, with its granted, net and refunded amounts. It suits charts."""
        state = self.drawdown(min(days.first_day - 1, forecast_after))
        refunded: Counter[str | None] = Counter()
        counted = 0
        for day in range(days.first_day, days.last_day + 1):
            if state.day == forecast_after:
                state = state.continued(SteadySpending(self.burn(state)))
            stretch = state.play(day).stretches[-1]
            for draw in state.draws[counted:]:
                refunded[draw.grant] += draw.refunded_millis
            counted = len(state.draws)
            if stretch.grants:
                refunds = sum(refunded[grant.terms.id] for grant in stretch.grants)
                refunds += sum(draw.refunded_millis for draw in state.unpaid(stretch.grants))
                yield day, stretch.granted_millis, stretch.after_millis, refunds


def period_of(grants: Sequence[BookedGrant], day: int) -> Period:
    """Returns the days that the grants valid on a day span, or else the gap between grants around it."""
    if valid := [grant for grant in grants if grant.first_day <= day <= grant.last_day]:
        return Period(min(grant.first_day for grant in valid), max(grant.last_day for grant in valid))
    return period_around(grants, day)


def _run_out(forecast: Drawdown) -> int | None:
    last = max(grant.last_day for grant in forecast.grants)
    while forecast.day < last:
        if forecast.play(forecast.stretch_end(forecast.day + 1)).exhaustion_day is not None:
            return forecast.exhaustion_day
    return None


def _ceiling(grant: BookedGrant, millis: int) -> int:
    return millis if grant.ceiling == 100 or millis < 0 else scaled(millis, Fraction(grant.ceiling) / 100)


def member_shares(
    draws: Iterable[Draw], daily: Mapping[tuple[int, str, str], Sums]
) -> dict[tuple[str, str], Sums]:
    """Splits a balance's daily draws by site and user, given the totals by day, site and user.

    Where other grants paid for part of a day, each user has their share of the rest.
    """
    used: Counter[tuple[int, str]] = Counter()
    refunded: Counter[tuple[int, str]] = Counter()
    for draw in draws:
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
