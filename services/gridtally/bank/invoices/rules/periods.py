"""An invoice covers a month, a quarter or a year."""

import re

from more_itertools import map_reduce

from gridtally.ledger.journal.closed_month import Closed, InvoiceMonth
from gridtally.ledger.journal.entries import Entry
from gridtally.ledger.journal.policy import Policy
from gridtally.values.days import parse_month

_YEAR = r"(?P<year>19[7-9]\d|2\d{3})"
_QUARTER = r"Q(?P<quarter>[1-4])"


def parse_period(text: str) -> str:
    """Returns the period as 2026-01, 2026-Q1 or 2026."""
    bare = text.strip().upper()
    if re.fullmatch(_YEAR, bare):
        return bare
    for pattern in (f"{_YEAR}[-/. ]*{_QUARTER}", f"{_QUARTER}[-/. ]*{_YEAR}"):
        if match := re.fullmatch(pattern, bare):
            return f"{match['year']}-Q{match['quarter']}"
    try:
        return parse_month(text)
    except ValueError as error:
        raise ValueError(f"{error}, or give a quarter as YYYY-Q1 or a year as YYYY") from None


def months_of(period: str) -> list[str]:
    year, _, part = period.partition("-")
    if part.isdigit():
        return [period]
    months = [f"{year}-{number:02}" for number in range(1, 13)]
    return months[3 * int(part[1]) - 3 :][:3] if part else months


def closed_months(policy: Policy) -> dict[str, tuple[Entry, Closed]]:
    """Returns the journal entry of each closed month, in the order in which they were closed."""
    return {month: (entry, closed) for entry, closed in policy.entries_of(Closed) for month in closed.months}


def booked_sheets(policy: Policy) -> dict[str, list[tuple[Entry, InvoiceMonth]]]:
    """Returns what has been billed for the usage of each closed month, and by which closing, oldest first."""
    sheets = ((entry, sheet) for entry, closed in policy.entries_of(Closed) for sheet in closed.sheets)
    return dict(map_reduce(sheets, lambda booked: booked[1].month))
