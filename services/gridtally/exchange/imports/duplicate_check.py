"""Refuses an import whose jobs are stored under another name, or appear under two names in its files."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import combinations, groupby, islice
from operator import itemgetter

import msgspec
from more_itertools import unique_everseen

from gridtally.ledger.joining.identity import duplicate_difference
from gridtally.values.amounts import count
from gridtally_probe.errors import InputError
from gridtally_probe.packing import Row, pack, read_table, unpack
from gridtally_probe.reading import run_key
from gridtally_probe.wire.ingest_pb2 import FindTwinsResponse
from gridtally_probe.wire.usage_pb2 import UsageBatch, UsageRecord

MAX_RUNS_COMPARED = 200
"""At most this many runs with the same job id are compared with one another."""
_encode, _decode = msgspec.msgpack.encode, msgspec.msgpack.Decoder(Row).decode


class DuplicateCheck:
    def __init__(self, *, several_files: bool) -> None:
        self._duplicates, self._example = 0, ""
        # An unnamed database lives in a temporary file, so that memory does not grow with the import.
        self._seen = sqlite3.connect("") if several_files else None
        if self._seen:
            self._seen.execute("CREATE TABLE seen (job_id TEXT, shape BLOB, row BLOB)")

    def add_stored(self, response: FindTwinsResponse) -> None:
        self._count(response.twins, response.example)

    def add(self, batch: UsageBatch) -> None:
        if self._seen:
            records = [
                *read_table(batch.table),
                *(pack(record) for record in batch.records if record.attempts),
            ]
            rows = [(one.row.job_id.removesuffix(".0"), one.shape, _encode(one.row)) for one in records]
            self._seen.executemany("INSERT INTO seen VALUES (?, ?, ?)", rows)

    def refuse_duplicates(self) -> None:
        """Raises InputError if any job of the batches would be charged twice."""
        for record, other in self._pairs_with_same_job_id():
            if difference := duplicate_difference(record, other):
                self._count(1, f"job {record.job_id} is also in this import {difference}")
        if self._duplicates:
            raise InputError(
                f"nothing was imported: {count(self._duplicates, 'job')} would be charged twice or misdated. "
                f"For example, {self._example}.\n"
                "Give the same --site, --cluster and --timezone as before. If those were wrong, undo that "
                "import first (`gridtally imports`, `gridtally void --import`). "
                "If these are other jobs, add --force."
            )

    def _count(self, duplicates: int, example: str) -> None:
        self._duplicates += duplicates
        self._example = self._example or example

    def _pairs_with_same_job_id(self) -> Iterator[tuple[UsageRecord, UsageRecord]]:
        if not self._seen:
            return
        query = """SELECT DISTINCT job_id, shape, row FROM seen
            WHERE job_id IN (SELECT job_id FROM seen GROUP BY 1 HAVING count(*) > 1) ORDER BY 1"""
        with closing(self._seen):
            for _, rows in groupby(self._seen.execute(query), key=itemgetter(0)):
                records = unique_everseen((unpack(shape, _decode(row)) for _, shape, row in rows), run_key)
                yield from combinations(islice(records, MAX_RUNS_COMPARED), 2)
