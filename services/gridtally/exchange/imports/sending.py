"""Sends an import's batches to be checked or charged, and collects an answer for every batch."""

import time
from collections.abc import Iterable, Iterator
from itertools import islice

from more_itertools import peekable

from gridtally.api.client import Client
from gridtally.cli.installation import Installation
from gridtally.cli.output import warn
from gridtally.exchange.imports import process_pool
from gridtally.exchange.imports.duplicate_check import duplicates_request
from gridtally.waiting import retrying
from gridtally_probe.errors import UnavailableError
from gridtally_probe.rpc import Connection
from gridtally_probe.wire import ingest_pb2 as ingest
from gridtally_probe.wire.usage_pb2 import UsageBatch

TIMEOUT_SECONDS = 180
BATCHES_WITHOUT_POOL = 5
"""For an import of up to this many batches, starting more processes takes longer than it saves."""


class BatchSender:
    """Everything goes through the client, except that a large import into local books gets processes."""

    def __init__(self, installation: Installation) -> None:
        self._installation, self._client = installation, installation.client
        self._pool: process_pool.ProcessPool | None = None

    def find_duplicates(self, batches: Iterable[UsageBatch]) -> Iterator[ingest.FindTwinsResponse]:
        pending = peekable(batches)
        for batch in self._for_the_client(pending):
            yield self._client.call(duplicates_request(batch), ingest.FindTwinsResponse)
        if pending:
            yield from self._processes().map(process_pool.find_duplicates, pending, ingest.FindTwinsResponse)

    def dry_run(self, batches: Iterable[UsageBatch]) -> Iterator[ingest.Receipt]:
        for batch in batches:
            request = ingest.SubmitRequest(batch=batch, dry_run=True)
            yield self._client.call(request, ingest.SubmitResponse).rehearsal

    def charge(self, batches: Iterable[UsageBatch], import_id: int) -> Iterator[ingest.Receipt]:
        """Yields a batch's receipt once the batch is durable."""
        pending = peekable(_numbered(batches, import_id))
        yield from _send(self._client, self._for_the_client(pending), import_id)
        if pending:
            yield from self._processes().map(process_pool.book, pending, ingest.Receipt)

    def _for_the_client(self, batches: Iterable[UsageBatch]) -> Iterable[UsageBatch]:
        installation = self._installation
        if installation.address or installation.settings.kafka or installation.settings.opensearch:
            return batches
        return islice(batches, 0 if self._pool else BATCHES_WITHOUT_POOL)

    def _processes(self) -> process_pool.ProcessPool:
        self._pool = self._pool or process_pool.ProcessPool(
            self._installation.opener, self._installation.home
        )
        return self._pool

    def close(self) -> None:
        if self._pool:
            self._pool.close()


def _numbered(batches: Iterable[UsageBatch], import_id: int) -> Iterator[UsageBatch]:
    for number, batch in enumerate(batches):
        batch.import_id, batch.number = import_id, number
        yield batch


def _send(client: Client, batches: Iterable[UsageBatch], import_id: int) -> Iterator[ingest.Receipt]:
    with_retries = retrying(
        TIMEOUT_SECONDS if isinstance(client, Connection) else 0, pause=0.2, max_pause=5, warn=warn
    )
    waiting: set[int] = set()

    def collect() -> list[ingest.Receipt]:
        request = ingest.GetReceiptsRequest(import_id=import_id, numbers=sorted(waiting)[:1000])
        receipts = list(with_retries(client.call, request, ingest.GetReceiptsResponse).receipts)
        waiting.difference_update(receipt.number for receipt in receipts)
        return receipts

    for batch in batches:
        request = ingest.SubmitRequest()
        request.batch.CopyFrom(batch)
        with_retries(client.call, request, ingest.SubmitResponse)
        waiting.add(batch.number)
        if batch.number % 10 == 9:
            yield from collect()
    last_receipt_time = time.monotonic()
    while waiting:
        if receipts := collect():
            yield from receipts
            last_receipt_time = time.monotonic()
        elif time.monotonic() - last_receipt_time > TIMEOUT_SECONDS:
            raise UnavailableError(
                "every record is safe in Kafka, but no worker charges them: see `gridtally stack status`"
            )
        if waiting:
            # Asking for more receipts costs the store more, so a longer list is polled less often.
            time.sleep(0.1 + min(len(waiting), 1000) / 200)
