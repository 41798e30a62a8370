"""Files that people type: YAML in, a validated value or a message with the line and key out."""

import difflib
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from gridtally_probe.errors import InputError, KeyPath, key_prefix

MAX_BYTES = 16 * 2**20
MAX_ERRORS_SHOWN = 20

Path = Sequence[str | int]


class StrictModel(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_by_name=True,
        serialize_by_alias=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, given: Any) -> Any:
        """`grants:` with nothing under it, or `alice:` with no details, means the defaults."""
        if isinstance(given, dict):
            return {key: value for key, value in given.items() if value is not None}
        return {} if given is None else given


class InvalidKeyError(ValueError):
    """Raised by a validator that knows which key, below its own model, is wrong."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(cause)
        self.path = tuple(path)


def suggestion(name: str, known: Sequence[str]) -> str:
    by_lower = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower(), by_lower, n=1)
    return f"; did you mean {by_lower[close[0]]}?" if close else ""


F = TypeVar("F", bound=BaseModel)


def parse_yaml(form: type[F], content: bytes, name: str) -> F:
    from gridtally_probe.yaml_files import YamlFile  # Most commands read no YAML, and start sooner without.

    file = YamlFile(content, name, MAX_BYTES)
    try:
        return form.model_validate(file.data or {})
    except ValidationError as error:
        faults = [file.message(path, cause) for path, cause in _faults(error)]
        raise InputError("\n".join(faults[:MAX_ERRORS_SHOWN])) from error


def describe_errors(error: ValidationError) -> str:
    return "; ".join(f"{key_prefix(path)}{cause}" for path, cause in _faults(error))


def _faults(error: ValidationError) -> list[tuple[KeyPath, str]]:
    faults: list[tuple[KeyPath, str]] = []
    for each in error.errors():
        raised = each.get("ctx", {}).get("error")
        cause = {"extra_forbidden": "unknown key", "missing": "this key is required"}.get(each["type"])
        if raised:
            cause = str(raised)
        elif not cause:
            found = f" (found {each['input'][:60]!r})" if isinstance(each["input"], str) else ""
            cause = each["msg"].replace("Input should", "should") + found
        path = [part for part in each["loc"] if part != "[key]"]
        faults.append(((*path, *getattr(raised, "path", ())), cause))
    return faults
