"""Ends imported readings where a probe reads the same project and file system under another name.

A probe often knows a project by its numeric id, and the files that it takes over from by its name. The
imported reading would hold on for a week, beside the probe's.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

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

    def imported_size(self, day: int) -> int:
        """Returns the bytes that are charged on a day, unless a probe has read them."""
        reading = self.reading_on(day)
        return 0 if reading.day in self.probed else reading.size_bytes

    def reading_on(self, day: int) -> StorageReading:
        days = (known for known in range(day, day - MAX_DAYS, -1) if known in self.counted)
        return next((self.counted[known] for known in days), StorageReading())


def may_be_same_data(one: str, other: str, project: str) -> bool:
    """Two ids suggest two filesets, and so do two words, unless one is the name of the whole project."""
    names = [name.partition("@")[0].casefold() for name in (one, other)]
    return project.casefold() in names or names[0] == names[1] or names[0].isdecimal() != names[1].isdecimal()


def days_read(run: Run, *, by_probe: bool) -> set[int]:
    reports = (report for report in reports_of(run) if by_probe != bool(report.import_number))
    return {reading.day for report in reports for reading in report.record.readings if not reading.read_as}


def handovers(runs: Iterable[Run], first_day: int) -> Iterator[tuple[UsageRecord, StorageReading]]:
    """Yields the missing readings from `first_day` on, each with a record of the name that it ends."""
    places: dict[tuple[str, str, str], dict[str, _Series]] = {}
    for run in runs:
        record = run.record
        names = places.setdefault((record.site, run.price.project, record.partition), {})
        series = names.setdefault(record.account, _Series(record))
        series.counted |= {reading.day: reading for reading in record.readings}
        series.imported |= days_read(run, by_probe=False)
        series.probed |= days_read(run, by_probe=True)
    for (_, project, _), names in places.items():
        probed = [(day, name) for name in names for day in names[name].probed if day >= first_day]
        for day, name in sorted(probed) if len(names) > 1 else ():
            others = [
                old
                for other, old in sorted(names.items())
                if other != name
                and (may_be_same_data(name, other, project) or _looks_alike(old, names[name], day))
            ]
            for old in _taken_over(names[name], others, day):
                old.counted[day] = StorageReading(day=day, read_as=name)
                yield old.record, old.counted[day]


def _looks_alike(old: _Series, new: _Series, day: int) -> bool:
    """Whatever its name, a probe that begins within a tenth of an imported size may read the same data."""
    recent = (reading for reading in old.counted.values() if day - MAX_DAYS < reading.day <= day)
    if any(reading.read_as == new.record.account for reading in recent):
        return True
    size = new.counted[day].size_bytes
    return day == min(new.probed) and abs(old.imported_size(day) - size) <= size / 10


def _taken_over(new: _Series, others: list[_Series], day: int) -> list[_Series]:
    """The probe reads the data of one imported name or of all, whichever is nearest in size."""
    if any(
        old.reading_on(day).day == day and old.reading_on(day).read_as == new.record.account for old in others
    ):
        return []
    candidates = [old for old in others if old.imported_size(day) and not _were_side_by_side(old, new, day)]
    size = new.counted[day].size_bytes
    return min(
        [*([old] for old in candidates), candidates],
        key=lambda choice: abs(sum(old.imported_size(day) for old in choice) - size),
    )


def _were_side_by_side(old: _Series, new: _Series, day: int) -> bool:
    """Names that one file gave, or that have been charged together before, are two filesets."""
    return old.reading_on(day).day in new.imported or any(
        old.reading_on(earlier).size_bytes and (earlier in new.probed or new.reading_on(earlier).size_bytes)
        for earlier in {*old.counted, *new.counted}
        if earlier < day
    )
