"""Says which storage reading holds on a day, and joins the reports of a month's readings."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from decimal import Decimal
from typing import NamedTuple

from more_itertools import map_reduce

from gridtally.ledger.joining.reported_values import Report
from gridtally.values.days import days_of, month_text
from gridtally.values.parsing import number_text
from gridtally_probe.storage.records import TIB
from gridtally_probe.wire.usage_pb2 import StorageReading, UsageRecord

MAX_DAYS = 7
"""A reading holds for at most this many days."""


class Stretch(NamedTuple):
    days: range
    reading: StorageReading | None
    """A stretch without a reading is a gap."""


def month_of(record: UsageRecord) -> range:
    return days_of(month_text(record.submit_time // 86_400))


def stretches(readings: Sequence[StorageReading], days: range) -> Iterator[Stretch]:
    """Splits the days among the readings, which are in order. No reading is missed after one of zero."""
    for reading, following in zip(
        readings, [*(later.day for later in readings[1:]), days.stop], strict=False
    ):
        expiry = min(reading.day + MAX_DAYS, following)
        if covered := range(max(reading.day, days.start), min(expiry, days.stop)):
            yield Stretch(covered, reading)
        if reading.size_bytes and (gap := range(max(expiry, days.start), min(following, days.stop))):
            yield Stretch(gap, None)


def joined_readings(reports: Iterable[Report]) -> UsageRecord:
    """For each day, a later import beats an earlier one, and any import beats a probe, to correct it.

    A handover to another name beats them all, unless a probe has read this name too on that day.
    """
    reports = list(reports)
    candidates = [(report.import_number, reading) for report in reports for reading in report.record.readings]
    probed = {reading.day for number, reading in candidates if not number and not reading.read_as}
    candidates = [pair for pair in candidates if not (pair[1].read_as and pair[1].day in probed)]
    candidates.sort(
        key=lambda pair: (pair[1].day, pair[1].read_as, pair[0], pair[1].observed_time, pair[1].size_bytes)
    )
    record = copy(reports[0].record)
    record.ClearField("readings")
    record.readings.extend({reading.day: reading for _, reading in candidates}.values())
    return record


def one_report_a_source(reports: Iterable[Report]) -> list[Report]:
    """Joins the reports of each import, those of the probes, and those of imports too old to be undone."""
    by_source = map_reduce(reports, lambda report: (report.import_id, report.import_number > 0))
    return [
        Report(joined_readings(alike), import_id, max(report.import_number for report in alike))
        for (import_id, _), alike in by_source.items()
    ]


def share_a_reading(one: UsageRecord, other: UsageRecord) -> bool:
    ours, theirs = (
        {(reading.day, reading.size_bytes) for reading in record.readings} for record in (one, other)
    )
    return any(size_bytes for _, size_bytes in ours & theirs)


def tib_text(size_bytes: int) -> str:
    return f"{number_text(round(Decimal(size_bytes) / TIB, 6))} TiB"
