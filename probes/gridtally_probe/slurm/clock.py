"""Slurm's times: Unix seconds, or local times that do not say which side of a clock change they are on."""

import re
from datetime import datetime, tzinfo
from itertools import product

from gridtally_probe.slurm.values import shown

EARLIEST, LATEST = 315532800, 7258118400  # 1980 and 2200
NO_TIME = frozenset({"", "unknown", "none", "n/a", "0"})

_WITHIN_HOUR = {f":{m:02}:{s:02}": m * 60 + s for m in range(60) for s in range(60)}
_DATED = re.compile(r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d.{0,16}", re.ASCII)


class Clock:
    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._hours: dict[str, int] = {}
        """When each hour seen so far began, unless the clocks changed in it."""

    def span(self, submit: str, start: str, end: str) -> tuple[int, int, int] | None:
        """The quick way for a finished job. None where `meanings` has to look closer."""
        try:
            if len(submit) == len(start) == len(end) == 10:
                a, b, c = times = int(submit), int(start), int(end)
                return times if EARLIEST <= a <= b <= c < LATEST else None
            hours, within = self._hours, _WITHIN_HOUR
            return (
                hours[submit[:13]] + within[submit[13:]],
                hours[start[:13]] + within[start[13:]],
                hours[end[:13]] + within[end[13:]],
            )
        except (KeyError, ValueError):
            return None

    def meanings(self, text: str) -> tuple[int, ...]:
        """None for "Unknown"; two, in order, in the hour that is repeated when the clocks go back."""
        text = text.strip()
        if text.lower() in NO_TIME:
            return ()
        if text.isdecimal() and len(text) < 12:
            found: tuple[int, ...] = (int(text),)
        elif _DATED.fullmatch(text):
            found = self._dated(text)
        else:
            raise ValueError(f"{shown(text)} is not a time like 2026-01-31T23:59:00, nor Unix seconds")
        if not EARLIEST <= found[0] < LATEST:
            raise ValueError(f"{shown(text)} is not between 1980 and 2200")
        return found

    def _dated(self, text: str) -> tuple[int, ...]:
        try:
            moment = datetime.fromisoformat(text.replace("/", "-"))
        except ValueError:
            raise ValueError(f"{shown(text)} is not a date and time") from None
        if moment.tzinfo:
            return (int(moment.timestamp()),)
        moment = moment.replace(tzinfo=self._zone)
        first, second = int(moment.timestamp()), int(moment.replace(fold=1).timestamp())
        opening, closing = moment.replace(minute=0, second=0), moment.replace(minute=59, second=59)
        offsets = {edge.replace(fold=fold).utcoffset() for edge in (opening, closing) for fold in (0, 1)}
        if len(offsets) == 1 and EARLIEST <= first < LATEST:
            if len(self._hours) > 20_000:
                self._hours.clear()
            self._hours[text[:13]] = int(opening.timestamp())
        return (first, second) if first < second else (first,)


def settle(
    submit: int, starts: tuple[int, ...], ends: tuple[int, ...], length: int | None
) -> tuple[int, int]:
    """The start and end (0 if none) that best fit the job's known length, and then its submission."""

    def misfit(pair: tuple[int, int]) -> tuple[bool, int, bool]:
        start, end = pair
        excess = end - start - (length or 0) if end else 0
        return excess < 0, 0 if length is None else abs(excess), start < submit

    return min(product(starts, ends or (0,)), key=misfit)
