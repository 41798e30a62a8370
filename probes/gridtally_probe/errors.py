"""The faults that Gridtally expects. Anything else is a bug, and stops the process."""


class GridtallyError(Exception):
    """A fault whose message is all that the user needs: commands print it without a traceback."""


class InputError(GridtallyError):
    """A file, setting or request cannot be used. The message names the place and the cause."""


class NotFoundError(GridtallyError):
    """What was asked for is not in the books."""


class AccessError(GridtallyError):
    """The caller is known, and may not do this."""


class UnknownCallerError(AccessError):
    """The caller's token is missing, unknown or expired."""


class UnavailableError(GridtallyError):
    """A passing fault of a server or a disk. Trying again is safe."""


KeyPath = tuple[str | int, ...]
"""The keys and list positions that lead to a value in a nested document."""


def key_prefix(path: KeyPath) -> str:
    """Returns the start of a message about a key, such as `grants[2].hours: `."""
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return f"{text.removeprefix('.')}: " if text else ""
