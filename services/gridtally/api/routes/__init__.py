"""Every RPC: the use case that answers it, and the roles that may call it.

The module `name` here has the ROUTES of `name.proto`, and is loaded when one of them is called.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from gridtally.api.one_price import read_page, read_stream
from gridtally.books.books import Call
from gridtally.books.requests import respelled
from gridtally.books.rerating import finish_repricing
from gridtally_probe.errors import AccessError, InputError, NotFoundError
from gridtally_probe.rpc import method_for

OPERATORS = frozenset({"operator"})
AUDITORS = OPERATORS | {"auditor"}
PROBES = OPERATORS | {"probe"}
MEMBERS = AUDITORS | {"leader", "user"}
PEERS = AUDITORS | {"peer"}
"""A route may be open to MEMBERS or PEERS only if its use case narrows the request with `books.access`."""


Answer = Message | Iterator[Message]
"""An iterator for a server-streaming RPC."""


class Route(NamedTuple):
    answer: Callable[[Call, Any], Answer]
    roles: frozenset[str]
    reads_charges: bool = False
    """It finishes any repricing first, or refuses. Unless it is a decision, it may be answered twice."""


def services() -> list[ServiceDescriptor]:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    files = [importlib.import_module(f"gridtally_probe.wire.{name}_pb2").DESCRIPTOR for name in names]
    return [service for file in files for service in file.services_by_name.values()]


def route_of(method: MethodDescriptor) -> Route:
    name = PurePosixPath(method.containing_service.file.name).stem
    routes: dict[str, Route] = importlib.import_module(f"{__name__}.{name}").ROUTES
    return routes[method.name]


def answer(call: Call, request: Message) -> Answer:
    method = method_for(request.DESCRIPTOR)
    route = route_of(method)
    if call.caller.role not in route.roles:
        allowed = ", ".join(sorted(route.roles))
        raise AccessError(f"{method.name} is for the roles {allowed}, not {call.caller.role}")
    if hasattr(request, "decision"):
        if route.reads_charges:
            finish_repricing(call.books)
        if request.decision.idempotency_key.strip():
            return _answer_once(route, call, request, method)
    elif route.reads_charges:

        def read(asked: Message) -> Any:
            return route.answer(call, respelled(call, asked))

        if method.server_streaming:
            return read_stream(call.books, read(request))
        return read_page(call.books, read, request)
    return route.answer(call, respelled(call, request))


def _answer_once(route: Route, call: Call, request: Any, method: MethodDescriptor) -> Answer:
    """For a decision with an idempotency key. A key that is in use fails before anything is done."""
    from gridtally.books import journal, repeats

    call = replace(call, request_digest=repeats.request_digest(request))
    entry = repeats.entry_with_key(call, call.books.policy(), request.decision)
    try:
        return route.answer(call, respelled(call, request))
    except (InputError, NotFoundError):
        if entry is None or entry.request_digest is None:
            raise
        # A true repeat, whose arguments no longer fit the books: an id may mean two jobs by now.
        outcome = journal.decide(call, request.decision, lambda _: repeats.already_booked(entry))
        response_type: Callable[..., Message] = GetMessageClass(method.output_type)
        return response_type(outcome=outcome)
