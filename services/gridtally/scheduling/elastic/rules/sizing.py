"""Works out how many events fit in a slot. Power is a benchmark score, and work is power times seconds."""

from decimal import Decimal
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

from gridtally.values.parsing import number_text, parse_number, parse_or_refuse
from gridtally_probe.errors import InputError

MARGIN = Fraction(3, 4)
MAX_EVENTS = 10**15
MAX_SECONDS = 10**9
MAX_FIGURE = 10**12

CAUSES = {
    "time": "the time left is too short",
    "grace": "the grace period is too short",
    "hours": "the project has too few hours left",
    "cap": "the cap is 0",
    "campaign": "the campaign is closed, or all of its events are produced or under way",
}
"""This maps each bound on a job's size to the reason why it may allow no event."""


class Sizing(NamedTuple):
    power: Fraction
    work_per_event: Fraction
    margin: Fraction = MARGIN

    def events_in(self, seconds: int) -> int:
        """Returns the events that fit. It rounds down at the same steps as DIRAC, so that both agree."""
        return floor(self.margin * (floor(seconds * self.power) // self.work_per_event))

    def seconds_for(self, events: int) -> int:
        return min(ceil(events * self.work_per_event / self.power), MAX_SECONDS)

    def bounds(self, **seconds: int | None) -> dict[str, int]:
        """Returns the events that each span of time allows, and skips the spans that are None."""
        spans = {name: span for name, span in seconds.items() if span is not None}
        return {name: min(self.events_in(span), MAX_EVENTS) for name, span in spans.items()}


def parse_figure(text: str, what: str, most: int = MAX_FIGURE) -> Decimal:
    number = parse_or_refuse(parse_number, text, what)
    if not 0 < number <= most:
        raise InputError(f"{what} must be above 0 and at most {most:,}, not {text[:40]}")
    return number


def figure_text(value: Fraction) -> str:
    """Formats a number with up to twelve significant digits."""
    return number_text(Decimal(f"{float(value):.12g}"))
