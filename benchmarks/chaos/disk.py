"""A disk that can fill up, or lose its power."""

import contextlib
import fcntl
import os
import resource
import struct
import subprocess

from benchmarks.chaos.rig import PATIENCE_SECONDS, StuckError, within

SIZE_BYTES = 16 * 2**30
"""The image is sparse, so it takes only what is written."""
EXT4_IOC_SHUTDOWN, WITHOUT_FLUSHING_THE_LOG = 0x8004587D, 2
# The file system does not make up for a missing fsync, either on a timer or when a file is renamed.
MOUNT_OPTIONS = "loop,noinit_itable,noauto_da_alloc,commit=600"


def _succeeds(*command):
    with contextlib.suppress(FileNotFoundError):
        return not subprocess.run(command, capture_output=True, check=False).returncode
    return False


class Disk:
    """A folder on an ext4 of its own, in a file. Without the right to mount, it is a plain folder."""

    def __init__(self, folder, cleanup):
        folder.mkdir(exist_ok=True)
        self.folder, self._image = folder, folder.with_suffix(".ext4")
        with self._image.open("wb") as image:
            image.truncate(SIZE_BYTES)
        options = ("-q", "-m0", "-N20000", "-Jsize=32", "-Elazy_journal_init=1")
        self.is_real = _succeeds("mkfs.ext4", *options, self._image) and self._mount()
        if self.is_real:
            cleanup.callback(_succeeds, "umount", "--lazy", folder)

    def _mount(self):
        return _succeeds("mount", "-o", MOUNT_OPTIONS, self._image, self.folder)

    def sync(self):
        subprocess.run(["sync", "--file-system", self.folder], check=True)

    def cut_power(self):
        """Drops every write that was not synced, and returns whether it could. Its users must be dead."""
        if not self.is_real:
            return False
        handle = os.open(self.folder, os.O_RDONLY)
        fcntl.ioctl(handle, EXT4_IOC_SHUTDOWN, struct.pack("I", WITHOUT_FLUSHING_THE_LOG))
        os.close(handle)
        if not within(PATIENCE_SECONDS, lambda: _succeeds("umount", self.folder)):
            raise StuckError(f"{self.folder} is still in use")
        # A server with mounts of its own has a copy of this one, which goes only when its folder does.
        self.folder.rmdir()
        self.folder.mkdir()
        if not self._mount():
            raise StuckError(f"{self._image} cannot be mounted again")
        return True

    @contextlib.contextmanager
    def full(self, process):
        """The process's files cannot grow. In a plain folder, a limit on their size stands in."""
        ballast = self.folder / "ballast"
        if self.is_real:
            _succeeds("fallocate", "--length", str(SIZE_BYTES), ballast)  # It fails, and keeps what it got.
        else:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
        try:
            yield
        finally:
            if self.is_real:
                ballast.unlink()
                self.sync()  # Freed blocks can be used once the journal is committed.
            elif process.poll() is None:
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
