"""Reads the rows of a Parquet file that may be damaged or hostile.

A few bytes of Parquet can stand for gigabytes, and the library has no limits and checks no page checksums.
So this module runs itself as a program with limited memory and time. That checks the file, and unpacks it
into lines of JSON.
"""

import contextlib
import functools
import io
import resource
import shutil
import signal
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import msgspec

from gridtally_probe import runner
from gridtally_probe.errors import InputError, UnavailableError

MAX_GROUP_BYTES = 256 * 2**20
MAX_ROWS_A_BYTE = 2
MAX_RATIO = 1000
MAX_MEMORY_BYTES = 2**30
CPU_SECONDS_A_MIB = 60
BATCH_ROWS = 32
"""A batch is small, so that one long text in many rows is seen before it has been multiplied."""

OUT_OF_MEMORY = f"unpacking it takes more than the limit of {MAX_MEMORY_BYTES >> 30} GiB of memory"
OUT_OF_TIME = f"unpacking it takes more than the limit of {CPU_SECONDS_A_MIB} s for each MiB"

# Parquet describes itself in Thrift. These are the fields that the checks need.
_THRIFT = """
struct Column {6: i64 unpacked_bytes, 7: i64 packed_bytes, 9: i64 data_offset, 11: i64 dictionary_offset}
struct Chunk {3: Column column}
struct RowGroup {1: list<Chunk> chunks, 3: i64 rows}
struct Footer {4: list<RowGroup> groups}
struct PageHeader {3: i32 packed_bytes, 4: i32 crc}
"""


class _LimitError(Exception):
    pass


def read_rows(
    stream: IO[bytes], name: str, columns: Sequence[str], max_cell_bytes: int
) -> Iterator[list[str]]:
    """Yields the names of those `columns` that the file has, then each row's cells as text."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "parquet"), Path(folder, "rows")
        with source.open("wb") as copy:  # Parquet is read from its end, and the stream may be a pipe.
            shutil.copyfileobj(stream, copy)
        try:
            runner.run([sys.executable, "-P", __file__, source, target, str(max_cell_bytes), *columns])
        except UnavailableError as error:
            cause = str(error).splitlines()[0]
            if cause.startswith("memory allocation"):  # The library's Rust says this, and aborts.
                cause = OUT_OF_MEMORY
            elif cause == f"exit status {-signal.SIGXCPU}":
                cause = OUT_OF_TIME
            raise InputError(f"{name}: {cause}") from error
        with target.open("rb") as lines:
            yield from map(msgspec.json.decode, lines)


def _main(source: str, target: str, max_cell_bytes: str, *columns: str) -> None:
    seconds = CPU_SECONDS_A_MIB * (1 + (Path(source).stat().st_size >> 20))
    limits = {resource.RLIMIT_DATA: MAX_MEMORY_BYTES, resource.RLIMIT_CPU: seconds, resource.RLIMIT_CORE: 0}
    for kind, limit in limits.items():
        with contextlib.suppress(ValueError):  # The host's own limit is lower.
            resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))
    if fault := _convert(Path(source), Path(target), int(max_cell_bytes), columns):
        print(fault)  # The runner puts standard output first, before any text of a panic.
        sys.exit(1)


def _convert(source: Path, target: Path, max_cell_bytes: int, columns: Sequence[str]) -> str | None:
    """Returns what went wrong, if anything."""
    room = MAX_RATIO * source.stat().st_size
    try:
        with target.open("wb") as output:
            for row in _rows(source, max_cell_bytes, columns):
                room -= output.write(msgspec.json.encode(row) + b"\n")
                if room < 0:
                    return f"unpacks to over {MAX_RATIO:,} times its size, which job records do not"
    except _LimitError as error:
        return str(error)
    except MemoryError:
        return OUT_OF_MEMORY
    except BaseException as error:  # A panic in the library's Rust is no Exception.
        if isinstance(error, OSError) and error.errno:
            return f"cannot be unpacked in {target.parent}: {error.strerror}"
        return f"the Parquet is damaged or cut short: {error}"
    return None


def _rows(source: Path, max_cell_bytes: int, wanted: Sequence[str]) -> Iterator[Sequence[str]]:
    from arro3.core import DataType
    from arro3.io import read_parquet

    with source.open("rb") as file:
        _check_footer(file)
    batches = read_parquet(source, batch_size=BATCH_ROWS)
    fields = zip(batches.schema.names, batches.schema.types, strict=True)
    columns = [name for name, kind in fields if name in wanted and not DataType.is_nested(kind)]
    yield columns
    for batch in batches:
        texts = [["" if cell is None else str(cell) for cell in batch[name].to_pylist()] for name in columns]
        if any(len(text.encode()) > max_cell_bytes for column in texts for text in column):
            raise _LimitError(f"a cell is larger than the limit of {max_cell_bytes >> 10} KiB")
        yield from zip(*texts, strict=True)


def _check_footer(file: IO[bytes]) -> None:
    size = file.seek(-8, io.SEEK_END) + 8
    footer_bytes = int.from_bytes(file.read(4), "little")
    if file.read(4) != b"PAR1" or footer_bytes > size - 8:
        raise ValueError("it has no footer")
    file.seek(size - 8 - footer_bytes)
    groups = _read_struct(file, "Footer").groups
    if sum(group.rows for group in groups) > MAX_ROWS_A_BYTE * size:
        raise _LimitError(f"it packs over {MAX_ROWS_A_BYTE} rows into a byte, which job records do not")
    for group in groups:
        if sum(chunk.column.unpacked_bytes for chunk in group.chunks) > MAX_GROUP_BYTES:
            raise _LimitError(f"a row group unpacks to more than the limit of {MAX_GROUP_BYTES >> 20} MiB")
        for chunk in group.chunks:
            _check_pages(file, chunk.column)


def _check_pages(file: IO[bytes], column: Any) -> None:
    end = file.seek(column.dictionary_offset or column.data_offset) + column.packed_bytes
    while (offset := file.tell()) < end:
        header = _read_struct(file, "PageHeader")
        if not 0 <= header.packed_bytes <= end - offset:
            raise ValueError(f"the page at byte {offset} has a wrong size")
        checksum = zlib.crc32(file.read(header.packed_bytes))
        if header.crc is not None and header.crc % 2**32 != checksum:
            raise ValueError(f"the page at byte {offset} does not match its checksum")


def _read_struct(file: IO[bytes], kind: str) -> Any:
    from thriftpy2.protocol.compact import TCompactProtocol

    struct = getattr(_structs(), kind)()
    TCompactProtocol(file).read_struct(struct)  # type: ignore[no-untyped-call]
    return struct


@functools.cache
def _structs() -> Any:
    import thriftpy2

    return thriftpy2.load_fp(io.StringIO(_THRIFT), "parquet_thrift")


if __name__ == "__main__":
    _main(*sys.argv[1:])
