"""Slurm's times: Unix seconds, or local times that do not say which side of a clock change they are on."""

from datetime import UTC, datetime, tzinfo
from itertools import product
from typing import NamedTuple

from gridtally_probe.slurm import dates
from gridtally_probe.slurm.guesses import TIME_ZONE, TO_THE_MINUTE
from gridtally_probe.slurm.values import shown

EARLIEST, LATEST = 315532800, 7258118400  # 1980 and 2200
NO_TIME = frozenset({"", "unknown", "none", "n/a", "0"})
GIVE_TIMEZONE = "; give the cluster's zone with --timezone"

_WITHIN_HOUR = {f":{m:02}:{s:02}": m * 60 + s for m in range(60) for s in range(60)}
_NAMES_OF_UTC = ("Z", "UT", "UTC", "GMT")


class Moment(NamedTuple):
    meanings: tuple[int, ...]
    """None for "Unknown"; two, in order, in the hour that is repeated when the clocks go back."""
    guessed: int = 0


class Clock:
    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._hours: dict[str, int] = {}
        """When each hour seen so far began, unless the clocks changed in it."""

    def span(self, submit: str, start: str, end: str) -> tuple[int, int, int, int] | None:
        """The quick way to a finished job's times and guesses. None where `read` has to look closer."""
        try:
            if len(submit) == len(start) == len(end) == 10:
                a, b, c, _ = times = int(submit), int(start), int(end), 0
                return times if EARLIEST <= a <= b <= c < LATEST else None
            hours, within = self._hours, _WITHIN_HOUR
            return (
                hours[submit[:13]] + within[submit[13:]],
                hours[start[:13]] + within[start[13:]],
                hours[end[:13]] + within[end[13:]],
                TIME_ZONE,
            )
        except (KeyError, ValueError):
            return None

    def read(self, text: str) -> Moment:
        text = text.strip()
        if text.lower() in NO_TIME:
            return Moment(())
        moment = Moment((int(text),)) if text.isdecimal() and len(text) < 12 else self._dated(text)
        if not EARLIEST <= moment.meanings[0] < LATEST:
            raise ValueError(f"{shown(text)} is not between 1980 and 2200")
        return moment

    def _dated(self, text: str) -> Moment:
        moment, zone_name, has_seconds = dates.parse(text)
        guessed = 0 if has_seconds else TO_THE_MINUTE
        if moment.tzinfo or zone_name in _NAMES_OF_UTC:
            return Moment((int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()),), guessed)
        both = [moment.replace(tzinfo=self._zone, fold=fold) for fold in (0, 1)]
        if zone_name:
            # An abbreviation can mean several zones, so it is only checked against the one in use.
            both = [local for local in both if local.tzname() == zone_name]
            if not both:
                raise ValueError(f"{shown(text)} is not a time in the zone {self._zone}{GIVE_TIMEZONE}")
        else:
            guessed |= TIME_ZONE
            if has_seconds and text[13:] == f":{moment.minute:02}:{moment.second:02}":
                self._remember_hour(text[:13], both[0])
        first, second = int(both[0].timestamp()), int(both[-1].timestamp())
        return Moment((first, second) if first < second else (first,), guessed)

    def _remember_hour(self, text: str, moment: datetime) -> None:
        opening, closing = moment.replace(minute=0, second=0), moment.replace(minute=59, second=59)
        offsets = {edge.replace(fold=fold).utcoffset() for edge in (opening, closing) for fold in (0, 1)}
        if len(offsets) == 1 and EARLIEST <= moment.timestamp() < LATEST:
            if len(self._hours) > 20_000:
                self._hours.clear()
            self._hours[text] = int(opening.timestamp())


def settle(
    submit: int, starts: tuple[int, ...], ends: tuple[int, ...], length: int | None
) -> tuple[int, int, bool]:
    """The start and end (0 if none) that best fit the job's known length, and then its submission.

    Also whether another pair could be true too, as it can if the job was suspended.
    """

    def misfit(pair: tuple[int, int]) -> tuple[bool, int, bool]:
        start, end = pair
        excess = end - start - (length or 0) if end else 0
        return excess < 0, 0 if length is None else abs(excess), start < submit

    best, *others = sorted(product(starts, ends or (0,)), key=misfit)
    return *best, bool(others) and misfit(others[0])[0] == misfit(best)[0]
