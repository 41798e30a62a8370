"""Reads YAML files within limits of size and nesting, and knows the line of every key."""

from typing import Any

import yaml

from gridtally_probe.errors import InputError, KeyPath, key_prefix

MAX_VALUES = 1_000_000
MAX_DEPTH = 20


class YamlFile:
    """Parses a file. `data` holds its dicts, lists and scalars, or None if the file is empty.

    Scalars stay text for the caller to read, because to YAML `no` is false and `0123` is 83.
    With `typed`, they get YAML's own types.
    """

    def __init__(self, content: bytes, name: str, max_bytes: int, *, typed: bool = False) -> None:
        self._name, self._typed = name, typed
        self._lines: dict[KeyPath, int] = {}
        self._values = 0
        if len(content) > max_bytes:
            limit = f"{max_bytes >> 20} MiB" if max_bytes >> 20 else f"{max_bytes >> 10} KiB"
            raise InputError(f"{name}: larger than the limit of {limit}")
        try:
            self._check_nesting(content)
            root = yaml.compose(content, yaml.CSafeLoader)
            self.data: Any = root and self._value(root, ())
        except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may hold a secret.
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = f"{error.problem} {error.context or ''}".strip()
            raise InputError(f"{name}:{line}: not valid YAML: {cause}") from error
        except yaml.YAMLError as error:
            raise InputError(f"{name}: not UTF-8 text; save it as UTF-8") from error

    def place(self, path: KeyPath) -> str:
        """Returns FILE:LINE of a key, or of the nearest key above it that the file has."""
        while path and path not in self._lines:
            path = path[:-1]
        return f"{self._name}:{self._lines.get(path, 1)}"

    def message(self, path: KeyPath, cause: str) -> str:
        return f"{self.place(path)}: {key_prefix(path)}{cause}"

    def _check_nesting(self, content: bytes) -> None:
        """libyaml composes by recursion, so depth is checked on the flat stream of events first."""
        depth = 0
        for event in yaml.parse(content, yaml.CSafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise InputError(f"{self._name}: nested more than {MAX_DEPTH} deep")

    def _value(self, node: yaml.Node, path: KeyPath) -> Any:
        self._lines.setdefault(path, node.start_mark.line + 1)
        self._values += 1
        if self._values > MAX_VALUES or len(path) > MAX_DEPTH:
            raise InputError(
                f"{self._name}: its aliases expand past {MAX_VALUES:,} values or {MAX_DEPTH} levels"
            )
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        if not self._typed:
            return None if node.tag.endswith(":null") else node.value
        try:
            return yaml.constructor.SafeConstructor().construct_document(node)
        except (ValueError, LookupError, AttributeError) as error:  # Such as the date 2026-13-01.
            kind = node.tag.rpartition(":")[2]
            raise InputError(self.message(path, f"not a valid {kind}; put text in quotes")) from error

    def _mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        explicit: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{self._name}:{key.start_mark.line + 1}: a key must be a plain name")
            key_path = (*path, key.value)
            self._lines[key_path] = key.start_mark.line + 1
            if key.value in explicit:
                raise InputError(self.message(key_path, "this key appears twice"))
            item = self._value(value, key_path)
            parents = item if isinstance(item, list) else [item]
            if key.tag.endswith(":merge") and all(isinstance(parent, dict) for parent in parents):
                for parent in reversed(parents):  # In `<<: [*a, *b]`, the first one wins.
                    inherited |= parent
            else:
                explicit[key.value] = item
        return inherited | explicit
