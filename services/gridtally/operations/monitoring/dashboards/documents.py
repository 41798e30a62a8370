"""Turns the books into the flat documents that Dashboards reads. No document names a person."""

import hashlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC
from functools import partial
from typing import Any, NamedTuple

import msgspec
from more_itertools import batched

from gridtally.exchange.federation.service import get_balances, read_allocations
from gridtally.ledger.alerts import ALERT
from gridtally.ledger.balances.rules import Allocation, Period, granted_periods
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.journal.policy import Policy
from gridtally.operations.monitoring.gauges import STATES, Sample
from gridtally.values.amounts import hours
from gridtally.values.days import day_text, days_of, month_text
from gridtally_probe.iso_time import iso_time
from gridtally_probe.wire.alerts_pb2 import Alert
from gridtally_probe.wire.query_pb2 import GetBalancesRequest

PROJECTS_AT_ONCE = 100
MAX_MESSAGE = 500

Document = dict[str, Any]


class Group(NamedTuple):
    """A group holds documents that tend to change together. They are made only if they have changed."""

    edition: str
    """This is a digest of all that the documents follow from."""
    size: int
    documents: Callable[[], dict[str, Document]]
    """Their keys are unique in the view."""


def digest(content: object) -> str:
    encoded = content.encode() if isinstance(content, str) else msgspec.json.encode(content)
    return hashlib.blake2b(encoded, digest_size=12).hexdigest()


def _alone(key: str, document: Document) -> Group:
    return Group(digest({key: document}), 1, lambda: {key: document})


def _names(policy: Policy, project: str, category: str) -> Document:
    unit = policy.units.get(category, "h")
    return {"allocation": f"{project} / {category}", "project": project, "category": category, "unit": unit}


def _figures(granted: int, net: int, refunded: int) -> Document:
    return {
        "granted_hours": hours(granted),
        "used_hours": hours(net + refunded),
        "refunded_hours": hours(refunded),
        "remaining_hours": hours(granted - net),
        "used_percent": round(100 * net / granted, 2) if granted > 0 else None,
    }


def allocations(context: RequestContext) -> Iterator[Group]:
    """Yields today's balances, as `gridtally balance` shows them."""
    policy, request = context.books.policy(), GetBalancesRequest(federated=True)
    while True:
        response = get_balances(context, request)
        for balance in response.balances:
            net = balance.used_millis - balance.refunded_millis
            document = {
                **_names(policy, balance.project, balance.category),
                **_figures(balance.granted_millis, net, balance.refunded_millis),
                "held_hours": hours(balance.held_millis),
                "available_hours": hours(balance.available_millis),
                "granted": bool(balance.grant_ids),
                "status": balance.status,
                "burn_hours_per_day": hours(balance.burn_millis),
                "exhaustion_date": balance.exhaustion_date or None,
                "to": balance.to_date or None,
            }
            yield _alone(f"{balance.project}\n{balance.category}", document)
        if not response.next_page_token:
            return
        request.page_token = response.next_page_token


def allocation_days(context: RequestContext, days: int) -> Iterator[Group]:
    """Yields each balance at the end of each of the last days, in groups of one month."""
    policy = context.books.policy()

    def window(allocation: Allocation) -> Period:
        return Period(allocation.today - days + 1, allocation.today)

    def needed(allocation: Allocation) -> Period:
        return Period(allocation.first_day_needed(window(allocation).first_day - 1), allocation.today)

    for projects in batched(policy.allocations, PROJECTS_AT_ONCE):
        for allocation in read_allocations(context, projects, needed)[0]:
            names = _names(policy, allocation.project, allocation.category)
            terms = digest([names, repr(allocation.grants)])
            for month in _granted_months(allocation, window(allocation)):
                edition = digest([terms, month, _spending_until(allocation, month.last_day)])
                size = month.last_day - month.first_day + 1
                yield Group(edition, size, partial(_history, allocation, names, month))


def _granted_months(allocation: Allocation, window: Period) -> Iterator[Period]:
    """Yields the days of the window that have a grant, cut at the end of each month."""
    for period in granted_periods(allocation.grants):
        first, last = max(period.first_day, window.first_day), min(period.last_day, window.last_day)
        while first <= last:
            end = min(days_of(month_text(first))[-1], last)
            yield Period(first, end)
            first = end + 1


def _spending_until(allocation: Allocation, last_day: int) -> list[object]:
    return [
        (site, days[:count], charged[:count], refunded[:count])
        for _, _, site, days, charged, refunded, _ in allocation.series
        if (count := bisect_right(days, last_day))
    ]


def _history(allocation: Allocation, names: Document, days: Period) -> dict[str, Document]:
    documents = (
        {**names, **_figures(*amounts), "date": day_text(day)} for day, *amounts in allocation.history(days)
    )
    return {"{project}\n{category}\n{date}".format_map(document): document for document in documents}


def alerts(books: Books, days: int) -> Iterator[Group]:
    """Yields the alerts that were raised in the last days."""
    since = books.now() - days * 86_400
    for doc in books.store.scan(ALERT):
        alert = Alert.FromString(doc.body)
        if alert.raised_time >= since:
            document = {
                name: getattr(alert, name) or None for name in ("project", "category", "site", "date")
            }
            message = f"No longer holds: {alert.message}" if alert.outdated else alert.message
            document |= {"kind": alert.kind, "message": message[:MAX_MESSAGE]}
            yield _alone(alert.id, document | {"raised": iso_time(alert.raised_time, UTC)})


def sources(sample: Sample) -> Iterator[Group]:
    for source in sample.sources:
        beat = source.heartbeat
        name = f"{beat.site}/{beat.cluster}"
        document = {
            "source": name,
            "site": beat.site,
            "cluster": beat.cluster,
            "state": source.state,
            "last_heard": iso_time(beat.sent_time, UTC),
            "complete_until": iso_time(beat.complete_until, UTC),
            "age_seconds": sample.age_seconds(source),
            "spool_bytes": beat.spool_bytes,
            "problems": len(beat.problems),
        }
        yield _alone(name, document)


def health(sample: Sample, lag: Mapping[str, int] | None) -> Document:
    """Returns one sample of the pipeline's health. The lag is left out while Kafka does not answer."""
    return {
        "time": iso_time(sample.time, UTC),
        **{f"{topic}_lag": waiting for topic, waiting in (lag or {}).items()},
        **{f"sources_{state}": sample.count(state) for state in STATES},
        "source_age_seconds": max(map(sample.age_seconds, sample.sources), default=0),
        "set_aside": sample.set_aside,
        "rerating": int(sample.repricing),
        "outbox_alerts": sample.outbox_alerts,
        "outbox_age_seconds": sample.outbox_age_seconds,
    }
