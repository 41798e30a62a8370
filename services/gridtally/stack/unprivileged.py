"""A server's folder and user. Under root, Kafka and OpenSearch run as `nobody`.

That user may be unable to enter the folders above the home, such as /root. The server then sees its folder
through a bind mount in a mount namespace of its own. Where root may not mount, as in most containers, the
folder is a link to one under /var/lib/gridtally. Neither way changes the permissions of the user's folders.
"""

import os
import pwd
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gridtally.stack.processes import Program
from gridtally_probe.errors import GridtallyError, InputError

SERVER_USER = "nobody"
OUTSIDE = Path("/var/lib/gridtally")
MOUNT_POINT = Path("/mnt")
BIND = 'mount --no-mtab --bind "$1" "$2" && cd "$2" && shift 2 && exec "$@"'


@dataclass(frozen=True)
class ServerFolder:
    path: Path
    seen_as: Path
    """The path by which the server knows it."""
    wrapper: Sequence[str] = ()

    def program(self, command: Sequence[str]) -> Program:
        # Nothing of the caller's environment: it may hold secrets, or options meant for another Java.
        env = {"PATH": f"{os.defpath}:/usr/sbin:/sbin", "LC_ALL": "C.UTF-8"}
        return Program(command=[*self.wrapper, *command], folder=self.path, env=env)

    def write(self, name: str, text: str) -> None:
        """A file that the server can read and not change."""
        (self.path / name).write_text(text)
        (self.path / name).chmod(0o644)

    def give(self, name: str, files: Mapping[str, str] | None = None) -> None:
        """A subfolder for the server alone. Root never writes there again, so no link can mislead it."""
        folder = self.path / name
        if folder.exists():
            return
        made = Path(tempfile.mkdtemp(dir=self.path))
        for file, text in (files or {}).items():
            (made / file).write_text(text)
        if self.wrapper:
            user = pwd.getpwnam(SERVER_USER)
            for path in (*made.iterdir(), made):
                os.chown(path, user.pw_uid, user.pw_gid)
        made.rename(folder)


def server_folder(path: Path, java: Path) -> ServerFolder:
    if path.is_symlink() and not path.exists():
        raise GridtallyError(
            f"{path} is a link to {path.readlink()}, which is gone; restore it or remove the link"
        )
    path.mkdir(parents=True, exist_ok=True)
    path = path.resolve()
    if os.geteuid() != 0:
        return ServerFolder(path, path)
    if not shutil.which("setpriv"):
        raise GridtallyError(
            "as root, the stack needs `setpriv` from util-linux; install it, or run as a user"
        )
    user = pwd.getpwnam(SERVER_USER)
    drop = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups", "--no-new-privs"]
    if not _succeeds([*drop, "test", "-x", str(java)]):
        raise InputError(f"user {SERVER_USER} cannot run {java}; set GRIDTALLY_CACHE to a folder open to all")
    path.chmod(0o755)
    if _succeeds([*drop, "test", "-x", str(path)]):
        return ServerFolder(path, path, drop)
    mounted = ["unshare", "--mount", "sh", "-c", BIND, "sh", str(path), str(MOUNT_POINT), *drop]
    if _succeeds([*mounted, "test", "-x", str(java)]):
        return ServerFolder(path, MOUNT_POINT, mounted)
    outside = _move_outside(path)
    return ServerFolder(outside, outside, drop)


def _move_outside(path: Path) -> Path:
    OUTSIDE.mkdir(exist_ok=True)
    OUTSIDE.chmod(0o755)
    outside = Path(tempfile.mkdtemp(prefix=f"{path.name}-", dir=OUTSIDE))
    # Unlike shutil.move, mv keeps owners across file systems.
    subprocess.run(["mv", "--no-target-directory", path, outside], check=True)
    path.symlink_to(outside)
    return outside


def _succeeds(command: Sequence[str]) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0
