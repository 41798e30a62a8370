"""Books again what the topic `charges` has kept, and takes erased logins out of that topic."""

import hashlib
import math
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException
from more_itertools import constrained_batches

from gridtally.ledger.books import Books
from gridtally.ledger.intake.stages import decode_charges, take_in
from gridtally.settings.servers import KafkaSettings
from gridtally.streams import retention
from gridtally.streams.group import PartitionPosition, offset_reader, positions
from gridtally.streams.stages import COPY_OF_HEADER, check_and_erase
from gridtally.streams.topics import TIMEOUT_SECONDS, Headers, publish_to
from gridtally_probe.batching import count_items
from gridtally_probe.wire.usage_pb2 import UsageBatch

COPIED_BYTES = 8 * 2**20
"""An erasure publishes this much at once."""


class ReplayResult(NamedTuple):
    counts: Counter[str]
    """The records are counted by their outcome."""
    since: float
    """The oldest message arrived at this time, which is infinite if there is no message."""


def replay(books: Books, kafka: KafkaSettings) -> ReplayResult:
    """Each record is priced anew, as these books may have another journal."""
    counts, since = Counter[str](), math.inf
    for position in positions(kafka, "charges"):
        for batch, first_ms in _booked_charges(kafka, position):
            since = min(since, first_ms // 1000)
            if batch.import_id:
                # These books may know neither the import, so that it could not be undone, nor its void.
                counts["left_out"] += count_items(batch)
            else:
                receipt = take_in(books, batch)
                counts.update(
                    accepted=receipt.accepted, repeated=receipt.repeated, set_aside=receipt.set_aside
                )
    return ReplayResult(counts, since)


def erase_from_topics(books: Books, kafka: KafkaSettings) -> None:
    """Replaces what a replay needs with clean copies, and deletes the rest.

    The originals go last, so a kill loses nothing.
    """
    erasures = -1
    # Another erasure may have looked before our copies, which still named its login, had arrived.
    while erasures < len(books.policy().erasures):
        erasures = len(books.policy().erasures)
        retention.purge(kafka)
        oldest_ms = (time.time() - kafka.replay_days * 86_400) * 1000
        partitions = [position for position in positions(kafka, "charges") if position.has_booked_messages]
        for position in partitions:
            copies = _erased_copies(books, kafka, position, oldest_ms)
            for chunk in constrained_batches(
                copies, COPIED_BYTES, get_len=lambda copy: len(copy[0]), strict=False
            ):
                values, headers = [copy[0] for copy in chunk], [copy[1] for copy in chunk]
                publish_to(kafka, position.topic, values, headers, position.partition)
        retention.delete_before(kafka, [position.at(position.done) for position in partitions])


def _erased_copies(
    books: Books, kafka: KafkaSettings, position: PartitionPosition, oldest_ms: float
) -> Iterator[tuple[bytes, Headers]]:
    """A copy keeps its original's age, so that one erasure after another cannot keep it for ever."""
    copied: set[tuple[int, bytes]] = set()
    for batch, first_ms in _booked_charges(kafka, position._replace(end=position.done)):
        if first_ms >= oldest_ms:
            clean = check_and_erase(books, books.pricer(), batch, position.topic).as_message()
            value = clean.SerializeToString(deterministic=True)
            # An erasure that was cut short has left both originals and copies.
            if (key := (first_ms, hashlib.sha256(value).digest())) not in copied:
                copied.add(key)
                yield value, {COPY_OF_HEADER: str(first_ms)}


def _booked_charges(kafka: KafkaSettings, position: PartitionPosition) -> Iterator[tuple[UsageBatch, int]]:
    """Yields each booked batch with its first arrival time in ms. The workers will book the rest."""
    with offset_reader(kafka, "read the charges") as consumer:
        consumer.assign([position.at(position.first)])
        offset = position.first
        while offset < position.end:
            message = consumer.poll(TIMEOUT_SECONDS)
            if message is None or message.error():
                raise KafkaException(
                    KafkaError(KafkaError._TIMED_OUT) if message is None else message.error()
                )
            offset = message.offset() or 0
            copy_of = dict(message.headers() or ()).get(COPY_OF_HEADER)
            if copy_of or offset < position.done:
                place = f"{position.topic}, partition {position.partition}, offset {offset}"
                yield decode_charges(message.value() or b"", place), int(copy_of or message.timestamp()[1])
            offset += 1
