"""Puts messages in the outgoing folder of APEL's sender, SSM, which runs as another user.

SSM locks a message by linking and touching it, and then deletes it. So it must be able to write the message
and its folder. Both get the rights of the outgoing folder, whatever this process's umask.
"""

import errno
import os
import pwd
import re
import stat
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from gridtally.atomic_files import whole_file

_QUEUE_FOLDER = re.compile("[0-9a-f]{8}")


def folder_fault(folder: Path) -> str:
    """Says why messages would not get through this folder to SSM, and what to do. Else it returns ""."""
    status = folder.stat()
    advice = (
        f"Run `chgrp apel {folder}; chmod 2770 {folder}`, and put Gridtally's user in the group apel "
        f"(in a systemd unit: SupplementaryGroups=apel and ReadWritePaths={folder})"
    )
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        return f"Gridtally cannot write there. {advice}"
    if (
        os.geteuid() == 0
        or status.st_mode & stat.S_IWOTH
        or "system.posix_acl_default" in _attributes(folder)
    ):
        return ""
    group = status.st_gid if status.st_mode & stat.S_ISGID else os.getegid()
    if status.st_uid in (0, os.geteuid()):
        reaches_ssm = group == status.st_gid or not status.st_mode & stat.S_IWGRP
    else:
        reaches_ssm = group in _groups_of(status.st_uid, status.st_gid)
    return "" if reaches_ssm else f"SSM could not take messages that Gridtally's user writes there. {advice}"


def _attributes(folder: Path) -> list[str]:
    try:
        return os.listxattr(folder)
    except OSError:
        return []


def _groups_of(user_id: int, likely_group: int) -> list[int]:
    try:
        user = pwd.getpwuid(user_id)
    except KeyError:  # SSM runs in a container, or on another host.
        return [likely_group]
    return os.getgrouplist(user.pw_name, user.pw_gid)


def oldest_message_time(folder: Path) -> int | None:
    """Returns when the message was written that has waited longest for SSM."""
    times = []
    for path in (*folder.glob("[!.]*"), *folder.glob("[!.]*/*")):
        try:
            times += [int(path.stat().st_mtime)] if path.is_file() else []
        except FileNotFoundError:  # SSM has just taken it.
            continue
    return min(times, default=None)


def write_message(path: Path, message: bytes, like: os.stat_result) -> None:
    with whole_file(path) as stream:
        _share(stream.fileno(), like, 0o666)
        stream.write(message)


def add_to_queue(folder: Path, message: bytes) -> None:
    """Adds a message in the layout `dirq`, in a folder of its own that sorts after those of earlier ones."""
    status, (seconds, microseconds) = folder.stat(), divmod(time.time_ns() // 1000, 10**6)
    with ExitStack() as stack:
        # SSM stops at a folder that it cannot read, so this one gets its name when it has its rights.
        draft = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".gridtally-draft-", dir=folder)))
        outer, inner = (os.open(path, os.O_RDONLY | os.O_NOFOLLOW) for path in (folder.resolve(), draft))
        stack.callback(os.close, outer)
        stack.callback(os.close, inner)
        write_message(draft / f"{seconds:08x}{microseconds:05x}0", message, status)
        _share(inner, status, 0o777)
        while True:
            taken = [int(path.name, 16) for path in folder.iterdir() if _QUEUE_FOLDER.fullmatch(path.name)]
            try:
                draft.rename(folder / f"{max(seconds, max(taken, default=0) + 1):08x}")
                break
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
        os.fsync(outer)


def _share(descriptor: int, folder: os.stat_result, most: int) -> None:
    """Other users get no rights, unless they may write the folder: messages name people."""
    if os.geteuid() == 0:
        os.fchown(descriptor, folder.st_uid, folder.st_gid)
    os.fchmod(descriptor, folder.st_mode & most & (0o777 if folder.st_mode & stat.S_IWOTH else 0o770))
