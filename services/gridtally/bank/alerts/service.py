"""Raises each alert exactly once, and lists the alerts."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from more_itertools import map_reduce

from gridtally.bank.alerts.rules import DRIFT_DAYS, OUTLOOK_KINDS, Thresholds, outlook_alerts, still_holds
from gridtally.exchange.federation.service import remember_peer_use, remembered_allocations
from gridtally.ledger.alerts import ALERT, raise_alerts
from gridtally.ledger.balances.rules import Allocation, Period, granted_periods, period_around
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.documents import message_kind
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.progress import read_cursor
from gridtally.ledger.requests import limited_names, scope_of, take_page
from gridtally.ledger.totals.daily import ProjectDay
from gridtally.ledger.visibility import narrow_projects
from gridtally.settings import Settings
from gridtally.values.days import day_text
from gridtally_probe.wire.alerts_pb2 import Alert
from gridtally_probe.wire.query_pb2 import ListAlertsRequest, ListAlertsResponse

ALERTS = message_kind(ALERT, Alert)


class _GrantChain(NamedTuple):
    project: str
    category: str
    chain: Period


_next_alerts: "WeakKeyDictionary[Policy, dict[_GrantChain, float]]" = WeakKeyDictionary()
"""For each policy, this caches the net usage below which a chain of grants needs no new alert."""


def review_days(books: Books, days: Iterable[ProjectDay]) -> None:
    """Checks the thresholds of the grants that cover these days. Usually one sum shows that none is near."""
    by_project: dict[str, set[int]] = {}
    for project, day in days:
        by_project.setdefault(project, set()).add(day)
    policy = books.policy() if by_project else Policy()
    limits = _next_alerts.get(policy, {})
    due = [
        item
        for item in _chains(policy, by_project)
        if limits.get(item) != math.inf
        and any(item.chain.first_day <= day <= item.chain.last_day for day in by_project[item.project])
    ]
    net = books.store.net(due)
    _review(books, [item for item, millis in zip(due, net, strict=True) if millis >= limits.get(item, 1)])


def review_projects(books: Books, projects: Iterable[str], rearm_before: int = 0) -> None:
    """Checks all thresholds of the projects, and re-arms alerts from before journal entry `rearm_before`.

    Only a journal entry re-arms an alert, because the charge of a running job can go down and up again.
    """
    names = sorted(projects)
    _review(books, _chains(books.policy(), names), rearm_before)
    if rearm_before:
        review_outlook(books, names, after_decision=True)


def review_shared_grants(books: Books, settings: Settings) -> None:
    """Asks the peers what they have used, and checks the thresholds of the projects that they share."""
    projects = remember_peer_use(books, settings)
    policy, today = books.policy(), books.now() // 86_400
    _review(books, [item for item in _chains(policy, projects) if item.chain.last_day >= today - 1])


def _chains(policy: Policy, projects: Iterable[str]) -> list[_GrantChain]:
    return [
        _GrantChain(project, category, chain)
        for project in sorted(projects)
        for category, grants in policy.allocations.get(project, {}).items()
        for chain in granted_periods(grants)
    ]


def _raised(books: Books, projects: Collection[str]) -> dict[str, list[Alert]]:
    """Returns each project's alerts, including those that were raised under an earlier name."""
    membership = books.policy().membership
    raised: dict[str, list[Alert]] = {}
    for alert in ALERTS.values(books.store, [*projects, *membership.aliases]) if projects else ():
        for name in {alert.project, membership.renamed(alert.project, date.fromisoformat(alert.date))}:
            raised.setdefault(name, []).append(alert)
    return raised


def _review(books: Books, due: list[_GrantChain], rearm_before: int = 0) -> None:
    while due:
        projects = sorted({item.project for item in due})
        # Read the cursor, alerts, journal and totals in this order, so each is as new as the one before.
        repriced_to = read_cursor(books.store)[0].done
        raised, policy = _raised(books, projects), books.policy()
        # If the grants have just changed, their journal entry brings its own review.
        chains = map_reduce(sorted(set(due) & set(_chains(policy, projects))), lambda item: item[:2])
        allocations, shared = remembered_allocations(books, policy, projects, partial(_days_of, chains))
        new_alerts: dict[_GrantChain, list[Alert]] = {}
        marks: list[tuple[Alert, bool, bool]] = []
        for allocation in allocations:
            known, reviewed = raised.get(allocation.project, []), set()
            for item in chains.get((allocation.project, allocation.category), ()):
                # A peer's grants may join two chains, or give a shared grant other dates.
                day = min(
                    (g.first_day for g in allocation.grants if g.last_day >= item.chain.first_day),
                    default=None,
                )
                if day is None or period_around(allocation.grants, day) in reviewed:
                    continue
                thresholds = Thresholds(policy, allocation, day, known)
                reviewed.add(thresholds.chain)
                if alerts := list(thresholds.new_alerts()):
                    new_alerts[item] = alerts
                elif repriced_to == policy.number:
                    _next_alerts.setdefault(policy, {})[item] = thresholds.next_alert_millis()
                # The peers' use is remembered only for the present period.
                if allocation.project not in shared or thresholds.chain.last_day >= allocation.today:
                    marks += thresholds.marks(rearm_before)
        raise_alerts(books, [alert for alerts in new_alerts.values() for alert in alerts])
        _mark(books, marks)
        due = list(new_alerts)


