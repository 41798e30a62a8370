"""Follows a history or epoch file through its rotations.

A file is known by its first ad, since its name changes and its inode is reused.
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
    """How far one file has been read."""

    time: int
    """Whatever is not read yet was written at this time or later. 0 if the banners do not say."""
    offset: int = 0
    line: int = 1
    closed: bool = False
    """Rotated, and read to its end."""


class _HistoryFile(NamedTuple):
    path: Path
    first_time: int
    size: int
    stamp: str
    """The time of rotation in its name; empty for the current file."""


def with_rotated_files(path: Path) -> list[Path]:
    """The rotated files by name, and then the current one. They may be gone when they are opened."""
    rotated = re.compile(re.escape(path.name) + _ROTATION_SUFFIX, re.ASCII)
    # Listing names alone is far cheaper, and a spool folder can be large.
    names = sorted(filter(rotated.fullmatch, os.listdir(path.parent)))  # noqa: PTH208
    return [*(path.with_name(name) for name in names), path]


def read_ads(
    file: BinaryIO, offset: int = 0, line: int = 1, chunk_bytes: int = CHUNK_BYTES
) -> Iterator[RawAd]:
    """The last block is whatever follows the last banner, and has no `end`."""
    file.seek(offset)
    return split_ads(iter(partial(file.read, chunk_bytes), b""), BANNER, offset, line)


def first_ad(file: BinaryIO) -> RawAd:
    return next(read_ads(file, chunk_bytes=16 * 1024))


def banner_time(block: RawAd) -> int:
    found = _CURRENT_TIME.search(block.banner) or _COMPLETION_DATE.search(block.banner)
    return int(found[1]) if found else 0


def _file_key(first: RawAd) -> str:
    return hashlib.blake2b(first.body + first.banner, digest_size=8).hexdigest()


class HistoryFollower:
    """One poll of one family of files. `cursor()` covers exactly the ads given so far."""

    def __init__(self, path: Path, cursor: Cursor, now: int) -> None:
        self._path, self._now = path, now
        self._places = {key: _ReadPosition(**place) for key, place in cursor.items()}
        self._gaps: list[Gap] = []
        self.caught_up = True

    def cursor(self) -> Cursor:
        return {key: asdict(place) for key, place in self._places.items()}

    def take_gaps(self) -> list[Gap]:
        gaps, self._gaps = self._gaps, []
        return gaps

    def stored(self) -> None:
        """The schedd removes these files itself."""

    def ads(self) -> Iterator[tuple[Path, RawAd]]:
        """New ads, oldest first. One without an `end` is the cut-off last ad of a rotated file."""
        files = self._survey()
        self._notice_losses(files)
        for key, found in files.items():
            self._places.setdefault(key, _ReadPosition(found.first_time))
        before = 0
        for key, found in files.items():
            place = self._places[key]
            if found.size != place.offset:
                yield from self._read(key, found, place)
            elif not found.stamp:
                place.time = max(place.time, self._now)
            if found.stamp and not place.closed and place.offset == found.size:
                place.closed = True
                if _overwrote_another(found, place):
                    self._lost(
                        before or place.time, place.time, "two rotations in one second overwrote a file"
                    )
            before = place.time

    def _survey(self) -> dict[str, _HistoryFile]:
        """The current file comes before the listing, so that a rotation in between cannot hide it."""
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

    def _notice_losses(self, files: dict[str, _HistoryFile]) -> None:
        gone = [self._places.pop(key) for key in list(self._places) if key not in files]
        unread = [place.time for place in gone if not place.closed]
        # With no known file left, nothing shows that the oldest one here is the next.
        if gone and not unread and not self._places:
            unread = [max(place.time for place in gone)]
        if unread:
            later = (found.first_time for found in files.values() if found.first_time >= max(unread))
            self._lost(
                min(unread), min(later, default=self._now), "rotation removed a file before it was read"
            )

    def _read(self, key: str, found: _HistoryFile, place: _ReadPosition) -> Iterator[tuple[Path, RawAd]]:
        with ExitStack() as stack:
            try:
                file = stack.enter_context(found.path.open("rb"))
            except FileNotFoundError:
                file = None
            if file is None or _file_key(first_ad(file)) != key:
                self.caught_up = False  # Rotated since the survey. The next poll finds it, or the gap.
                return
            if found.size < place.offset:
                self._lost(place.time, self._now, "the file has become shorter")
                place.offset, place.line = 0, 1
            for block in read_ads(file, place.offset, place.line):
                if block.end:
                    place.offset, place.line = block.end, block.line + block.lines
                    place.time = max(place.time, banner_time(block))
                    yield found.path, block
                elif found.stamp:
                    place.offset = file.tell()
                    if block.body.strip():
                        yield found.path, block
                elif block.body.strip():
                    self.caught_up = False  # The schedd is still writing this ad.
                else:
                    place.time = max(place.time, self._now)

    def _lost(self, start_time: int, end_time: int, cause: str) -> None:
        start_time = start_time or end_time or self._now
        cause = f"{self._path.name}: {cause}"
        self._gaps.append(Gap(start_time=start_time, end_time=max(start_time, end_time), cause=cause))


def _overwrote_another(found: _HistoryFile, place: _ReadPosition) -> bool:
    """A file that begins and is rotated within one second takes the name just given to the one before it."""
    try:
        rotated = calendar.timegm(time.strptime(found.stamp, "%Y%m%dT%H%M%S"))
    except ValueError:
        return False
    # The name is in the schedd's zone, which is a whole number of quarter hours from UTC.
    zone = rotated - found.first_time
    return place.time == found.first_time and zone % _QUARTER_HOUR == 0 and abs(zone) <= 14 * 3600
