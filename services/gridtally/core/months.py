"""Months, as YYYY-MM."""

import re
from datetime import date, datetime, time, tzinfo

from gridtally.core.days import day_date, day_number, month_text
from gridtally.core.spelling import parse_date


def parse_month(text: str) -> str:
    """Also 2026/1, 202601, 01.2026 and Jan 2026."""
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
    return range(first, day_number(day_date(first + 31).replace(day=1)))


def month_before(month: str) -> str:
    return month_text(days_of(month).start - 1)


def end_of(month: str, zone: tzinfo) -> int:
    """The first second that is no longer in it."""
    return int(datetime.combine(day_date(days_of(month).stop), time.min, zone).timestamp())
