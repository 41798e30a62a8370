"""The interface through which a command calls the service, be it remote or in the same process."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from google.protobuf.message import Message

R = TypeVar("R", bound="Message")


class Client(Protocol):
    def call(self, request: Message, response_type: type[R], timeout: float = ...) -> R: ...

    def close(self) -> None: ...


def pages(client: Client, request: Any, response_type: type[R], timeout: float = 300) -> Iterator[R]:
    """Yields every page of an RPC that has `page_token` and `next_page_token`."""
    page_request = deepcopy(request)
    while True:
        response = client.call(page_request, response_type, timeout)
        yield response
        page_request.page_token = getattr(response, "next_page_token")  # noqa: B009
        if not page_request.page_token:
            return
