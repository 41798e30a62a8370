"""Follows a history or epoch file through its rotations.

A file is identified by its first ad, since its name changes and its inode is reused.
"""

import calendar
import hashlib
import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gridtally_probe.htcondor.ad_splitting import BANNER, CHUNK_BYTES, RawAd, split_ads
from gridtally_probe.reading import Cursor
from gridtally_probe.wire.usage_pb2 import Gap

_ROTATION_SUFFIX = r"\.(\d{8}T\d{6})"
_CURRENT_TIME = re.compile(rb"CurrentTime *= *(\d{1,11})\b")
_COMPLETION_DATE = re.compile(rb"CompletionDate *= *(\d{1,11})\b")
_QUARTER_HOUR = 900


@dataclass
class _ReadPosition:
    """Records how far one file has been read. The field names are stored in the spool."""

    time: int
    """Every unread ad was written at this time or later. It is 0 if the banners give no time."""
    offset: int = 0
    line: int = 1
    closed: bool = False
    """This is true once the file has been rotated and read to its end."""


class _HistoryFile(NamedTuple):
    path: Path
    first_time: int
    size: int
    stamp: str
    """This is the rotation time in the file's name, and is empty for the current file."""


def with_rotated_files(path: Path) -> list[Path]:
    """Lists the rotated files by name, then the current one. Any may vanish before it is opened."""
    rotated = re.compile(re.escape(path.name) + _ROTATION_SUFFIX, re.ASCII)
    # Listing names alone is far cheaper, and a spool folder can be large.
    names = sorted(filter(rotated.fullmatch, os.listdir(path.parent)))  # noqa: PTH208
    return [*(path.with_name(name) for name in names), path]


def read_ads(
    file: BinaryIO, offset: int = 0, line: int = 1, chunk_bytes: int = CHUNK_BYTES
) -> Iterator[RawAd]:
    """Yields a file's ads. The last item is whatever follows the last banner, and has no `end`."""
    file.seek(offset)
    return split_ads(iter(partial(file.read, chunk_bytes), b""), BANNER, offset, line)


def first_ad(file: BinaryIO) -> RawAd:
    return next(read_ads(file, chunk_bytes=16 * 1024))


def banner_time(raw_ad: RawAd) -> int:
    match = _CURRENT_TIME.search(raw_ad.banner) or _COMPLETION_DATE.search(raw_ad.banner)
    return int(match[1]) if match else 0


def _file_key(first_ad: RawAd) -> str:
    return hashlib.blake2b(first_ad.body + first_ad.banner, digest_size=8).hexdigest()


class HistoryFollower:
    """Reads a file and its rotated files for one poll. `cursor()` covers exactly the ads yielded so far."""

    def __init__(self, path: Path, cursor: Cursor, now: int) -> None:
        self._path, self._now = path, now
        self._positions = {key: _ReadPosition(**position) for key, position in cursor.items()}
        self._gaps: list[Gap] = []
        self.caught_up = True

    def cursor(self) -> Cursor:
        return {key: asdict(position) for key, position in self._positions.items()}

    def take_gaps(self) -> list[Gap]:
        gaps, self._gaps = self._gaps, []
        return gaps

    def stored(self) -> None:
        """Does nothing, because the schedd removes these files itself."""

    def ads(self) -> Iterator[tuple[Path, RawAd]]:
        """Yields the new ads, oldest first. A rotated file's truncated last ad has no `end`."""
        files = self._list_files()
        self._detect_removed_files(files)
        for key, entry in files.items():
            self._positions.setdefault(key, _ReadPosition(entry.first_time))
        previous_time = 0
        for key, entry in files.items():
            position = self._positions[key]
            if entry.size != position.offset:
                yield from self._read(key, entry, position)
            elif not entry.stamp:
                position.time = max(position.time, self._now)
            if entry.stamp and not position.closed and position.offset == entry.size:
                position.closed = True
                if _overwrote_another(entry, position):
                    self._add_gap(
                        previous_time or position.time,
                        position.time,
                        "two rotations in one second overwrote a file",
                    )
            previous_time = position.time

    def _list_files(self) -> dict[str, _HistoryFile]:
        """Lists the files. The current one is opened first, so that a rotation cannot hide it."""
        files = dict(self._identify(self._path))
        for path in with_rotated_files(self._path)[:-1]:
            files |= self._identify(path)
        # The names are in local time, which goes back in autumn.
        return dict(sorted(files.items(), key=lambda item: (not item[1].stamp, item[1].first_time)))

    def _identify(self, path: Path) -> Iterator[tuple[str, _HistoryFile]]:
        stamp = path.name[len(self._path.name) + 1 :]
        with suppress(FileNotFoundError), path.open("rb") as file:
            first, size = first_ad(file), os.fstat(file.fileno()).st_size
            if first.end or (stamp and size):
                yield _file_key(first), _HistoryFile(path, banner_time(first), size, stamp)
            elif size:
                self.caught_up = False

    def _detect_removed_files(self, files: dict[str, _HistoryFile]) -> None:
        removed = [self._positions.pop(key) for key in list(self._positions) if key not in files]
        unread_times = [position.time for position in removed if not position.closed]
        # With no known file left, nothing shows that the oldest one here is the next.
        if removed and not unread_times and not self._positions:
            unread_times = [max(position.time for position in removed)]
        if unread_times:
            later_times = (
                entry.first_time for entry in files.values() if entry.first_time >= max(unread_times)
            )
            self._add_gap(
                min(unread_times),
                min(later_times, default=self._now),
                "rotation removed a file before it was read",
            )

    def _read(
        self, key: str, history_file: _HistoryFile, position: _ReadPosition
    ) -> Iterator[tuple[Path, RawAd]]:
        with ExitStack() as stack:
            try:
                file = stack.enter_context(history_file.path.open("rb"))
            except FileNotFoundError:
                file = None
            if file is None or _file_key(first_ad(file)) != key:
                self.caught_up = False  # It was rotated just now. The next poll finds it, or a gap.
                return
            if history_file.size < position.offset:
                self._add_gap(position.time, self._now, "the file has become shorter")
                position.offset, position.line = 0, 1
            for raw_ad in read_ads(file, position.offset, position.line):
                if raw_ad.end:
                    position.offset, position.line = raw_ad.end, raw_ad.line + raw_ad.line_count
                    position.time = max(position.time, banner_time(raw_ad))
                    yield history_file.path, raw_ad
                elif history_file.stamp:
                    position.offset = file.tell()
                    if raw_ad.body.strip():
                        yield history_file.path, raw_ad
                elif raw_ad.body.strip():
                    self.caught_up = False  # The schedd is still writing this ad.
                else:
                    position.time = max(position.time, self._now)

    def _add_gap(self, start_time: int, end_time: int, cause: str) -> None:
        start_time = start_time or end_time or self._now
        cause = f"{self._path.name}: {cause}"
        self._gaps.append(Gap(start_time=start_time, end_time=max(start_time, end_time), cause=cause))


def _overwrote_another(entry: _HistoryFile, position: _ReadPosition) -> bool:
    """Detects a file that was begun and rotated within one second, and so overwrote the file before it."""
    try:
        rotation_time = calendar.timegm(time.strptime(entry.stamp, "%Y%m%dT%H%M%S"))
    except ValueError:
        return False
    # The name is in the schedd's zone, which is a whole number of quarter hours from UTC.
    utc_offset = rotation_time - entry.first_time
    return (
        position.time == entry.first_time and utc_offset % _QUARTER_HOUR == 0 and abs(utc_offset) <= 14 * 3600
    )
