"""Jobs that an import would charge twice: held already under another name, or in two of its own files."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import combinations, groupby, islice

from gridtally.api.client import Client
from gridtally.core.amounts import count
from gridtally.core.runs import is_twin, likeness
from gridtally.feeds.incoming.twins import is_feed_twin, job_stem
from gridtally_probe.errors import InputError
from gridtally_probe.reading import run_key
from gridtally_probe.wire.feeds_pb2 import FindFeedTwinsRequest, FindFeedTwinsResponse
from gridtally_probe.wire.ingest_pb2 import FindTwinsRequest, FindTwinsResponse
from gridtally_probe.wire.query_pb2 import GetUsageRequest, GetUsageResponse
from gridtally_probe.wire.usage_pb2 import SCHEDULER_OTHER, UsageBatch, UsageRecord

MAX_NAMESAKES = 200
"""Of one job id, to compare with each other."""


def holds_runs(client: Client) -> bool:
    return not client.call(FindTwinsRequest(), FindTwinsResponse).holds_no_runs


class TwinCheck:
    def __init__(self, client: Client, *, several_files: bool) -> None:
        self._client, self._twins, self._example = client, 0, ""
        kinds = client.call(GetUsageRequest(by=["kind"]), GetUsageResponse).rows
        self._holds_feeds = any(row.keys == ["other"] for row in kinds)
        # An unnamed database lives in a temporary file, so that memory does not grow with the import.
        self._own = sqlite3.connect("") if several_files else None
        if self._own:
            self._own.execute("CREATE TABLE seen (key TEXT, job_id TEXT, record BLOB)")

    def look_at(self, batch: UsageBatch) -> None:
        native = [record for record in batch.records[:] if record.scheduler != SCHEDULER_OTHER]
        asked = FindTwinsRequest()
        for record in native:
            asked.records.add().CopyFrom(record)
        if native:
            self._note(self._client.call(asked, FindTwinsResponse))
        if self._holds_feeds or len(native) < len(batch.records):
            self._note(self._client.call(FindFeedTwinsRequest(records=batch.records), FindFeedTwinsResponse))
        if self._own:
            rows = [
                (run_key(each), job_stem(each), each.SerializeToString())
                for each in batch.records
                if each.attempts
            ]
            self._own.executemany("INSERT INTO seen VALUES (?, ?, ?)", rows)

    def conclude(self) -> None:
        """Raises InputError if there is any."""
        for record, other in self._namesakes():
            if is_feed_twin(record, other):
                example = (
                    f"job {record.job_id} is in this import under cluster {record.cluster} and under "
                    f"{other.cluster}; with a cut-over, import the two sources one after the other"
                )
                self._note(FindTwinsResponse(twins=1, example=example))
            elif record.scheduler != SCHEDULER_OTHER and is_twin(record, other):
                example = likeness(record, other, "is also in this import")
                self._note(FindTwinsResponse(twins=1, example=example))
        if self._twins:
            raise InputError(
                f"nothing was imported: {count(self._twins, 'job')} would be charged twice. "
                f"For example, {self._example}.\n"
                "Give the same --site, --cluster and --timezone as before. If those were wrong, undo that "
                "import first (`gridtally imports`, `gridtally void --import`). "
                "If a feed and a probe report the same jobs, give `cutovers` in the site file. "
                "If these are other jobs, add --force."
            )

    def _note(self, found: FindTwinsResponse | FindFeedTwinsResponse) -> None:
        self._twins += found.twins
        self._example = self._example or found.example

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
