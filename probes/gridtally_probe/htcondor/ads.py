"""One ClassAd in its long form: a `Name = value` line for each attribute."""

import re

from gridtally_probe.htcondor.expressions import evaluate

_ANY_LINE = re.compile(r"\n(\w+) *= *(.*)", re.ASCII)
_SMALL = {f"{number}{tail}": number for number in range(256) for tail in ("", ".0")}
"""Most values are codes and counts, and a look-up is quicker than `int`."""


class BadAdError(Exception):
    """The reason to set an ad aside."""


def folded(text: str) -> str:
    """Bytes change case in ASCII only, so each character keeps its position."""
    return text.lower() if text.isascii() else text.encode().lower().decode()


class Ad:
    """Attributes are asked for by lower-case name. `text` starts with a line break."""

    __slots__ = ("_all", "_lower", "raw", "references", "repeats", "text")

    def __init__(
        self, text: str, pick: re.Pattern[str] = _ANY_LINE, raw: dict[str, str] | None = None
    ) -> None:
        """`raw` spares the search, for an ad in which no attribute repeats."""
        self.text = text
        self.repeats = 0
        if raw is None:
            pairs = pick.findall(text)
            raw = {name.lower(): value for name, value in pairs}
            self.repeats = len(pairs) - len(raw)
        self.raw = raw
        """The values as they are written."""
        self.references = 0
        """How often an expression has referred to another attribute."""
        self._all: dict[str, str] | None = None
        self._lower = ""
        if self.repeats:
            self._settle_spelling()

    def _settle_spelling(self) -> None:
        """Of strings that differ in case alone, the last that is spaced as HTCondor writes it holds."""
        self._lower = folded(self.text)
        for name, value in self.raw.items():
            if '"' in value and (at := self._lower.rfind(line := f"\n{name} = {folded(value)}")) >= 0:
                end = at + len(line)
                self.raw[name] = self.text[end - len(value) : end]

    def _any(self, name: str) -> str | None:
        if self._all is None:
            self._all = {name.lower(): value for name, value in _ANY_LINE.findall(self.text)}
        return self._all.get(name)

    def _lookup(self, name: str) -> str | None:
        self.references += 1
        self._lower = self._lower or folded(self.text)
        if (at := self._lower.rfind(f"\n{name} = ")) < 0:
            return self._any(name) if name in self._lower else None
        end = self.text.find("\n", at + 1)
        return self.text[at + len(name) + 4 : None if end < 0 else end]

    def number(self, name: str) -> float | None:
        """None when absent, or not a number."""
        raw = self.raw.get(name)
        if raw is None:
            return None
        if raw in _SMALL:
            return _SMALL[raw]
        digits = raw.removesuffix(".0")
        if digits.isdecimal() and len(digits) < 19:
            return int(digits)
        value = evaluate(raw, self._lookup)
        return value if isinstance(value, int | float) else None

    def seconds(self, name: str) -> int:
        """A date or a duration; 0 when absent or undefined. A charge rests on it, so damage is an error."""
        raw = self.raw.get(name)
        if raw is None:
            return 0
        if raw in _SMALL:
            return _SMALL[raw]
        try:
            return int(raw.removesuffix(".0"))
        except ValueError:
            value = self.number(name)
            if value is None and raw.strip().lower() != "undefined":
                raise BadAdError(f"{name} is not a number: {folded(raw[:80])}") from None
            return round(value or 0)

    def string(self, name: str) -> str:
        """Any plain value as text; empty when absent or undefined."""
        raw = self.raw.get(name)
        if raw is None:
            return ""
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
