"""Splits a usage record into a shape, which many jobs share, and a row of the job's own values.

A protobuf message is slow to read and write from Python. So large numbers of jobs travel as shapes and
rows, and whatever depends only on the shape is worked out once for all of its jobs.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import compress, repeat
from operator import attrgetter
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from gridtally_probe.wire.usage_pb2 import RecordTable, UsageRecord

MAX_ROWS = 50_000
MAX_UNPACKED_BYTES = 64 * 2**20
"""The shapes of one table may add up to this much, with each counted once for every row that has it."""

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Row(Struct, frozen=True, gc=False, array_like=True, omit_defaults=True):
    """The fields of a UsageRecord that differ from job to job. The books store them in this order."""

    local_id: str
    job_id: str
    submit_time: int
    observed_time: int
    start_time: int
    """This field and the next three are those of the job's last attempt."""
    end_time: int
    wall_seconds: int
    hosts: str = ""
    name: str = ""
    time_limit_seconds: int = 0
    used_cpu_millis: int = 0
    used_gpu_millis: int = 0
    peak_memory_mib: int = 0
    energy_joules: int = 0


class PackedRecord(Struct, frozen=True, gc=False):
    shape: bytes
    """A serialised UsageRecord without the row's fields. An optional one that is known stays in it, as 0."""
    row: Row


COLUMNS: tuple[str, ...] = Row.__struct_fields__
_OF_ATTEMPT = ("start_time", "end_time", "wall_seconds", "hosts")
_OF_RECORD = tuple(name for name in COLUMNS if name not in _OF_ATTEMPT)
_attempt_columns, _record_columns = attrgetter(*_OF_ATTEMPT), attrgetter(*_OF_RECORD)
_BLANK = astuple(Row("", "", 0, 0, 0, 0, 0))


def pack(record: UsageRecord) -> PackedRecord:
    shape = UsageRecord()
    shape.CopyFrom(record)
    attempt = shape.attempts[-1] if shape.attempts else None
    values = []
    for name, blank in zip(COLUMNS, _BLANK, strict=True):
        owner = attempt if name in _OF_ATTEMPT else shape
        values.append(value := getattr(owner, name, blank))
        if value:
            setattr(owner, name, blank)
    return PackedRecord(shape.SerializeToString(deterministic=True), Row(*values))


def unpack(shape: bytes, row: Row, into: UsageRecord | None = None) -> UsageRecord:
    """Returns the whole record. `into` saves a copy where the record is part of another message."""
    record = UsageRecord() if into is None else into
    record.ParseFromString(shape)
    for name in compress(_OF_RECORD, _record_columns(row)):
        setattr(record, name, getattr(row, name))
    if attempts := record.attempts:
        last = attempts[-1]
        last.start_time, last.end_time, last.wall_seconds, last.hosts = _attempt_columns(row)
    return record


def write_table(table: RecordTable, records: Sequence[PackedRecord]) -> None:
    """Fills an empty table. A column that has only zeros or empty texts is left out."""
    if not records:
        return
    numbers: dict[bytes, int] = {}
    table.shape_number.extend([numbers.setdefault(record.shape, len(numbers)) for record in records])
    for shape in numbers:
        table.shapes.add().MergeFromString(shape)
    rows = [record.row for record in records]
    for name in COLUMNS:
        if any(column := list(map(attrgetter(name), rows))):
            getattr(table, name).extend(column)


def read_table(table: RecordTable) -> list[PackedRecord]:
    """Raises ValueError if the table is malformed."""
    numbers = table.shape_number[:]
    if len(numbers) > MAX_ROWS:
        raise ValueError(f"its table has more than {MAX_ROWS:,} rows")
    columns = [getattr(table, name)[:] for name in COLUMNS]
    if any(len(column) not in (0, len(numbers)) for column in columns):
        raise ValueError("the columns of its table differ in length")
    distinct = [_checked_shapes[shape.SerializeToString(deterministic=True)] for shape in table.shapes[:]]
    if numbers and max(numbers) >= len(distinct):
        raise ValueError("a row of its table names a shape that the table lacks")
    shapes = [distinct[number] for number in numbers]
    if sum(map(len, shapes)) > MAX_UNPACKED_BYTES:
        raise ValueError(f"its table stands for more than {MAX_UNPACKED_BYTES >> 20} MiB of records")
    filled = [column or repeat(blank) for column, blank in zip(columns, _BLANK, strict=True)]
    return list(map(PackedRecord, shapes, map(Row, *filled)))


class Memo(dict[Key, Value]):
    """Remembers what a function returned, and starts afresh once the keys take `max_bytes`.

    Unlike lru_cache it is bounded by size, which matters because one shape can be very large.
    """

    def __init__(self, work: Callable[[Key], Value], size: Callable[[Key], int], max_bytes: int) -> None:
        self._work, self._size, self._max_bytes = work, size, max_bytes
        self._bytes = 0

    def __missing__(self, key: Key) -> Value:
        if self._bytes > self._max_bytes:
            self.clear()
            self._bytes = 0
        value = self[key] = self._work(key)
        self._bytes += 60 + self._size(key)
        return value


SHAPE_MEMO_BYTES = 6 * 2**20
"""This holds about 50,000 usual shapes. With their prices, those take up to 100 MB."""


def _checked_shape(shape: bytes) -> bytes:
    record = UsageRecord.FromString(shape)
    if any(_record_columns(record)) or (record.attempts and any(_attempt_columns(record.attempts[-1]))):
        raise ValueError("a shape of its table has a field that belongs in a column")
    return shape


_checked_shapes = Memo(_checked_shape, len, SHAPE_MEMO_BYTES)
