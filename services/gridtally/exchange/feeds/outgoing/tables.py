"""Writes jobs as CSV and Parquet, with the same columns."""

import codecs
import csv
import io
import tempfile
from collections.abc import Iterable
from typing import IO, Any

import msgspec

from gridtally.exchange.feeds.rules import MAX_CELL, Style, utc
from gridtally_probe.output import spreadsheet_safe
from gridtally_probe.wire.feeds_pb2 import FeedJob

TABLE_FORMAT = 1
GROUP_ROWS = 10_000
TEXTS = (
    *("feed_id", "site", "cluster", "job_id", "user", "project", "account", "partition", "qos", "state"),
    *("exit_status", "name", "hosts", "gpu_types", "exclusive"),
)
TIMES = ("submit_time", "start_time", "end_time")
NUMBERS = (
    *("runs", "wall_seconds", "cpus", "gpus", "nodes", "memory_mib", "disk_mib"),
    *("cpu_seconds", "gpu_seconds", "used_cpu_seconds"),
)
CHARGES = ("charges", "refunds")
# The version comes last, where it also shows that a row is whole.
COLUMNS = (*TEXTS, *TIMES, *NUMBERS, "score", *CHARGES, "format_version")


def _row(job: FeedJob, style: Style) -> dict[str, object]:
    size = job.allocated
    same = ("site", "cluster", "job_id", "project", "partition", "exit_status", "wall_seconds", *TIMES)
    row = {name: getattr(job, name) for name in same} | style.details(job)
    row |= {name: getattr(size, name) for name in ("cpus", "gpus", "nodes", "memory_mib", "disk_mib")}
    row |= {
        "feed_id": job.id,
        "user": style.user(job),
        "name": "" if style.withhold_users else job.name,
        "hosts": job.hosts if len(job.hosts) <= MAX_CELL else "",
        "runs": int(job.is_last),
        "cpu_seconds": size.cpus * job.wall_seconds,
        "gpu_seconds": size.gpus * job.wall_seconds,
        "used_cpu_seconds": job.used_cpu_seconds if job.HasField("used_cpu_seconds") else None,
        "score": style.score_millis(job) / 1000 or None,
        "charges": {name: millis / 1000 for name, millis in sorted(job.charged_millis.items())},
        "refunds": {name: millis / 1000 for name, millis in sorted(job.refunded_millis.items())},
        "format_version": TABLE_FORMAT,
    }
    return row | {name: row[name][:MAX_CELL] for name in TEXTS}


def _cell(value: object) -> object:
    """A text that starts with a quote gets another, to tell it from the quote before a formula."""
    return spreadsheet_safe(
        f"'{value}" if isinstance(value, str) and value.lstrip().startswith("'") else value
    )


def write_csv(jobs: Iterable[FeedJob], style: Style, stream: IO[bytes]) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(stream))
    writer.writerow(COLUMNS)
    for job in jobs:
        row = _row(job, style) | {name: utc(getattr(job, name)) for name in TIMES}
        writer.writerow([_cell(row[name]) for name in COLUMNS])


def write_parquet(jobs: Iterable[FeedJob], style: Style, stream: IO[bytes]) -> None:
    import arro3.io
    from arro3.core import DataType, Field, Schema

    types = dict.fromkeys(TEXTS, DataType.string()) | dict.fromkeys(TIMES, DataType.timestamp("ms", tz="UTC"))
    key, value = Field("key", DataType.string(), nullable=False), Field("value", DataType.float64())
    types |= dict.fromkeys(CHARGES, DataType.map(key, value, False)) | {"score": DataType.float64()}
    schema = Schema([Field(name, types.get(name, DataType.int64())) for name in COLUMNS])
    sink: Any = _Sink(stream)
    with tempfile.TemporaryFile() as rows:  # The library streams only from a file.
        for job in jobs:
            row = _row(job, style) | {name: 1000 * getattr(job, name) for name in TIMES}
            rows.write(msgspec.json.encode(row) + b"\n")
        rows.seek(0)
        # The library writes no page checksums, but gzip has its own.
        batches = arro3.io.read_json(rows, schema)
        arro3.io.write_parquet(batches, sink, compression="gzip(6)", max_row_group_size=GROUP_ROWS)
    if sink.error:
        raise sink.error


class _Sink(io.RawIOBase):
    """Keeps a failed write from the Parquet library, which would panic and print a backtrace."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            if not self.error:
                self._stream.write(data)
        except OSError as error:
            self.error = error
        return len(data)
