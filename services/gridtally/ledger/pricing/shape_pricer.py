"""Prices many runs quickly, by asking `Pricer` only about the first of each shape.

A later job gets the same project, rule and flags if nothing in the policy tells the two apart. Its charge
comes from `day_charges`, as the first one's did.
"""

from bisect import bisect_right
from collections.abc import Hashable
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from msgspec import Struct

from gridtally.ledger.journal.policy import Policy
from gridtally.ledger.packed_runs import History, PackedRun, Shape, packed_with_price
from gridtally.ledger.pricing.billed_resources import UnpricedError
from gridtally.ledger.pricing.day_charges import day_charges, seconds_to_hold
from gridtally.ledger.pricing.pricer import Pricer, is_running
from gridtally.ledger.pricing.tariff import Tariff, Terms
from gridtally.values.days import cut_into_days, day_number
from gridtally_probe.packing import SHAPE_MEMO_BYTES, Memo, Row, unpack
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import UsageRecord

MAX_PRECEDENTS = 100_000


class _Precedent(Struct, frozen=True, gc=False):
    """This is how an earlier job of the same shape was priced."""

    shape: Shape
    terms: Terms
    owner: str
    is_running: bool


class _KnownShape(NamedTuple):
    key_prefix: str
    tariff: Tariff
    precedents: dict[Hashable, _Precedent]


class ShapePricer:
    def __init__(self, pricer: Pricer) -> None:
        self.pricer, policy = pricer, pricer.policy
        self._days, self._times = _days_of_change(policy), _times_of_change(policy)
        self._decided = {*policy.refunds, *policy.outages, *policy.moves, *policy.voids}
        self._void_imports = frozenset(policy.void_imports)
        self._shapes = Memo(self._meet_shape, len, SHAPE_MEMO_BYTES)
        self._precedents = 0

    def is_plain(self, history: History) -> bool:
        """Says whether a run's record and price follow from its shape and row alone."""
        return history.is_plain and self._void_imports.isdisjoint(history.imports)

    def key_of(self, shape: bytes, row: Row) -> str:
        return f"{self._shapes[shape].key_prefix}{row.local_id}/{row.submit_time}"

    def price(self, shape: bytes, row: Row, history: History) -> PackedRun:
        """The record must be valid. The result is the same as that of `Pricer.price`."""
        key_prefix, tariff, precedents = self._shapes[shape]
        key = f"{key_prefix}{row.local_id}/{row.submit_time}"
        if key in self._decided or not self.is_plain(history):
            return self._price_alone(key, shape, row, history)[0]
        days = cut_into_days(row.start_time, row.end_time, tariff.zone)
        first_day, last_day = days[0][0], days[-1][0]
        circumstances = (
            bisect_right(self._days, first_day),
            bisect_right(self._days, last_day),
            bisect_right(self._times, row.submit_time),
            tariff.depends_on_hosts and tariff.placement(row.hosts, row.start_time, first_day),
            not row.energy_joules,
        )
        if precedent := precedents.get(circumstances):
            wall = row.wall_seconds
            held_seconds = seconds_to_hold(row.time_limit_seconds, wall) if precedent.is_running else 0
            try:
                charges = day_charges([(precedent.terms, precedent.owner, days, wall)], held_seconds)
            except UnpricedError:
                return self._price_alone(key, shape, row, history)[0]
            return PackedRun(key, precedent.shape, history, row, first_day, last_day, charges)
        run, precedent = self._price_alone(key, shape, row, history)
        if precedent:
            precedents[_shared(circumstances)] = precedent
            self._precedents += 1
            if self._precedents > MAX_PRECEDENTS:
                self._shapes.clear()
                self._precedents = 0
        return run

    def _price_alone(
        self, key: str, shape: bytes, row: Row, history: History
    ) -> tuple[PackedRun, _Precedent | None]:
        run = Run.FromString(history.content)
        record = unpack(shape, row, run.record)
        intervals = self.pricer.fill_in(run.price, run)
        packed = packed_with_price(key, shape, row, history, run.price)
        # The row has the times of one attempt only.
        if not intervals or len(record.attempts) > 1 or record.attempts[0].earlier_wall_seconds:
            return packed, None
        return packed, _Precedent(packed.shape, intervals[0].terms, intervals[0].owner, is_running(record))

    def _meet_shape(self, shape: bytes) -> _KnownShape:
        record = UsageRecord.FromString(shape)
        return _KnownShape(intern(f"{record.site}/{record.cluster}/"), self.pricer.tariff(record.site), {})


@lru_cache(maxsize=1)
def shape_pricer(pricer: Pricer) -> ShapePricer:
    return ShapePricer(pricer)


@lru_cache(maxsize=1024)
def _shared(circumstances: Hashable) -> Hashable:
    """Returns an equal value that is already in memory, if there is one."""
    return circumstances


def _days_of_change(policy: Policy) -> list[int]:
    """Returns the days on which a rule, a factor, a project's old name or a cut-over begins or ends."""
    sites = policy.sites.values()
    periods = [
        *(rule for site in sites for rule in site.rules_and_factors),
        *(alias for aliases in policy.membership.aliases.values() for alias, _ in aliases),
    ]
    days = {day for period in periods for day in (day_number(period.start), day_number(period.end) + 1)}
    return sorted(days | {day_number(cutover.on) for site in sites for cutover in site.cutovers})


def _times_of_change(policy: Policy) -> list[int]:
    """Returns the moments at which a membership or a login's pseudonym may have changed."""
    changes = [entry for entry in policy.entries if entry.change.kind in ("erase", "admit")]
    times = {time for entry in changes for time in (entry.time, entry.time + 1)}
    return sorted(times | policy.membership.times_of_change)
