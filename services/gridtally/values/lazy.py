"""Packs a tree of frozen values into bytes, from which a reader unpacks only the parts that it touches.

The bytes are a MessagePack list of parts, the last of which is the root. Each record and each long
collection is a part, and is packed once however often it occurs. A long dict, list or tuple comes back as
a read-only Mapping or Sequence. Records are packed without their fields' names, so only the code that
packed them can unpack them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

from msgspec import Raw, msgpack
from pydantic import BaseModel

LONG = 16
"""A collection of at least so many items is unpacked item by item."""

_PLAIN = (str, int, float, bool, bytes, type(None))
_FROM_TEXT: dict[str, Callable[[str], object]] = {
    "Decimal": Decimal,
    "Fraction": Fraction,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, list, set, frozenset)}


def pack(root: object) -> bytes:
    """Takes plain values, collections, models, dataclasses and named tuples. Others raise TypeError."""
    parts: list[Any] = []
    places: dict[int, int] = {}

    def packed(value: Any) -> Any:
        kind: Any = type(value)
        if kind in _PLAIN:
            return value
        if kind in (Decimal, Fraction, date, datetime):
            return kind.__name__, str(value)
        if isinstance(value, type):
            return "class", _class_name(value)
        if id(value) in places:
            return "part", places[id(value)]
        if isinstance(value, dict):
            tag, content = "dict", [list(map(packed, value)), list(map(packed, value.values()))]
        elif kind in (tuple, list, set, frozenset):
            tag, content = kind.__name__, list(map(packed, value))
        else:
            tag, content = _class_name(kind), [packed(getattr(value, name)) for name in _field_names(kind)]
        if "." not in tag and len(value) < LONG:
            return tag, content
        places[id(value)] = len(parts)
        parts.append((tag, Raw(msgpack.encode(content))))
        return "part", places[id(value)]

    packed_root = packed(root)
    return msgpack.encode([*parts, packed_root])


def _class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    if issubclass(kind, BaseModel):
        return tuple(kind.model_fields)
    if is_dataclass(kind):
        return tuple(field.name for field in fields(kind))
    if hasattr(kind, "_fields"):
        return tuple(kind._fields)
    raise TypeError(f"a {kind.__name__} cannot be packed")


def unpack(content: bytes, class_named: Callable[[str], type]) -> Any:
    """Returns what `pack` was given. It makes records only of the classes that `class_named` hands out."""
    *parts, root = msgpack.decode(content, type=list[Raw])
    return _Parts(parts, class_named).unpacked(msgpack.decode(root))


class _Parts:
    def __init__(self, parts: list[Raw], class_named: Callable[[str], type]) -> None:
        self._parts, self._class_named = parts, class_named
        self._unpacked: dict[int, Any] = {}

    def unpacked(self, packed: Any) -> Any:
        if type(packed) is not list:
            return packed
        tag, content = packed
        if tag == "part":
            if content not in self._unpacked:
                self._unpacked[content] = self._part(content)
            return self._unpacked[content]
        if tag == "class":
            return self._class_named(content)
        if tag == "dict":
            keys, values = content
            return dict(zip(map(self.unpacked, keys), map(self.unpacked, values), strict=True))
        if tag in _FROM_TEXT:
            return _FROM_TEXT[tag](content)
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](map(self.unpacked, content))
        kind = self._class_named(tag)
        record = dict(zip(_field_names(kind), map(self.unpacked, content), strict=True))
        return kind.model_construct(**record) if issubclass(kind, BaseModel) else kind(**record)

    def _part(self, place: int) -> Any:
        tag, content = msgpack.decode(self._parts[place], type=tuple[str, Raw])
        if tag == "dict":
            return _LazyMapping(content, self.unpacked)
        if tag in ("list", "tuple"):
            return _LazySequence(content, self.unpacked)
        return self.unpacked([tag, msgpack.decode(content)])


class _LazyMapping(Mapping[Any, Any]):
    def __init__(self, content: Raw, unpacked: Callable[[Any], Any]) -> None:
        self._content, self._unpacked = content, unpacked

    @cached_property
    def _values(self) -> dict[Any, Raw]:
        keys, values = msgpack.decode(self._content, type=tuple[list[Any], list[Raw]])
        return dict(
            zip([self._unpacked(key) if type(key) is list else key for key in keys], values, strict=True)
        )

    def __getitem__(self, key: object) -> Any:
        return self._unpacked(msgpack.decode(self._values[key]))

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __or__(self, other: Mapping[Any, Any]) -> dict[Any, Any]:
        return {**self, **other}

    def __ror__(self, other: Mapping[Any, Any]) -> dict[Any, Any]:
        return {**other, **self}


class _LazySequence(Sequence[Any]):
    def __init__(self, content: Raw, unpacked: Callable[[Any], Any]) -> None:
        self._content, self._unpacked = content, unpacked

    @cached_property
    def _items(self) -> list[Raw]:
        return msgpack.decode(self._content, type=list[Raw])

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        return self._unpacked(msgpack.decode(self._items[index]))

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __hash__(self) -> int:
        return hash(tuple(self))
