"""Defines the sender interface, sends batches by gRPC, and splits a batch that is refused."""

from collections.abc import Iterable
from functools import partial
from typing import Protocol

from gridtally_probe.batching import TRUNCATED_FROM, records_in, reject_record, truncate_reject
from gridtally_probe.errors import InputError
from gridtally_probe.reading import FORMAT_VERSION
from gridtally_probe.rpc import Connection
from gridtally_probe.wire.ingest_pb2 import SubmitRequest, SubmitResponse
from gridtally_probe.wire.usage_pb2 import UsageBatch


class Sender(Protocol):
    destination: str

    def send(self, batches: Iterable[UsageBatch]) -> None:
        """Returns once every batch is safely stored. InputError means that retrying will not help."""

    def check(self) -> None:
        """Raises an error unless sending would work."""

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
    """Sends as much of a refused batch as is accepted. Returns the rest and the reason, if any is left."""
    try:
        sender.send([UsageBatch(format_version=batch.format_version)])
    except InputError as refusal:  # even an empty batch is refused, so splitting would not help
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
    records, rejects, version = records_in(batch), batch.rejects, batch.format_version
    if len(records) + len(rejects) > 1:
        record_split, reject_split = (len(records) + 1) // 2, len(rejects) // 2
        part = partial(UsageBatch, format_version=version)
        first_half = part(records=records[:record_split], rejects=rejects[:reject_split])
        second_half = part(records=records[record_split:], rejects=rejects[reject_split:])
        return _send_in_halves(sender, first_half) + _send_in_halves(sender, second_half)
    if records:  # the server may still accept the record as a reject, for an operator to see
        reject = truncate_reject(reject_record(records[0], f"refused: {refusal}", version))
        as_reject = UsageBatch(format_version=version, rejects=[reject])
        if TRUNCATED_FROM not in reject.context and not _send_in_halves(sender, as_reject):
            return []
    return [(batch, refusal)]
