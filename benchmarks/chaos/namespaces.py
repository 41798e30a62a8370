"""Gives this process mounts or a network of its own. They vanish with it, however it ends."""

import ctypes
import os
import subprocess

from gridtally.operations.stack.launcher import CLONE_NEWNET, CLONE_NEWNS


def _unshare(flags):
    if ctypes.CDLL(None, use_errno=True).unshare(flags):
        raise OSError(ctypes.get_errno(), f"cannot make a namespace: {os.strerror(ctypes.get_errno())}")


def leave_the_hosts_mounts():
    _unshare(CLONE_NEWNS)
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)


def leave_the_hosts_network():
    _unshare(CLONE_NEWNET)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
