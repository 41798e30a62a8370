"""Raises each alert exactly once, and lists the alerts."""

import math
from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple
from weakref import WeakKeyDictionary

from gridtally.bank.alerts.rules import (
    Allocation,
    alerts_to_rearm,
    next_alert_millis,
    outlook_alerts,
    threshold_alerts,
)
from gridtally.ledger.alerts import ALERT, raise_alerts
from gridtally.ledger.balances.rules import Period, days_needed, granted_periods
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.progress import read_cursor
from gridtally.ledger.requests import limited_names, scope_of, take_page
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import ProjectDay
from gridtally.ledger.visibility import narrow_projects
from gridtally.values.days import day_text
from gridtally_probe.wire.alerts_pb2 import Alert
from gridtally_probe.wire.query_pb2 import ListAlertsRequest, ListAlertsResponse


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
    _review(books, _chains(books.policy(), projects), rearm_before)


def _chains(policy: Policy, projects: Iterable[str]) -> list[_GrantChain]:
    return [
        _GrantChain(project, category, chain)
        for project in sorted(projects)
        for category, grants in policy.allocations.get(project, {}).items()
        for chain in granted_periods(grants)
    ]


def _review(books: Books, due: list[_GrantChain], rearm_before: int = 0) -> None:
    while due:
        projects = tuple({item.project for item in due})
        # Read the cursor, alerts, journal and totals in this order, so each is as new as the one before.
        repriced_to = read_cursor(books.store)[0].done
        tags = [*projects, *books.policy().membership.aliases]
        docs = {doc.id: doc for doc in books.store.scan(ALERT, tags)}
        policy = books.policy()
        # If the grants have just changed, their journal entry brings its own review.
        due = sorted(set(due) & set(_chains(policy, projects)))
        first = min((item.chain.first_day for item in due), default=0)
        last = max((item.chain.last_day for item in due), default=0)
        spending = books.store.spending(Scope(projects=projects, first_day=first, last_day=last))
        raised: dict[str, list[Alert]] = {}
        for alert in (Alert.FromString(doc.body) for doc in docs.values()):
            project = policy.membership.renamed(alert.project, date.fromisoformat(alert.date))
            for name in {alert.project, project}:
                raised.setdefault(name, []).append(alert)
        new_alerts: dict[_GrantChain, list[Alert]] = {}
        rearmed = []
        for item in due:
            grants, known = policy.allocations[item.project][item.category], raised.get(item.project, [])
            allocation = Allocation(item.project, item.category, grants, spending.get(item.project, ()))
            allocation = allocation.within(item.chain)
            if alerts := list(threshold_alerts(policy, allocation, known, books.today(policy))):
                new_alerts[item] = alerts
            elif repriced_to == policy.number:
                _next_alerts.setdefault(policy, {})[item] = next_alert_millis(policy, allocation, known)
            for alert in alerts_to_rearm(policy, allocation, known) if rearm_before and known else ():
                if alert.basis < rearm_before:
                    alert.rearmed = True
                    rearmed.append(docs[alert.id]._replace(body=alert.SerializeToString()))
        raise_alerts(books, [alert for alerts in new_alerts.values() for alert in alerts])
        books.store.put(ALERT, rearmed)
        due = list(new_alerts)


def review_outlook(books: Books) -> None:
    policy = books.policy()
    today = books.today(policy)
    allocations = _watched_allocations(books, policy, today)
    raise_alerts(
        books, [alert for watched in allocations for alert in outlook_alerts(policy, watched, today)]
    )


def _watched_allocations(books: Books, policy: Policy, today: int) -> Iterator[Allocation]:
    for project, categories in policy.allocations.items():
        for category, grants in categories.items():
            valid = [grant for grant in grants if grant.first_day <= today <= grant.last_day]
            if valid and any(
                rule.forecast_days or rule.under_use or rule.expiry_days for rule in policy.alert_rules(valid)
            ):
                first, last = days_needed(grants, today)
                scope = Scope(projects=(project,), categories=(category,), first_day=first, last_day=last)
                yield Allocation(project, category, grants, books.store.spending(scope).get(project, ()))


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
