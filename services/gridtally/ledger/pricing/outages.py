"""Refunds the part of a run that fell within outages."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from msgspec.structs import replace

from gridtally.ledger.journal.entries import Refunded
from gridtally.ledger.packed_runs import DayCharge
from gridtally.ledger.pricing.tariff import Terms
from gridtally.values.amounts import scaled
from gridtally_probe.hostlists import expand_hosts
from gridtally_probe.wire.usage_pb2 import Attempt

Interval = tuple[Attempt, Terms, str, list[tuple[int, int]]]
"""An interval has its attempt, its terms, the owner of its slot, and its seconds on each day."""


def with_outages(
    charges: Sequence[DayCharge],
    intervals: Sequence[Interval],
    refunds: Sequence[Refunded],
    whole_share: Fraction,
) -> tuple[DayCharge, ...]:
    """Each second is refunded once, on its own day, by the largest share that applies to it."""
    due: defaultdict[object, Fraction] = defaultdict(Fraction)
    refunded: defaultdict[object, Fraction] = defaultdict(Fraction)
    for attempt, terms, owner, days in intervals:
        windows = [
            (*refund.window, Fraction(refund.percent) / 100)
            for refund in refunds
            if refund.window and ran_on(attempt.hosts, refund.hosts or "")
        ]
        # A job that was suspended is charged for only part of its time.
        busy, start = (
            Fraction(attempt.wall_seconds, max(attempt.end_time - attempt.start_time, 1)),
            attempt.start_time,
        )
        for day, seconds in days:
            back = _refunded_seconds(start, start + seconds, windows, whole_share)
            start += seconds
            for position, (category, rate) in enumerate(terms.millis_a_second):
                due[key := (day, category, owner, position > 0)] += seconds * busy * rate
                refunded[key] += back * busy * rate
    shares = {key: refunded[key] / amount for key, amount in due.items() if amount}
    return tuple(
        replace(
            part,
            refunded_millis=scaled(
                part.charged_millis,
                shares.get((part.day, part.category, part.owner, part.secondary), whole_share),
            ),
        )
        for part in charges
    )


def _refunded_seconds(
    start: int, end: int, windows: Sequence[tuple[int, int, Fraction]], least: Fraction
) -> Fraction:
    edges = sorted({start, end, *(edge for window in windows for edge in window[:2] if start < edge < end)})
    return sum(
        (
            (until - since)
            * max([least, *(share for first, stop, share in windows if first <= since < stop)])
            for since, until in pairwise(edges)
        ),
        Fraction(0),
    )


def ran_on(host_list: str, wanted: str) -> bool:
    """Says whether two host lists have a host in common. An empty `wanted` stands for all hosts."""
    if not wanted:
        return True
    try:
        return not _short_names(wanted).isdisjoint(map(_short_name, expand_hosts(host_list)))
    except ValueError:
        return host_list.lower() in _short_names(wanted)


@lru_cache(maxsize=16)
def _short_names(host_list: str) -> frozenset[str]:
    return frozenset(map(_short_name, expand_hosts(host_list)))


def _short_name(host: str) -> str:
    """Drops the domain, which people often leave out. An IP address stays whole."""
    return host if host.replace(".", "").isdigit() else host.lower().partition(".")[0]
