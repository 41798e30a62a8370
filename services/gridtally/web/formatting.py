"""Figures as people read them. Templates have these as filters."""

from collections.abc import Callable
from decimal import Decimal

from gridtally.values.amounts import hours_text


def hours(millis: int) -> str:
    """Rounded as the command line rounds them."""
    return f"{Decimal(hours_text(millis)):,}"


def number(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{round(value, 2):g}"


def short(value: float) -> str:
    """For an axis: 12k, 1.5M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"


def percent(part: float, whole: float = 1) -> str:
    return f"{100 * part / whole:,.1f}%" if whole else ""


def duration(seconds: float) -> str:
    """Its two largest units."""
    minutes, rest = divmod(max(round(seconds), 0), 60)
    parts = [(minutes // 1440, "d"), (minutes // 60 % 24, "h"), (minutes % 60, "min"), (rest, "s")]
    first = next((index for index, (amount, _) in enumerate(parts) if amount), None)
    if first is None:
        return "0 s"
    return " ".join(f"{amount:,} {unit}" for amount, unit in parts[first : first + 2] if amount)


def sentence(text: str) -> str:
    """Messages are written to follow "Error: ", and may start with a name, whose case matters."""
    return text if text.endswith((".", "?")) else f"{text}."


FILTERS: dict[str, Callable[..., str]] = {
    each.__name__: each for each in (hours, number, short, percent, duration, sentence)
}
