"""One ClassAd in its long form: a `Name = value` line for each attribute."""

import re
from collections.abc import Iterable
from itertools import groupby

from gridtally_probe.htcondor.expressions import evaluate

_ANY_LINE = re.compile(r"\n(\w+) *= *(.*)", re.ASCII)


class BadAdError(Exception):
    """The reason to set an ad aside."""


def _branches(names: list[str]) -> str:
    """Sorted names as a tree, so that a line that is not wanted fails within a letter or two."""
    choices = [
        first and first + _branches([name[1:] for name in group])
        for first, group in groupby(names, lambda name: name[:1])
    ]
    return choices[0] if len(choices) == 1 else f"(?:{'|'.join(reversed(choices))})"


def picker(names: Iterable[str]) -> re.Pattern[str]:
    """Finds the lines of these attributes in lower-case text. Most of an ad is of no use to accounting."""
    return re.compile(rf"\n({_branches(sorted({name.lower() for name in names}))}) *+= *+(.*)")


class Ad:
    """Attributes are asked for by lower-case name. `text` starts with a line break.

    Names have no fixed case, and a pattern that ignores case is half as fast. So the search runs over
    lower-case text, which `raw` keeps: only strings need their own spelling back.
    """

    __slots__ = ("_all", "_lower", "raw", "references", "repeats", "text")

    def __init__(self, text: str, pick: re.Pattern[str] = _ANY_LINE) -> None:
        self.text = text
        # Bytes change case in ASCII only, so each character keeps its position.
        self._lower = text.lower() if text.isascii() else text.encode().lower().decode()
        pairs = pick.findall(self._lower)
        self.raw: dict[str, str] = dict(pairs)
        self.repeats = len(pairs) - len(self.raw)
        self.references = 0
        """How often an expression has referred to another attribute."""
        self._all: dict[str, str] | None = None

    def spelt(self, name: str) -> str | None:
        """The value as it is written."""
        raw = self.raw.get(name)
        if raw is None or '"' not in raw:
            return raw
        line = f"\n{name} = {raw}"
        if (at := self._lower.rfind(line)) < 0:
            return self._any(name)
        end = at + len(line)
        return self.text[end - len(raw) : end]

    def _any(self, name: str) -> str | None:
        if self._all is None:
            self._all = {name.lower(): value for name, value in _ANY_LINE.findall(self.text)}
        return self._all.get(name)

    def _lookup(self, name: str) -> str | None:
        self.references += 1
        if (at := self._lower.rfind(f"\n{name} = ")) < 0:
            return self._any(name) if name in self._lower else None
        end = self.text.find("\n", at + 1)
        return self.text[at + len(name) + 4 : None if end < 0 else end]

    def number(self, name: str) -> float | None:
        """None when absent, or not a number."""
        raw = self.raw.get(name)
        if raw is None:
            return None
        digits = raw.removesuffix(".0")
        if digits.isdecimal() and len(digits) < 19:
            return int(digits)
        value = evaluate(self.spelt(name) or "", self._lookup)
        return value if isinstance(value, int | float) else None

    def seconds(self, name: str) -> int:
        """A date or a duration; 0 when absent or undefined. A charge rests on it, so damage is an error."""
        raw = self.raw.get(name)
        if raw is None:
            return 0
        try:
            return int(raw.removesuffix(".0"))
        except ValueError:
            value = self.number(name)
            if value is None and raw.strip().lower() != "undefined":
                raise BadAdError(f"{name} is not a number: {raw[:80]}") from None
            return round(value or 0)

    def string(self, name: str) -> str:
        """Any plain value as text; empty when absent or undefined."""
        raw = self.spelt(name)
        if raw is None:
            return ""
        if raw[:1] == '"' and raw.find('"', 1) == len(raw) - 1:
            return raw[1:-1]
        if raw in ("true", "false"):
            return raw
        if raw[:1] == '"' == raw[-1:] and raw.count('"') - raw.count('\\"', 0, -1) == 2:
            return raw[1:-1].replace('\\"', '"')
        value = evaluate(raw, self._lookup)
        if isinstance(value, bool):
            return "true" if value else "false"
        return "" if value is None or isinstance(value, list) else str(value)
