"""Names and texts as Slurm, Lua and HTCondor take them. What cannot be quoted is refused."""

import re
from collections.abc import Callable, Iterable, Iterator

from gridtally_probe.errors import InputError

_SLURM_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@+-]{0,199}")
_CONFIG_NAME = re.compile(r"[A-Za-z0-9_]+(\.[A-Za-z0-9_]+)*")
_PLAIN = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789 _.,:;@/+-*%'")


class UnsafeNameError(InputError):
    """Catch it to pass over one name with a warning, so that it does not hold up all the others."""


def safe_names(
    check: Callable[[str], object], names: Iterable[str], warn: Callable[[str], None]
) -> Iterator[str]:
    """The names that the check takes, with a warning for each of the others."""
    for name in names:
        try:
            check(name)
        except UnsafeNameError as error:
            warn(str(error))
        else:
            yield name


def slurm_name(name: str) -> str:
    """sacctmgr has no escapes: it splits lists at commas, drops quotes, and builds SQL from the rest."""
    if not _SLURM_NAME.fullmatch(name):
        raise UnsafeNameError(f"{name!r} cannot be given to Slurm: use letters, digits and _ . @ + -")
    return name


def config_name(name: str) -> str:
    """For a part of an HTCondor macro's name, as in GROUP_QUOTA_name, or an item of a list."""
    if not _CONFIG_NAME.fullmatch(name):
        raise UnsafeNameError(
            f"{name!r} cannot be a name in HTCondor's configuration: use letters, digits, _"
        )
    return name


def lua_string(text: str) -> str:
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03}" for byte in text.encode()) + '"'


def classad_string(text: str) -> str:
    """An expression that gives the text, for a configuration file.

    Some settings are read in the old ClassAd syntax and some in the new, and the two agree on no escape
    but that of the quote. The text is cut after each `$`, so that no macro such as `$(...)` can arise.
    """
    if "\\" in text or not text.isprintable():
        raise UnsafeNameError(
            f"{text!r} cannot be given to HTCondor: it has a backslash or control character"
        )
    quoted = text.replace('"', '\\"').replace("$", '$", "')
    return f'"{text}"' if quoted == text else f'strcat("{quoted}")'
