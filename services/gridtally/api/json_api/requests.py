"""Says which RPCs the JSON API offers, and makes their requests out of query strings."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor, MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from gridtally.api import routing
from gridtally.features import Feature
from gridtally.values.models import suggestion
from gridtally_probe.errors import InputError

PATH = "/api/v1"
MAX_NESTING = 10
_READING_VERB = re.compile(r"(Get|List|Show|Explain|Quote|Export)[A-Z]")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def reading_methods(features: Sequence[Feature]) -> dict[str, MethodDescriptor]:
    """An RPC only reads if its name says so and auditors, who may change nothing, may call it."""
    return {
        method.name: method
        for service in routing.services()
        for method in service.methods
        if _READING_VERB.match(method.name)
        and "auditor" in routing.route_of(features, method).roles
        and "decision" not in method.input_type.fields_by_name
        and not method.server_streaming
    }


def parameters_of(method: MethodDescriptor) -> dict[str, FieldDescriptor]:
    """Each field of the request is a parameter. A message's fields are too, as in `selection.projects`."""
    parameters: dict[str, FieldDescriptor] = {}
    for field in method.input_type.fields:
        if field.message_type and not field.is_repeated:
            parameters |= {f"{field.name}.{inner.name}": inner for inner in field.message_type.fields}
        else:
            parameters[field.name] = field
    return parameters


def request_from(method: MethodDescriptor, query: Iterable[tuple[str, list[str]]]) -> Message:
    """A parameter that is not known is refused, since ignoring a filter would give a wrong answer."""
    parameters, request = parameters_of(method), GetMessageClass(method.input_type)()
    for name, texts in query:
        if name not in parameters:
            hint = suggestion(name[:100], list(parameters)) or f"; it has {', '.join(parameters) or 'none'}"
            raise InputError(f"{method.name} has no parameter {name[:100]!r}{hint}")
        try:
            content = _value(parameters[name], texts)
            for part in reversed(name.split(".")):
                content = {part: content}
            json_format.ParseDict(content, request, max_recursion_depth=MAX_NESTING)
        except (ValueError, RecursionError, json_format.ParseError) as error:
            raise InputError(f"the parameter {name} cannot be read: {str(error)[:300]}") from None
    return request


def _value(field: FieldDescriptor, texts: list[str]) -> Any:
    if field.is_repeated and not field.message_type:
        # Either would be taken for a name that matches nothing, and the answer would be a plausible zero.
        if any("," in text or not text for text in texts):
            raise ValueError("give one value each time, without commas, and repeat the parameter for more")
        return texts
    if len(texts) > 1:
        raise ValueError("it may be given only once")
    if field.message_type:
        return json.loads(texts[0])
    if field.type == field.TYPE_BOOL:
        if texts[0].lower() not in _TRUTHS:
            raise ValueError("it is true or false")
        return _TRUTHS[texts[0].lower()]
    return texts[0]
