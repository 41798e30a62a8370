"""Sends an import's batches to be checked or charged, and collects an answer for every batch."""

import time
from collections.abc import Iterable, Iterator
from itertools import islice

from more_itertools import chunked, peekable

from gridtally.api.client import Client
from gridtally.api.service import Service
from gridtally.cli.installation import Installation
from gridtally.cli.output import warn
from gridtally.cli.process_pool import PROCESSES
from gridtally.exchange.imports import duplicates
from gridtally.ledger.context import Caller
from gridtally.ledger.intake import stages
from gridtally.waiting import retrying
from gridtally_probe.batching import MAX_BATCH_ITEMS
from gridtally_probe.errors import UnavailableError
from gridtally_probe.rpc import Connection
from gridtally_probe.wire import ingest_pb2 as ingest
from gridtally_probe.wire.usage_pb2 import UsageBatch

TIMEOUT_SECONDS = 180
BATCHES_PER_TRANSACTION = 4
"""More would be quicker, since a commit rewrites many index pages, but each takes 15 MB."""
SORTED_RECORDS = PROCESSES * BATCHES_PER_TRANSACTION * MAX_BATCH_ITEMS
"""Grouping this many by user gives each process much the same users every time, and so fewer shapes."""
BATCHES_WITHOUT_POOL = BATCHES_PER_TRANSACTION
"""For an import of up to this many batches, starting more processes takes longer than it saves."""


def find_duplicates(
    installation: Installation, batches: Iterable[UsageBatch]
) -> Iterator[ingest.FindTwinsResponse]:
    pending = peekable(batches)
    for batch in _for_the_client(installation, pending):
        yield installation.client.call(_duplicates_request(batch), ingest.FindTwinsResponse)
    if pending:
        yield from installation.processes.map(_find_duplicates, _in_groups(pending), ingest.FindTwinsResponse)


def send_dry_run(client: Client, batches: Iterable[UsageBatch]) -> Iterator[ingest.Receipt]:
    for batch in batches:
        yield client.call(ingest.SubmitRequest(batch=batch, dry_run=True), ingest.SubmitResponse).rehearsal


def charge(
    installation: Installation, batches: Iterable[UsageBatch], import_id: int
) -> Iterator[ingest.Receipt]:
    """Yields a batch's receipt once the batch is durable. The order of batches does not affect the result."""
    pending = peekable(_numbered(batches, import_id))
    yield from _send(installation.client, _for_the_client(installation, pending), import_id)
    if pending:
        yield from installation.processes.map(_book, _in_groups(pending), ingest.Receipt)


def _for_the_client(installation: Installation, batches: Iterable[UsageBatch]) -> Iterable[UsageBatch]:
    """The other batches go to the installation's processes."""
    return islice(batches, BATCHES_WITHOUT_POOL) if installation.has_embedded_books else batches


def _in_groups(batches: Iterable[UsageBatch]) -> Iterator[list[bytes]]:
    return chunked((batch.SerializeToString() for batch in batches), BATCHES_PER_TRANSACTION)


def _book(service: Service, contents: list[bytes]) -> list[ingest.Receipt]:
    return stages.book(service.books, list(map(UsageBatch.FromString, contents)))


def _find_duplicates(service: Service, contents: list[bytes]) -> list[ingest.FindTwinsResponse]:
    context = service.context_for(Caller("import", "operator"))
    requests = map(_duplicates_request, map(UsageBatch.FromString, contents))
    return [duplicates.find_duplicates(context, request) for request in requests]


def _duplicates_request(batch: UsageBatch) -> ingest.FindTwinsRequest:
    request = ingest.FindTwinsRequest()
    request.records.MergeFrom(batch.records)
    request.table.CopyFrom(batch.table)
    return request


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
