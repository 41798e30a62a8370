"""Records how far an import has got, so that an interrupted import is listed as unfinished."""

import hashlib
import os
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path

from gridtally.api.client import Client
from gridtally.cli.installation import login
from gridtally_probe.batching import ReadCounts
from gridtally_probe.errors import InputError
from gridtally_probe.files import STANDARD_INPUT
from gridtally_probe.output import printable
from gridtally_probe.reading import BulkReading, ReadOptions, run_key, unpacked
from gridtally_probe.wire.admin_pb2 import Import, ImportInput, NoteImportRequest, NoteImportResponse
from gridtally_probe.wire.usage_pb2 import UsageRecord

MAX_FILE_NAMES = 20


class ImportProgress:
    def __init__(
        self, client: Client, paths: Sequence[str], options: ReadOptions, counts: ReadCounts, *, dry_run: bool
    ) -> None:
        self._client, self._counts, self._dry_run = client, counts, dry_run
        self._has_seen_a_job, self._bytes_read = False, 0
        self._being_read: tuple[ImportInput, int] | None = None
        """This holds the input that is being read, and the number of rows that came before it."""
        self.details = Import(
            id=secrets.randbits(48) or 1, site=options.site, who=login(), timezone=str(options.timezone)
        )
        self.details.files.extend(printable(path) for path in paths[:MAX_FILE_NAMES])
        for path in paths:
            file = Path(path)
            self.details.inputs.add(
                name_digest=_digest(os.fsencode(path if path == STANDARD_INPUT else file.absolute())),
                size_bytes=file.stat().st_size if file.is_file() else 0,
            )

    def report(self, *, charging: bool = False, ended: bool = False) -> None:
        if self._being_read:
            self._count_rows(*self._being_read)
        if charging:
            self.details.records = self._counts.read - self._counts.not_a_run
        if not self._dry_run:
            self._client.call(NoteImportRequest(details=self.details, ended=ended), NoteImportResponse)

    def withdraw(self) -> None:
        """Ends an import that was refused before it charged anything."""
        for source in self.details.inputs:
            source.read_to_end = False
        self.report(ended=True)

    def count_bytes(self, size: int) -> None:
        self._bytes_read += size

    def track(self, index: int, readings: Iterator[BulkReading]) -> Iterator[BulkReading]:
        """Yields the readings of one input, and notes its first job and how far it was read."""
        source, rows_before = self.details.inputs[index], self._counts.read
        self._being_read, self._bytes_read = (source, rows_before), 0
        try:
            for reading in readings:
                if isinstance(record := next(unpacked([reading])), UsageRecord):
                    source.first_job_digest = _digest(run_key(record).encode())
                    if not self._has_seen_a_job:
                        self._has_seen_a_job = True
                        self.report()
                    yield reading
                    break
                yield reading
            yield from readings
            source.read_to_end, source.size_bytes = True, max(source.size_bytes, self._bytes_read)
        except InputError:
            source.failed = True
            raise
        finally:
            self._count_rows(source, rows_before)
            self._being_read = None

    def _count_rows(self, source: ImportInput, rows_before: int) -> None:
        source.rows = self._counts.read - rows_before


def _digest(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest())
