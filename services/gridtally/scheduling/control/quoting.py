"""Quotes names and texts for Slurm, Lua and HTCondor, and refuses what cannot be quoted."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from gridtally_probe.errors import InputError

Warn = Callable[[str], None]

_SLURM_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@+-]{0,199}")
_CONFIG_NAME = re.compile(r"[A-Za-z0-9_]+(\.[A-Za-z0-9_]+)*")
_PLAIN = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789 _.,:;@/+-*%'")


class UnsafeNameError(InputError):
    """A name cannot be given to a scheduler. Callers skip it with a warning and go on with the others."""


def safe_names(check: Callable[[str], object], names: Iterable[str], warn: Warn) -> Iterator[str]:
    """Yields the names that pass the check, and warns of the others."""
    for name in names:
        try:
            check(name)
        except UnsafeNameError as error:
            warn(str(error))
        else:
            yield name


def slurm_name(name: str) -> str:
    """Checks a name for sacctmgr, which has no escapes: it splits at commas and builds SQL from the rest."""
    if not _SLURM_NAME.fullmatch(name):
        raise UnsafeNameError(f"{name!r} cannot be given to Slurm: use letters, digits and _ . @ + -")
    return name


def config_name(name: str) -> str:
    """Checks a name that goes into an HTCondor list or macro name, such as GROUP_QUOTA_name."""
    if not _CONFIG_NAME.fullmatch(name):
        raise UnsafeNameError(
            f"{name!r} cannot be a name in HTCondor's configuration: use letters, digits, _"
        )
    return name


def lua_string(text: str) -> str:
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03}" for byte in text.encode()) + '"'


def classad_string(text: str) -> str:
    """Returns a ClassAd expression that gives the text, for use in a configuration file.

    Some settings are read in the old ClassAd syntax and some in the new, and the two agree on no escape
    but that of the quote. The text is cut after each `$`, so that no macro such as `$(...)` can arise.
    """
    if "\\" in text or not text.isprintable():
        raise UnsafeNameError(
            f"{text!r} cannot be given to HTCondor: it has a backslash or control character"
        )
    quoted = text.replace('"', '\\"').replace("$", '$", "')
    return f'"{text}"' if quoted == text else f'strcat("{quoted}")'


def classad_list(names: Iterable[str]) -> str:
    return f"{{{', '.join(map(classad_string, names))}}}"


def shortened_list(names: Sequence[str], limit: int) -> str:
    """Joins the first names for a message, and says how many more there are."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
