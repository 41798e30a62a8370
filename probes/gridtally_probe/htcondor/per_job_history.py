"""Reads PER_JOB_HISTORY_DIR, where the schedd puts one file for each job that leaves the queue."""

import heapq
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gridtally_probe.htcondor.ad_splitting import MAX_AD_BYTES, RawAd
from gridtally_probe.reading import Cursor
from gridtally_probe.wire.usage_pb2 import Gap

FILES_PER_SCAN = 50_000
SETTLE_SECONDS = 2
"""A file is read only once it is this old, so that no file can still appear with an earlier time."""

_NAME = re.compile(r"history\.\d+\.\d+|history\.[^#]+#\d+\.\d+#\d+")
_NANOSECONDS = 10**9

FileStamp = tuple[int, str]
"""A file's stamp is its change time in nanoseconds and its name."""


def list_job_files(folder: Path) -> Iterator[FileStamp]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if _NAME.fullmatch(entry.name):
                with suppress(FileNotFoundError):
                    if entry.is_file():
                        yield entry.stat().st_ctime_ns, entry.name


def read_job_file(path: Path) -> Iterator[RawAd]:
    """Yields the file's ad, or nothing if another tool has removed the file. A truncated ad has no `end`."""
    with suppress(FileNotFoundError):
        with path.open("rb") as file:
            body = file.read(min(os.fstat(file.fileno()).st_size, MAX_AD_BYTES + 1))
        yield RawAd(b"\n" + body, b"", 1, len(body) if body.endswith(b"\n") else 0, len(body) > MAX_AD_BYTES)


class PerJobFolder:
    """Reads the folder for one poll, in order of arrival, so that one stamp records what has been read."""

    caught_up = True

    def __init__(self, folder: Path, cursor: Cursor, now: int, remove: bool) -> None:
        self._folder, self._remove = folder, remove
        self.removal_problem = ""
        """This says why files could not be removed after reading. No job is lost because of that."""
        if remove and folder.is_dir() and not os.access(folder, os.W_OK):
            self._remove, self.removal_problem = False, f"{folder}: the probe may not remove files here"
        self._settled_before = (now - SETTLE_SECONDS) * _NANOSECONDS
        self._last_stamp: FileStamp = (cursor.get("changed", 0), cursor.get("name", ""))
        # Start afresh if files are removed once read, or if the clock was put back behind the cursor.
        if self._remove or self._last_stamp[0] > self._settled_before:
            self._last_stamp = (0, "")
        self._yielded: list[FileStamp] = []

    def cursor(self) -> Cursor:
        return {"changed": self._last_stamp[0], "name": self._last_stamp[1]}

    def take_gaps(self) -> list[Gap]:
        """Returns no gaps, because these files are never rotated away."""
        return []

    def ads(self) -> Iterator[tuple[Path, RawAd]]:
        last_change_time, last_name = self._last_stamp
        if (
            not last_name
            and self._folder.stat().st_ctime_ns < last_change_time - SETTLE_SECONDS * _NANOSECONDS
        ):
            return
        while True:
            new_stamps = (
                stamp
                for stamp in list_job_files(self._folder)
                if self._last_stamp < stamp and stamp[0] < self._settled_before
            )
            oldest_stamps = heapq.nsmallest(FILES_PER_SCAN, new_stamps)
            for stamp in oldest_stamps:
                path = self._folder / stamp[1]
                for raw_ad in read_job_file(path):
                    self._last_stamp = stamp
                    self._yielded.append(stamp)
                    yield path, raw_ad
            if len(oldest_stamps) < FILES_PER_SCAN:
                break
            self._last_stamp = oldest_stamps[-1]
        self._last_stamp = max(self._last_stamp, (self._settled_before, ""))

    def stored(self) -> None:
        """Removes the files read so far, if so configured. Call it once their ads are in the spool."""
        yielded, self._yielded = self._yielded, []
        for changed, name in yielded if self._remove else ():
            path = self._folder / name
            try:
                if path.stat().st_ctime_ns == changed:  # A reused id overwrites the file.
                    path.unlink()
            except FileNotFoundError:
                pass
            except OSError as error:
                self.removal_problem = f"{self._folder}: files cannot be removed: {error.strerror}"
