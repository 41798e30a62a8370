"""The dimensions of a cut, and the calendar's part in them."""

from collections.abc import Callable
from datetime import date
from typing import NamedTuple

from gridtally.ledger.totals.daily import DIMENSIONS as OF_TOTALS
from gridtally.values.days import FIRST_DAY, day_date, day_number, day_text, days_of, month_text
from gridtally_probe.errors import InputError


def _week_text(day: int) -> str:
    year, week, _ = day_date(day).isocalendar()
    return f"{year}-W{week:02}"


def _quarter_text(day: int) -> str:
    when = day_date(day)
    return f"{when.year}-Q{(when.month + 2) // 3}"


CALENDAR: dict[str, Callable[[int], str]] = {
    "day": day_text,
    "week": _week_text,
    "month": month_text,
    "quarter": _quarter_text,
    "year": lambda day: day_text(day)[:4],
}
STORED = tuple(name for name in OF_TOTALS if name not in CALENDAR)
"""The totals have these. All others follow from a line's day, project and user."""
LABEL = "label."
DIMENSIONS = (*STORED, "group", "experiment", *CALENDAR, f"{LABEL}NAME")


def calendar_labels(name: str, days: range) -> dict[str, str]:
    """Returns each day, week or month of the period in order, with a short label for an axis."""
    keys = dict.fromkeys(map(CALENDAR[name], days))
    if name == "day" and len(days) <= 365:
        return {key: f"{when.day} {when:%b}" for key, when in zip(keys, map(day_date, days), strict=True)}
    return {key: key for key in keys}


def is_affiliation(name: str) -> bool:
    return name in ("group", "experiment") or name.startswith(LABEL)


def dimension(text: str) -> str:
    """Returns the one spelling of a dimension."""
    name = text.strip().lower()
    if name.startswith(LABEL) and any(map(str.isalnum, name[len(LABEL) :])):
        from gridtally.ledger.site.registry import label_name  # Most calls can do without loading pydantic.

        return LABEL + label_name(name[len(LABEL) :])
    if name not in DIMENSIONS:
        raise InputError(f"cannot group by {text[:40]!r}; use {', '.join(DIMENSIONS)}")
    return name


class PeriodBefore(NamedTuple):
    """Whole months are compared with as many months before them, and other days with as many days."""

    first_day: int
    last_day: int
    months: int

    @classmethod
    def of(cls, first_day: int, last_day: int) -> "PeriodBefore":
        if day_date(first_day).day == 1 and last_day == days_of(month_text(last_day))[-1]:
            months = _month_number(last_day) - _month_number(first_day) + 1
            earliest = _months_later(first_day, -months) if 2 * first_day >= last_day else FIRST_DAY - 1
        else:
            months, earliest = 0, 2 * first_day - last_day - 1
        if earliest < FIRST_DAY:
            raise InputError("the period is too long to compare: the one before it would begin before 1970")
        return cls(earliest, first_day - 1, months)

    def counterpart(self, day: int) -> int:
        """Returns the day of the later period that a day of this one is compared with."""
        return _months_later(day, self.months) if self.months else day + self.last_day - self.first_day + 1


def _month_number(day: int) -> int:
    when = day_date(day)
    return 12 * when.year + when.month - 1


def _months_later(day: int, months: int) -> int:
    """A day that the later month lacks becomes that month's last."""
    year, month = divmod(_month_number(day) + months, 12)
    first = day_number(date(year, month + 1, 1))
    return min(first + day_date(day).day - 1, days_of(month_text(first))[-1])
