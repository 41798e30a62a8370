"""The two ways to the books, and what to do when the far end refuses a batch."""

from collections.abc import Iterable
from typing import Protocol

from gridtally_probe.batching import TRUNCATED_FROM, reject_record, truncate_reject
from gridtally_probe.errors import InputError
from gridtally_probe.reading import FORMAT_VERSION
from gridtally_probe.rpc import Connection
from gridtally_probe.wire.ingest_pb2 import SubmitRequest, SubmitResponse
from gridtally_probe.wire.usage_pb2 import UsageBatch


class Sender(Protocol):
    destination: str

    def send(self, batches: Iterable[UsageBatch]) -> None:
        """Returns once all are durable. InputError means that trying the same batch again will not help."""

    def check(self) -> None:
        """Raises unless sending would work."""

    def close(self) -> None: ...


class ServerSender:
    def __init__(self, connection: Connection) -> None:
        self.destination = f"the server at {connection.address}"
        self._connection = connection

    def send(self, batches: Iterable[UsageBatch]) -> None:
        for batch in batches:
            self._connection.call(SubmitRequest(batch=batch), SubmitResponse)

    def check(self) -> None:
        request = SubmitRequest(batch=UsageBatch(format_version=FORMAT_VERSION))
        self._connection.call(request, SubmitResponse, timeout=10)

    def close(self) -> None:
        self._connection.close()


def send_accepted_part(sender: Sender, batch: UsageBatch) -> tuple[UsageBatch, str] | None:
    """Delivers all that it can of a batch that may be refused. Gives back the rest, and the reason."""
    try:
        sender.send([UsageBatch(format_version=batch.format_version)])
    except InputError as refusal:  # the content is not the cause, so halving would only waste calls
        return batch, str(refusal)
    refused = _send_in_halves(sender, batch)
    if not refused:
        return None
    remainder = UsageBatch()
    for part, _ in refused:
        remainder.MergeFrom(part)
    return remainder, refused[0][1]


def _send_in_halves(sender: Sender, batch: UsageBatch) -> list[tuple[UsageBatch, str]]:
    try:
        sender.send([batch])
    except InputError as error:
        refusal = str(error)
    else:
        return []
    records, rejects, version = batch.records, batch.rejects, batch.format_version
    if len(records) + len(rejects) > 1:
        r, j = (len(records) + 1) // 2, len(rejects) // 2
        first = UsageBatch(format_version=version, records=records[:r], rejects=rejects[:j])
        second = UsageBatch(format_version=version, records=records[r:], rejects=rejects[j:])
        return _send_in_halves(sender, first) + _send_in_halves(sender, second)
    if records:  # the books may still keep it for an operator
        reject = truncate_reject(reject_record(records[0], f"refused: {refusal}", version))
        as_reject = UsageBatch(format_version=version, rejects=[reject])
        if TRUNCATED_FROM not in reject.context and not _send_in_halves(sender, as_reject):
            return []
    return [(batch, refusal)]
