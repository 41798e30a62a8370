"""The formats that are sent as messages, and how their records are put together."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from gridtally.exchange.feeds.outgoing import apel, auditor, gratia, tables
from gridtally.exchange.feeds.outgoing.style import Style
from gridtally_probe.wire.feeds_pb2 import FeedJob


class Format(NamedTuple):
    job_record: Callable[[FeedJob, Style], bytes] | None
    """None for monthly summaries."""
    opening: bytes
    between: bytes = b""
    closing: bytes = b""
    suffix: str = ".apel"
    message_records: int = 1000

    def framed(self, records: Iterable[bytes]) -> Iterator[bytes]:
        yield self.opening
        for number, record in enumerate(records):
            yield self.between + record if number else record
        yield self.closing


FORMATS = {
    **{
        kind: Format(apel.job_record if kind == "apel-jobs" else None, f"{header}\n".encode())
        for kind, header in apel.HEADERS.items()
    },
    "gratia": Format(gratia.job_record, b"<RecordEnvelope>\n", b"\n", b"\n</RecordEnvelope>\n", ".xml", 200),
    "auditor": Format(auditor.job_record, b"[\n", b",\n", b"\n]\n", ".json", 200),
}
TABLES = {"csv": tables.write_csv, "parquet": tables.write_parquet}
SUMMARIES = frozenset(kind for kind, each in FORMATS.items() if not each.job_record)
