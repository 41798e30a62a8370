"""Jobs as CSV and Parquet, with the same columns."""

import codecs
import csv
from collections.abc import Iterable
from typing import IO

from more_itertools import chunked

from gridtally.exchange.feeds.outgoing.style import MAX_CELL, Style, utc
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
    import pyarrow as pa  # type: ignore[import-untyped]
    import pyarrow.parquet as pq  # type: ignore[import-untyped]

    types = dict.fromkeys(TEXTS, pa.string()) | dict.fromkeys(TIMES, pa.timestamp("s", "UTC"))
    types |= dict.fromkeys(CHARGES, pa.map_(pa.string(), pa.float64())) | {"score": pa.float64()}
    schema = pa.schema([(name, types.get(name, pa.int64())) for name in COLUMNS])
    writer = pq.ParquetWriter(stream, schema, write_page_checksum=True)
    for group in chunked((_row(job, style) for job in jobs), GROUP_ROWS):
        writer.write_table(pa.Table.from_pylist(group, schema))
    writer.close()
