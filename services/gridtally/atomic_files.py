"""Writes a file so that it appears complete or not at all, even after a kill or a power cut.

A draft has no name where the file system allows that (O_TMPFILE), so a kill leaves nothing. Elsewhere, as on
NFS, it lies in a hidden folder, which the next writer of the same host clears once its process is gone.
"""

import os
import re
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from gridtally_probe.errors import InputError


@contextmanager
def whole_file(
    path: Path, mode: int | None = None, *, mode_if_new: int | None = None, replace: bool = True
) -> Iterator[IO[bytes]]:
    """Opens a draft that replaces `path` when the block ends. Without `replace`, the first writer wins.

    Without a `mode`, a file keeps the one that it had, and a new file follows `mode_if_new` or the umask.
    """
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        with path.open("wb") as device:
            yield device
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")
    if mode is None:
        mode = path.stat().st_mode if path.exists() else mode_if_new
    with ExitStack() as stack:
        try:
            folder = os.open(path.parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            _clear_abandoned_drafts(path.parent)
            stream, draft = _open_draft(path.parent, stack)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        if mode is not None:
            os.fchmod(stream.fileno(), mode)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())
        if replace and draft.is_symlink() and path.exists():
            # Only a file that has a name can take the place of another.
            nameless, draft = draft, _name_draft(path.parent, stack)
            os.link(nameless, draft, dst_dir_fd=folder)
        if replace and not draft.is_symlink():
            draft.replace(path)
        else:
            with suppress(FileExistsError):
                # With a folder's descriptor Python calls linkat, which follows the link in /proc.
                os.link(draft, path, dst_dir_fd=folder)
        os.fsync(folder)


def _open_draft(folder: Path, stack: ExitStack) -> tuple[IO[bytes], Path]:
    """Returns the draft's stream and path. The path of a draft without a name is its link in /proc."""
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            descriptor = os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
            return stack.enter_context(os.fdopen(descriptor, "wb")), Path(f"/proc/self/fd/{descriptor}")
    draft = _name_draft(folder, stack)
    return stack.enter_context(draft.open("wb")), draft


def _name_draft(folder: Path, stack: ExitStack) -> Path:
    """Returns a path in a hidden folder, since APEL's sender (SSM) sends any file beside its messages."""
    drafts = tempfile.TemporaryDirectory(prefix=f"{_draft_prefix()}{os.getpid()}-", dir=folder)
    return Path(stack.enter_context(drafts)) / "draft"


def _draft_prefix() -> str:
    return f".gridtally-draft-{socket.gethostname()}@"


def _clear_abandoned_drafts(folder: Path) -> None:
    pattern = re.compile(rf"{re.escape(_draft_prefix())}(\d{{1,9}})-\w+")
    for name in os.listdir(folder):  # noqa: PTH208 - much quicker in a folder of many messages
        if (match := pattern.fullmatch(name)) and _has_ended(int(match[1])):
            shutil.rmtree(folder / name, ignore_errors=True)


def _has_ended(process_id: int) -> bool:
    try:
        os.kill(process_id, 0)  # Signal 0 only asks whether the process exists.
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
