"""An import's batches into the books, and a receipt back for each."""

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

PATIENCE_SECONDS = 180
BATCHES_ALONE = 5
"""Up to here, starting more processes would take longer than it saves."""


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
    yield from _send(installation.client, islice(numbered, BATCHES_ALONE), import_id)
    if numbered:
        from gridtally.exchange.imports import process_pool

        yield from process_pool.charge(installation.opener, installation.home, numbered)


def _numbered(batches: Iterable[UsageBatch], import_id: int) -> Iterator[UsageBatch]:
    for number, batch in enumerate(batches):
        batch.import_id, batch.number = import_id, number
        yield batch


def _send(client: Client, batches: Iterable[UsageBatch], import_id: int) -> Iterator[ingest.Receipt]:
    patiently = retrying(
        PATIENCE_SECONDS if isinstance(client, Connection) else 0, pause=0.2, max_pause=5, warn=warn
    )
    waiting: set[int] = set()

    def collect() -> list[ingest.Receipt]:
        asked = ingest.GetReceiptsRequest(import_id=import_id, numbers=sorted(waiting)[:1000])
        receipts = list(patiently(client.call, asked, ingest.GetReceiptsResponse).receipts)
        waiting.difference_update(receipt.number for receipt in receipts)
        return receipts

    for batch in batches:
        request = ingest.SubmitRequest()
        request.batch.CopyFrom(batch)
        patiently(client.call, request, ingest.SubmitResponse)
        waiting.add(batch.number)
        if batch.number % 10 == 9:
            yield from collect()
    last_news = time.monotonic()
    while waiting:
        if receipts := collect():
            yield from receipts
            last_news = time.monotonic()
        elif time.monotonic() - last_news > PATIENCE_SECONDS:
            raise UnavailableError(
                "every record is safe in Kafka, but no worker charges them: see `gridtally stack status`"
            )
        if waiting:
            # Each look costs the store as much as the number that is asked for.
            time.sleep(0.1 + min(len(waiting), 1000) / 200)
