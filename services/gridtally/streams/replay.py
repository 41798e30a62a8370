"""Books again what `charges` still holds, which brings restored books up to date."""

from collections import Counter
from collections.abc import Iterator

from confluent_kafka import KafkaError, KafkaException

from gridtally.books.books import Books
from gridtally.books.intake import decode_charges, take_in, usage_in
from gridtally.settings import KafkaSettings
from gridtally.streams.group import onlooker, positions
from gridtally.streams.topics import TIMEOUT_SECONDS
from gridtally_probe.wire.charges_pb2 import ChargeBatch


def replay(books: Books, kafka: KafkaSettings) -> Counter[str]:
    """Counts the records by outcome. Each is priced anew, as these books may have another journal."""
    counts = Counter[str]()
    for batch in _kept_charges(kafka):
        if batch.import_id:
            # These books may know neither the import, so that it could not be undone, nor its void.
            counts["left_out"] += len(batch.runs) + len(batch.rejects)
        else:
            receipt = take_in(books, usage_in(batch))
            counts.update(accepted=receipt.accepted, repeated=receipt.repeated, set_aside=receipt.set_aside)
    return counts


def _kept_charges(kafka: KafkaSettings) -> Iterator[ChargeBatch]:
    """Those that the workers have booked. They will get to the rest."""
    with onlooker(kafka, "read the charges") as consumer:
        for position in positions(kafka, "charges"):
            consumer.assign([position.at(position.first)])
            offset = position.first
            while offset < position.done:
                message = consumer.poll(TIMEOUT_SECONDS)
                if message is None or message.error():
                    raise KafkaException(
                        KafkaError(KafkaError._TIMED_OUT) if message is None else message.error()
                    )
                place = f"{position.topic}, partition {position.partition}, offset {message.offset()}"
                yield decode_charges(message.value() or b"", place)
                offset = (message.offset() or 0) + 1
