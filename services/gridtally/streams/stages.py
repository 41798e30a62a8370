"""The two stages of a worker price usage and book charges. Both block, and are safe to repeat."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gridtally.ledger.books import Books
from gridtally.ledger.erasure.records import apply_erasures_to_reject, free_texts, without_mentions
from gridtally.ledger.intake.associations import without_erased
from gridtally.ledger.intake.rejects import reject_id
from gridtally.ledger.intake.stages import book, decode_charges, decode_usage, rate, usage_in
from gridtally.ledger.intake.validation import ORIGINAL_ID, confined
from gridtally.settings.servers import KafkaSettings
from gridtally.streams.topics import MAX_MESSAGE_BYTES, Headers, publish
from gridtally.telemetry.metrics import observe_booking
from gridtally_probe.reading import FORMAT_VERSION
from gridtally_probe.wire.charges_pb2 import ChargeBatch
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch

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


def rate_messages(books: Books, kafka: KafkaSettings, messages: Sequence[ReceivedMessage]) -> int:
    """Prices the first messages and publishes their charges. Returns how many messages are done."""
    charges: list[bytes] = []
    headers: list[Headers] = []
    rejects: list[bytes] = []
    size = done = 0
    for message in messages:
        usage = decode_usage(message.raw, message.place, message.site or "")
        if message.site:
            usage = confined(usage, message.site, message.place)
        for batch, encoded in _rate_in_parts(books, usage, message):
            charges.append(encoded)
            headers.append({ARRIVED_HEADER: str(message.arrived_ms or "")})
            rejects += [reject.SerializeToString() for reject in batch.rejects]
            size += len(encoded)
        done += 1
        if size > MAX_MESSAGE_BYTES // 4:
            break
    publish(kafka, "rejects", rejects)
    publish(kafka, "charges", charges, headers)
    return done


def book_messages(books: Books, kafka: KafkaSettings, messages: Sequence[ReceivedMessage]) -> int:
    """Books the charges in the first messages. Returns how many messages are done."""
    batches: list[ChargeBatch] = []
    undecodable: list[bytes] = []
    runs = 0
    for message in messages:
        # A copy is there only for a replay.
        batch = (
            ChargeBatch(format_version=FORMAT_VERSION)
            if message.is_copy
            else decode_charges(message.raw, message.place)
        )
        if batch.format_version < FORMAT_VERSION:
            batch = rate(books, usage_in(batch))
        batches.append(batch)
        # The rater has published those that came inside a batch.
        undecodable += [
            reject.SerializeToString() for reject in batch.rejects if reject.place == message.place
        ]
        runs += len(batch.runs) + len(batch.rejects)
        if runs >= MAX_RUNS_A_CALL:
            break
    receipts, now = book(books, batches), time.time()
    for receipt, message in zip(receipts, messages, strict=False):
        observe_booking(receipt, now - message.arrived_ms / 1000 if message.arrived_ms else None)
    publish(kafka, "rejects", undecodable)
    return len(batches)


def _rate_in_parts(
    books: Books, usage: UsageBatch, message: ReceivedMessage
) -> Iterator[tuple[ChargeBatch, bytes]]:
    """Splits the usage until each part's charges fit a message, since a reject might keep only its start."""
    batch = _rate_and_erase(books, usage)
    encoded = batch.SerializeToString()
    if len(encoded) <= MAX_MESSAGE_BYTES:
        yield batch, encoded
    elif len(usage.records) + len(usage.rejects) > 1 and not usage.import_id:  # An import awaits one receipt.
        del batch, encoded
        records, rejects = (len(usage.records) + 1) // 2, len(usage.rejects) // 2
        first = UsageBatch(
            format_version=usage.format_version,
            records=usage.records[:records],
            rejects=usage.rejects[:rejects],
        )
        del usage.records[:records], usage.rejects[:rejects]
        yield from _rate_in_parts(books, first, message)
        yield from _rate_in_parts(books, usage, message)
    else:
        batch = _rate_and_erase(books, _set_aside(usage, message))
        yield batch, batch.SerializeToString()


def _rate_and_erase(books: Books, usage: UsageBatch) -> ChargeBatch:
    """`charges` and `rejects` are kept for days, so no erased login may get into them."""
    return _erase_logins_from_rejects(books, rate(books, usage))


def without_erased_logins(books: Books, batch: ChargeBatch) -> ChargeBatch:
    """Takes erased logins out of a batch that was priced before the erasure."""
    if batch.format_version < FORMAT_VERSION:
        batch = rate(books, usage_in(batch))
    pricer = books.pricer()
    erased = pricer.policy.erased
    for run in batch.runs:
        record = pricer.admitted(run.record)
        # A report without a user may be one of the person's job.
        for login in () if record.user else erased.named_in(free_texts(record)):
            if pseudonym := erased.pseudonym(login, record.submit_time):
                record = without_mentions(record, login, pseudonym)
        if record != run.record:
            run.record.CopyFrom(record)
            run.ClearField("price")
            pricer.fill_in(run.price, run)
    if batch.HasField("associations"):
        batch.associations.CopyFrom(without_erased(pricer.policy, batch.associations))
    return _erase_logins_from_rejects(books, batch)


def _erase_logins_from_rejects(books: Books, batch: ChargeBatch) -> ChargeBatch:
    if not batch.rejects:
        return batch
    erased = books.policy().erased
    for reject in batch.rejects:
        if (clean := apply_erasures_to_reject(erased, reject)) != reject:
            clean.context[ORIGINAL_ID] = reject_id(reject)
            reject.CopyFrom(clean)
    return batch


def _set_aside(usage: UsageBatch, message: ReceivedMessage) -> UsageBatch:
    reason = f"its charges pass the limit of {MAX_MESSAGE_BYTES >> 20} MiB; send smaller batches"
    reject = Reject(site=message.site or "", place=message.place, reason=reason, content_format="UsageBatch")
    reject.content = usage.SerializeToString()
    return UsageBatch(
        format_version=usage.format_version, import_id=usage.import_id, number=usage.number, rejects=[reject]
    )
