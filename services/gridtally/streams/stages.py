"""What the agents do with messages: decode, call the books, encode. Blocking, and safe to repeat."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gridtally.books.books import Books
from gridtally.books.intake import book, decode_charges, decode_usage, rate
from gridtally.settings import KafkaSettings
from gridtally.streams.topics import MAX_MESSAGE_BYTES, publish
from gridtally_probe.wire.charges_pb2 import ChargeBatch
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch

MAX_RUNS_A_CALL = 20_000
KEPT_OF_OVERSIZED_BYTES = 2**20


class Received(NamedTuple):
    raw: bytes
    place: str


def rate_messages(books: Books, kafka: KafkaSettings, messages: Sequence[Received]) -> int:
    """Returns how many of the messages, from the first, are dealt with for good."""
    charges: list[bytes] = []
    rejects: list[bytes] = []
    size = 0
    for message in messages:
        batch = rate(books, decode_usage(*message))
        if batch.ByteSize() > MAX_MESSAGE_BYTES:
            batch = rate(books, _oversized(message))
        charges.append(batch.SerializeToString())
        rejects += _encoded(batch.rejects)
        size += len(charges[-1])
        if size > MAX_MESSAGE_BYTES // 4:
            break
    publish(kafka, "rejects", rejects)
    publish(kafka, "charges", charges)
    return len(charges)


def book_messages(books: Books, kafka: KafkaSettings, messages: Sequence[Received]) -> int:
    """Returns how many of the messages, from the first, are dealt with for good."""
    batches: list[ChargeBatch] = []
    undecodable: list[bytes] = []
    runs = 0
    for message in messages:
        batch = decode_charges(*message)
        batches.append(batch)
        # The rater has published those that came inside a batch.
        undecodable += _encoded(each for each in batch.rejects if each.place == message.place)
        runs += len(batch.runs) + len(batch.rejects)
        if runs >= MAX_RUNS_A_CALL:
            break
    book(books, batches)
    publish(kafka, "rejects", undecodable)
    return len(batches)


def _encoded(rejects: Iterable[Reject]) -> list[bytes]:
    encoded = []
    for reject in rejects:
        if reject.ByteSize() > MAX_MESSAGE_BYTES:
            reject.content = reject.content[:KEPT_OF_OVERSIZED_BYTES]
        encoded.append(reject.SerializeToString())
    return encoded


def _oversized(message: Received) -> UsageBatch:
    reject = Reject(
        format_version=1,
        place=message.place,
        reason=f"its charges pass the limit of {MAX_MESSAGE_BYTES >> 20} MiB; send smaller batches",
        content=message.raw[:KEPT_OF_OVERSIZED_BYTES],
        content_format="UsageBatch",
    )
    return UsageBatch(format_version=1, rejects=[reject])
