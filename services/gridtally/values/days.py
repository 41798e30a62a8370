"""Counts days from 1970-01-01, and cuts time into the days and months of a site's time zone."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, tzinfo
from functools import lru_cache

_EPOCH = date(1970, 1, 1).toordinal()
FIRST_DAY = 0
LAST_DAY = date.max.toordinal() - _EPOCH


def day_number(when: date) -> int:
    return when.toordinal() - _EPOCH


def day_date(day: int) -> date:
    return date.fromordinal(day + _EPOCH)


@lru_cache(maxsize=8192)
def day_text(day: int) -> str:
    return day_date(day).isoformat()


def month_text(day: int) -> str:
    return day_text(day)[:7]


def day_of(moment: int, zone: tzinfo) -> int:
    return _quarter_hour(moment // 900, zone)[0]


@lru_cache(maxsize=2**16)
def _quarter_hour(quarter: int, zone: tzinfo) -> tuple[int, int]:
    """Returns the day of a quarter of an hour, and that day's end. Every midnight falls on a quarter."""
    day = day_number(datetime.fromtimestamp(quarter * 900, zone).date())
    midnight = start_of_day(min(day + 1, LAST_DAY), zone)
    return day, max(midnight, (quarter + 1) * 900)


def start_of_day(day: int, zone: tzinfo) -> int:
    return int(datetime.combine(day_date(day), time.min, zone).timestamp())


def cut_into_days(start: int, end: int, zone: tzinfo) -> list[tuple[int, int]]:
    """Returns (day, seconds) for each day that the time covers. A time of zero length has one day."""
    parts = []
    while True:
        day, midnight = _quarter_hour(start // 900, zone)
        if end <= midnight:
            parts.append((day, end - start))
            return parts
        parts.append((day, midnight - start))
        start = midnight


def apportion(amount: int, weights: Sequence[int]) -> list[int]:
    """Splits the amount in proportion to the weights, into whole numbers that add up to it exactly."""
    total = sum(weights)
    if not total:
        return [0] * (len(weights) - 1) + [amount]
    parts = []
    weight_so_far = shared_out = 0
    for weight in weights:
        weight_so_far += weight
        due = amount * weight_so_far // total
        parts.append(due - shared_out)
        shared_out = due
    return parts


def parse_month(text: str) -> str:
    """Returns the month as YYYY-MM. It also reads 2026/1, 202601, 01.2026 and Jan 2026."""
    from gridtally.values.parsing import parse_date  # It loads pydantic, which calls to a server do without.

    bare = re.sub(r"^(\d{4})(\d\d)$", r"\1-\2", text.strip())
    parts = sorted(re.split(r"[-/., ]+", bare), key=lambda part: not re.fullmatch(r"\d{4}", part))
    try:
        year, month = parts
        if not re.fullmatch(r"19\d\d|2\d{3}", year) or not (month.isdecimal() or len(month) >= 3):
            raise ValueError
        return f"{parse_date(f'{year}-{month}-01'):%Y-%m}"
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a month; write it as YYYY-MM") from None


def days_of(month: str) -> range:
    first = day_number(date.fromisoformat(f"{month}-01"))
    return range(
        first, day_number(day_date(first + 31).replace(day=1)) if first + 31 <= LAST_DAY else LAST_DAY + 1
    )


def month_before(month: str) -> str:
    return month_text(days_of(month).start - 1)


def end_of_month(month: str, zone: tzinfo) -> int:
    """Returns the first second after the month."""
    return start_of_day(days_of(month).stop, zone)
