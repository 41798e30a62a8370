"""Hands each request to the feature that answers it, once the caller's role is checked.

A report never mixes the prices from before a change with those from after it.
"""

import importlib
import pkgutil
import re
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from gridtally.features import Feature
from gridtally.ledger.books import Books
from gridtally.ledger.context import RequestContext
from gridtally.ledger.pricing.repricing import finish_repricing, first_to_outdate
from gridtally.ledger.requests import with_canonical_names
from gridtally.ledger.storage.calendar import charge_new_days
from gridtally_probe import wire
from gridtally_probe.errors import AccessError, InputError, NotFoundError
from gridtally_probe.rpc import method_for

OPERATORS = frozenset({"operator"})
AUDITORS = OPERATORS | {"auditor"}
PROBES = OPERATORS | {"probe"}
MEMBERS = AUDITORS | {"leader", "user"}
PEERS = AUDITORS | {"peer"}
"""Open a route to MEMBERS or PEERS only if its service narrows the request with `ledger.visibility`."""


Answer = Message | Iterator[Message]
"""A server-streaming RPC answers with an iterator."""


class Route(NamedTuple):
    answer: Callable[[RequestContext, Any], Answer]
    roles: frozenset[str]
    reads_charges: bool = False
    """Such a route waits for repricing to finish. Unless it is a decision, it may be run twice."""


def services() -> list[ServiceDescriptor]:
    names = [module.name for module in pkgutil.iter_modules(wire.__path__)]
    files = [importlib.import_module(f"{wire.__name__}.{name}").DESCRIPTOR for name in names]
    return [service for file in files for service in file.services_by_name.values()]


def route_of(features: Sequence[Feature], method: MethodDescriptor) -> Route:
    owners = {name: feature for feature in features for name in feature.rpcs.split()}
    feature = owners.get(method.name) or owners[method.containing_service.name]
    route: Route = feature.load("rpc").ROUTES[method.name]
    return route


def answer(features: Sequence[Feature], context: RequestContext, request: Message) -> Answer:
    method = method_for(request.DESCRIPTOR)
    route = route_of(features, method)
    if context.caller.role not in route.roles:
        *others, last = sorted(route.roles)
        needed = f"{', '.join(others)} or {last}" if others else last
        raise AccessError(f"you have the role {context.caller.role}, but this needs the role {needed}")
    if route.reads_charges:
        charge_new_days(context.books)
    if hasattr(request, "decision"):
        if route.reads_charges:
            finish_repricing(context.books)
        if request.decision.idempotency_key.strip():
            return _answer_once(route, context, request, method)
    elif route.reads_charges:

        def read(page_request: Message) -> Any:
            return route.answer(context, with_canonical_names(context, page_request))

        if method.server_streaming:
            return read_stream(context.books, read(request))
        return read_page(context.books, read, request)
    return route.answer(context, with_canonical_names(context, request))


def _answer_once(route: Route, context: RequestContext, request: Any, method: MethodDescriptor) -> Answer:
    """Answers a decision that has an idempotency key. A key that another command used fails at once."""
    from gridtally.ledger.journal import decisions, idempotency

    context = replace(context, request_digest=idempotency.request_digest(request))
    entry = idempotency.entry_with_key(context, context.books.policy(), request.decision)
    try:
        return route.answer(context, with_canonical_names(context, request))
    except (InputError, NotFoundError):
        if entry is None or entry.request_digest is None:
            raise
        # The command is a true repeat, but its arguments no longer fit: an id may mean two jobs by now.
        outcome = decisions.append_entry(
            context, request.decision, lambda policy: idempotency.already_booked(policy, entry)
        )
        response_type: Callable[..., Message] = GetMessageClass(method.output_type)
        return response_type(outcome=outcome)


_priced_through: WeakKeyDictionary[Books, int] = WeakKeyDictionary()
"""All runs were seen to be priced up to this journal entry, so a report can skip its first check."""


def read_page(books: Books, read: Callable[[Any], Message], request: Any) -> Message:
    """Reads one page. Its token names the latest journal entry, so that the next page notices new prices."""
    earlier = re.fullmatch(r"(.*)@(\d{1,12})", getattr(request, "page_token", ""), re.DOTALL)
    if earlier:
        request = deepcopy(request)
        request.page_token = earlier[1]
    response: Any
    while True:
        before = _priced_through.get(books) or finish_repricing(books)
        response = read(request)
        head = books.policy().number
        if not first_to_outdate(books, before, head):
            break
        _priced_through.pop(books, None)
    _priced_through[books] = head
    if earlier:
        _check_prices(books, int(earlier[2]), head)
    if getattr(response, "next_page_token", ""):
        response.next_page_token += f"@{head}"
    return response  # type: ignore[no-any-return]


def read_stream(books: Books, messages: Iterator[Message]) -> Iterator[Message]:
    checked = finish_repricing(books)
    for message in messages:
        head = books.policy().number
        _check_prices(books, checked, head)
        checked = head
        yield message


def _check_prices(books: Books, after: int, head: int) -> None:
    # A refund or a move meanwhile is like a job that arrives meanwhile, and must not end a long export.
    if number := first_to_outdate(books, after, head, single_runs=False):
        raise InputError(
            f"journal entry {number} changed prices or projects while this report was read: "
            "ask for it again, from its first page"
        )
