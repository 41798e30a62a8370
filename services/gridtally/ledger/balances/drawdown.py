"""Spends a project's grants of one category, in order of day. Every balance and forecast comes from here."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from fractions import Fraction
from typing import NamedTuple

from gridtally.ledger.journal.policy import BookedGrant
from gridtally.ledger.totals.daily import Series
from gridtally.values.amounts import scaled
from gridtally.values.days import FIRST_DAY, LAST_DAY


class Draw(NamedTuple):
    """A draw is the part of one site's usage that one grant paid for, on one day or on several."""

    day: int
    """This is the first of the days."""
    site: str
    grant: str | None
    """This is None for usage without a valid grant."""
    net_millis: int
    refunded_millis: int


class Spending:
    """This is what each site spent from day to day."""

    def __init__(self, series: Sequence[Series]) -> None:
        self.series = sorted(series, key=lambda columns: columns.site)

    def between(self, first: int, last: int) -> Iterator[tuple[str, int, int]]:
        """Yields each site with its net usage and its refunds."""
        for columns in self.series:
            days = slice(bisect_left(columns.days, first), bisect_right(columns.days, last))
            charged, refunded = sum(columns.charged_millis[days]), sum(columns.refunded_millis[days])
            if charged or refunded:
                yield columns.site, charged - refunded, refunded

    def days_with_credit(self) -> Iterator[int]:
        """Yields the days on which a site gave back more hours than it charged."""
        for columns in self.series:
            if any(columns.refunded_millis):
                rows = zip(columns.days, columns.charged_millis, columns.refunded_millis, strict=True)
                yield from (day for day, charged, refunded in rows if refunded > charged)


class SteadySpending(Spending):
    """A forecast spends the same at each site on every day."""

    def __init__(self, daily_millis: Mapping[str, int]) -> None:
        self._daily_millis = daily_millis

    def between(self, first: int, last: int) -> Iterator[tuple[str, int, int]]:
        return ((site, millis * (last - first + 1), 0) for site, millis in self._daily_millis.items())


class Stretch(NamedTuple):
    """Within a stretch of days the same hours are valid, and the usage drawn from them only rises."""

    first_day: int
    last_day: int
    grants: Sequence[BookedGrant]
    granted_millis: int
    before_millis: int
    after_millis: int
    """The grants had paid this much at the stretch's end, as they had `before_millis` at its start."""
    spending: Spending

    def day_reaching(self, millis: int) -> int:
        """Returns the first day at whose end the grants had paid so much."""

        def paid_until(day: int) -> int:
            return self.before_millis + sum(net for _, net, _ in self.spending.between(self.first_day, day))

        return self.first_day + bisect_left(range(self.first_day, self.last_day), millis, key=paid_until)


