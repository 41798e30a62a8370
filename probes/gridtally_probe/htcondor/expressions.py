"""Evaluates the ClassAd expressions in resource requests, within limits of size and time.

It knows arithmetic, comparisons, conditions and the functions that sites use in Request* attributes. Anything
else is undefined, as is a reference to a machine's attribute.
"""

import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

Value = bool | int | float | str | list[Any] | None
"""None stands for both `undefined` and `error`."""
Tree = tuple[Any, ...]

MAX_LENGTH = 4096
MAX_DEPTH = 64
MAX_STEPS = 2000
MAX_NUMBER = 2**63

_TOKEN = re.compile(
    r"""(?P<number>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) | (?P<string>"(?:\\"|[^"])*")
      | (?P<name>[a-z_][\w.]*) | (?P<sign>=\?=|=!=|[=!<>]=|&&|\|\||\?:|\S)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_LEVELS = ("||", "&&", "== != =?= =!= is isnt", "< <= > >=", "+ -", "* / %", "?:")
_BINDING = {sign: level for level, signs in enumerate(_LEVELS, 1) for sign in signs.split()}
_CONSTANTS = {"true": True, "false": False, "undefined": None, "error": None}


def _divide(left: float, right: float) -> float:
    return int(left / right) if isinstance(left, int) and isinstance(right, int) else left / right


def _quantize(value: float, steps: float | list[float]) -> float:
    steps = steps if isinstance(steps, list) else [steps]
    return next((step for step in steps if step >= value), math.ceil(value / steps[-1]) * steps[-1])


_COMPARISONS: dict[str, Callable[..., Value]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[..., Value]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left - right * int(left / right),
    "!": operator.not_,
    "pow": math.pow,
}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "int": lambda value: int(float(value)),
    "real": float,
    "floor": math.floor,
    "ceiling": math.ceil,
    "round": round,
    "min": min,
    "max": max,
    "quantize": _quantize,
}


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = [(match.lastgroup, match[0]) for match in _TOKEN.finditer(text)][::-1]

    def take(self, sign: str) -> bool:
        is_next = bool(self.tokens) and self.tokens[-1][1] == sign
        if is_next:
            self.tokens.pop()
        return is_next

    def expect(self, sign: str) -> None:
        if not self.take(sign):
            raise ValueError(sign)

    def condition(self, depth: int) -> Tree:
        tree = self.binary(1, depth)
        if not self.take("?"):
            return tree
        then = self.condition(depth + 1)
        self.expect(":")
        return ("ifthenelse", tree, then, self.condition(depth + 1))

    def binary(self, level: int, depth: int) -> Tree:
        tree = self.operand(depth)
        while self.tokens and _BINDING.get(sign := self.tokens[-1][1].lower(), 0) >= level:
            self.tokens.pop()
            tree = (sign, tree, self.binary(_BINDING[sign] + 1, depth + 1))
        return tree

    def items(self, closing_bracket: str, depth: int) -> list[Tree]:
        items: list[Tree] = []
        while not self.take(closing_bracket):
            if items:
                self.expect(",")
            items.append(self.condition(depth + 1))
        return items

    def operand(self, depth: int) -> Tree:
        if depth > MAX_DEPTH or not self.tokens:
            raise ValueError("too deep, or cut off")
        kind, token = self.tokens.pop()
        if kind == "number":
            return ("#value", int(token) if token.isdigit() else float(token))
        if kind == "string":
            return ("#value", token[1:-1].replace('\\"', '"'))
        if kind == "name":
            name = token.lower()
            if self.take("("):
                return (name, *self.items(")", depth))
            return ("#value", _CONSTANTS[name]) if name in _CONSTANTS else ("#name", name.removeprefix("my."))
        if token == "(":
            tree = self.condition(depth + 1)
            self.expect(")")
            return tree
        if token == "{":
            return ("#list", *self.items("}", depth))
        if token in ("+", "-"):
            return (token, ("#value", 0), self.operand(depth + 1))
        if token == "!":
            return (token, self.operand(depth + 1))
        raise ValueError(token)


@lru_cache(maxsize=128)
def _parse(text: str) -> Tree:
    parser = _Parser(text)
    tree = parser.condition(0)
    if parser.tokens:
        raise ValueError("text after the expression")
    return tree


def evaluate(text: str, lookup: Callable[[str], str | None]) -> Value:
    """Evaluates an expression. `lookup` returns the text of another attribute, given its lower-case name."""
    steps = 0

    def evaluate_text(text: str | None, depth: int) -> Value:
        try:
            return evaluate_tree(_parse(text), depth) if text and len(text) <= MAX_LENGTH else None
        except (ValueError, TypeError, ArithmeticError, IndexError):
            return None

    def evaluate_tree(tree: Tree, depth: int) -> Value:
        nonlocal steps
        steps += 1
        if steps > MAX_STEPS or depth > MAX_DEPTH:
            raise RecursionError
        kind, *parts = tree
        if kind == "#value":
            value: Value = parts[0]
        elif kind == "#name":
            value = evaluate_text(lookup(parts[0]), depth + 1)
        elif kind == "ifthenelse":
            test = evaluate_tree(parts[0], depth + 1)
            value = None if test is None else evaluate_tree(parts[1 if test else 2], depth + 1)
        else:
            value = _apply(kind, [evaluate_tree(part, depth + 1) for part in parts])
        return None if isinstance(value, int | float) and not abs(value) < MAX_NUMBER else value

    try:
        return evaluate_text(text, 0)
    except RecursionError:
        return None


def _apply(kind: str, values: list[Value]) -> Value:
    if kind == "#list":
        return values
    if kind == "isundefined":
        return values[0] is None
    if kind == "?:":
        return values[1] if values[0] is None else values[0]
    if kind in ("=?=", "is", "=!=", "isnt"):
        same = type(values[0]) is type(values[1]) and values[0] == values[1]
        return same == (kind in ("=?=", "is"))
    if kind in ("&&", "||"):
        decisive = kind == "||"
        if any(value is not None and bool(value) == decisive for value in values):
            return decisive
        return None if None in values else not decisive
    if None in values:
        return None
    if kind in _COMPARISONS:
        return _COMPARISONS[kind](*(value.lower() if isinstance(value, str) else value for value in values))
    if kind in _ARITHMETIC and all(isinstance(value, int | float) for value in values):
        return _ARITHMETIC[kind](*values)
    return _FUNCTIONS[kind](*values) if kind in _FUNCTIONS else None
