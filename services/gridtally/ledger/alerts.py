"""Stores alerts, and queues them for delivery."""

from collections.abc import Iterable

from gridtally.ledger.books import Books
from gridtally.ledger.documents import message_kind
from gridtally.ledger.store import Doc
from gridtally_probe.wire.alerts_pb2 import Alert

FORMAT_VERSION = 1
ALERT = "alert"
"""Each document of this kind is tagged with its project."""
OUTBOX = message_kind("outbox", Alert)
"""The outbox has a copy of each alert as it was raised, tagged PENDING until it has been sent."""
PENDING = "pending"


def raise_alerts(books: Books, alerts: Iterable[Alert]) -> None:
    """Stores and queues the alerts. An alert whose id is already stored is left as it is."""
    docs = []
    for alert in alerts:
        stamped = Alert(raised_time=books.now(), format_version=FORMAT_VERSION)
        stamped.MergeFrom(alert)
        docs.append(Doc(alert.id, stamped.SerializeToString(), alert.project))
    known = books.store.get(ALERT, [doc.id for doc in docs])
    docs = [doc for doc in docs if doc.id not in known]
    with books.store.transaction():
        # The outbox is written first, because a retry skips an alert that already exists.
        books.store.put(OUTBOX.name, [doc._replace(tag=PENDING) for doc in docs])
        books.store.put(ALERT, docs)
