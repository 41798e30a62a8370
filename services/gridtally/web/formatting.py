"""Formats numbers and durations for people to read. Templates have these functions as filters."""

from collections.abc import Callable
from decimal import Decimal

from gridtally.values.amounts import TIB_HOURS, amount_text, hours_text


def hours(millis: int, unit: str = "h") -> str:
    """Formats hours with thousands separators, rounded as on the command line. Storage is in TiB-months."""
    if unit == TIB_HOURS:
        return amount_text(millis, unit)
    return f"{Decimal(hours_text(millis)):,}"


def number(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{round(value, 2):g}"


def short(value: float) -> str:
    """Shortens a number for a chart's axis, as in 12k or 1.5M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"


def percent(part: float, whole: float = 1) -> str:
    """Shows 0% and 100% only where they are exact, since "100.0%" would say that nothing is left."""
    if not whole:
        return ""
    value = round(100 * part / whole, 9)
    if 0 < abs(value) < 0.05:
        return "<0.1%" if value > 0 else ">-0.1%"
    if 99.95 <= value < 100.05 and value != 100:
        return ">99.9%" if value < 100 else ">100%"
    return f"{value:z,.1f}%"


def duration(seconds: float) -> str:
    """Formats a duration in its two largest units, as in "2 d 3 h"."""
    minutes, rest = divmod(max(round(seconds), 0), 60)
    parts = [(minutes // 1440, "d"), (minutes // 60 % 24, "h"), (minutes % 60, "min"), (rest, "s")]
    first = next((index for index, (amount, _) in enumerate(parts) if amount), None)
    if first is None:
        return "0 s"
    return " ".join(f"{amount:,} {unit}" for amount, unit in parts[first : first + 2] if amount)


def sentence(text: str) -> str:
    """Ends a message with a full stop. It adds no capital, as a message may start with a name."""
    return text if text.endswith((".", "?")) else f"{text}."


FILTERS: dict[str, Callable[..., str]] = {
    function.__name__: function for function in (hours, number, short, percent, duration, sentence)
}
