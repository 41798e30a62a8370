"""Checks what people type against strict models, and says in plain words which key is wrong and why."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from gridtally_probe.errors import InputError, KeyPath, key_prefix

MAX_BYTES = 16 * 2**20
MAX_ERRORS_SHOWN = 20

ONE_LINE = r"^[^\x00-\x1f\x7f]+$"

Path = Sequence[str | int]
F = TypeVar("F", bound=BaseModel)

_CAUSES_WITHOUT_VALUE = {
    "value_error": "{error}",
    "extra_forbidden": "unknown key",
    "missing": "this key is required",
    "json_invalid": "not valid JSON",
}
_CAUSES = _CAUSES_WITHOUT_VALUE | {
    "greater_than": "should be more than {gt:,}",
    "greater_than_equal": "should be at least {ge:,}",
    "less_than": "should be less than {lt:,}",
    "less_than_equal": "should be at most {le:,}",
    "too_short": "should have at least {min_length:,} entries",
    "too_long": "should have at most {max_length:,} entries",
    "string_too_short": "should have at least {min_length:,} characters",
    "string_too_long": "should have at most {max_length:,} characters",
    "literal_error": "should be {expected}",
    "union_tag_invalid": "{tag!r} is of an unknown kind",
    "string": "should be one piece of text",
    "int": "should be a whole number",
    "bool": "should be true or false",
    "date": "should be a date, as YYYY-MM-DD",
    "datetime": "should be a time, as YYYY-MM-DD HH:MM",
    **dict.fromkeys(("decimal", "float", "finite"), "should be a number"),
    **dict.fromkeys(("tuple", "list", "set", "frozen"), "should be a list"),
    **dict.fromkeys(("dict", "model"), "should have keys with values, as `key: value`"),
}
"""These are looked up by pydantic's type of error, and then by its first word: `int` for `int_parsing`."""


class StrictModel(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_by_name=True,
        serialize_by_alias=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, value: Any) -> Any:
        """Takes a key with nothing under it, such as `grants:` or `alice:`, to mean the defaults."""
        if isinstance(value, dict):
            return {key: item for key, item in value.items() if item is not None}
        return {} if value is None else value


class InvalidKeyError(ValueError):
    """A validator raises this when it knows which key below its own model is wrong."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(cause)
        self.path = tuple(path)


def suggestion(name: str, known: Sequence[str]) -> str:
    import difflib

    by_lower = {known_name.lower(): known_name for known_name in known}
    close = difflib.get_close_matches(name.lower(), by_lower, n=1)
    return f"; did you mean {by_lower[close[0]]}?" if close else ""


def parse_yaml(model: type[F], content: bytes, name: str) -> F:
    from gridtally_probe.yaml_files import YamlFile  # Most commands read no YAML, and start sooner without.

    file = YamlFile(content, name, MAX_BYTES)
    try:
        return model.model_validate(file.data or {})
    except ValidationError as error:
        messages = [file.message(path, cause) for path, cause in key_errors(error)]
        raise InputError("\n".join(messages[:MAX_ERRORS_SHOWN])) from error


def describe_errors(error: ValidationError) -> str:
    return "; ".join(f"{key_prefix(path)}{cause}" for path, cause in key_errors(error))


def key_errors(error: ValidationError) -> list[tuple[KeyPath, str]]:
    """Returns the path of each wrong key, with the cause. pydantic's own messages are never passed on."""
    problems = error.errors()
    parents = {problem["loc"][:depth] for problem in problems for depth in range(len(problem["loc"]))}
    return [
        (_key_path(problem), _cause(problem))
        for problem in problems
        # pydantic also calls a list too short when its only item is wrong.
        if problem["type"] != "too_short" or problem["loc"] not in parents
    ]


def _key_path(problem: ErrorDetails) -> KeyPath:
    below = getattr(problem.get("ctx", {}).get("error"), "path", ())
    return (*(part for part in problem["loc"] if part != "[key]"), *below)


def _cause(problem: ErrorDetails) -> str:
    kind, limits, value = problem["type"], problem.get("ctx", {}), problem["input"]
    if kind == "string_pattern_mismatch":
        cause = _pattern_in_words(limits["pattern"])
    elif limits.get("min_length") == 1:
        return "should not be empty"
    else:
        cause = _CAUSES.get(kind) or _CAUSES.get(kind.partition("_")[0], "this value cannot be used here")
        cause = cause.format_map(limits)
    shows_value = isinstance(value, str) and kind not in _CAUSES_WITHOUT_VALUE
    return f"{cause} (found {value[:60]!r})" if shows_value else cause


def _pattern_in_words(pattern: str) -> str:
    if pattern == ONE_LINE:
        return "should be one line, without tabs or control characters"
    shape = re.fullmatch(r"\^(?:\[([^]]+)\])?\[([^]]+)\]\{0,(\d+)\}\$", pattern)
    if not shape:
        return "has a character that is not allowed here"
    first, rest = (" ".join(re.findall(r"\w-\w|.", allowed or "")) for allowed in shape.group(1, 2))
    start = f" and start with one of `{first}`" if first else ""
    return f"should have at most {int(shape[3]) + bool(first)} characters out of `{rest}`{start}"
