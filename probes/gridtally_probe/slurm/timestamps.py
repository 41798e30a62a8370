"""Parses Slurm's times: Unix seconds, or dates in any form that SLURM_TIME_FORMAT or a spreadsheet gives.

A local time is ambiguous in the hour that is repeated when the clocks go back.
"""

import re
from datetime import UTC, datetime, tzinfo
from itertools import product
from typing import NamedTuple

from gridtally_probe.slurm.record_parts import GUESSED_SECONDS, GUESSED_TIME_ZONE
from gridtally_probe.slurm.values import excerpt

EARLIEST_TIME, LATEST_TIME = 315532800, 7258118400  # 1980 and 2200
NO_TIME = frozenset({"", "unknown", "none", "n/a", "0"})
GIVE_TIMEZONE = "; give the cluster's zone with --timezone"

_SECONDS_INTO_HOUR = {f":{second // 60:02}:{second % 60:02}": second for second in range(3600)}
_NAMES_OF_UTC = ("Z", "UT", "UTC", "GMT")


class Timestamp(NamedTuple):
    candidates: tuple[int, ...]
    """These are the Unix times that the text can mean: none for "Unknown", and two in a repeated hour."""
    guessed: int = 0


class TimeParser:
    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._hour_starts: dict[str, int] = {}
        """This caches the Unix time at which each hour began, except for hours with a clock change."""

    def parse_quickly(self, submit: str, start: str, end: str) -> tuple[int, int, int, int] | None:
        """Returns a finished job's times and guess bits, or None if the slower `parse` is needed."""
        try:
            if len(submit) == len(start) == len(end) == 10:
                submit_time, start_time, end_time, _ = times = int(submit), int(start), int(end), 0
                return times if EARLIEST_TIME <= submit_time <= start_time <= end_time < LATEST_TIME else None
            hour_starts, seconds_into_hour = self._hour_starts, _SECONDS_INTO_HOUR
            return (
                hour_starts[submit[:13]] + seconds_into_hour[submit[13:]],
                hour_starts[start[:13]] + seconds_into_hour[start[13:]],
                hour_starts[end[:13]] + seconds_into_hour[end[13:]],
                GUESSED_TIME_ZONE,
            )
        except (KeyError, ValueError):
            return None

    def parse(self, text: str) -> Timestamp:
        text = text.strip()
        if text.lower() in NO_TIME:
            return Timestamp(())
        timestamp = (
            Timestamp((int(text),)) if text.isdecimal() and len(text) < 12 else self._parse_date_text(text)
        )
        if not EARLIEST_TIME <= timestamp.candidates[0] < LATEST_TIME:
            raise ValueError(f"{excerpt(text)} is not between 1980 and 2200")
        return timestamp

    def _parse_date_text(self, text: str) -> Timestamp:
        moment, zone_name, has_seconds = _parse_date_and_time(text)
        guessed = 0 if has_seconds else GUESSED_SECONDS
        if moment.tzinfo or zone_name in _NAMES_OF_UTC:
            return Timestamp((int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()),), guessed)
        local_times = [moment.replace(tzinfo=self._zone, fold=fold) for fold in (0, 1)]
        if zone_name:
            # An abbreviation can mean several zones, so it is only checked against the one in use.
            local_times = [local for local in local_times if local.tzname() == zone_name]
            if not local_times:
                raise ValueError(f"{excerpt(text)} is not a time in the zone {self._zone}{GIVE_TIMEZONE}")
        else:
            guessed |= GUESSED_TIME_ZONE
            if has_seconds and text[13:] == f":{moment.minute:02}:{moment.second:02}":
                self._remember_hour(text[:13], local_times[0])
        first, second = int(local_times[0].timestamp()), int(local_times[-1].timestamp())
        return Timestamp((first, second) if first < second else (first,), guessed)

    def _remember_hour(self, text: str, moment: datetime) -> None:
        hour_start, hour_end = moment.replace(minute=0, second=0), moment.replace(minute=59, second=59)
        offsets = {edge.replace(fold=fold).utcoffset() for edge in (hour_start, hour_end) for fold in (0, 1)}
        if len(offsets) == 1 and EARLIEST_TIME <= moment.timestamp() < LATEST_TIME:
            if len(self._hour_starts) > 20_000:
                self._hour_starts.clear()
            self._hour_starts[text] = int(hour_start.timestamp())


