"""Files that people type: YAML in, a validated value or a message with the line and key out."""

import difflib
from collections.abc import Sequence
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from gridtally_probe.errors import InputError

MAX_BYTES = 16 * 2**20
MAX_NODES = 1_000_000
MAX_DEPTH = 20
MAX_FAULTS_SHOWN = 20

Path = Sequence[str | int]


class Form(BaseModel):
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


class KeyFault(ValueError):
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
    if len(content) > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        _check_nesting(content, name)
        root = yaml.compose(content, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{name}:{line}: not valid YAML: {error.problem} {error.context or ''}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{name}: not UTF-8 text; save it as UTF-8") from error
    reader = _Reader(name)
    try:
        return form.model_validate((root and reader.plain(root, ())) or {})
    except ValidationError as error:
        faults = [f"{name}:{reader.line(path)}: {_dotted(path)}{cause}" for path, cause in _faults(error)]
        raise InputError("\n".join(faults[:MAX_FAULTS_SHOWN])) from error


def describe(error: ValidationError) -> str:
    return "; ".join(f"{_dotted(path)}{cause}" for path, cause in _faults(error))


def _faults(error: ValidationError) -> list[tuple[Path, str]]:
    faults: list[tuple[Path, str]] = []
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


def _dotted(path: Path) -> str:
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return f"{text.removeprefix('.')}: " if text else ""


def _check_nesting(content: bytes, name: str) -> None:
    """libyaml composes by recursion, so depth is checked on the flat stream of events first."""
    depth = 0
    for event in yaml.parse(content, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise InputError(f"{name}: nested more than {MAX_DEPTH} deep")


class _Reader:
    """Leaves every scalar as text for the form to read: to YAML, `no` is false and `0123` is 83."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lines: dict[Path, int] = {}

    def line(self, path: Path) -> int:
        return self._lines.get(tuple(path)) or (self.line(path[:-1]) if path else 1)

    def plain(self, node: yaml.Node, path: Path) -> Any:
        self._lines.setdefault(path, node.start_mark.line + 1)
        if len(self._lines) > MAX_NODES or len(path) > MAX_DEPTH:
            raise InputError(
                f"{self._name}: its aliases expand past {MAX_NODES:,} values or {MAX_DEPTH} levels"
            )
        if isinstance(node, yaml.SequenceNode):
            return [self.plain(item, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        return None if node.tag.endswith(":null") else node.value

    def _mapping(self, node: yaml.MappingNode, path: Path) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            place = f"{self._name}:{key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{place}: a key must be a plain name")
            if key.value in own:
                raise InputError(f"{place}: {_dotted((*path, key.value))}this key appears twice")
            self._lines[(*path, key.value)] = key.start_mark.line + 1
            item = self.plain(value, (*path, key.value))
            if key.tag.endswith(":merge") and isinstance(item, dict):
                inherited |= item
            else:
                own[key.value] = item
        return inherited | own
