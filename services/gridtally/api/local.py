"""The service without a network: the same requests, answered in this process."""

from collections.abc import Iterator
from typing import cast

from google.protobuf.message import Message

from gridtally.api import routes
from gridtally.api.client import R
from gridtally.books.books import Caller
from gridtally.service import Service


class LocalClient:
    def __init__(self, service: Service, caller: Caller) -> None:
        self.service = service
        self._call = service.call(caller)

    def call(self, request: Message, response_type: type[R], timeout: float = 0) -> R:
        return cast(R, routes.answer(self._call, request))

    def stream(self, request: Message, response_type: type[R], timeout: float = 0) -> Iterator[R]:
        return cast(Iterator[R], routes.answer(self._call, request))

    def close(self) -> None:
        self.service.close()
