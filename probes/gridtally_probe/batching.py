"""Packs readings into batches that fit one Kafka message."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gridtally_probe.errors import GridtallyError
from gridtally_probe.reading import FORMAT_VERSION, RECORDLESS_FORMAT, NotARun, Reading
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
_MAX_TEXT_LENGTH = 2_000


@dataclass
class ReadCounts:
    read: int = 0
    not_a_run: int = 0


def pack_batches(
    readings: Iterable[Reading], counts: ReadCounts, fill_bytes: int = _MAX_PAYLOAD_BYTES
) -> Iterator[UsageBatch]:
    """Packs readings into batches. If reading fails, the last batch is yielded before the error."""
    batch, item_count, used_bytes = UsageBatch(format_version=FORMAT_VERSION), 0, 0
    try:
        for reading in readings:
            counts.read += 1
            if isinstance(reading, NotARun):
                counts.not_a_run += 1
                continue
            size = reading.ByteSize() + _FRAME_BYTES
            if size > _MAX_PAYLOAD_BYTES and isinstance(reading, UsageRecord):
                reading = reject_record(reading, f"too large for a batch of {MAX_BATCH_BYTES:,} bytes")
            if isinstance(reading, Reject):
                reading = truncate_reject(reading)
                size = reading.ByteSize() + _FRAME_BYTES
            if item_count == MAX_BATCH_ITEMS or (item_count and used_bytes + size > fill_bytes):
                yield batch
                batch, item_count, used_bytes = UsageBatch(format_version=FORMAT_VERSION), 0, 0
            if isinstance(reading, UsageRecord):
                batch.records.add().CopyFrom(reading)  # `append` would serialise and parse it
            else:
                batch.rejects.append(reading)
            item_count += 1
            used_bytes += size
    except GridtallyError:
        if item_count:
            yield batch
        raise
    if item_count:
        yield batch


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
