"""Decides which alerts a project's usage calls for. Ids follow from the data, so a replay repeats none."""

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
    """An allocation is one project's grants of one category, together with its spending."""

    project: str
    category: str
    grants: Sequence[BookedGrant]
    spending: Sequence[Spend]

    def within(self, chain: Period) -> "Allocation":
        first, last = chain
        grants = [grant for grant in self.grants if first <= grant.first_day <= last]
        spending = [
            spend for spend in self.spending if spend.category == self.category and first <= spend.day <= last
        ]
        return Allocation(self.project, self.category, grants, spending)

    def raised_at(self, percent: Decimal, alerts: Sequence[Alert]) -> list[Alert]:
        first = day_text(min(grant.first_day for grant in self.grants))
        last = day_text(max(grant.last_day for grant in self.grants))
        wanted = ("threshold", self.category, float(percent))
        return [
            alert
            for alert in alerts
            if (alert.kind, alert.category, alert.threshold) == wanted and first <= alert.date <= last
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


class UsageLevel(NamedTuple):
    """Says how much of the grants valid on a day had been used, at the day's start and at its end."""

    day: int
    before_millis: int
    after_millis: int
    granted_millis: int
    since: int
    """The same grants have been valid since this day."""
    last_day: int


def usage_levels(grants: Sequence[BookedGrant], spending: Sequence[Spend]) -> Iterator[UsageLevel]:
    drawn: Counter[str | None] = Counter()
    for day, draws_of_day in groupby(draws(grants, spending), key=lambda draw: draw.day):
        valid = [grant for grant in grants if grant.first_day <= day <= grant.last_day]
        grant_ids = [None, *(grant.terms.id for grant in valid)]
        before = sum(drawn[grant_id] for grant_id in grant_ids)
        for draw in draws_of_day:
            drawn[draw.grant] += draw.net_millis
        after = sum(drawn[grant_id] for grant_id in grant_ids)
        # Hours that are transferred later still count on this day, unless usage has taken them as well.
        kept = sum(grant.millis for grant in valid)
        granted = kept if after > kept else sum(grant.millis_on(day) for grant in valid)
        since = max(
            change for grant in grants for change in (grant.first_day, grant.last_day + 1) if change <= day
        )
        yield UsageLevel(day, before, after, granted, since, max(grant.last_day for grant in valid))


def crossings(history: Sequence[UsageLevel], percent: Decimal) -> list[UsageLevel]:
    """Returns the days on which usage rose to the threshold. A new grant can take it back below."""
    numerator, denominator = percent.as_integer_ratio()
    crossed = []
    armed = True
    for level in history:
        limit = level.granted_millis * numerator
        armed = armed or level.before_millis * 100 * denominator < limit
        if armed and level.after_millis and level.after_millis * 100 * denominator >= limit:
            crossed.append(level)
            armed = False
    return crossed


def _thresholds(policy: Policy, allocation: Allocation) -> list[Decimal]:
    rules = policy.alert_rules(allocation.grants)
    return sorted({percent for rule in rules for percent in rule.thresholds}, reverse=True)


def next_alert_millis(policy: Policy, allocation: Allocation, raised: Sequence[Alert]) -> float:
    """Returns the net usage below which `threshold_alerts` raises nothing under this policy."""
    grants, armed = allocation.grants, _thresholds(policy, allocation)
    least = min(grant.millis for grant in grants)
    periods = {(grant.first_day, grant.last_day) for grant in grants}
    if len(periods) == 1 and not any(grant.transfers for grant in grants):
        # The hours never change, so a threshold is crossed once.
        least, active = (
            sum(grant.millis for grant in grants),
            [alert for alert in raised if not alert.rearmed],
        )
        armed = [percent for percent in armed if not allocation.raised_at(percent, active)]
    return int(least * min(armed) // 100) if armed else math.inf


def threshold_alerts(
    policy: Policy, allocation: Allocation, raised: Sequence[Alert], today: int
) -> Iterator[Alert]:
    """For one chain of overlapping grants, yields each threshold's first crossing that has no alert yet.

    Only the first is yielded, because it takes the next free id. The caller stores it and asks again.
    """
    history = list(usage_levels(allocation.grants, allocation.spending))
    oldest = min(allocation.grants, key=lambda grant: grant.age).terms.id
    higher_is_new = False
    for percent in _thresholds(policy, allocation):
        crossed = crossings(history, percent)
        paired = _alerts_by_crossing(crossed, allocation.raised_at(percent, raised))
        level = next(
            (crossing for crossing, alerts in zip(crossed, paired, strict=False) if not alerts), None
        )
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
        alert.id += str(1 + sum(earlier.id.startswith(alert.id) for earlier in raised))
        alert.threshold, alert.basis = float(percent), policy.number
        alert.quiet = higher_is_new or level.last_day < today or level is not crossed[-1]
        higher_is_new = True
        yield alert


def alerts_to_rearm(policy: Policy, allocation: Allocation, raised: Sequence[Alert]) -> Iterator[Alert]:
    """Yields the alerts of one chain of grants whose threshold crossing no longer exists."""
    history = list(usage_levels(allocation.grants, allocation.spending))
    for percent in _thresholds(policy, allocation):
        crossed = crossings(history, percent)
        for alerts in _alerts_by_crossing(crossed, allocation.raised_at(percent, raised)):
            yield from alerts[:-1] if crossed else alerts


def _alerts_by_crossing(crossed: Sequence[UsageLevel], alerts: Sequence[Alert]) -> list[list[Alert]]:
    """Groups the active alerts by crossing. Late records move a crossing, so their dates need not match."""
    starts = [day_text(level.since) for level in crossed[1:]]
    paired: list[list[Alert]] = [[] for _ in range(len(starts) + 1)]
    for alert in sorted(alerts, key=lambda alert: (alert.date, alert.id)):
        if not alert.rearmed:
            paired[bisect_right(starts, alert.date)].append(alert)
    return paired


def outlook_alerts(policy: Policy, allocation: Allocation, today: int) -> Iterator[Alert]:
    """Yields the forecast, under-use and expiry alerts. Their ids repeat while the grants stay the same."""
    balance = detailed_balance(allocation.grants, allocation.spending, today)
    if not balance.granted_millis:
        return
    newest = max(balance.grants, key=lambda grant: grant.age).terms.id
    whose = f"the {allocation.category} hours of {allocation.project}"
    first, last = balance.period
    for rules in policy.alert_rules(balance.grants):
        runs_out = balance.exhaustion_day(today)
        if rules.forecast_days and runs_out is not None and today < runs_out <= today + rules.forecast_days:
            burn = hours_text(balance.burn_millis(today))
            text = f"{whose} will run out about {day_text(runs_out)}, at {burn} h a day"
            yield allocation.alert("forecast", newest, today, text)
        under_use = rules.under_use
        passed, used = (
            100 * (today - first) / (last - first + 1),
            100 * balance.net_millis / balance.granted_millis,
        )
        if under_use and passed >= under_use.after and used < under_use.below:
            text = f"only {used:.0f}% of {whose} are used, with {passed:.0f}% of their period gone"
            yield allocation.alert("under-use", newest, today, text)
        for grant in balance.grants if rules.expiry_days else ():
            left = grant.millis - sum(
                draw.net_millis for draw in balance.draws if draw.grant == grant.terms.id
            )
            if left > 0 and grant.last_day - today <= (rules.expiry_days or 0):
                name, end = grant.terms.id, grant.terms.end
                text = f"{hours_text(left)} h of {whose} expire after {end} (grant {name})"
                yield allocation.alert("expiry", f"{name}/{end}", today, text)
