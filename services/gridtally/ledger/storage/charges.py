"""Prices the days of a month of storage readings."""

from collections.abc import Iterator
from datetime import tzinfo
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import NamedTuple

from gridtally.ledger.packed_runs import DayCharge
from gridtally.ledger.pricing.billed_resources import UnpricedError
from gridtally.ledger.site.site_file import DEFAULT_STORAGE_RULE, Site, StorageRule
from gridtally.ledger.storage.readings import month_of, stretches
from gridtally.values.amounts import MAX_MILLIS, scaled
from gridtally.values.days import day_date, start_of_day
from gridtally_probe.storage.records import TIB
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import StorageReading


class StoredDay(NamedTuple):
    day: int
    reading: StorageReading
    rule: StorageRule
    seconds: int
    millis: int


def days_so_far(run: Run) -> range:
    month = month_of(run.record)
    return range(month.start, min(month.stop, run.today + 1))


def stored_days(site: Site, zone: tzinfo, run: Run) -> Iterator[StoredDay]:
    rules = [rule for rule in site.storage if _is_for(rule, run.record.partition)]
    for days, reading in stretches(run.record.readings, days_so_far(run)):
        if reading is None:
            continue
        for day in days:
            rule = next((rule for rule in rules if rule.covers(day_date(day))), DEFAULT_STORAGE_RULE)
            seconds = start_of_day(day + 1, zone) - start_of_day(day, zone)
            millis = scaled(reading.size_bytes * seconds * 1000, Fraction(rule.weight) / TIB)
            yield StoredDay(day, reading, rule, seconds, millis)


def storage_charges(site: Site, zone: tzinfo, run: Run) -> tuple[DayCharge, ...]:
    """Raises UnpricedError. The charges are `secondary`, so that only reports by category show them."""
    days = [stored for stored in stored_days(site, zone, run) if stored.millis]
    if sum(stored.millis for stored in days) > MAX_MILLIS:
        raise UnpricedError("its charge passes the limit of 2.5 billion hours")
    if taken := site.job_categories.intersection(stored.rule.category for stored in days):
        raise UnpricedError(
            f"jobs are charged to {min(taken)}, so add a `storage` rule with another category"
        )
    return tuple(
        DayCharge(stored.day, stored.rule.category, 0, 0, stored.millis, secondary=True) for stored in days
    )


def _is_for(rule: StorageRule, filesystem: str) -> bool:
    patterns = [pattern.lower().strip("/") or "/" for pattern in rule.filesystem]
    return not patterns or any(fnmatchcase(filesystem, pattern) for pattern in patterns)
