"""Clients that answer the service's requests in this process, without a network."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import cast

from google.protobuf.message import Message

from gridtally.api import routing
from gridtally.api.client import R
from gridtally.api.service import Service
from gridtally.ledger.context import Caller, RequestContext
from gridtally.ledger.policy_cache import CachedBooks, keep_policy_cache
from gridtally.ledger.pricing.repricing import STILL_REPRICING, RepricingError
from gridtally_probe.wire.query_pb2 import GetBalancesRequest, GetUsageRequest, ListSitesRequest

_QUICK_REPORTS = (GetBalancesRequest, GetUsageRequest, ListSitesRequest)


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


class CommandClient(LocalClient):
    """A command that opens the books itself has no deadline, so this client waits for a long repricing.

    On embedded books it answers the commonest reports from the cache of the policy, which it keeps current.
    """

    def __init__(self, service: Service, caller: Caller, warn: Callable[[str], None]) -> None:
        super().__init__(service, caller)
        self._warn = warn
        self._is_embedded = not service.settings.opensearch

    @cached_property
    def _report_context(self) -> RequestContext:
        books = self.service.books
        return replace(self._context, books=CachedBooks(books.store, books.alerts))

    def call(self, request: Message, response_type: type[R], timeout: float = 0) -> R:
        from_cache = (
            self._is_embedded and isinstance(request, _QUICK_REPORTS) and not self.service.books.loaded
        )
        context, warned = self._report_context if from_cache else self._context, False
        while True:
            try:
                return cast(R, routing.answer(self.service.features, context, request))
            except RepricingError:
                if not warned:
                    self._warn(f"{STILL_REPRICING} after a change; finishing that first")
                warned = True

    def close(self) -> None:
        contexts = self._context, vars(self).get("_report_context", self._context)
        if self._is_embedded and (loaded := [context.books for context in contexts if context.books.loaded]):
            keep_policy_cache(loaded[0])
        super().close()
