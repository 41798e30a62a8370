"""What stands against closing a month."""

from collections.abc import Iterator
from datetime import datetime, tzinfo

from gridtally.books.books import Books, Call
from gridtally.books.rejects import open_rejects
from gridtally.books.sources import sources
from gridtally.core.amounts import count
from gridtally.core.months import days_of, end_of
from gridtally.core.scope import Scope
from gridtally_probe.wire.invoices_pb2 import Obstacle

PATIENCE_SECONDS = 30.0


def awaited(call: Call, month: str) -> list[Obstacle]:
    """Usage that is still to come."""
    # Sources first: a heartbeat can overtake the batches that it vouches for.
    found = [*_not_ended(call.books, month), *_incomplete_sources(call.books, month)]
    if cause := _in_transit(call, month):
        remedy = "wait, and if it lasts check that the workers run (`gridtally stack status`)"
        found.append(Obstacle(cause=cause, remedy=remedy))
    return found


def unsettled(books: Books) -> Iterator[Obstacle]:
    """Usage that has come, and is not rightly charged yet."""
    if waiting := sum(1 for _ in open_rejects(books)):
        yield Obstacle(
            cause=f"{count(waiting, 'record')} {'is' if waiting == 1 else 'are'} set aside",
            remedy="see `gridtally rejects list`, then add the missing rule, retry or dismiss",
        )


def _not_ended(books: Books, month: str) -> Iterator[Obstacle]:
    policy = books.policy()
    last = max(map(policy.zone, policy.zones), key=lambda zone: end_of(month, zone), default=policy.zone())
    if books.now() < (end := end_of(month, last)):
        yield Obstacle(cause=f"{month} has not ended in {last.key}", remedy=f"wait until {_clock(end, last)}")


def _incomplete_sources(books: Books, month: str) -> Iterator[Obstacle]:
    policy = books.policy()
    for source in sources(books):
        beat, zone = source.heartbeat, policy.zone(source.heartbeat.site)
        if source.state != "retired" and beat.complete_until < end_of(month, zone):
            name, until = f"{beat.site}/{beat.cluster}", beat.complete_until
            state = f"is complete only until {_clock(until, zone)}" if until else "has not caught up yet"
            yield Obstacle(
                cause=f"source {name} {state}",
                remedy=f"let its probe catch up or, if it is gone, `gridtally sources retire {name}`",
            )


def _in_transit(call: Call, month: str) -> str | None:
    """A busy pipeline is never empty, so it is enough that all it holds now comes through."""
    if not call.backlog():
        return None
    store, days = call.books.store, days_of(month)
    scope = Scope(first_day=days.start, last_day=days.stop - 1)
    before = store.totals(scope, ["site", "project"])
    if not call.drain(PATIENCE_SECONDS):
        return f"batches are on the way, and the workers have not caught up in {PATIENCE_SECONDS:g} s"
    if call.backlog() and store.totals(scope, ["site", "project"]) != before:
        return f"usage of {month} is still arriving"
    return None


def _clock(moment: int, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%Y-%m-%d %H:%M %Z}"
