"""The folder of a local installation, and keeping other users out of it."""

import os
import stat
from pathlib import Path

from gridtally_probe.errors import InputError
from gridtally_probe.private_files import PRIVATE_FOLDER, make_private

_PRIVATE = frozenset(
    {
        "books.sqlite",
        "books.sqlite-wal",
        "books.sqlite-shm",
        "admin.token",
        "control",
        "upgrade-backups",
        "gridtally-erasures",
    }
)
_OURS = _PRIVATE | {"settings.yaml", "example"}
_STACK = "stack"
"""Its servers may run as another user, whom closing the home would cut off from their data."""


def prepare_home(home: Path) -> None:
    """Creates it, or closes what is open in it."""
    home.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
    if home.stat().st_mode & stat.S_IWOTH:
        _refuse_files_of_others(home)
    for name in _PRIVATE:
        make_private(home / name)
    if _is_ours_alone(home):
        make_private(home)


def _is_ours_alone(home: Path) -> bool:
    status = home.stat()
    return (
        status.st_uid == os.geteuid()
        and not status.st_mode & stat.S_ISVTX
        and home.resolve() not in (Path(os.path.realpath(os.curdir)), Path(os.environ.get("HOME", "/")))
        and all(path.name in _OURS for path in home.iterdir())
    )


def _refuse_files_of_others(home: Path) -> None:
    """In a folder such as /tmp, anyone could leave an admin token or settings of their own choice."""
    trusted = (0, os.geteuid(), home.stat().st_uid)
    for name in sorted({*_OURS, _STACK}):
        path = home / name
        if os.path.lexists(path) and (owner := path.lstat().st_uid) not in trusted:
            raise InputError(
                f"{path}: belongs to uid {owner}, in a folder where anyone can write. "
                "Give --home a folder of its own"
            )