def _days_of(chains: Mapping[tuple[str, ...], list[_GrantChain]], allocation: Allocation) -> Period:
    days = [day for item in chains.get((allocation.project, allocation.category), ()) for day in item.chain]
    if not days:
        return Period(allocation.today, allocation.today)
    return Period(
        allocation.first_day_needed(min(days)), period_around(allocation.grants, max(days)).last_day
    )


def _mark(books: Books, marks: Iterable[tuple[Alert, bool, bool]]) -> None:
    """Stores whether alerts are re-armed and whether they are outdated. Re-arming is never undone."""
    changed = {
        alert.id: (rearmed, outdated)
        for alert, rearmed, outdated in marks
        if (alert.rearmed, alert.outdated) != (rearmed, outdated)
    }

    def marked(alert_id: str, alert: Alert | None) -> Alert | None:
        if alert:
            alert.rearmed |= changed[alert_id][0]
            alert.outdated = alert.rearmed or changed[alert_id][1]
        return alert

    ALERTS.update_many(books.store, changed, marked)


def review_outlook(
    books: Books, projects: Collection[str] | None = None, *, after_decision: bool = False
) -> None:
    """Marks the forecast, under-use and expiry alerts that no longer hold, and raises those that are due.

    After a decision it raises none, since a new site's jobs may not have been imported yet.
    """
    policy = books.policy()
    projects = list(policy.allocations) if projects is None else projects
    raised = {
        project: outlooks
        for project, alerts in _raised(books, projects).items()
        if project in projects and (outlooks := [alert for alert in alerts if alert.kind in OUTLOOK_KINDS])
    }
    watched = raised if after_decision else projects
    new_alerts, marks = [], []
    for allocation in remembered_allocations(books, policy, watched, Allocation.days_needed)[0]:
        due = {_subject(alert): alert for alert in outlook_alerts(policy, allocation)}
        known = [
            alert for alert in raised.get(allocation.project, ()) if alert.category == allocation.category
        ]
        blocking = set()
        for alert in known:
            holds = not alert.rearmed and still_holds(alert, due.get(_subject(alert)))
            is_forecast = alert.kind == "forecast"
            # A rate that wavers must not raise a forecast again and again.
            is_old = alert.date < day_text(allocation.today - DRIFT_DAYS)
            rearmed = alert.rearmed or (is_forecast and not holds and (after_decision or is_old))
            marks.append((alert, rearmed, not holds))
            blocking |= set() if rearmed else {_subject(alert)}
        for subject, alert in due.items():
            if subject not in blocking and not after_decision:
                repeats = sum(_subject(earlier) == subject for earlier in known)
                alert.id += f"#{repeats + 1}" if repeats else ""
                new_alerts.append(alert)
    _mark(books, marks)
    raise_alerts(books, new_alerts)


def _subject(alert: Alert) -> tuple[str, str]:
    """Returns what an alert is about: its id, without its project's name and the count of its repeats."""
    name = alert.id.removeprefix(f"{alert.kind}/{alert.project}/")
    return alert.kind, re.sub(r"#\d+$", "", name)


def list_alerts(context: RequestContext, request: ListAlertsRequest) -> ListAlertsResponse:
    projects = limited_names(narrow_projects(context, request.selection.projects))
    scope = scope_of(request.selection)
    first, last = day_text(scope.first_day), day_text(scope.last_day)
    alerts = [
        alert
        for doc in context.books.store.scan(ALERT, projects or None)
        if first <= (alert := Alert.FromString(doc.body)).date <= last
        and (not scope.categories or alert.category in scope.categories)
    ]
    alerts.sort(key=lambda alert: (alert.date, alert.project, alert.category, alert.threshold, alert.id))
    listed, token = take_page(alerts, request)
    return ListAlertsResponse(alerts=listed, next_page_token=token)