def choose_start_and_end(
    submit: int, starts: tuple[int, ...], ends: tuple[int, ...], length: int | None
) -> tuple[int, int, bool]:
    """Chooses among ambiguous times the start and end (0 if none) that best fit the job's length and submit
    time.

    The third value says whether another pair could also be true, as it can if the job was suspended.
    """

    def misfit(pair: tuple[int, int]) -> tuple[bool, int, bool]:
        start, end = pair
        excess = end - start - (length or 0) if end else 0
        return excess < 0, 0 if length is None else abs(excess), start < submit

    best_pair, *other_pairs = sorted(product(starts, ends or (0,)), key=misfit)
    return *best_pair, bool(other_pairs) and misfit(other_pairs[0])[0] == misfit(best_pair)[0]


USE_UNIX_TIMES = "; export it with SLURM_TIME_FORMAT=%s"

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: month for month, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_COMPACT = re.compile(r"^(\d{4})-?(\d\d)-?(\d\d)[T _-]?(\d\d)[.-]?(\d\d)[.-]?(\d\d)(?!\d)", re.ASCII)
_TIME_OF_DAY = re.compile(
    r"T?(?<!\d)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?(?![\d:])"
    r"(?: *(?P<half>[AP]M|[ap]m)\b)?"
    r"(?: *(?P<name>Z|UT|[A-Z]{2,4}T|UTC|MSK|WIB|WITA)(?![A-Za-z]))?"
    r"(?: *(?P<offset>[+-]\d\d(?::?\d\d)?)(?: \(?[A-Z]{3,5}\)?)?$)?",
    re.ASCII,
)
_COLON_AFTER_YEAR = re.compile(r"(?<=\d{4}):(?=\d\d:\d\d:\d\d)")


def _parse_date_and_time(text: str) -> tuple[datetime, str | None, bool]:
    """Returns the time, the name of its zone if the text gives one, and whether the text has seconds.

    The time has a zone only if the text gives an offset. An incomplete or ambiguous text raises ValueError.
    """
    normalised = _COLON_AFTER_YEAR.sub(" ", _COMPACT.sub(r"\1-\2-\3 \4:\5:\6", text[:80]))
    time = _TIME_OF_DAY.search(normalised)
    if not time or len(text) > 80:
        raise ValueError(f"{excerpt(text)} is not a time with a date and a time of day{USE_UNIX_TIMES}")
    year, month, day = _parse_date(text, f"{normalised[: time.start()]} {normalised[time.end() :]}")
    hour = int(time["hour"])
    if time["half"] and hour <= 12:
        hour = hour % 12 + 12 * (time["half"].upper() == "PM")
    iso = f"{year:04}-{month:02}-{day:02}T{hour:02}:{time['minute']}:{time['second'] or '00'}"
    try:
        return datetime.fromisoformat(iso + (time["offset"] or "")), time["name"], bool(time["second"])
    except ValueError:
        raise ValueError(f"{excerpt(text)} is not a date and time") from None


def _parse_date(text: str, date: str) -> tuple[int, int, int]:
    words = re.findall(r"[^\W\d_]+", _WEEKDAY.sub("", date).lower())
    numbers = re.findall(r"[0-9]+", re.sub(r"^(\d{4})(\d\d)(\d\d)\b", r"\1-\2-\3", date))
    years = [int(number) for number in numbers if len(number) == 4]
    day_and_month = [int(number) for number in numbers if len(number) != 4]
    if not years:
        raise ValueError(f"the time {excerpt(text)} has no year of four digits{USE_UNIX_TIMES}")
    if len(years) == len(words) == len(day_and_month) == 1 and words[0] in _MONTH_NUMBERS:
        return years[0], _MONTH_NUMBERS[words[0]], day_and_month[0]
    if words or len(years) != 1 or len(day_and_month) != 2:
        raise ValueError(f"{excerpt(text)} is not a time in numbers or in English{USE_UNIX_TIMES}")
    first, second = day_and_month
    if len(numbers[0]) == 4:
        return years[0], first, second
    if "." in date or first > 12:  # With dots, the day comes first wherever dates are written so.
        return years[0], second, first
    if second > 12 or first == second:
        return years[0], first, second
    raise ValueError(
        f"the time {excerpt(text)} does not show which is the day and which the month{USE_UNIX_TIMES}"
    )
