"""Keeping files from the other users of a host."""

import errno
import stat
from pathlib import Path

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700
_FOR_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def make_private(path: Path) -> None:
    """Takes away the rights of group and others. It opens no file, as that would drop SQLite's locks."""
    try:
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & _FOR_OTHERS:
            path.chmod(mode & ~_FOR_OTHERS)
    except OSError as error:
        # Only the owner can change a mode, and nobody can on a read-only disk.
        if error.errno not in (errno.ENOENT, errno.EPERM, errno.EROFS):
            raise


def make_database_private(path: Path) -> None:
    """SQLite keeps its logs beside the file that a link leads to, and gives new ones that file's mode."""
    path = path.resolve()
    for suffix in ("", "-wal", "-shm", "-journal"):
        make_private(path.with_name(path.name + suffix))


def anyone_can_read(path: Path) -> bool:
    path = path.resolve()
    return bool(path.stat().st_mode & stat.S_IROTH) and all(
        folder.stat().st_mode & stat.S_IXOTH for folder in path.parents
    )
