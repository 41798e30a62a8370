"""Reads an ad in one match, once the order of its attributes is known.

HTCondor writes attributes in the order of a hash table, so jobs with the same attributes tend to have
the same layout. A layout's pattern checks every line, and so gives just what a search would.
"""

import re
import sys
from collections.abc import Callable, Sequence

from gridtally_probe.htcondor.classad import ABSENT, Ad, AttributeIndex, attribute_pattern

ADS_BEFORE_COMPILING = 128
"""Before a layout gets a pattern, which costs as much to compile as dozens of ads do to read."""
MAX_LINES = 512
MAX_KEYS = 64
MAX_PATTERNS_PER_KEY = 6
MAX_COUNTED_ORDERS = 4096

_NO_VALUE = "(x)?+"
"""A last group that never matches, as the line before it leaves nothing."""
_NAME = re.compile(r"\n(\w{1,100}) *=", re.ASCII)


_OrderPattern = tuple[Callable[[str], re.Match[str] | None], AttributeIndex]


class AdParser:
    def __init__(self, names: Sequence[str]) -> None:
        self._wanted = {name.lower() for name in names}
        self._stems = {name[:length] for name in self._wanted for length in range(1, len(name) + 1)}
        self._pick = attribute_pattern(*names)
        self._known: dict[tuple[int, str], list[_OrderPattern]] = {}
        self._sightings: dict[int, int] = {}

    def ad(self, text: str, lines: int) -> Ad:
        """`lines` only says which layouts to try."""
        key = lines, text[:5]
        for match, index in self._known.get(key, ()):
            if found := match(text):
                return Ad(text, self._pick, index, found.groups(ABSENT))
        ad = Ad(text, self._pick)
        if not ad.repeats and self._is_common(hash((key, *ad.names))) and (layout := self._layout(text)):
            if key not in self._known and len(self._known) >= MAX_KEYS:
                del self._known[next(iter(self._known))]
            self._known[key] = [layout, *self._known.get(key, ())][:MAX_PATTERNS_PER_KEY]
        return ad

    def _is_common(self, signature: int) -> bool:
        if len(self._sightings) >= MAX_COUNTED_ORDERS:
            self._sightings.clear()
        seen = self._sightings[signature] = self._sightings.get(signature, 0) + 1
        return seen % ADS_BEFORE_COMPILING == 0

    def _layout(self, text: str) -> _OrderPattern | None:
        """None for a long ad, or one with a line that is not as HTCondor writes it."""
        names = _NAME.findall(text)
        if len(names) != text.count("\n") or len(names) > MAX_LINES:
            return None
        pattern = re.compile("".join(map(self._line, names)) + _NO_VALUE, re.ASCII)
        if not pattern.fullmatch(text):
            return None
        wanted = (sys.intern(name) for name in map(str.lower, names) if name in self._wanted)
        return (pattern.fullmatch, AttributeIndex({name: place for place, name in enumerate(wanted)}, {}))

    def _line(self, name: str) -> str:
        """Of a name that is not wanted, as few letters as show that it is not."""
        if name.lower() in self._wanted:
            return f"\n{name} = ([^ \n].*+)"
        for length in range(1, len(name) + 1):
            if name[:length].lower() not in self._stems:
                return f"\n{name[:length]}.*+"
        return f"\n{name} .*+"
