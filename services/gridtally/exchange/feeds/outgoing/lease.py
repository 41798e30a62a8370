"""Keeps an export by hand and a server's round from sending to one receiver at the same time."""

import secrets
from contextlib import suppress
from typing import Self

from gridtally.api.client import Client
from gridtally_probe.errors import UnavailableError
from gridtally_probe.wire import feeds_pb2 as wire


class LeaseRefusedError(UnavailableError):
    """Another export or round has the receiver."""


class Lease:
    def __init__(self, client: Client, receiver: str) -> None:
        self._client, self._receiver, self._sender = client, receiver, secrets.token_hex(8)

    def take(self) -> None:
        self._ask(wire.LEASE_STEP_TAKE)

    def renew(self) -> None:
        self._ask(wire.LEASE_STEP_RENEW)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(UnavailableError):  # The lease then runs out by itself.
            self._ask(wire.LEASE_STEP_END)

    def _ask(self, step: "wire.LeaseStep") -> None:
        request = wire.LeaseReceiverRequest(receiver=self._receiver, sender=self._sender, step=step)
        if not self._client.call(request, wire.LeaseReceiverResponse).is_granted:
            raise LeaseRefusedError(f"another export or a server is sending to {self._receiver}")