class Drawdown:
    """This is the state of the grants at the end of `day`. They come in the order in which they are spent."""

    def __init__(self, grants: Sequence[BookedGrant], spending: Spending, first_day: int) -> None:
        self.grants = [grant for grant in grants if grant.last_day >= first_day]
        self.spending, self.day = spending, first_day - 1
        self.draws: list[Draw] = []
        self.stretches: list[Stretch] = []
        zeros = {grant.terms.id: 0 for grant in self.grants}
        self.drawn, self.carried_in, self.carried_out = zeros, zeros.copy(), zeros.copy()
        self.departed = zeros.copy()
        """This is `carried_out` without what is carried at the end of `day`, which is usable until then."""
        self.exhaustion_day: int | None = None
        """Nothing has been left of the valid grants since this day."""
        self._unpaid: list[Draw] = []
        self._carry_days: dict[int, list[BookedGrant]] = {}
        changes = {LAST_DAY + 1}
        for day in spending.days_with_credit():
            changes |= {day, day + 1}
        for grant in self.grants:
            changes |= {grant.first_day, grant.last_day + 1}
            changes.update(min(day, grant.last_day) for day, _ in grant.transfers)
        for grant in sorted((grant for grant in self.grants if grant.carry_over), key=lambda g: g.age):
            if (day := carry_day(grant, grants)) >= first_day:
                self._carry_days.setdefault(day, []).append(grant)
                changes.add(day + 1)
            elif grant.carry_over:
                self.carried_in[grant.terms.id] = grant.carry_over.settled_millis or 0
        self._changes = sorted(changes)

    def continued(self, spending: Spending) -> "Drawdown":
        """Returns a copy that goes on with other spending."""
        other = copy(self)
        other.spending = spending
        for name in ("draws", "stretches", "drawn", "carried_in", "carried_out", "_unpaid"):
            setattr(other, name, getattr(self, name).copy())
        return other

    def valid_on(self, day: int) -> list[BookedGrant]:
        return [grant for grant in self.grants if grant.first_day <= day <= grant.last_day]

    def stretch_end(self, day: int) -> int:
        return self._changes[bisect_right(self._changes, day)] - 1

    def last_day_of_now(self, today: int) -> int:
        """Returns tomorrow, which may have begun at another site, unless other hours are valid then."""
        return min(today + 1, self.stretch_end(today))

    def hours_of(self, grant: BookedGrant, day: int) -> int:
        """Returns a grant's hours on a day. What is carried over from it leaves on the following day."""
        return grant.millis_on(day) + self.carried_in[grant.terms.id] - self.departed[grant.terms.id]

    def unpaid(self, grants: Sequence[BookedGrant]) -> list[Draw]:
        """Returns the usage that no grant paid for, within the period of these valid grants."""
        if not self._unpaid:
            return []
        ends = (grant.last_day + 1 for grant in self.grants if grant.last_day < self.day)
        first = min(grant.first_day for grant in grants) if grants else max(ends, default=FIRST_DAY)
        return [draw for draw in self._unpaid if draw.day >= first]

    def paid_by(self, grants: Sequence[BookedGrant]) -> int:
        unpaid = sum(draw.net_millis for draw in self.unpaid(grants))
        return unpaid + sum(self.drawn[grant.terms.id] for grant in grants)

    def spendable(self, *, promised: bool = False) -> dict[str, int]:
        """Returns what is left of each valid grant once the others' overdrafts are set against it.

        With `promised`, it leaves out the hours that are yet to be transferred or have been carried over.
        """
        valid = self.valid_on(self.day)
        left = {
            grant.terms.id: self._room(grant)
            if promised
            else self.hours_of(grant, self.day) - self.drawn[grant.terms.id]
            for grant in valid
        }
        debtors = [name for name, millis in left.items() if millis < 0] or list(left)
        debt = sum(draw.net_millis for draw in self.unpaid(valid)) - sum(min(m, 0) for m in left.values())
        for name, millis in left.items():
            paid = min(debt, max(millis, 0))
            left[name], debt = max(millis, 0) - paid, debt - paid
        if debtors:
            left[debtors[-1]] -= debt
        return left

    def play(self, last_day: int) -> "Drawdown":
        while self.day < last_day:
            if self.day in self._carry_days:
                self.departed = self.carried_out.copy()
            first = self.day + 1
            self.day = last = min(self.stretch_end(first), last_day)
            valid = self.valid_on(first)
            before = self.paid_by(valid)
            self._spend(valid, first, last)
            granted = sum(self.hours_of(grant, first) for grant in valid)
            stretch = Stretch(first, last, valid, granted, before, self.paid_by(valid), self.spending)
            self.stretches.append(stretch)
            if not valid or stretch.after_millis < granted:
                self.exhaustion_day = None
            elif self.exhaustion_day is None or before < granted:
                self.exhaustion_day = stretch.day_reaching(granted)
            for target in self._carry_days.get(last, ()):
                self._carry_over(target)
        return self

    def _room(self, grant: BookedGrant) -> int:
        name = grant.terms.id
        return grant.millis + self.carried_in[name] - self.carried_out[name] - self.drawn[name]

    def _spend(self, valid: Sequence[BookedGrant], first: int, last: int) -> None:
        """Draws many days at once where no grant fills up within them, which keeps a balance quick."""
        spent = list(self.spending.between(first, last))
        if not spent:
            return
        payers = {site: [grant for grant in valid if grant.is_valid_at(site)] for site, _, _ in spent}
        if first < last and len(valid) > 1:
            total = sum(net for _, net, _ in spent)
            if any(0 < self._room(grant) <= total for grant in self._next_to_pay(payers)):
                middle = (first + last) // 2
                self._spend(valid, first, middle)
                self._spend(valid, middle + 1, last)
                return
        for site, net, refunded in spent:
            for name, millis in self._split(payers[site], net):
                self.draws.append(Draw(first, site, name, millis, refunded))
                refunded = 0
                if name is None:
                    self._unpaid.append(self.draws[-1])
                else:
                    self.drawn[name] += millis

    def _next_to_pay(self, payers: Mapping[str, Sequence[BookedGrant]]) -> Iterator[BookedGrant]:
        """Yields each site's first grant that has room, unless it would also take the overdraft."""
        for grants in payers.values():
            yield from [grant for grant in grants[:-1] if self._room(grant) > 0][:1]

    def _split(self, grants: Sequence[BookedGrant], net: int) -> Iterator[tuple[str | None, int]]:
        """Spends the grants in order, and the last takes any overdraft. A credit goes back the other way."""
        if not grants:
            yield None, net
            return
        *others, last = grants if net >= 0 else reversed(grants)
        for grant in others:
            room, drawn = max(self._room(grant), 0), max(self.drawn[grant.terms.id], 0)
            if (taken := max(min(net, room), -drawn)) or (room and not net):
                yield grant.terms.id, taken
                if not (net := net - taken):
                    return
        yield last.terms.id, net

    def _carry_over(self, target: BookedGrant) -> None:
        terms = target.carry_over
        assert terms
        spendable = self.spendable(promised=True)
        sources = [grant for grant in self.grants if grant.terms.id in terms.sources]
        left = {grant.terms.id: spendable.get(grant.terms.id, self._room(grant)) for grant in sources}
        millis = sum(left.values())
        if terms.settled_millis is not None:
            millis = terms.settled_millis
        elif millis > 0:
            millis = scaled(millis, Fraction(terms.percent) / 100)
            millis = millis if terms.cap_millis is None else min(millis, terms.cap_millis)
        elif not terms.with_debt:
            millis = 0
        self.carried_in[target.terms.id] = millis
        for place, (name, room) in enumerate(left.items(), 1):
            moved = millis if place == len(left) else sorted((0, millis, room))[1]
            self.carried_out[name] += moved
            millis -= moved


def carry_day(target: BookedGrant, grants: Sequence[BookedGrant]) -> int:
    """Returns the day at whose end hours are carried into a grant: normally the last of their sources."""
    sources = target.carry_over.sources if target.carry_over else ()
    last = max((grant.last_day for grant in grants if grant.terms.id in sources), default=LAST_DAY)
    return min(last, target.first_day - 1)
