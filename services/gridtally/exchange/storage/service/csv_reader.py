"""Reads storage readings from CSV, for `gridtally import`."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import BinaryIO
from unicodedata import normalize

from gridtally.exchange.storage.service.names import plain_name
from gridtally.spreadsheets.columns import Layout, match
from gridtally.spreadsheets.tables import MAX_TITLE_ROWS, Conventions, read_csv
from gridtally.values.models import MAX_ERRORS_SHOWN
from gridtally_probe.errors import InputError
from gridtally_probe.htcondor import files as htcondor_files
from gridtally_probe.reading import ReadOptions
from gridtally_probe.slurm import files as slurm_files
from gridtally_probe.storage.records import reading_record
from gridtally_probe.wire.usage_pb2 import UsageRecord

READINGS = Layout(
    "storage readings",
    {
        "date": "day",
        "project": "project_name project_code account project_id",
        "filesystem": "filesystem_name fs",
        "tib": "used_tib size_tib tib_used",
    },
    required=("date", "project", "filesystem", "tib"),
    max_rows=1_000_000,
)
MAX_BYTES = 64 * 2**20


@dataclass
class ReadingsReader:
    conventions: Conventions
    warn: Callable[[list[str]], None]
    check_names: Callable[[str, Mapping[tuple[str, str], tuple[str, str]]], None]
    """This gets the site, and the first and last date of each project and file system. It may refuse them."""
    has_read: bool = False

    def recognises(self, head: bytes, options: ReadOptions) -> bool:
        """Three of the four columns will do, so that `read` can name the one that is missing."""
        lines = head.replace(b"\0", b"").decode(errors="ignore").splitlines()[: MAX_TITLE_ROWS + 1]
        headers = (match(READINGS, re.split("[,;\t|]", line[:2000])) for line in lines)
        # In a scheduler's file, a job's name could imitate the header.
        return any(len(header.missing) <= 1 for header in headers) and not any(
            scheduler.recognises(head, options) for scheduler in (htcondor_files, slurm_files)
        )

    def read(self, stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[UsageRecord]:
        """Yields all readings or none: if one were left out, the reading before it would hold on."""
        if len(content := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise InputError(f"{name}: a table of readings may have at most {MAX_BYTES >> 20} MiB; split it")
        table = read_csv(content, name, [READINGS], self.conventions)
        self.warn(table.warnings)
        # A year of readings takes far less memory as bytes than as messages.
        series: dict[tuple[str, str], list[tuple[str, bytes]]] = {}
        first_seen: dict[str, tuple[int, int]] = {}
        spellings: dict[tuple[str, str], str] = {}
        errors = []
        for line, cells in table.rows:
            row = {column: normalize("NFKC", cell) for column, cell in zip(table.columns, cells, strict=True)}
            try:
                record = _record(options.site, row)
                project, size = record.account, record.readings[0].size_bytes
                for column, own in (("project", project), ("filesystem", record.partition)):
                    if (other := spellings.setdefault((column, plain_name(own)), own)) != own:
                        raise ValueError(
                            f"{column}: {own!r} differs only in case or punctuation from {other!r}"
                        )
                first_line, first_size = first_seen.setdefault(record.local_id + row["date"], (line, size))
                if first_size != size:
                    raise ValueError(
                        f"line {first_line} gives another size for the same project, file system and day"
                    )
                readings = series.setdefault((project, record.partition), [])
                readings.append((row["date"], record.SerializeToString()))
            except ValueError as error:
                errors.append(f"{name}:{line}: {error}")
                if len(errors) == MAX_ERRORS_SHOWN:
                    break
        if errors:
            raise InputError("\n".join(errors))
        spans = {key: (min(readings)[0], max(readings)[0]) for key, readings in series.items()}
        try:
            self.check_names(options.site, spans)
        except ValueError as error:
            raise InputError(f"{name}: {error}") from None
        if (last := max(last for _, last in spans.values())) > str(datetime.now(options.timezone).date()):
            self.warn([f"{name}: {last} is still to come, and its readings are charged only then"])
        self.has_read = True
        for readings in series.values():  # In this order, most months are written by one batch.
            yield from (UsageRecord.FromString(content) for _, content in sorted(readings))


def _record(site: str, row: dict[str, str]) -> UsageRecord:
    for column, cell in row.items():
        if not cell:
            raise ValueError(f"{column}: a value is required")
    return reading_record(
        site, row["project"], row["filesystem"], date.fromisoformat(row["date"]), Decimal(row["tib"])
    )
