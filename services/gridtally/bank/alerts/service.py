"""Raising alerts, once each, and listing them."""

import math
from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple
from weakref import WeakKeyDictionary

from gridtally.bank.alerts.rules import (
    Allocation,
    next_alert_millis,
    outgrown_alerts,
    outlook_alerts,
    threshold_alerts,
)
from gridtally.ledger.alerts import ALERT, raise_alerts
from gridtally.ledger.balances.rules import Period, days_needed, granted_periods
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.progress import read_cursor
from gridtally.ledger.requests import scope_of, take_page
from gridtally.ledger.scope import Scope
from gridtally.ledger.totals.daily import ProjectDay
from gridtally.values.days import day_text
from gridtally_probe.wire.alerts_pb2 import Alert
from gridtally_probe.wire.query_pb2 import ListAlertsRequest, ListAlertsResponse


class _Due(NamedTuple):
    project: str
    category: str
    chain: Period


_next_alerts: "WeakKeyDictionary[Policy, dict[_Due, float]]" = WeakKeyDictionary()
"""The net usage below which no new alert is possible, as last worked out under each policy."""


def review_days(books: Books, days: Iterable[ProjectDay]) -> None:
    """Checks the thresholds of the grant periods that hold these days. Mostly a sum shows all is well."""
    by_project: dict[str, set[int]] = {}
    for project, day in days:
        by_project.setdefault(project, set()).add(day)
    policy = books.policy() if by_project else Policy()
    limits = _next_alerts.get(policy, {})
    due = [
        each
        for each in _chains(policy, by_project)
        if limits.get(each) != math.inf
        and any(each.chain.first_day <= day <= each.chain.last_day for day in by_project[each.project])
    ]
    net = books.store.net(due)
    _review(books, [each for each, millis in zip(due, net, strict=True) if millis >= limits.get(each, 1)])


def review_projects(books: Books, projects: Iterable[str], rearm_before: int = 0) -> None:
    """Once a journal entry has had its effect, its number re-arms the older alerts that it has outgrown.

    Usage alone re-arms nothing: the charge of a running job can go down, and up again.
    """
    _review(books, _chains(books.policy(), projects), rearm_before)


def _chains(policy: Policy, projects: Iterable[str]) -> list[_Due]:
    return [
        _Due(project, category, chain)
        for project in sorted(projects)
        for category, grants in policy.allocations.get(project, {}).items()
        for chain in granted_periods(grants)
    ]


def _review(books: Books, due: list[_Due], rearm_before: int = 0) -> None:
    while due:
        projects = tuple({each.project for each in due})
        # The mark, alerts, the journal, then totals: whatever one rests on is then in those that follow.
        settled = read_cursor(books.store)[0].done
        docs = {
            doc.id: doc for doc in books.store.scan(ALERT, [*projects, *books.policy().membership.aliases])
        }
        policy = books.policy()
        # If the grants have just changed, the review of that entry follows.
        due = sorted(set(due) & set(_chains(policy, projects)))
        first = min((each.chain.first_day for each in due), default=0)
        last = max((each.chain.last_day for each in due), default=0)
        spending = books.store.spending(Scope(projects=projects, first_day=first, last_day=last))
        raised: dict[str, list[Alert]] = {}
        for alert in (Alert.FromString(doc.body) for doc in docs.values()):
            project = policy.membership.renamed(alert.project, date.fromisoformat(alert.date))
            for name in {alert.project, project}:
                raised.setdefault(name, []).append(alert)
        fresh: dict[_Due, list[Alert]] = {}
        rearmed = []
        for each in due:
            grants, known = policy.allocations[each.project][each.category], raised.get(each.project, [])
            allocation = Allocation(each.project, each.category, grants, spending.get(each.project, ()))
            allocation = allocation.within(each.chain)
            if found := list(threshold_alerts(policy, allocation, known, books.today(policy))):
                fresh[each] = found
            elif settled == policy.number:
                _next_alerts.setdefault(policy, {})[each] = next_alert_millis(policy, allocation, known)
            for alert in outgrown_alerts(policy, allocation, known) if rearm_before and known else ():
                if alert.basis < rearm_before:
                    alert.rearmed = True
                    rearmed.append(docs[alert.id]._replace(body=alert.SerializeToString()))
        raise_alerts(books, [alert for found in fresh.values() for alert in found])
        books.store.put(ALERT, rearmed)
        due = list(fresh)


def review_outlook(books: Books) -> None:
    policy = books.policy()
    today = books.today(policy)
    allocations = _watched_allocations(books, policy, today)
    raise_alerts(books, [alert for each in allocations for alert in outlook_alerts(policy, each, today)])


def _watched_allocations(books: Books, policy: Policy, today: int) -> Iterator[Allocation]:
    for project, categories in policy.allocations.items():
        for category, grants in categories.items():
            valid = [grant for grant in grants if grant.first_day <= today <= grant.last_day]
            if valid and any(
                each.forecast_days or each.under_use or each.expiry_days for each in policy.alert_rules(valid)
            ):
                first, last = days_needed(grants, today)
                scope = Scope(projects=(project,), categories=(category,), first_day=first, last_day=last)
                yield Allocation(project, category, grants, books.store.spending(scope).get(project, ()))


def list_alerts(context: RequestContext, request: ListAlertsRequest) -> ListAlertsResponse:
    scope = scope_of(request.selection)
    first, last = day_text(scope.first_day), day_text(scope.last_day)
    alerts = [
        alert
        for doc in context.books.store.scan(ALERT, scope.projects or None)
        if first <= (alert := Alert.FromString(doc.body)).date <= last
        and (not scope.categories or alert.category in scope.categories)
    ]
    alerts.sort(key=lambda alert: (alert.date, alert.project, alert.category, alert.threshold, alert.id))
    found, token = take_page(alerts, request)
    return ListAlertsResponse(alerts=found, next_page_token=token)
