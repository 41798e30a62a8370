"""Prepares a server's folder and account. Under root, each server gets a uid that nothing else has.

That account is often unable to enter the home. The server then sees its folder through a bind mount in a
mount namespace of its own, so the permissions of the user's folders stay as they are.
"""

import contextlib
import grp
import os
import pwd
import secrets
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from gridtally.atomic_files import whole_file
from gridtally.operations.stack.launcher import MOUNT_POINT
from gridtally.operations.stack.processes import Program
from gridtally_probe import runner
from gridtally_probe.errors import GridtallyError, InputError, UnavailableError

ACCOUNTS = range(60_578, 61_184)
"""Neither useradd nor systemd gives these out, and they fit in the 65,536 uids of a container."""
LAUNCHER = (sys.executable, "-P", "-m", "gridtally.operations.stack.launcher")


@dataclass(frozen=True)
class ServerFolder:
    path: Path
    seen_as: Path
    """The server sees its folder at this path."""
    account: int | None = None
    """The server has this uid and gid. With None, it runs as the caller."""

    def program(self, command: Sequence[str], launcher_options: Sequence[str] = ()) -> Program:
        options = [*_account_option(self.account), *launcher_options]
        if self.seen_as != self.path:
            options += ["--mount", str(self.path)]
        return Program(command=[*LAUNCHER, *options, "--", *command], folder=self.path)

    def write(self, name: str, text: str) -> None:
        """Writes a file that the server can read and not change. The file may hold secrets."""
        with whole_file(self.path / name, 0o600) as stream:
            stream.write(text.encode())
            if self.account:
                os.fchown(stream.fileno(), 0, self.account)
                os.fchmod(stream.fileno(), 0o640)

    def create_subfolder(self, name: str, files: Mapping[str, str] | None = None) -> None:
        """Only the server may use the subfolder. Root never writes there again, so no link can mislead it."""
        folder = self.path / name
        if not folder.exists():
            made = Path(tempfile.mkdtemp(dir=self.path))
            for file, text in (files or {}).items():
                (made / file).write_text(text)
            made.rename(folder)
        if self.account and folder.stat().st_uid != self.account:
            # It follows no link below the folder, and does the folder last, so it can be cut short.
            command = ["chown", "-R", "-P", f"+{self.account}:+{self.account}", str(folder.resolve())]
            if fault := _why_it_fails(command):
                raise GridtallyError(f"cannot give {folder} to its server: {fault}")


def server_folder(path: Path, java: Path) -> ServerFolder:
    """Prepares the folder and the account of a server, which must not be running."""
    if path.is_symlink() and not path.exists():
        raise GridtallyError(
            f"{path} is a link to {path.readlink()}, which is gone; restore it or remove the link"
        )
    path.mkdir(parents=True, exist_ok=True)
    path = path.resolve()
    if os.geteuid() != 0:
        path.chmod(0o700)
        return ServerFolder(path, path)
    account = _unused_account(path.stat().st_gid)
    os.chown(path, 0, account)
    path.chmod(0o750)

    def why_unreachable(server: ServerFolder, target: Path) -> str | None:
        return _why_it_fails(server.program(["test", "-x", str(target)]).command)

    in_place, mounted = ServerFolder(path, path, account), ServerFolder(path, MOUNT_POINT, account)
    if why_unreachable(in_place, java):
        raise InputError(
            f"other users than root cannot run {java}; set GRIDTALLY_CACHE to a folder open to all"
        )
    if not why_unreachable(in_place, path):
        return in_place
    if fault := why_unreachable(mounted, java):
        raise InputError(
            f"the server's account cannot enter {path}, and cannot be given it at {MOUNT_POINT} ({fault}); "
            "choose a home below folders that are open to all, or run the stack as an ordinary user"
        )
    return mounted


def why_no_isolation() -> str | None:
    """Returns why this host cannot give a server a network of its own, or None if it can."""
    account = _unused_account(0) if os.geteuid() == 0 else None
    return _why_it_fails([*LAUNCHER, *_account_option(account), "--own-network", "true"])


def _account_option(account: int | None) -> list[str]:
    return ["--account", str(account)] if account else []


def _unused_account(earlier: int) -> int:
    """Keeps the earlier uid unless a user, group or process has it, since a change touches every file."""
    in_use: set[int] = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                in_use.update(process.uids(), process.gids())
    for account in (earlier, *secrets.SystemRandom().sample(ACCOUNTS, len(ACCOUNTS))):
        if account in ACCOUNTS and account not in in_use and not _has_name(account):
            return account
    raise GridtallyError(
        f"no uid from {ACCOUNTS[0]} to {ACCOUNTS[-1]} is free for a server; run the stack as an ordinary user"
    )


def _has_name(account: int) -> bool:
    for look_up in (pwd.getpwuid, grp.getgrgid):
        with contextlib.suppress(KeyError):
            return bool(look_up(account))
    return False


def _why_it_fails(command: Sequence[str]) -> str | None:
    """Returns why the command failed, or None if it did not."""
    try:
        runner.run(command)
    except UnavailableError as error:
        return str(error)
    return None
