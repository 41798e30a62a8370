"""Takes apart a date and time, however SLURM_TIME_FORMAT or a spreadsheet has spelled it."""

import re
from datetime import datetime
from typing import NamedTuple

from gridtally_probe.slurm.values import shown

USE_UNIX_TIMES = "; export it with SLURM_TIME_FORMAT=%s"

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:n]: month for month, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, 9)}
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_COMPACT = re.compile(r"^(\d{4})-?(\d\d)-?(\d\d)[T _-]?(\d\d)[.-]?(\d\d)[.-]?(\d\d)(?!\d)", re.ASCII)
_TIME_OF_DAY = re.compile(
    r"T?(?<!\d)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?(?![\d:])"
    r"(?: *(?P<half>[AP]M|[ap]m)\b)?"
    r"(?: *(?P<name>Z|UT|[A-Z]{2,4}T|UTC|MSK|WIB|WITA)(?![A-Za-z]))?"
    r"(?: *(?P<offset>[+-]\d\d(?::?\d\d)?)(?: \(?[A-Z]{3,5}\)?)?$)?",
    re.ASCII,
)
_AFTER_YEAR = re.compile(r"(?<=\d{4}):(?=\d\d:\d\d:\d\d)")


class Spelled(NamedTuple):
    moment: datetime
    """It has a zone if the text gives an offset."""
    zone_name: str | None
    has_seconds: bool


def parse(text: str) -> Spelled:
    """Raises ValueError, and never guesses a part that the text leaves open."""
    plain = _AFTER_YEAR.sub(" ", _COMPACT.sub(r"\1-\2-\3 \4:\5:\6", text[:80]))
    time = _TIME_OF_DAY.search(plain)
    if not time or len(text) > 80:
        raise ValueError(f"{shown(text)} is not a time with a date and a time of day{USE_UNIX_TIMES}")
    year, month, day = _date(text, f"{plain[: time.start()]} {plain[time.end() :]}")
    hour = int(time["hour"])
    if time["half"] and hour <= 12:
        hour = hour % 12 + 12 * (time["half"].upper() == "PM")
    iso = f"{year:04}-{month:02}-{day:02}T{hour:02}:{time['minute']}:{time['second'] or '00'}"
    try:
        return Spelled(
            datetime.fromisoformat(iso + (time["offset"] or "")), time["name"], bool(time["second"])
        )
    except ValueError:
        raise ValueError(f"{shown(text)} is not a date and time") from None


def _date(text: str, date: str) -> tuple[int, int, int]:
    words = re.findall(r"[^\W\d_]+", _WEEKDAY.sub("", date).lower())
    numbers = re.findall(r"[0-9]+", re.sub(r"^(\d{4})(\d\d)(\d\d)\b", r"\1-\2-\3", date))
    years = [int(number) for number in numbers if len(number) == 4]
    rest = [int(number) for number in numbers if len(number) != 4]
    if not years:
        raise ValueError(f"the time {shown(text)} has no year of four digits{USE_UNIX_TIMES}")
    if len(years) == len(words) == len(rest) == 1 and words[0] in _MONTH_NUMBERS:
        return years[0], _MONTH_NUMBERS[words[0]], rest[0]
    if words or len(years) != 1 or len(rest) != 2:
        raise ValueError(f"{shown(text)} is not a time in numbers or in English{USE_UNIX_TIMES}")
    first, second = rest
    if len(numbers[0]) == 4:
        return years[0], first, second
    if "." in date or first > 12:  # With dots, the day comes first wherever dates are written so.
        return years[0], second, first
    if second > 12 or first == second:
        return years[0], first, second
    raise ValueError(
        f"the time {shown(text)} does not show which is the day and which the month{USE_UNIX_TIMES}"
    )
