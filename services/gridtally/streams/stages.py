"""The two stages of a worker price usage and book charges. Both block, and are safe to repeat."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gridtally.ledger.books import Books
from gridtally.ledger.erasure.records import apply_erasures_to_reject, free_texts, without_mentions
from gridtally.ledger.intake.probe_site import ORIGINAL_ID, confined
from gridtally.ledger.intake.rejects import reject_id
from gridtally.ledger.intake.stages import CheckedBatch, book, check, decode_charges, decode_usage
from gridtally.settings.servers import KafkaSettings
from gridtally.streams.topics import MAX_MESSAGE_BYTES, Headers, publish
from gridtally.telemetry.metrics import observe_booking
from gridtally_probe.batching import count_items
from gridtally_probe.packing import pack, unpack
from gridtally_probe.reading import FORMAT_VERSION
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch, UsageRecord

MAX_RUNS_A_CALL = 20_000
ARRIVED_HEADER = "gridtally-arrived-ms"
"""On `charges`, this header says when the batch entered `usage`."""
COPY_OF_HEADER = "gridtally-copy-of-ms"
"""An erasure puts booked batches on `charges` again. This header says when the original arrived."""


class ReceivedMessage(NamedTuple):
    raw: bytes
    place: str
    arrived_ms: int | None = None
    site: str | None = None
    """The message came from this site's topic. None stands for the service's own topic."""
    is_copy: bool = False


def check_messages(books: Books, kafka: KafkaSettings, messages: Sequence[ReceivedMessage]) -> int:
    """Returns how many of the messages, from the first, are dealt with for good."""
    checked: list[bytes] = []
    headers: list[Headers] = []
    rejects: list[bytes] = []
    size = done = 0
    for message in messages:
        usage = decode_usage(message.raw, message.place, message.site or "")
        if message.site:
            usage = confined(usage, message.site, message.place)
        batch = check_and_erase(books, usage, message.place, message.site or "")
        parts = list(_parts_that_fit(batch))
        if len(parts) > 1 and usage.import_id:  # An import awaits one receipt for the batch.
            batch = check_and_erase(books, _set_aside(usage, message), message.place)
            parts = list(_parts_that_fit(batch))
        for part in parts:
            checked.append(part)
            headers.append({ARRIVED_HEADER: str(message.arrived_ms or "")})
            size += len(part)
        rejects += [reject.SerializeToString() for reject in batch.rest.rejects]
        done += 1
        if size > MAX_MESSAGE_BYTES // 4:
            break
    publish(kafka, "rejects", rejects)
    publish(kafka, "charges", checked, headers)
    return done


def book_messages(books: Books, kafka: KafkaSettings, messages: Sequence[ReceivedMessage]) -> int:
    """Returns how many of the messages, from the first, are dealt with for good."""
    batches: list[UsageBatch] = []
    undecodable: list[bytes] = []
    records = 0
    for message in messages:
        # A copy is there only for a replay.
        batch = (
            UsageBatch(format_version=FORMAT_VERSION)
            if message.is_copy
            else decode_charges(message.raw, message.place)
        )
        batches.append(batch)
        # The first agent has published those that came inside a batch.
        undecodable += [
            reject.SerializeToString() for reject in batch.rejects if reject.place == message.place
        ]
        records += count_items(batch)
        if records >= MAX_RUNS_A_CALL:
            break
    receipts, now = book(books, batches), time.time()
    for receipt, message in zip(receipts, messages, strict=False):
        observe_booking(receipt, now - message.arrived_ms / 1000 if message.arrived_ms else None)
    publish(kafka, "rejects", undecodable)
    return len(batches)


def check_and_erase(books: Books, usage: UsageBatch, place: str, site: str = "") -> CheckedBatch:
    """Checks a batch. `charges` and `rejects` are kept for days, so no erased login may get into them."""
    batch, erased = check(books, usage, place, site), books.policy().erased
    for reject in batch.rest.rejects:
        if (clean := apply_erasures_to_reject(erased, reject)) != reject:
            clean.context[ORIGINAL_ID] = reject_id(reject)
            reject.CopyFrom(clean)
    # A report without a user may be one of the person's job.
    shapes = {record.shape for record in batch.records} if erased else ()
    nameless = {shape for shape in shapes if not UsageRecord.FromString(shape).user}
    for place_in_batch, packed in enumerate(batch.records if nameless else ()):
        if packed.shape in nameless:
            record = unpack(packed.shape, packed.row)
            for login in erased.named_in(free_texts(record)):
                if pseudonym := erased.pseudonym(login, record.submit_time):
                    record = without_mentions(record, login, pseudonym)
            batch.records[place_in_batch] = pack(record)
    return batch


def _parts_that_fit(batch: CheckedBatch) -> Iterator[bytes]:
    """A batch grows when its records are set aside, because each of them gets a reason."""
    encoded, (records, rest) = batch.as_message().SerializeToString(), batch
    if len(encoded) <= MAX_MESSAGE_BYTES or len(records) + len(rest.rejects) < 2:
        yield encoded
        return
    half, rejects = (len(records) + 1) // 2, len(rest.rejects) // 2
    first, second = UsageBatch(), UsageBatch(format_version=FORMAT_VERSION, rejects=rest.rejects[rejects:])
    first.CopyFrom(rest)
    del first.rejects[rejects:]
    yield from _parts_that_fit(CheckedBatch(records[:half], first))
    yield from _parts_that_fit(CheckedBatch(records[half:], second))


def _set_aside(usage: UsageBatch, message: ReceivedMessage) -> UsageBatch:
    reason = f"once checked, it passes the limit of {MAX_MESSAGE_BYTES >> 20} MiB; send smaller batches"
    reject = Reject(site=message.site or "", place=message.place, reason=reason, content_format="UsageBatch")
    reject.content = usage.SerializeToString()
    return UsageBatch(
        format_version=usage.format_version, import_id=usage.import_id, number=usage.number, rejects=[reject]
    )
