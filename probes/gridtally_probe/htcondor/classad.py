"""Reads the attributes of a ClassAd in the long form, which has a `Name = value` line for each attribute."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby, repeat
from operator import itemgetter
from os.path import commonprefix

from msgspec import Struct

from gridtally_probe.htcondor.expressions import evaluate

_ANY_LINE = re.compile(r"\n(\w+) *= *(.*)", re.ASCII)
ABSENT = "\n"
"""This text stands for a missing attribute, as no real value is a line break. It ends each list of values."""
_SMALL_NUMBERS = {f"{number}{tail}": number for number in range(256) for tail in ("", ".0")}
"""Most values are small codes and counts, and looking them up is quicker than calling `int`."""


class BadAdError(Exception):
    """An ad cannot be charged. The message becomes the reason of its reject."""


def ascii_lower(text: str) -> str:
    """Lowers the case of ASCII letters only, so that each character keeps its position."""
    return text.lower() if text.isascii() else text.encode().lower().decode()


def quote_string(text: str) -> str:
    """Quotes a string as `condor_history -long` prints it."""
    return '"' + text.replace("\n", "\\n").replace('"', '\\"') + '"'


class AttributeIndex(Struct):
    """Maps attribute names to positions in an ad's values. Ads with the same attribute order share one."""

    positions: dict[str, int]
    getters: dict[tuple[str, ...], Callable[[Sequence[str]], tuple[str, ...]]]


class Ad:
    """Holds one ClassAd. Attributes are looked up in lower case, and `text` starts with a line break."""

    __slots__ = (
        "_all_values",
        "_getters",
        "_lower_text",
        "_values",
        "exported",
        "names",
        "reference_count",
        "repeat_count",
        "searched",
        "text",
    )

    def __init__(
        self,
        text: str,
        pattern: re.Pattern[str] = _ANY_LINE,
        index: AttributeIndex | None = None,
        values: Sequence[str] = (),
    ) -> None:
        """`pattern` finds the wanted attributes. No search is needed if `index` and `values` are given."""
        self.text = text
        self.exported: frozenset[str] | None = None
        """If the export held only some attributes, these are their names."""
        self.searched = index is None
        self.repeat_count = 0
        self.reference_count = 0
        """This counts how often an evaluated expression has referred to another attribute."""
        self._all_values: dict[str, str] | None = None
        self._lower_text = ""
        if index is None:
            index, values = self._search(pattern)
        self.names = index.positions
        self._getters = index.getters
        self._values = values

    def _search(self, pattern: re.Pattern[str]) -> tuple[AttributeIndex, list[str]]:
        parts = pattern.split(self.text)  # The parts repeat: skipped text, a name, its value.
        positions = dict(zip(map(str.lower, parts[1::3]), range(2, len(parts), 3)))  # noqa: B905 (a keyword slows zip)
        self.repeat_count = len(parts) // 3 - len(positions)
        if self.repeat_count:
            # If repeated strings differ only in case, the last one with HTCondor's own spacing wins.
            self._lower_text = ascii_lower(self.text)
            for name, position in positions.items():
                value = parts[position]
                if (
                    '"' in value
                    and (offset := self._lower_text.rfind(line := f"\n{name} = {ascii_lower(value)}")) >= 0
                ):
                    parts[position] = self.text[offset + len(line) - len(value) : offset + len(line)]
        parts[-1] = ABSENT
        return AttributeIndex(positions, {}), parts

    def raw_value(self, name: str, default: str = "") -> str:
        return self._values[self.names[name]] if name in self.names else default

    def raw_values(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Returns the unparsed texts of two or more attributes, with `ABSENT` for a missing one."""
        if (getter := self._getters.get(names)) is None:
            getter = self._getters[names] = itemgetter(*map(self.names.get, names, repeat(-1)))
        return getter(self._values)

    def _search_all_lines(self, name: str) -> str | None:
        if self._all_values is None:
            self._all_values = {name.lower(): value for name, value in _ANY_LINE.findall(self.text)}
        return self._all_values.get(name)

    def _lookup(self, name: str) -> str | None:
        self.reference_count += 1
        self._lower_text = self._lower_text or ascii_lower(self.text)
        if (offset := self._lower_text.rfind(f"\n{name} = ")) < 0:
            return self._search_all_lines(name) if name in self._lower_text else None
        end = self.text.find("\n", offset + 1)
        return self.text[offset + len(name) + 4 : None if end < 0 else end]

    def number(self, name: str) -> float | None:
        """Returns an attribute's value, or None if it is missing or not a number."""
        if name not in self.names:
            return None
        raw = self._values[self.names[name]]
        if raw in _SMALL_NUMBERS:
            return _SMALL_NUMBERS[raw]
        digits = raw.removesuffix(".0")
        if digits.isdecimal() and len(digits) < 19:
            return int(digits)
        value = evaluate(raw, self._lookup)
        return value if isinstance(value, int | float) else None

    def seconds(self, name: str) -> int:
        """Returns a date or duration, or 0 if it is missing or undefined. Other values raise BadAdError."""
        if name not in self.names:
            return 0
        raw = self._values[self.names[name]]
        if raw in _SMALL_NUMBERS:
            return _SMALL_NUMBERS[raw]
        try:
            return int(raw.removesuffix(".0"))
        except ValueError:
            value = self.number(name)
            if value is None and raw.strip().lower() != "undefined":
                raise BadAdError(f"{name} is not a number: {ascii_lower(raw[:80])}") from None
            return round(value or 0)

    def string(self, name: str) -> str:
        """Returns an attribute's value as text, which is empty if it is missing or undefined."""
        if name not in self.names:
            return ""
        raw = self._values[self.names[name]]
        match raw.split('"', 2):
            case "", plain, "":
                return plain
        if raw in ("true", "false"):
            return raw
        if raw[:1] == '"' == raw[-1:] and raw.count('"') - raw.count('\\"', 0, -1) == 2:
            return raw[1:-1].replace('\\"', '"')
        value = evaluate(raw, self._lookup)
        if isinstance(value, bool):
            return "true" if value else "false"
        return "" if value is None or isinstance(value, list) else str(value)


_CASE_SPLIT_DEPTH = 3
"""This many levels of the tree get a branch for each letter case. Each level doubles the pattern's size."""


@lru_cache(maxsize=16)
def attribute_pattern(*names: str) -> re.Pattern[str]:
    """Compiles a pattern that matches a line break, one of these names in any letter case, and its value."""
    tree = _prefix_tree(sorted({name.lower() for name in names}), _CASE_SPLIT_DEPTH)
    return re.compile(rf"\n({tree}) *+= *+(.*+)", re.ASCII)


def _prefix_tree(names: list[str], case_split_depth: int) -> str:
    """Writes sorted names as a prefix tree, so that an unwanted line fails within a letter or two.

    `re` skips a branch quickest if it starts with a literal, so near the root each case of a letter has its
    own branch. A pattern that simply ignores case is half as fast.
    """
    stem = commonprefix(names)  # noqa: RUF071 (these are no paths)
    branches = []
    for letter, group in groupby((name[len(stem) :] for name in names if name != stem), lambda rest: rest[0]):
        tree = _prefix_tree([rest[1:] for rest in group], case_split_depth - 1)
        cases = sorted({letter, letter.upper()})
        branches += [case + tree for case in cases] if case_split_depth > 0 else [f"[{''.join(cases)}]{tree}"]
    # Sorting puts capitals first, and most names start with one.
    fork = "|".join(sorted(branches) + [""] * (stem in names))
    return (stem and f"(?i:{stem})") + (fork and f"(?:{fork})")
