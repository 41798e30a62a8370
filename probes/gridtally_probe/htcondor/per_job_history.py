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
"""A file counts once it is this old, so that none can still appear with an earlier time."""

_NAME = re.compile(r"history\.\d+\.\d+|history\.[^#]+#\d+\.\d+#\d+")
_NANOSECONDS = 10**9

FileStamp = tuple[int, str]
"""A file's change time in nanoseconds, and its name."""


def list_job_files(folder: Path) -> Iterator[FileStamp]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if _NAME.fullmatch(entry.name):
                with suppress(FileNotFoundError):
                    if entry.is_file():
                        yield entry.stat().st_ctime_ns, entry.name


def read_job_file(path: Path) -> Iterator[RawAd]:
    """Nothing if another tool has taken the file. The block has no `end` if the file is cut off."""
    with suppress(FileNotFoundError):
        with path.open("rb") as file:
            body = file.read(min(os.fstat(file.fileno()).st_size, MAX_AD_BYTES + 1))
        yield RawAd(b"\n" + body, b"", 1, len(body) if body.endswith(b"\n") else 0, len(body) > MAX_AD_BYTES)


class PerJobFolder:
    """One poll of the folder, in order of arrival, so that one mark says what has been read."""

    caught_up = True

    def __init__(self, folder: Path, cursor: Cursor, now: int, remove: bool) -> None:
        self._folder, self._remove = folder, remove
        self.leftovers = ""
        """Why files that were read are still there. No job is missed for that."""
        if remove and folder.is_dir() and not os.access(folder, os.W_OK):
            self._remove, self.leftovers = False, f"{folder}: the probe may not remove files here"
        self._settled = (now - SETTLE_SECONDS) * _NANOSECONDS
        self._mark: FileStamp = (cursor.get("changed", 0), cursor.get("name", ""))
        # Only what this poll reads is removed. A mark in the future means that the clock was put back.
        if self._remove or self._mark[0] > self._settled:
            self._mark = (0, "")
        self._given: list[FileStamp] = []

    def cursor(self) -> Cursor:
        return {"changed": self._mark[0], "name": self._mark[1]}

    def take_gaps(self) -> list[Gap]:
        """Nothing rotates here."""
        return []

    def ads(self) -> Iterator[tuple[Path, RawAd]]:
        scanned, within_a_scan = self._mark
        if not within_a_scan and self._folder.stat().st_ctime_ns < scanned - SETTLE_SECONDS * _NANOSECONDS:
            return
        while True:
            new = (
                mark for mark in list_job_files(self._folder) if self._mark < mark and mark[0] < self._settled
            )
            due = heapq.nsmallest(FILES_PER_SCAN, new)
            for mark in due:
                path = self._folder / mark[1]
                for block in read_job_file(path):
                    self._mark = mark
                    self._given.append(mark)
                    yield path, block
            if len(due) < FILES_PER_SCAN:
                break
            self._mark = due[-1]
        self._mark = max(self._mark, (self._settled, ""))

    def stored(self) -> None:
        """Called once every ad given so far is on disk."""
        given, self._given = self._given, []
        for changed, name in given if self._remove else ():
            path = self._folder / name
            try:
                if path.stat().st_ctime_ns == changed:  # A reused id overwrites the file.
                    path.unlink()
            except FileNotFoundError:
                pass
            except OSError as error:
                self.leftovers = f"{self._folder}: files cannot be removed: {error.strerror}"
