"""Speeds up parsing by compiling one pattern for each common order of attributes.

HTCondor writes attributes in the order of a hash table, so jobs with the same attributes tend to have them in
the same order. An order's pattern checks every line, and so gives the same result as a search.
"""

import re
import sys
from collections.abc import Callable, Sequence

from gridtally_probe.htcondor.classad import ABSENT, Ad, AttributeIndex, attribute_pattern

ADS_BEFORE_COMPILING = 128
"""An order must be seen this often, because compiling its pattern costs as much as reading dozens of ads."""
MAX_LINES = 512
MAX_KEYS = 64
MAX_PATTERNS_PER_KEY = 6
MAX_COUNTED_ORDERS = 4096

_NO_VALUE = "(x)?+"
"""This last group never matches, so that every list of values ends with `ABSENT`."""
_NAME = re.compile(r"\n(\w{1,100}) *=", re.ASCII)


_OrderPattern = tuple[Callable[[str], re.Match[str] | None], AttributeIndex]


class AdParser:
    def __init__(self, names: Sequence[str]) -> None:
        self._wanted = {name.lower() for name in names}
        self._wanted_prefixes = {name[:length] for name in self._wanted for length in range(1, len(name) + 1)}
        self._search_pattern = attribute_pattern(*names)
        self._patterns: dict[tuple[int, str], list[_OrderPattern]] = {}
        self._order_counts: dict[int, int] = {}

    def parse(self, text: str, line_count: int) -> Ad:
        """Parses an ad. `line_count` only helps to choose the patterns to try."""
        key = line_count, text[:5]
        for fullmatch, index in self._patterns.get(key, ()):
            if match := fullmatch(text):
                return Ad(text, self._search_pattern, index, match.groups(ABSENT))
        ad = Ad(text, self._search_pattern)
        if (
            not ad.repeat_count
            and self._is_common(hash((key, *ad.names)))
            and (order_pattern := self._compile_order(text))
        ):
            if key not in self._patterns and len(self._patterns) >= MAX_KEYS:
                del self._patterns[next(iter(self._patterns))]
            self._patterns[key] = [order_pattern, *self._patterns.get(key, ())][:MAX_PATTERNS_PER_KEY]
        return ad

    def _is_common(self, signature: int) -> bool:
        if len(self._order_counts) >= MAX_COUNTED_ORDERS:
            self._order_counts.clear()
        count = self._order_counts[signature] = self._order_counts.get(signature, 0) + 1
        return count % ADS_BEFORE_COMPILING == 0

    def _compile_order(self, text: str) -> _OrderPattern | None:
        """Compiles the pattern for an ad's order, unless the ad is too long or has an unusual line."""
        names = _NAME.findall(text)
        if len(names) != text.count("\n") or len(names) > MAX_LINES:
            return None
        pattern = re.compile("".join(map(self._line_pattern, names)) + _NO_VALUE, re.ASCII)
        if not pattern.fullmatch(text):
            return None
        wanted = (sys.intern(name) for name in map(str.lower, names) if name in self._wanted)
        return (
            pattern.fullmatch,
            AttributeIndex({name: position for position, name in enumerate(wanted)}, {}),
        )

    def _line_pattern(self, name: str) -> str:
        """Returns the pattern of one line. An unwanted name is matched by its shortest distinct prefix."""
        if name.lower() in self._wanted:
            return f"\n{name} = ([^ \n].*+)"
        for length in range(1, len(name) + 1):
            if name[:length].lower() not in self._wanted_prefixes:
                return f"\n{name[:length]}.*+"
        return f"\n{name} .*+"
