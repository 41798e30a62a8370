"""Clients that answer the service's requests in this process, without a network."""

from collections.abc import Callable, Iterator
from typing import cast

from google.protobuf.message import Message

from gridtally.api import routing
from gridtally.api.client import R
from gridtally.api.service import Service
from gridtally.ledger.context import Caller
from gridtally.ledger.pricing.repricing import STILL_REPRICING, RepricingError


class LocalClient:
    def __init__(self, service: Service, caller: Caller) -> None:
        self.service = service
        self._context = service.context_for(caller)

    def call(self, request: Message, response_type: type[R], timeout: float = 0) -> R:
        return cast(R, routing.answer(self.service.features, self._context, request))

    def stream(self, request: Message, response_type: type[R], timeout: float = 0) -> Iterator[R]:
        return cast(Iterator[R], routing.answer(self.service.features, self._context, request))

    def close(self) -> None:
        self.service.close()


class WaitingClient(LocalClient):
    """A command that opens the books itself has no deadline, so this client waits for a long repricing."""

    def __init__(self, service: Service, caller: Caller, warn: Callable[[str], None]) -> None:
        super().__init__(service, caller)
        self._warn = warn

    def call(self, request: Message, response_type: type[R], timeout: float = 0) -> R:
        warned = False
        while True:
            try:
                return super().call(request, response_type)
            except RepricingError:
                if not warned:
                    self._warn(f"{STILL_REPRICING} after a change; finishing that first")
                warned = True
