"""Says in plain words how two versions of a site file, a registry or a grant differ.

It reads their stored JSON, so a key that is added later needs nothing here.
"""

from collections.abc import Iterator
from typing import Any

MAX_LISTED = 20
_NAMING_KEYS = ("id", "name", "login", "names")
_ABSENT: tuple[object, ...] = (None, "", [], {}, "1970-01-01", "9999-12-31")
"""The two dates stand for no limit."""


def differences(old: Any, new: Any, subject: str = "") -> Iterator[str]:
    """Yields phrases such as `bo added to the members`. `subject` is the key that the values are under."""
    old, new = (None if value in _ABSENT else value for value in (old, new))
    if old == new:
        return
    if isinstance(old or new, dict):
        old, new = old or {}, new or {}
        for key in old | new:
            yield from differences(old.get(key), new.get(key), f"{subject} {_words(key)}".strip())
    elif isinstance(old or new, list):
        were, are = (dict.fromkeys(map(described, items or ())) for items in (old, new))
        if added := [item for item in are if item not in were]:
            yield f"{_listed(added)} added to the {subject}"
        if removed := [item for item in were if item not in are]:
            yield f"{_listed(removed)} removed from the {subject}"
    elif old is None or new is None:
        yield f"{subject} set to {new}" if old is None else f"{subject} is no longer {old}"
    else:
        yield f"{subject} changed from {old} to {new}"


def by_name(items: Any) -> dict[str, Any] | None:
    """Returns a mapping as it is, and a list under its items' names if these tell them apart."""
    if not isinstance(items, list):
        return items or {} if isinstance(items or {}, dict) else None
    for key in _NAMING_KEYS:
        named = {item[key]: item for item in items if isinstance(item, dict) and key in item}
        if len(named) == len(items):
            return named
    return None


def item_differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields the name of each item that differs, such as a project or a rule, with a phrase."""
    for name in old | new:
        if name not in new:
            yield name, "removed"
        elif name not in old:
            details = described(new[name])
            yield name, f"added, with {details}" if details else "added"
        else:
            yield from ((name, phrase) for phrase in differences(old[name], new[name]))


def described(value: Any) -> str:
    if isinstance(value, dict):
        parts = ((key, described(item)) for key, item in value.items() if item not in _ABSENT)
        return "; ".join(f"{_words(key)} {text}" for key, text in parts if text)
    return _listed([described(item) for item in value]) if isinstance(value, list) else str(value)


def _listed(items: list[str]) -> str:
    more = len(items) - MAX_LISTED
    return ", ".join(items[:MAX_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _words(key: str) -> str:
    return key.replace("_", " ")
