"""One ClassAd in its long form: a `Name = value` line for each attribute."""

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
"""No value holds a line break. This one follows the last value of an ad."""
_SMALL_NUMBERS = {f"{number}{tail}": number for number in range(256) for tail in ("", ".0")}
"""Most values are codes and counts, and a look-up is quicker than `int`."""


class BadAdError(Exception):
    """The reason to set an ad aside."""


def ascii_lower(text: str) -> str:
    """Bytes change case in ASCII only, so each character keeps its position."""
    return text.lower() if text.isascii() else text.encode().lower().decode()


def quote_string(text: str) -> str:
    """A string as the long form writes it."""
    return '"' + text.replace("\n", "\\n").replace('"', '\\"') + '"'


class AttributeIndex(Struct):
    """Where the attributes are among an ad's values. Ads of one layout share it."""

    places: dict[str, int]
    getters: dict[tuple[str, ...], Callable[[Sequence[str]], tuple[str, ...]]]


class Ad:
    """Attributes are asked for by lower-case name. `text` starts with a line break."""

    __slots__ = (
        "_all",
        "_getters",
        "_lower",
        "_values",
        "columns",
        "names",
        "references",
        "repeats",
        "searched",
        "text",
    )

    def __init__(
        self,
        text: str,
        pick: re.Pattern[str] = _ANY_LINE,
        index: AttributeIndex | None = None,
        values: Sequence[str] = (),
    ) -> None:
        """`index` and `values` spare the search, for an ad in which no attribute repeats."""
        self.text = text
        self.columns: frozenset[str] | None = None
        """The attributes that were exported, if not all were."""
        self.searched = index is None
        self.repeats = 0
        self.references = 0
        """How often an expression has referred to another attribute."""
        self._all: dict[str, str] | None = None
        self._lower = ""
        if index is None:
            index, values = self._search(pick)
        self.names = index.places
        self._getters = index.getters
        self._values = values

    def _search(self, pick: re.Pattern[str]) -> tuple[AttributeIndex, list[str]]:
        parts = pick.split(self.text)  # Other lines, a name, its value, and so on.
        places = dict(zip(map(str.lower, parts[1::3]), range(2, len(parts), 3)))  # noqa: B905 (a keyword slows zip)
        self.repeats = len(parts) // 3 - len(places)
        if self.repeats:
            # Of strings that differ in case alone, the last that is spaced as HTCondor writes it holds.
            self._lower = ascii_lower(self.text)
            for name, place in places.items():
                value = parts[place]
                if (
                    '"' in value
                    and (at := self._lower.rfind(line := f"\n{name} = {ascii_lower(value)}")) >= 0
                ):
                    parts[place] = self.text[at + len(line) - len(value) : at + len(line)]
        parts[-1] = ABSENT
        return AttributeIndex(places, {}), parts

    def written(self, name: str, default: str = "") -> str:
        return self._values[self.names[name]] if name in self.names else default

    def all_written(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Two or more values as they are written, or `ABSENT`."""
        if (getter := self._getters.get(names)) is None:
            getter = self._getters[names] = itemgetter(*map(self.names.get, names, repeat(-1)))
        return getter(self._values)

    def _any(self, name: str) -> str | None:
        if self._all is None:
            self._all = {name.lower(): value for name, value in _ANY_LINE.findall(self.text)}
        return self._all.get(name)

    def _lookup(self, name: str) -> str | None:
        self.references += 1
        self._lower = self._lower or ascii_lower(self.text)
        if (at := self._lower.rfind(f"\n{name} = ")) < 0:
            return self._any(name) if name in self._lower else None
        end = self.text.find("\n", at + 1)
        return self.text[at + len(name) + 4 : None if end < 0 else end]

    def number(self, name: str) -> float | None:
        """None when absent, or not a number."""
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
        """A date or a duration; 0 when absent or undefined. A charge rests on it, so damage is an error."""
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
        """Any plain value as text; empty when absent or undefined."""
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
"""Each of these doubles the size of the pattern."""


@lru_cache(maxsize=16)
def attribute_pattern(*names: str) -> re.Pattern[str]:
    """Matches a line break, one of these names in any letter case, and its value."""
    tree = _prefix_tree(sorted({name.lower() for name in names}), _CASE_SPLIT_DEPTH)
    return re.compile(rf"\n({tree}) *+= *+(.*+)", re.ASCII)


def _prefix_tree(names: list[str], split_forks: int) -> str:
    """Sorted names as a tree, so that a line that is not wanted fails within a letter or two.

    `re` passes over a branch quickest if it starts with a literal, so at the first forks each case of
    a letter has its own. A pattern that simply ignores case is half as fast.
    """
    stem = commonprefix(names)  # noqa: RUF071 (these are no paths)
    branches = []
    for letter, group in groupby((name[len(stem) :] for name in names if name != stem), lambda rest: rest[0]):
        tree = _prefix_tree([rest[1:] for rest in group], split_forks - 1)
        cases = sorted({letter, letter.upper()})
        branches += [case + tree for case in cases] if split_forks > 0 else [f"[{''.join(cases)}]{tree}"]
    # Names start with a capital.
    fork = "|".join(sorted(branches) + [""] * (stem in names))
    return (stem and f"(?i:{stem})") + (fork and f"(?:{fork})")
