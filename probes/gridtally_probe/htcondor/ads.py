"""One ClassAd in its long form: a `Name = value` line for each attribute."""

import re
from collections.abc import Iterable
from itertools import groupby

from gridtally_probe.htcondor.expressions import Value, evaluate

_ANY_LINE = re.compile(r"\n(\w+) *= *(.*)", re.ASCII)


class BadAdError(Exception):
    """The reason to set an ad aside."""


def _branches(names: list[str]) -> str:
    """Sorted names as a tree, so that a line that is not wanted fails within a letter or two."""
    choices = []
    for first, group in groupby(names, lambda name: name[:1]):
        rests = [name[1:] for name in group]
        if not first:
            choices.append("")
        elif len(rests) == 1:
            choices.append(f"[{first}{first.upper()}](?i:{rests[0]})")
        else:
            choices.append(f"[{first}{first.upper()}]{_branches(rests)}")
    return choices[0] if len(choices) == 1 else f"(?:{'|'.join(reversed(choices))})"


def picker(names: Iterable[str]) -> re.Pattern[str]:
    """Finds the lines of these attributes, in any letter case. Most of an ad is of no use to accounting."""
    return re.compile(rf"\n({_branches(sorted({name.lower() for name in names}))}) *= *(.*)", re.ASCII)


class Ad:
    """Attributes are asked for by lower-case name. `text` starts with a line break."""

    __slots__ = ("_all", "raw", "repeats", "text")

    def __init__(self, text: str, pick: re.Pattern[str] = _ANY_LINE) -> None:
        pairs = pick.findall(text)
        self.text = text
        self.raw: dict[str, str] = {name.lower(): value for name, value in pairs}
        self.repeats = len(pairs) - len(self.raw)
        self._all: dict[str, str] | None = None

    def _lookup(self, name: str) -> str | None:
        if name in self.raw:
            return self.raw[name]
        if self._all is None:
            self._all = Ad(self.text).raw
        return self._all.get(name)

    def value(self, name: str) -> Value:
        raw = self.raw.get(name)
        return None if raw is None else evaluate(raw, self._lookup)

    def number(self, name: str) -> float | None:
        """None when absent, or not a number."""
        raw = self.raw.get(name)
        if raw is None:
            return None
        if raw.isdecimal() and len(raw) < 19:
            return int(raw)
        value = evaluate(raw, self._lookup)
        return value if isinstance(value, int | float) else None

    def seconds(self, name: str) -> int:
        """A date or a duration; 0 when absent or undefined. A charge rests on it, so damage is an error."""
        raw = self.raw.get(name)
        if raw is None:
            return 0
        try:
            return round(float(raw))
        except (ValueError, OverflowError):
            value = self.number(name)
            if value is None and raw.strip().lower() != "undefined":
                raise BadAdError(f"{name} is not a number: {raw[:80]}") from None
            return round(value or 0)

    def string(self, name: str) -> str:
        """Any plain value as text; empty when absent or undefined."""
        raw = self.raw.get(name)
        if raw is None:
            return ""
        if raw[:1] == '"' == raw[-1:] and raw.count('"') - raw.count('\\"', 0, -1) == 2:
            return raw[1:-1].replace('\\"', '"')
        value = evaluate(raw, self._lookup)
        if isinstance(value, bool):
            return "true" if value else "false"
        return "" if value is None or isinstance(value, list) else str(value)
