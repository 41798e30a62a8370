"""Decides which alerts a project's usage calls for. Ids follow from the data, so a replay repeats none."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction

from gridtally.ledger.balances.drawdown import Stretch
from gridtally.ledger.balances.rules import Allocation, period_around
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.site.site_file import AlertRules
from gridtally.values.amounts import amount_text
from gridtally.values.days import day_text
from gridtally.values.parsing import number_text
from gridtally_probe.wire.alerts_pb2 import Alert

OUTLOOK_KINDS = ("forecast", "under-use", "expiry")
DRIFT_DAYS = 7
"""A forecast still holds while the hours are expected to last at most this much longer than it said."""


def _alert(allocation: Allocation, kind: str, name: str, day: int, message: str) -> Alert:
    project, category = allocation.project, allocation.category
    alert_id = f"{kind}/{project}/{category}/{name}"
    return Alert(
        id=alert_id, kind=kind, project=project, category=category, date=day_text(day), message=message
    )


def _alert_rules(policy: Policy, allocation: Allocation, first: int, last: int) -> list[AlertRules]:
    own = policy.allocations.get(allocation.project, {}).get(allocation.category, [])
    valid = [grant for grant in own if grant.site and grant.first_day <= last and grant.last_day >= first]
    # A renewed grant is in no site file, so it follows the site of the earlier ones.
    return policy.alert_rules(valid or own)


def _limit(stretch: Stretch, percent: Decimal) -> int:
    return math.ceil(stretch.granted_millis * Fraction(percent) / 100)


class Thresholds:
    """Compares the thresholds with the usage of the chain of overlapping grants that is valid on a day."""

    def __init__(self, policy: Policy, allocation: Allocation, day: int, raised: Sequence[Alert]) -> None:
        self._policy, self._allocation, self._raised = policy, allocation, raised
        self.chain = first, last = period_around(allocation.grants, day)
        self._grants = [grant for grant in allocation.grants if first <= grant.first_day <= last]
        rules = _alert_rules(policy, allocation, first, last)
        self._percents = sorted({percent for rule in rules for percent in rule.thresholds}, reverse=True)
        known = max([allocation.today, *(series.days[-1] for series in allocation.series if series.days)])
        state = allocation.drawdown(first - 1).play(min(known, last))
        self._stretches = [stretch for stretch in state.stretches if stretch.first_day >= first]
        self._debt = sum(min(state.carried_in[grant.terms.id], 0) for grant in self._grants)

    def _crossings(self, percent: Decimal) -> list[tuple[Stretch, list[Alert]]]:
        """Returns each stretch in which usage rose to the threshold, with its alerts that are not re-armed.

        A new grant can take usage back below. Late records move a crossing, so the dates need not match.
        """
        crossed, armed = [], True
        for stretch in self._stretches:
            limit = _limit(stretch, percent)
            armed = armed or stretch.before_millis < limit
            if armed and stretch.after_millis >= max(limit, stretch.before_millis + 1):
                crossed.append(stretch)
                armed = False
        starts = [day_text(stretch.first_day) for stretch in crossed[1:]]
        paired: list[list[Alert]] = [[] for _ in range(len(starts) + 1)]
        for alert in sorted(self._raised_at(percent), key=lambda alert: (alert.date, alert.id)):
            if not alert.rearmed:
                paired[bisect_right(starts, alert.date)].append(alert)
        return list(zip(crossed, paired, strict=False))

    def _raised_at(self, percent: Decimal) -> list[Alert]:
        first, last = map(day_text, self.chain)
        wanted = ("threshold", self._allocation.category, float(percent))
        return [
            a for a in self._raised if (a.kind, a.category, a.threshold) == wanted and first <= a.date <= last
        ]

    def new_alerts(self) -> Iterator[Alert]:
        """Yields each threshold's first crossing that has no alert yet.

        Only the first is yielded, because it takes the next free id. The caller stores it and asks again.
        """
        allocation, higher_is_new = self._allocation, False
        oldest = min(self._grants, key=lambda grant: grant.age).terms.id
        for percent in self._percents:
            crossings = self._crossings(percent)
            if not (stretch := next((stretch for stretch, alerts in crossings if not alerts), None)):
                continue
            day = stretch.day_reaching(max(_limit(stretch, percent), stretch.before_millis + 1))
            granted = amount_text(stretch.granted_millis, self._policy.units.get(allocation.category, "h"))
            text = (
                f"{allocation.project} reached {number_text(percent)}% of its "
                f"{granted} of {allocation.category} on {day_text(day)}"
            )
            alert = _alert(allocation, "threshold", f"{number_text(percent)}/{oldest}/", day, text)
            alert.id += str(1 + sum(earlier.id.startswith(alert.id) for earlier in self._raised))
            alert.threshold, alert.basis = float(percent), self._policy.number
            has_ended = max(grant.last_day for grant in stretch.grants) < allocation.today
            alert.quiet = higher_is_new or has_ended or stretch is not crossings[-1][0]
            higher_is_new = True
            yield alert

    def marks(self, rearm_before: int) -> Iterator[tuple[Alert, bool, bool]]:
        """Yields each alert, whether it is re-armed as its crossing is gone, and whether it is outdated."""
        for percent in self._percents:
            true = [alerts[-1].id if alerts else "" for _, alerts in self._crossings(percent)]
            still_over = true and self._stretches[-1].after_millis >= _limit(self._stretches[-1], percent)
            for alert in self._raised_at(percent):
                rearmed = alert.rearmed or (alert.id not in true and alert.basis < rearm_before)
                yield alert, rearmed, not (still_over and alert.id == true[-1])

    def next_alert_millis(self) -> float:
        """Returns the net usage below which `new_alerts` yields nothing under this policy."""
        grants, armed = self._grants, self._percents
        least = min(grant.millis for grant in grants)
        periods = {(grant.first_day, grant.last_day) for grant in grants}
        if len(periods) == 1 and not any(grant.transfers for grant in grants):
            # The hours never change, so a threshold is crossed once.
            least = sum(grant.millis for grant in grants)
            armed = [percent for percent in armed if all(a.rearmed for a in self._raised_at(percent))]
        return int((least + self._debt) * min(armed) // 100) if armed else math.inf


def outlook_alerts(policy: Policy, allocation: Allocation) -> Iterator[Alert]:
    """Yields the forecast, under-use and expiry alerts that hold. Their ids repeat while the grants stay."""
    balance, today = allocation.balance(), allocation.today
    if balance.granted_millis <= 0:
        return
    newest = max(balance.grants, key=lambda grant: grant.age).terms.id
    whose = f"the {allocation.category} hours of {allocation.project}"
    unit = policy.units.get(allocation.category, "h")
    (first, last), runs_out = balance.period, balance.exhaustion_day
    for rules in _alert_rules(policy, allocation, today, today):
        if runs_out is not None and today < runs_out <= today + rules.forecast_days:
            burn = amount_text(balance.burn_millis, unit)
            text = f"{whose} will run out about {day_text(runs_out)}, at {burn} a day"
            alert = _alert(allocation, "forecast", newest, today, text)
            alert.exhaustion_date = day_text(runs_out)
            yield alert
        passed = 100 * (today - first) / (last - first + 1)
        used = 100 * balance.net_millis / balance.granted_millis
        if rules.under_use and passed >= rules.under_use.after and used < rules.under_use.below:
            text = f"only {used:.0f}% of {whose} are used, with {passed:.0f}% of their period gone"
            yield _alert(allocation, "under-use", newest, today, text)
        for grant in balance.grants if rules.expiry_days else ():
            if grant.last_day - today > rules.expiry_days or (runs_out or math.inf) <= grant.last_day:
                continue
            name, end = grant.terms.id, grant.terms.end
            if (left := allocation.drawdown(grant.last_day).spendable(promised=True)[name]) > 0:
                text = f"{amount_text(left, unit)} of {whose} expire after {end} (grant {name})"
                yield _alert(allocation, "expiry", f"{name}/{end}", today, text)


def still_holds(raised: Alert, due: Alert | None) -> bool:
    """Says whether an outlook alert holds, given the one that is due in its place now, if any."""
    if not (due and due.exhaustion_date and raised.exhaustion_date):
        return due is not None
    drift = date.fromisoformat(due.exhaustion_date) - date.fromisoformat(raised.exhaustion_date)
    return drift.days <= DRIFT_DAYS
