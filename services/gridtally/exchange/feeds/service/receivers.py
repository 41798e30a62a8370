"""Lets one sender at a time send to a receiver, and remembers that a restore has lost what was sent."""

import re

from msgspec.structs import replace

from gridtally.exchange.feeds.rules import digest
from gridtally.exchange.feeds.service.schedule_state import FEED_SENT, FEED_STATES, UNREAD, ScheduleState
from gridtally.ledger.context import RequestContext
from gridtally.ledger.documents import model_kind
from gridtally.ledger.store import Store
from gridtally.values.models import StrictModel
from gridtally_probe.errors import InputError
from gridtally_probe.wire import feeds_pb2 as wire

LEASE_SECONDS = 600


class Receiver(StrictModel):
    sender: str = ""
    lease_end_time: int = 0
    is_restored: bool = False
    """A backup knew this receiver, so the lost books may have gone on sending to it."""


class Restore(StrictModel):
    time: int
    journal_number: int


RECEIVERS = model_kind("feed_receiver", Receiver)
RESTORES = model_kind("feed_restore", Restore)
"""Backups keep these, since a second restore may come before the feeds have caught up with the first."""


def lease_receiver(context: RequestContext, request: wire.LeaseReceiverRequest) -> wire.LeaseReceiverResponse:
    if not (0 < len(request.receiver) <= 5000 and 0 < len(request.sender) <= 100 and request.step):
        raise InputError("name the receiver, the sender and the step")
    now = context.books.now()

    def change(known: Receiver | None) -> Receiver | None:
        known = known or Receiver()
        # A lease that ends far in the future was taken before the clock was set back.
        is_free = not now < known.lease_end_time <= now + 2 * LEASE_SECONDS
        if known.sender != request.sender and not (is_free and request.step == wire.LEASE_STEP_TAKE):
            return None
        end_time = 0 if request.step == wire.LEASE_STEP_END else now + LEASE_SECONDS
        return Receiver(sender=request.sender, lease_end_time=end_time, is_restored=known.is_restored)

    granted = RECEIVERS.update(context.books.store, receiver_id(request.receiver), change)
    return wire.LeaseReceiverResponse(is_granted=granted is not None)


def receiver_id(receiver: str) -> str:
    return digest(receiver)[:12]


def restore_time_at(store: Store, receiver: str) -> int:
    """Returns the time of the last restore if its backup knew the receiver, and 0 otherwise."""
    known = RECEIVERS.get(store, receiver_id(receiver))
    return max((one.time for one in RESTORES.values(store) if known and known.is_restored), default=0)


def mark_restored(store: Store, receiver: str) -> None:
    RECEIVERS.update(
        store,
        receiver_id(receiver),
        lambda known: (known or Receiver()).model_copy(update={"is_restored": True}),
    )


def note_restore(store: Store, now: int, journal_number: int) -> None:
    """Makes the feeds doubt what the backup says that they have sent. This is safe to repeat."""

    def start_again(_: str, state: ScheduleState | None) -> ScheduleState | None:
        return state and replace(
            state, due_time=0, marks=dict.fromkeys(state.marks, UNREAD), is_restored=True
        )

    RESTORES.update(store, str(journal_number), lambda _: Restore(time=now, journal_number=journal_number))
    receiver_ids = [doc.id for doc in store.scan(RECEIVERS.name)]
    RECEIVERS.update_many(store, receiver_ids, lambda *_: Receiver(is_restored=True))
    FEED_STATES.update_many(store, [doc.id for doc in store.scan(FEED_STATES.name)], start_again)
    # A summary replaces the one before it, so all are simply sent again. Their tags end in a month.
    store.delete(FEED_SENT, [doc.id for doc in store.scan(FEED_SENT) if re.search(r"/\d+-\d+$", doc.tag)])
