"""Opens scheduler files, folders and pipes, and hands each to the reader that recognises it."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from stat import S_ISDIR
from typing import BinaryIO, Protocol, cast

from gridtally_probe.batching import TRUNCATED_FROM
from gridtally_probe.errors import InputError
from gridtally_probe.htcondor import files as htcondor_files
from gridtally_probe.reading import BulkReading, Reading, ReadOptions
from gridtally_probe.slurm import files as slurm_files
from gridtally_probe.wire.usage_pb2 import Reject

STANDARD_INPUT = "-"
HEAD_BYTES = 64 * 1024
# Past its first FREE_UNPACKED_BYTES, gzip data may unpack to at most MAX_GZIP_RATIO times its size.
MAX_GZIP_RATIO = 400
FREE_UNPACKED_BYTES = 64 * 2**20

_ACCEPTED_FORMATS = (
    "Accepted, plain or gzipped: `sacct -P` output (with its header, or with --fields), sacct's plain table, "
    "sacct or slurmrestd JSON, `scontrol show job` output, Slurm's job completion log, HTCondor history, "
    "epoch and per-job files, and condor_history or condor_q output as -long, -json, -long:jsonl, -xml or "
    "-af:h"
)


class UnknownFormatError(InputError):
    """No reader recognises the file."""


class Reader(Protocol):
    """A reader recognises and reads the files of one scheduler or accounting system."""

    def recognises(self, head: bytes, options: ReadOptions) -> bool: ...

    def read(self, stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[BulkReading]: ...


def list_files(paths: Sequence[str]) -> list[str]:
    """Lists the files to read. Folders are walked in sorted order, without their hidden files."""
    files: list[str] = []
    for path in paths:
        try:
            if path != STANDARD_INPUT and S_ISDIR(Path(path).stat().st_mode):
                files.extend(_walk(Path(path), set()))
            else:
                files.append(path)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from error
    return files


def _walk(folder: Path, visited: set[Path]) -> Iterator[str]:
    if folder.resolve() in visited:  # links may form a loop
        return
    visited.add(folder.resolve())
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _walk(entry, visited)
        elif entry.is_file() or not entry.exists():  # a dead link is reported when it is read
            yield str(entry)


def read_file(
    path: str,
    options: ReadOptions,
    progress: Callable[[int], None] | None = None,
    further: Mapping[str, Reader] | None = None,
) -> Iterator[BulkReading]:
    """Yields one reading for each row or ad in a file.

    `progress` is called with the size of each chunk read, before unpacking. `further` maps the names of extra
    formats to their readers, which are tried first.
    """
    further = further or {}
    name = "standard input" if path == STANDARD_INPUT else _as_valid_utf8(path)
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(Path(path).open("rb"))
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}") from error
        content = _StreamWithHead(file, name, progress)
        if content.head.startswith(b"\x1f\x8b"):
            content = _StreamWithHead(gzip.GzipFile(fileobj=content), name, _gzip_bomb_guard(content, name))
        head = content.head
        if len(head) < HEAD_BYTES and not head.removeprefix(codecs.BOM_UTF8).strip():
            return
        stream = io.BufferedReader(content, HEAD_BYTES)
        # Slurm comes last because --fields makes almost any text look like sacct output.
        readers: list[Reader] = [*further.values(), htcondor_files, slurm_files]
        reader = next((candidate for candidate in readers if candidate.recognises(head, options)), None)
        if reader is None:
            first_line = head.lstrip().partition(b"\n")[0][:60].decode(errors="replace")
            accepted = "; ".join([_ACCEPTED_FORMATS, *further])
            raise UnknownFormatError(
                f"{name}: the format is not recognised; it starts with {first_line!r}. {accepted}."
            )
        if (
            reader in further.values()
        ):  # Enough is unpacked to detect a gzip bomb before time goes on parsing.
            stream = io.BufferedReader(cast(_StreamWithHead, stream), FREE_UNPACKED_BYTES + 2**20)
            stream.peek(1)
        yield from reader.read(stream, name, options)


def reread(reject: Reject) -> Iterator[Reading]:
    """Reads the content of a stored reject again, for example after the readers were upgraded."""
    if TRUNCATED_FROM in reject.context:
        raise InputError(f"{reject.place}: only the start of it was kept; import its file again")
    for reader in (slurm_files, htcondor_files):
        with suppress(InputError):
            return iter(list(reader.reread(reject)))
    raise InputError(f"{reject.place}: no reader can read this {reject.content_format!r} content")


def _as_valid_utf8(path: str) -> str:
    """Escapes the invalid bytes in a file's name, because protobuf strings must be valid UTF-8."""
    return path.encode(errors="backslashreplace").decode()


class _StreamWithHead(io.RawIOBase):
    """Wraps a stream so that its first bytes can be examined without seeking, which pipes do not allow."""

    def __init__(
        self, source: BinaryIO | gzip.GzipFile, name: str, progress: Callable[[int], None] | None
    ) -> None:
        self._source, self._name, self._progress = source, name, progress
        self.fetched_bytes = 0
        self.head = self._fetch(HEAD_BYTES)
        self._unread_head = io.BytesIO(self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._unread_head.read(len(buffer)) or self._fetch(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _fetch(self, size: int) -> bytes:
        try:
            data = self._source.read(size)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self._name}: the gzip data is damaged or cut short: {error}") from error
        except OSError as error:
            raise InputError(f"{self._name}: {error.strerror or error}") from error
        self.fetched_bytes += len(data)
        if self._progress and data:
            self._progress(len(data))
        return data


def _gzip_bomb_guard(packed: _StreamWithHead, name: str) -> Callable[[int], None]:
    unpacked_bytes = 0

    def count(size: int) -> None:
        nonlocal unpacked_bytes
        unpacked_bytes += size
        if unpacked_bytes > max(FREE_UNPACKED_BYTES, MAX_GZIP_RATIO * packed.fetched_bytes):
            raise InputError(
                f"{name}: unpacks to over {MAX_GZIP_RATIO} times its size, which job records do not. "
                "If you trust it, unpack it with gunzip first"
            )

    return count
