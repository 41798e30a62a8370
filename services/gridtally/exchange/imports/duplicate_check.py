"""Jobs that an import would charge twice: held already under another name, or in two of its own files."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import combinations, groupby, islice

from gridtally.api.client import Client
from gridtally.ledger.joining.identity import duplicate_difference, job_stem
from gridtally.values.amounts import count
from gridtally_probe.errors import InputError
from gridtally_probe.reading import run_key
from gridtally_probe.wire.ingest_pb2 import FindTwinsRequest, FindTwinsResponse
from gridtally_probe.wire.usage_pb2 import UsageBatch, UsageRecord

MAX_NAMESAKES = 200
"""Of one job id, to compare with each other."""


class DuplicateCheck:
    def __init__(self, client: Client, *, several_files: bool) -> None:
        self._client, self._twins, self._example = client, 0, ""
        # An unnamed database lives in a temporary file, so that memory does not grow with the import.
        self._own = sqlite3.connect("") if several_files else None
        if self._own:
            self._own.execute("CREATE TABLE seen (key TEXT, job_id TEXT, record BLOB)")

    def look_at(self, batch: UsageBatch) -> None:
        if batch.records:
            asked = FindTwinsRequest()
            asked.records.MergeFrom(batch.records)
            answer = self._client.call(asked, FindTwinsResponse)
            self._note(answer.twins, answer.example)
        if self._own:
            rows = [
                (run_key(record), job_stem(record), record.SerializeToString())
                for record in batch.records
                if record.attempts
            ]
            self._own.executemany("INSERT INTO seen VALUES (?, ?, ?)", rows)

    def conclude(self) -> None:
        """Raises InputError if there is any."""
        for record, other in self._namesakes():
            if difference := duplicate_difference(record, other):
                self._note(1, f"job {record.job_id} is also in this import {difference}")
        if self._twins:
            raise InputError(
                f"nothing was imported: {count(self._twins, 'job')} would be charged twice or misdated. "
                f"For example, {self._example}.\n"
                "Give the same --site, --cluster and --timezone as before. If those were wrong, undo that "
                "import first (`gridtally imports`, `gridtally void --import`). "
                "If these are other jobs, add --force."
            )

    def _note(self, twins: int, example: str) -> None:
        self._twins += twins
        self._example = self._example or example

    def _namesakes(self) -> Iterator[tuple[UsageRecord, UsageRecord]]:
        if not self._own:
            return
        namesakes = """SELECT job_id, record FROM seen WHERE job_id IN
            (SELECT job_id FROM seen GROUP BY 1 HAVING min(key) != max(key))
            GROUP BY job_id, key ORDER BY 1"""
        with closing(self._own):
            for _, rows in groupby(self._own.execute(namesakes), key=lambda row: row[0]):
                records = [UsageRecord.FromString(content) for _, content in islice(rows, MAX_NAMESAKES)]
                yield from combinations(records, 2)
