"""Reads a table's dates and numbers together: `31/12/2026` in one row settles `01/02/2026` in another."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta

from gridtally.values.amounts import HOURS_PER_MONTH
from gridtally.values.parsing import TIB_MONTHS, number_text, parse_date, parse_number

DATES = frozenset({"from", "to", "until", "date"})
WHOLE_NUMBERS = frozenset({"priority", "cores", "cpus_per_core", "gpus"})
NUMBERS = WHOLE_NUMBERS | {"hours", "transferred_hours", "ceiling", "score", "memory_gib", "tib"}
DATE_ORDERS = ("dmy", "mdy", "ymd")

_CLOCK = re.compile(r"[T ,]+(\d{1,2})(:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(Z|UTC|[+-]\d\d:?\d\d)?$", re.I)
_FIGURES = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{1,2})")
UNIT = re.compile(r" ?(%|TiB[-. ]?mo(?:nths?)?|(?:TiB[-. ]?)?h(?:rs|ours)?|TiB)$", re.I)
_HOURS_UNITS = "h hrs hours tibh tibhrs tibhours tibmo tibmonth tibmonths"
_UNITS_OF = {"tib": "tib", "ceiling": "%", "hours": _HOURS_UNITS, "transferred_hours": _HOURS_UNITS}
_GROUPED = {
    ".": re.compile(r"[-+]?([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d*)(\.\d*)?(e[-+]?\d+)?", re.I),
    ",": re.compile(r"[-+]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?(e[-+]?\d+)?", re.I),
}
_MAX_LENGTH = 60


class Dates:
    def __init__(self, cells: Iterable[str], order: str | None) -> None:
        self._orders = {order} if order else set(DATE_ORDERS)
        self._cause = f"does not fit --date-order {order}"
        if not order:
            self._cause = "has day and month in another order than the dates above it"
            for text in dict.fromkeys(cells):
                self._orders = self._orders & _readings(_split(text)[0]).keys() or self._orders

    def day(self, text: str) -> str:
        return self._day(_split(text)[0]).isoformat()

    def moment(self, text: str) -> str:
        day, clock = _split(text)
        if not clock:
            return datetime.combine(self._day(day), time.min).isoformat()
        hour, rest, half, zone = clock.groups("")
        hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
        iso = f"{self._day(day)}T{hours:02}{rest}{zone.upper().replace('UTC', 'Z')}"
        try:
            return datetime.fromisoformat(iso).isoformat()
        except ValueError:
            raise ValueError(f"{text!r} is not a time; write it as YYYY-MM-DD HH:MM") from None

    def last_moment(self, text: str) -> str:
        """Returns the end of a period. A day without a time is included in the period."""
        day, clock = _split(text)
        if clock:
            return self.moment(text)
        return f"{min(self._day(day), date.max - timedelta(1)) + timedelta(1)}T00:00:00"

    def _day(self, text: str) -> date:
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            raise ValueError(f"{text!r} looks like a spreadsheet's day number; format the column as dates")
        readings = _readings(text)
        if not readings:
            text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
            return parse_date(re.sub(r"^(\d{1,2}[- ][A-Za-z]{3,9}[- ])(\d\d)$", r"\g<1>20\2", text))
        fitting = {order: day for order, day in readings.items() if order in self._orders}
        if not fitting:
            raise ValueError(f"{text!r} {self._cause}")
        if "." in text and "dmy" in fitting:
            return fitting["dmy"]
        if len(set(fitting.values())) > 1:
            choices = " or ".join(f"{order} ({day})" for order, day in fitting.items())
            raise ValueError(f"{text!r} is ambiguous; give --date-order {choices}")
        return next(iter(fitting.values()))


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    text = " ".join(text[:_MAX_LENGTH].split())
    clock = _CLOCK.search(text)
    return (text[: clock.start()] if clock else text), clock


def _readings(text: str) -> dict[str, date]:
    """Returns what a date such as 01/02/26 means in each order of day, month and year that is possible."""
    figures = _FIGURES.fullmatch(text)
    if not figures:
        return {}
    readings = {}
    for order in DATE_ORDERS:
        part = dict(zip(order, figures.group(1, 3, 4), strict=True))
        year = int(part["y"]) + (2000 if len(part["y"]) == 2 else 0)
        try:
            if year >= 1970:
                readings[order] = date(year, int(part["m"]), int(part["d"]))
        except ValueError:
            continue
    return readings


class Numbers:
    def __init__(self, cells: Iterable[str], mark: str | None, *, commas_separate: bool) -> None:
        """`mark` is the decimal mark, if known. Where commas separate cells, a lone point is decimal."""
        self._commas_separate = commas_separate
        self._cause = f"does not have the decimal mark {mark!r}"
        self._marks = {mark} if mark else set(_GROUPED)
        if not mark:
            self._cause = "has another decimal mark than the numbers above it"
            for text in dict.fromkeys(cells):
                self._marks = self._marks & _values(text).keys() or self._marks

    def number(self, column: str, text: str) -> str:
        """A number may be followed by its column's own unit."""
        unit = UNIT.search(text[-20:])
        if unit and re.sub("[-. ]", "", unit[1].lower()) not in _UNITS_OF.get(column, "").split():
            advice = "; storage is granted in TiB-months" if column == "hours" and "T" in unit[1] else ""
            raise ValueError(f"{text[:40]!r} is not a number in this column's unit{advice}")
        plain = self._plain(text)
        return number_text(parse_number(plain) * HOURS_PER_MONTH) if TIB_MONTHS.search(text) else plain

    def _plain(self, text: str) -> str:
        values = _values(text)
        if not values or not re.search(r"\d", text):
            raise ValueError(f"{text[:40]!r} is not a number")
        fitting = {mark: value for mark, value in values.items() if mark in self._marks}
        if not fitting:
            raise ValueError(f"{text!r} {self._cause}")
        if self._commas_separate and "," not in text and "." in fitting:
            return number_text(parse_number(fitting["."]))
        numbers = {mark: number_text(parse_number(value)) for mark, value in fitting.items()}
        if len(set(numbers.values())) > 1:
            raise ValueError(
                f"{text!r} is ambiguous; give --decimal point ({numbers['.']}) or comma ({numbers[',']})"
            )
        return next(iter(numbers.values()))


def _values(text: str) -> dict[str, str]:
    """Returns the number without its thousands separators, for each decimal mark that is possible."""
    if len(text) > _MAX_LENGTH:
        return {}
    bare = re.sub(r"(?<=\d)[\s_'\u2019](?=\d{3})", "", UNIT.sub("", text)).strip().replace("\u2212", "-")
    return {
        mark: bare.replace("," if mark == "." else ".", "").replace(",", ".")
        for mark, pattern in _GROUPED.items()
        if pattern.fullmatch(bare)
    }
