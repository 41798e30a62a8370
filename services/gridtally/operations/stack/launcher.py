"""Runs one server under its own account, and if asked, in its own network and with its own view of a folder.

This is a separate process, since these changes cannot be undone. A server that has its own network is reached
through the gate, which this process then keeps for as long as the server runs.
"""

import argparse
import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

MOUNT_POINT = Path("/mnt")
# Nothing of the caller's environment: it may hold secrets, or options meant for another Java.
SERVER_ENV = {"PATH": f"{os.defpath}:/usr/sbin:/sbin", "LC_ALL": "C.UTF-8"}

# From Linux's headers. Python 3.11 has none of them.
CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_NO_NEW_PRIVS = 1, 4, 38
SIOCSIFFLAGS, IFF_UP = 0x8914, 1

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | None) -> None:
    typed = [ctypes.c_ulong(value) if isinstance(value, int) else value for value in arguments]
    if getattr(_libc, function)(*typed):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def isolate(account: int | None, folder: str | None, own_network: bool) -> None:
    """Gives up root, after mounting `folder` at MOUNT_POINT and entering a network that has loopback only.

    Sockets that are already open stay in the host's network.
    """
    namespaces = (CLONE_NEWNS if folder else 0) | (CLONE_NEWNET if own_network else 0)
    if folder:
        os.chdir(folder)  # The account may be unable to walk there.
    try:
        if namespaces:
            _call("unshare", namespaces)
    except PermissionError:
        # Without root's powers, it takes a user namespace too, in which the account stays what it is.
        _switch_account(account)
        user, group = os.getuid(), os.getgid()
        _call("prctl", PR_SET_DUMPABLE, 1, 0, 0, 0)  # Else the files below stay root's.
        _call("unshare", CLONE_NEWUSER | namespaces)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        account = None
    if folder:
        _call("mount", None, b"/", None, MS_REC | MS_PRIVATE, None)
        _call("mount", b".", bytes(MOUNT_POINT), None, MS_REC | MS_BIND, None)
        os.chdir(MOUNT_POINT)
    if own_network:
        with socket.socket() as handle:
            fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    _switch_account(account)


def _switch_account(account: int | None) -> None:
    if account is not None:
        os.setgroups([])
        os.setgid(account)
        os.setuid(account)
    _call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def end_with_parent() -> None:
    _call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def main(arguments: Sequence[str]) -> NoReturn:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--account", type=int)
    parser.add_argument("--mount", metavar="FOLDER")
    parser.add_argument("--own-network", action="store_true")
    parser.add_argument("--gate", nargs=4, metavar=("SERVER_PORT", "SOCKET", "PORT", "PASSWORD_FILE"))
    parser.add_argument("command", nargs="+")
    given = parser.parse_args(arguments)
    gate = None
    if given.gate:  # First, while this process has the host's network and the owner's rights.
        from gridtally.operations.stack.gate import Gate

        server_port, socket_file, port, password_file = given.gate
        gate = Gate(int(server_port), Path(socket_file), int(port), password_file)
    isolate(given.account, given.mount, given.own_network)
    os.umask(0o077)
    if gate:
        sys.exit(gate.run_with_server(given.command, SERVER_ENV, end_with_parent))
    os.execvpe(given.command[0], given.command, SERVER_ENV)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
