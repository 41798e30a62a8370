"""Packs readings into batches that fit one Kafka message."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from zlib import crc32

from gridtally_probe.errors import GridtallyError
from gridtally_probe.packing import Memo, PackedRecord, read_table, unpack, write_table
from gridtally_probe.reading import FORMAT_VERSION, RECORDLESS_FORMAT, BulkReading, NotARun
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch, UsageRecord

MAX_BATCH_ITEMS = 2_000
MAX_BATCH_BYTES = 900_000
MAX_ASSOCIATIONS_BYTES = 800_000
MAX_REJECT_CONTENT_BYTES = 256 * 1024
PROBE_BATCH_BYTES = MAX_REJECT_CONTENT_BYTES - 100
"""A probe's batches stay this small, so that a worker of an older release can store one whole as a reject."""
TRUNCATED_FROM = "cut_from_bytes"
"""This key of a reject's context gives the size that its content had before it was truncated."""

_MAX_PAYLOAD_BYTES = MAX_BATCH_BYTES - 100  # the rest is for the version, and an import's id and number
_FRAME_BYTES = 4  # an item's tag and length
_ROW_BYTES = 160
"""A row of a table takes at most this much, apart from its hosts and its name."""
_LARGEST_ROW_BYTES = 16_000
"""A larger record travels as a message, so that no table passes its limit when it is unpacked."""
_DAY_BYTES = 30
"""A job is charged day by day, so each day of a long one takes this much of a batch's room."""
_MAX_TEXT_LENGTH = 2_000


@dataclass
class ReadCounts:
    read: int = 0
    not_a_run: int = 0


def pack_batches(
    readings: Iterable[BulkReading],
    counts: ReadCounts,
    fill_bytes: int = _MAX_PAYLOAD_BYTES,
    *,
    sort_every: int = 0,
) -> Iterator[UsageBatch]:
    """Packs readings into batches. If reading fails, the last batch is yielded before the error.

    With `sort_every`, so many readings at a time are grouped by user, which makes them quicker to book.
    """
    kept = _without_non_runs(readings, counts)
    items: list[BulkReading] = []
    shapes: set[bytes] = set()
    used_bytes = 0
    try:
        for reading in _grouped_by_user(kept, sort_every) if sort_every else kept:
            if isinstance(reading, PackedRecord):
                row, shape_size = reading.row, len(reading.shape) + _FRAME_BYTES
                size = _ROW_BYTES + 4 * (len(row.name) + len(row.hosts))  # A character has up to 4 bytes.
                if size + shape_size > _LARGEST_ROW_BYTES:
                    reading = unpack(reading.shape, row)
            if not isinstance(reading, PackedRecord):
                reading = _within_limit(reading)
                size, shape_size = reading.ByteSize() + _FRAME_BYTES, 0
            size += _DAY_BYTES * _days_of(reading)
            if len(items) == MAX_BATCH_ITEMS or (items and used_bytes + size + shape_size > fill_bytes):
                yield _batch_of(items)
                items, shapes, used_bytes = [], set(), 0
            if isinstance(reading, PackedRecord) and reading.shape not in shapes:
                shapes.add(reading.shape)
                size += shape_size
            items.append(reading)
            used_bytes += size
    except GridtallyError:
        if items:
            yield _batch_of(items)
        raise
    if items:
        yield _batch_of(items)


_Kept = PackedRecord | UsageRecord | Reject


def _days_of(reading: _Kept) -> int:
    if isinstance(reading, PackedRecord):
        return max(reading.row.end_time - reading.row.start_time, 0) // 86_400
    attempts = reading.attempts if isinstance(reading, UsageRecord) else ()
    return sum(max(attempt.end_time - attempt.start_time, 0) for attempt in attempts) // 86_400


def _without_non_runs(readings: Iterable[BulkReading], counts: ReadCounts) -> Iterator[_Kept]:
    for reading in readings:
        counts.read += 1
        if isinstance(reading, NotARun):
            counts.not_a_run += 1
        else:
            yield reading


