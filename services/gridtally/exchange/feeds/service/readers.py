"""Lists the feed readers, which `gridtally import` tries before the schedulers' readers."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, cast

from gridtally.exchange.feeds.incoming import apel, gratia, tables
from gridtally.exchange.feeds.incoming.auditor import AuditorReader
from gridtally.exchange.feeds.settings import FeedSettings
from gridtally_probe.files import FREE_UNPACKED_BYTES, Reader
from gridtally_probe.reading import BulkReading, ReadOptions


def feed_readers(settings: FeedSettings) -> dict[str, Reader]:
    readers: dict[str, Reader] = {
        "APEL job messages": apel,
        "usage-record XML": gratia,
        "AUDITOR JSON": AuditorReader(settings.auditor),
        "the CSV and Parquet of `gridtally export`": tables,
    }
    return {name: _ReadingAhead(reader) for name, reader in readers.items()}


@dataclass(frozen=True)
class _ReadingAhead:
    """Wraps a reader, and unpacks enough to detect a gzip bomb before time is spent on parsing."""

    reader: Reader

    def recognises(self, head: bytes, options: ReadOptions) -> bool:
        return self.reader.recognises(head, options)

    def read(self, stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[BulkReading]:
        ahead = io.BufferedReader(cast(io.RawIOBase, stream), FREE_UNPACKED_BYTES + 2**20)
        ahead.peek(1)
        return self.reader.read(ahead, name, options)
