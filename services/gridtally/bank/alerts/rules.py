"""Which alerts a project's usage calls for. Ids come from the data, so that a replay raises nothing new."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from gridtally.ledger.balances.rules import Period, detailed_balance, draws
from gridtally.ledger.journal.policy import BookedGrant, Policy
from gridtally.ledger.totals.daily import Spend
from gridtally.values.amounts import hours_text
from gridtally.values.days import day_text
from gridtally.values.parsing import number_text
from gridtally_probe.wire.alerts_pb2 import Alert


@dataclass(frozen=True)
class Allocation:
    """One project's grants of one category, with its spending."""

    project: str
    category: str
    grants: Sequence[BookedGrant]
    spending: Sequence[Spend]

    def within(self, chain: Period) -> "Allocation":
        first, last = chain
        grants = [grant for grant in self.grants if first <= grant.first_day <= last]
        spending = [
            each for each in self.spending if each.category == self.category and first <= each.day <= last
        ]
        return Allocation(self.project, self.category, grants, spending)

    def raised_at(self, percent: Decimal, alerts: Sequence[Alert]) -> list[Alert]:
        first = day_text(min(grant.first_day for grant in self.grants))
        last = day_text(max(grant.last_day for grant in self.grants))
        wanted = ("threshold", self.category, float(percent))
        return [
            each
            for each in alerts
            if (each.kind, each.category, each.threshold) == wanted and first <= each.date <= last
        ]

    def alert(self, kind: str, name: str, day: int, message: str) -> Alert:
        return Alert(
            id=f"{kind}/{self.project}/{self.category}/{name}",
            kind=kind,
            project=self.project,
            category=self.category,
            date=day_text(day),
            message=message,
        )


class Level(NamedTuple):
    """How full the grants valid on a day were, at its start and at its end."""

    day: int
    before_millis: int
    after_millis: int
    granted_millis: int
    since: int
    """The day from which the same grants have been valid."""
    last_day: int


def levels(grants: Sequence[BookedGrant], spending: Sequence[Spend]) -> Iterator[Level]:
    drawn: Counter[str | None] = Counter()
    for day, made in groupby(draws(grants, spending), key=lambda draw: draw.day):
        valid = [grant for grant in grants if grant.first_day <= day <= grant.last_day]
        names = [None, *(grant.terms.id for grant in valid)]
        before = sum(drawn[name] for name in names)
        for draw in made:
            drawn[draw.grant] += draw.net_millis
        after = sum(drawn[name] for name in names)
        # Hours that leave later were there on the day, unless usage has taken them as well.
        kept = sum(grant.millis for grant in valid)
        granted = kept if after > kept else sum(grant.millis_on(day) for grant in valid)
        since = max(turn for grant in grants for turn in (grant.first_day, grant.last_day + 1) if turn <= day)
        yield Level(day, before, after, granted, since, max(grant.last_day for grant in valid))


def crossings(history: Sequence[Level], percent: Decimal) -> list[Level]:
    """The days on which usage rose to the threshold. New grants can take it back under."""
    numerator, denominator = percent.as_integer_ratio()
    found = []
    armed = True
    for level in history:
        limit = level.granted_millis * numerator
        armed = armed or level.before_millis * 100 * denominator < limit
        if armed and level.after_millis and level.after_millis * 100 * denominator >= limit:
            found.append(level)
            armed = False
    return found


def _thresholds(policy: Policy, allocation: Allocation) -> list[Decimal]:
    rules = policy.alert_rules(allocation.grants)
    return sorted({percent for each in rules for percent in each.thresholds}, reverse=True)