def _grouped_by_user(readings: Iterator[_Kept], size: int) -> Iterator[_Kept]:
    """A record that is a message keeps its place, as it may be an earlier report of a running job."""
    window: list[PackedRecord] = []
    for reading in readings:
        if isinstance(reading, PackedRecord):
            window.append(reading)
        if len(window) == size or isinstance(reading, UsageRecord):
            yield from _sorted_if_many(window)
            window = []
        if not isinstance(reading, PackedRecord):
            yield reading
    yield from _sorted_if_many(window)


def _sorted_if_many(records: list[PackedRecord]) -> list[PackedRecord]:
    if len(records) <= MAX_BATCH_ITEMS:
        return records
    return sorted(records, key=lambda record: _PLACE_OF_USER[record.shape])


_PLACE_OF_USER: Memo[bytes, int] = Memo(
    lambda shape: crc32(UsageRecord.FromString(shape).user.encode()), len, 2**22
)
"""Users are shuffled, so that both halves of a window have their share of the small projects."""


def _within_limit(reading: UsageRecord | Reject) -> UsageRecord | Reject:
    if isinstance(reading, UsageRecord) and reading.ByteSize() + _FRAME_BYTES > _MAX_PAYLOAD_BYTES:
        reading = reject_record(reading, f"too large for a batch of {MAX_BATCH_BYTES:,} bytes")
    return truncate_reject(reading) if isinstance(reading, Reject) else reading


def _batch_of(items: Sequence[BulkReading]) -> UsageBatch:
    batch = UsageBatch(format_version=FORMAT_VERSION)
    packed = [item for item in items if isinstance(item, PackedRecord)]
    write_table(batch.table, packed)
    for item in items if len(packed) < len(items) else ():
        if isinstance(item, UsageRecord):
            batch.records.add().CopyFrom(item)  # `append` would serialise and parse it
        elif isinstance(item, Reject):
            batch.rejects.append(item)
    return batch


def records_in(batch: UsageBatch) -> list[UsageRecord]:
    """Returns all records of a batch as messages. Raises ValueError if its table is malformed."""
    return [*batch.records, *(unpack(packed.shape, packed.row) for packed in read_table(batch.table))]


def truncate_reject(reject: Reject) -> Reject:
    """Returns a copy of the reject that fits in a batch. Its reason says what was truncated."""
    truncated = Reject(
        site=_truncate_text(reject.site),
        cluster=_truncate_text(reject.cluster),
        place=_truncate_text(reject.place),
        reason=_truncate_text(reject.reason),
        content=reject.content[:MAX_REJECT_CONTENT_BYTES],
        content_format=_truncate_text(reject.content_format),
        context=reject.context,
        local_id=_truncate_text(reject.local_id),
        submit_time=reject.submit_time,
        format_version=reject.format_version or RECORDLESS_FORMAT,
    )
    if len(reject.content) > len(truncated.content):
        truncated.reason += (
            f" (content cut to the first {len(truncated.content):,} of {len(reject.content):,} bytes)"
        )
        truncated.context[TRUNCATED_FROM] = str(len(reject.content))
    if truncated.ByteSize() + _FRAME_BYTES > _MAX_PAYLOAD_BYTES:
        truncated.reason += " (context cut: too large to keep)"
        truncated.context.clear()
        truncated.context[TRUNCATED_FROM] = str(len(reject.content))
    return truncated


def _truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_TEXT_LENGTH else f"{text[: _MAX_TEXT_LENGTH - 6]} [cut]"


def reject_record(record: UsageRecord, reason: str, format_version: int = FORMAT_VERSION) -> Reject:
    """Wraps a record in a reject, so that an operator can see why it was not charged."""
    return Reject(
        site=record.site,
        cluster=record.cluster,
        place=f"job {record.job_id or record.local_id}",
        reason=reason,
        content=record.SerializeToString(deterministic=True),
        content_format="UsageRecord",
        local_id=record.local_id,
        submit_time=record.submit_time,
        format_version=format_version,
    )


def count_items(batch: UsageBatch) -> int:
    """Returns how many records and rejects a batch has."""
    return len(batch.records) + len(batch.table.shape_number) + len(batch.rejects)
