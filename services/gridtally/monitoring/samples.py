"""One look at what waits in the books: sources, records set aside, re-rating and unsent alerts."""

from itertools import islice
from typing import NamedTuple

from gridtally.books.books import Books
from gridtally.books.outbox import pending_alerts
from gridtally.books.rejects import open_rejects
from gridtally.books.rerating import is_rerating
from gridtally.books.sources import sources
from gridtally_probe.wire.query_pb2 import SourceInfo

MAX_SET_ASIDE = 10_000
"""Counting stops here: a flood of bad records must not also keep the server busy."""
STATES = ("live", "behind", "silent")


class Sample(NamedTuple):
    time: int
    sources: list[SourceInfo]
    """Those not retired."""
    set_aside: int
    rerating: bool
    outbox_alerts: int
    outbox_age_seconds: int

    def age_seconds(self, source: SourceInfo) -> int:
        return max(self.time - source.heartbeat.sent_time, 0)

    def count(self, state: str) -> int:
        return sum(each.state == state for each in self.sources)


def take_sample(books: Books, *, sends_alerts: bool) -> Sample:
    """Where no channel sends alerts they stay in the outbox for good, and that is no fault."""
    waiting = pending_alerts(books) if sends_alerts else []
    now = books.now()
    return Sample(
        time=now,
        sources=[each for each in sources(books) if each.state in STATES],
        set_aside=sum(1 for _ in islice(open_rejects(books), MAX_SET_ASIDE)),
        rerating=is_rerating(books),
        outbox_alerts=len(waiting),
        outbox_age_seconds=max(now - waiting[0].raised_time, 0) if waiting else 0,
    )
