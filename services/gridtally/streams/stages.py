"""The two stages of a worker check usage and book it. Both block, and are safe to repeat."""

import time
import uuid
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gridtally.ledger.backfills import note_backfill
from gridtally.ledger.books import Books
from gridtally.ledger.erasure.records import apply_erasures_to_reject, free_texts, without_mentions
from gridtally.ledger.intake.probe_site import ORIGINAL_ID, confined
from gridtally.ledger.intake.rejects import reject_id
from gridtally.ledger.intake.stages import CheckedBatch, book, check, decode_charges, decode_usage
from gridtally.ledger.intake.unsettled import Unsettled
from gridtally.ledger.pricing.pricer import Pricer
from gridtally.settings.servers import KafkaSettings
from gridtally.streams.topics import MAX_MESSAGE_BYTES, Headers, publish
from gridtally.telemetry.metrics import observe_booking
from gridtally_probe.batching import count_items
from gridtally_probe.packing import pack, unpack
from gridtally_probe.reading import FORMAT_VERSION
from gridtally_probe.wire.ingest_pb2 import Receipt
from gridtally_probe.wire.usage_pb2 import Reject, UsageBatch, UsageRecord

MAX_RUNS_A_CALL = 8000
FULL_BATCH_RECORDS = 1000
BACKFILL_RECORDS = 2000
"""When this many records wait at once, more are likely to follow, and the totals are put off.

They stay put off while half as many wait. A lower start would add to the delay of a busy live worker.
"""
MAX_UNSETTLED_SECONDS = 30
MAX_UNSETTLED_DAYS = 30_000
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


class Handled(NamedTuple):
    messages: int
    """A stage has taken this many of the messages, from the first."""
    is_durable: bool = True
    """All messages that it has ever taken may be acknowledged. If not, a call without any makes them so."""


def check_messages(books: Books, kafka: KafkaSettings, messages: Sequence[ReceivedMessage]) -> Handled:
    checked: list[bytes] = []
    headers: list[Headers] = []
    keys: list[str | None] = []
    rejects: list[bytes] = []
    size = done = 0
    pricer = books.pricer()
    for message in messages:
        usage = decode_usage(message.raw, message.place, message.site or "")
        if message.site:
            usage = confined(usage, message.site, message.place)
        batch = check_and_erase(books, pricer, usage, message.place, message.site or "")
        parts = list(_parts_that_fit(batch))
        if len(parts) > 1 and usage.import_id:  # An import awaits one receipt for the batch.
            batch = check_and_erase(books, pricer, _set_aside(usage, message), message.place)
            parts = list(_parts_that_fit(batch))
        for part in parts:
            checked.append(part)
            headers.append({ARRIVED_HEADER: str(message.arrived_ms or "")})
            keys.append(_site_and_week(batch))
            size += len(part)
        rejects += [reject.SerializeToString() for reject in batch.rest.rejects]
        done += 1
        if size > MAX_MESSAGE_BYTES // 4:
            break
    publish(kafka, "rejects", rejects)
    publish(kafka, "charges", checked, headers, keys)
    return Handled(done)


def _site_and_week(batch: CheckedBatch) -> str | None:
    """In a backfill, this key brings a day's jobs to one worker, so that only one adds up its totals.

    Live jobs all have the same days, so they get no key, and are spread over the workers.
    """
    if len(batch.records) < FULL_BATCH_RECORDS:
        return None
    middle = sorted(batch.records, key=lambda record: record.row.end_time)[len(batch.records) // 2]
    shape = UsageRecord.FromString(middle.shape)
    return f"{shape.site}/{middle.row.end_time // (7 * 86_400)}" if shape.finished else None


class Booker:
    """Books live batches at once. In a backfill it writes only runs, and settles them now and then."""

    def __init__(self, books: Books, kafka: KafkaSettings) -> None:
        self._books, self._kafka = books, kafka
        self._name = uuid.uuid4().hex
        self._unsettled = Unsettled()
        self._arrivals: list[tuple[Receipt, int | None]] = []
        self._put_off_at: float | None = None

    def __call__(self, messages: Sequence[ReceivedMessage]) -> Handled:
        batches = list(_first_batches(messages))
        receipts = book(self._books, batches, self._unsettled) if batches else []
        # The first agent has published those that came inside a batch.
        undecodable = [
            reject.SerializeToString()
            for batch, message in zip(batches, messages, strict=False)
            for reject in batch.rejects
            if reject.place == message.place
        ]
        publish(self._kafka, "rejects", undecodable)
        many = BACKFILL_RECORDS / 2 if self.has_put_off else BACKFILL_RECORDS
        is_due = sum(map(count_items, batches)) < many or self._has_waited_enough()
        if is_due:
            self._unsettled.settle(self._books)
        if is_due == self.has_put_off:
            note_backfill(self._books, self._name, is_pending=not is_due)
            self._put_off_at = None if is_due else time.monotonic()
        self._arrivals += zip(receipts, (message.arrived_ms for message in messages), strict=False)
        while is_due and self._arrivals:
            receipt, arrived_ms = self._arrivals.pop()
            observe_booking(receipt, time.time() - arrived_ms / 1000 if arrived_ms else None)
        return Handled(len(batches), is_due)

    @property
    def has_put_off(self) -> bool:
        return self._put_off_at is not None

    def _has_waited_enough(self) -> bool:
        waited = time.monotonic() - (self._put_off_at or time.monotonic())
        return waited > MAX_UNSETTLED_SECONDS or len(self._unsettled.days) > MAX_UNSETTLED_DAYS


def _first_batches(messages: Sequence[ReceivedMessage]) -> Iterator[UsageBatch]:
    records = 0
    for message in messages:
        # A copy is there only for a replay.
        batch = (
            UsageBatch(format_version=FORMAT_VERSION)
            if message.is_copy
            else decode_charges(message.raw, message.place)
        )
        yield batch
        if (records := records + count_items(batch)) >= MAX_RUNS_A_CALL:
            return


def check_and_erase(
    books: Books, pricer: Pricer, usage: UsageBatch, place: str, site: str = ""
) -> CheckedBatch:
    """Checks a batch. `charges` and `rejects` are kept for days, so no erased login may get into them."""
    batch, erased = check(books, pricer, usage, place, site), pricer.policy.erased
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
