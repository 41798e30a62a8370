"""Converts and rounds charges, which are whole thousandths of a unit-second ("millis")."""

from decimal import Decimal
from fractions import Fraction

MILLIS_PER_HOUR = 3_600_000
JOULES_PER_KWH = 3_600_000
MAX_MILLIS = 2**53
"""This is the most that one run can cost: OpenSearch sums in doubles, which are exact up to here."""
MAX_SUM = 2**62
"""Only absurd jobs add up to this, and at twice as much a sum no longer fits into a store or a message."""
MAX_GRANT_HOURS = 10**11
TIB_HOURS = "TiB-h"
"""This is the unit of every category of storage. People read it in TiB-months."""
HOURS_PER_MONTH = 730
"""A month is a twelfth of 365 days, so that a TiB-month is always the same amount."""


def scaled(amount: int, factor: Fraction) -> int:
    """Multiplies the amount by the factor, and rounds half up. All charges are rounded here."""
    numerator, denominator = factor.as_integer_ratio()
    return (2 * amount * numerator + denominator) // (2 * denominator)


def hours_to_millis(hours: Decimal) -> int:
    return scaled(MILLIS_PER_HOUR, Fraction(hours))


def hours(millis: int) -> float:
    """Returns the hours for a report, to a millionth of an hour."""
    return round(millis / MILLIS_PER_HOUR, 6)


def seconds(millis: int) -> int | float:
    return millis // 1000 if millis % 1000 == 0 else millis / 1000


def hours_text(millis: int) -> str:
    return f"{Decimal(scaled(millis, Fraction(100, MILLIS_PER_HOUR))).scaleb(-2):f}"


def unit_to_read(unit: str) -> tuple[str, int]:
    """Returns the unit in which people read a category of this unit, and how many millis make one."""
    return ("TiB-months", MILLIS_PER_HOUR * HOURS_PER_MONTH) if unit == TIB_HOURS else (unit, MILLIS_PER_HOUR)


def amount_text(millis: int, unit: str = "h") -> str:
    """Returns an amount with its unit. Storage is shown in TiB-months."""
    if unit == TIB_HOURS:
        return f"{millis / MILLIS_PER_HOUR / HOURS_PER_MONTH:z.2f} TiB-months"
    return f"{hours_text(millis)} h"


def granted_text(hours: Decimal, unit: str) -> str:
    """Returns hours as they were written, or storage in TiB-months."""
    return amount_text(hours_to_millis(hours), unit) if unit == TIB_HOURS else f"{hours.normalize():f} h"


def price_text(per_hour: Decimal, unit: str) -> str:
    """Returns a price as the site wrote it: for an hour, or for a TiB-month."""
    price = round(per_hour * HOURS_PER_MONTH, 12) if unit == TIB_HOURS else per_hour
    return f"{price.normalize():f}" + (" a TiB-month" if unit == TIB_HOURS else "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
