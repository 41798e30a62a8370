"""Every RPC: the use case that answers it, and the roles that may call it.

The module `name` here has the ROUTES of `name.proto`, and is loaded when one of them is called.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message

from gridtally.books.books import Call
from gridtally.books.requests import respelled
from gridtally_probe.errors import AccessError
from gridtally_probe.rpc import method_for

OPERATORS = frozenset({"operator"})
AUDITORS = OPERATORS | {"auditor"}
PROBES = OPERATORS | {"probe"}
MEMBERS = AUDITORS | {"leader", "user"}
PEERS = AUDITORS | {"peer"}
"""A route may be open to MEMBERS or PEERS only if its use case narrows the request with `books.access`."""


class Route(NamedTuple):
    answer: Callable[[Call, Any], Message | Iterator[Message]]
    """An iterator for a server-streaming RPC."""
    roles: frozenset[str]


def services() -> list[ServiceDescriptor]:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    files = [importlib.import_module(f"gridtally_probe.wire.{name}_pb2").DESCRIPTOR for name in names]
    return [service for file in files for service in file.services_by_name.values()]


def route_of(method: MethodDescriptor) -> Route:
    name = PurePosixPath(method.containing_service.file.name).stem
    routes: dict[str, Route] = importlib.import_module(f"{__name__}.{name}").ROUTES
    return routes[method.name]


def answer(call: Call, request: Message) -> Message | Iterator[Message]:
    method = method_for(request.DESCRIPTOR)
    route = route_of(method)
    if call.caller.role not in route.roles:
        allowed = ", ".join(sorted(route.roles))
        raise AccessError(f"{method.name} is for the roles {allowed}, not {call.caller.role}")
    return route.answer(call, respelled(call, request))
