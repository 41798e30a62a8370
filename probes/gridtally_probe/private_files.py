"""Reads secrets from files, and keeps files private from the other users of a host.

Secrets come from files so that they appear in no settings file, log or process list.
"""

import errno
import re
import stat
from pathlib import Path

from gridtally_probe.errors import InputError

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700
_FOR_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def make_private(path: Path) -> None:
    """Removes the rights of group and others. It opens no file, as that would drop SQLite's locks."""
    try:
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & _FOR_OTHERS:
            path.chmod(mode & ~_FOR_OTHERS)
    except OSError as error:
        # Only the owner can change a mode, and nobody can on a read-only disk.
        if error.errno not in (errno.ENOENT, errno.EPERM, errno.EROFS):
            raise


def make_database_private(path: Path) -> None:
    """Makes an SQLite file and its logs private. If the path is a link, the logs lie beside its target."""
    path = path.resolve()
    for suffix in ("", "-wal", "-shm", "-journal"):
        make_private(path.with_name(path.name + suffix))


def anyone_can_read(path: Path) -> bool:
    path = path.resolve()
    return bool(path.stat().st_mode & stat.S_IROTH) and all(
        folder.stat().st_mode & stat.S_IXOTH for folder in path.parents
    )


MIN_SHARED_SECRET_LENGTH = 16


def read_credential(path: str, purpose: str) -> bytes:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot read the {purpose}: {error.strerror}") from error
    if not content.strip():
        raise InputError(f"{path}: is empty, and should hold the {purpose}")
    return content


def read_secret(path: str, purpose: str) -> str:
    """Reads a token or a password, without the line end that editors add."""
    return read_credential(path, purpose).decode("utf-8-sig", errors="replace").strip("\r\n")


def read_shared_secret(path: str, purpose: str) -> bytes:
    """Reads a secret that callers must put in a URL or a header. A weak or world-readable one is refused."""
    secret = read_secret(path, purpose).strip()
    if not re.fullmatch(rf"[A-Za-z0-9_-]{{{MIN_SHARED_SECRET_LENGTH},}}", secret):
        raise InputError(
            f"{path}: a {purpose} is {MIN_SHARED_SECRET_LENGTH} or more letters, digits, dashes or "
            "underscores, as from `openssl rand -hex 32`"
        )
    if anyone_can_read(Path(path)):
        raise InputError(f"{path}: every user of this host can read the {purpose}. Run: chmod o= {path}")
    return secret.encode()
