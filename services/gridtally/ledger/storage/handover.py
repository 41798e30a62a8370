"""Ends imported readings where a probe reads the same project and file system under another name.

A probe often knows a project by its numeric id, and the files that it takes over from by its name. The
imported reading would hold on for a week, beside the probe's.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import permutations

from gridtally.ledger.runs import reports_of
from gridtally.ledger.storage.readings import MAX_DAYS
from gridtally_probe.wire.charges_pb2 import Run
from gridtally_probe.wire.usage_pb2 import StorageReading, UsageRecord


@dataclass
class _Series:
    """These are the days of one name's readings on one file system."""

    record: UsageRecord
    imported: set[int] = field(default_factory=set)
    probed: set[int] = field(default_factory=set)
    counted: dict[int, StorageReading] = field(default_factory=dict)


def days_read(run: Run, *, by_probe: bool) -> set[int]:
    reports = (report for report in reports_of(run) if by_probe != bool(report.import_number))
    return {reading.day for report in reports for reading in report.record.readings if not reading.read_as}


def handovers(runs: Iterable[Run]) -> Iterator[tuple[UsageRecord, StorageReading]]:
    """Yields the readings that are still missing, each with a record of the name that it ends."""
    places: dict[tuple[str, str, str], dict[str, _Series]] = {}
    for run in runs:
        record = run.record
        names = places.setdefault((record.site, run.price.project, record.partition), {})
        series = names.setdefault(record.account, _Series(record))
        series.counted |= {reading.day: reading for reading in record.readings}
        series.imported |= days_read(run, by_probe=False)
        series.probed |= days_read(run, by_probe=True)
    for names in places.values():
        for old, new in permutations(names.values(), 2):
            for day in sorted(new.probed - old.probed):
                since = max((known for known in old.counted if 0 <= day - known < MAX_DAYS), default=None)
                # Names that were read side by side are two filesets.
                is_alone = since not in old.probed and since not in new.imported
                if since is not None and is_alone and old.counted[since].size_bytes:
                    old.counted[day] = StorageReading(day=day, read_as=new.record.account)
                    yield old.record, old.counted[day]
