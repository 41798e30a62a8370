"""Describes the JSON API in OpenAPI, from the protos and their comments."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor, MethodDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc

from gridtally.api.json_api import limits
from gridtally.api.json_api.requests import PATH, parameters_of, reading_methods
from gridtally.api.routing import route_of
from gridtally.app.features import FEATURES

Schema = dict[str, Any]
ABOUT = (
    "Gridtally's RPCs that only read, in protobuf's JSON mapping: a 64-bit integer is a string. Dates are "
    "YYYY-MM-DD, with both ends included. A field named `*_millis` is in thousandths of a unit-second, so "
    "3,600,000 make an hour. Send `next_page_token` back as `page_token` until it is empty. A caller may "
    f"send {limits.MAX_PER_MINUTE} requests a minute, and {limits.MAX_AT_ONCE} at once."
)
ERROR = {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}
ERRORS = (
    "400: the request is wrong. 401: the token is missing or not valid. 403: the caller may not see this. "
    "404: there is no such thing. 429 and 503: ask again after `Retry-After` seconds."
)
SCALARS: dict[int, Schema] = {
    FieldDescriptor.CPPTYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.CPPTYPE_STRING: {"type": "string"},
    FieldDescriptor.CPPTYPE_DOUBLE: {"type": "number"},
    FieldDescriptor.CPPTYPE_FLOAT: {"type": "number"},
    FieldDescriptor.CPPTYPE_INT32: {"type": "integer"},
    FieldDescriptor.CPPTYPE_UINT32: {"type": "integer", "minimum": 0},
    FieldDescriptor.CPPTYPE_INT64: {"type": "string", "format": "int64", "pattern": "^-?[0-9]+$"},
    FieldDescriptor.CPPTYPE_UINT64: {"type": "string", "format": "uint64", "pattern": "^[0-9]+$"},
}
# A comment's place is a path of field numbers in descriptor.proto, each followed by an index.
PARTS = {
    "FileDescriptorProto": {4: "message_type", 6: "service"},
    "DescriptorProto": {2: "field", 3: "nested_type"},
    "ServiceDescriptorProto": {2: "method"},
}


def comments_in(protos: list[Path]) -> Iterator[tuple[str, str]]:
    """Yields the full name of every message, field and RPC that has a comment, with that comment."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "descriptors")
        options = [f"-I{protos[0].parents[2]}", "--include_source_info", f"--descriptor_set_out={out}"]
        protoc.main(["protoc", *options, *map(str, protos)])
        files = FileDescriptorSet.FromString(out.read_bytes()).file
    for file in files:
        for place in (place for place in file.source_code_info.location if place.leading_comments):
            item: Any = file
            names = [file.package]
            for number, index in zip(place.path[::2], place.path[1::2], strict=False):
                if not (part := PARTS.get(type(item).__name__, {}).get(number)):
                    break
                item = getattr(item, part)[index]
                names.append(item.name)
            else:
                yield ".".join(names), " ".join(place.leading_comments.split())


class Describer:
    def __init__(self, protos: list[Path]) -> None:
        self.comments = dict(comments_in(protos))
        self.schemas: dict[str, Schema] = {}

    def about(self, item: Descriptor | FieldDescriptor) -> Schema:
        return {"description": self.comments[item.full_name]} if item.full_name in self.comments else {}

    def message(self, message: Descriptor) -> Schema:
        name = message.full_name.removeprefix(f"{message.file.package}.")
        if name not in self.schemas:
            schema = self.schemas[name] = {"type": "object", **self.about(message)}  # It may contain itself.
            schema["properties"] = {one.name: self.field(one) | self.about(one) for one in message.fields}
        return {"$ref": f"#/components/schemas/{name}"}

    def field(self, field: FieldDescriptor) -> Schema:
        if field.message_type and field.message_type.GetOptions().map_entry:
            value = field.message_type.fields_by_name["value"]
            return {"type": "object", "additionalProperties": self.field(value)}
        if field.message_type:
            schema = self.message(field.message_type)
        elif field.enum_type:
            schema = {"type": "string", "enum": [value.name for value in field.enum_type.values]}
        elif field.type == field.TYPE_BYTES:
            schema = {"type": "string", "contentEncoding": "base64"}
        else:
            schema = SCALARS[field.cpp_type]
        return {"type": "array", "items": schema} if field.is_repeated else schema

    def operation(self, method: MethodDescriptor) -> Schema:
        return {
            "operationId": method.name,
            "tags": [method.containing_service.name],
            "summary": self.comments[method.full_name],
            "description": f"Roles: {', '.join(sorted(route_of(FEATURES, method).roles))}.",
            "parameters": [
                {"name": name, "in": "query", **self.about(field)}
                | (as_json(self.field(field)) if field.message_type else {"schema": self.field(field)})
                for name, field in parameters_of(method).items()
            ],
            "responses": {
                "200": {"description": "The answer.", **as_json(self.message(method.output_type))},
                "default": {"$ref": "#/components/responses/Error"},
            },
        }


def as_json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


def openapi_document(protos: list[Path]) -> str:
    describer, methods = Describer(protos), sorted(reading_methods(FEATURES).items())
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Gridtally", "version": PATH.rpartition("/")[2], "description": ABOUT},
        "servers": [{"url": ".", "description": f"{PATH}, below the portal's address"}],
        "security": [{"token": []}],
        "paths": {f"/{name}": {"get": describer.operation(method)} for name, method in methods},
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Error": {"description": ERRORS, **as_json(ERROR)}},
            "schemas": dict(sorted(describer.schemas.items())),
        },
    }
    return json.dumps(document, indent=1) + "\n"
