"""Reads dates, times and numbers as people type them, and refuses what could be read in two ways."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, tzinfo
from decimal import Decimal, InvalidOperation
from typing import Annotated, TypeVar

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError

from gridtally.values.amounts import HOURS_PER_MONTH
from gridtally.values.models import ONE_LINE, describe_errors
from gridtally_probe.errors import InputError

Typed = TypeVar("Typed")
Value = TypeVar("Value")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
TIB_MONTHS = re.compile(r"TiB[-. ]?mo(nths?)?\s*$", re.IGNORECASE)
_MIDNIGHT = re.compile(r"[T ]0?0:00(:00(\.0+)?)?Z?$")


def parse_date(text: str) -> date:
    bare = _MIDNIGHT.sub("", text.strip())
    parts = [part for part in re.split(r"[-/., ]+", bare.lower()) if part]
    if re.fullmatch(r"\d{8}", bare):
        parts = [bare[:4], bare[4:6], bare[6:]]
    try:
        year, month, day = _year_month_day(parts, dotted="." in bare)
        parsed = date(int(year), int(month), int(day))
    except LookupError:
        raise ValueError(f"{text!r} may have the day or the month first; write it as YYYY-MM-DD") from None
    except (ValueError, OverflowError):
        raise ValueError(f"{text[:40]!r} is not a date; write it as YYYY-MM-DD") from None
    if parsed.year < 1970:
        raise ValueError(f"{text!r} is before 1970; write it as YYYY-MM-DD")
    return parsed


def _year_month_day(parts: list[str], *, dotted: bool) -> tuple[str, str, str]:
    named = {part: str(n) for part in parts for n, name in enumerate(_MONTHS, 1) if name.startswith(part)}
    first, second, third = parts
    if len(first) == 4 and first.isdigit():
        return first, named.get(second, second), third
    if len(third) != 4:
        raise ValueError
    if first in named and len(first) >= 3:
        return third, named[first], second
    if second in named and len(second) >= 3:
        return third, named[second], first
    if dotted or int(first) > 12 or int(first) == int(second):
        return third, second, first
    if int(second) > 12:
        return third, first, second
    raise LookupError


def parse_moment(text: str, zone: tzinfo, *, end: bool = False) -> int:
    """Returns Unix seconds. A date without a time means its first second or, with `end`, its last."""
    if ":" not in text:
        return int(datetime.combine(parse_date(text), time.max if end else time.min, zone).timestamp())
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a time; write it as YYYY-MM-DDTHH:MM") from None
    return int((moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp())


def parse_number(text: str) -> Decimal:
    bare = re.sub(r"[\s_']", "", text)
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", bare):
        raise ValueError(f"{text!r} may be thousands or a decimal; write it without the comma")
    if re.fullmatch(r"-?\d{1,3}(,\d{3}){2,}|-?\d{1,3}(,\d{3})+\.\d+", bare):
        bare = bare.replace(",", "")
    elif re.fullmatch(r"-?\d{1,3}(\.\d{3}){2,}|-?\d{1,3}(\.\d{3})+,\d+", bare):
        bare = bare.replace(".", "")
    try:
        number = Decimal(bare.replace(",", "."))
    except InvalidOperation:
        raise ValueError(f"{text[:40]!r} is not a number") from None
    if not number.is_finite() or len(bare) > 40 or abs(number.adjusted()) > 18:
        raise ValueError(f"{text[:40]!r} is out of range")
    return number


def parse_hours(text: str) -> Decimal:
    """Reads a number of hours, or of TiB-months if it says so."""
    number, in_months = TIB_MONTHS.subn("", text)
    return parse_number(number) * HOURS_PER_MONTH if in_months else parse_number(text)


def parse_percent(text: str) -> Decimal:
    return parse_number(text.removesuffix("%"))


def parse_or_refuse(parse: Callable[[Typed], Value], typed: Typed, place: str = "") -> Value:
    """Parses a part of a request. If that fails, it raises an InputError that names the place."""
    try:
        return parse(typed)
    except ValueError as error:
        cause = describe_errors(error) if isinstance(error, ValidationError) else str(error)
        raise InputError(f"{place}: {cause}" if place else cause) from None


def number_text(number: Decimal) -> str:
    return f"{number.normalize():f}"


def from_text(parse: Callable[[str], object]) -> BeforeValidator:
    """Makes a validator that parses text, and passes any other value on as it is."""
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


Date = Annotated[date, from_text(parse_date)]
Number = Annotated[Decimal, Field(ge=0, le=10**12), from_text(parse_number)]
Percent = Annotated[Decimal, Field(gt=0, le=10**6), from_text(parse_percent)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=100, pattern=ONE_LINE)]
Text = Annotated[str, StringConstraints(max_length=500)]
CommaSeparated = from_text(lambda text: list(filter(None, re.split(r"\s*[,;]\s*", text.strip()))))
"""A list may also be typed as one text, with commas."""
AnyCase = from_text(lambda text: text.strip().lower().replace("-", "_"))
Names = Annotated[tuple[Name, ...], CommaSeparated]
