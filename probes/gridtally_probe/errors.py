"""Defines the errors that Gridtally expects. Any other exception is a bug, and stops the process."""


class GridtallyError(Exception):
    """The message tells the user all that they need, so commands print it without a traceback."""


class InputError(GridtallyError):
    """A file, setting or request cannot be used. The message names the place and the cause."""


class NotFoundError(GridtallyError):
    """The requested job, project or other item does not exist."""


class AccessError(GridtallyError):
    """The caller is known, but is not allowed to do this."""


class UnknownCallerError(AccessError):
    """The caller's token is missing, unknown or expired."""


class UnavailableError(GridtallyError):
    """A server or a disk has failed for the moment. Trying again is safe."""


KeyPath = tuple[str | int, ...]
"""A key path lists the keys and list positions that lead to a value in a nested document."""


def key_prefix(path: KeyPath) -> str:
    """Returns the start of a message about a key, such as `grants[2].hours: `."""
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return f"{text.removeprefix('.')}: " if text else ""