def next_alert_millis(policy: Policy, allocation: Allocation, raised: Sequence[Alert]) -> float:
    """While a chain's net usage stays below this, `threshold_alerts` raises nothing under this policy."""
    grants, armed = allocation.grants, _thresholds(policy, allocation)
    least = min(grant.millis for grant in grants)
    if len({(grant.first_day, grant.last_day) for grant in grants}) == 1 and not any(
        g.transfers for g in grants
    ):
        # The hours never change, so a threshold is crossed once.
        least, spent = sum(grant.millis for grant in grants), [each for each in raised if not each.rearmed]
        armed = [percent for percent in armed if not allocation.raised_at(percent, spent)]
    return int(least * min(armed) // 100) if armed else math.inf


def threshold_alerts(
    policy: Policy, allocation: Allocation, raised: Sequence[Alert], today: int
) -> Iterator[Alert]:
    """For one chain of overlapping grants: the first crossing of each threshold that has no alert.

    Only the first, as its id is the next free one. Whoever takes that id, all must look again afterwards.
    """
    history = list(levels(allocation.grants, allocation.spending))
    oldest = min(allocation.grants, key=lambda grant: grant.age).terms.id
    higher_is_new = False
    for percent in _thresholds(policy, allocation):
        crossed = crossings(history, percent)
        paired = _paired(crossed, allocation.raised_at(percent, raised))
        level = next((each for each, own in zip(crossed, paired, strict=False) if not own), None)
        if level is None:
            continue
        alert = allocation.alert(
            "threshold",
            f"{number_text(percent)}/{oldest}/",
            level.day,
            f"{allocation.project} reached {number_text(percent)}% of its "
            f"{hours_text(level.granted_millis)} h "
            f"of {allocation.category} on {day_text(level.day)}",
        )
        alert.id += str(1 + sum(each.id.startswith(alert.id) for each in raised))
        alert.threshold, alert.basis = float(percent), policy.number
        alert.quiet = higher_is_new or level.last_day < today or level is not crossed[-1]
        higher_is_new = True
        yield alert


def outgrown_alerts(policy: Policy, allocation: Allocation, raised: Sequence[Alert]) -> Iterator[Alert]:
    """Those of one chain whose crossing is no longer there."""
    history = list(levels(allocation.grants, allocation.spending))
    for percent in _thresholds(policy, allocation):
        crossed = crossings(history, percent)
        for own in _paired(crossed, allocation.raised_at(percent, raised)):
            yield from own[:-1] if crossed else own


def _paired(crossed: Sequence[Level], alerts: Sequence[Alert]) -> list[list[Alert]]:
    """The standing alerts of each crossing, by date. Late records move a crossing: dates may differ."""
    starts = [day_text(level.since) for level in crossed[1:]]
    paired: list[list[Alert]] = [[] for _ in range(len(starts) + 1)]
    for alert in sorted(alerts, key=lambda each: (each.date, each.id)):
        if not alert.rearmed:
            paired[bisect_right(starts, alert.date)].append(alert)
    return paired


def outlook_alerts(policy: Policy, allocation: Allocation, today: int) -> Iterator[Alert]:
    """What the passing of time calls for: each at most once for a set of grants."""
    now = detailed_balance(allocation.grants, allocation.spending, today)
    if not now.granted_millis:
        return
    newest = max(now.grants, key=lambda grant: grant.age).terms.id
    whose = f"the {allocation.category} hours of {allocation.project}"
    first, last = now.period
    for rules in policy.alert_rules(now.grants):
        empty = now.exhaustion_day(today)
        if rules.forecast_days and empty is not None and today < empty <= today + rules.forecast_days:
            burn = hours_text(now.burn_millis(today))
            text = f"{whose} will run out about {day_text(empty)}, at {burn} h a day"
            yield allocation.alert("forecast", newest, today, text)
        low = rules.under_use
        passed, used = 100 * (today - first) / (last - first + 1), 100 * now.net_millis / now.granted_millis
        if low and passed >= low.after and used < low.below:
            text = f"only {used:.0f}% of {whose} are used, with {passed:.0f}% of their period gone"
            yield allocation.alert("under-use", newest, today, text)
        for grant in now.grants if rules.expiry_days else ():
            left = grant.millis - sum(draw.net_millis for draw in now.draws if draw.grant == grant.terms.id)
            if left > 0 and grant.last_day - today <= (rules.expiry_days or 0):
                text = (
                    f"{hours_text(left)} h of {whose} expire after {grant.terms.end} (grant {grant.terms.id})"
                )
                yield allocation.alert("expiry", f"{grant.terms.id}/{grant.terms.end}", today, text)
