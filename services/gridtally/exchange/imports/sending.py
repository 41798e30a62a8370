"""Sends an import's batches to be charged, and collects a receipt for every batch."""

import time
from collections.abc import Iterable, Iterator
from itertools import islice

from more_itertools import peekable

from gridtally.api.client import Client
from gridtally.cli.installation import Installation
from gridtally.cli.output import warn
from gridtally.waiting import retrying
from gridtally_probe.errors import UnavailableError
from gridtally_probe.rpc import Connection
from gridtally_probe.wire import ingest_pb2 as ingest
from gridtally_probe.wire.usage_pb2 import UsageBatch

TIMEOUT_SECONDS = 180
BATCHES_WITHOUT_POOL = 5
"""For an import of up to this many batches, starting more processes takes longer than it saves."""


def send_dry_run(client: Client, batches: Iterable[UsageBatch]) -> Iterator[ingest.Receipt]:
    for batch in batches:
        yield client.call(ingest.SubmitRequest(batch=batch, dry_run=True), ingest.SubmitResponse).rehearsal


def charge(
    installation: Installation, batches: Iterable[UsageBatch], import_id: int
) -> Iterator[ingest.Receipt]:
    numbered = peekable(_numbered(batches, import_id))
    if installation.address or installation.settings.kafka or installation.settings.opensearch:
        yield from _send(installation.client, numbered, import_id)
        return
    yield from _send(installation.client, islice(numbered, BATCHES_WITHOUT_POOL), import_id)
    if numbered:
        from gridtally.exchange.imports import process_pool

        yield from process_pool.charge(installation.opener, installation.home, numbered)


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
