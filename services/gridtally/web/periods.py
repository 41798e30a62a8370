"""Days gathered into as many bars as a chart can show."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import groupby
from typing import NamedTuple

PERIODS = {"30": "30 days", "91": "13 weeks", "365": "12 months"}
"""For a filter named `days`."""


class Steps(NamedTuple):
    name: str
    """day, week, month or year."""
    axis: str
    labels: list[str]
    spans: list[slice]

    def sums(self, daily: Sequence[int]) -> list[int]:
        return [sum(daily[span]) for span in self.spans]


def steps(first: date, last: date) -> Steps:
    days = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    if len(days) <= 35:
        name, axis, labels = "day", "Day", [day_label(day) for day in days]
    elif len(days) <= 26 * 7:
        # Counted back from the last day, so that the latest week is a whole one.
        ends = [day + timedelta((last - day).days % 7) for day in days]
        name, axis, labels = "week", "Week ending", [day_label(day) for day in ends]
    elif len(days) <= 3 * 366:
        name, axis, labels = "month", "Month", [day.isoformat()[:7] for day in days]
    else:
        name, axis, labels = "year", "Year", [str(day.year) for day in days]
    groups = [(label, list(own)) for label, own in groupby(range(len(days)), key=labels.__getitem__)]
    return Steps(
        name, axis, [label for label, _ in groups], [slice(own[0], own[-1] + 1) for _, own in groups]
    )


def day_label(day: date) -> str:
    return f"{day.day} {day:%b}"
