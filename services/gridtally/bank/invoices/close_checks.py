"""These checks must pass before a month closes."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime, tzinfo

from gridtally.bank.invoices.rules.lines import lines_of
from gridtally.exchange.imports.service import unfinished_imports
from gridtally.exchange.sources.service import stopped_clusters
from gridtally.exchange.storage.service.listing import gap_text, storage_stretches
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.intake.heartbeats import source_states
from gridtally.ledger.intake.rejects import open_rejects
from gridtally.ledger.journal.closed_month import Closed
from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.scope import Scope
from gridtally.values.amounts import amount_text, count
from gridtally.values.days import day_text, days_of, end_of_month
from gridtally.values.models import suggestion
from gridtally_probe.errors import NotFoundError
from gridtally_probe.wire.invoices_pb2 import Obstacle

DRAIN_SECONDS = 30.0


def missing_usage(context: RequestContext, month: str, idle_clusters: Collection[str]) -> list[Obstacle]:
    """Returns the reasons to think that some usage of the month has not arrived yet."""
    # Sources are read first, because a heartbeat can overtake the batches that it vouches for.
    obstacles = [*_not_ended(context.books, month), *_incomplete_sources(context.books, month)]
    if cause := _in_transit(context, month):
        remedy = "wait, and if it lasts check that the workers run (`gridtally stack status`)"
        obstacles.append(Obstacle(cause=cause, remedy=remedy))
    obstacles += [*_unfinished_imports(context.books), *_storage_gaps(context.books, month)]
    return [*obstacles, *_stopped_clusters(context.books, month, idle_clusters)]


def records_set_aside(books: Books) -> Iterator[Obstacle]:
    if waiting := sum(1 for _ in open_rejects(books)):
        yield Obstacle(
            cause=f"{count(waiting, 'record')} {'is' if waiting == 1 else 'are'} set aside",
            remedy="see `gridtally rejects list`, then add the missing rule, retry or dismiss",
        )


def unpriced_hours(policy: Policy, closed: Closed) -> Iterator[Obstacle]:
    """Reports the month's hours that have no price. Adjustments keep the prices of their own months."""
    priced_sites = {
        name
        for name, site in policy.sites.items()
        if any(category.prices for category in site.categories.values())
    }
    millis: Counter[tuple[str, str]] = Counter()
    for line in lines_of(closed) if priced_sites else ():
        if line.site in priced_sites and line.origin == line.month and line.amount is None:
            millis[line.site, line.category] += line.charged_millis - line.refunded_millis
    for (site, category), net in sorted((+millis).items()):
        amount = amount_text(net, policy.units.get(category, "h"))
        yield Obstacle(
            cause=f"{amount} of {category} at {site} have no price",
            remedy="give all days of the month a price in the site file, 0 if they are free, and `apply` it",
        )


def _unfinished_imports(books: Books) -> Iterator[Obstacle]:
    for details in unfinished_imports(books):
        # File names may hold logins, so they stay out of the cause, which the journal may keep.
        files = ", ".join([*details.files[:3], *(["..."] if details.files[3:] else [])])
        yield Obstacle(
            cause=f"import {details.id:x} is unfinished",
            remedy=f"let it end, import its files again to their end ({files}), "
            f"or `gridtally void --import {details.id:x}`",
        )


def _storage_gaps(books: Books, month: str) -> Iterator[Obstacle]:
    days = days_of(month)
    if gaps := list(storage_stretches(books, Scope(first_day=days[0], last_day=days[-1]), only_gaps=True)):
        yield Obstacle(
            cause=gap_text(gaps[0]) + (f", and there are {len(gaps)} gaps in all" if gaps[1:] else ""),
            remedy="see `gridtally storage --gaps` and import the missing readings (0 if the data is gone)",
        )


def _stopped_clusters(books: Books, month: str, idle_clusters: Collection[str]) -> Iterator[Obstacle]:
    policy = books.policy()
    if idle_clusters:
        known = [f"{site}/{cluster}" for site, cluster in books.store.totals(Scope(), ["site", "cluster"])]
        if unknown := [name for name in idle_clusters if name not in known]:
            name = unknown[0][:300]
            raise NotFoundError(f"there is no cluster {name}{suggestion(name, known)}")
    probed = {
        (source.heartbeat.site, source.heartbeat.cluster)
        for source in source_states(books)
        if source.state != "retired"
    }
    for (site, cluster), day in stopped_clusters(books, policy, month):
        name, has_ended = f"{site}/{cluster}", books.now() >= end_of_month(month, policy.zone(site))
        if has_ended and (site, cluster) not in probed and name not in idle_clusters:
            yield Obstacle(
                cause=f"the records of {name} stop on {day_text(day)}",
                remedy="import the rest. "
                f"If it ran nothing after that, `gridtally close {month} --idle {name}`; "
                f"if it is gone, `gridtally sources retire {name}`",
            )


def _not_ended(books: Books, month: str) -> Iterator[Obstacle]:
    policy = books.policy()
    last = max(
        map(policy.zone, policy.zones), key=lambda zone: end_of_month(month, zone), default=policy.zone()
    )
    if books.now() < (end := end_of_month(month, last)):
        yield Obstacle(
            cause=f"{month} has not ended in {last.key}", remedy=f"wait until {_time_text(end, last)}"
        )


def _incomplete_sources(books: Books, month: str) -> Iterator[Obstacle]:
    policy = books.policy()
    for source in source_states(books):
        beat, zone = source.heartbeat, policy.zone(source.heartbeat.site)
        if source.state != "retired" and beat.complete_until < end_of_month(month, zone):
            name, until = f"{beat.site}/{beat.cluster}", beat.complete_until
            state = f"is complete only until {_time_text(until, zone)}" if until else "has not caught up yet"
            yield Obstacle(
                cause=f"source {name} {state}",
                remedy=f"let its probe catch up or, if it is gone, `gridtally sources retire {name}`",
            )


def _in_transit(context: RequestContext, month: str) -> str | None:
    """Says why batches in Kafka block the closing. Those there now must be booked; later ones may wait."""
    if not context.backlog():
        return None
    store, days = context.books.store, days_of(month)
    scope = Scope(first_day=days.start, last_day=days.stop - 1)
    before = store.totals(scope, ["site", "project"])
    if not context.drain(DRAIN_SECONDS):
        return f"batches are on the way, and the workers have not caught up in {DRAIN_SECONDS:g} s"
    if context.backlog() and store.totals(scope, ["site", "project"]) != before:
        return f"usage of {month} is still arriving"
    return None


def _time_text(moment: int, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%Y-%m-%d %H:%M %Z}"
